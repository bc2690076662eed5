#include "shard/ring/catalog.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"

enum {
    ASK_AGAIN_MS = 2000
};

struct sf_catalog_entry {
    struct sf_catalog *catalog;
    char *group;
    char *plural;
    const struct sf_resource *resource;
    struct sf_error problem; /* of the last answer */
    struct sf_kube_call *call;
    struct sf_timer retry;
    struct sf_catalog_entry *next;
};

static struct sf_catalog_entry *find(struct sf_catalog_entry *entry,
                                     const struct sf_ring_resource *name)
{
    while (entry && !(sf_same(entry->plural, name->plural) && sf_same(entry->group, name->group)))
        entry = entry->next;
    return entry;
}

static void on_answer(void *user, const struct sf_resource *resource, const struct sf_error *err)
{
    struct sf_catalog_entry *entry = user;
    entry->call = NULL;
    if (resource && resource == entry->resource)
        return;
    if (!resource) {
        sf_timer_after(&entry->retry, ASK_AGAIN_MS);
        if (err->code == entry->problem.code)
            return;
        SF_WARN("cannot use a resource that is to be sharded", "error", err->message);
    }
    entry->resource = resource;
    entry->problem = resource ? (struct sf_error){SF_OK} : *err;
    entry->catalog->changed(entry->catalog->user);
}

static void ask(void *user)
{
    struct sf_catalog_entry *entry = user;
    struct sf_discovery question = {
        .group = entry->group, .plural = entry->plural, .done = on_answer, .user = entry};
    entry->call = sf_kube_discover(entry->catalog->kube, &question);
}

/* Moves the entry for `name` from `old` to the catalog, or starts one. */
static void keep(struct sf_catalog *catalog, struct sf_catalog *old,
                 const struct sf_ring_resource *name)
{
    if (find(catalog->entries, name))
        return;
    struct sf_catalog_entry *entry = find(old->entries, name);
    if (entry) {
        LL_DELETE(old->entries, entry);
    } else {
        entry = SF_NEW(struct sf_catalog_entry);
        *entry =
            (struct sf_catalog_entry){catalog, sf_strdup(name->group), sf_strdup(name->plural)};
        sf_timer_init(&entry->retry, sf_kube_loop(catalog->kube), ask, entry);
        ask(entry);
    }
    LL_APPEND(catalog->entries, entry);
}

void sf_catalog_follow(struct sf_catalog *catalog, const struct sf_ring *ring)
{
    struct sf_catalog old = *catalog;
    catalog->entries = NULL;
    for (size_t i = 0; i < ring->resource_count; i++) {
        const struct sf_ring_resource *main = &ring->resources[i];
        keep(catalog, &old, main);
        for (size_t j = 0; j < main->owns_count; j++)
            keep(catalog, &old, &main->owns[j]);
    }
    sf_catalog_clear(&old);
}

void sf_catalog_review(struct sf_catalog *catalog)
{
    for (struct sf_catalog_entry *entry = catalog->entries; entry; entry = entry->next) {
        if (!entry->call && sf_kube_is_in_doubt(catalog->kube, entry->resource))
            ask(entry);
    }
}

void sf_catalog_clear(struct sf_catalog *catalog)
{
    while (catalog->entries) {
        struct sf_catalog_entry *entry = catalog->entries;
        catalog->entries = entry->next;
        sf_kube_cancel(entry->call);
        sf_timer_stop(&entry->retry);
        free(entry->group);
        free(entry->plural);
        free(entry);
    }
}

bool sf_catalog_has_asked(const struct sf_catalog *catalog)
{
    const struct sf_catalog_entry *entry = catalog->entries;
    while (entry && (entry->resource || entry->problem.code != SF_OK))
        entry = entry->next;
    return !entry;
}

const struct sf_resource *sf_catalog_find(const struct sf_catalog *catalog,
                                          const struct sf_ring_resource *name)
{
    const struct sf_catalog_entry *entry = find(catalog->entries, name);
    return entry ? entry->resource : NULL;
}

bool sf_catalog_is_unsure(const struct sf_catalog *catalog, const struct sf_ring_resource *name)
{
    const struct sf_catalog_entry *entry = find(catalog->entries, name);
    return entry && !entry->resource && entry->problem.code != SF_ENOTINSTALLED;
}

const char *sf_catalog_problem(const struct sf_catalog *catalog)
{
    const struct sf_catalog_entry *entry = catalog->entries;
    while (entry && entry->problem.code == SF_OK)
        entry = entry->next;
    return entry ? entry->problem.message : NULL;
}
