#include "shard/owner/gatekeeper.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/metrics.h"
#include "base/text.h"
#include "kube/object.h"
#include "shard/owner/handoff.h"
#include "shard/owner/mover.h"
#include "shard/owner/relabel.h"
#include "shard/replica/coverage.h"

static const struct sf_metric oldest_handoff = {
    .name = "shardfleet_handoff_oldest_seconds",
    .type = SF_GAUGE,
    .help = "How long the oldest unfinished handoff from this shard has been under way.",
    .labels = {"ring", "shard"},
};

/* An object that is arriving or leaving. The others need no record. */
struct pending_handoff {
    struct gated_resource *gated;
    char *key;
    struct sf_handoff handoff;
    struct sf_transfer *transfer;
    struct sf_timer retry;
    UT_hash_handle hh;
};

/* One main resource. */
struct gated_resource {
    struct sf_gatekeeper *keeper;
    const struct sf_resource *resource;
    struct sf_resource_gate gate;
    struct pending_handoff *handoffs;
    struct gated_resource *next;
};

struct sf_gatekeeper {
    const struct sf_member_options *options;
    struct sf_view *view;
    const struct sf_shard *self;
    struct sf_view_listener listener;
    struct sf_mover *mover;
    struct gated_resource *resources;
    enum sf_standing standing;
    bool coverage_checked;
    bool awaits_namespace; /* a gate was closed for want of one */
    struct sf_timer recheck;
    struct sf_subject subject; /* holds the tenant that was last asked for */
    struct sf_series *oldest;
};

static void step(struct pending_handoff *pending);

static struct gated_resource *gated_resource_of(struct sf_gatekeeper *keeper,
                                                const struct sf_resource *resource)
{
    struct gated_resource *gated;
    LL_SEARCH_SCALAR(keeper->resources, gated, resource, resource);
    if (gated)
        return gated;
    gated = SF_NEW(struct gated_resource);
    *gated = (struct gated_resource){.keeper = keeper, .resource = resource};
    gated->gate.standing = keeper->standing;
    gated->gate.has_children = sf_manager_owned_resource(keeper->options->manager, resource, 0);
    LL_APPEND(keeper->resources, gated);
    return gated;
}

/* Pending handoffs */

static struct pending_handoff *find_pending(const struct gated_resource *gated, const char *key)
{
    struct pending_handoff *pending;
    HASH_FIND_STR(gated->handoffs, key, pending);
    return pending;
}

static void on_retry(void *user)
{
    step(user);
}

static struct pending_handoff *add_pending(struct gated_resource *gated, const char *key)
{
    struct pending_handoff *pending = SF_NEW(struct pending_handoff);
    *pending = (struct pending_handoff){.gated = gated, .key = sf_strdup(key)};
    sf_timer_init(&pending->retry, sf_kube_loop(gated->keeper->options->kube), on_retry, pending);
    HASH_ADD_KEYPTR(hh, gated->handoffs, pending->key, strlen(key), pending);
    return pending;
}

static void remove_pending(struct pending_handoff *pending)
{
    HASH_DEL(pending->gated->handoffs, pending);
    sf_transfer_cancel(pending->transfer);
    sf_timer_stop(&pending->retry);
    free(pending->key);
    free(pending);
}

static bool may_write(void *user)
{
    const struct pending_handoff *pending = user;
    return sf_manager_in_term(pending->gated->keeper->options->manager);
}

static void on_transferred(void *user, const struct sf_transfer_outcome *outcome)
{
    struct pending_handoff *pending = user;
    pending->transfer = NULL;
    sf_status status = outcome->status;
    bool expected = status == SF_ECONFLICT || status == SF_ENOTFOUND || status == SF_ECANCELLED;
    if (status != SF_OK)
        SF_LOG(expected ? SF_LOG_DEBUG : SF_LOG_WARN, "handoff will be tried again", "resource",
               pending->gated->resource->plural, "object", pending->key, "error", outcome->message);
    sf_handoff_moved(&pending->handoff, status == SF_OK, sf_now_ms());
    step(pending);
}

static void start_transfer(struct pending_handoff *pending)
{
    const struct gated_resource *gated = pending->gated;
    const struct sf_gatekeeper *keeper = gated->keeper;
    const sf_object *object =
        sf_informer_get(sf_manager_cache(keeper->options->manager, gated->resource), pending->key);
    struct sf_marks marks = {0};
    if (object)
        marks = sf_object_marks(sf_view_ring(keeper->view), object);
    struct sf_transfer_request request = {
        .resource = gated->resource,
        .object = object,
        .target = marks.drain,
        .permitted = may_write,
        .done = on_transferred,
        .user = pending,
    };
    if (marks.drain[0])
        pending->transfer = sf_transfer_start(keeper->mover, &request);
    else /* the cache has changed, and is about to say so */
        sf_handoff_moved(&pending->handoff, false, sf_now_ms());
    sf_object_unref(object);
}

static void step(struct pending_handoff *pending)
{
    struct gated_resource *gated = pending->gated;
    sf_manager *manager = gated->keeper->options->manager;
    bool busy = pending->handoff.state == SF_HANDOFF_WAITING &&
                sf_manager_is_busy(manager, gated->resource, pending->key);
    enum sf_handoff_action action =
        sf_handoff_step(&pending->handoff, &gated->gate, busy, sf_now_ms());

    if (action == SF_HANDOFF_MOVE || pending->handoff.state != SF_HANDOFF_MOVING) {
        sf_transfer_cancel(pending->transfer);
        pending->transfer = NULL;
    }
    if (action == SF_HANDOFF_MOVE)
        start_transfer(pending);
    else if (action == SF_HANDOFF_SLEEP)
        sf_timer_at(&pending->retry, pending->handoff.retry_ms);
    else if (action == SF_HANDOFF_OPEN)
        sf_manager_recheck(manager, gated->resource, pending->key);
    if (pending->handoff.state == SF_HANDOFF_NONE)
        remove_pending(pending);
}

static void on_children_confirmed(void *user);

static void read_children_if_wanted(struct gated_resource *gated)
{
    if (sf_resource_gate_begin_read(&gated->gate))
        sf_manager_confirm_children(gated->keeper->options->manager, gated->resource,
                                    on_children_confirmed, gated);
}

static void step_all(struct gated_resource *gated)
{
    struct pending_handoff *pending;
    struct pending_handoff *next;
    HASH_ITER (hh, gated->handoffs, pending, next)
        step(pending);
    read_children_if_wanted(gated);
}

static void on_children_confirmed(void *user)
{
    struct gated_resource *gated = user;
    bool for_all = sf_resource_gate_finish_read(&gated->gate);
    step_all(gated);
    if (for_all)
        sf_manager_recheck(gated->keeper->options->manager, gated->resource, NULL);
}

/* The partition */

static const char *tenant_of(void *user, const struct sf_resource *resource,
                             const sf_object *object)
{
    struct sf_gatekeeper *keeper = user;
    sf_view_subject(keeper->view, resource, object, &keeper->subject);
    return keeper->subject.tenant;
}

static bool has_dedicated_shards(const struct sf_gatekeeper *keeper)
{
    const struct sf_ring *ring = sf_view_ring(keeper->view);
    for (size_t i = 0; i < ring->shard_count; i++) {
        if (ring->shards[i].tenant_count)
            return true;
    }
    return keeper->self->dedicated;
}

static bool follows_an_owner(const struct sf_gatekeeper *keeper, const sf_object *object)
{
    const struct sf_resource *main;
    for (size_t i = 0; (main = sf_manager_main_resource(keeper->options->manager, i)); i++) {
        if (sf_reference_is_to(sf_controller_owner(object), main))
            return true;
    }
    return false;
}

static bool gate(void *user, const struct sf_resource *resource, const sf_object *object)
{
    struct sf_gatekeeper *keeper = user;
    const struct sf_ring *ring = sf_view_ring(keeper->view);
    const struct gated_resource *gated = gated_resource_of(keeper, resource);
    const struct pending_handoff *pending = find_pending(gated, sf_object_key(object));
    struct sf_marks marks = sf_object_marks(ring, object);
    /* A refused ring's labels are another ring's, whose handoffs we would not see. */
    if (ring->refused || !sf_handoff_gate(pending ? &pending->handoff : NULL, &gated->gate, &marks))
        return false;
    if (!has_dedicated_shards(keeper))
        return true;

    struct sf_subject subject;
    if (!sf_view_subject(keeper->view, resource, object, &subject)) {
        keeper->awaits_namespace = true;
        return false;
    }
    bool accepted = (!subject.tenant[0] && follows_an_owner(keeper, object)) ||
                    sf_shard_accepts(ring, keeper->self, &subject);
    if (!accepted && keeper->standing == SF_WORKING)
        SF_WARN("refusing an object, as the ring does not give this shard its tenant", "resource",
                resource->plural, "object", sf_object_key(object), "tenant", subject.tenant);
    return accepted;
}

static bool was_moved(sf_value managed_fields)
{
    SF_EACH (entry, managed_fields) {
        if (sf_string_is(sf_member(entry.value, "manager"), SF_MOVE_MANAGER))
            return true;
    }
    return false;
}

static void on_changed(void *user, const struct sf_resource *resource,
                       const struct sf_change *change)
{
    struct sf_gatekeeper *keeper = user;
    const struct sf_ring *ring = sf_view_ring(keeper->view);
    struct gated_resource *gated = gated_resource_of(keeper, resource);
    const char *key = sf_object_key(change->after ? change->after : change->before);
    struct sf_marks before =
        change->before ? sf_object_marks(ring, change->before) : (struct sf_marks){0};
    struct sf_marks after =
        change->after ? sf_object_marks(ring, change->after) : (struct sf_marks){0};
    struct sf_handoff_news news = {
        .before = change->before ? &before : NULL,
        .after = change->after ? &after : NULL,
        .listed = !sf_is_set(change->managed_fields),
        .moved = !change->before && was_moved(change->managed_fields),
    };
    if (before.drain[0] && !change->after && keeper->standing == SF_WORKING)
        SF_INFO("handed over", "resource", resource->plural, "object", key, "to", before.drain);

    struct pending_handoff *pending = find_pending(gated, key);
    struct sf_handoff handoff = pending ? pending->handoff : (struct sf_handoff){0};
    sf_handoff_observe(&handoff, &gated->gate, &news, sf_now_ms());
    if (!pending && handoff.state == SF_HANDOFF_NONE)
        return;
    if (!pending)
        pending = add_pending(gated, key);
    pending->handoff = handoff;
    if (pending->transfer && change->after)
        sf_transfer_refresh(pending->transfer, change->after);
    step(pending);
    read_children_if_wanted(gated);
}

static void check_coverage(struct sf_gatekeeper *keeper)
{
    const struct sf_member_options *options = keeper->options;
    if (keeper->coverage_checked || !sf_manager_main_resource(options->manager, 0))
        return;
    keeper->coverage_checked = true;
    struct sf_error err;
    if (sf_check_coverage(options->manager, sf_view_ring(keeper->view), &err) != SF_OK)
        options->failed(options->user, &err);
}

static void on_role_changed(void *user, enum sf_role role)
{
    struct sf_gatekeeper *keeper = user;
    check_coverage(keeper);
    keeper->standing = SF_STANDING_BY;
    if (role == SF_ROLE_CONFIRMING)
        keeper->standing = SF_CATCHING_UP;
    else if (role == SF_ROLE_LEADING)
        keeper->standing = SF_WORKING;

    struct gated_resource *gated;
    LL_FOREACH (keeper->resources, gated) {
        gated->gate.standing = keeper->standing;
        step_all(gated);
    }
}

static void on_settled(void *user, const struct sf_resource *resource, const char *key)
{
    struct pending_handoff *pending = find_pending(gated_resource_of(user, resource), key);
    if (pending)
        step(pending);
}

struct sf_partition sf_gatekeeper_partition(struct sf_gatekeeper *keeper)
{
    return (struct sf_partition){
        .tenant = tenant_of,
        .gate = gate,
        .changed = on_changed,
        .role_changed = on_role_changed,
        .settled = on_settled,
        .user = keeper,
    };
}

/* Life */

static void recheck_all(void *user)
{
    struct sf_gatekeeper *keeper = user;
    keeper->awaits_namespace = false;
    struct gated_resource *gated;
    LL_FOREACH (keeper->resources, gated)
        sf_manager_recheck(keeper->options->manager, gated->resource, NULL);
}

static void on_view_changed(void *user, enum sf_view_change change)
{
    struct sf_gatekeeper *keeper = user;
    if (change == SF_VIEW_RING) {
        keeper->coverage_checked = false;
        check_coverage(keeper);
    }
    if (change == SF_VIEW_RING || change == SF_VIEW_TENANTS ||
        (change == SF_VIEW_NAMESPACE && keeper->awaits_namespace))
        sf_timer_after(&keeper->recheck, 0);
}

static void measure(void *user)
{
    const struct sf_gatekeeper *keeper = user;
    int64_t now_ms = sf_now_ms();
    int64_t since_ms = now_ms;
    for (const struct gated_resource *gated = keeper->resources; gated; gated = gated->next) {
        for (const struct pending_handoff *each = gated->handoffs; each; each = each->hh.next) {
            if (each->handoff.state != SF_HANDOFF_ARRIVING)
                since_ms = sf_min(since_ms, each->handoff.since_ms);
        }
    }
    sf_series_set(keeper->oldest, (double)(now_ms - since_ms) / 1000);
}

static const struct sf_resource *owned(void *user, const struct sf_resource *main, size_t index)
{
    return sf_manager_owned_resource(user, main, index);
}

static bool has_controller(void *manager, const struct sf_resource *resource)
{
    return sf_has_controller(manager, resource);
}

static bool is_in_term(void *manager)
{
    return sf_manager_in_term(manager);
}

struct sf_gatekeeper *sf_gatekeeper_new(const struct sf_member_options *options,
                                        struct sf_view *view, const struct sf_shard *self)
{
    struct sf_mover_options mover = {options->kube,    view,           owned,
                                     options->manager, has_controller, is_in_term};
    struct sf_gatekeeper *keeper = SF_NEW(struct sf_gatekeeper);
    *keeper = (struct sf_gatekeeper){
        .options = options,
        .view = view,
        .self = self,
        .listener = {on_view_changed, keeper},
        .mover = sf_mover_new(&mover),
        .oldest = SF_SERIES(&oldest_handoff, options->ring, self->name),
    };
    sf_timer_init(&keeper->recheck, sf_kube_loop(options->kube), recheck_all, keeper);
    sf_view_listen(view, &keeper->listener);
    sf_metrics_add_collector(measure, keeper);
    return keeper;
}

void sf_gatekeeper_free(struct sf_gatekeeper *keeper)
{
    if (!keeper)
        return;
    while (keeper->resources) {
        struct gated_resource *gated = keeper->resources;
        keeper->resources = gated->next;
        struct pending_handoff *pending, *next;
        HASH_ITER (hh, gated->handoffs, pending, next)
            remove_pending(pending);
        free(gated);
    }
    sf_metrics_remove_collector(measure, keeper);
    sf_series_remove(keeper->oldest);
    sf_view_unlisten(keeper->view, &keeper->listener);
    sf_timer_stop(&keeper->recheck);
    sf_mover_free(keeper->mover);
    free(keeper);
}
