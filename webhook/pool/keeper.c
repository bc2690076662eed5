#include "webhook/pool/keeper.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/text.h"
#include "kube/object.h"
#include "webhook/pool/shard_pool.h"
#include "webhook/pool/sizer.h"
#include "webhook/pool/workload.h"

#include <inttypes.h>
#include <string.h>

enum {
    UNLED_MS = 2 * 60 * 1000, /* for a pod to be scheduled, pull its image and start */
    RESIZE_RETRY_MS = 2000,
};

enum gauge {
    GAUGE_SHARDS,
    GAUGE_WANTED,
    GAUGE_RETIRING,
    GAUGE_SPARES,
    GAUGES,
};

static const struct sf_metric gauges[GAUGES] = {
    [GAUGE_SHARDS] = {"shardfleet_pool_shards", SF_GAUGE, "The size of the ring's pool.", {"ring"}},
    [GAUGE_WANTED] = {"shardfleet_pool_wanted_shards",
                      SF_GAUGE,
                      "The size that the pool's load calls for, whatever autoscale's bounds are.",
                      {"ring"}},
    [GAUGE_RETIRING] = {"shardfleet_pool_retiring_shards",
                        SF_GAUGE,
                        "Shards past the pool's size that some object still names.",
                        {"ring"}},
    [GAUGE_SPARES] = {"shardfleet_pool_spares",
                      SF_GAUGE,
                      "Replicas of the pool's workload that no shard needs.",
                      {"ring"}},
};

static const struct sf_metric resizes = {
    .name = "shardfleet_pool_resizes_total",
    .type = SF_COUNTER,
    .help = "Changes of the pool's size that autoscale or a ShardPool has made, up or down.",
    .labels = {"ring", "direction"},
};

struct sf_pool_keeper {
    struct sf_kube *kube;
    const struct sf_view *view;
    void (*changed)(void *user);
    void *user;

    struct sf_retirement retirement;
    struct sf_sizer sizer;
    struct sf_shard_pool *shard_pool;
    struct sf_workload *workload; /* NULL without a scaleTargetRef */
    int64_t all_led_ms;           /* when every shard last had a leader, or the size last rose */

    /* Writing the size. */
    struct sf_kube_call *call;
    int64_t resizing_from;
    int64_t resizing_to;
    const char *resizing_reason;
    int64_t resized_ms;
    struct sf_error resize_error;

    struct sf_series *gauges[GAUGES];
    struct sf_series *ups, *downs;
};

/* The pool at one step. */
struct census {
    int64_t live;     /* shards within the size that have a leader */
    int64_t retiring; /* shards */
    int64_t unled;    /* the index of a shard of either kind that has none, or -1 */
    int64_t spares;   /* -1 if that is not known */
};

static const struct sf_ring *ring_of(const struct sf_pool_keeper *keeper)
{
    return sf_view_ring(keeper->view);
}

/* The workload */

/* A replica's identity is its host's name, an underscore and a number. */
static bool is_leader(void *user, const char *pod)
{
    const struct sf_pool_keeper *keeper = user;
    const struct sf_roster *roster = sf_view_roster(keeper->view);
    for (size_t i = 0; i < roster->count; i++) {
        const struct sf_shard *shard = &roster->shards[i];
        if (shard->leader && sf_has_prefix(shard->leader, pod) &&
            shard->leader[strlen(pod)] == '_' &&
            sf_retirement_keeps(&keeper->retirement, sf_pool_index(shard->name)))
            return true;
    }
    return false;
}

static void on_workload_changed(void *user)
{
    const struct sf_pool_keeper *keeper = user;
    keeper->changed(keeper->user);
}

static void keep_workload(struct sf_pool_keeper *keeper)
{
    const struct sf_ring *ring = ring_of(keeper);
    if (keeper->workload && !sf_workload_is(keeper->workload, &ring->pool.target)) {
        sf_workload_free(keeper->workload);
        keeper->workload = NULL;
    }
    if (!ring->pool.target.kind)
        return;
    struct sf_workload_options options = {keeper->kube, ring->name,          ring->pool.target,
                                          is_leader,    on_workload_changed, keeper};
    if (!keeper->workload)
        keeper->workload = sf_workload_new(&options);
    sf_workload_keep_at(keeper->workload, ring->pool.shards + ring->pool.spares +
                                              sf_retirement_count(&keeper->retirement));
}

/* NULL until it has been read. */
static const struct sf_workload_state *known_workload(const struct sf_pool_keeper *keeper)
{
    const struct sf_workload_state *state =
        keeper->workload ? sf_workload_state(keeper->workload) : NULL;
    return state && state->is_known ? state : NULL;
}

/* The size */

static struct sf_sizing consult_sizer(struct sf_pool_keeper *keeper, struct sf_arena *arena)
{
    const struct sf_roster *roster = sf_view_roster(keeper->view);
    struct sf_load *loads = sf_arena_alloc(arena, roster->count + 1, sizeof *loads);
    for (size_t i = 0; i < roster->count; i++) {
        const sf_object *lease = sf_view_lease(keeper->view, roster->shards[i].name);
        if (roster->shards[i].state == SF_SHARD_LIVE)
            sf_load_of(lease, arena, &loads[i]);
        sf_object_unref(lease);
    }
    return sf_sizer_step(&keeper->sizer, roster, loads, sf_now_ms());
}

static void on_resized(void *user, const struct sf_kube_reply *reply)
{
    struct sf_pool_keeper *keeper = user;
    keeper->call = NULL;
    keeper->resized_ms = sf_now_ms();
    keeper->resize_error.code = SF_OK;
    if (reply->status != SF_OK && reply->status != SF_ECONFLICT)
        sf_fail(&keeper->resize_error, reply->status, "%s", reply->message);
    if (reply->status != SF_OK || keeper->resizing_to == keeper->resizing_from)
        return;
    SF_INFO("resized the pool", "ring", ring_of(keeper)->name, "from",
            sf_decimal(keeper->resizing_from).text, "to", sf_decimal(keeper->resizing_to).text,
            "reason", keeper->resizing_reason);
    sf_series_add(keeper->resizing_to > keeper->resizing_from ? keeper->ups : keeper->downs, 1);
}

/* It also fills in a size that the spec leaves out, without which `scale` cannot be read. */
static void resize(struct sf_pool_keeper *keeper, const struct sf_sizing *sizing)
{
    const struct sf_ring *ring = ring_of(keeper);
    const struct sf_ring_pool *pool = &ring->pool;
    int64_t size =
        pool->autoscales ? sf_sizing_bounded(sizing, pool) : sf_shard_pool_size(keeper->shard_pool);
    size = size ? size : pool->shards;
    if (size == pool->shards && pool->is_sized) {
        keeper->resize_error.code = SF_OK;
        return;
    }
    if (keeper->call || sf_now_ms() < keeper->resized_ms + RESIZE_RETRY_MS)
        return;

    /* Only the spec that this was decided for. Its version would also change with our status. */
    sf_doc *patch = sf_doc_from(SF_JSON("[{\"op\":\"test\",\"path\":\"/metadata/uid\"},"
                                        "{\"op\":\"test\",\"path\":\"/metadata/generation\"},"
                                        "{\"op\":\"add\",\"path\":\"/spec/pool/shards\"}]"));
    sf_set_string(patch, "/0/value", sf_uid(ring->object));
    sf_set_int(patch, "/1/value", sf_generation(ring->object));
    sf_set_int(patch, "/2/value", size);
    struct sf_kube_request request = {
        .verb = SF_JSON_PATCH,
        .resource = &sf_shardrings,
        .name = ring->name,
        .body = sf_doc_value(patch),
        .done = on_resized,
        .user = keeper,
    };
    keeper->resizing_from = pool->shards;
    keeper->resizing_to = size;
    keeper->resizing_reason =
        pool->autoscales ? sf_sizing_reason_name(sizing->reason) : "its ShardPool";
    keeper->call = sf_kube_send(keeper->kube, &request);
    sf_doc_free(patch);
}

/* Reporting */

static struct census take_census(const struct sf_pool_keeper *keeper)
{
    const struct sf_roster *roster = sf_view_roster(keeper->view);
    const struct sf_retirement *retirement = &keeper->retirement;
    struct census census = {.retiring = sf_retirement_count(retirement), .unled = -1, .spares = -1};
    for (int64_t i = 0; i < SF_MAX_POOL_SHARDS; i++) {
        if (!sf_retirement_keeps(retirement, i))
            continue;
        if (sf_roster_find(roster, sf_pool_shard_name(i).text).state == SF_SHARD_LIVE)
            census.live += i < retirement->size;
        else if (census.unled < 0)
            census.unled = i;
    }
    /* A spare that could work would have taken the shard that has no leader. */
    const struct sf_workload_state *workload = known_workload(keeper);
    if (workload)
        census.spares = census.unled >= 0
                            ? 0
                            : sf_max(workload->replicas - retirement->size - census.retiring, 0);
    return census;
}

static struct sf_condition failure(const char *step, const struct sf_error *error,
                                   struct sf_arena *arena)
{
    const char *reason = "TargetFailing";
    if (error->code == SF_ENOTFOUND || error->code == SF_ENOTINSTALLED)
        reason = "TargetMissing";
    else if (error->code == SF_EFORBIDDEN)
        reason = "TargetForbidden";
    return (struct sf_condition){SF_IS_FALSE, reason,
                                 sf_arena_format(arena, "cannot %s: %s", step, error->message)};
}

static struct sf_condition blockage(const struct sf_remnants *remnants, struct sf_arena *arena)
{
    return (struct sf_condition){
        SF_IS_FALSE, remnants->reason == SF_REASON_PINNED ? "Pinned" : "NowhereToGo",
        sf_arena_format(arena,
                        "objects that keep a shard past the pool's size running: %" PRId64
                        "; such as %s on %s: %s",
                        remnants->staying, remnants->object, remnants->shard,
                        sf_reason_text(remnants->reason))};
}

static struct sf_condition progress(const struct sf_pool_keeper *keeper,
                                    const struct census *census, const struct sf_remnants *remnants,
                                    struct sf_arena *arena)
{
    const struct sf_workload_state *workload =
        keeper->workload ? sf_workload_state(keeper->workload) : NULL;
    const char *unled = sf_arena_strdup(arena, sf_pool_shard_name(census->unled).text);
    if (workload && workload->error.code != SF_OK)
        return failure("scale the workload in spec.pool.scaleTargetRef", &workload->error, arena);
    if (keeper->resize_error.code != SF_OK)
        return failure("set spec.pool.shards", &keeper->resize_error, arena);
    if (ring_of(keeper)->pool.autoscales && sf_shard_pool_size(keeper->shard_pool))
        return (struct sf_condition){
            SF_IS_FALSE, "TwoAutoscalers",
            "the ring has spec.pool.autoscale, so its ShardPool is ignored"};
    if (sf_now_ms() >= keeper->all_led_ms + UNLED_MS)
        return (struct sf_condition){
            SF_IS_FALSE, "ShardsUnled",
            sf_arena_format(
                arena, "%s has no leader; see whether the pool's pods are running, with --pool",
                unled)};
    if (census->retiring && remnants->staying &&
        remnants->generation == sf_generation(ring_of(keeper)->object))
        return blockage(remnants, arena);
    if (census->unled >= 0)
        return (struct sf_condition){SF_IS_TRUE, "Resizing",
                                     sf_arena_format(arena, "%s has yet to get a leader", unled)};
    if (census->retiring)
        return (struct sf_condition){SF_IS_TRUE, "Resizing",
                                     "the shards past the pool's size are being emptied"};
    if (workload && !workload->is_known)
        return (struct sf_condition){SF_IS_PENDING, SF_RING_STARTING,
                                     "the workload has yet to be read"};
    return (struct sf_condition){SF_IS_TRUE, "AtSize", ""};
}

static sf_value describe(const struct sf_pool_keeper *keeper, const struct census *census,
                         const struct sf_sizing *sizing, struct sf_arena *arena)
{
    sf_doc *status = sf_json_doc(arena);
    sf_set_int(status, "/size", keeper->retirement.size);
    sf_set_int(status, "/liveShards", census->live);
    for (int64_t i = 0; i < SF_MAX_POOL_SHARDS; i++) {
        if (keeper->retirement.retiring[i])
            sf_set_string(status, "/retiring/-", sf_pool_shard_name(i).text);
    }
    const struct sf_workload_state *workload = known_workload(keeper);
    if (workload) {
        sf_set_int(status, "/replicas", workload->replicas);
        sf_set_int(status, "/spares", census->spares);
    }
    if (workload && workload->selector)
        sf_set_string(status, "/selector", workload->selector);
    else if (keeper->workload) /* an HPA fails without it, so it outlasts a change of leader */
        sf_set_value(status, "/selector", sf_get(ring_of(keeper)->object, "/status/pool/selector"));
    sf_set_int(status, "/wantedShards", sizing->shards);
    sf_set_string(status, "/reason", sf_sizing_reason_name(sizing->reason));
    sf_set_string(status, "/message", sf_sizing_message(sizing, arena));
    return sf_doc_value(status);
}

static void set_gauges(struct sf_pool_keeper *keeper, const struct census *census,
                       const struct sf_sizing *sizing)
{
    const int64_t values[GAUGES] = {[GAUGE_SHARDS] = keeper->retirement.size,
                                    [GAUGE_WANTED] = sizing->shards,
                                    [GAUGE_RETIRING] = census->retiring,
                                    [GAUGE_SPARES] = census->spares};
    /* One that is not known is absent: an HPA would act on a 0. */
    for (size_t i = 0; i < GAUGES; i++) {
        if (values[i] >= 0) {
            keeper->gauges[i] = SF_SERIES(&gauges[i], ring_of(keeper)->name);
            sf_series_set(keeper->gauges[i], (double)values[i]);
        } else {
            sf_series_remove(keeper->gauges[i]);
            keeper->gauges[i] = NULL;
        }
    }
}

void sf_pool_keeper_step(struct sf_pool_keeper *keeper, const struct sf_remnants *remnants,
                         struct sf_ring_report *report, struct sf_arena *arena)
{
    bool has_grown = ring_of(keeper)->pool.shards > keeper->retirement.size;
    sf_retirement_update(&keeper->retirement, sf_view_roster(keeper->view), remnants);
    keep_workload(keeper);
    struct sf_sizing sizing = consult_sizer(keeper, arena);
    resize(keeper, &sizing);

    struct census census = take_census(keeper);
    if (census.unled < 0 || has_grown)
        keeper->all_led_ms = sf_now_ms();
    report->pool = describe(keeper, &census, &sizing, arena);
    report->scaled = progress(keeper, &census, remnants, arena);
    set_gauges(keeper, &census, &sizing);
    sf_shard_pool_update(keeper->shard_pool, report->pool);
}

/* Life */

struct sf_pool_keeper *sf_pool_keeper_new(struct sf_kube *kube, const struct sf_view *view,
                                          void (*changed)(void *user), void *user)
{
    const struct sf_ring *ring = sf_view_ring(view);
    struct sf_pool_keeper *keeper = SF_NEW(struct sf_pool_keeper);
    keeper->kube = kube;
    keeper->view = view;
    keeper->changed = changed;
    keeper->user = user;
    keeper->retirement = sf_retirement_resume(&ring->pool);
    keeper->shard_pool = sf_shard_pool_watch(kube, ring, changed, user);
    keeper->all_led_ms = sf_now_ms();
    keeper->resized_ms = -SF_NEVER;
    keeper->ups = SF_SERIES(&resizes, ring->name, "up");
    keeper->downs = SF_SERIES(&resizes, ring->name, "down");
    return keeper;
}

void sf_pool_keeper_free(struct sf_pool_keeper *keeper)
{
    if (!keeper)
        return;
    sf_kube_cancel(keeper->call);
    sf_shard_pool_free(keeper->shard_pool);
    sf_workload_free(keeper->workload);
    for (size_t i = 0; i < GAUGES; i++)
        sf_series_remove(keeper->gauges[i]);
    sf_series_remove(keeper->ups);
    sf_series_remove(keeper->downs);
    free(keeper);
}
