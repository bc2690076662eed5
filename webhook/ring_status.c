#include "webhook/ring_status.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/object.h"
#include "webhook/ring_alarms.h"

enum {
    FIRST_RETRY_MS = 200,
    LAST_RETRY_MS = 30000,
};

struct sf_ring_status {
    struct sf_kube *kube;
    const sf_object *ring; /* the latest version known, from its owner or from our own write */
    sf_value wanted;
    struct sf_kube_call *call;
    struct sf_timer retry;
    unsigned failures;
    struct sf_ring_alarms *alarms;
};

/* Describing */

static sf_value find_condition(sf_value status, const char *type)
{
    SF_EACH (condition, sf_member(status, "conditions")) {
        if (sf_string_is(sf_member(condition.value, "type"), type))
            return condition.value;
    }
    return (sf_value){0};
}

struct draft {
    sf_doc *status;
    sf_value previous;
    int64_t generation;
    struct sf_arena arena;
};

static sf_value describe(const char *type, const struct sf_condition *condition, sf_value old,
                         int64_t generation, struct sf_arena *arena)
{
    static const char *const words[] = {[SF_IS_FALSE] = "False",
                                        [SF_IS_TRUE] = "True",
                                        [SF_IS_UNKNOWN] = "Unknown",
                                        [SF_IS_PENDING] = "Unknown"};
    if (condition->truth == SF_IS_PENDING && sf_string_is(sf_member(old, "status"), "True") &&
        sf_is_string(sf_member(old, "reason")))
        return old;
    const char *word = words[condition->truth];
    sf_doc *doc = sf_json_doc(arena);
    sf_set_string(doc, "/type", type);
    sf_set_string(doc, "/status", word);
    sf_set_string(doc, "/reason", condition->reason);
    sf_set_string(doc, "/message", condition->message);
    sf_set_int(doc, "/observedGeneration", generation);
    if (sf_string_is(sf_member(old, "status"), word))
        sf_set_value(doc, "/lastTransitionTime", sf_member(old, "lastTransitionTime"));
    else
        sf_set_string(doc, "/lastTransitionTime", sf_timestamp(sf_wall_us()).text);
    return sf_doc_value(doc);
}

static void add_condition(struct draft *draft, const char *type,
                          const struct sf_condition *condition)
{
    if (condition->reason)
        sf_set_value(draft->status, "/conditions/-",
                     describe(type, condition, find_condition(draft->previous, type),
                              draft->generation, &draft->arena));
}

static void add_shards(struct draft *draft, const struct sf_roster *roster)
{
    const struct sf_ring *ring = roster->ring;
    sf_set_string(draft->status, "/labelKey", ring->label_key);
    sf_set_int(draft->status, "/liveShards", (int64_t)sf_roster_count(roster, SF_SHARD_LIVE));
    for (size_t i = 0; i < roster->count; i++) {
        const struct sf_shard *shard = &roster->shards[i];
        const struct sf_ring_shard *listed = sf_ring_shard(ring, shard->name);
        sf_doc *entry = sf_json_doc(&draft->arena);
        sf_set_string(entry, "/name", shard->name);
        sf_set_string(entry, "/state", sf_shard_state_name(shard->state));
        if (shard->leader)
            sf_set_string(entry, "/leader", shard->leader);
        sf_set_int(entry, "/weight", listed ? listed->weight : 1);
        sf_set_bool(entry, "/dedicated", sf_shard_is_dedicated(ring, shard));
        sf_set_bool(entry, "/draining", sf_ring_is_draining(ring, shard->name));
        sf_set_value(draft->status, "/shards/-", sf_doc_value(entry));
    }
}

static void add_strays(struct draft *draft, int64_t strays)
{
    if (strays < 0) /* a new rebalancer repeats the last one's count until it has its own */
        strays = sf_to_int(sf_member(draft->previous, "strayObjects"), -1);
    if (strays >= 0)
        sf_set_int(draft->status, "/strayObjects", strays);
}

/* Replicas go by it, so it must outlast a time in which the ring is refused. */
static void add_pool(struct draft *draft, const sf_object *ring, sf_value pool)
{
    if (sf_is_set(sf_get(ring, "/spec/pool")))
        sf_set_value(draft->status, "/pool", pool.json ? pool : sf_member(draft->previous, "pool"));
}

/* Writing */

static void remember(struct sf_ring_status *status, const sf_object *ring)
{
    if (status->ring && sf_object_version(ring) <= sf_object_version(status->ring))
        return;
    sf_object_unref(status->ring);
    status->ring = sf_object_ref(ring);
}

static void on_written(void *user, const struct sf_kube_reply *reply)
{
    struct sf_ring_status *status = user;
    status->call = NULL;
    if (reply->status == SF_ENOTFOUND || reply->status == SF_ECONFLICT)
        return; /* the ring is gone */
    const sf_object *ring = reply->status == SF_OK ? sf_object_new(reply->body, NULL, NULL) : NULL;
    if (ring) { /* whatever its version, which goes backwards when etcd is restored */
        sf_object_unref(status->ring);
        status->ring = ring;
    } else {
        SF_WARN("cannot write the ring's status", "ring", sf_name(status->ring), "error",
                reply->message);
    }

    /* Wait after a success too: a server that prunes a field would have us write for ever. */
    if (sf_equal(status->wanted, sf_object_status(status->ring)))
        status->failures = 0;
    else
        sf_timer_after(&status->retry,
                       sf_backoff_ms(FIRST_RETRY_MS, LAST_RETRY_MS, status->failures++));
}

/* A request that sets `path` in that very ring. */
static struct sf_kube_request patch_request(const sf_object *ring, const char *op, const char *path,
                                            sf_value value, struct sf_arena *arena)
{
    sf_doc *patch = sf_json_doc(arena);
    sf_set_value(patch, "", SF_JSON("[{\"op\":\"test\",\"path\":\"/metadata/uid\"},{}]"));
    sf_set_string(patch, "/0/value", sf_uid(ring));
    sf_set_string(patch, "/1/op", op);
    sf_set_string(patch, "/1/path", path);
    sf_set_value(patch, "/1/value", value);
    return (struct sf_kube_request){
        .verb = SF_JSON_PATCH,
        .resource = &sf_shardrings,
        .name = sf_name(ring),
        .subresource = "status",
        .body = sf_doc_value(patch),
    };
}

struct sf_kube_request sf_ring_readiness_request(const sf_object *ring,
                                                 const struct sf_condition *ready,
                                                 struct sf_arena *arena)
{
    sf_value old = find_condition(sf_object_status(ring), "Ready"); /* we always put it first */
    return patch_request(ring, "replace", "/status/conditions/0",
                         describe("Ready", ready, old, sf_generation(ring), arena), arena);
}

static void write_if_changed(void *user)
{
    struct sf_ring_status *status = user;
    if (status->call || sf_equal(status->wanted, sf_object_status(status->ring)))
        return;
    struct sf_arena arena = {0};
    struct sf_kube_request request =
        patch_request(status->ring, "add", "/status", status->wanted, &arena);
    request.done = on_written;
    request.user = status;
    sf_timer_stop(&status->retry);
    status->call = sf_kube_send(status->kube, &request);
    sf_arena_clear(&arena);
}

void sf_ring_status_report(struct sf_ring_status *status, const sf_object *ring,
                           const struct sf_ring_report *report)
{
    remember(status, ring);
    struct draft draft = {
        .previous = status->wanted.json ? status->wanted : sf_object_status(status->ring),
        .generation = sf_generation(ring),
    };
    draft.status = sf_json_doc(&draft.arena);
    sf_set_int(draft.status, "/observedGeneration", draft.generation);
    add_condition(&draft, "Ready", &report->ready);
    add_condition(&draft, "Assigned", &report->assigned);
    add_condition(&draft, "Degraded", &report->degraded);
    add_condition(&draft, "Scaled", &report->scaled);
    add_pool(&draft, ring, report->pool);
    if (report->roster) {
        add_shards(&draft, report->roster);
        add_strays(&draft, report->strays);
    }

    bool is_news = !sf_equal(status->wanted, sf_doc_value(draft.status));
    sf_json_free(&status->wanted);
    status->wanted = sf_json_clone(sf_doc_value(draft.status));
    sf_arena_clear(&draft.arena);
    if (is_news || !sf_timer_is_set(&status->retry))
        write_if_changed(status);
    sf_ring_alarms_update(status->alarms, ring, sf_member(status->wanted, "conditions"));
}

struct sf_ring_status *sf_ring_status_new(struct sf_kube *kube)
{
    struct sf_ring_status *status = SF_NEW(struct sf_ring_status);
    status->kube = kube;
    status->alarms = sf_ring_alarms_new(kube);
    sf_timer_init(&status->retry, sf_kube_loop(kube), write_if_changed, status);
    return status;
}

void sf_ring_status_free(struct sf_ring_status *status)
{
    if (!status)
        return;
    sf_ring_alarms_free(status->alarms);
    sf_kube_cancel(status->call);
    sf_timer_stop(&status->retry);
    sf_object_unref(status->ring);
    sf_json_free(&status->wanted);
    free(status);
}
