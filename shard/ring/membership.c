#include "shard/ring/membership.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"

#include <string.h>

struct lease {
    char *namespace_name;
    char *name;
    struct sf_lease_observer observer;
    bool dedicated;
    bool wrapped;
    char *namespaces;

    int64_t leaderless_ms; /* when its last replica's hold ended or will end, plus excused time */
    bool failed_over;      /* a rebalancer has held it since then */
};

struct sf_membership {
    struct lease *leases;
    size_t count;
    int64_t unseen_leaderless_ms; /* the same for every Lease that we never saw */
};

/* Names */

struct sf_sighting sf_sighting_of(const sf_object *lease, struct sf_arena *arena)
{
    const char *namespaces =
        sf_json_string(arena, sf_annotation(lease, SF_LEASE_NAMESPACES_ANNOTATION));
    return (struct sf_sighting){
        .lease = {sf_namespace(lease), sf_name(lease)},
        .record = sf_lease_record_of(lease),
        .dedicated = sf_string_is(sf_annotation(lease, SF_LEASE_DEDICATED_ANNOTATION), "true"),
        .namespaces = namespaces ? namespaces : "",
        .wrapped = sf_string_is(sf_annotation(lease, SF_LEASE_WRAPPED_ANNOTATION), "true"),
    };
}

const char *sf_ring_lease_selector(const struct sf_ring *ring, struct sf_arena *arena)
{
    if (ring->protocol->lists_leases)
        return NULL;
    return sf_arena_format(arena, "%s=%s", ring->protocol->lease_ring_label, ring->name);
}

size_t sf_ring_leases_of(const struct sf_ring *ring, const char *shard, struct sf_arena *arena,
                         const struct sf_lease_name **leases)
{
    if (!shard[0]) {
        *leases = ring->unsharded_leases;
        return ring->unsharded_lease_count;
    }
    if (ring->protocol->lists_leases) {
        const struct sf_ring_shard *listed = sf_ring_shard(ring, shard);
        *leases = listed ? listed->leases : NULL;
        return listed ? listed->lease_count : 0;
    }
    struct sf_lease_name *lease = sf_arena_alloc(arena, 1, sizeof *lease);
    lease->namespace_name = ring->lease_namespace;
    lease->name = ring->protocol->lease_named_after_ring
                      ? sf_arena_format(arena, "%s.%s", ring->name, shard)
                      : sf_arena_strdup(arena, shard);
    *leases = lease;
    return sf_is_dns_subdomain(lease->name) ? 1 : 0;
}

/* The shard that a Lease's name stands for, or NULL. */
static const char *shard_named_by(const struct sf_ring *ring, const struct lease *lease)
{
    const char *shard = lease->name;
    if (ring->protocol->lists_leases)
        return NULL;
    if (ring->protocol->lease_named_after_ring) {
        size_t size = strlen(ring->name);
        if (!sf_has_prefix(shard, ring->name) || shard[size] != '.')
            return NULL;
        shard += size + 1;
    }
    return strlen(shard) < SF_SHARD_NAME_CAPACITY ? shard : NULL;
}

/* Sightings */

struct sf_membership *sf_membership_new(int64_t usual_duration_ms, int64_t now_ms)
{
    struct sf_membership *membership = SF_NEW(struct sf_membership);
    membership->unseen_leaderless_ms = now_ms + usual_duration_ms;
    return membership;
}

static void clear_lease(struct lease *lease)
{
    free(lease->namespace_name);
    free(lease->name);
    free(lease->namespaces);
}

void sf_membership_free(struct sf_membership *membership)
{
    if (!membership)
        return;
    for (size_t i = 0; i < membership->count; i++)
        clear_lease(&membership->leases[i]);
    free(membership->leases);
    free(membership);
}

static struct lease *find(const struct sf_membership *membership, struct sf_lease_name name)
{
    for (size_t i = 0; i < membership->count; i++) {
        struct lease *lease = &membership->leases[i];
        if (strcmp(lease->name, name.name) == 0 &&
            strcmp(lease->namespace_name, name.namespace_name) == 0)
            return lease;
    }
    return NULL;
}

static struct lease *add(struct sf_membership *membership, struct sf_lease_name name,
                         int64_t now_ms)
{
    membership->leases =
        sf_realloc(membership->leases, membership->count + 1, sizeof *membership->leases);
    struct lease *lease = &membership->leases[membership->count++];
    *lease = (struct lease){
        .namespace_name = sf_strdup(name.namespace_name),
        .name = sf_strdup(name.name),
        .leaderless_ms = now_ms,
    };
    return lease;
}

static bool names_rebalancer(const struct lease *lease)
{
    return sf_has_prefix(lease->observer.record.holder, SF_REBALANCER_HOLDER_PREFIX);
}

static bool names_replica(const struct lease *lease)
{
    return lease->observer.record.holder[0] && !names_rebalancer(lease);
}

void sf_membership_see(struct sf_membership *membership, const struct sf_sighting *sighting,
                       int64_t now_ms)
{
    struct lease *lease = find(membership, sighting->lease);
    if (!lease)
        lease = add(membership, sighting->lease, now_ms);
    bool had_replica = names_replica(lease);
    /* One watch shows versions in order, so a lower one means that etcd was restored. */
    if (sighting->record.version < lease->observer.record.version)
        lease->observer = (struct sf_lease_observer){.afterlife_ms = lease->observer.afterlife_ms};
    if (!sf_lease_observe(&lease->observer, &sighting->record, now_ms))
        return;

    lease->dedicated = sighting->dedicated;
    lease->wrapped = sighting->wrapped;
    if (!sf_same(lease->namespaces, sighting->namespaces)) {
        free(lease->namespaces);
        lease->namespaces = sf_strdup(sighting->namespaces);
    }
    if (names_rebalancer(lease)) {
        lease->failed_over = true;
    } else if (had_replica || names_replica(lease)) {
        lease->failed_over = false;
        lease->leaderless_ms = sf_lease_free_at_ms(&lease->observer);
    }
}

void sf_membership_see_deleted(struct sf_membership *membership, const struct sf_sighting *last,
                               int64_t now_ms)
{
    sf_membership_see(membership, last, now_ms);
    struct lease *lease = find(membership, last->lease);
    if (sf_lease_observe_deletion(&lease->observer, &last->record, now_ms) && names_replica(lease))
        lease->leaderless_ms = sf_lease_free_at_ms(&lease->observer);
}

void sf_membership_excuse(struct sf_membership *membership, int64_t blind_ms)
{
    membership->unseen_leaderless_ms += blind_ms;
    for (size_t i = 0; i < membership->count; i++)
        membership->leases[i].leaderless_ms += blind_ms;
}

void sf_membership_forgive(struct sf_membership *membership, int64_t now_ms)
{
    membership->unseen_leaderless_ms = sf_max(membership->unseen_leaderless_ms, now_ms);
    for (size_t i = 0; i < membership->count; i++)
        membership->leases[i].leaderless_ms = sf_max(membership->leases[i].leaderless_ms, now_ms);
}

/* States */

static int64_t failover_ms(const struct lease *lease, const struct sf_ring *ring)
{
    int64_t free_ms = sf_lease_free_at_ms(&lease->observer);
    bool has_left = ring->protocol->release_is_final && !lease->observer.record.holder[0];
    if (lease->failed_over || has_left)
        return free_ms;
    return sf_max(free_ms, lease->leaderless_ms + ring->failover_after_ms);
}

int64_t sf_membership_failover_ms(const struct sf_membership *membership,
                                  const struct sf_ring *ring, struct sf_lease_name lease)
{
    const struct lease *seen = find(membership, lease);
    return seen ? failover_ms(seen, ring)
                : membership->unseen_leaderless_ms + ring->failover_after_ms;
}

const struct sf_lease_observer *sf_membership_lease(const struct sf_membership *membership,
                                                    struct sf_lease_name lease)
{
    const struct lease *seen = find(membership, lease);
    return seen ? &seen->observer : NULL;
}

const struct sf_lease_observer *sf_membership_shard_lease(const struct sf_membership *membership,
                                                          const struct sf_ring *ring,
                                                          const char *shard)
{
    struct sf_arena arena = {0};
    const struct sf_lease_name *name;
    const struct sf_lease_observer *lease = NULL;
    if (sf_ring_leases_of(ring, shard, &arena, &name))
        lease = sf_membership_lease(membership, *name);
    sf_arena_clear(&arena);
    return lease;
}

struct census {
    const struct sf_membership *membership;
    const struct sf_ring *ring;
    int64_t now_ms;
    int64_t next_ms;
    struct sf_arena *arena;
};

/* True until `end_ms`, which is then a time at which the roster may change. */
static bool is_before(struct census *census, int64_t end_ms)
{
    if (census->now_ms >= end_ms)
        return false;
    census->next_ms = sf_min(census->next_ms, end_ms);
    return true;
}

static enum sf_shard_state state_of(struct census *census, const struct lease *lease)
{
    if (!lease)
        return SF_SHARD_DOWN;
    if (lease->observer.exists && is_before(census, sf_lease_free_at_ms(&lease->observer))) {
        if (names_rebalancer(lease))
            return SF_SHARD_FAILING_OVER;
        bool by_its_pod = sf_same(lease->observer.record.holder, lease->name);
        if (census->ring->protocol->holder_is_shard ? by_its_pod : names_replica(lease))
            return sf_lease_stopper(&lease->observer.record, lease->observer.record.holder)
                       ? SF_SHARD_STOPPING
                       : SF_SHARD_LIVE;
    }
    bool waiting = !lease->failed_over && is_before(census, failover_ms(lease, census->ring));
    return waiting ? SF_SHARD_WAITING : SF_SHARD_DOWN;
}

/* With several Leases, a shard that runs only in part neither gains objects nor loses them. */
static enum sf_shard_state combine(enum sf_shard_state a, enum sf_shard_state b)
{
    if (a == b)
        return a;
    bool gone = a >= SF_SHARD_FAILING_OVER && b >= SF_SHARD_FAILING_OVER;
    return gone ? SF_SHARD_FAILING_OVER : SF_SHARD_WAITING;
}

static struct sf_shard describe(struct census *census, const char *name)
{
    struct sf_shard shard = {.name = sf_arena_strdup(census->arena, name), .state = SF_SHARD_DOWN};
    const struct sf_lease_name *names = NULL;
    size_t count = sf_ring_leases_of(census->ring, name, census->arena, &names);
    const struct lease *first = count ? find(census->membership, names[0]) : NULL;
    for (size_t i = 0; i < count; i++) {
        enum sf_shard_state state = state_of(census, find(census->membership, names[i]));
        shard.state = i ? combine(shard.state, state) : state;
    }
    if (first) {
        shard.dedicated = first->dedicated;
        shard.wrapped = first->wrapped;
        shard.namespaces = sf_arena_strdup(census->arena, first->namespaces);
        if (shard.state == SF_SHARD_LIVE || shard.state == SF_SHARD_STOPPING)
            shard.leader = sf_arena_strdup(census->arena, first->observer.record.holder);
    }
    return shard;
}

/* It runs for as long as any of its Leases says so, since some may be left from earlier flags. */
static const struct sf_shard *describe_unsharded(struct census *census)
{
    struct sf_shard *shard = NULL;
    for (size_t i = 0; i < census->ring->unsharded_lease_count; i++) {
        const struct lease *lease = find(census->membership, census->ring->unsharded_leases[i]);
        enum sf_shard_state state = state_of(census, lease);
        if (!lease || (shard && shard->state <= state))
            continue;
        shard = sf_arena_alloc(census->arena, 1, sizeof *shard);
        *shard = (struct sf_shard){"", state};
        if (state == SF_SHARD_LIVE)
            shard->leader = sf_arena_strdup(census->arena, lease->observer.record.holder);
    }
    return shard;
}

/* A deleted Lease is remembered for as long as it protects its last holder. */
static void forget_deleted(struct sf_membership *membership, struct census *census)
{
    for (size_t i = membership->count; i-- > 0;) {
        struct lease *lease = &membership->leases[i];
        if (lease->observer.exists || is_before(census, failover_ms(lease, census->ring)))
            continue;
        struct lease forgotten = *lease;
        *lease = membership->leases[--membership->count];
        clear_lease(&forgotten);
    }
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct sf_shard *)a)->name, ((const struct sf_shard *)b)->name);
}

struct sf_roster sf_membership_roster(struct sf_membership *membership, const struct sf_ring *ring,
                                      int64_t now_ms, struct sf_arena *arena, int64_t *next_ms)
{
    struct census census = {membership, ring, now_ms, SF_NEVER, arena};
    forget_deleted(membership, &census);

    struct sf_shard *shards =
        sf_arena_alloc(arena, ring->shard_count + membership->count + 1, sizeof *shards);
    size_t count = 0;
    for (size_t i = 0; i < ring->shard_count; i++)
        shards[count++] = describe(&census, ring->shards[i].name);
    for (size_t i = 0; i < membership->count; i++) {
        const char *name = shard_named_by(ring, &membership->leases[i]);
        if (name && !sf_ring_shard(ring, name))
            shards[count++] = describe(&census, name);
    }
    qsort(shards, count, sizeof *shards, by_name);
    const struct sf_shard *unsharded = describe_unsharded(&census);

    if (next_ms)
        *next_ms = census.next_ms;
    return (struct sf_roster){ring, shards, count, unsharded};
}
