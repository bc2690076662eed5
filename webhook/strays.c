/* One watch for each main resource shows the objects whose label names no running shard. A new
 * unlabelled one gets a planned move at once. Any other event only calls for a search: a paged list
 * with the same selector. A shard that waits for its leader counts as running, so a quick restart
 * costs no list; after that its objects are listed, only to be counted. One that is being emptied
 * does not count as running, so that whatever lands on it or is unpinned there leaves at once. */
#include "webhook/strays.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/informer.h"
#include "kube/object.h"
#include "shard/owner/relabel.h"
#include "shard/ring/report.h"
#include "webhook/round.h"
#include "webhook/scan.h"

enum {
    QUIET_MS = 500,    /* lets the events of a burst share a search */
    RESTART_MS = 2000, /* for which a shard may await a leader before its objects are counted */
    RECOUNT_MS = 30000,
    HANDOFF_MS = 1, /* the least that each of many handoffs adds to their time */
};

struct watch {
    struct sf_strays *strays;
    const struct sf_resource *resource;
    struct sf_informer *informer;
    bool began_empty; /* so far */
};

struct sf_strays {
    const struct sf_finder_options *options;
    char *selector;
    struct watch **watches;
    size_t watch_count;
    bool awaits_namespace;
    int64_t count;
    char *error;                 /* of the last search */
    int64_t leaderless_ms;       /* since when some shard has awaited a leader, or SF_NEVER */
    struct sf_remnants remnants; /* as the last whole search found them */

    /* The search. */
    struct sf_rounds rounds;
    struct sf_timer timer;
    struct sf_scan scan;
    size_t first_stray_list; /* the lists before it are only for the names in them */
    size_t first_leaderless_list;
    uint64_t rescued_before;
    int64_t found;
    int64_t pinned;
    struct sf_remnants found_remnants;
    const char **named; /* shards that are down, and that some object still names */
    size_t named_count;
    struct sf_arena arena;
};

static void look_within(struct sf_strays *strays, int64_t delay_ms)
{
    sf_rounds_want(&strays->rounds, sf_now_ms() + delay_ms);
    sf_timer_at(&strays->timer, sf_rounds_next_ms(&strays->rounds));
}

static bool keeps_objects(const struct sf_ring *ring, const struct sf_shard *shard)
{
    return sf_shard_is_running(shard->state) && sf_shard_weight(ring, shard->name) > 0;
}

/* Gives the object a planned move if one can do anything for it. Returns the verdict so far. */
static struct sf_verdict consider(struct sf_strays *strays, enum sf_finder finder,
                                  const struct sf_resource *resource, const sf_object *object)
{
    const struct sf_finder_options *options = strays->options;
    struct sf_marks marks = sf_object_marks(sf_view_ring(options->view), object);
    struct sf_verdict verdict = {0};
    if (!sf_move_queue_judge(options->queue, resource, object, &marks, &verdict)) {
        strays->awaits_namespace = true;
        return verdict;
    }
    bool has_owner = sf_move_queue_owner_of(options->queue, object); /* judged only after a read */
    if (!has_owner && verdict.action == SF_ACTION_FAIL_OVER &&
        !sf_held_leases_take(options->held_leases, marks.shard))
        /* Winning the Lease starts a search anyway. Counting this one as unfinished keeps a
         * failover that always fails from resetting its backoff. */
        sf_strays_retry(strays);
    else if (has_owner || verdict.action != SF_ACTION_NONE)
        sf_move_queue_add(options->queue, finder, resource, object);
    return verdict;
}

/* Leases that nothing needs */

static bool is_unused(void *user, const char *shard)
{
    const struct sf_strays *strays = user;
    for (size_t i = 0; i < strays->named_count; i++) {
        if (sf_same(strays->named[i], shard))
            return false;
    }
    /* Under LeaderElection the Leases are the controller's own. */
    const struct sf_view *view = strays->options->view;
    return !strays->error && !sf_view_problem(view) && !sf_view_ring(view)->protocol->lists_leases;
}

static bool has_lease(const struct sf_view *view, const char *shard)
{
    const struct sf_lease_observer *lease =
        sf_membership_shard_lease(sf_view_membership(view), sf_view_ring(view), shard);
    return lease && lease->exists;
}

static void note_name(struct sf_strays *strays, const char *shard)
{
    const struct sf_finder_options *options = strays->options;
    if (shard[0] && is_unused(strays, shard) &&
        (sf_held_leases_involves(options->held_leases, shard) || has_lease(options->view, shard)))
        SF_PUSH(strays->named, strays->named_count, sf_arena_strdup(&strays->arena, shard));
}

/* A Lease is deleted only by its holder, after a search that began while it was held. */
static void tidy_leases(struct sf_strays *strays)
{
    const struct sf_finder_options *options = strays->options;
    const struct sf_roster *roster = sf_view_roster(options->view);
    for (size_t i = 0; i < roster->count; i++) {
        const struct sf_shard *shard = &roster->shards[i];
        if (!sf_shard_is_running(shard->state) &&
            !sf_held_leases_involves(options->held_leases, shard->name) &&
            is_unused(strays, shard->name) && has_lease(options->view, shard->name))
            sf_held_leases_take(options->held_leases, shard->name);
    }
    sf_held_leases_settle(options->held_leases, is_unused, strays);
}

/* The search */

static void publish(struct sf_strays *strays)
{
    if (strays->count == strays->found)
        return;
    strays->count = strays->found;
    strays->options->counted(strays->options->user);
}

/* A stopping leader is still the worker of what it is running. */
static bool is_kept(const struct sf_view *view, const struct sf_shard *home,
                    const struct sf_resource *resource, const sf_object *object)
{
    const sf_object *lease =
        home->state == SF_SHARD_STOPPING ? sf_view_lease(view, home->name) : NULL;
    struct sf_arena arena = {0};
    bool kept = lease && sf_keeper_of(lease, resource, sf_object_key(object), &arena);
    sf_arena_clear(&arena);
    sf_object_unref(lease);
    return kept;
}

static void on_listed(void *user, const struct sf_resource *resource, const sf_object *object)
{
    struct sf_strays *strays = user;
    const struct sf_view *view = strays->options->view;
    struct sf_marks marks = sf_object_marks(sf_view_ring(view), object);
    struct sf_shard home = sf_roster_find(sf_view_roster(view), marks.shard);
    note_name(strays, marks.shard);
    note_name(strays, marks.drain);
    sf_remnants_add_bound(&strays->found_remnants, sf_view_ring(view), marks.drain);
    if (strays->scan.current >= strays->first_leaderless_list) {
        strays->found +=
            sf_shard_awaits_leader(home.state) && !is_kept(view, &home, resource, object);
        return;
    }
    if (strays->scan.current < strays->first_stray_list || keeps_objects(sf_view_ring(view), &home))
        return;
    struct sf_verdict verdict = consider(strays, SF_FOUND_AS_STRAY, resource, object);
    sf_remnants_add(&strays->found_remnants, sf_view_ring(view), &home, resource->plural,
                    sf_object_key(object), verdict.reason);
    if (sf_shard_is_running(home.state))
        return;
    strays->found += verdict.stray;
    strays->pinned += verdict.reason == SF_REASON_PINNED;
}

/* A search never holds back: the last page may have the only objects of some tenant. */
static bool before_page(void *user)
{
    struct sf_strays *strays = user;
    if (strays->found > sf_max(strays->count, 0)) /* a long search shows as it goes */
        publish(strays);
    return true;
}

static void publish_remnants(struct sf_strays *strays)
{
    strays->remnants = strays->found_remnants;
    if (strays->remnants.leaving > 0) /* a handoff to such a shard may end with no event */
        sf_rounds_want(&strays->rounds, sf_now_ms() + RECOUNT_MS);
    strays->options->counted(strays->options->user);
}

static void on_scanned(void *user, const char *error)
{
    struct sf_strays *strays = user;
    const char *ring = sf_view_ring(strays->options->view)->name;
    if (!sf_same(error, strays->error))
        strays->options->counted(strays->options->user);
    free(strays->error);
    strays->error = sf_strdup(error);
    if (error) {
        SF_WARN("cannot list the objects that have no shard", "ring", ring, "error", error);
        sf_strays_retry(strays);
    } else if (strays->pinned && strays->count != strays->found) {
        SF_WARN("objects are pinned to shards that are down, and stay there", "ring", ring,
                "objects", sf_decimal(strays->pinned).text);
    }
    if (!error || strays->found > 0)
        publish(strays);
    if (!error && !sf_view_problem(strays->options->view) &&
        sf_view_ring(strays->options->view)->pool.shards)
        publish_remnants(strays);
    sf_strays_resume(strays);
}

static void forget_names(struct sf_strays *strays)
{
    free((void *)strays->named);
    strays->named = NULL;
    strays->named_count = 0;
    sf_arena_clear(&strays->arena);
}

static void add_lists(struct sf_strays *strays, const char *selector)
{
    for (size_t i = 0; i < strays->watch_count; i++)
        sf_scan_add(&strays->scan, strays->watches[i]->resource, selector);
}

static void add_leaderless_lists(struct sf_strays *strays, const struct sf_roster *roster)
{
    const char *key = roster->ring->label_key;
    struct sf_buf names = {0};
    for (size_t i = 0; i < roster->count; i++) {
        if (sf_shard_awaits_leader(roster->shards[i].state))
            sf_buf_printf(&names, ",%s", roster->shards[i].name);
    }
    if (names.size)
        add_lists(strays, sf_arena_format(&strays->arena, "%s in (%s)", key, names.data + 1));
    if (sf_shard_awaits_leader(sf_roster_find(roster, "").state))
        add_lists(strays, sf_arena_format(&strays->arena, "!%s", key));
    sf_buf_free(&names);
}

static void begin_search(void *user)
{
    struct sf_strays *strays = user;
    const struct sf_roster *roster = sf_view_roster(strays->options->view);
    sf_rounds_begin(&strays->rounds);
    forget_names(strays);
    strays->found = strays->pinned = 0;
    strays->found_remnants = (struct sf_remnants){sf_generation(roster->ring->object)};
    strays->rescued_before = sf_move_queue_rescued(strays->options->queue);

    /* An object on its way to a dead shard names it too, which matters if we might delete that
     * shard's Lease; and likewise if we might retire it. These go first, so that one which arrives
     * between two lists is in one. */
    const struct sf_ring_pool *pool = &roster->ring->pool;
    if (sf_held_leases_checkpoint(strays->options->held_leases) > 0 ||
        sf_pool_extent(pool) > pool->shards)
        add_lists(strays, roster->ring->drain_key);
    strays->first_stray_list = strays->scan.list_count;
    add_lists(strays, strays->selector);
    strays->first_leaderless_list = strays->scan.list_count;
    if (sf_now_ms() >= strays->leaderless_ms + RESTART_MS)
        add_leaderless_lists(strays, roster);
    else
        sf_rounds_want(&strays->rounds, strays->leaderless_ms + RESTART_MS);
    if (sf_roster_count(roster, SF_SHARD_STOPPING)) /* its reconciles end with no event */
        sf_rounds_want(&strays->rounds, sf_now_ms() + RECOUNT_MS);
    sf_strays_resume(strays);
}

void sf_strays_resume(struct sf_strays *strays)
{
    const struct sf_move_queue *queue = strays->options->queue;
    sf_scan_resume(&strays->scan);
    if (!strays->rounds.running || sf_scan_is_running(&strays->scan) ||
        sf_move_queue_is_busy(queue, SF_FOUND_AS_STRAY))
        return;
    tidy_leases(strays);
    if (sf_move_queue_rescued(queue) > strays->rescued_before)
        sf_rounds_progress(&strays->rounds);
    sf_rounds_end(&strays->rounds, sf_now_ms());
    sf_timer_at(&strays->timer, sf_rounds_next_ms(&strays->rounds));
}

void sf_strays_look(struct sf_strays *strays)
{
    look_within(strays, 0);
}

void sf_strays_retry(struct sf_strays *strays)
{
    sf_rounds_retry(&strays->rounds, sf_now_ms());
    sf_timer_at(&strays->timer, sf_rounds_next_ms(&strays->rounds));
}

void sf_strays_namespace_seen(struct sf_strays *strays)
{
    if (strays->awaits_namespace)
        sf_strays_look(strays);
    strays->awaits_namespace = false;
}

int64_t sf_strays_count(const struct sf_strays *strays)
{
    return strays->count;
}

const char *sf_strays_error(const struct sf_strays *strays)
{
    return strays->error;
}

const struct sf_remnants *sf_strays_remnants(const struct sf_strays *strays)
{
    return &strays->remnants;
}

/* The watches */

/* True if the object has left a shard past the pool's size, or come to one that was empty. */
static bool changes_remnants(const struct sf_strays *strays, const struct sf_change *change)
{
    const struct sf_ring *ring = sf_view_ring(strays->options->view);
    struct sf_marks marks = sf_object_marks(ring, change->after ? change->after : change->before);
    return sf_pool_has_shed(&ring->pool, marks.shard) &&
           (!change->after || !strays->remnants.named[sf_pool_index(marks.shard)]);
}

static bool needs_search(struct sf_strays *strays, const struct sf_resource *resource,
                         const sf_object *object)
{
    const struct sf_finder_options *options = strays->options;
    struct sf_marks marks = sf_object_marks(sf_view_ring(options->view), object);
    struct sf_verdict verdict;
    if (!marks.shard[0]) {
        verdict = consider(strays, SF_FOUND_BY_WATCH, resource, object);
        return verdict.stray && verdict.action == SF_ACTION_NONE;
    }
    sf_move_queue_refresh(options->queue, object);
    return !sf_move_queue_judge(options->queue, resource, object, &marks, &verdict) ||
           verdict.stray || verdict.action != SF_ACTION_NONE;
}

static void on_event(void *user, const struct sf_change *change)
{
    struct watch *watch = user;
    struct sf_strays *strays = watch->strays;
    if (change->initial) {
        watch->began_empty = false;
        return;
    }
    if (change->after ? needs_search(strays, watch->resource, change->after)
                      : strays->count > 0 || strays->found > 0)
        look_within(strays, QUIET_MS);
    else if (changes_remnants(strays, change)) /* the more there are, the less haste */
        look_within(strays, QUIET_MS + strays->remnants.leaving * HANDOFF_MS);
}

static void on_synced(void *user)
{
    struct watch *watch = user;
    if (!watch->began_empty)
        sf_strays_look(watch->strays);
    watch->began_empty = false; /* a later list may have missed a deletion */
}

static void stop_watching(struct sf_strays *strays)
{
    for (size_t i = 0; i < strays->watch_count; i++) {
        sf_informer_free(strays->watches[i]->informer);
        free(strays->watches[i]);
    }
    free((void *)strays->watches);
    strays->watches = NULL;
    strays->watch_count = 0;
}

static void watch_resource(struct sf_strays *strays, const struct sf_resource *resource)
{
    struct watch *watch = SF_NEW(struct watch);
    struct sf_informer_options options = {
        .resource = resource,
        .label_selector = strays->selector,
        .metadata_only = true,
        .uncached = true,
        .changed = on_event,
        .synced = on_synced,
        .user = watch,
    };
    *watch =
        (struct watch){strays, resource, sf_informer_start(strays->options->kube, &options), true};
    SF_PUSH(strays->watches, strays->watch_count, watch);
}

/* "" if no shard keeps its objects, which selects everything. */
static char *make_selector(const struct sf_roster *roster)
{
    struct sf_buf selector = {0};
    for (size_t i = 0; i < roster->count; i++) {
        if (!keeps_objects(roster->ring, &roster->shards[i]))
            continue;
        if (selector.size)
            sf_buf_add_char(&selector, ',');
        else
            sf_buf_printf(&selector, "%s notin (", roster->ring->label_key);
        sf_buf_add_text(&selector, roster->shards[i].name);
    }
    if (selector.size)
        sf_buf_add_char(&selector, ')');
    return sf_buf_take(&selector);
}

static bool watches_are_current(const struct sf_strays *strays)
{
    const struct sf_view *view = strays->options->view;
    const struct sf_ring *ring = sf_view_ring(view);
    size_t count = 0;
    for (size_t i = 0; i < ring->resource_count; i++) {
        const struct sf_resource *resource = sf_view_resource(view, &ring->resources[i]);
        if (resource &&
            (count == strays->watch_count || strays->watches[count++]->resource != resource))
            return false;
    }
    return count == strays->watch_count;
}

static bool any_awaits_leader(const struct sf_roster *roster)
{
    return sf_roster_count(roster, SF_SHARD_STOPPING) ||
           sf_roster_count(roster, SF_SHARD_WAITING) ||
           sf_shard_awaits_leader(sf_roster_find(roster, "").state);
}

static bool any_is_down(const struct sf_roster *roster)
{
    return sf_roster_count(roster, SF_SHARD_DOWN) ||
           sf_roster_count(roster, SF_SHARD_FAILING_OVER) ||
           (roster->unsharded && !sf_shard_is_running(roster->unsharded->state));
}

void sf_strays_rewatch(struct sf_strays *strays, bool only_shards)
{
    const struct sf_view *view = strays->options->view;
    char *selector = make_selector(sf_view_roster(view));
    bool unchanged = sf_same(selector, strays->selector) && watches_are_current(strays);
    free(strays->selector);
    strays->selector = selector;
    if (!any_awaits_leader(sf_view_roster(view)))
        strays->leaderless_ms = SF_NEVER;
    else if (strays->leaderless_ms == SF_NEVER)
        strays->leaderless_ms = sf_now_ms();

    /* The search under way is listing the wrong objects, or must not keep the next one waiting. */
    if (strays->rounds.running && (!unchanged || !sf_scan_is_running(&strays->scan))) {
        sf_scan_stop(&strays->scan);
        sf_rounds_end(&strays->rounds, sf_now_ms());
    }
    /* When a shard has merely come or stopped, the server has better things to do than a list. */
    bool can_wait = only_shards && strays->count == 0 && !any_is_down(sf_view_roster(view));
    look_within(strays, can_wait ? RESTART_MS : 0);
    if (unchanged)
        return;

    stop_watching(strays);
    const struct sf_ring *ring = sf_view_ring(view);
    for (size_t i = 0; i < ring->resource_count; i++) {
        const struct sf_resource *resource = sf_view_resource(view, &ring->resources[i]);
        if (resource)
            watch_resource(strays, resource);
    }
}

struct sf_strays *sf_strays_new(const struct sf_finder_options *options)
{
    struct sf_strays *strays = SF_NEW(struct sf_strays);
    *strays = (struct sf_strays){
        .options = options,
        .count = -1,
        .leaderless_ms = SF_NEVER,
        .rounds = SF_ROUNDS_INIT,
        .scan = {options->kube, on_listed, before_page, on_scanned, strays},
    };
    sf_timer_init(&strays->timer, sf_kube_loop(options->kube), begin_search, strays);
    return strays;
}

void sf_strays_free(struct sf_strays *strays)
{
    stop_watching(strays);
    sf_scan_stop(&strays->scan);
    sf_timer_stop(&strays->timer);
    forget_names(strays);
    free(strays->selector);
    free(strays->error);
    free(strays);
}
