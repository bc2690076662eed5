#include "webhook/custody.h"

#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"

enum ward_state {
    WARD_DUE, /* waits until its Leases may be taken */
    WARD_TAKING,
    WARD_HELD,
    WARD_CHECKPOINTED, /* held since before the last checkpoint */
    WARD_RELEASING,
};

/* One shard. */
struct ward {
    struct sf_custody *custody;
    char *shard;
    enum ward_state state;
    struct sf_elector **electors;
    size_t elector_count;
    size_t outstanding; /* electors yet to win, or to release */
    bool wanted_again;
    struct sf_timer timer;
    struct ward *next;
};

struct sf_custody {
    const struct sf_rebalancer_options *options;
    void (*changed)(void *user);
    void *user;
    struct ward *wards;
};

static const struct sf_ring *ring_of(const struct ward *ward)
{
    return sf_view_ring(ward->custody->options->view);
}

static struct ward *find_ward(const struct sf_custody *custody, const char *shard)
{
    struct ward *ward = custody->wards;
    while (ward && !sf_same(ward->shard, shard))
        ward = ward->next;
    return ward;
}

static void free_ward(struct ward *ward)
{
    LL_DELETE(ward->custody->wards, ward);
    for (size_t i = 0; i < ward->elector_count; i++)
        sf_elector_free(ward->electors[i]);
    sf_timer_stop(&ward->timer);
    free((void *)ward->electors);
    free(ward->shard);
    free(ward);
}

/* Letting go */

static void on_released(void *user)
{
    struct ward *ward = user;
    if (--ward->outstanding == 0)
        sf_timer_after(&ward->timer, 0);
}

static void release(struct ward *ward, bool and_delete)
{
    ward->state = WARD_RELEASING;
    ward->outstanding = ward->elector_count;
    sf_timer_at(&ward->timer, ward->outstanding ? SF_NEVER : sf_now_ms());
    for (size_t i = 0; i < ward->elector_count; i++)
        (and_delete ? sf_elector_release_and_delete : sf_elector_release)(ward->electors[i],
                                                                          on_released, ward);
}

static void on_lost(void *user, const char *why)
{
    struct ward *ward = user;
    SF_WARN("lost the Lease of a shard that is down", "ring", ring_of(ward)->name, "shard",
            ward->shard, "why", why);
    ward->wanted_again = true;
    release(ward, false);
}

/* Taking */

static void begin_holding(struct ward *ward)
{
    ward->state = WARD_HELD;
    SF_INFO("took the Lease of a shard that is down", "ring", ring_of(ward)->name, "shard",
            ward->shard);
    ward->custody->changed(ward->custody->user);
}

static void on_won(void *user)
{
    struct ward *ward = user;
    if (--ward->outstanding == 0)
        begin_holding(ward);
}

/* What makes a Lease that we create one of the ring's. */
static sf_value lease_labels(const struct ward *ward, struct sf_arena *arena)
{
    const struct sf_ring *ring = ring_of(ward);
    sf_doc *labels = sf_json_doc(arena);
    if (ring->protocol->lease_ring_label)
        sf_set_entry(labels, "", ring->protocol->lease_ring_label, ring->name);
    if (ring->protocol->lease_shard_label)
        sf_set_entry(labels, "", ring->protocol->lease_shard_label, ward->shard);
    return sf_doc_value(labels);
}

static void contend(struct ward *ward, const struct sf_lease_name *leases, size_t count,
                    struct sf_arena *arena)
{
    const struct sf_rebalancer_options *options = ward->custody->options;
    ward->state = WARD_TAKING;
    ward->outstanding = count;
    for (size_t i = 0; i < count; i++) {
        struct sf_elector_options elector = {
            .namespace_name = leases[i].namespace_name,
            .name = leases[i].name,
            .holder_prefix = SF_REBALANCER_HOLDER_PREFIX,
            .timing = options->timing,
            .labels = lease_labels(ward, arena),
            .seen = sf_membership_lease(sf_view_membership(options->view), leases[i]),
            .won = on_won,
            .lost = on_lost,
            .user = ward,
        };
        SF_PUSH(ward->electors, ward->elector_count,
                sf_elector_start(options->elections, &elector));
    }
    if (!count) /* its name can have no Lease, so no replica can be running */
        begin_holding(ward);
}

static void contend_when_due(struct ward *ward)
{
    const struct sf_membership *membership = sf_view_membership(ward->custody->options->view);
    struct sf_arena arena = {0};
    const struct sf_lease_name *leases;
    size_t count = sf_ring_leases_of(ring_of(ward), ward->shard, &arena, &leases);
    int64_t due_ms = 0;
    for (size_t i = 0; i < count; i++)
        due_ms = sf_max(due_ms, sf_membership_failover_ms(membership, ring_of(ward), leases[i]));
    if (sf_now_ms() < due_ms)
        sf_timer_at(&ward->timer, due_ms);
    else
        contend(ward, leases, count, &arena);
    sf_arena_clear(&arena);
}

static void on_timer(void *user)
{
    struct ward *ward = user;
    if (ward->state == WARD_DUE) {
        contend_when_due(ward);
        return;
    }
    struct sf_custody *custody = ward->custody;
    bool wanted_again = ward->wanted_again;
    free_ward(ward);
    if (wanted_again)
        custody->changed(custody->user);
}

bool sf_custody_holds(const struct sf_custody *custody, const char *shard)
{
    const struct ward *ward = find_ward(custody, shard);
    bool held = ward && (ward->state == WARD_HELD || ward->state == WARD_CHECKPOINTED);
    for (size_t i = 0; held && i < ward->elector_count; i++)
        held = sf_elector_in_term(ward->electors[i]);
    return held;
}

bool sf_custody_take(struct sf_custody *custody, const char *shard)
{
    struct ward *ward = find_ward(custody, shard);
    if (!ward) {
        ward = SF_NEW(struct ward);
        *ward = (struct ward){custody, sf_strdup(shard), WARD_DUE};
        sf_timer_init(&ward->timer, sf_kube_loop(custody->options->kube), on_timer, ward);
        sf_timer_after(&ward->timer, 0);
        LL_PREPEND(custody->wards, ward);
    }
    if (ward->state == WARD_RELEASING)
        ward->wanted_again = true;
    return sf_custody_holds(custody, shard);
}

bool sf_custody_involves(const struct sf_custody *custody, const char *shard)
{
    return find_ward(custody, shard) != NULL;
}

void sf_custody_checkpoint(struct sf_custody *custody)
{
    for (struct ward *ward = custody->wards; ward; ward = ward->next) {
        if (ward->state == WARD_HELD)
            ward->state = WARD_CHECKPOINTED;
    }
}

void sf_custody_settle(struct sf_custody *custody, bool (*is_unused)(void *user, const char *shard),
                       void *user)
{
    for (struct ward *ward = custody->wards; ward; ward = ward->next) {
        if (ward->state != WARD_CHECKPOINTED)
            continue;
        bool unused = is_unused(user, ward->shard);
        if (unused)
            SF_INFO("deleting the Lease of a shard that is gone", "ring", ring_of(ward)->name,
                    "shard", ward->shard);
        release(ward, unused);
    }
}

/* True if the ring no longer says that the shard has these Leases. */
static bool is_redefined(const struct ward *ward)
{
    const struct sf_ring *ring = ring_of(ward);
    const struct sf_ring_shard *listed = sf_ring_shard(ring, ward->shard);
    return ring->protocol->lists_leases &&
           (!listed || (ward->state != WARD_DUE && listed->lease_count != ward->elector_count));
}

void sf_custody_review(struct sf_custody *custody)
{
    const struct sf_roster *roster = sf_view_roster(custody->options->view);
    for (struct ward *ward = custody->wards; ward; ward = ward->next) {
        enum sf_shard_state state = sf_roster_find(roster, ward->shard).state;
        bool is_back = state == SF_SHARD_LIVE || state == SF_SHARD_WAITING;
        if (ward->state != WARD_RELEASING && (is_back || is_redefined(ward)))
            release(ward, false);
        else if (ward->state == WARD_DUE)
            sf_timer_after(&ward->timer, 0); /* another rebalancer may have let go */
    }
}

struct sf_custody *sf_custody_new(const struct sf_rebalancer_options *options,
                                  void (*changed)(void *user), void *user)
{
    struct sf_custody *custody = SF_NEW(struct sf_custody);
    *custody = (struct sf_custody){options, changed, user};
    return custody;
}

void sf_custody_free(struct sf_custody *custody)
{
    struct ward *ward, *next;
    LL_FOREACH_SAFE (custody->wards, ward, next)
        free_ward(ward);
    free(custody);
}
