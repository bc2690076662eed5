/* Whether a ring is refused depends on all the others, and rings are few. So every change leads to
 * a pass over all of them. */
#include "webhook/rings.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/informer.h"
#include "webhook/ring_status.h"

/* A ring that exists and is ours. It is served if it has a view. */
struct entry {
    struct sf_rings *rings;
    const sf_object *object;
    bool seen;               /* in this pass */
    struct sf_error invalid; /* set while its latest version cannot be read */

    struct sf_view *view;
    struct sf_view_listener listener;
    struct sf_rebalancer *rebalancer;

    struct sf_ring_status *refusal;
    struct entry *next;
};

struct sf_rings {
    struct sf_rings_options options;
    struct sf_informer *informer;
    struct sf_timer timer;
    struct entry *entries;
    bool leading;
    bool synced;
};

bool sf_rings_has_synced(const struct sf_rings *rings)
{
    return rings->synced;
}

bool sf_rings_covers(const struct sf_rings *rings, const char *name)
{
    const struct sf_strings *only = &rings->options.only;
    for (size_t i = 0; i < only->count; i++) {
        if (sf_same(only->items[i], name))
            return true;
    }
    return only->count == 0;
}

static const struct entry *entry_named(const struct sf_rings *rings, const char *name)
{
    const struct entry *entry = rings->entries;
    while (entry && !sf_same(sf_name(entry->object), name))
        entry = entry->next;
    return entry;
}

struct sf_view *sf_rings_view(const struct sf_rings *rings, const char *name)
{
    const struct entry *entry = entry_named(rings, name);
    return entry ? entry->view : NULL;
}

bool sf_rings_needs_guarding(const struct sf_rings *rings, const char *name)
{
    const struct entry *entry = entry_named(rings, name);
    return entry && (entry->view || entry->invalid.code != SF_OK);
}

const struct sf_ring *sf_rings_served(const struct sf_rings *rings, size_t index)
{
    for (const struct entry *entry = rings->entries; entry; entry = entry->next) {
        if (entry->view && index-- == 0)
            return sf_view_ring(entry->view);
    }
    return NULL;
}

enum sf_sight sf_rings_sight(const struct sf_rings *rings)
{
    enum sf_sight worst = SF_SIGHT_CLEAR;
    for (const struct entry *entry = rings->entries; entry; entry = entry->next) {
        if (entry->rebalancer && sf_rebalancer_sight(entry->rebalancer) > worst)
            worst = sf_rebalancer_sight(entry->rebalancer);
    }
    return worst;
}

static void stop_writing(struct entry *entry)
{
    sf_rebalancer_free(entry->rebalancer);
    entry->rebalancer = NULL;
    sf_ring_status_free(entry->refusal);
    entry->refusal = NULL;
}

static void stop_serving(struct entry *entry)
{
    if (!entry->view)
        return;
    stop_writing(entry);
    sf_view_unlisten(entry->view, &entry->listener);
    sf_view_free(entry->view);
    entry->view = NULL;
}

static void entry_free(struct entry *entry)
{
    stop_serving(entry);
    stop_writing(entry);
    sf_object_unref(entry->object);
    free(entry);
}

static void on_view_changed(void *user, enum sf_view_change change)
{
    (void)change;
    struct sf_rings *rings = user;
    rings->options.learnt(rings->options.user);
}

/* Takes over `ring`. */
static void serve(struct entry *entry, struct sf_ring *ring)
{
    struct sf_rebalancer_options options = entry->rings->options.rebalancer;
    if (!entry->view) {
        stop_writing(entry);
        SF_INFO("serving a ring", "ring", ring->name, "label", ring->label_key);
        struct sf_view_options view = {options.kube, true, options.timing.duration_ms};
        entry->view = sf_view_start(&view, ring);
        entry->listener = (struct sf_view_listener){on_view_changed, entry->rings};
        sf_view_listen(entry->view, &entry->listener);
    } else if (ring->object != sf_view_ring(entry->view)->object) {
        sf_view_update(entry->view, ring);
    } else {
        sf_ring_free(ring);
    }
    options.view = entry->view;
    options.rejected_edit = &entry->invalid;
    if (entry->rings->leading && !entry->rebalancer)
        entry->rebalancer = sf_rebalancer_start(&options);
}

static void refuse(struct entry *entry, const char *reason, const char *message)
{
    stop_serving(entry);
    if (!entry->rings->leading)
        return;
    if (!entry->refusal) {
        SF_WARN("refusing a ring", "ring", sf_name(entry->object), "error", message);
        entry->refusal = sf_ring_status_new(entry->rings->options.rebalancer.kube);
    }
    struct sf_ring_report report = {.strays = -1, .ready = {SF_IS_FALSE, reason, message}};
    if (sf_same(reason, SF_RING_CONFLICT))
        report.assigned = (struct sf_condition){
            SF_IS_FALSE, "Refused", "its shards reconcile nothing while the ring is refused"};
    sf_ring_status_report(entry->refusal, entry->object, &report);
}

/* The ring's latest version or, as its shards carry on with it, the last one that could be read.
 * NULL if there is neither. */
static struct sf_ring *best_version(const struct sf_rings *rings, const sf_object *object,
                                    struct sf_error *invalid)
{
    struct sf_ring *ring = NULL;
    if (sf_ring_parse(object, &ring, invalid) == SF_OK) {
        invalid->code = SF_OK;
        return ring;
    }
    const struct sf_view *view = sf_rings_view(rings, sf_name(object));
    const sf_object *last_good = view ? sf_view_ring(view)->object : NULL;
    struct sf_error unused;
    if (last_good && sf_same(sf_uid(last_good), sf_uid(object)))
        sf_ring_parse(last_good, &ring, &unused);
    return ring;
}

static void judge(struct entry *entry, struct sf_ring *const *others, size_t count)
{
    bool was_valid = entry->invalid.code == SF_OK;
    struct sf_ring *ring = best_version(entry->rings, entry->object, &entry->invalid);
    if (!ring) {
        refuse(entry, "Invalid", entry->invalid.message);
        return;
    }
    if (was_valid && entry->invalid.code != SF_OK)
        SF_WARN("ignoring an edit to the ring", "ring", ring->name, "error",
                entry->invalid.message);
    for (size_t i = 0; i < count; i++) {
        struct sf_error err;
        if (others[i] && others[i]->object != ring->object &&
            sf_ring_check_conflict(ring, others[i], &err) != SF_OK) {
            refuse(entry, SF_RING_CONFLICT, err.message);
            sf_ring_free(ring);
            return;
        }
    }
    serve(entry, ring);
}

static struct entry *entry_for(struct sf_rings *rings, const sf_object *object)
{
    struct entry *entry = rings->entries;
    while (entry && !sf_same(sf_uid(entry->object), sf_uid(object)))
        entry = entry->next;
    if (!entry) {
        entry = SF_NEW(struct entry);
        entry->rings = rings;
        LL_APPEND(rings->entries, entry);
    }
    sf_object_unref(entry->object);
    entry->object = sf_object_ref(object);
    return entry;
}

static void drop_unseen(struct sf_rings *rings)
{
    struct entry **link = &rings->entries;
    while (*link) {
        struct entry *entry = *link;
        if (entry->seen) {
            entry->seen = false;
            link = &entry->next;
        } else {
            SF_INFO("a ring was deleted", "ring", sf_name(entry->object));
            *link = entry->next;
            entry_free(entry);
        }
    }
}

static void run_pass(void *user)
{
    struct sf_rings *rings = user;
    if (!sf_informer_has_synced(rings->informer))
        return;
    struct sf_arena arena = {0};
    sf_objects all = sf_informer_list(rings->informer);
    struct sf_ring **parsed = sf_arena_alloc(&arena, all.count + 1, sizeof(struct sf_ring *));
    for (size_t i = 0; i < all.count; i++) {
        struct sf_error err;
        if (sf_is_deleting(all.items[i]))
            continue;
        parsed[i] = sf_ring_keep(&arena, best_version(rings, all.items[i], &err));
        if (sf_rings_covers(rings, sf_name(all.items[i])))
            entry_for(rings, all.items[i])->seen = true;
    }
    drop_unseen(rings);
    for (struct entry *entry = rings->entries; entry; entry = entry->next)
        judge(entry, parsed, all.count);
    sf_arena_clear(&arena);
    sf_objects_free(&all);
    rings->synced = true;
    rings->options.changed(rings->options.user);
}

static void schedule_pass(void *user)
{
    struct sf_rings *rings = user;
    sf_timer_after(&rings->timer, 0);
}

void sf_rings_set_leading(struct sf_rings *rings, bool leading)
{
    rings->leading = leading;
    for (struct entry *entry = rings->entries; entry; entry = entry->next)
        stop_writing(entry);
    schedule_pass(rings);
}

static void on_changed(void *user, const struct sf_change *change)
{
    (void)change;
    schedule_pass(user);
}

static void on_failed(void *user, const struct sf_error *err)
{
    struct sf_rings *rings = user;
    rings->options.failed(rings->options.user, err);
}

struct sf_rings *sf_rings_start(const struct sf_rings_options *options)
{
    struct sf_rings *rings = SF_NEW(struct sf_rings);
    rings->options = *options;
    struct sf_kube *kube = options->rebalancer.kube;
    sf_timer_init(&rings->timer, sf_kube_loop(kube), run_pass, rings);
    struct sf_informer_options watch = {
        .resource = &sf_shardrings,
        .changed = on_changed,
        .synced = schedule_pass,
        .failed = on_failed,
        .user = rings,
    };
    rings->informer = sf_informer_start(kube, &watch);
    return rings;
}

void sf_rings_free(struct sf_rings *rings)
{
    if (!rings)
        return;
    while (rings->entries) {
        struct entry *entry = rings->entries;
        rings->entries = entry->next;
        entry_free(entry);
    }
    sf_timer_stop(&rings->timer);
    sf_informer_free(rings->informer);
    free(rings);
}
