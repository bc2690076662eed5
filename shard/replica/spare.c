#include "shard/replica/spare.h"

#include "base/text.h"

enum {
    AT_REST_MS = 500,
    ALERT_MS = 50,
};

/* How badly a shard needs this replica, from least to most. */
enum need {
    NEED_NONE,
    NEED_SOON, /* its leader is overdue, or is stopping and does not make way: warm the caches */
    NEED_RETIRING, /* it is past the size, so a failover would do as well */
    NEED_NEW,      /* it has no Lease, and so most likely no objects */
    NEED_URGENT,   /* its Lease can be taken, and its objects wait */
};

struct sf_spare sf_spare_new(const char *identity, const struct sf_shard *self,
                             const struct sf_lease_timing *timing)
{
    return (struct sf_spare){identity, self, timing->retry_period_ms, .shard = SF_NO_SHARD};
}

const struct sf_lease_observer *sf_spare_lease(const struct sf_spare_facts *facts, int64_t shard)
{
    return sf_membership_shard_lease(facts->membership, facts->roster->ring,
                                     sf_pool_shard_name(shard).text);
}

/* As the elector will judge it, and a wrapped command never shares a Lease. */
static bool may_succeed(const struct sf_spare *spare, const struct sf_roster *roster, int64_t shard)
{
    struct sf_shard leader = sf_roster_find(roster, sf_pool_shard_name(shard).text);
    const char *ours = spare->self->namespaces;
    return !spare->self->wrapped && !leader.wrapped && !leader.dedicated &&
           (sf_is_empty(ours) ? sf_is_empty(leader.namespaces) : sf_same(ours, leader.namespaces));
}

/* A ring that loses its pool retires nothing: the leaders carry on until they are replaced. */
static bool is_wanted(const struct sf_spare *spare, const struct sf_ring_pool *pool, int64_t shard)
{
    return pool->shards ? sf_pool_needs_leader(pool, sf_pool_shard_name(shard).text)
                        : shard == spare->shard;
}

static enum need need_by_lease(const struct sf_spare *spare, const struct sf_spare_facts *facts,
                               int64_t shard, int64_t now_ms)
{
    const struct sf_lease_observer *lease = sf_spare_lease(facts, shard);
    if (!lease || !lease->exists)
        return !lease || now_ms >= sf_lease_free_at_ms(lease) ? NEED_NEW : NEED_SOON;

    const struct sf_lease_record *record = &lease->record;
    if (now_ms >= sf_lease_free_at_ms(lease) || sf_same(record->holder, spare->identity))
        return NEED_URGENT;
    if (now_ms >= sf_lease_takeable_at_ms(lease) && may_succeed(spare, facts->roster, shard))
        return NEED_URGENT;
    int64_t overdue_ms = sf_max(record->duration_ms / 2, spare->retry_period_ms * 3 / 2);
    bool is_ending = !record->holder[0] || sf_lease_stopper(record, record->holder) ||
                     now_ms >= lease->changed_ms + overdue_ms;
    return is_ending ? NEED_SOON : NEED_NONE;
}

static enum need need_of(const struct sf_spare *spare, const struct sf_spare_facts *facts,
                         int64_t shard, int64_t now_ms)
{
    const struct sf_ring_pool *pool = &facts->roster->ring->pool;
    enum need need =
        is_wanted(spare, pool, shard) ? need_by_lease(spare, facts, shard, now_ms) : NEED_NONE;
    return shard >= pool->shards && need > NEED_RETIRING ? NEED_RETIRING : need;
}

/* The neediest shard, if its need is at least `least`. */
static int64_t neediest(const struct sf_spare *spare, const struct sf_spare_facts *facts,
                        enum need least, int64_t now_ms)
{
    int64_t best = SF_NO_SHARD;
    uint64_t best_rank = 0;
    int64_t extent = spare->is_able ? sf_pool_extent(&facts->roster->ring->pool) : 0;
    for (int64_t shard = 0; shard < extent; shard++) {
        enum need need = need_of(spare, facts, shard, now_ms);
        uint64_t rank = sf_hash_text(spare->identity, (uint64_t)shard);
        if (need > least || (need == least && rank >= best_rank)) {
            best = shard;
            best_rank = rank;
            least = need;
        }
    }
    return best;
}

void sf_spare_choose(struct sf_spare *spare, const struct sf_spare_facts *facts, int64_t now_ms)
{
    spare->shard = neediest(spare, facts, NEED_SOON, now_ms);
}

/* A replica that lost its term, or cannot work, keeps its seat for as long as nobody else takes it.
 * So after an outage of the API server, each goes back to the shard whose caches it has. */
static enum sf_spare_action stand_by(const struct sf_spare *spare,
                                     const struct sf_spare_facts *facts, int64_t now_ms)
{
    const struct sf_term_standing *standing = &facts->standing;
    enum need need = need_of(spare, facts, spare->shard, now_ms);
    if (need == NEED_NONE ||
        (need == NEED_SOON && neediest(spare, facts, NEED_URGENT, now_ms) != SF_NO_SHARD))
        return SF_SPARE_LEAVE;
    bool may_contend = standing->is_held_back && standing->term == SF_TERM_STANDBY;
    return may_contend && !spare->is_wary ? SF_SPARE_CONTEND : SF_SPARE_WAIT;
}

enum sf_spare_action sf_spare_step(struct sf_spare *spare, const struct sf_spare_facts *facts,
                                   int64_t now_ms)
{
    const struct sf_term_standing *standing = &facts->standing;
    bool has_shard = spare->shard != SF_NO_SHARD;
    if (standing->caches != SF_CACHE_LOADING) {
        spare->is_able = standing->caches == SF_CACHE_CURRENT;
        spare->is_wary = has_shard ? !spare->is_able : spare->is_wary;
    }
    bool is_at_rest = has_shard ? standing->term == SF_TERM_LEADING : spare->is_able;
    spare->wake_ms = now_ms + (is_at_rest ? AT_REST_MS : ALERT_MS);

    if (!has_shard)
        return neediest(spare, facts, NEED_SOON, now_ms) == SF_NO_SHARD ? SF_SPARE_WAIT
                                                                        : SF_SPARE_LEAVE;
    if (standing->term == SF_TERM_STANDBY || standing->term == SF_TERM_RESTING)
        return stand_by(spare, facts, now_ms);
    return is_wanted(spare, &facts->roster->ring->pool, spare->shard) ? SF_SPARE_WAIT
                                                                      : SF_SPARE_LEAVE;
}
