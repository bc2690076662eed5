#include "cli/liveness.h"

#include "base/json.h"
#include "base/text.h"
#include "shard/ring/membership.h"

enum {
    LONGEST_WATCH_MS = 3000, /* over the usual retry period, of 2 s */
    LOOK_PERIOD_MS = 100,
    TOLERATED_SKEW_MS = 2000,
};

struct check {
    struct sf_console *console;
    const struct sf_ring *ring;
    struct sf_arena *arena;
    struct sf_membership *membership;
    int64_t doubt_ms; /* how long to watch before believing the result */
};

/* Whether the rebalancer last gave the shard that state. */
static bool is_reported(const struct sf_ring *ring, const char *shard, enum sf_shard_state state)
{
    SF_EACH (entry, sf_get(ring->object, "/status/shards")) {
        if (sf_string_is(sf_member(entry.value, "name"), shard))
            return sf_string_is(sf_member(entry.value, "state"), sf_shard_state_name(state));
    }
    return false;
}

static bool is_reported_leaderless(const struct check *check, struct sf_lease_name lease)
{
    SF_EACH (entry, sf_get(check->ring->object, "/status/shards")) {
        const char *shard = sf_json_string(check->arena, sf_member(entry.value, "name"));
        const struct sf_lease_name *names = NULL;
        size_t count = shard ? sf_ring_leases_of(check->ring, shard, check->arena, &names) : 0;
        for (size_t i = 0; i < count; i++) {
            if (sf_same(names[i].name, lease.name) &&
                sf_same(names[i].namespace_name, lease.namespace_name))
                return !is_reported(check->ring, shard, SF_SHARD_LIVE) &&
                       !is_reported(check->ring, shard, SF_SHARD_STOPPING);
        }
    }
    return false;
}

static int64_t age_ms(const sf_object *lease, struct sf_arena *arena)
{
    const char *renewed = sf_json_string(arena, sf_get(lease, "/spec/renewTime"));
    int64_t renewed_us;
    if (!renewed || !sf_timestamp_parse(renewed, &renewed_us))
        return -SF_NEVER; /* as telling as a time in the future */
    return (sf_wall_us() - renewed_us) / 1000;
}

/* When a Lease that we have only listed was probably last written. */
static int64_t guess_change_ms(struct check *check, const sf_object *lease,
                               const struct sf_sighting *seen)
{
    int64_t age = age_ms(lease, check->arena);
    bool leaderless = is_reported_leaderless(check, seen->lease);
    bool doubtful = age >= seen->record.duration_ms && !leaderless;
    if (age < -TOLERATED_SKEW_MS && leaderless) { /* a time in the future proves nothing */
        age = seen->record.duration_ms;
        doubtful = true;
    }
    if (doubtful && seen->record.holder[0])
        check->doubt_ms =
            sf_max(check->doubt_ms, sf_min(seen->record.duration_ms, LONGEST_WATCH_MS));
    return sf_now_ms() - sf_max(age, 0);
}

/* `only`, if not NULL, names the one Lease of the namespace that matters. */
static sf_status see_leases(struct check *check, const char *namespace_name, const char *only,
                            struct sf_error *err)
{
    struct sf_query query = {&sf_leases, namespace_name,
                             sf_ring_lease_selector(check->ring, check->arena)};
    sf_objects leases;
    if (sf_console_list(check->console, &query, check->arena, &leases, err) != SF_OK)
        return err->code;
    for (size_t i = 0; i < leases.count; i++) {
        const sf_object *lease = leases.items[i];
        if (only && !sf_same(sf_name(lease), only))
            continue;
        struct sf_sighting seen = sf_sighting_of(lease, check->arena);
        int64_t changed_ms = sf_console_lease_changed_ms(check->console, lease);
        sf_membership_see(check->membership, &seen,
                          changed_ms ? changed_ms : guess_change_ms(check, lease, &seen));
    }
    return SF_OK;
}

static void release_membership(void *membership)
{
    sf_membership_free(membership);
}

static sf_status look(struct check *check, struct sf_error *err)
{
    const struct sf_ring *ring = check->ring;
    check->membership = sf_arena_keep(check->arena, sf_membership_new(0, 0), release_membership);
    check->doubt_ms = 0;
    if (!ring->protocol->lists_leases)
        return see_leases(check, ring->lease_namespace, NULL, err);
    for (size_t i = 0; i < ring->unsharded_lease_count; i++) {
        const struct sf_lease_name *lease = &ring->unsharded_leases[i];
        if (see_leases(check, lease->namespace_name, lease->name, err) != SF_OK)
            return err->code;
    }
    for (size_t i = 0; i < ring->shard_count; i++) {
        for (size_t j = 0; j < ring->shards[i].lease_count; j++) {
            const struct sf_lease_name *lease = &ring->shards[i].leases[j];
            if (see_leases(check, lease->namespace_name, lease->name, err) != SF_OK)
                return err->code;
        }
    }
    return SF_OK;
}

sf_status sf_liveness_check(struct sf_console *console, const struct sf_ring *ring, bool patient,
                            struct sf_arena *arena, struct sf_roster *roster, struct sf_error *err)
{
    struct check check = {console, ring, arena};
    sf_status status = look(&check, err);
    int64_t start_ms = sf_now_ms();
    while (status == SF_OK && patient && sf_now_ms() < start_ms + check.doubt_ms) {
        status = sf_console_pause(console, LOOK_PERIOD_MS, err);
        if (status == SF_OK)
            status = look(&check, err);
    }
    if (status != SF_OK)
        return status;

    struct sf_roster seen = sf_membership_roster(check.membership, ring, sf_now_ms(), arena, NULL);
    struct sf_shard *shards = sf_arena_alloc(arena, seen.count + 1, sizeof *shards);
    for (size_t i = 0; i < seen.count; i++) {
        shards[i] = seen.shards[i];
        /* A Lease that a rebalancer has let go of looks like one whose leader just left. */
        if (shards[i].state == SF_SHARD_WAITING && is_reported(ring, shards[i].name, SF_SHARD_DOWN))
            shards[i].state = SF_SHARD_DOWN;
    }
    *roster = (struct sf_roster){ring, shards, seen.count, seen.unsharded};
    return SF_OK;
}

const sf_object *sf_liveness_lease(struct sf_console *console, const struct sf_ring *ring,
                                   const char *shard, struct sf_arena *arena)
{
    const struct sf_lease_name *name;
    struct sf_query query = {&sf_leases, ring->lease_namespace,
                             sf_ring_lease_selector(ring, arena)};
    sf_objects leases;
    struct sf_error err;
    if (!ring->protocol->joinable || !sf_ring_leases_of(ring, shard, arena, &name) ||
        sf_console_list(console, &query, arena, &leases, &err) != SF_OK)
        return NULL;
    for (size_t i = 0; i < leases.count; i++) {
        if (sf_same(sf_name(leases.items[i]), name->name))
            return leases.items[i];
    }
    return NULL;
}
