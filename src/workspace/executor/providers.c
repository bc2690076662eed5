#include "workspace/executor/providers.h"

#include "base/clock.h"
#include "base/hash.h"
#include "workspace/executor/files.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct download {
    const void *taker; /* NULL once it has been fetched */
    UT_hash_handle hh;
    char name[];
};

struct sf_providers {
    pthread_mutex_t mutex;
    struct download *downloads;
};

struct sf_providers *sf_providers_new(void)
{
    struct sf_providers *providers = SF_NEW(struct sf_providers);
    pthread_mutex_init(&providers->mutex, NULL);
    return providers;
}

void sf_providers_free(struct sf_providers *providers)
{
    SF_HASH_FREE_ALL(providers->downloads, free);
    pthread_mutex_destroy(&providers->mutex);
    free(providers);
}

/* A package is HOST/NAMESPACE/TYPE/VERSION/PLATFORM. One behind a link is passed over. */
static void each_package(const char *from, const char *to, const char *pool,
                         void (*visit)(const char *package, const char *counterpart,
                                       const char *pool))
{
    char *pattern = sf_format("%s/*/*/*/*/*", from);
    glob_t found = {0};
    glob(pattern, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (!sf_is_real_directory(found.gl_pathv[i]))
            continue;
        char *counterpart = sf_format("%s%s", to, found.gl_pathv[i] + strlen(from));
        sf_make_parents(counterpart);
        visit(found.gl_pathv[i], counterpart, pool);
        free(counterpart);
    }
    globfree(&found);
    free(pattern);
}

static void link_package(const char *stored, const char *cached, const char *pool)
{
    (void)pool;
    /* Without the link, the provider is fetched again. */
    (void)!symlink(stored, cached);
}

/* A pod's store is another volume. The draft's name hides it from each_package(). */
static void copy_package(const char *cached, const char *stored)
{
    char *draft =
        sf_format("%.*s/.%" PRIx64, (int)(strrchr(stored, '/') - stored), stored, sf_random());
    if (!sf_copy_tree(cached, draft) || rename(draft, stored) != 0)
        sf_remove_tree(draft);
    free(draft);
}

static void publish_package(const char *cached, const char *stored, const char *pool)
{
    if (rename(cached, stored) != 0 && errno == EXDEV && access(stored, F_OK) != 0)
        copy_package(cached, stored);
    if (pool)
        sf_pool_files(stored, pool);
    if (access(stored, F_OK) != 0)
        return;
    sf_remove_tree(cached); /* if another init came first */
    link_package(stored, cached, pool);
}

void sf_providers_link(const char *store, const char *cache)
{
    each_package(store, cache, NULL, link_package);
}

void sf_providers_publish(const char *store, const char *cache, const char *pool)
{
    each_package(cache, store, pool, publish_package);
}

static struct download *find(const struct sf_providers *providers, const char *name)
{
    struct download *download;
    HASH_FIND_STR(providers->downloads, name, download);
    return download;
}

bool sf_providers_take_turn(struct sf_providers *providers, struct sf_strings downloads,
                            const void *taker)
{
    pthread_mutex_lock(&providers->mutex);
    bool is_free = true;
    for (size_t i = 0; i < downloads.count; i++) {
        const struct download *download = find(providers, downloads.items[i]);
        is_free &= !download || !download->taker;
    }
    for (size_t i = 0; is_free && i < downloads.count; i++) {
        if (find(providers, downloads.items[i]))
            continue;
        struct download *download = SF_NEW_NAMED(struct download, name, downloads.items[i]);
        download->taker = taker;
        HASH_ADD_STR(providers->downloads, name, download);
    }
    pthread_mutex_unlock(&providers->mutex);
    return is_free;
}

void sf_providers_end_turn(struct sf_providers *providers, const void *taker, bool has_fetched)
{
    pthread_mutex_lock(&providers->mutex);
    struct download *download, *after;
    HASH_ITER (hh, providers->downloads, download, after) {
        if (download->taker != taker)
            continue;
        download->taker = NULL;
        if (!has_fetched) {
            HASH_DEL(providers->downloads, download);
            free(download);
        }
    }
    pthread_mutex_unlock(&providers->mutex);
}
