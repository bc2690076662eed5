/* Each step below is named for what it has just learnt, and starts the next request:
 *
 *   reread -> read the owner -> judge -> set the drain label -> check the Lease -> transfer
 *
 * A chore skips the steps that its verdict does not need, and starts over after a conflict. */
#include "webhook/chore.h"

#include "base/json.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/text.h"
#include "kube/object.h"
#include "shard/owner/move.h"
#include "shard/owner/relabel.h"

#include <string.h>

enum {
    MAX_CONFLICTS = 3
};

static const struct sf_metric moves_total = {
    .name = "shardfleet_moves_total",
    .type = SF_COUNTER,
    .help =
        "Objects that the rebalancer has placed, failed over, or asked their shard to hand off.",
    .labels = {"ring", "reason"},
};

static const struct sf_view *view_of(const struct sf_chore *chore)
{
    return chore->desk->options->view;
}

static const struct sf_ring *ring_of(const struct sf_chore *chore)
{
    return sf_view_ring(view_of(chore));
}

/* Requests */

static void on_reply(void *user, const struct sf_kube_reply *reply)
{
    struct sf_chore *chore = user;
    chore->call = NULL;
    chore->desk->calls--;
    chore->desk->call_ended(chore->desk);
    chore->then(chore, reply);
}

static void ask(struct sf_chore *chore, struct sf_kube_request request,
                void (*then)(struct sf_chore *, const struct sf_kube_reply *))
{
    request.done = on_reply;
    request.user = chore;
    chore->then = then;
    chore->desk->calls++;
    chore->call = sf_kube_send(chore->desk->options->kube, &request);
}

static bool is_permitted(void *user)
{
    const struct sf_chore *chore = user;
    return chore->verdict.action != SF_ACTION_FAIL_OVER ||
           sf_custody_holds(chore->desk->custody, chore->from.shard);
}

static void write_marks(struct sf_chore *chore, struct sf_marks marks,
                        void (*then)(struct sf_chore *, const struct sf_kube_reply *))
{
    struct sf_buf body = {0};
    sf_relabel_patch(&body, ring_of(chore), chore->object, &marks);
    struct sf_kube_request request = sf_relabel_request(chore->resource, chore->object, &body);
    request.may_send = is_permitted;
    ask(chore, request, then);
    sf_buf_free(&body);
}

/* Takes the object from a reply. Returns false if that is not our object. */
static bool adopt(struct sf_chore *chore, const struct sf_kube_reply *reply)
{
    const sf_object *object = sf_reread_result(reply, sf_uid(chore->object));
    if (!object)
        return false;
    sf_object_unref(chore->object);
    chore->object = object;
    return true;
}

/* Endings */

static void fail(struct sf_chore *chore, sf_status status, const char *message)
{
    if (status == SF_ECONFLICT && ++chore->conflicts < MAX_CONFLICTS) {
        sf_chore_run(chore, true);
        return;
    }
    bool gone = status == SF_OK || status == SF_ENOTFOUND;
    if (!gone)
        SF_LOG(status == SF_ECONFLICT || status == SF_ECANCELLED ? SF_LOG_DEBUG : SF_LOG_WARN,
               "move will be tried again", "ring", ring_of(chore)->name, "resource",
               chore->resource->plural, "object", sf_object_key(chore->object), "error", message);
    chore->desk->ended(chore, gone ? SF_CHORE_DONE : SF_CHORE_UNDONE);
}

/* True if the roster changed during the move, or objects may be left that follow this follower. */
static bool needs_another_sweep(const struct sf_chore *chore)
{
    const struct sf_resource *resource = chore->resource;
    if (sf_view_owner_resource(view_of(chore), sf_controller_owner(chore->object)))
        return chore->verdict.reason == SF_REASON_OWNER &&
               sf_ring_main(ring_of(chore), resource->group, resource->plural);
    struct sf_subject subject;
    if (!sf_view_subject(view_of(chore), resource, chore->object, &subject))
        return false;
    const char *target = chore->verdict.target;
    struct sf_marks arrived =
        sf_marks_make(target, NULL, chore->from.drain[0] ? chore->from.assigned : target);
    return sf_judge(sf_view_roster(view_of(chore)), &subject, &arrived, NULL).action !=
           SF_ACTION_NONE;
}

static void succeed(struct sf_chore *chore)
{
    const char *ring = ring_of(chore)->name;
    enum sf_reason reason = chore->verdict.reason;
    bool broke_pin = sf_marks_pinned(&chore->from) && !chore->from.drain[0] &&
                     !sf_view_owner_resource(view_of(chore), sf_controller_owner(chore->object));
    SF_LOG(broke_pin ? SF_LOG_WARN : SF_LOG_INFO, broke_pin ? "move, replacing a pin" : "move",
           "ring", ring, "resource", chore->resource->plural, "object",
           sf_object_key(chore->object), "from", chore->from.shard[0] ? chore->from.shard : NULL,
           "to", chore->verdict.target, "reason", sf_reason_name(reason));
    sf_series_add(SF_SERIES(&moves_total, ring, sf_reason_name(reason)), 1);
    chore->desk->ended(chore, needs_another_sweep(chore) ? SF_CHORE_UNSETTLED : SF_CHORE_DONE);
}

/* Acting */

static void on_transferred(void *user, const struct sf_transfer_outcome *outcome)
{
    struct sf_chore *chore = user;
    chore->transfer = NULL;
    /* If somebody else has placed the object meanwhile, the children must not stay where we put
     * them. */
    chore->gather = chore->gather || (outcome->status != SF_OK && outcome->touched_children);
    if (outcome->status != SF_OK)
        fail(chore, outcome->status, outcome->message);
    else if (chore->verdict.action == SF_ACTION_NONE)
        chore->desk->ended(chore, SF_CHORE_DONE);
    else
        succeed(chore);
}

static bool could_miss_children(const struct sf_chore *chore)
{
    const struct sf_ring_resource *main =
        sf_ring_main(ring_of(chore), chore->resource->group, chore->resource->plural);
    for (size_t i = 0; main && i < main->owns_count; i++) {
        if (sf_view_is_unsure(view_of(chore), &main->owns[i]))
            return true;
    }
    return false;
}

static void transfer(struct sf_chore *chore, const char *target)
{
    if (could_miss_children(chore)) {
        chore->desk->ended(chore, SF_CHORE_UNDONE);
        return;
    }
    struct sf_transfer_request request = {
        .resource = chore->resource,
        .object = chore->object,
        .target = target,
        .children_only = chore->verdict.action == SF_ACTION_NONE,
        .permitted = is_permitted,
        .done = on_transferred,
        .user = chore,
    };
    chore->transfer = sf_transfer_start(chore->desk->mover, &request);
}

/* The Lease was read after the drain label was set. If its latest holder does not watch the
 * namespace then no holder is working on the object, and any later one will see that label. */
static void on_lease(struct sf_chore *chore, const struct sf_kube_reply *reply)
{
    const sf_object *lease = reply->status == SF_OK ? sf_object_new(reply->body, NULL, NULL) : NULL;
    struct sf_arena arena = {0};
    struct sf_shard holder = {.namespaces = lease ? sf_sighting_of(lease, &arena).namespaces : ""};
    bool watched = sf_shard_watches(&holder, sf_namespace(chore->object));
    sf_arena_clear(&arena);
    sf_object_unref(lease);
    if (watched)
        chore->desk->ended(chore, SF_CHORE_UNDONE);
    else
        transfer(chore, chore->verdict.target);
}

static void finish_handoff(struct sf_chore *chore)
{
    if (chore->verdict.action == SF_ACTION_FAIL_OVER) {
        transfer(chore, chore->verdict.target);
        return;
    }
    struct sf_arena arena = {0};
    const struct sf_lease_name *lease;
    sf_ring_leases_of(ring_of(chore), chore->from.shard, &arena, &lease);
    struct sf_kube_request request = {
        .resource = &sf_leases, .namespace_name = lease->namespace_name, .name = lease->name};
    ask(chore, request, on_lease);
    sf_arena_clear(&arena);
}

static void on_marked(struct sf_chore *chore, const struct sf_kube_reply *reply)
{
    if (!adopt(chore, reply))
        fail(chore, reply->status, reply->message);
    else if (chore->verdict.action == SF_ACTION_HAND_OFF)
        succeed(chore);
    else if (!sf_same(sf_object_marks(ring_of(chore), chore->object).drain, chore->verdict.target))
        fail(chore, SF_EINVAL, "an admission webhook changed the drain label as it was written");
    else
        finish_handoff(chore);
}

static void act(struct sf_chore *chore)
{
    const struct sf_verdict *verdict = &chore->verdict;
    const char *destination = sf_marks_destination(&chore->from);
    /* A native shard moves its own children, and only once its work on the owner has ended. */
    bool is_shards_job = chore->from.drain[0] && ring_of(chore)->protocol->labels_children;

    /* Its owner's move may pass it by, and only a dead shard's objects are looked at again anyway.
     */
    bool is_overlooked =
        verdict->reason == SF_REASON_AWAITING_OWNER && (!verdict->stray || !chore->from.shard[0]);

    if (verdict->action == SF_ACTION_NONE) {
        if (chore->gather && chore->from.shard[0] && !is_shards_job)
            transfer(chore, destination);
        else if (chore->gather && is_shards_job) /* it may now be going to the wrong shard */
            chore->desk->ended(chore, SF_CHORE_UNSETTLED);
        else
            chore->desk->ended(chore, is_overlooked ? SF_CHORE_UNDONE : SF_CHORE_DONE);
    } else if (verdict->action == SF_ACTION_PLACE) {
        transfer(chore, verdict->target);
    } else if (verdict->action == SF_ACTION_FAIL_OVER &&
               !sf_custody_take(chore->desk->custody, chore->from.shard)) {
        chore->desk->ended(chore, SF_CHORE_UNDONE);
    } else if (chore->from.drain[0]) {
        finish_handoff(chore);
    } else {
        write_marks(chore, sf_marks_handing_off(&chore->from, verdict->target), on_marked);
    }
}

/* Judging */

/* An object that is only a child has no worker of its own, so it needs no handoff. */
static void follow_owner(struct sf_chore *chore, const struct sf_marks *owner)
{
    if (!owner || !owner->shard[0] || owner->drain[0] || sf_same(owner->shard, chore->from.shard)) {
        chore->desk->ended(chore, SF_CHORE_DONE);
        return;
    }
    chore->verdict = (struct sf_verdict){SF_ACTION_HAND_OFF, SF_REASON_OWNER};
    memcpy(chore->verdict.target, owner->shard, sizeof owner->shard);
    write_marks(chore, sf_marks_make(owner->shard, NULL, chore->from.assigned), on_marked);
}

static void judge(struct sf_chore *chore, const struct sf_marks *owner)
{
    const struct sf_resource *resource = chore->resource;
    struct sf_subject subject;
    chore->from = sf_object_marks(ring_of(chore), chore->object);
    if (!sf_ring_main(ring_of(chore), resource->group, resource->plural)) {
        follow_owner(chore, owner);
    } else if (!sf_view_subject(view_of(chore), resource, chore->object, &subject)) {
        chore->desk->ended(chore, SF_CHORE_UNDONE);
    } else {
        chore->verdict = sf_judge(sf_view_roster(view_of(chore)), &subject, &chore->from, owner);
        act(chore);
    }
}

static void on_owner(struct sf_chore *chore, const struct sf_kube_reply *reply)
{
    if (reply->status != SF_OK && reply->status != SF_ENOTFOUND) {
        fail(chore, reply->status, reply->message);
        return;
    }
    sf_value metadata = sf_member(reply->body, "metadata");
    struct sf_marks owner = sf_marks_of(ring_of(chore), metadata);
    /* An orphan may have finalizers to run, so it needs a shard like any other object. */
    bool exists =
        reply->status == SF_OK &&
        sf_equal(sf_member(metadata, "uid"), sf_member(sf_controller_owner(chore->object), "uid"));
    judge(chore, exists ? &owner : NULL);
}

static void read_owner(struct sf_chore *chore)
{
    sf_value reference = sf_controller_owner(chore->object);
    const struct sf_resource *resource = sf_view_owner_resource(view_of(chore), reference);
    char name[SF_KEY_CAPACITY];
    if (!resource || !sf_json_copy_string(sf_member(reference, "name"), name, sizeof name) ||
        !name[0] || (resource->namespaced && !chore->resource->namespaced)) {
        judge(chore, NULL);
        return;
    }
    struct sf_kube_request request = sf_reread_request(resource, chore->object);
    request.name = name;
    ask(chore, request, on_owner);
}

static void on_reread(struct sf_chore *chore, const struct sf_kube_reply *reply)
{
    if (adopt(chore, reply))
        read_owner(chore);
    else
        fail(chore, reply->status, reply->message);
}

void sf_chore_run(struct sf_chore *chore, bool reread)
{
    chore->verdict = (struct sf_verdict){0};
    if (reread)
        ask(chore, sf_reread_request(chore->resource, chore->object), on_reread);
    else
        read_owner(chore);
}

bool sf_chore_refresh(struct sf_chore *chore, const sf_object *object)
{
    if (sf_object_version(object) <= sf_object_version(chore->object))
        return false;
    if (chore->transfer) {
        sf_transfer_refresh(chore->transfer, object);
    } else if (!chore->call) { /* a request under way was made for the version that we have */
        sf_object_unref(chore->object);
        chore->object = sf_object_ref(object);
    }
    return true;
}

void sf_chore_clear(struct sf_chore *chore)
{
    chore->desk->calls -= chore->call != NULL;
    sf_kube_cancel(chore->call);
    sf_transfer_cancel(chore->transfer);
    sf_object_unref(chore->object);
}
