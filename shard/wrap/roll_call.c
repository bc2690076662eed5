#include "shard/wrap/roll_call.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/loop.h"
#include "kube/object.h"
#include "shard/owner/relabel.h"

enum {
    RETRY_MS = 1000,
    MAX_ROUNDS = 8, /* more than any family has generations; a webhook may undo our labels */
};

struct sf_roll_call {
    struct sf_roll_call_options options;
    size_t lists_begun; /* in this round: one for each kind in each namespace */
    const struct sf_holding *kind;
    const sf_object **strays; /* of that kind */
    size_t stray_count;
    bool found_any; /* in this round */
    unsigned rounds;
    bool ended;
    struct sf_error failure;
    struct sf_kube_call *call;
    struct sf_timer timer;
};

static void go_on(void *user);

static void drop_strays(struct sf_roll_call *roll_call)
{
    while (roll_call->stray_count)
        sf_object_unref(roll_call->strays[--roll_call->stray_count]);
    free((void *)roll_call->strays);
    roll_call->strays = NULL;
}

static void start_over(struct sf_roll_call *roll_call, const struct sf_kube_reply *reply)
{
    SF_WARN("cannot label the shard's children; trying again", "error", reply->message);
    sf_fail(&roll_call->failure, reply->status, "it cannot label its children: %s", reply->message);
    drop_strays(roll_call);
    roll_call->lists_begun = 0;
    sf_timer_after(&roll_call->timer, RETRY_MS);
}

static void on_labelled(void *user, const struct sf_kube_reply *reply)
{
    struct sf_roll_call *roll_call = user;
    roll_call->call = NULL;
    if (reply->status == SF_OK || reply->status == SF_ECONFLICT) {
        roll_call->found_any = true;
    } else if (sf_is_transient(reply->status) || reply->maybe_applied) {
        start_over(roll_call, reply);
        return;
    } else if (reply->status != SF_ENOTFOUND) { /* one child must not stop the whole shard */
        SF_WARN("cannot label a child, which the command will not see", "error", reply->message);
    }
    /* One that is a main resource may have such children too, which the next round finds. */
    const sf_object *child = reply->status == SF_OK ? sf_object_new(reply->body, NULL, NULL) : NULL;
    if (child && roll_call->kind->name.is_main)
        sf_informer_offer(roll_call->kind->cache, child);
    sf_object_unref(child);
    go_on(roll_call);
}

static void label_next(struct sf_roll_call *roll_call)
{
    const struct sf_roll_call_options *options = &roll_call->options;
    const sf_object *child = roll_call->strays[--roll_call->stray_count];
    struct sf_marks marks =
        sf_marks_make(options->shard, NULL, roll_call->kind->name.is_main ? options->shard : NULL);
    struct sf_buf body = {0};
    sf_relabel_patch(&body, sf_view_ring(options->view), child, &marks);
    struct sf_kube_request request = sf_relabel_request(roll_call->kind->resource, child, &body);
    request.done = on_labelled;
    request.user = roll_call;
    roll_call->call = sf_kube_send(options->kube, &request);
    sf_buf_free(&body);
    sf_object_unref(child);
}

/* An owner with a drain label has a handoff, which lists its children whatever their labels. */
static void on_child(void *user, const sf_object *child)
{
    struct sf_roll_call *roll_call = user;
    const sf_object *owner = sf_holdings_get_owner(roll_call->options.holdings, child);
    if (owner && !sf_object_marks(sf_view_ring(roll_call->options.view), owner).drain[0])
        SF_PUSH(roll_call->strays, roll_call->stray_count, sf_object_ref(child));
    sf_object_unref(owner);
}

static void on_listed(void *user, const struct sf_kube_reply *reply)
{
    struct sf_roll_call *roll_call = user;
    roll_call->call = NULL;
    if (reply->status == SF_OK)
        go_on(roll_call);
    else
        start_over(roll_call, reply);
}

/* Returns false at the end of a round. */
static bool list_next(struct sf_roll_call *roll_call)
{
    const struct sf_roll_call_options *options = &roll_call->options;
    size_t places = options->namespaces.count ? options->namespaces.count : 1;
    while (roll_call->lists_begun < options->holdings->count * places) {
        size_t index = roll_call->lists_begun++;
        roll_call->kind = &options->holdings->kinds[index / places];
        if (!roll_call->kind->name.is_child || !roll_call->kind->resource)
            continue;
        char *selector = sf_format("!%s", sf_view_ring(options->view)->label_key);
        struct sf_kube_request request = {
            .resource = roll_call->kind->resource,
            .namespace_name =
                options->namespaces.count ? options->namespaces.items[index % places] : NULL,
            .label_selector = selector,
            .metadata_only = true,
            .done = on_listed,
            .user = roll_call,
        };
        roll_call->call = sf_kube_list(options->kube, &request, on_child);
        free(selector);
        return true;
    }
    return false;
}

static void go_on(void *user)
{
    struct sf_roll_call *roll_call = user;
    if (roll_call->stray_count) {
        label_next(roll_call);
        return;
    }
    drop_strays(roll_call);
    if (list_next(roll_call))
        return;
    roll_call->ended = !roll_call->found_any || ++roll_call->rounds == MAX_ROUNDS;
    roll_call->found_any = false;
    roll_call->lists_begun = 0;
    if (roll_call->ended)
        roll_call->options.ended(roll_call->options.user);
    else
        sf_timer_after(&roll_call->timer, 0);
}

struct sf_roll_call *sf_roll_call_start(const struct sf_roll_call_options *options)
{
    struct sf_roll_call *roll_call = SF_NEW(struct sf_roll_call);
    roll_call->options = *options;
    sf_timer_init(&roll_call->timer, sf_kube_loop(options->kube), go_on, roll_call);
    sf_timer_after(&roll_call->timer, 0);
    return roll_call;
}

void sf_roll_call_free(struct sf_roll_call *roll_call)
{
    if (!roll_call)
        return;
    sf_kube_cancel(roll_call->call);
    sf_timer_stop(&roll_call->timer);
    drop_strays(roll_call);
    free(roll_call);
}

const char *sf_roll_call_why_unfinished(const struct sf_roll_call *roll_call)
{
    if (roll_call->ended)
        return NULL;
    return roll_call->failure.code ? roll_call->failure.message
                                   : "it is labelling the children that have no shard";
}
