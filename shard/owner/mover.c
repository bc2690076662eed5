/* A transfer finds its object's children, in a cache or by joining a survey. It then queues for one
 * of a few slots, in which it makes its requests one after another. */
#include "shard/owner/mover.h"

#include "base/json.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/informer.h"
#include "kube/object.h"
#include "shard/owner/relabel.h"
#include "shard/owner/survey.h"

#include <stdio.h>

enum {
    MAX_WRITERS = 16,
    SURVEY_GAP_MS = 5000, /* for the moves that can do without */
};

struct child {
    const struct sf_resource *resource;
    const sf_object *object;
    enum sf_child_duty duty;
};

struct sf_transfer {
    struct sf_mover *mover;
    struct sf_transfer_request request;
    struct sf_move move;
    char tenant[SF_SHARD_NAME_CAPACITY];
    struct child *children; /* those with a duty */
    size_t child_count;
    size_t children_done;
    struct sf_move_outcome outcome;
    struct sf_given_up note; /* for a move that writes one */
    struct sf_arena arena;

    struct sf_survey_member member; /* it is in a survey, or else in the list `queue` */
    struct sf_transfer **queue;
    struct sf_transfer *prev, *next;
    struct sf_kube_call *call;
};

struct sf_mover {
    struct sf_mover_options options;
    struct sf_surveys *surveys;
    struct sf_transfer *waiting;
    struct sf_transfer *writing;
    struct sf_timer pump;
    int64_t next_survey_ms;
    bool is_closing;
};

static void proceed(struct sf_transfer *transfer);
static void join_survey(struct sf_transfer *transfer);

static const struct sf_ring *ring_of(const struct sf_mover *mover)
{
    return sf_view_ring(mover->options.view);
}

/* Takes the transfer from wherever it is, and puts it in `queue` unless that is NULL. */
static void requeue(struct sf_transfer *transfer, struct sf_transfer **queue)
{
    sf_survey_leave(&transfer->member);
    if (transfer->queue)
        DL_DELETE(*transfer->queue, transfer);
    transfer->queue = queue;
    if (queue)
        DL_APPEND(*queue, transfer);
    sf_timer_after(&transfer->mover->pump, 0);
}

void sf_transfer_cancel(struct sf_transfer *transfer)
{
    if (!transfer)
        return;
    requeue(transfer, NULL);
    sf_kube_cancel(transfer->call);
    for (size_t i = 0; i < transfer->child_count; i++)
        sf_object_unref(transfer->children[i].object);
    free(transfer->children);
    sf_arena_clear(&transfer->arena);
    sf_object_unref(transfer->request.object);
    free(transfer);
}

static void finish(struct sf_transfer *transfer, sf_status status, const char *message)
{
    struct sf_transfer_request request = transfer->request;
    struct sf_transfer_outcome outcome = {status, message, transfer->children_done > 0,
                                          transfer->outcome};
    outcome.move.step = transfer->move.step >= SF_MOVE_DONE ? transfer->move.step : SF_MOVE_FAILED;
    sf_transfer_cancel(transfer);
    if (request.done)
        request.done(request.user, &outcome);
}

/* Writing */

static bool is_permitted(void *user)
{
    const struct sf_transfer *transfer = user;
    return !transfer->request.permitted || transfer->request.permitted(transfer->request.user);
}

/* The object may have been refreshed while the write waited for the budget. */
static bool use_latest_version(void *user, struct sf_buf *body)
{
    struct sf_transfer *transfer = user;
    const struct sf_move *move = &transfer->move;
    struct sf_marks marks = move->step == SF_MOVE_CLAIM ? move->from : sf_move_result(move);
    bool noted = move->step == SF_MOVE_CLAIM || marks.given_up;
    sf_buf_truncate(body, 0);
    sf_relabel_patch_with_note(body, ring_of(transfer->mover), transfer->request.object, &marks,
                               noted ? &transfer->note : NULL);
    return true;
}

static void verify(struct sf_transfer *transfer, const struct sf_kube_reply *reply)
{
    const sf_object *ours = transfer->request.object;
    const sf_object *current = sf_reread_result(reply, sf_uid(ours));
    if (!current) {
        sf_move_verify(&transfer->move, NULL, true);
        return;
    }
    struct sf_marks marks = sf_object_marks(ring_of(transfer->mover), current);
    sf_move_verify(&transfer->move, &marks, sf_object_version(current) > sf_object_version(ours));
    sf_object_unref(current);
}

static bool is_refusal(const struct sf_kube_reply *reply)
{
    if (reply->maybe_applied)
        return !sf_may_land_later(reply); /* a webhook that does not answer */
    return reply->status == SF_EFORBIDDEN || reply->status == SF_EINVAL ||
           reply->status == SF_ETOOLARGE;
}

static void take_claimed_version(struct sf_transfer *transfer, const struct sf_kube_reply *reply)
{
    const sf_object *claimed = sf_reread_result(reply, sf_uid(transfer->request.object));
    transfer->move.from.given_up = true;
    if (claimed)
        sf_transfer_refresh(transfer, claimed);
    sf_object_unref(claimed);
}

/* A mutating webhook can put the labels back, and the server then answers as if all were well. */
static bool was_undone(const struct sf_transfer *transfer, const struct sf_kube_reply *reply)
{
    const struct sf_move *move = &transfer->move;
    const sf_object *sent = transfer->request.object;
    if (move->step == SF_MOVE_WRITE_CHILDREN) {
        const struct child *child = &transfer->children[transfer->children_done - 1];
        if (child->duty != SF_CHILD_RELABEL)
            return false;
        sent = child->object;
    } else if (move->step != SF_MOVE_WRITE_OBJECT) {
        return false;
    }
    const sf_object *stored = sf_reread_result(reply, sf_uid(sent));
    if (!stored)
        return false;
    struct sf_marks before = sf_object_marks(ring_of(transfer->mover), sent);
    struct sf_marks after = sf_object_marks(ring_of(transfer->mover), stored);
    sf_object_unref(stored);
    return before.shard[0] && sf_same(after.shard, before.shard) &&
           !sf_same(after.shard, move->target);
}

static void on_reply(void *user, const struct sf_kube_reply *reply)
{
    static const struct sf_kube_reply undone = {
        .status = SF_EFORBIDDEN,
        .message = "the API server kept the old shard label; look for a mutating webhook or "
                   "policy that puts it back",
    };
    struct sf_transfer *transfer = user;
    struct sf_move *move = &transfer->move;
    if (was_undone(transfer, reply))
        reply = &undone;
    transfer->call = NULL;
    transfer->outcome.may_land_later = sf_may_land_later(reply);
    bool for_child = move->step == SF_MOVE_WRITE_CHILDREN;
    enum sf_child_duty duty =
        for_child ? transfer->children[transfer->children_done - 1].duty : SF_CHILD_LEAVE;
    /* A conflict shows that the child has the new version which a fence is for. */
    bool needless = (for_child && reply->status == SF_ENOTFOUND) ||
                    (duty == SF_CHILD_FENCE && reply->status == SF_ECONFLICT);
    if (is_refusal(reply)) {
        sf_move_refuse(move, duty);
        if (move->step == SF_MOVE_REFUSED) {
            finish(transfer, reply->status, reply->message);
            return;
        }
    } else if (reply->status != SF_OK && !needless) {
        finish(transfer, reply->status, reply->message);
        return;
    } else if (for_child) {
        transfer->outcome.moved_children = true;
    } else if (move->step == SF_MOVE_VERIFY) {
        verify(transfer, reply);
    } else {
        if (move->step == SF_MOVE_CLAIM)
            take_claimed_version(transfer, reply);
        sf_move_advance(move);
    }
    proceed(transfer);
}

static void send_request(struct sf_transfer *transfer, struct sf_kube_request request)
{
    request.done = on_reply;
    request.user = transfer;
    request.tenant = transfer->tenant;
    transfer->call = sf_kube_send(transfer->mover->options.kube, &request);
}

static void write_object(struct sf_transfer *transfer)
{
    struct sf_buf body = {0};
    use_latest_version(transfer, &body);
    struct sf_kube_request request =
        sf_relabel_request(transfer->request.resource, transfer->request.object, &body);
    request.before_send = use_latest_version;
    request.may_send = is_permitted;
    send_request(transfer, request);
    sf_buf_free(&body);
}

static void write_child(struct sf_transfer *transfer, const struct child *child)
{
    const struct sf_ring *ring = ring_of(transfer->mover);
    struct sf_marks marks = sf_object_marks(ring, child->object);
    if (child->duty == SF_CHILD_HAND_OFF)
        marks = sf_marks_handing_off(&marks, transfer->move.target);
    else if (child->duty == SF_CHILD_RELABEL)
        marks = sf_move_child_result(&transfer->move, &marks);
    struct sf_buf body = {0};
    sf_relabel_patch_with_note(&body, ring, child->object, &marks,
                               child->duty == SF_CHILD_FENCE ? &transfer->note : NULL);
    struct sf_kube_request request = sf_relabel_request(child->resource, child->object, &body);
    request.may_send = is_permitted;
    send_request(transfer, request);
    sf_buf_free(&body);
}

static void write_next_child(struct sf_transfer *transfer)
{
    const char *target = transfer->move.target;
    while (transfer->children_done < transfer->child_count) {
        const struct child *child = &transfer->children[transfer->children_done++];
        if (child->duty == SF_CHILD_PLACE) { /* it leaves no shard, so it needs no permission */
            sf_transfer_start(transfer->mover, &(struct sf_transfer_request){
                                                   child->resource, child->object, target});
            continue;
        }
        write_child(transfer, child);
        return;
    }
    sf_move_advance(&transfer->move);
    proceed(transfer);
}

static void proceed(struct sf_transfer *transfer)
{
    const struct sf_transfer_request *request = &transfer->request;
    switch (transfer->move.step) {
    case SF_MOVE_VERIFY:
        send_request(transfer, sf_reread_request(request->resource, request->object));
        break;
    case SF_MOVE_WRITE_CHILDREN:
        write_next_child(transfer);
        break;
    case SF_MOVE_CLAIM:
    case SF_MOVE_WRITE_OBJECT:
        write_object(transfer);
        break;
    case SF_MOVE_DONE:
    case SF_MOVE_RESTORED:
        finish(transfer, SF_OK, "");
        break;
    case SF_MOVE_STALE:
        finish(transfer, SF_ECONFLICT, "it has been relabelled since it was read");
        break;
    case SF_MOVE_BLOCKED:
        finish(transfer, SF_ECONFLICT, "a child has yet to finish a move of its own");
        break;
    case SF_MOVE_REFUSED:
    case SF_MOVE_FAILED:
        finish(transfer, SF_EFORBIDDEN, "a child has given up a handoff of its own");
        break;
    case SF_MOVE_READ_CHILDREN:
        requeue(transfer, NULL);
        join_survey(transfer);
        break;
    }
}

/* Finding the children */

static void escort_if_untended(const struct sf_transfer *owner, const struct sf_resource *resource,
                               const sf_object *child, const struct sf_marks *marks)
{
    const struct sf_mover_options *options = &owner->mover->options;
    if (!options->has_controller || options->has_controller(options->user, resource) ||
        !marks->drain[0] || !marks->shard[0] || !sf_same(marks->shard, owner->move.from.shard))
        return;
    struct sf_transfer_request request = {resource, child, marks->drain,
                                          .permitted = options->is_in_term, .user = options->user};
    sf_transfer_start(owner->mover, &request);
}

static void see_child(struct sf_transfer *owner, const struct sf_resource *resource,
                      const sf_object *object)
{
    /* Objects that own each other must not wait for each other. */
    if (sf_string_is(sf_member(sf_controller_owner(owner->request.object), "uid"), sf_uid(object)))
        return;
    const struct sf_ring *ring = ring_of(owner->mover);
    struct sf_marks marks = sf_object_marks(ring, object);
    bool is_main = sf_ring_main(ring, resource->group, resource->plural);
    enum sf_child_duty duty = sf_move_see_child(&owner->move, &marks, is_main);
    if (is_main)
        escort_if_untended(owner, resource, object, &marks);
    if (duty != SF_CHILD_LEAVE)
        SF_PUSH(owner->children, owner->child_count,
                (struct child){resource, sf_object_ref(object), duty});
}

/* A read also finds the children that are on no shard or another's, so it is made when it can be
 * spared. One that is a main resource leaves the cache by itself, and only a read finds it. */
static bool may_use_cache(const struct sf_transfer *transfer)
{
    const struct sf_mover *mover = transfer->mover;
    const struct sf_resource *owned;
    for (size_t i = 0;
         (owned = mover->options.owned(mover->options.user, transfer->request.resource, i)); i++) {
        if (sf_ring_main(ring_of(mover), owned->group, owned->plural))
            return false;
    }
    return transfer->request.cache ||
           (transfer->request.cache_has_children && sf_now_ms() < mover->next_survey_ms);
}

static void read_cache(struct sf_transfer *transfer)
{
    const struct sf_mover_options *options = &transfer->mover->options;
    const sf_object *object = transfer->request.object;
    const struct sf_resource *owned;
    for (size_t i = 0; (owned = options->owned(options->user, transfer->request.resource, i));
         i++) {
        struct sf_informer *cache = transfer->request.cache
                                        ? transfer->request.cache(transfer->request.user, owned)
                                        : options->cache(options->user, owned);
        sf_objects children = sf_informer_owned_by(cache, sf_uid(object));
        for (size_t j = 0; j < children.count; j++) {
            /* Anybody can write an owner reference, so one from another namespace does not count.
             */
            if (!*sf_namespace(object) ||
                sf_same(sf_namespace(object), sf_namespace(children.items[j])))
                see_child(transfer, owned, children.items[j]);
        }
        sf_objects_free(&children);
    }
    sf_move_advance(&transfer->move);
}

static void on_child(struct sf_survey_member *member, const struct sf_resource *resource,
                     const sf_object *child)
{
    see_child(SF_CONTAINER_OF(member, struct sf_transfer, member), resource, child);
}

static void on_surveyed(struct sf_survey_member *member, sf_status status, const char *message)
{
    struct sf_transfer *transfer = SF_CONTAINER_OF(member, struct sf_transfer, member);
    if (transfer->mover->is_closing) {
        sf_transfer_cancel(transfer);
    } else if (status != SF_OK) {
        finish(transfer, status, message);
    } else {
        sf_move_advance(&transfer->move);
        requeue(transfer, &transfer->mover->waiting);
    }
}

static void join_survey(struct sf_transfer *transfer)
{
    struct sf_mover *mover = transfer->mover;
    sf_survey_join(mover->surveys, &transfer->member, transfer->request.resource,
                   transfer->request.object);
    mover->next_survey_ms = sf_now_ms() + SURVEY_GAP_MS;
}

/* Slots */

/* The oldest waiting transfer among those whose tenant has the fewest slots. */
static struct sf_transfer *next_writer(const struct sf_mover *mover)
{
    struct sf_transfer *best = NULL;
    size_t fewest = SIZE_MAX;
    for (struct sf_transfer *each = mover->waiting; each && fewest; each = each->next) {
        if (best && sf_same(each->tenant, best->tenant))
            continue;
        size_t slots = 0;
        for (const struct sf_transfer *writer = mover->writing; writer; writer = writer->next)
            slots += sf_same(writer->tenant, each->tenant);
        if (slots < fewest) {
            best = each;
            fewest = slots;
        }
    }
    return best;
}

static void pump(void *user)
{
    struct sf_mover *mover = user;
    struct sf_transfer *transfer;
    size_t writers;
    DL_COUNT(mover->writing, transfer, writers);
    for (; mover->waiting && writers < MAX_WRITERS; writers++) {
        transfer = next_writer(mover);
        requeue(transfer, &mover->writing);
        proceed(transfer);
    }
}

/* Life */

static void begin_move(struct sf_transfer *transfer)
{
    const struct sf_mover *mover = transfer->mover;
    struct sf_transfer_request *request = &transfer->request;
    struct sf_marks marks = sf_object_marks(ring_of(mover), request->object);
    bool has_children = mover->options.owned(mover->options.user, request->resource, 0);
    if (request->give_up) {
        transfer->move = request->declines
                             ? sf_move_begin_decline(&marks, has_children)
                             : sf_move_begin_return(&marks, has_children, request->exclusive,
                                                    request->moved_children);
        transfer->note = (struct sf_given_up){transfer->move.from.drain, sf_wall_us(),
                                              sf_arena_strdup(&transfer->arena, request->give_up)};
    } else {
        transfer->move =
            sf_move_begin(&marks, request->target, has_children, request->children_only);
        transfer->move.exclusive = request->exclusive;
        transfer->move.is_retry = request->is_retry;
        sf_given_up_of(ring_of(mover), request->object, &transfer->arena, &transfer->note);
    }
    transfer->move.is_quiet = request->is_quiet;
    transfer->move.is_wrapped = sf_roster_is_wrapped(sf_view_roster(mover->options.view));
    transfer->move.has_family =
        sf_is_set(sf_controller_owner(request->object)) &&
        sf_ring_owns(ring_of(mover), request->resource->group, request->resource->plural);
    request->target = transfer->move.target;
}

struct sf_transfer *sf_transfer_start(struct sf_mover *mover,
                                      const struct sf_transfer_request *request)
{
    struct sf_transfer *transfer = SF_NEW(struct sf_transfer);
    transfer->mover = mover;
    transfer->request = *request;
    sf_object_ref(request->object);
    struct sf_subject subject;
    sf_view_subject(mover->options.view, request->resource, request->object, &subject);
    snprintf(transfer->tenant, sizeof transfer->tenant, "%s", subject.tenant);

    begin_move(transfer);
    if (transfer->move.step == SF_MOVE_READ_CHILDREN && may_use_cache(transfer))
        read_cache(transfer);
    if (transfer->move.step == SF_MOVE_READ_CHILDREN)
        join_survey(transfer);
    else
        requeue(transfer, &mover->waiting);
    return transfer;
}

void sf_transfer_refresh(struct sf_transfer *transfer, const sf_object *object)
{
    const sf_object *old = transfer->request.object;
    struct sf_marks marks = sf_object_marks(ring_of(transfer->mover), object);
    if (sf_object_version(object) <= sf_object_version(old) ||
        !sf_same(sf_uid(object), sf_uid(old)) || !sf_marks_equal(&marks, &transfer->move.from) ||
        marks.given_up != transfer->move.from.given_up)
        return;
    transfer->request.object = sf_object_ref(object);
    sf_object_unref(old);
}

struct sf_mover *sf_mover_new(const struct sf_mover_options *options)
{
    struct sf_mover *mover = SF_NEW(struct sf_mover);
    mover->options = *options;
    mover->surveys = sf_surveys_new(&(struct sf_surveys_options){
        options->kube, options->owned, options->user, on_child, on_surveyed});
    sf_timer_init(&mover->pump, sf_kube_loop(options->kube), pump, mover);
    return mover;
}

void sf_mover_free(struct sf_mover *mover)
{
    if (!mover)
        return;
    mover->is_closing = true;
    sf_surveys_free(mover->surveys);
    struct sf_transfer *transfer, *next;
    DL_FOREACH_SAFE (mover->waiting, transfer, next)
        sf_transfer_cancel(transfer);
    DL_FOREACH_SAFE (mover->writing, transfer, next)
        sf_transfer_cancel(transfer);
    sf_timer_stop(&mover->pump);
    free(mover);
}
