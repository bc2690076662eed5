/* Each step below is named for what it has just learnt, and starts the next request:
 *
 *   reread -> read the owner -> judge -> set the drain label -> check the Lease -> transfer
 *
 * A planned move skips the steps that its verdict does not need, and starts over after a conflict
 * or after it has been parked. */
#include "webhook/planned_move.h"

#include "base/clock.h"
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

static const struct sf_view *view_of(const struct sf_planned_move *move)
{
    return move->context->options->view;
}

static const struct sf_ring *ring_of(const struct sf_planned_move *move)
{
    return sf_view_ring(view_of(move));
}

/* Requests */

static void on_reply(void *user, const struct sf_kube_reply *reply)
{
    struct sf_planned_move *move = user;
    move->call = NULL;
    move->context->calls--;
    move->context->call_ended(move->context);
    move->then(move, reply);
}

static void ask(struct sf_planned_move *move, struct sf_kube_request request,
                void (*then)(struct sf_planned_move *, const struct sf_kube_reply *))
{
    request.done = on_reply;
    request.user = move;
    move->then = then;
    move->context->calls++;
    move->call = sf_kube_send(move->context->options->kube, &request);
}

static bool is_permitted(void *user)
{
    const struct sf_planned_move *move = user;
    return move->verdict.action != SF_ACTION_FAIL_OVER ||
           sf_held_leases_hold(move->context->held_leases, move->from.shard) == move->hold;
}

static void write_marks(struct sf_planned_move *move, struct sf_marks marks,
                        void (*then)(struct sf_planned_move *, const struct sf_kube_reply *))
{
    struct sf_buf body = {0};
    sf_relabel_patch(&body, ring_of(move), move->object, &marks);
    struct sf_kube_request request = sf_relabel_request(move->resource, move->object, &body);
    request.may_send = is_permitted;
    ask(move, request, then);
    sf_buf_free(&body);
}

/* Takes the object from a reply. Returns false if that is not our object. */
static bool adopt(struct sf_planned_move *move, const struct sf_kube_reply *reply)
{
    const sf_object *object = sf_reread_result(reply, sf_uid(move->object));
    if (!object)
        return false;
    sf_object_unref(move->object);
    move->object = object;
    return true;
}

/* Endings */

static void fail(struct sf_planned_move *move, sf_status status, const char *message)
{
    if (status == SF_ECONFLICT && ++move->conflicts < MAX_CONFLICTS) {
        sf_planned_move_run(move, true);
        return;
    }
    bool gone = status == SF_OK || status == SF_ENOTFOUND;
    bool expected = status == SF_ECONFLICT || status == SF_ECANCELLED;
    if (!gone)
        SF_LOG(expected ? SF_LOG_DEBUG : SF_LOG_WARN, "move will be tried again", "ring",
               ring_of(move)->name, "resource", move->resource->plural, "object",
               sf_object_key(move->object), "error", message);
    if (!gone && !expected)
        move->context->failed(move, message);
    move->context->ended(move, gone ? SF_PLANNED_MOVE_DONE : SF_PLANNED_MOVE_UNDONE);
}

/* True if the roster changed during the move, or objects may be left that follow this follower. */
static bool needs_another_sweep(const struct sf_planned_move *move)
{
    const struct sf_resource *resource = move->resource;
    if (sf_view_owner_resource(view_of(move), sf_controller_owner(move->object)))
        return move->verdict.reason == SF_REASON_OWNER &&
               sf_ring_main(ring_of(move), resource->group, resource->plural);
    struct sf_subject subject;
    if (!sf_view_subject(view_of(move), resource, move->object, &subject))
        return false;
    const char *target = move->verdict.target;
    struct sf_marks arrived = move->from.drain[0] ? sf_marks_on_arrival(&move->from)
                                                  : sf_marks_make(target, NULL, target);
    return sf_judge(sf_view_roster(view_of(move)), &subject, &arrived, NULL).action !=
           SF_ACTION_NONE;
}

static void announce(const struct sf_planned_move *move)
{
    const char *ring = ring_of(move)->name;
    enum sf_reason reason = move->verdict.reason;
    bool broke_pin = sf_marks_are_pin(ring_of(move), &move->from) && !move->from.drain[0] &&
                     !sf_view_owner_resource(view_of(move), sf_controller_owner(move->object));
    SF_LOG(broke_pin ? SF_LOG_WARN : SF_LOG_INFO, broke_pin ? "move, replacing a pin" : "move",
           "ring", ring, "resource", move->resource->plural, "object", sf_object_key(move->object),
           "from", move->from.shard[0] ? move->from.shard : NULL, "to", move->verdict.target,
           "reason", sf_reason_name(reason));
    sf_series_add(SF_SERIES(&moves_total, ring, sf_reason_name(reason)), 1);
}

static void succeed(struct sf_planned_move *move)
{
    announce(move);
    move->context->ended(move, needs_another_sweep(move) ? SF_PLANNED_MOVE_UNSETTLED
                                                         : SF_PLANNED_MOVE_DONE);
}

/* Acting */

static const struct sf_ring_resource *listing_of(const struct sf_planned_move *move)
{
    return sf_ring_main(ring_of(move), move->resource->group, move->resource->plural);
}

/* A child that is a main resource is judged by its owner's marks, so that owner needs the drain
 * label to say where the family is going. */
static bool fails_over_directly(const struct sf_planned_move *move)
{
    const struct sf_ring *ring = ring_of(move);
    const struct sf_ring_resource *main = listing_of(move);
    bool direct = move->verdict.action == SF_ACTION_FAIL_OVER &&
                  ring->protocol->fails_over_directly && !move->from.drain[0];
    for (size_t i = 0; direct && main && move->from.shard[0] && i < main->owns_count; i++)
        direct = !sf_ring_main(ring, main->owns[i].group, main->owns[i].plural);
    return direct;
}

static void on_transferred(void *user, const struct sf_transfer_outcome *outcome)
{
    struct sf_planned_move *move = user;
    move->transfer = NULL;
    /* If somebody else has placed the object meanwhile, the children must not stay where we put
     * them. */
    move->gather = move->gather || (outcome->status != SF_OK && outcome->touched_children);
    /* With no drain label, only our hold keeps a shard that returns from under a late write. */
    if (outcome->move.may_land_later && fails_over_directly(move))
        sf_held_leases_prolong(move->context->held_leases, move->from.shard, SF_LATE_WRITE_MS);

    if (outcome->status != SF_OK)
        fail(move, outcome->status, outcome->message);
    else if (move->verdict.action == SF_ACTION_NONE)
        move->context->ended(move, SF_PLANNED_MOVE_DONE);
    else if (move->verdict.action == SF_ACTION_HAND_OFF)
        move->context->ended(move, SF_PLANNED_MOVE_ASKED);
    else
        succeed(move);
}

static bool could_miss_children(const struct sf_planned_move *move)
{
    const struct sf_ring_resource *main = listing_of(move);
    for (size_t i = 0; main && i < main->owns_count; i++) {
        if (sf_view_is_unsure(view_of(move), &main->owns[i]))
            return true;
    }
    return false;
}

/* For a handoff whose children we move: the worst state among the caches of those. */
static enum sf_children_state want_children(const struct sf_planned_move *move)
{
    const struct sf_ring_resource *main = listing_of(move);
    if (move->verdict.action != SF_ACTION_HAND_OFF || ring_of(move)->protocol->labels_children ||
        !main)
        return SF_CHILDREN_UNCACHED;
    enum sf_children_state worst = SF_CHILDREN_CACHED;
    for (size_t i = 0; i < main->owns_count; i++) {
        const struct sf_resource *owned = sf_view_resource(view_of(move), &main->owns[i]);
        enum sf_children_state state =
            owned ? sf_child_caches_want(move->context->children, owned, sf_namespace(move->object))
                  : worst;
        worst = state > worst ? state : worst;
    }
    return worst;
}

static struct sf_informer *cache_of_children(void *user, const struct sf_resource *resource)
{
    const struct sf_planned_move *move = user;
    return sf_child_caches_get(move->context->children, resource, sf_namespace(move->object));
}

/* `exclusive` is as in struct sf_move. */
static void transfer(struct sf_planned_move *move, const char *target, bool exclusive)
{
    if (could_miss_children(move)) {
        move->context->ended(move, SF_PLANNED_MOVE_UNDONE);
        return;
    }
    enum sf_action action = move->verdict.action;
    struct sf_transfer_request request = {
        .resource = move->resource,
        .object = move->object,
        .target = target,
        .children_only = action == SF_ACTION_NONE || action == SF_ACTION_HAND_OFF,
        .permitted = is_permitted,
        .done = on_transferred,
        .user = move,
        .exclusive = exclusive,
        .cache = want_children(move) == SF_CHILDREN_CACHED ? cache_of_children : NULL,
    };
    move->transfer = sf_transfer_start(move->context->mover, &request);
}

/* The Lease was read after the drain label was set. If its latest holder does not watch the
 * namespace then no holder is working on the object, and any later one will see that label. */
static void on_lease(struct sf_planned_move *move, const struct sf_kube_reply *reply)
{
    const sf_object *lease = reply->status == SF_OK ? sf_object_new(reply->body, NULL, NULL) : NULL;
    struct sf_arena arena = {0};
    struct sf_shard holder = {.namespaces = lease ? sf_sighting_of(lease, &arena).namespaces : ""};
    bool watched = sf_shard_watches(&holder, sf_namespace(move->object));
    sf_arena_clear(&arena);
    sf_object_unref(lease);
    if (watched)
        move->context->ended(move, SF_PLANNED_MOVE_UNDONE);
    else
        transfer(move, move->verdict.target, false);
}

/* In place of its shard. `just_marked`: we wrote the drain label ourselves. */
static void finish_handoff(struct sf_planned_move *move, bool just_marked)
{
    if (move->verdict.action == SF_ACTION_FAIL_OVER) {
        transfer(move, move->verdict.target, just_marked);
        return;
    }
    struct sf_arena arena = {0};
    const struct sf_lease_name *lease;
    sf_ring_leases_of(ring_of(move), move->from.shard, &arena, &lease);
    struct sf_kube_request request = {
        .resource = &sf_leases, .namespace_name = lease->namespace_name, .name = lease->name};
    ask(move, request, on_lease);
    sf_arena_clear(&arena);
}

static void on_marked(struct sf_planned_move *move, const struct sf_kube_reply *reply)
{
    if (!adopt(move, reply)) {
        fail(move, reply->status, reply->message);
        return;
    }
    if (!sf_same(sf_object_marks(ring_of(move), move->object).drain, move->verdict.target)) {
        fail(move, SF_EINVAL, "an admission webhook changed the drain label as it was written");
        return;
    }
    sf_handoff_watch_expect(move->context->handoffs, move->resource, move->object);
    if (move->verdict.action != SF_ACTION_HAND_OFF) {
        finish_handoff(move, true);
        return;
    }
    announce(move);
    if (ring_of(move)->protocol->labels_children)
        move->context->ended(move, SF_PLANNED_MOVE_ASKED);
    else /* a sweep follows, should the object go elsewhere after all */
        transfer(move, move->verdict.target, true);
}

static void on_relabelled(struct sf_planned_move *move, const struct sf_kube_reply *reply)
{
    if (adopt(move, reply))
        succeed(move);
    else
        fail(move, reply->status, reply->message);
}

static void stay(struct sf_planned_move *move)
{
    const struct sf_verdict *verdict = &move->verdict;
    /* A native shard moves its own children, and only once its work on the owner has ended. */
    bool is_shards_job = move->from.drain[0] && ring_of(move)->protocol->labels_children;
    /* Its owner's move may pass it by, and only a dead shard's objects are looked at again. */
    bool is_overlooked =
        verdict->reason == SF_REASON_AWAITING_OWNER && (!verdict->stray || !move->from.shard[0]);
    bool gathers = move->gather || (verdict->reason == SF_REASON_HANDING_OFF && !is_shards_job);

    if (gathers && move->from.shard[0] && !is_shards_job)
        transfer(move, sf_marks_destination(&move->from), false);
    else if (gathers && is_shards_job) /* it may now be going to the wrong shard */
        move->context->ended(move, SF_PLANNED_MOVE_UNSETTLED);
    else
        move->context->ended(move, is_overlooked ? SF_PLANNED_MOVE_UNDONE : SF_PLANNED_MOVE_DONE);
}

static bool is_postponed(struct sf_planned_move *move)
{
    if (move->verdict.action != SF_ACTION_HAND_OFF || !move->from.given_up)
        return false;
    uint64_t note = sf_json_hash(sf_annotation(move->object, ring_of(move)->given_up_key));
    move->retry_ms =
        sf_retry_table_due_ms(&move->context->retries, sf_uid(move->object), note, sf_now_ms());
    return sf_now_ms() < move->retry_ms;
}

/* If not, the move has ended or is now parked. */
static bool holds_lease(struct sf_planned_move *move)
{
    struct sf_held_leases *leases = move->context->held_leases;
    move->hold = sf_held_leases_hold(leases, move->from.shard);
    if (move->hold)
        return true;
    move->is_parked = sf_held_leases_take(leases, move->from.shard);
    if (!move->is_parked)
        move->context->ended(move, SF_PLANNED_MOVE_UNDONE);
    return false;
}

static void act(struct sf_planned_move *move)
{
    const struct sf_verdict *verdict = &move->verdict;
    if (verdict->action == SF_ACTION_FAIL_OVER && !holds_lease(move))
        return;
    if (verdict->action == SF_ACTION_NONE)
        stay(move);
    else if (is_postponed(move))
        move->context->ended(move, SF_PLANNED_MOVE_POSTPONED);
    else if (verdict->action == SF_ACTION_PLACE)
        transfer(move, verdict->target, false);
    else if (verdict->action == SF_ACTION_FOLLOW) /* its own children are then brought after it */
        write_marks(move, sf_marks_make(verdict->target, NULL, verdict->target), on_relabelled);
    else if (fails_over_directly(move))
        transfer(move, verdict->target, true);
    else if (move->from.drain[0])
        finish_handoff(move, false);
    else if (want_children(move) == SF_CHILDREN_LOADING)
        move->is_parked = true;
    else
        write_marks(move, sf_marks_handing_off(&move->from, verdict->target), on_marked);
}

static void move_for_load(struct sf_planned_move *move)
{
    move->verdict = (struct sf_verdict){SF_ACTION_HAND_OFF, move->wish.reason};
    memcpy(move->verdict.target, move->wish.to, sizeof move->wish.to);
    if (is_postponed(move))
        move->context->ended(move, SF_PLANNED_MOVE_DONE);
    else
        write_marks(move, sf_marks_moving_for_load(&move->from, move->wish.to), on_marked);
}

/* Judging */

/* An object that is only a child has no worker of its own, so it needs no handoff. One whose owner
 * is being failed over may have gone ahead. */
static void follow_owner(struct sf_planned_move *move, const struct sf_marks *owner)
{
    if (!owner || !owner->shard[0] || owner->drain[0] || sf_same(owner->shard, move->from.shard) ||
        sf_held_leases_hold(move->context->held_leases, owner->shard)) {
        move->context->ended(move, SF_PLANNED_MOVE_DONE);
        return;
    }
    move->verdict = (struct sf_verdict){SF_ACTION_FOLLOW, SF_REASON_OWNER};
    memcpy(move->verdict.target, owner->shard, sizeof owner->shard);
    write_marks(move, sf_marks_make(owner->shard, NULL, move->from.assigned), on_relabelled);
}

static void judge(struct sf_planned_move *move, const struct sf_marks *owner)
{
    const struct sf_resource *resource = move->resource;
    struct sf_subject subject;
    move->from = sf_object_marks(ring_of(move), move->object);
    if (!sf_ring_main(ring_of(move), resource->group, resource->plural)) {
        follow_owner(move, owner);
    } else if (!sf_view_subject(view_of(move), resource, move->object, &subject)) {
        move->context->ended(move, SF_PLANNED_MOVE_UNDONE);
    } else {
        sf_view_find_homes(view_of(move), &subject);
        const struct sf_roster *roster = sf_view_roster(view_of(move));
        const struct sf_load_wish *wish = &move->wish;
        move->verdict = sf_judge(roster, &subject, &move->from, owner);
        if (move->verdict.action == SF_ACTION_NONE && sf_now_ms() < wish->until_ms &&
            sf_may_move_for_load(roster, &subject, &move->from, owner, wish->from, wish->to))
            move_for_load(move);
        else
            act(move);
    }
}

static void on_owner(struct sf_planned_move *move, const struct sf_kube_reply *reply)
{
    if (reply->status != SF_OK && reply->status != SF_ENOTFOUND) {
        fail(move, reply->status, reply->message);
        return;
    }
    sf_value metadata = sf_member(reply->body, "metadata");
    struct sf_marks owner = sf_marks_of(ring_of(move), metadata);
    /* An orphan may have finalizers to run, so it needs a shard like any other object. */
    bool exists =
        reply->status == SF_OK &&
        sf_equal(sf_member(metadata, "uid"), sf_member(sf_controller_owner(move->object), "uid"));
    judge(move, exists ? &owner : NULL);
}

static void read_owner(struct sf_planned_move *move)
{
    sf_value reference = sf_controller_owner(move->object);
    const struct sf_resource *resource = sf_view_owner_resource(view_of(move), reference);
    char name[SF_KEY_CAPACITY];
    if (!resource || !sf_json_copy_string(sf_member(reference, "name"), name, sizeof name) ||
        !name[0] || (resource->namespaced && !move->resource->namespaced)) {
        judge(move, NULL);
        return;
    }
    struct sf_kube_request request = sf_reread_request(resource, move->object);
    request.name = name;
    ask(move, request, on_owner);
}

static void on_reread(struct sf_planned_move *move, const struct sf_kube_reply *reply)
{
    if (adopt(move, reply))
        read_owner(move);
    else
        fail(move, reply->status, reply->message);
}

void sf_planned_move_run(struct sf_planned_move *move, bool reread)
{
    move->verdict = (struct sf_verdict){0};
    move->is_parked = false;
    if (reread)
        ask(move, sf_reread_request(move->resource, move->object), on_reread);
    else
        read_owner(move);
}

bool sf_planned_move_refresh(struct sf_planned_move *move, const sf_object *object)
{
    if (sf_object_version(object) <= sf_object_version(move->object))
        return false;
    if (move->transfer) {
        sf_transfer_refresh(move->transfer, object);
    } else if (!move->call) { /* a request under way was made for the version that we have */
        sf_object_unref(move->object);
        move->object = sf_object_ref(object);
    }
    return true;
}

void sf_planned_move_clear(struct sf_planned_move *move)
{
    move->context->calls -= move->call != NULL;
    sf_kube_cancel(move->call);
    sf_transfer_cancel(move->transfer);
    sf_object_unref(move->object);
}
