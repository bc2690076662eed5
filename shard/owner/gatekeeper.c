#include "shard/owner/gatekeeper.h"

#include "base/flags.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/metrics.h"
#include "base/text.h"
#include "kube/informer.h"
#include "kube/object.h"
#include "shard/owner/coverage.h"
#include "shard/owner/mover.h"
#include "shard/owner/relabel.h"
#include "shard/ring/report.h"

static const struct sf_metric oldest_handoff = {
    .name = "shardfleet_handoff_oldest_seconds",
    .type = SF_GAUGE,
    .help = "How long the oldest unfinished handoff from this shard has been under way.",
    .labels = {"ring", "shard"},
};

static const struct sf_metric given_up_total = {
    .name = "shardfleet_handoffs_given_up_total",
    .type = SF_COUNTER,
    .help = "Handoffs from this shard that could not finish, and whose objects it kept.",
    .labels = {"ring", "shard"},
};

static const struct sf_metric declined_total = {
    .name = "shardfleet_handoffs_declined_total",
    .type = SF_COUNTER,
    .help = "Load moves from this shard that it declined, as their objects had begun to run.",
    .labels = {"ring", "shard"},
};

/* One main resource. */
struct resource_gate {
    struct sf_gatekeeper *keeper;
    const struct sf_resource *resource;
    struct sf_gate *gate;
    struct sf_timer advance;
    struct resource_gate *next;
};

/* A move under way. */
struct pending_move {
    struct resource_gate *gated;
    struct sf_transfer *transfer;
    char *target;
    char *error; /* for which it is given up */
    bool declines;
    char key[];
};

struct sf_gatekeeper {
    struct sf_gatekeeper_options options;
    struct resource_gate *gates;
    enum sf_term_state term;
    sf_value kept;

    /* In a ring. */
    struct sf_view *view;
    struct sf_view_listener listener;
    struct sf_mover *mover;
    bool awaits_namespace; /* a gate was closed for want of one */
    struct sf_timer check_coverage;
    struct sf_timer recheck;
    struct sf_subject subject; /* holds the tenant that was last asked for */
    struct sf_series *oldest;
    struct sf_series *given_up;
    struct sf_series *declined;
};

static struct resource_gate *gate_of(const struct sf_gatekeeper *keeper,
                                     const struct sf_resource *resource)
{
    struct resource_gate *gated;
    LL_SEARCH_SCALAR(keeper->gates, gated, resource, resource);
    return gated;
}

/* Its command, and not its work's caches, has the children. */
static bool is_wrapped(const struct sf_gatekeeper *keeper)
{
    return keeper->view && keeper->options.territory.self->wrapped;
}

static void advance(void *user)
{
    struct resource_gate *gated = user;
    sf_timer_at(&gated->advance, sf_gate_advance(gated->gate, sf_now_ms()));
}

/* Not at once, so that a burst of changes is seen whole, and none is half delivered. But before any
 * work starts, so that the drain label itself does not cause a reconcile for the move to wait on.
 */
static void advance_soon(struct resource_gate *gated)
{
    sf_timer_next(&gated->advance);
}

/* A gate's effects */

static const sf_object *cached(const struct resource_gate *gated, const char *key)
{
    const struct sf_work *work = gated->keeper->options.work;
    return sf_informer_get(work->cache(work->user, gated->resource), key);
}

static bool is_busy(void *user, const char *key)
{
    const struct resource_gate *gated = user;
    const struct sf_work *work = gated->keeper->options.work;
    return work->is_busy(work->user, gated->resource, key);
}

static const char *tenant_of_key(void *user, const char *key)
{
    const struct resource_gate *gated = user;
    const sf_object *object = cached(gated, key);
    const char *tenant = object ? sf_gatekeeper_tenant(gated->keeper, gated->resource, object) : "";
    sf_object_unref(object);
    return tenant;
}

static void on_opened(void *user, const char *key)
{
    const struct resource_gate *gated = user;
    const struct sf_work *work = gated->keeper->options.work;
    work->recheck(work->user, gated->resource, key);
}

static void on_read(void *user)
{
    struct resource_gate *gated = user;
    sf_gate_has_read(gated->gate);
    advance(gated);
}

static void read_caches(void *user, bool all_caches)
{
    struct resource_gate *gated = user;
    const struct sf_work *work = gated->keeper->options.work;
    work->confirm(work->user, all_caches ? NULL : gated->resource, on_read, gated);
}

static bool may_move(void *user)
{
    const struct sf_gatekeeper *keeper = user;
    return keeper->term == SF_TERM_LEADING && keeper->options.in_term(keeper->options.user);
}

static bool may_write(void *user)
{
    const struct pending_move *move = user;
    return may_move(move->gated->keeper);
}

static void call_off(void *user, void *handle)
{
    (void)user;
    struct pending_move *move = handle;
    sf_transfer_cancel(move->transfer);
    free(move->target);
    free(move->error);
    free(move);
}

static void tell_of_giving_up(const struct resource_gate *gated, const char *key,
                              const char *target, const char *error)
{
    const struct sf_gatekeeper *keeper = gated->keeper;
    const struct sf_work *work = keeper->options.work;
    SF_WARN("handoff given up", "resource", gated->resource->plural, "object", key, "to", target,
            "error", error);
    sf_series_add(keeper->given_up, 1);
    char *message = sf_format("it stays on shard %s, as it could not be handed to %s: %s",
                              keeper->options.territory.self->name, target, error);
    work->warn(work->user, gated->resource, key, "HandoffGivenUp", message);
    free(message);
}

static void on_transferred(void *user, const struct sf_transfer_outcome *outcome)
{
    struct pending_move *move = user;
    struct resource_gate *gated = move->gated;
    sf_status status = outcome->status;
    bool expected = status == SF_ECONFLICT || status == SF_ENOTFOUND || status == SF_ECANCELLED;
    /* Its drain label stays, so the cache will not show that it was given up. */
    bool given_up_unseen = outcome->move.step == SF_MOVE_RESTORED && !move->declines;
    if (status != SF_OK)
        SF_LOG(expected ? SF_LOG_DEBUG : SF_LOG_WARN, "handoff will be tried again", "resource",
               gated->resource->plural, "object", move->key, "error", outcome->message);
    else if (given_up_unseen)
        tell_of_giving_up(gated, move->key, move->target, move->error);
    sf_gate_moved(gated->gate, move->key, &outcome->move, outcome->message, sf_now_ms());
    move->transfer = NULL;
    call_off(gated, move);
    advance_soon(gated);
}

static void *start_move(void *user, const char *key, const struct sf_move_order *order)
{
    struct resource_gate *gated = user;
    const sf_object *object = cached(gated, key);
    struct sf_marks marks = sf_object_marks(sf_view_ring(gated->keeper->view), object);
    struct pending_move *move = SF_NEW_NAMED(struct pending_move, key, key);
    move->gated = gated;
    move->target = sf_strdup(marks.drain);
    move->declines = order->declines;
    if (order->gives_up || order->declines)
        move->error = sf_strdup(order->declines ? "it has begun to run" : order->error);
    struct sf_transfer_request request = {
        .resource = gated->resource,
        .object = object,
        .target = marks.drain,
        .permitted = may_write,
        .done = on_transferred,
        .user = move,
        .exclusive = order->exclusive,
        .is_quiet = order->is_quiet,
        .is_retry = order->is_retry,
        .cache_has_children = order->cache_has_children && !is_wrapped(gated->keeper),
        .give_up = move->error,
        .moved_children = order->moved_children,
        .declines = order->declines,
    };
    move->transfer = sf_transfer_start(gated->keeper->mover, &request);
    sf_object_unref(object);
    return move;
}

static const struct sf_gate_effects effects = {is_busy,     tenant_of_key, on_opened,
                                               read_caches, start_move,    call_off};

/* The overseer's part */

const char *sf_gatekeeper_tenant(struct sf_gatekeeper *keeper, const struct sf_resource *main,
                                 const sf_object *object)
{
    const struct sf_territory *territory = &keeper->options.territory;
    if (!keeper->view)
        return territory->tenant ? territory->tenant(territory->user, main, object)
                                 : sf_namespace(object);
    sf_view_subject(keeper->view, main, object, &keeper->subject);
    return keeper->subject.tenant;
}

static bool has_dedicated_shards(const struct sf_gatekeeper *keeper)
{
    const struct sf_ring *ring = sf_view_ring(keeper->view);
    for (size_t i = 0; i < ring->shard_count; i++) {
        if (ring->shards[i].tenant_count)
            return true;
    }
    return keeper->options.territory.self->dedicated;
}

static bool ring_allows(struct sf_gatekeeper *keeper, const struct sf_resource *main,
                        const sf_object *object)
{
    const struct sf_ring *ring = sf_view_ring(keeper->view);
    /* A refused ring's labels are another ring's, whose handoffs we would not see. */
    if (ring->refused)
        return false;
    if (!has_dedicated_shards(keeper))
        return true;

    struct sf_subject subject;
    if (!sf_view_subject(keeper->view, main, object, &subject)) {
        keeper->awaits_namespace = true;
        return false;
    }
    bool accepted = (!subject.tenant[0] && sf_follows_an_owner(keeper->options.work, object)) ||
                    sf_shard_accepts(ring, keeper->options.territory.self, &subject);
    if (!accepted && keeper->term == SF_TERM_LEADING)
        SF_WARN("refusing an object, as the ring does not give this shard its tenant", "resource",
                main->plural, "object", sf_object_key(object), "tenant", subject.tenant);
    return accepted;
}

bool sf_gatekeeper_is_open(struct sf_gatekeeper *keeper, const struct sf_resource *main,
                           const sf_object *object)
{
    return sf_gate_is_open(gate_of(keeper, main)->gate, sf_object_key(object)) &&
           (!keeper->view || ring_allows(keeper, main, object));
}

static bool was_moved(sf_value managed_fields)
{
    SF_EACH (entry, managed_fields) {
        if (sf_string_is(sf_member(entry.value, "manager"), SF_MOVE_MANAGER))
            return true;
    }
    return false;
}

void sf_gatekeeper_changed(struct sf_gatekeeper *keeper, const struct sf_resource *main,
                           const struct sf_change *change)
{
    if (!keeper->view)
        return;
    const struct sf_ring *ring = sf_view_ring(keeper->view);
    struct resource_gate *gated = gate_of(keeper, main);
    const char *key = sf_object_key(change->after ? change->after : change->before);
    struct sf_marks before =
        change->before ? sf_object_marks(ring, change->before) : (struct sf_marks){0};
    struct sf_marks after =
        change->after ? sf_object_marks(ring, change->after) : (struct sf_marks){0};
    struct sf_gate_news news = {
        .before = change->before ? &before : NULL,
        .after = change->after ? &after : NULL,
        .listed = !sf_is_set(change->managed_fields),
        .moved = !change->before && was_moved(change->managed_fields),
    };
    if (sf_gate_see(gated->gate, key, &news, sf_now_ms()))
        advance_soon(gated);
    const struct pending_move *move = sf_gate_move_of(gated->gate, key);
    if (move && change->after)
        sf_transfer_refresh(move->transfer, change->after);

    if (!before.drain[0] || after.drain[0] || keeper->term != SF_TERM_LEADING)
        return;
    struct sf_arena arena = {0};
    struct sf_given_up note;
    if (sf_marks_hidden(&before))
        SF_LOG(change->after ? SF_LOG_INFO : SF_LOG_DEBUG, "taken in", "resource", main->plural,
               "object", key);
    else if (!change->after)
        SF_INFO("handed over", "resource", main->plural, "object", key, "to", before.drain);
    else if (sf_given_up_of(ring, change->after, &arena, &note))
        tell_of_giving_up(gated, key, before.drain, note.error);
    else if (sf_marks_for_load(&before))
        sf_series_add(keeper->declined, 1);
    sf_arena_clear(&arena);
}

void sf_gatekeeper_in_doubt(struct sf_gatekeeper *keeper, const struct sf_resource *main,
                            const char *key)
{
    if (keeper->view)
        sf_gate_doubt(gate_of(keeper, main)->gate, key, sf_now_ms());
}

void sf_gatekeeper_progressed(struct sf_gatekeeper *keeper)
{
    for (struct resource_gate *gated = keeper->gates; gated; gated = gated->next) {
        if (sf_gate_has_handoffs(gated->gate))
            advance_soon(gated);
    }
}

void sf_gatekeeper_follow_term(struct sf_gatekeeper *keeper, enum sf_term_state state)
{
    keeper->term = state;
    for (struct resource_gate *gated = keeper->gates; gated; gated = gated->next) {
        sf_gate_follow_term(gated->gate, state);
        advance_soon(gated);
    }
}

/* The keys of that resource that predecessors keep. They belong to `arena`. */
static struct sf_strings kept_keys(const struct sf_gatekeeper *keeper,
                                   const struct sf_resource *resource, struct sf_arena *arena)
{
    struct sf_strings keys = {sf_arena_alloc(arena, sf_count(keeper->kept) + 1, sizeof(char *))};
    SF_EACH (entry, keeper->kept) {
        const char *name = sf_json_string(arena, entry.value);
        const char *key = name ? sf_key_in(name, resource) : NULL;
        if (key)
            keys.items[keys.count++] = key;
    }
    return keys;
}

void sf_gatekeeper_set_kept(struct sf_gatekeeper *keeper, sf_value names)
{
    sf_json_free(&keeper->kept);
    keeper->kept = sf_json_clone(names);
    struct sf_arena arena = {0};
    for (struct resource_gate *gated = keeper->gates; gated; gated = gated->next) {
        struct sf_strings keys = kept_keys(keeper, gated->resource, &arena);
        sf_gate_set_kept(gated->gate, keys.items, keys.count);
        advance_soon(gated);
    }
    sf_arena_clear(&arena);
}

struct sf_cache_health sf_gatekeeper_check_caches(const struct sf_gatekeeper *keeper)
{
    return keeper->view && has_dedicated_shards(keeper) ? sf_view_check_namespaces(keeper->view)
                                                        : (struct sf_cache_health){0};
}

const struct sf_gate *sf_gatekeeper_gate(const struct sf_gatekeeper *keeper,
                                         const struct sf_resource *main)
{
    return gate_of(keeper, main)->gate;
}

/* The ring */

static void check_coverage(void *user)
{
    const struct sf_gatekeeper *keeper = user;
    struct sf_error err;
    if (sf_check_coverage(keeper->options.work, sf_view_ring(keeper->view), &err) != SF_OK)
        keeper->options.failed(keeper->options.user, &err);
}

static void recheck_all(void *user)
{
    struct sf_gatekeeper *keeper = user;
    keeper->awaits_namespace = false;
    for (struct resource_gate *gated = keeper->gates; gated; gated = gated->next)
        on_opened(gated, NULL);
}

static void on_view_changed(void *user, enum sf_view_change change)
{
    struct sf_gatekeeper *keeper = user;
    if (change == SF_VIEW_RING)
        check_coverage(keeper);
    if (change == SF_VIEW_RING || change == SF_VIEW_TENANTS ||
        (change == SF_VIEW_NAMESPACE && keeper->awaits_namespace))
        sf_timer_after(&keeper->recheck, 0);
}

static void find_oldest(void *user, const struct sf_departure *departure)
{
    int64_t *since_ms = user;
    *since_ms = sf_min(*since_ms, departure->handoff->since_ms);
}

static void measure(void *user)
{
    const struct sf_gatekeeper *keeper = user;
    int64_t now_ms = sf_now_ms();
    int64_t since_ms = now_ms;
    for (const struct resource_gate *gated = keeper->gates; gated; gated = gated->next)
        sf_gate_survey(gated->gate, now_ms, find_oldest, &since_ms);
    sf_series_set(keeper->oldest, (double)(now_ms - since_ms) / 1000);
}

static const struct sf_resource *owned(void *user, const struct sf_resource *main, size_t index)
{
    const struct sf_work *work = ((const struct sf_gatekeeper *)user)->options.work;
    return work->resource(work->user, main, index);
}

static struct sf_informer *cache_of(void *user, const struct sf_resource *resource)
{
    const struct sf_work *work = ((const struct sf_gatekeeper *)user)->options.work;
    return work->cache(work->user, resource);
}

/* A predecessor may run a controller that this replica lacks. */
static bool has_controller(void *user, const struct sf_resource *resource)
{
    const struct sf_gatekeeper *keeper = user;
    struct sf_arena arena = {0};
    bool kept = kept_keys(keeper, resource, &arena).count;
    sf_arena_clear(&arena);
    return kept || sf_works_on(keeper->options.work, resource->group, resource->plural);
}

static void enter_ring(struct sf_gatekeeper *keeper)
{
    struct sf_kube *kube = keeper->options.kube;
    const char *ring = sf_view_ring(keeper->view)->name;
    const char *shard = keeper->options.territory.self->name;
    keeper->mover = sf_mover_new(&(struct sf_mover_options){kube, keeper->view, owned, keeper,
                                                            has_controller, may_move, cache_of});
    keeper->oldest = SF_SERIES(&oldest_handoff, ring, shard);
    keeper->given_up = SF_SERIES(&given_up_total, ring, shard);
    keeper->declined = SF_SERIES(&declined_total, ring, shard);
    sf_metrics_add_collector(measure, keeper);
    keeper->listener = (struct sf_view_listener){on_view_changed, keeper};
    sf_view_listen(keeper->view, &keeper->listener);
    sf_timer_init(&keeper->recheck, sf_kube_loop(kube), recheck_all, keeper);
    sf_timer_init(&keeper->check_coverage, sf_kube_loop(kube), check_coverage, keeper);
    sf_timer_next(&keeper->check_coverage);
}

static void leave_ring(struct sf_gatekeeper *keeper)
{
    sf_metrics_remove_collector(measure, keeper);
    sf_series_remove(keeper->oldest);
    sf_series_remove(keeper->given_up);
    sf_series_remove(keeper->declined);
    sf_view_unlisten(keeper->view, &keeper->listener);
    sf_timer_stop(&keeper->recheck);
    sf_timer_stop(&keeper->check_coverage);
    sf_mover_free(keeper->mover);
}

/* Life */

struct sf_gatekeeper *sf_gatekeeper_new(const struct sf_gatekeeper_options *options)
{
    struct sf_gatekeeper *keeper = SF_NEW(struct sf_gatekeeper);
    keeper->options = *options;
    keeper->view = options->territory.view;
    const struct sf_resource *main;
    for (size_t i = 0; (main = owned(keeper, NULL, i)); i++) {
        struct resource_gate *gated = SF_NEW(struct resource_gate);
        *gated = (struct resource_gate){keeper, main};
        gated->gate =
            sf_gate_new(&(struct sf_gate_options){&effects, gated, owned(keeper, main, 0) != NULL,
                                                  options->lease_duration_ms, is_wrapped(keeper)});
        sf_timer_init(&gated->advance, sf_kube_loop(options->kube), advance, gated);
        LL_APPEND(keeper->gates, gated);
    }
    if (keeper->view)
        enter_ring(keeper);
    return keeper;
}

void sf_gatekeeper_free(struct sf_gatekeeper *keeper)
{
    struct resource_gate *gated, *next;
    LL_FOREACH_SAFE (keeper->gates, gated, next) {
        sf_timer_stop(&gated->advance);
        sf_gate_free(gated->gate);
        free(gated);
    }
    if (keeper->view)
        leave_ring(keeper);
    sf_json_free(&keeper->kept);
    free(keeper);
}
