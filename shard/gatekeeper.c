#include "shard/gatekeeper.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/metrics.h"
#include "base/text.h"
#include "kube/object.h"
#include "shard/coverage.h"
#include "shard/handoff.h"
#include "shard/mover.h"
#include "shard/relabel.h"

static const struct sf_metric oldest_handoff = {
    .name = "shardfleet_handoff_oldest_seconds",
    .type = SF_GAUGE,
    .help = "How long the oldest unfinished handoff from this shard has been under way.",
    .labels = {"ring", "shard"},
};

/* An object that is arriving or leaving. The others need no record. */
struct traveller {
    struct door *door;
    char *key;
    struct sf_handoff handoff;
    struct sf_transfer *transfer;
    struct sf_timer retry;
    UT_hash_handle hh;
};

/* One main resource. */
struct door {
    struct sf_gatekeeper *keeper;
    const struct sf_resource *resource;
    struct sf_doorway doorway;
    struct traveller *travellers;
    struct door *next;
};

struct sf_gatekeeper {
    const struct sf_member_options *options;
    struct sf_view *view;
    const struct sf_shard *self;
    struct sf_view_listener listener;
    struct sf_mover *mover;
    struct door *doors;
    enum sf_standing standing;
    bool coverage_checked;
    bool awaits_namespace; /* a gate was closed for want of one */
    struct sf_timer recheck;
    struct sf_subject subject; /* holds the tenant that was last asked for */
    struct sf_series *oldest;
};

static void step(struct traveller *traveller);

static struct door *door_of(struct sf_gatekeeper *keeper, const struct sf_resource *resource)
{
    struct door *door;
    LL_SEARCH_SCALAR(keeper->doors, door, resource, resource);
    if (door)
        return door;
    door = SF_NEW(struct door);
    *door = (struct door){.keeper = keeper, .resource = resource};
    door->doorway.standing = keeper->standing;
    door->doorway.has_children = sf_manager_owned_resource(keeper->options->manager, resource, 0);
    LL_APPEND(keeper->doors, door);
    return door;
}

/* Travellers */

static struct traveller *find_traveller(const struct door *door, const char *key)
{
    struct traveller *traveller;
    HASH_FIND_STR(door->travellers, key, traveller);
    return traveller;
}

static void on_retry(void *user)
{
    step(user);
}

static struct traveller *add_traveller(struct door *door, const char *key)
{
    struct traveller *traveller = SF_NEW(struct traveller);
    *traveller = (struct traveller){.door = door, .key = sf_strdup(key)};
    sf_timer_init(&traveller->retry, sf_kube_loop(door->keeper->options->kube), on_retry,
                  traveller);
    HASH_ADD_KEYPTR(hh, door->travellers, traveller->key, strlen(key), traveller);
    return traveller;
}

static void remove_traveller(struct traveller *traveller)
{
    HASH_DEL(traveller->door->travellers, traveller);
    sf_transfer_cancel(traveller->transfer);
    sf_timer_stop(&traveller->retry);
    free(traveller->key);
    free(traveller);
}

static bool may_write(void *user)
{
    const struct traveller *traveller = user;
    return sf_manager_in_term(traveller->door->keeper->options->manager);
}

static void on_transferred(void *user, const struct sf_transfer_outcome *outcome)
{
    struct traveller *traveller = user;
    traveller->transfer = NULL;
    sf_status status = outcome->status;
    bool expected = status == SF_ECONFLICT || status == SF_ENOTFOUND || status == SF_ECANCELLED;
    if (status != SF_OK)
        SF_LOG(expected ? SF_LOG_DEBUG : SF_LOG_WARN, "handoff will be tried again", "resource",
               traveller->door->resource->plural, "object", traveller->key, "error",
               outcome->message);
    sf_handoff_moved(&traveller->handoff, status == SF_OK, sf_now_ms());
    step(traveller);
}

static void start_transfer(struct traveller *traveller)
{
    const struct door *door = traveller->door;
    const struct sf_gatekeeper *keeper = door->keeper;
    const sf_object *object =
        sf_informer_get(sf_manager_cache(keeper->options->manager, door->resource), traveller->key);
    struct sf_marks marks = {0};
    if (object)
        marks = sf_object_marks(sf_view_ring(keeper->view), object);
    struct sf_transfer_request request = {
        .resource = door->resource,
        .object = object,
        .target = marks.drain,
        .permitted = may_write,
        .done = on_transferred,
        .user = traveller,
    };
    if (marks.drain[0])
        traveller->transfer = sf_transfer_start(keeper->mover, &request);
    else /* the cache has changed, and is about to say so */
        sf_handoff_moved(&traveller->handoff, false, sf_now_ms());
    sf_object_unref(object);
}

static void step(struct traveller *traveller)
{
    struct door *door = traveller->door;
    sf_manager *manager = door->keeper->options->manager;
    bool busy = traveller->handoff.state == SF_HANDOFF_WAITING &&
                sf_manager_is_busy(manager, door->resource, traveller->key);
    enum sf_handoff_action action =
        sf_handoff_step(&traveller->handoff, &door->doorway, busy, sf_now_ms());

    if (action == SF_HANDOFF_MOVE || traveller->handoff.state != SF_HANDOFF_MOVING) {
        sf_transfer_cancel(traveller->transfer);
        traveller->transfer = NULL;
    }
    if (action == SF_HANDOFF_MOVE)
        start_transfer(traveller);
    else if (action == SF_HANDOFF_SLEEP)
        sf_timer_at(&traveller->retry, traveller->handoff.retry_ms);
    else if (action == SF_HANDOFF_OPEN)
        sf_manager_recheck(manager, door->resource, traveller->key);
    if (traveller->handoff.state == SF_HANDOFF_NONE)
        remove_traveller(traveller);
}

static void on_children_confirmed(void *user);

static void read_children_if_wanted(struct door *door)
{
    if (sf_doorway_begin_read(&door->doorway))
        sf_manager_confirm_children(door->keeper->options->manager, door->resource,
                                    on_children_confirmed, door);
}

static void step_all(struct door *door)
{
    struct traveller *traveller;
    struct traveller *next;
    HASH_ITER (hh, door->travellers, traveller, next)
        step(traveller);
    read_children_if_wanted(door);
}

static void on_children_confirmed(void *user)
{
    struct door *door = user;
    bool for_all = sf_doorway_finish_read(&door->doorway);
    step_all(door);
    if (for_all)
        sf_manager_recheck(door->keeper->options->manager, door->resource, NULL);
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
    const struct door *door = door_of(keeper, resource);
    const struct traveller *traveller = find_traveller(door, sf_object_key(object));
    struct sf_marks marks = sf_object_marks(ring, object);
    /* A refused ring's labels are another ring's, whose handoffs we would not see. */
    if (ring->refused ||
        !sf_handoff_gate(traveller ? &traveller->handoff : NULL, &door->doorway, &marks))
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
    struct door *door = door_of(keeper, resource);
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

    struct traveller *traveller = find_traveller(door, key);
    struct sf_handoff handoff = traveller ? traveller->handoff : (struct sf_handoff){0};
    sf_handoff_observe(&handoff, &door->doorway, &news, sf_now_ms());
    if (!traveller && handoff.state == SF_HANDOFF_NONE)
        return;
    if (!traveller)
        traveller = add_traveller(door, key);
    traveller->handoff = handoff;
    if (traveller->transfer && change->after)
        sf_transfer_refresh(traveller->transfer, change->after);
    step(traveller);
    read_children_if_wanted(door);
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

    struct door *door;
    LL_FOREACH (keeper->doors, door) {
        door->doorway.standing = keeper->standing;
        step_all(door);
    }
}

static void on_settled(void *user, const struct sf_resource *resource, const char *key)
{
    struct traveller *traveller = find_traveller(door_of(user, resource), key);
    if (traveller)
        step(traveller);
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
    struct door *door;
    LL_FOREACH (keeper->doors, door)
        sf_manager_recheck(keeper->options->manager, door->resource, NULL);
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
    for (const struct door *door = keeper->doors; door; door = door->next) {
        for (const struct traveller *each = door->travellers; each; each = each->hh.next) {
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
    while (keeper->doors) {
        struct door *door = keeper->doors;
        keeper->doors = door->next;
        struct traveller *traveller, *next;
        HASH_ITER (hh, door->travellers, traveller, next)
            remove_traveller(traveller);
        free(door);
    }
    sf_metrics_remove_collector(measure, keeper);
    sf_series_remove(keeper->oldest);
    sf_view_unlisten(keeper->view, &keeper->listener);
    sf_timer_stop(&keeper->recheck);
    sf_mover_free(keeper->mover);
    free(keeper);
}
