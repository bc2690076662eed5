/* A scale subresource cannot be watched, so it is read every few seconds, and whenever another
 * number is wanted. To grow takes one write. To shrink, the pods that lead nothing are first given
 * a low deletion cost, by which a ReplicaSet chooses what to remove. */
#include "webhook/pool/workload.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"

#define DELETION_COST "controller.kubernetes.io/pod-deletion-cost"
#define SPARE_COST "-1" /* a pod without the annotation costs 0 */

enum {
    READ_PERIOD_MS = 5000,
    RETRY_MS = 2000,
    MARKS_SEEN_MS = 1000, /* lets the ReplicaSet's controller hear of the costs */
    TIMEOUT_MS = 10000,
};

struct mark {
    char *pod;
    bool is_spare;
};

struct sf_workload {
    struct sf_workload_options options;
    struct sf_arena arena;
    const struct sf_resource *resource; /* NULL until it has been discovered */
    int64_t wanted;
    struct sf_workload_state state;

    /* One round of requests at a time. */
    struct sf_timer timer;
    struct sf_kube_call *call;
    int64_t aim;        /* what was wanted when the round began */
    struct mark *marks; /* yet to be written */
    size_t mark_count;
    bool has_marked;
};

static void forget_marks(struct sf_workload *workload)
{
    while (workload->mark_count > 0)
        free(workload->marks[--workload->mark_count].pod);
    free(workload->marks);
    workload->marks = NULL;
}

static void end_round(struct sf_workload *workload, int64_t delay_ms)
{
    workload->call = NULL;
    forget_marks(workload);
    sf_timer_after(&workload->timer, workload->aim == workload->wanted ? delay_ms : 0);
    workload->options.changed(workload->options.user);
}

static void succeed(struct sf_workload *workload)
{
    workload->state.error.code = SF_OK;
    bool is_changing = workload->state.replicas != workload->state.asked;
    end_round(workload, is_changing ? RETRY_MS : READ_PERIOD_MS);
}

static void fail(struct sf_workload *workload, sf_status status, const char *message)
{
    sf_fail(&workload->state.error, status, "%s", message);
    if (status == SF_ENOTINSTALLED)
        workload->resource = NULL;
    end_round(workload, RETRY_MS);
}

static void send_request(struct sf_workload *workload, struct sf_kube_request request,
                         void (*done)(void *user, const struct sf_kube_reply *reply))
{
    request.namespace_name = workload->options.target.namespace_name;
    request.timeout_ms = TIMEOUT_MS;
    request.done = done;
    request.user = workload;
    workload->call = sf_kube_send(workload->options.kube, &request);
}

/* The scale */

static struct sf_kube_request scale_request(const struct sf_workload *workload, sf_verb verb)
{
    return (struct sf_kube_request){verb, workload->resource, .name = workload->options.target.name,
                                    .subresource = "scale"};
}

/* Returns false if that ended the round. */
static bool take_scale(struct sf_workload *workload, const struct sf_kube_reply *reply)
{
    struct sf_workload_state *state = &workload->state;
    if (reply->status != SF_OK) {
        bool has_no_scale = reply->status == SF_ENOTINSTALLED; /* for discovery found the kind */
        fail(workload, reply->status,
             has_no_scale ? "its kind has no scale subresource" : reply->message);
        return false;
    }
    state->is_known = true;
    state->asked = sf_to_int(sf_at(reply->body, "/spec/replicas"), 0);
    state->replicas = sf_to_int(sf_at(reply->body, "/status/replicas"), 0);
    free(state->selector);
    state->selector = sf_to_string(sf_at(reply->body, "/status/selector"), NULL);
    return true;
}

static void on_scaled(void *user, const struct sf_kube_reply *reply)
{
    struct sf_workload *workload = user;
    int64_t before = workload->state.asked;
    if (!take_scale(workload, reply))
        return;
    SF_INFO("scaled the pool's workload", "ring", workload->options.ring, "workload",
            workload->options.target.name, "from", sf_decimal(before).text, "to",
            sf_decimal(workload->aim).text);
    succeed(workload);
}

static void write_scale(struct sf_workload *workload)
{
    if (workload->aim != workload->wanted) {
        end_round(workload, 0);
        return;
    }
    sf_doc *patch = sf_doc_new();
    sf_set_int(patch, "/spec/replicas", workload->aim);
    struct sf_kube_request request = scale_request(workload, SF_MERGE_PATCH);
    request.body = sf_doc_value(patch);
    send_request(workload, request, on_scaled);
    sf_doc_free(patch);
}

/* Deletion costs */

/* It also carries on after the list, which is answered like a write. */
static void on_marked(void *user, const struct sf_kube_reply *reply)
{
    struct sf_workload *workload = user;
    if (reply->status != SF_OK && reply->status != SF_ENOTFOUND) {
        fail(workload, reply->status, reply->message);
    } else if (workload->mark_count > 0) {
        struct mark mark = workload->marks[--workload->mark_count];
        sf_doc *patch = sf_doc_new();
        sf_set_entry(patch, "/metadata/annotations", DELETION_COST,
                     mark.is_spare ? SPARE_COST : NULL);
        send_request(workload,
                     (struct sf_kube_request){SF_MERGE_PATCH, &sf_pods, .name = mark.pod,
                                              .body = sf_doc_value(patch), .metadata_only = true},
                     on_marked);
        workload->has_marked = true;
        sf_doc_free(patch);
        free(mark.pod);
    } else if (workload->has_marked) {
        end_round(workload, MARKS_SEEN_MS); /* the next one also sees who has come to lead since */
    } else {
        write_scale(workload);
    }
}

static void on_pod(void *user, const sf_object *pod)
{
    struct sf_workload *workload = user;
    bool is_spare = !workload->options.is_leader(workload->options.user, sf_name(pod));
    if (!sf_is_deleting(pod) &&
        is_spare != sf_string_is(sf_annotation(pod, DELETION_COST), SPARE_COST))
        SF_PUSH(workload->marks, workload->mark_count,
                (struct mark){sf_strdup(sf_name(pod)), is_spare});
}

static void mark_spares(struct sf_workload *workload)
{
    struct sf_kube_request request = {
        .verb = SF_GET,
        .resource = &sf_pods,
        .namespace_name = workload->options.target.namespace_name,
        .label_selector = workload->state.selector,
        .metadata_only = true,
        .timeout_ms = TIMEOUT_MS,
        .done = on_marked,
        .user = workload,
    };
    workload->has_marked = false;
    workload->call = sf_kube_list(workload->options.kube, &request, on_pod);
}

/* A round */

static void on_read(void *user, const struct sf_kube_reply *reply)
{
    struct sf_workload *workload = user;
    if (!take_scale(workload, reply))
        return;
    if (workload->state.asked == workload->aim)
        succeed(workload);
    else if (workload->state.asked > workload->aim && !sf_is_empty(workload->state.selector))
        mark_spares(workload);
    else
        write_scale(workload);
}

static void on_discovered(void *user, const struct sf_resource *resource,
                          const struct sf_error *err)
{
    struct sf_workload *workload = user;
    workload->resource = resource;
    if (resource)
        send_request(workload, scale_request(workload, SF_GET), on_read);
    else
        fail(workload, err->code, err->message);
}

static void begin_round(void *user)
{
    struct sf_workload *workload = user;
    struct sf_discovery discovery = {
        .api_version = workload->options.target.api_version,
        .plural = workload->options.target.kind,
        .by_kind = true,
        .done = on_discovered,
        .user = workload,
    };
    workload->aim = workload->wanted;
    if (workload->resource)
        send_request(workload, scale_request(workload, SF_GET), on_read);
    else
        workload->call = sf_kube_discover(workload->options.kube, &discovery);
}

/* Life */

struct sf_workload *sf_workload_new(const struct sf_workload_options *options)
{
    struct sf_workload *workload = SF_NEW(struct sf_workload);
    struct sf_arena *arena = &workload->arena;
    workload->options = *options;
    workload->options.ring = sf_arena_strdup(arena, options->ring);
    workload->options.target = (struct sf_scale_target){
        sf_arena_strdup(arena, options->target.api_version),
        sf_arena_strdup(arena, options->target.kind),
        sf_arena_strdup(arena, options->target.namespace_name),
        sf_arena_strdup(arena, options->target.name),
    };
    sf_timer_init(&workload->timer, sf_kube_loop(options->kube), begin_round, workload);
    return workload;
}

void sf_workload_free(struct sf_workload *workload)
{
    if (!workload)
        return;
    sf_kube_cancel(workload->call);
    sf_timer_stop(&workload->timer);
    forget_marks(workload);
    free(workload->state.selector);
    sf_arena_clear(&workload->arena);
    free(workload);
}

bool sf_workload_is(const struct sf_workload *workload, const struct sf_scale_target *target)
{
    const struct sf_scale_target *ours = &workload->options.target;
    return sf_same(ours->api_version, target->api_version) && sf_same(ours->kind, target->kind) &&
           sf_same(ours->namespace_name, target->namespace_name) &&
           sf_same(ours->name, target->name);
}

void sf_workload_keep_at(struct sf_workload *workload, int64_t replicas)
{
    if (replicas != workload->wanted && !workload->call)
        sf_timer_after(&workload->timer, 0);
    workload->wanted = replicas;
}

const struct sf_workload_state *sf_workload_state(const struct sf_workload *workload)
{
    return &workload->state;
}
