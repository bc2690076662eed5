#include "webhook/ring_status.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/object.h"

#include <inttypes.h>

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

static void add_condition(struct draft *draft, const char *type, bool truth, const char *reason,
                          const char *message)
{
    const char *word = truth ? "True" : "False";
    sf_doc *condition = sf_json_doc(&draft->arena);
    sf_set_string(condition, "/type", type);
    sf_set_string(condition, "/status", word);
    sf_set_string(condition, "/reason", reason);
    sf_set_string(condition, "/message", message);
    sf_set_int(condition, "/observedGeneration", draft->generation);

    sf_value old = find_condition(draft->previous, type);
    if (sf_string_is(sf_member(old, "status"), word))
        sf_set_value(condition, "/lastTransitionTime", sf_member(old, "lastTransitionTime"));
    else
        sf_set_string(condition, "/lastTransitionTime", sf_timestamp(sf_wall_us()).text);
    sf_set_value(draft->status, "/conditions/-", sf_doc_value(condition));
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

static void add_readiness(struct draft *draft, const struct sf_ring_report *report)
{
    if (report->reason)
        add_condition(draft, "Ready", false, report->reason, report->message);
    else if (sf_roster_count(report->roster, SF_SHARD_LIVE))
        add_condition(draft, "Ready", true, "Serving", "");
    else
        add_condition(draft, "Ready", false, "NoLiveShard", "no shard is running; start one");
}

static void add_strays(struct draft *draft, int64_t strays)
{
    if (strays < 0) /* a new rebalancer repeats the last one's count until it has its own */
        strays = sf_to_int(sf_member(draft->previous, "strayObjects"), -1);
    if (strays < 0)
        return;
    sf_set_int(draft->status, "/strayObjects", strays);
    const char *message = sf_arena_format(
        &draft->arena, "objects with no live shard: %" PRId64 "; `shardfleet status` says why",
        strays);
    add_condition(draft, "Assigned", strays == 0, strays ? "Strays" : "AllAssigned",
                  strays ? message : "");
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

static void write_if_changed(void *user)
{
    struct sf_ring_status *status = user;
    if (status->call || sf_equal(status->wanted, sf_object_status(status->ring)))
        return;
    struct sf_buf patch = {0};
    sf_buf_add_text(&patch, "[{\"op\":\"test\",\"path\":\"/metadata/uid\",\"value\":");
    sf_buf_add_value(&patch, sf_get(status->ring, "/metadata/uid"));
    sf_buf_add_text(&patch, "},{\"op\":\"add\",\"path\":\"/status\",\"value\":");
    sf_buf_add_value(&patch, status->wanted);
    sf_buf_add_text(&patch, "}]");
    struct sf_kube_request request = {
        .verb = SF_JSON_PATCH,
        .resource = &sf_shardrings,
        .name = sf_name(status->ring),
        .subresource = "status",
        .body = sf_buf_value(&patch),
        .done = on_written,
        .user = status,
    };
    sf_timer_stop(&status->retry);
    status->call = sf_kube_send(status->kube, &request);
    sf_buf_free(&patch);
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
    add_readiness(&draft, report);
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
}

struct sf_ring_status *sf_ring_status_new(struct sf_kube *kube)
{
    struct sf_ring_status *status = SF_NEW(struct sf_ring_status);
    status->kube = kube;
    sf_timer_init(&status->retry, sf_kube_loop(kube), write_if_changed, status);
    return status;
}

void sf_ring_status_free(struct sf_ring_status *status)
{
    if (!status)
        return;
    sf_kube_cancel(status->call);
    sf_timer_stop(&status->retry);
    sf_object_unref(status->ring);
    sf_json_free(&status->wanted);
    free(status);
}
