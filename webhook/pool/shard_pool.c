#include "webhook/pool/shard_pool.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/duration.h"
#include "base/json.h"
#include "base/log.h"
#include "kube/informer.h"
#include "kube/object.h"

enum {
    RETRY_MS = 10000
};

static const struct sf_resource shardpools = {
    .api_version = "shardfleet.io/v1alpha1",
    .group = "shardfleet.io",
    .plural = "shardpools",
    .kind = "ShardPool",
    .namespaced = true,
    .has_status = true,
};

struct sf_shard_pool {
    struct sf_kube *kube;
    void (*changed)(void *user);
    void *user;
    struct sf_informer *informer;
    const sf_object *object; /* may be NULL */
    bool has_warned;
    struct sf_kube_call *call;
    int64_t retry_ms;
};

static void on_changed(void *user, const struct sf_change *change)
{
    struct sf_shard_pool *pool = user;
    sf_object_unref(pool->object);
    pool->object = change->after ? sf_object_ref(change->after) : NULL;
    pool->changed(pool->user);
}

/* Most pools have none, and so may lack its CRD or the right to see it. */
static void on_failed(void *user, const struct sf_error *err)
{
    struct sf_shard_pool *pool = user;
    if (pool->has_warned || sf_is_transient(err->code))
        return;
    SF_WARN("cannot watch for a ShardPool, so no HPA can size the pool", "error", err->message);
    pool->has_warned = true;
}

static void on_written(void *user, const struct sf_kube_reply *reply)
{
    struct sf_shard_pool *pool = user;
    pool->call = NULL;
    if (reply->status == SF_OK || reply->status == SF_ECONFLICT || reply->status == SF_ENOTFOUND)
        return;
    SF_WARN("cannot write a ShardPool", "error", reply->message);
    pool->retry_ms = sf_now_ms() + RETRY_MS;
}

static void write_patch(struct sf_shard_pool *pool, const char *subresource, sf_doc *patch)
{
    sf_set_string(patch, "/metadata/resourceVersion", sf_resource_version(pool->object));
    struct sf_kube_request request = {
        .verb = SF_MERGE_PATCH,
        .resource = &shardpools,
        .namespace_name = sf_namespace(pool->object),
        .name = sf_name(pool->object),
        .subresource = subresource,
        .body = sf_doc_value(patch),
        .done = on_written,
        .user = pool,
    };
    pool->call = sf_kube_send(pool->kube, &request);
}

void sf_shard_pool_update(struct sf_shard_pool *pool, sf_value status)
{
    if (!pool->object || pool->call || sf_now_ms() < pool->retry_ms)
        return;
    sf_doc *patch = sf_doc_new();
    if (sf_shard_pool_size(pool)) {
        sf_set_value(patch, "/status/liveShards", sf_member(status, "liveShards"));
        sf_set_value(patch, "/status/selector", sf_member(status, "selector"));
        if (!sf_json_contains(sf_object_status(pool->object),
                              sf_at(sf_doc_value(patch), "/status")))
            write_patch(pool, "status", patch);
    } else {
        sf_set_value(patch, "/spec/shards", sf_member(status, "size"));
        write_patch(pool, NULL, patch);
    }
    sf_doc_free(patch);
}

int64_t sf_shard_pool_size(const struct sf_shard_pool *pool)
{
    int64_t size = pool->object ? sf_to_int(sf_get(pool->object, "/spec/shards"), 0) : 0;
    return sf_min(sf_max(size, 0), SF_MAX_POOL_SHARDS);
}

struct sf_shard_pool *sf_shard_pool_watch(struct sf_kube *kube, const struct sf_ring *ring,
                                          void (*changed)(void *user), void *user)
{
    struct sf_shard_pool *pool = SF_NEW(struct sf_shard_pool);
    char *by_name = sf_format("metadata.name=%s", ring->name);
    struct sf_informer_options options = {
        .resource = &shardpools,
        .namespaces = &ring->lease_namespace,
        .namespace_count = 1,
        .field_selector = by_name,
        .changed = on_changed,
        .failed = on_failed,
        .user = pool,
    };
    *pool = (struct sf_shard_pool){kube, changed, user, sf_informer_start(kube, &options)};
    free(by_name);
    return pool;
}

void sf_shard_pool_free(struct sf_shard_pool *pool)
{
    sf_kube_cancel(pool->call);
    sf_informer_free(pool->informer);
    sf_object_unref(pool->object);
    free(pool);
}
