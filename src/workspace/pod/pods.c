#include "workspace/pod/pods.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/duration.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/digest.h"
#include "workspace/pod/slots.h"

#include <pthread.h>
#include <shardfleet/cache.h>
#include <stdio.h>

enum {
    SURVEY_MS = 2000,
    LOOK_MS = SF_SLOT_LAPSE_MS / 3, /* beside the watches */
    FIRST_RETRY_MS = 1000,
};

struct sf_pods {
    sf_value runner;
    pthread_mutex_t mutex;
    struct sf_slots slots;
    int64_t next_survey_ms;
};

struct sf_pods *sf_pods_new(sf_value runner)
{
    struct sf_pods *pods = SF_NEW(struct sf_pods);
    pods->runner = sf_json_clone(runner);
    pthread_mutex_init(&pods->mutex, NULL);
    return pods;
}

void sf_pods_free(struct sf_pods *pods)
{
    sf_slots_free(&pods->slots);
    pthread_mutex_destroy(&pods->mutex);
    sf_json_free(&pods->runner);
    free(pods);
}

sf_value sf_pods_runner(const struct sf_pods *pods)
{
    return pods->runner;
}

sf_result sf_pod_wait(const struct sf_run_order *order)
{
    int64_t backoff_ms = order->workdir->pod.retry_ms - sf_now_ms();
    return sf_requeue_after_ms(backoff_ms > 0 ? backoff_ms + 1 : LOOK_MS);
}

/* ---- Turns ---- */

static struct sf_slots *lock_slots(const struct sf_run_order *order)
{
    struct sf_pods *pods = order->settings->pods;
    pthread_mutex_lock(&pods->mutex);
    pods->slots.most = (size_t)sf_concurrency(order->rc);
    pods->slots.most_per_tenant = (size_t)sf_max_per_tenant(order->rc);
    return &pods->slots;
}

static void unlock_slots(const struct sf_run_order *order)
{
    pthread_mutex_unlock(&order->settings->pods->mutex);
}

/* A pod that is new to this process may be waiting for an answer, so its Workspace goes before the
 * others that a new leader has to look at. */
static void count_pod(sf_reconcile *rc, struct sf_slots *slots, const sf_object *workspace)
{
    struct sf_arena arena = {0};
    sf_value shown = sf_at(sf_workspace_status(&arena, workspace), "/pod");
    struct sf_slot_holder holder = {sf_uid(workspace), sf_namespace(workspace), sf_name(workspace),
                                    sf_json_string(&arena, sf_at(shown, "/tenant"))};
    if (sf_is_set(shown) && sf_slots_hold(slots, &holder, sf_now_ms()))
        sf_reconcile_soon(rc, holder.namespace_name, holder.name);
    sf_arena_clear(&arena);
}

void sf_pods_survey(const struct sf_run_order *order)
{
    struct sf_pods *pods = order->settings->pods;
    struct sf_slots *slots = lock_slots(order);
    sf_lookup lookup = {sizeof lookup, order->spec->api->api_version, SF_WORKSPACE_RESOURCE, ""};
    sf_objects all;
    if (sf_now_ms() >= pods->next_survey_ms && sf_cached_list(order->rc, &lookup, &all) == SF_OK) {
        for (size_t i = 0; i < all.count; i++)
            count_pod(order->rc, slots, all.items[i]);
        sf_slots_lapse(slots, sf_now_ms());
        pods->next_survey_ms = sf_now_ms() + SURVEY_MS;
    }
    unlock_slots(order);
}

bool sf_pods_take_turn(const struct sf_run_order *order)
{
    const struct sf_workspace_spec *spec = order->spec;
    struct sf_slot_holder holder = {spec->uid, spec->namespace_name, spec->name,
                                    sf_tenant(order->rc)};
    bool may_go = sf_slots_take(lock_slots(order), &holder, sf_now_ms());
    unlock_slots(order);
    snprintf(order->workdir->pod.waits_as, sizeof order->workdir->pod.waits_as, "%s",
             may_go ? "" : order->digest);
    return may_go;
}

bool sf_pods_must_wait(const struct sf_run_order *order)
{
    bool must_wait = sf_slots_must_wait(lock_slots(order), order->spec->uid, sf_now_ms()) &&
                     sf_same(order->workdir->pod.waits_as, order->digest);
    unlock_slots(order);
    if (!must_wait)
        order->workdir->pod.waits_as[0] = '\0';
    return must_wait;
}

void sf_pods_pass_turn(const struct sf_run_order *order)
{
    if (!sf_is_set(sf_pods_runner(order->settings->pods)))
        return;
    bool has_pod = sf_is_set(sf_at(sf_doc_value(sf_edit_status(order->rc)), "/pod"));
    struct sf_slots *slots = lock_slots(order);
    if (!has_pod && !order->workdir->pod.waits_as[0])
        sf_slots_leave(slots, order->spec->uid);
    const struct sf_slot_holder *next = sf_slots_next(slots);
    if (next)
        sf_reconcile_soon(order->rc, next->namespace_name, next->name);
    unlock_slots(order);
}

/* ---- Backoff ---- */

/* A person's repair of the state is a reason to try at once, as a change to the spec is. */
static const char *circumstances(struct sf_arena *arena, const struct sf_pod_memory *memory,
                                 const char *work, const char *state_sha256)
{
    return sf_short_sha256(arena,
                           sf_arena_format(arena, "%s %s", work, state_sha256 ? state_sha256 : ""),
                           sizeof memory->failed_in - 1);
}

void sf_pods_back_off(const struct sf_run_order *order, const char *work, const char *state_sha256,
                      int64_t most_ms)
{
    struct sf_arena arena = {0};
    struct sf_pod_memory *memory = &order->workdir->pod;
    memory->retry_ms = sf_now_ms() + sf_backoff_ms(FIRST_RETRY_MS, most_ms, memory->failures++);
    snprintf(memory->failed_in, sizeof memory->failed_in, "%s",
             circumstances(&arena, memory, work, state_sha256));
    sf_arena_clear(&arena);
}

bool sf_pods_are_backing_off(const struct sf_run_order *order, const char *work,
                             const char *state_sha256)
{
    struct sf_arena arena = {0};
    struct sf_pod_memory *memory = &order->workdir->pod;
    if (!sf_same(memory->failed_in, circumstances(&arena, memory, work, state_sha256))) {
        memory->failures = 0;
        memory->retry_ms = 0;
    }
    sf_arena_clear(&arena);
    return sf_now_ms() < memory->retry_ms;
}
