/* Each shard draws a number u in (0, 1) from a hash of its name and the key, and the least
 * -log(u) / weight wins. That is a race between exponential clocks, so a shard wins in proportion
 * to its weight, and one that joins or leaves changes no other pair's order. */
#include "shard/ring/placement.h"

#include "base/json.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

enum {
    LOG_FRACTION_BITS = 26
};

const char *sf_shard_state_name(enum sf_shard_state state)
{
    static const char *const names[] = {
        [SF_SHARD_LIVE] = "Live",       [SF_SHARD_STOPPING] = "Stopping",
        [SF_SHARD_WAITING] = "Waiting", [SF_SHARD_FAILING_OVER] = "FailingOver",
        [SF_SHARD_DOWN] = "Down",
    };
    return names[state];
}

bool sf_shard_awaits_leader(enum sf_shard_state state)
{
    return state == SF_SHARD_STOPPING || state == SF_SHARD_WAITING;
}

bool sf_shard_is_running(enum sf_shard_state state)
{
    return state == SF_SHARD_LIVE || sf_shard_awaits_leader(state);
}

struct sf_shard sf_roster_find(const struct sf_roster *roster, const char *name)
{
    if (!name[0] && roster->unsharded)
        return *roster->unsharded;
    for (size_t i = 0; i < roster->count; i++) {
        if (strcmp(roster->shards[i].name, name) == 0)
            return roster->shards[i];
    }
    return (struct sf_shard){.name = name, .state = SF_SHARD_DOWN};
}

size_t sf_roster_count(const struct sf_roster *roster, enum sf_shard_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < roster->count; i++)
        count += roster->shards[i].state == state;
    return count;
}

bool sf_shard_is_retired(const struct sf_ring *ring, const struct sf_shard *shard)
{
    return !shard->leader && sf_pool_has_shed(&ring->pool, shard->name) &&
           !sf_pool_needs_leader(&ring->pool, shard->name);
}

size_t sf_roster_expected(const struct sf_roster *roster)
{
    const struct sf_ring *ring = roster->ring;
    size_t count = (size_t)ring->pool.shards;
    for (size_t i = 0; i < roster->count; i++) {
        int64_t index = sf_pool_index(roster->shards[i].name);
        bool is_counted = index >= 0 && index < ring->pool.shards;
        count += !is_counted && !sf_shard_is_retired(ring, &roster->shards[i]);
    }
    return count;
}

/* Who may go where */

static int64_t listed_weight(const struct sf_ring *ring, const char *name)
{
    const struct sf_ring_shard *listed = sf_ring_shard(ring, name);
    return listed ? listed->weight : 1;
}

bool sf_roster_is_wrapped(const struct sf_roster *roster)
{
    for (size_t i = 0; i < roster->count; i++) {
        if (roster->shards[i].wrapped)
            return true;
    }
    return false;
}

int64_t sf_shard_weight(const struct sf_ring *ring, const char *name)
{
    return sf_ring_is_draining(ring, name) ? 0 : listed_weight(ring, name);
}

bool sf_shard_is_dedicated(const struct sf_ring *ring, const struct sf_shard *shard)
{
    const struct sf_ring_shard *listed = sf_ring_shard(ring, shard->name);
    return shard->dedicated || (listed && listed->tenant_count);
}

void sf_subject_classify(struct sf_subject *subject, const struct sf_ring *ring, sf_value labels)
{
    subject->tenant[0] = '\0';
    if (ring->tenant_label)
        sf_json_copy_string(sf_member(labels, ring->tenant_label), subject->tenant,
                            sizeof subject->tenant);
    if (!subject->tenant[0])
        snprintf(subject->tenant, sizeof subject->tenant, "%s", subject->namespace_name);

    if (!subject->namespace_name[0])
        subject->selected = true;
    else if (ring->namespace_selector)
        subject->selected = sf_selector_matches(ring->namespace_selector, labels);
    else
        subject->selected = !sf_same(subject->namespace_name, "kube-system");
}

void sf_subject_select(struct sf_subject *subject, const struct sf_ring *ring, sf_value labels)
{
    if (ring->object_selector && !sf_selector_matches(ring->object_selector, labels))
        subject->selected = false;
}

bool sf_shard_watches(const struct sf_shard *shard, const char *namespace_name)
{
    if (sf_is_empty(shard->namespaces) || !namespace_name[0])
        return true;
    for (const char *item = shard->namespaces; *item; item += *item == ',') {
        size_t size = strcspn(item, ",");
        if (strncmp(item, namespace_name, size) == 0 && !namespace_name[size])
            return true;
        item += size;
    }
    return false;
}

static bool lists_tenant(const struct sf_ring_shard *listed, const char *tenant)
{
    for (size_t i = 0; listed && i < listed->tenant_count; i++) {
        if (strcmp(listed->tenants[i], tenant) == 0)
            return true;
    }
    return false;
}

static bool has_own_shards(const struct sf_ring *ring, const char *tenant)
{
    for (size_t i = 0; i < ring->shard_count; i++) {
        if (lists_tenant(&ring->shards[i], tenant))
            return true;
    }
    return false;
}

static bool accepts(const struct sf_ring *ring, const struct sf_shard *shard,
                    const struct sf_subject *subject, bool own_shards)
{
    bool right_side = own_shards ? lists_tenant(sf_ring_shard(ring, shard->name), subject->tenant)
                                 : !sf_shard_is_dedicated(ring, shard);
    return right_side && sf_shard_watches(shard, subject->namespace_name);
}

bool sf_shard_accepts(const struct sf_ring *ring, const struct sf_shard *shard,
                      const struct sf_subject *subject)
{
    return accepts(ring, shard, subject, has_own_shards(ring, subject->tenant));
}

/* The race */

struct draw {
    const struct sf_shard *shard; /* NULL for no draw */
    uint64_t hash;
    uint64_t weight;
    int64_t residents; /* the tenant's objects there, which count before any luck */
};

/* Not sf_hash_text(), which is another algorithm: a change would move every object. */
static uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH64(text, strlen(text), seed);
}

/* -log2(hash / 2^64) in fixed point, never 0. Squaring a number doubles its logarithm, so each
 * round yields one bit. libm would be shorter, but may round differently on another machine. */
static uint64_t negative_log(uint64_t hash)
{
    int zeros = __builtin_clzll(hash | 1);
    uint64_t mantissa = ((hash | 1) << zeros) >> 32; /* in [1, 2), with 31 bits of fraction */
    uint64_t fraction = 0;
    for (int bit = 0; bit < LOG_FRACTION_BITS; bit++) {
        mantissa = mantissa * mantissa >> 31;
        uint64_t carry = mantissa >> 32;
        fraction = fraction << 1 | carry;
        mantissa >>= carry;
    }
    return ((uint64_t)(zeros + 1) << LOG_FRACTION_BITS) - fraction;
}

/* A total order. With equal weights the logarithm cannot reverse it, and is skipped. */
static bool beats(const struct draw *a, const struct draw *b)
{
    if (a->residents != b->residents)
        return a->residents > b->residents;
    if (a->weight != b->weight) {
        uint64_t time_a = negative_log(a->hash) * b->weight;
        uint64_t time_b = negative_log(b->hash) * a->weight;
        if (time_a != time_b)
            return time_a < time_b;
    }
    return a->hash != b->hash ? a->hash > b->hash : strcmp(a->shard->name, b->shard->name) < 0;
}

struct race {
    const struct sf_roster *roster;
    const struct sf_subject *subject;
    bool own_shards;
    bool with_waiting;
    bool with_draining;
};

static int64_t residents_of(const struct sf_subject *subject, const char *shard)
{
    for (size_t i = 0; i < subject->home_count; i++) {
        if (strcmp(subject->homes[i].shard, shard) == 0)
            return subject->homes[i].objects;
    }
    return 0;
}

/* No draw if the shard is not in the race. */
static struct draw draw_for(const struct race *race, const struct sf_shard *shard, uint64_t key)
{
    const struct sf_ring *ring = race->roster->ring;
    bool is_patient = race->with_waiting || residents_of(race->subject, shard->name) > 0;
    if (is_patient ? !sf_shard_is_running(shard->state) : shard->state != SF_SHARD_LIVE)
        return (struct draw){0};
    int64_t weight = (race->with_draining ? listed_weight : sf_shard_weight)(ring, shard->name);
    if (weight == 0 || !accepts(ring, shard, race->subject, race->own_shards))
        return (struct draw){0};
    return (struct draw){shard, hash_text(shard->name, key), (uint64_t)weight};
}

static struct draw draw_for_tenant(const struct race *race, const struct sf_shard *shard,
                                   uint64_t tenant_key)
{
    struct draw draw = draw_for(race, shard, tenant_key);
    draw.residents = residents_of(race->subject, shard->name);
    return draw;
}

/* The tenant's draw in that place, counting from 1, or no draw if there are fewer shards. */
static struct draw finisher(const struct race *race, uint64_t tenant_key, size_t place)
{
    struct draw previous = {0};
    do {
        struct draw best = {0};
        for (size_t i = 0; i < race->roster->count; i++) {
            struct draw draw = draw_for_tenant(race, &race->roster->shards[i], tenant_key);
            if (draw.shard && (!previous.shard || beats(&previous, &draw)) &&
                (!best.shard || beats(&draw, &best)))
                best = draw;
        }
        previous = best;
    } while (previous.shard && --place);
    return previous;
}

/* The draw of the last shard that shardsPerTenant allows, or no draw if it allows them all. */
static struct draw last_allowed_for(const struct race *race, uint64_t tenant_key)
{
    /* A cluster-scoped object with no tenant label belongs to nobody, so nothing confines it. */
    size_t most = race->roster->ring->shards_per_tenant;
    bool is_confined = most && !race->own_shards && race->subject->tenant[0];
    return is_confined ? finisher(race, tenant_key, most) : (struct draw){0};
}

static void find_candidates(const struct sf_roster *roster, const struct sf_subject *subject,
                            const struct sf_shard *shards, size_t count, bool *found)
{
    struct race race = {roster, subject, has_own_shards(roster->ring, subject->tenant), true};
    uint64_t tenant_key = hash_text(subject->tenant, 0);
    struct draw last_allowed = last_allowed_for(&race, tenant_key);
    for (size_t i = 0; i < count; i++) {
        struct draw draw = draw_for_tenant(&race, &shards[i], tenant_key);
        found[i] = draw.shard && !(last_allowed.shard && beats(&last_allowed, &draw));
    }
}

bool sf_shard_is_candidate(const struct sf_roster *roster, const struct sf_shard *shard,
                           const struct sf_subject *subject)
{
    bool found;
    find_candidates(roster, subject, shard, 1, &found);
    return found;
}

void sf_roster_find_candidates(const struct sf_roster *roster, const struct sf_subject *subject,
                               bool *found)
{
    find_candidates(roster, subject, roster->shards, roster->count, found);
}

static const struct sf_shard *winner(const struct race *race)
{
    const struct sf_roster *roster = race->roster;
    const struct sf_subject *subject = race->subject;

    uint64_t tenant_key = hash_text(subject->tenant, 0);
    struct draw last_allowed = last_allowed_for(race, tenant_key);

    uint64_t key = hash_text(subject->plural, hash_text(subject->group, 0));
    key = hash_text(subject->name, hash_text(subject->namespace_name, key));
    struct draw best = {0};
    for (size_t i = 0; i < roster->count; i++) {
        struct draw draw = draw_for(race, &roster->shards[i], key);
        if (!draw.shard || (best.shard && !beats(&draw, &best)))
            continue;
        if (last_allowed.shard) {
            struct draw for_tenant = draw_for_tenant(race, draw.shard, tenant_key);
            if (beats(&last_allowed, &for_tenant))
                continue;
        }
        best = draw;
    }
    return best.shard;
}

/* True if the controller of the unlabelled objects is running, and has most of the tenant's. */
static bool lives_unsharded(const struct sf_roster *roster, const struct sf_subject *subject)
{
    int64_t unlabelled = residents_of(subject, "");
    bool most =
        unlabelled > 0 && roster->unsharded && sf_shard_is_running(roster->unsharded->state);
    for (size_t i = 0; most && i < subject->home_count; i++)
        most = !subject->homes[i].shard[0] || subject->homes[i].objects < unlabelled;
    return most;
}

static const struct sf_shard *place(const struct sf_roster *roster,
                                    const struct sf_subject *subject, bool with_waiting)
{
    if (lives_unsharded(roster, subject))
        return NULL;
    struct race race = {roster, subject, has_own_shards(roster->ring, subject->tenant),
                        with_waiting};
    const struct sf_shard *shard = winner(&race);
    if (shard || (roster->ring->draining_count == 0 && roster->ring->pool.shards == 0))
        return shard;

    struct race hopeful = race;
    hopeful.with_waiting = true;
    race.with_draining = true;
    return winner(&hopeful) ? NULL : winner(&race);
}

const struct sf_shard *sf_place(const struct sf_roster *roster, const struct sf_subject *subject)
{
    return place(roster, subject, false);
}

const struct sf_shard *sf_place_hopefully(const struct sf_roster *roster,
                                          const struct sf_subject *subject)
{
    return place(roster, subject, true);
}
