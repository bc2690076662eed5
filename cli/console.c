#include "cli/console.h"

#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"
#include "kube/object.h"

struct cache {
    struct sf_console *console;
    char *query;
    struct sf_informer *informer;
    struct sf_error failure; /* the last one */
    struct cache *next;
};

struct lease_change {
    UT_hash_handle hh;
    int64_t seen_ms;
};

struct sf_console {
    struct sf_loop *loop;
    struct sf_cluster *cluster;
    struct sf_kube *kube;
    struct cache *caches;
    struct lease_change *lease_changes; /* by uid */
    struct sf_arena arena;
    bool interrupted;
};

/* What a blocking call waits for. */
struct outcome {
    struct sf_console *console;
    bool done;
    struct sf_error err;
    struct sf_buf body;
    const struct sf_resource *resource;
};

static void on_termination(void *user)
{
    struct sf_console *console = user;
    console->interrupted = true;
    sf_loop_stop(console->loop);
}

sf_status sf_console_open(const struct sf_cluster_settings *settings, struct sf_console **console,
                          struct sf_error *err)
{
    struct sf_cluster *cluster;
    sf_status status = sf_cluster_open(settings, &cluster, err);
    if (status != SF_OK)
        return status;
    sf_log_configure(SF_LOG_ERROR, SF_LOG_TEXT); /* a command reports for itself */
    struct sf_console *made = *console = SF_NEW(struct sf_console);
    made->cluster = cluster;
    made->loop = sf_loop_new();
    made->kube = sf_kube_new(made->loop, cluster, "shardfleet", NULL);
    sf_loop_on_termination(made->loop, on_termination, made);
    return SF_OK;
}

void sf_console_close(struct sf_console *console)
{
    if (!console)
        return;
    for (const struct cache *cache = console->caches; cache; cache = cache->next)
        sf_informer_free(cache->informer);
    HASH_CLEAR(hh, console->lease_changes);
    sf_arena_clear(&console->arena);
    sf_kube_free(console->kube);
    sf_loop_free(console->loop);
    sf_cluster_free(console->cluster);
    free(console);
}

const char *sf_console_namespace(const struct sf_console *console)
{
    return sf_cluster_namespace(console->cluster);
}

/* Calls */

static sf_status interruption(struct sf_error *err)
{
    return sf_fail(err, SF_ECANCELLED, "interrupted");
}

static void finish(void *user)
{
    struct outcome *outcome = user;
    outcome->done = true;
    sf_loop_stop(outcome->console->loop);
}

static sf_status await(struct outcome *outcome, struct sf_kube_call *call, struct sf_error *err)
{
    while (!outcome->done && !outcome->console->interrupted)
        sf_loop_run(outcome->console->loop);
    if (!outcome->done) {
        sf_kube_cancel(call);
        return interruption(err);
    }
    *err = outcome->err;
    return err->code;
}

static void on_reply(void *user, const struct sf_kube_reply *reply)
{
    struct outcome *outcome = user;
    sf_buf_add_value(&outcome->body, reply->body);
    if (reply->status != SF_OK)
        sf_fail(&outcome->err, reply->status, "%s", reply->message);
    finish(outcome);
}

sf_status sf_console_call_verbatim(struct sf_console *console,
                                   const struct sf_kube_request *request, struct sf_arena *arena,
                                   sf_value *body, struct sf_error *err)
{
    struct outcome outcome = {console};
    struct sf_kube_request ours = *request;
    ours.done = on_reply;
    ours.user = &outcome;
    sf_status status = await(&outcome, sf_kube_send(console->kube, &ours), err);
    *body = (sf_value){sf_arena_keep(arena, outcome.body.data, free), outcome.body.size};
    return status;
}

sf_status sf_console_call(struct sf_console *console, const struct sf_kube_request *request,
                          struct sf_arena *arena, const sf_object **reply, struct sf_error *err)
{
    sf_value body;
    *reply = NULL;
    if (sf_console_call_verbatim(console, request, arena, &body, err) != SF_OK)
        return err->code;
    *reply = sf_object_keep(arena, sf_object_new(body, NULL, NULL));
    return *reply ? SF_OK : sf_fail(err, SF_ESERVER, "the server's reply was not an object");
}

static void on_discovered(void *user, const struct sf_resource *resource,
                          const struct sf_error *err)
{
    struct outcome *outcome = user;
    outcome->resource = resource;
    if (!resource)
        outcome->err = *err;
    finish(outcome);
}

static sf_status discover(struct sf_console *console, struct sf_discovery question,
                          const struct sf_resource **resource, struct sf_error *err)
{
    struct outcome outcome = {console};
    question.done = on_discovered;
    question.user = &outcome;
    sf_status status = await(&outcome, sf_kube_discover(console->kube, &question), err);
    *resource = outcome.resource;
    return status;
}

sf_status sf_console_discover(struct sf_console *console, const char *group, const char *plural,
                              const struct sf_resource **resource, struct sf_error *err)
{
    return discover(console, (struct sf_discovery){.group = group, .plural = plural}, resource,
                    err);
}

sf_status sf_console_discover_version(struct sf_console *console, const char *api_version,
                                      const char *plural, const struct sf_resource **resource,
                                      struct sf_error *err)
{
    return discover(console, (struct sf_discovery){api_version, .plural = plural}, resource, err);
}

sf_status sf_console_pause(struct sf_console *console, int64_t duration_ms, struct sf_error *err)
{
    struct outcome outcome = {console};
    struct sf_timer timer;
    sf_timer_init(&timer, console->loop, finish, &outcome);
    sf_timer_after(&timer, duration_ms);
    sf_status status = await(&outcome, NULL, err);
    sf_timer_stop(&timer);
    return status;
}

/* Caches */

static struct lease_change *find_change(const struct sf_console *console, const sf_object *lease)
{
    struct lease_change *change;
    HASH_FIND_STR(console->lease_changes, sf_uid(lease), change);
    return change;
}

static void on_lease(void *user, const struct sf_change *change)
{
    struct sf_console *console = ((struct cache *)user)->console;
    if (change->initial || !change->after)
        return;
    struct lease_change *entry = find_change(console, change->after);
    if (!entry) {
        entry = sf_arena_alloc(&console->arena, 1, sizeof *entry);
        const char *uid = sf_arena_strdup(&console->arena, sf_uid(change->after));
        HASH_ADD_KEYPTR(hh, console->lease_changes, uid, strlen(uid), entry);
    }
    entry->seen_ms = sf_now_ms();
}

int64_t sf_console_lease_changed_ms(const struct sf_console *console, const sf_object *lease)
{
    const struct lease_change *change = find_change(console, lease);
    return change ? change->seen_ms : 0;
}

static void on_other_change(void *user, const struct sf_change *change)
{
    (void)user, (void)change;
}

static void on_synced(void *user)
{
    struct cache *cache = user;
    sf_loop_stop(cache->console->loop);
}

static void on_failed(void *user, const struct sf_error *err)
{
    struct cache *cache = user;
    cache->failure = *err;
    sf_loop_stop(cache->console->loop);
}

static struct cache *cache_for(struct sf_console *console, const struct sf_query *query)
{
    char *text = sf_format("%s %s %d %s %s", query->resource->api_version, query->resource->plural,
                           query->metadata_only, query->namespace_name ? query->namespace_name : "",
                           query->label_selector ? query->label_selector : "");
    struct cache *cache = console->caches;
    while (cache && !sf_same(cache->query, text))
        cache = cache->next;
    if (cache) {
        free(text);
        return cache;
    }

    cache = sf_arena_alloc(&console->arena, 1, sizeof *cache);
    cache->console = console;
    cache->query = sf_arena_keep(&console->arena, text, free);
    struct sf_informer_options options = {
        .resource = query->resource,
        .namespaces = &query->namespace_name,
        .namespace_count = query->namespace_name ? 1 : 0,
        .label_selector = query->label_selector,
        .metadata_only = query->metadata_only,
        .changed = query->resource == &sf_leases ? on_lease : on_other_change,
        .synced = on_synced,
        .failed = on_failed,
        .user = cache,
    };
    cache->informer = sf_informer_start(console->kube, &options);
    LL_PREPEND(console->caches, cache);
    return cache;
}

static void release_objects(void *objects)
{
    sf_objects_free(objects);
    free(objects);
}

sf_status sf_console_list(struct sf_console *console, const struct sf_query *query,
                          struct sf_arena *arena, sf_objects *objects, struct sf_error *err)
{
    struct cache *cache = cache_for(console, query);
    while (!sf_informer_has_synced(cache->informer)) {
        if (console->interrupted)
            return interruption(err);
        if (cache->failure.code != SF_OK) {
            *err = cache->failure;
            return err->code;
        }
        sf_loop_run(console->loop);
    }
    sf_objects *kept = sf_arena_keep(arena, SF_NEW(sf_objects), release_objects);
    *objects = *kept = sf_informer_list(cache->informer);
    return SF_OK;
}

const char *sf_console_trouble(const struct sf_console *console)
{
    for (const struct cache *cache = console->caches; cache; cache = cache->next) {
        if (cache->failure.code != SF_OK && !sf_informer_is_watching(cache->informer))
            return cache->failure.message;
    }
    return NULL;
}
