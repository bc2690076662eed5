#include "shard/ring/view.h"

#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/informer.h"
#include "kube/object.h"
#include "shard/ring/catalog.h"
#include "shard/ring/tenant_homes.h"

enum {
    DEFAULT_LEASE_DURATION_MS = 15000,
    TICK_MS = 500, /* how finely time without a watch is measured */
};

struct sf_view {
    struct sf_view_options options;
    struct sf_ring *ring;
    struct sf_view_listener *listeners;
    struct sf_catalog catalog;
    struct sf_informer *namespaces; /* NULL unless the ring needs their labels */
    struct sf_tenant_homes *homes;  /* NULL unless we place, and the ring keeps tenants */

    struct sf_informer *leases;
    struct sf_membership *membership;
    struct sf_roster roster;
    struct sf_arena roster_arena;
    bool was_ready;
    struct sf_timer tick;
    int64_t ticked_ms;
};

static void announce(struct sf_view *view, enum sf_view_change change)
{
    struct sf_view_listener *listener;
    struct sf_view_listener *next;
    LL_FOREACH_SAFE (view->listeners, listener, next)
        listener->changed(listener->user, change);
}

/* The roster */

static bool same_shards(const struct sf_roster *a, const struct sf_roster *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++) {
        const struct sf_shard *x = &a->shards[i];
        const struct sf_shard *y = &b->shards[i];
        if (x->state != y->state || x->dedicated != y->dedicated || x->wrapped != y->wrapped ||
            !sf_same(x->name, y->name) || !sf_same(x->leader, y->leader) ||
            !sf_same(x->namespaces, y->namespaces))
            return false;
    }
    return a->count == b->count && sf_roster_find(a, "").state == sf_roster_find(b, "").state;
}

/* Time counts against a shard only while we watch: not when the API server is out of reach, and
 * not when this process was frozen, which shows as a late tick. */
static void account_for_time(struct sf_view *view, int64_t now_ms)
{
    int64_t elapsed_ms = now_ms - view->ticked_ms;
    view->ticked_ms = now_ms;
    if (!view->leases || !sf_informer_is_watching(view->leases))
        sf_membership_excuse(view->membership, elapsed_ms);
    else if (elapsed_ms > 2 * TICK_MS)
        sf_membership_excuse(view->membership, elapsed_ms - TICK_MS);
}

static void refresh(void *user)
{
    struct sf_view *view = user;
    int64_t now_ms = sf_now_ms();
    account_for_time(view, now_ms);
    sf_catalog_review(&view->catalog);

    struct sf_arena arena = {0};
    int64_t next_ms;
    struct sf_roster roster =
        sf_membership_roster(view->membership, view->ring, now_ms, &arena, &next_ms);
    bool ready = sf_view_is_ready(view);
    bool changed = !same_shards(&roster, &view->roster) || ready != view->was_ready;
    sf_arena_clear(&view->roster_arena);
    view->roster_arena = arena;
    view->roster = roster;
    view->was_ready = ready;

    sf_timer_at(&view->tick, sf_min(next_ms, now_ms + TICK_MS));
    if (changed)
        announce(view, SF_VIEW_SHARDS);
}

static void on_lease(void *user, const struct sf_change *change)
{
    struct sf_view *view = user;
    int64_t now_ms = sf_now_ms();
    account_for_time(view, now_ms);

    struct sf_arena arena = {0};
    struct sf_sighting seen =
        sf_sighting_of(change->after ? change->after : change->before, &arena);
    if (change->after)
        sf_membership_see(view->membership, &seen, now_ms);
    else
        sf_membership_see_deleted(view->membership, &seen, now_ms);
    sf_arena_clear(&arena);
    if (!change->initial)
        refresh(view);
}

static void add_once(const char ***items, size_t *count, const char *item)
{
    for (size_t i = 0; i < *count; i++) {
        if (sf_same((*items)[i], item))
            return;
    }
    SF_PUSH(*items, *count, item);
}

static void watch_leases(struct sf_view *view)
{
    const struct sf_ring *ring = view->ring;
    const char **namespaces = NULL;
    size_t count = 0;
    for (size_t i = 0; ring->protocol->lists_leases && i < ring->shard_count; i++) {
        for (size_t j = 0; j < ring->shards[i].lease_count; j++)
            add_once(&namespaces, &count, ring->shards[i].leases[j].namespace_name);
    }
    for (size_t i = 0; i < ring->unsharded_lease_count; i++)
        add_once(&namespaces, &count, ring->unsharded_leases[i].namespace_name);
    if (!count)
        add_once(&namespaces, &count, ring->lease_namespace);

    struct sf_arena arena = {0};
    struct sf_informer_options options = {
        .resource = &sf_leases,
        .namespaces = namespaces,
        .namespace_count = count,
        .label_selector = sf_ring_lease_selector(ring, &arena),
        .exempt = true,
        .changed = on_lease,
        .synced = refresh,
        .user = view,
    };
    sf_informer_free(view->leases);
    view->leases = sf_informer_start(view->options.kube, &options);
    sf_arena_clear(&arena);
    free((void *)namespaces);
}

const sf_object *sf_view_lease(const struct sf_view *view, const char *shard)
{
    struct sf_arena arena = {0};
    const struct sf_lease_name *name;
    const sf_object *lease = NULL;
    if (sf_ring_leases_of(view->ring, shard, &arena, &name))
        lease = sf_informer_get(view->leases,
                                sf_arena_format(&arena, "%s/%s", name->namespace_name, name->name));
    sf_arena_clear(&arena);
    return lease;
}

/* Namespaces */

static struct sf_subject classify_namespace(const struct sf_view *view, const sf_object *object)
{
    struct sf_subject subject = {.namespace_name = sf_name(object)};
    sf_subject_classify(&subject, view->ring, sf_member(sf_object_metadata(object), "labels"));
    return subject;
}

static void on_namespace(void *user, const struct sf_change *change)
{
    struct sf_view *view = user;
    if (view->homes)
        sf_tenant_homes_recount(view->homes);
    if (!change->after)
        return;
    if (!change->before) {
        announce(view, SF_VIEW_NAMESPACE);
        return;
    }
    struct sf_subject before = classify_namespace(view, change->before);
    struct sf_subject after = classify_namespace(view, change->after);
    if (before.selected != after.selected || !sf_same(before.tenant, after.tenant))
        announce(view, SF_VIEW_TENANTS);
}

static void watch_namespaces(struct sf_view *view)
{
    const struct sf_selector *selector = view->ring->namespace_selector;
    bool selective = view->options.placing && selector && sf_selector_key(selector, 0);
    if (!selective && !view->ring->tenant_label) {
        sf_informer_free(view->namespaces);
        view->namespaces = NULL;
    } else if (!view->namespaces) {
        struct sf_informer_options options = {
            .resource = &sf_namespaces,
            .metadata_only = true,
            .changed = on_namespace,
            .synced = refresh,
            .user = view,
        };
        view->namespaces = sf_informer_start(view->options.kube, &options);
    }
}

struct sf_cache_health sf_view_check_namespaces(const struct sf_view *view)
{
    if (!view->namespaces)
        return (struct sf_cache_health){0};
    sf_informer_hurry(view->namespaces);
    return sf_informer_health(view->namespaces);
}

bool sf_view_classify(const struct sf_view *view, struct sf_subject *subject, sf_value labels)
{
    if (!subject->namespace_name[0]) {
        sf_subject_classify(subject, view->ring, labels);
        return true;
    }
    const sf_object *home =
        view->namespaces ? sf_informer_get(view->namespaces, subject->namespace_name) : NULL;
    sf_subject_classify(subject, view->ring,
                        home ? sf_member(sf_object_metadata(home), "labels") : (sf_value){0});
    bool known = home || !view->namespaces;
    sf_object_unref(home);
    return known;
}

bool sf_view_subject(const struct sf_view *view, const struct sf_resource *resource,
                     const sf_object *object, struct sf_subject *subject)
{
    *subject = (struct sf_subject){
        .group = resource->group,
        .plural = resource->plural,
        .namespace_name = sf_namespace(object),
        .name = sf_name(object),
    };
    sf_value labels = sf_object_labels(object);
    bool known = sf_view_classify(view, subject, labels);
    sf_subject_select(subject, view->ring, labels);
    return known;
}

/* Tenants' homes */

static const struct sf_resource *resource_of(void *view, const struct sf_ring_resource *name)
{
    return sf_view_resource(view, name);
}

static struct sf_subject subject_of(void *view, const struct sf_resource *resource,
                                    const sf_object *object)
{
    struct sf_subject subject;
    sf_view_subject(view, resource, object, &subject);
    return subject;
}

static void watch_homes(struct sf_view *view)
{
    bool wanted = view->options.placing && sf_ring_keeps_tenants(view->ring);
    if (view->homes && wanted && sf_tenant_homes_are_current(view->homes)) {
        sf_tenant_homes_recount(view->homes);
        return;
    }
    sf_tenant_homes_free(view->homes);
    struct sf_tenant_homes_options options = {view->options.kube, &view->roster, resource_of,
                                              subject_of,         refresh,       view};
    view->homes = wanted ? sf_tenant_homes_start(&options) : NULL;
}

void sf_view_find_homes(const struct sf_view *view, struct sf_subject *subject)
{
    if (view->homes)
        sf_tenant_homes_fill(view->homes, subject);
}

const char *sf_view_split_tenant(const struct sf_view *view)
{
    return view->homes ? sf_tenant_homes_split(view->homes) : NULL;
}

/* Resources */

static void on_catalog_changed(void *user)
{
    watch_homes(user);
    refresh(user);
    announce(user, SF_VIEW_RING);
}

static void discover(struct sf_view *view)
{
    if (view->options.placing)
        sf_catalog_follow(&view->catalog, view->ring);
    watch_homes(view);
}

const struct sf_resource *sf_view_resource(const struct sf_view *view,
                                           const struct sf_ring_resource *name)
{
    return sf_catalog_find(&view->catalog, name);
}

const struct sf_resource *sf_view_owner_resource(const struct sf_view *view, sf_value reference)
{
    for (size_t i = 0; i < view->ring->resource_count; i++) {
        const struct sf_resource *resource = sf_view_resource(view, &view->ring->resources[i]);
        if (resource && sf_reference_is_to(reference, resource))
            return resource;
    }
    return NULL;
}

const char *sf_view_problem(const struct sf_view *view)
{
    return sf_catalog_problem(&view->catalog);
}

bool sf_view_is_unsure(const struct sf_view *view, const struct sf_ring_resource *name)
{
    return sf_catalog_is_unsure(&view->catalog, name);
}

/* Life */

struct sf_view *sf_view_start(const struct sf_view_options *options, struct sf_ring *ring)
{
    struct sf_view *view = SF_NEW(struct sf_view);
    view->options = *options;
    view->ring = ring;
    view->roster.ring = ring;
    view->catalog = (struct sf_catalog){options->kube, on_catalog_changed, view};
    view->ticked_ms = sf_now_ms();
    view->membership = sf_membership_new(options->lease_duration_ms ? options->lease_duration_ms
                                                                    : DEFAULT_LEASE_DURATION_MS,
                                         view->ticked_ms);
    sf_timer_init(&view->tick, sf_kube_loop(options->kube), refresh, view);
    watch_leases(view);
    watch_namespaces(view);
    discover(view);
    refresh(view);
    return view;
}

void sf_view_update(struct sf_view *view, struct sf_ring *ring)
{
    struct sf_ring *old = view->ring;
    view->ring = ring;
    view->roster.ring = ring;
    bool same = sf_ring_same(old, ring);
    bool recreated = !sf_same(sf_uid(old->object), sf_uid(ring->object));
    sf_ring_free(old);
    if (same)
        return;
    if (recreated || ring->protocol->lists_leases)
        watch_leases(view);
    watch_namespaces(view);
    discover(view);
    refresh(view);
    announce(view, SF_VIEW_RING);
}

void sf_view_free(struct sf_view *view)
{
    if (!view)
        return;
    sf_timer_stop(&view->tick);
    sf_tenant_homes_free(view->homes);
    sf_catalog_clear(&view->catalog);
    sf_informer_free(view->leases);
    sf_informer_free(view->namespaces);
    sf_membership_free(view->membership);
    sf_arena_clear(&view->roster_arena);
    sf_ring_free(view->ring);
    free(view);
}

void sf_view_listen(struct sf_view *view, struct sf_view_listener *listener)
{
    LL_APPEND(view->listeners, listener);
}

void sf_view_unlisten(struct sf_view *view, struct sf_view_listener *listener)
{
    LL_DELETE(view->listeners, listener);
}

bool sf_view_is_ready(const struct sf_view *view)
{
    return sf_catalog_has_asked(&view->catalog) && sf_informer_has_synced(view->leases) &&
           (!view->namespaces || sf_informer_has_synced(view->namespaces)) &&
           (!view->homes || sf_tenant_homes_are_loaded(view->homes));
}

const struct sf_ring *sf_view_ring(const struct sf_view *view)
{
    return view->ring;
}

const struct sf_roster *sf_view_roster(const struct sf_view *view)
{
    return &view->roster;
}

struct sf_membership *sf_view_membership(const struct sf_view *view)
{
    return view->membership;
}

void sf_view_forgive(struct sf_view *view)
{
    account_for_time(view, sf_now_ms());
    sf_membership_forgive(view->membership, view->ticked_ms);
    refresh(view);
}
