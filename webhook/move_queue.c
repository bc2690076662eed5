#include "webhook/move_queue.h"

#include "base/hash.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/object.h"
#include "shard/owner/relabel.h"
#include "webhook/planned_move.h"
#include "webhook/schedule.h"

enum {
    MAX_CALLS = 16,
    MAX_WAITING = 8192,
    MAX_NEW = 1024, /* the rest of a larger burst is found by a list, at the usual pace */
    HANDOFF_PATIENCE_MS = 2000,
    /* After handoffs, a sweep finds what they left behind or gave up. */
    SWEEP_AFTER_LAST_MS = 1000,
    SWEEP_MEANWHILE_MS = 30000,
    FAILURE_MEMORY_MS = 90000, /* longer than any wait before a retry */
};

struct entry {
    struct sf_planned_move move;
    struct sf_move_turn turn;
    enum {
        ADMITTED, /* and about to be put in line */
        WAITING,
        RUNNING,
        WITH_ITS_SHARD, /* our part is over; it keeps its turn until the handoff ends */
    } state;
    enum sf_finder finder;
    enum sf_move_lane lane;
    bool outdated; /* there was news while it ran */
    bool woken;    /* it was parked, and is to run again */
    UT_hash_handle hh;
    char uid[];
};

/* The first of the moves that are failing. */
struct failure {
    char *uid;
    char *message;
    unsigned times;
    int64_t last_ms;
};

struct sf_move_queue {
    struct sf_move_queue_options options;
    struct sf_move_context context;
    struct sf_schedule *schedule;
    struct entry *by_uid;
    size_t backlog[SF_FINDERS][SF_MOVE_LANES]; /* waiting or running */
    bool any_woken;
    struct sf_timer pump;
    struct sf_timer patience; /* set while handoffs are waited for */
    uint64_t rescued;
    struct failure failure;
};

static struct sf_move_queue *queue_of(struct sf_move_context *context)
{
    return SF_CONTAINER_OF(context, struct sf_move_queue, context);
}

static struct entry *entry_of(struct sf_move_turn *turn)
{
    return SF_CONTAINER_OF(turn, struct entry, turn);
}

static struct entry *find_entry(const struct sf_move_queue *queue, const sf_object *object)
{
    struct entry *entry;
    HASH_FIND_STR(queue->by_uid, sf_uid(object), entry);
    return entry;
}

static bool is_in_backlog(const struct entry *entry)
{
    return entry->state == WAITING || entry->state == RUNNING;
}

static void leave_backlog(struct sf_move_queue *queue, const struct entry *entry)
{
    if (is_in_backlog(entry))
        queue->backlog[entry->finder][entry->lane]--;
}

static void free_entry(struct sf_move_queue *queue, struct entry *entry)
{
    leave_backlog(queue, entry);
    sf_schedule_remove(queue->schedule, &entry->turn);
    HASH_DEL(queue->by_uid, entry);
    if (entry->move.wish.until_ms && queue->options.load_move_ended)
        queue->options.load_move_ended(queue->options.user, entry->move.resource,
                                       entry->move.object);
    sf_planned_move_clear(&entry->move);
    free(entry);
    sf_timer_after(&queue->pump, 0);
}

/* Failures */

static void forget_failure(struct failure *failure)
{
    free(failure->uid);
    free(failure->message);
    *failure = (struct failure){0};
}

static void on_failed(struct sf_planned_move *move, const char *message)
{
    struct failure *failure = &queue_of(move->context)->failure;
    if (sf_now_ms() >= failure->last_ms + FAILURE_MEMORY_MS)
        forget_failure(failure);
    if (!failure->uid)
        failure->uid = sf_strdup(sf_uid(move->object));
    if (!sf_same(failure->uid, sf_uid(move->object)))
        return;
    free(failure->message);
    failure->message = sf_format("cannot move %s %s: %s", move->resource->plural,
                                 sf_object_key(move->object), message);
    failure->times++;
    failure->last_ms = sf_now_ms();
}

const char *sf_move_queue_problem(const struct sf_move_queue *queue)
{
    const struct failure *failure = &queue->failure;
    bool lasts = failure->times > 1 && sf_now_ms() < failure->last_ms + FAILURE_MEMORY_MS;
    return lasts ? failure->message : NULL;
}

/* Running */

static void on_call_ended(struct sf_move_context *context)
{
    sf_timer_after(&queue_of(context)->pump, 0);
}

static void finish_handoff(struct sf_move_queue *queue, struct entry *entry)
{
    sf_schedule_finish(queue->schedule, &entry->turn, sf_now_ms());
    bool more = entry->lane == SF_MOVES_LOAD || sf_schedule_waiting(queue->schedule) > 0;
    free_entry(queue, entry);
    queue->options.wants_sweep(queue->options.user,
                               sf_now_ms() + (more ? SWEEP_MEANWHILE_MS : SWEEP_AFTER_LAST_MS));
}

static void ask_for_follow_up(struct sf_move_queue *queue, const struct entry *entry,
                              enum sf_planned_move_end end)
{
    const struct sf_move_queue_options *options = &queue->options;
    if (end == SF_PLANNED_MOVE_UNDONE)
        options->left_undone(options->user, entry->finder);
    /* Only a sweep looks for children. */
    if (end == SF_PLANNED_MOVE_UNSETTLED || (end == SF_PLANNED_MOVE_UNDONE && entry->move.gather))
        options->left_undone(options->user, SF_FOUND_BY_SWEEP);
    if (end == SF_PLANNED_MOVE_POSTPONED)
        options->wants_sweep(options->user, entry->move.retry_ms);
}

static void on_ended(struct sf_planned_move *move, enum sf_planned_move_end end)
{
    struct sf_move_queue *queue = queue_of(move->context);
    struct entry *entry = SF_CONTAINER_OF(move, struct entry, move);
    ask_for_follow_up(queue, entry, end);
    if (end != SF_PLANNED_MOVE_UNDONE && sf_same(queue->failure.uid, entry->uid))
        forget_failure(&queue->failure);
    if (end == SF_PLANNED_MOVE_DONE && move->verdict.stray &&
        move->verdict.action != SF_ACTION_NONE)
        queue->rescued++;

    if (end == SF_PLANNED_MOVE_ASKED &&
        sf_handoff_watch_has(queue->context.handoffs, move->object)) {
        leave_backlog(queue, entry);
        entry->state = WITH_ITS_SHARD;
    } else if (end == SF_PLANNED_MOVE_ASKED) {
        finish_handoff(queue, entry);
    } else if (entry->outdated && end != SF_PLANNED_MOVE_UNDONE) {
        entry->outdated = false;
        sf_planned_move_run(move, true);
        return;
    } else {
        free_entry(queue, entry);
    }
    queue->options.progressed(queue->options.user);
}

static void run_woken(struct sf_move_queue *queue)
{
    struct entry *entry, *next;
    HASH_ITER (hh, queue->by_uid, entry, next) {
        if (queue->context.calls >= MAX_CALLS)
            return;
        if (entry->woken) {
            entry->woken = false;
            sf_planned_move_run(&entry->move, false);
        }
    }
    queue->any_woken = false;
}

static void pump(void *user)
{
    struct sf_move_queue *queue = user;
    if (queue->any_woken)
        run_woken(queue);
    while (queue->context.calls < MAX_CALLS) {
        int64_t wake_ms;
        struct sf_move_turn *turn = sf_schedule_next(queue->schedule, sf_now_ms(), &wake_ms);
        if (!turn) {
            sf_timer_at(&queue->pump, wake_ms);
            return;
        }
        struct entry *entry = entry_of(turn);
        entry->state = RUNNING;
        sf_planned_move_run(&entry->move, entry->move.gather);
    }
}

void sf_move_queue_wake(struct sf_move_queue *queue)
{
    for (struct entry *entry = queue->by_uid; entry; entry = entry->hh.next)
        entry->woken = entry->move.is_parked;
    queue->any_woken = true;
    sf_timer_after(&queue->pump, 0);
}

/* Queueing */

static enum sf_move_lane lane_for(const struct sf_view *view, enum sf_finder finder,
                                  const struct sf_resource *resource,
                                  const struct sf_subject *subject, const struct sf_marks *marks)
{
    if (finder == SF_FOUND_BY_WATCH)
        return SF_MOVES_NEW;
    struct sf_shard home = sf_roster_find(sf_view_roster(view), marks->shard);
    bool has_worker = marks->shard[0] && home.state == SF_SHARD_LIVE &&
                      sf_ring_main(sf_view_ring(view), resource->group, resource->plural) &&
                      sf_shard_watches(&home, subject->namespace_name);
    if (!has_worker)
        return SF_MOVES_CARRIED;
    if (finder == SF_FOUND_BY_BALANCER)
        return SF_MOVES_LOAD;
    return home.wrapped ? SF_MOVES_BATCHED : SF_MOVES_HANDOFF;
}

/* Puts a new entry in line, or one that is not running into a more urgent line. */
static void line_up(struct sf_move_queue *queue, struct entry *entry, enum sf_finder finder)
{
    const struct sf_view *view = queue->options.rebalancer->view;
    const struct sf_planned_move *move = &entry->move;
    struct sf_marks marks = sf_object_marks(sf_view_ring(view), move->object);
    struct sf_subject subject;
    sf_view_subject(view, move->resource, move->object, &subject);
    enum sf_move_lane lane = lane_for(view, finder, move->resource, &subject, &marks);

    leave_backlog(queue, entry);
    bool shard_is_gone = entry->state == WITH_ITS_SHARD && lane < SF_MOVES_HANDOFF;
    if (entry->state == ADMITTED || (entry->state == WAITING && lane < entry->lane) ||
        shard_is_gone) {
        sf_schedule_remove(queue->schedule, &entry->turn);
        sf_schedule_add(queue->schedule, &entry->turn, lane, marks.shard, subject.tenant);
        entry->state = WAITING;
        entry->lane = lane;
        sf_timer_after(&queue->pump, 0);
    }
    entry->finder = finder < entry->finder ? finder : entry->finder;
    if (is_in_backlog(entry))
        queue->backlog[entry->finder][entry->lane]++;
    if (lane == SF_MOVES_HANDOFF || lane == SF_MOVES_BATCHED)
        sf_timer_after(&queue->patience, HANDOFF_PATIENCE_MS);
}

/* The object's entry, which may be a new one that is in no line yet. NULL if there is no room. */
static struct entry *admit(struct sf_move_queue *queue, enum sf_finder finder,
                           const struct sf_resource *resource, const sf_object *object)
{
    struct entry *entry = find_entry(queue, object);
    if (entry || (finder == SF_FOUND_BY_WATCH && queue->backlog[finder][SF_MOVES_NEW] >= MAX_NEW))
        return entry;
    entry = SF_NEW_NAMED(struct entry, uid, sf_uid(object));
    entry->move = (struct sf_planned_move){&queue->context, resource, sf_object_ref(object)};
    entry->finder = finder;
    HASH_ADD_KEYPTR(hh, queue->by_uid, entry->uid, strlen(entry->uid), entry);
    return entry;
}

void sf_move_queue_add(struct sf_move_queue *queue, enum sf_finder finder,
                       const struct sf_resource *resource, const sf_object *object)
{
    struct entry *entry = admit(queue, finder, resource, object);
    if (!entry) {
        queue->options.left_undone(queue->options.user, finder);
        return;
    }
    if (sf_planned_move_refresh(&entry->move, object) && entry->state == RUNNING)
        entry->outdated = entry->outdated || entry->move.verdict.action != SF_ACTION_FAIL_OVER;
    line_up(queue, entry, finder);

    if (sf_schedule_waiting(queue->schedule) > MAX_WAITING) {
        struct entry *dropped = entry_of(sf_schedule_most_expendable(queue->schedule));
        ask_for_follow_up(queue, dropped, SF_PLANNED_MOVE_UNDONE);
        free_entry(queue, dropped);
    }
}

bool sf_move_queue_add_for_load(struct sf_move_queue *queue, const struct sf_resource *resource,
                                const sf_object *object, const struct sf_load_wish *wish)
{
    if (find_entry(queue, object))
        return false;
    struct entry *entry = admit(queue, SF_FOUND_BY_BALANCER, resource, object);
    entry->move.wish = *wish;
    line_up(queue, entry, SF_FOUND_BY_BALANCER);
    return true;
}

void sf_move_queue_gather(struct sf_move_queue *queue, const struct sf_resource *resource,
                          const sf_object *object)
{
    struct entry *entry = admit(queue, SF_FOUND_BY_WATCH, resource, object);
    if (!entry) {
        queue->options.left_undone(queue->options.user, SF_FOUND_BY_SWEEP);
        return;
    }
    entry->move.gather = true;
    entry->outdated = entry->state == RUNNING;
    line_up(queue, entry, SF_FOUND_BY_WATCH);
}

void sf_move_queue_refresh(struct sf_move_queue *queue, const sf_object *object)
{
    struct entry *entry = find_entry(queue, object);
    if (entry)
        sf_planned_move_refresh(&entry->move, object);
}

bool sf_move_queue_is_busy(const struct sf_move_queue *queue, enum sf_finder finder)
{
    const size_t *backlog = queue->backlog[finder];
    return backlog[SF_MOVES_CARRIED] > 0 ||
           (backlog[SF_MOVES_HANDOFF] + backlog[SF_MOVES_BATCHED] > 0 &&
            sf_timer_is_set(&queue->patience));
}

uint64_t sf_move_queue_rescued(const struct sf_move_queue *queue)
{
    return queue->rescued;
}

/* Handoffs */

/* A shard that does not label its children leaves them to us, whoever began the handoff. We look
 * again at its end, for any that the last reconcile made. */
static void gather_unless_ours(void *user, const struct sf_watched_handoff *handoff)
{
    struct sf_move_queue *queue = user;
    const struct entry *entry = find_entry(queue, handoff->object);
    bool ours = handoff->ours ||
                (entry && entry->state == RUNNING && entry->move.verdict.action != SF_ACTION_NONE);
    if (!ours && !sf_view_ring(queue->options.rebalancer->view)->protocol->labels_children)
        sf_move_queue_gather(queue, handoff->resource, handoff->object);
}

static void on_handoff_ended(void *user, const struct sf_watched_handoff *handoff)
{
    struct sf_move_queue *queue = user;
    struct entry *entry = find_entry(queue, handoff->object);
    if (entry && entry->state == WITH_ITS_SHARD)
        finish_handoff(queue, entry);
    else
        gather_unless_ours(queue, handoff);
}

struct sf_handoff_watch *sf_move_queue_handoffs(const struct sf_move_queue *queue)
{
    return queue->context.handoffs;
}

/* Judging ahead, which spares most objects a planned move */

const struct sf_resource *sf_move_queue_owner_of(const struct sf_move_queue *queue,
                                                 const sf_object *object)
{
    return sf_view_owner_resource(queue->options.rebalancer->view, sf_controller_owner(object));
}

bool sf_move_queue_judge(const struct sf_move_queue *queue, const struct sf_resource *resource,
                         const sf_object *object, const struct sf_marks *marks,
                         struct sf_verdict *verdict)
{
    const struct sf_view *view = queue->options.rebalancer->view;
    struct sf_subject subject;
    if (!sf_view_subject(view, resource, object, &subject))
        return false;
    sf_view_find_homes(view, &subject);
    *verdict = sf_judge(sf_view_roster(view), &subject, marks,
                        sf_move_queue_owner_of(queue, object) ? marks : NULL);
    return true;
}

/* Life */

static const struct sf_resource *owned(void *user, const struct sf_resource *main, size_t index)
{
    const struct sf_view *view = user;
    const struct sf_ring_resource *listed =
        sf_ring_main(sf_view_ring(view), main->group, main->plural);
    for (size_t i = 0; listed && i < listed->owns_count; i++) {
        const struct sf_resource *resource = sf_view_resource(view, &listed->owns[i]);
        if (resource && index-- == 0)
            return resource;
    }
    return NULL;
}

static void on_children_cached(void *user)
{
    sf_move_queue_wake(user);
}

struct sf_move_queue *sf_move_queue_new(const struct sf_move_queue_options *options)
{
    const struct sf_rebalancer_options *rebalancer = options->rebalancer;
    struct sf_move_queue *queue = SF_NEW(struct sf_move_queue);
    struct sf_mover_options mover = {rebalancer->kube, rebalancer->view, owned, rebalancer->view};
    struct sf_handoff_watch_options handoffs = {rebalancer->kube, rebalancer->view,
                                                gather_unless_ours, on_handoff_ended, queue};
    queue->options = *options;
    queue->context = (struct sf_move_context){
        .options = rebalancer,
        .held_leases = options->held_leases,
        .mover = sf_mover_new(&mover),
        .handoffs = sf_handoff_watch_new(&handoffs),
        .children = sf_child_caches_new(rebalancer->kube, on_children_cached, queue),
        .call_ended = on_call_ended,
        .failed = on_failed,
        .ended = on_ended,
    };
    queue->schedule = sf_schedule_new(rebalancer->moves_per_second, sf_now_ms());
    struct sf_loop *loop = sf_kube_loop(rebalancer->kube);
    sf_timer_init(&queue->pump, loop, pump, queue);
    sf_timer_init(&queue->patience, loop, options->progressed, options->user);
    return queue;
}

void sf_move_queue_free(struct sf_move_queue *queue)
{
    queue->options.load_move_ended = NULL;
    struct entry *entry, *next;
    HASH_ITER (hh, queue->by_uid, entry, next)
        free_entry(queue, entry);
    sf_schedule_free(queue->schedule);
    sf_handoff_watch_free(queue->context.handoffs);
    sf_mover_free(queue->context.mover);
    sf_child_caches_free(queue->context.children);
    sf_retry_table_clear(&queue->context.retries);
    sf_timer_stop(&queue->pump);
    sf_timer_stop(&queue->patience);
    forget_failure(&queue->failure);
    free(queue);
}
