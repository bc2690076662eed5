#include "webhook/held_leases.h"

#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"

enum {
    WORTH_WAITING_MS = 3000
};

enum hold_state {
    HOLD_DUE, /* waits until its Leases may be taken */
    HOLD_TAKING,
    HOLD_HELD,
    HOLD_CHECKPOINTED, /* held since before the last checkpoint */
    HOLD_RELEASING,
};

/* One shard. */
struct hold {
    struct sf_held_leases *held_leases;
    char *shard;
    enum hold_state state;
    struct sf_elector **electors;
    size_t elector_count;
    size_t outstanding; /* electors yet to win, or to release */
    bool wanted_again;
    uint64_t number;
    struct sf_timer timer;
    struct sf_timer hope;      /* set while the hold is worth waiting for */
    struct sf_timer prolonged; /* set while it must not be let go */
    struct hold *next;
};

struct sf_held_leases {
    const struct sf_rebalancer_options *options;
    void (*changed)(void *user, bool wanted);
    void *user;
    struct hold *holds;
    uint64_t holds_begun;
};

static const struct sf_ring *ring_of(const struct hold *hold)
{
    return sf_view_ring(hold->held_leases->options->view);
}

static struct hold *find_hold(const struct sf_held_leases *held_leases, const char *shard)
{
    struct hold *hold = held_leases->holds;
    while (hold && !sf_same(hold->shard, shard))
        hold = hold->next;
    return hold;
}

static void free_hold(struct hold *hold)
{
    LL_DELETE(hold->held_leases->holds, hold);
    for (size_t i = 0; i < hold->elector_count; i++)
        sf_elector_free(hold->electors[i]);
    sf_timer_stop(&hold->timer);
    sf_timer_stop(&hold->hope);
    sf_timer_stop(&hold->prolonged);
    free((void *)hold->electors);
    free(hold->shard);
    free(hold);
}

/* Letting go */

static void on_released(void *user)
{
    struct hold *hold = user;
    if (--hold->outstanding == 0)
        sf_timer_after(&hold->timer, 0);
}

static void release(struct hold *hold, bool and_delete)
{
    hold->state = HOLD_RELEASING;
    hold->outstanding = hold->elector_count;
    sf_timer_at(&hold->timer, hold->outstanding ? SF_NEVER : sf_now_ms());
    for (size_t i = 0; i < hold->elector_count; i++)
        (and_delete ? sf_elector_release_and_delete : sf_elector_release)(hold->electors[i],
                                                                          on_released, hold);
}

static void on_lost(void *user, const char *why)
{
    struct hold *hold = user;
    SF_WARN("lost the Lease of a shard that is down", "ring", ring_of(hold)->name, "shard",
            hold->shard, "why", why);
    hold->wanted_again = true;
    release(hold, false);
}

/* Taking */

static void begin_holding(struct hold *hold)
{
    hold->state = HOLD_HELD;
    hold->number = ++hold->held_leases->holds_begun;
    sf_timer_stop(&hold->hope);
    SF_INFO("took the Lease of a shard that is down", "ring", ring_of(hold)->name, "shard",
            hold->shard);
    hold->held_leases->changed(hold->held_leases->user, true);
}

static void on_won(void *user)
{
    struct hold *hold = user;
    if (--hold->outstanding == 0)
        begin_holding(hold);
}

/* What makes a Lease that we create one of the ring's. */
static sf_value lease_labels(const struct hold *hold, struct sf_arena *arena)
{
    const struct sf_ring *ring = ring_of(hold);
    sf_doc *labels = sf_json_doc(arena);
    if (ring->protocol->lease_ring_label)
        sf_set_entry(labels, "", ring->protocol->lease_ring_label, ring->name);
    if (ring->protocol->lease_shard_label)
        sf_set_entry(labels, "", ring->protocol->lease_shard_label, hold->shard);
    return sf_doc_value(labels);
}

static void contend(struct hold *hold, const struct sf_lease_name *leases, size_t count,
                    struct sf_arena *arena)
{
    const struct sf_rebalancer_options *options = hold->held_leases->options;
    hold->state = HOLD_TAKING;
    hold->outstanding = count;
    /* Should we die with a write in flight and no drain label set, the Lease must outlast it. */
    struct sf_lease_timing timing = options->timing;
    if (sf_view_ring(options->view)->protocol->fails_over_directly)
        timing.duration_ms += SF_LATE_WRITE_MS;
    for (size_t i = 0; i < count; i++) {
        struct sf_elector_options elector = {
            .namespace_name = leases[i].namespace_name,
            .name = leases[i].name,
            .holder_prefix = SF_REBALANCER_HOLDER_PREFIX,
            .timing = timing,
            .labels = lease_labels(hold, arena),
            .seen = sf_membership_lease(sf_view_membership(options->view), leases[i]),
            .won = on_won,
            .lost = on_lost,
            .user = hold,
        };
        SF_PUSH(hold->electors, hold->elector_count,
                sf_elector_start(options->elections, &elector));
    }
    if (!count) /* its name can have no Lease, so no replica can be running */
        begin_holding(hold);
}

/* Of the Leases that an unsharded controller might have, only those that exist. */
static size_t leases_to_take(const struct hold *hold, struct sf_arena *arena,
                             struct sf_lease_name **leases)
{
    const struct sf_membership *membership = sf_view_membership(hold->held_leases->options->view);
    const struct sf_lease_name *all;
    size_t total = sf_ring_leases_of(ring_of(hold), hold->shard, arena, &all);
    size_t count = 0;
    *leases = sf_arena_alloc(arena, total + 1, sizeof **leases);
    for (size_t i = 0; i < total; i++) {
        if (hold->shard[0] || sf_membership_lease(membership, all[i]))
            (*leases)[count++] = all[i];
    }
    return count;
}

static void contend_when_due(struct hold *hold)
{
    const struct sf_membership *membership = sf_view_membership(hold->held_leases->options->view);
    struct sf_arena arena = {0};
    struct sf_lease_name *leases;
    size_t count = leases_to_take(hold, &arena, &leases);
    int64_t due_ms = 0;
    for (size_t i = 0; i < count; i++)
        due_ms = sf_max(due_ms, sf_membership_failover_ms(membership, ring_of(hold), leases[i]));
    if (sf_now_ms() < due_ms)
        sf_timer_at(&hold->timer, due_ms);
    else
        contend(hold, leases, count, &arena);
    sf_arena_clear(&arena);
}

static void on_timer(void *user)
{
    struct hold *hold = user;
    if (hold->state == HOLD_DUE) {
        contend_when_due(hold);
        return;
    }
    struct sf_held_leases *held_leases = hold->held_leases;
    bool wanted_again = hold->wanted_again;
    free_hold(hold);
    held_leases->changed(held_leases->user, wanted_again);
}

static bool is_held(const struct hold *hold)
{
    bool held = hold && (hold->state == HOLD_HELD || hold->state == HOLD_CHECKPOINTED);
    for (size_t i = 0; held && i < hold->elector_count; i++)
        held = sf_elector_in_term(hold->electors[i]);
    return held;
}

uint64_t sf_held_leases_hold(const struct sf_held_leases *held_leases, const char *shard)
{
    const struct hold *hold = find_hold(held_leases, shard);
    return is_held(hold) ? hold->number : 0;
}

bool sf_held_leases_any(const struct sf_held_leases *held_leases)
{
    const struct hold *hold = held_leases->holds;
    while (hold && (!is_held(hold) || sf_timer_is_set(&hold->prolonged)))
        hold = hold->next;
    return hold != NULL;
}

static void on_hope_lost(void *user)
{
    const struct hold *hold = user;
    hold->held_leases->changed(hold->held_leases->user, false);
}

static void on_prolonged(void *user)
{
    const struct hold *hold = user;
    hold->held_leases->changed(hold->held_leases->user, true);
}

bool sf_held_leases_take(struct sf_held_leases *held_leases, const char *shard)
{
    struct hold *hold = find_hold(held_leases, shard);
    if (!hold) {
        struct sf_loop *loop = sf_kube_loop(held_leases->options->kube);
        hold = SF_NEW(struct hold);
        *hold = (struct hold){held_leases, sf_strdup(shard), HOLD_DUE};
        sf_timer_init(&hold->timer, loop, on_timer, hold);
        sf_timer_init(&hold->hope, loop, on_hope_lost, hold);
        sf_timer_init(&hold->prolonged, loop, on_prolonged, hold);
        sf_timer_after(&hold->timer, 0);
        sf_timer_after(&hold->hope, WORTH_WAITING_MS);
        LL_PREPEND(held_leases->holds, hold);
    }
    if (hold->state == HOLD_RELEASING)
        hold->wanted_again = true;
    return is_held(hold) || sf_timer_is_set(&hold->hope);
}

void sf_held_leases_prolong(struct sf_held_leases *held_leases, const char *shard,
                            int64_t duration_ms)
{
    struct hold *hold = find_hold(held_leases, shard);
    if (hold)
        sf_timer_after(&hold->prolonged, duration_ms);
}

bool sf_held_leases_involves(const struct sf_held_leases *held_leases, const char *shard)
{
    return find_hold(held_leases, shard) != NULL;
}

size_t sf_held_leases_checkpoint(struct sf_held_leases *held_leases)
{
    size_t count = 0;
    for (struct hold *hold = held_leases->holds; hold; hold = hold->next) {
        if (hold->state == HOLD_HELD)
            hold->state = HOLD_CHECKPOINTED;
        count += hold->state == HOLD_CHECKPOINTED;
    }
    return count;
}

void sf_held_leases_settle(struct sf_held_leases *held_leases,
                           bool (*is_unused)(void *user, const char *shard), void *user)
{
    for (struct hold *hold = held_leases->holds; hold; hold = hold->next) {
        if (hold->state != HOLD_CHECKPOINTED || sf_timer_is_set(&hold->prolonged))
            continue;
        bool unused = is_unused(user, hold->shard);
        if (unused)
            SF_INFO("deleting the Lease of a shard that is gone", "ring", ring_of(hold)->name,
                    "shard", hold->shard);
        release(hold, unused);
    }
}

/* True if the ring no longer says that the shard has these Leases. */
static bool is_redefined(const struct hold *hold)
{
    const struct sf_ring *ring = ring_of(hold);
    const struct sf_ring_shard *listed = sf_ring_shard(ring, hold->shard);
    return ring->protocol->lists_leases && hold->shard[0] &&
           (!listed || (hold->state != HOLD_DUE && listed->lease_count != hold->elector_count));
}

void sf_held_leases_review(struct sf_held_leases *held_leases)
{
    const struct sf_roster *roster = sf_view_roster(held_leases->options->view);
    for (struct hold *hold = held_leases->holds; hold; hold = hold->next) {
        enum sf_shard_state state = sf_roster_find(roster, hold->shard).state;
        if (hold->state != HOLD_RELEASING && (sf_shard_is_running(state) || is_redefined(hold)))
            release(hold, false);
        else if (hold->state == HOLD_DUE)
            sf_timer_after(&hold->timer, 0); /* another rebalancer may have let go */
    }
}

struct sf_held_leases *sf_held_leases_new(const struct sf_rebalancer_options *options,
                                          void (*changed)(void *user, bool wanted), void *user)
{
    struct sf_held_leases *held_leases = SF_NEW(struct sf_held_leases);
    *held_leases = (struct sf_held_leases){options, changed, user};
    return held_leases;
}

void sf_held_leases_free(struct sf_held_leases *held_leases)
{
    struct hold *hold, *next;
    LL_FOREACH_SAFE (held_leases->holds, hold, next)
        free_hold(hold);
    free(held_leases);
}
