#include "webhook/chores.h"

#include "base/hash.h"
#include "base/loop.h"
#include "kube/bucket.h"
#include "shard/owner/relabel.h"
#include "webhook/chore.h"

#include <stdio.h>

enum {
    MAX_CALLS = 16,
    MAX_RUNNING = 256, /* of one lane; most wait for a read of children, which they share */
    MAX_FRESH = 1024,  /* the rest of a larger burst is found by a scan, at the usual pace */
    BURST_MS = 100,    /* so that a timer which fires late does not slow the pace */
};

struct entry {
    struct sf_chore chore;
    char uid[SF_UID_CAPACITY];
    enum sf_chore_lane lane;
    bool running;
    bool outdated; /* there was news while it ran */
    UT_hash_handle hh;
    struct entry *prev, *next;
};

struct lane {
    struct entry *queue;
    size_t backlog;
    size_t running;
};

struct sf_chores {
    struct sf_chores_options options;
    struct sf_chore_desk desk;
    struct entry *by_uid;
    struct lane lanes[SF_CHORE_LANES];
    struct sf_bucket pace;
    struct sf_timer pump;
};

static struct sf_chores *chores_at(struct sf_chore_desk *desk)
{
    return SF_CONTAINER_OF(desk, struct sf_chores, desk);
}

/* Running */

static void free_entry(struct sf_chores *chores, struct entry *entry)
{
    HASH_DEL(chores->by_uid, entry);
    sf_chore_clear(&entry->chore);
    free(entry);
}

static void on_call_ended(struct sf_chore_desk *desk)
{
    sf_timer_after(&chores_at(desk)->pump, 0);
}

static void on_ended(struct sf_chore *chore, enum sf_chore_end end)
{
    struct sf_chores *chores = chores_at(chore->desk);
    struct entry *entry = SF_CONTAINER_OF(chore, struct entry, chore);
    const struct sf_chores_options *options = &chores->options;
    if (end != SF_CHORE_DONE)
        options->left_undone(options->user, end == SF_CHORE_UNDONE ? entry->lane : SF_CHORE_SWEEP);
    if (end == SF_CHORE_UNDONE && chore->gather) /* only a sweep looks for children */
        options->left_undone(options->user, SF_CHORE_SWEEP);
    if (entry->outdated && end != SF_CHORE_UNDONE) {
        entry->outdated = false;
        sf_chore_run(chore, true);
        return;
    }
    chores->lanes[entry->lane].running--;
    chores->lanes[entry->lane].backlog--;
    free_entry(chores, entry);
    sf_timer_after(&chores->pump, 0);
    options->progressed(options->user);
}

static void start(struct lane *lane)
{
    struct entry *entry = lane->queue;
    DL_DELETE(lane->queue, entry);
    lane->running++;
    entry->running = true;
    sf_chore_run(&entry->chore, entry->chore.gather);
}

/* Takes a turn from the pace if one is due. */
static bool take_turn(struct sf_chores *chores)
{
    if (chores->options.rebalancer->moves_per_second <= 0 ||
        sf_bucket_take(&chores->pace, sf_now_us()))
        return true;
    sf_timer_at(&chores->pump, sf_bucket_ready_ms(&chores->pace));
    return false;
}

static void pump(void *user)
{
    struct sf_chores *chores = user;
    for (int i = 0; i < SF_CHORE_LANES; i++) {
        struct lane *lane = &chores->lanes[i];
        while (lane->queue && lane->running < MAX_RUNNING && chores->desk.calls < MAX_CALLS &&
               (i == SF_CHORE_FRESH || take_turn(chores)))
            start(lane);
    }
}

/* Queueing */

static struct entry *find_entry(const struct sf_chores *chores, const sf_object *object)
{
    struct entry *entry;
    HASH_FIND_STR(chores->by_uid, sf_uid(object), entry);
    return entry;
}

/* NULL if the lane is full. */
static struct entry *enqueue(struct sf_chores *chores, enum sf_chore_lane lane,
                             const struct sf_resource *resource, const sf_object *object)
{
    if (lane == SF_CHORE_FRESH && chores->lanes[lane].backlog >= MAX_FRESH)
        return NULL;
    struct entry *entry = SF_NEW(struct entry);
    entry->chore = (struct sf_chore){&chores->desk, resource, sf_object_ref(object)};
    entry->lane = lane;
    snprintf(entry->uid, sizeof entry->uid, "%s", sf_uid(object));
    HASH_ADD_STR(chores->by_uid, uid, entry);
    DL_APPEND(chores->lanes[lane].queue, entry);
    chores->lanes[lane].backlog++;
    sf_timer_after(&chores->pump, 0);
    return entry;
}

void sf_chores_add(struct sf_chores *chores, enum sf_chore_lane lane,
                   const struct sf_resource *resource, const sf_object *object)
{
    struct entry *entry = find_entry(chores, object);
    if (entry) {
        bool later = sf_chore_refresh(&entry->chore, object);
        entry->outdated = entry->outdated || (entry->running && later);
        if (entry->lane > lane) /* whoever asked cannot wait for it by its own lane's backlog */
            chores->options.left_undone(chores->options.user, lane);
    } else if (!enqueue(chores, lane, resource, object)) {
        chores->options.left_undone(chores->options.user, lane);
    }
}

void sf_chores_gather(struct sf_chores *chores, const struct sf_resource *resource,
                      const sf_object *object)
{
    struct entry *entry = find_entry(chores, object);
    if (!entry)
        entry = enqueue(chores, SF_CHORE_FRESH, resource, object);
    if (!entry) {
        chores->options.left_undone(chores->options.user, SF_CHORE_SWEEP);
        return;
    }
    entry->chore.gather = true;
    entry->outdated = entry->running;
}

void sf_chores_refresh(struct sf_chores *chores, const sf_object *object)
{
    struct entry *entry = find_entry(chores, object);
    if (entry)
        sf_chore_refresh(&entry->chore, object);
}

size_t sf_chores_backlog(const struct sf_chores *chores, enum sf_chore_lane lane)
{
    return chores->lanes[lane].backlog;
}

bool sf_chores_have_room(const struct sf_chores *chores, enum sf_chore_lane lane)
{
    return chores->lanes[lane].backlog - chores->lanes[lane].running < MAX_RUNNING / 2;
}

/* Judging ahead, which spares most objects a chore */

const struct sf_resource *sf_chores_owner_of(const struct sf_chores *chores,
                                             const sf_object *object)
{
    return sf_view_owner_resource(chores->options.rebalancer->view, sf_controller_owner(object));
}

bool sf_chores_judge(const struct sf_chores *chores, const struct sf_resource *resource,
                     const sf_object *object, const struct sf_marks *marks,
                     struct sf_verdict *verdict)
{
    const struct sf_view *view = chores->options.rebalancer->view;
    struct sf_subject subject;
    if (!sf_view_subject(view, resource, object, &subject))
        return false;
    *verdict = sf_judge(sf_view_roster(view), &subject, marks,
                        sf_chores_owner_of(chores, object) ? marks : NULL);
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

struct sf_chores *sf_chores_new(const struct sf_chores_options *options)
{
    const struct sf_rebalancer_options *rebalancer = options->rebalancer;
    struct sf_mover_options mover = {rebalancer->kube, rebalancer->view, owned, rebalancer->view};
    struct sf_chores *chores = SF_NEW(struct sf_chores);
    chores->options = *options;
    chores->desk = (struct sf_chore_desk){
        .options = rebalancer,
        .custody = options->custody,
        .mover = sf_mover_new(&mover),
        .call_ended = on_call_ended,
        .ended = on_ended,
    };
    double rate = rebalancer->moves_per_second;
    if (rate > 0)
        chores->pace = sf_bucket_full(rate, rate * BURST_MS / 1000, sf_now_us());
    sf_timer_init(&chores->pump, sf_kube_loop(rebalancer->kube), pump, chores);
    return chores;
}

void sf_chores_free(struct sf_chores *chores)
{
    struct entry *entry, *next;
    HASH_ITER (hh, chores->by_uid, entry, next)
        free_entry(chores, entry);
    sf_mover_free(chores->desk.mover);
    sf_timer_stop(&chores->pump);
    free(chores);
}
