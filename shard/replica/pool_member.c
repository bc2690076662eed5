/* The I/O around spare.c. */
#include "shard/replica/pool_member.h"

#include "base/alloc.h"
#include "base/metrics.h"
#include "kube/budget.h"
#include "shard/replica/spare.h"

enum {
    AWAIT_OWNER_MS = 20
};

static const struct sf_metric spare_metric = {
    .name = "shardfleet_spare",
    .type = SF_GAUGE,
    .help = "1 while this replica of a pool leads no shard.",
    .labels = {"ring"},
};

struct sf_pool_member {
    struct sf_pool_member_options options;
    struct sf_spare spare;
    struct sf_arena arena; /* holds a shard's seat */
    bool has_started;
    bool has_won;   /* in this seat */
    bool is_paused; /* while the occupant leaves, and once it stops */

    struct sf_view_listener listener;
    struct sf_timer wake;
    struct sf_series *is_spare;
};

static struct sf_view *view_of(const struct sf_pool_member *member)
{
    return member->options.seat.territory.view;
}

static struct sf_spare_facts facts_of(const struct sf_pool_member *member)
{
    return (struct sf_spare_facts){sf_view_roster(view_of(member)),
                                   sf_view_membership(view_of(member))};
}

/* Seats */

static const struct sf_seat *make_seat(struct sf_pool_member *member, const char *shard)
{
    struct sf_shard *self = sf_arena_alloc(&member->arena, 1, sizeof *self);
    *self = *member->options.seat.territory.self;
    self->name = sf_arena_strdup(&member->arena, shard);
    struct sf_seat *seat = sf_arena_alloc(&member->arena, 1, sizeof *seat);
    *seat = sf_ring_seat(view_of(member), self, &member->arena);
    seat->is_pooled = true;
    seat->runs_singletons = !sf_shard_is_dedicated(sf_view_ring(view_of(member)), self);
    return seat;
}

static void sit(struct sf_pool_member *member)
{
    const struct sf_occupant *occupant = &member->options.occupant;
    bool is_spare = member->spare.shard == SF_NO_SHARD;
    /* A fleet budget has a part for each shard, so a spare draws as a standby of the first. */
    struct sf_pool_shard_name shard = sf_pool_shard_name(is_spare ? 0 : member->spare.shard);
    sf_budget_set_shard(member->options.budget, shard.text);
    SF_INFO(is_spare ? "waiting as a spare" : "going for a shard", "ring",
            sf_view_ring(view_of(member))->name, "shard", is_spare ? NULL : shard.text);

    struct sf_arena last_seat = member->arena;
    member->arena = (struct sf_arena){0};
    member->has_won = member->is_paused = false;
    sf_series_set(member->is_spare, 1);
    sf_timer_after(&member->wake, 0);
    occupant->sit(occupant->user, is_spare ? &member->options.seat : make_seat(member, shard.text));
    sf_arena_clear(&last_seat);
}

void sf_pool_member_left(struct sf_pool_member *member)
{
    struct sf_spare_facts facts = facts_of(member);
    sf_spare_choose(&member->spare, &facts, sf_now_ms());
    sit(member);
}

/* Decisions */

static void leave(struct sf_pool_member *member, bool leads)
{
    if (member->spare.shard != SF_NO_SHARD)
        SF_INFO("leaving the shard", "shard", sf_pool_shard_name(member->spare.shard).text,
                "reason", leads ? "it is retired" : "it does not need this replica");
    sf_pool_member_stop(member);
    member->options.occupant.leave(member->options.occupant.user);
}

static void step(void *user)
{
    struct sf_pool_member *member = user;
    const struct sf_occupant *occupant = &member->options.occupant;
    struct sf_owner *owner = occupant->owner(occupant->user);
    /* Until the Leases have been listed, every shard would seem to have no leader. */
    if (!owner || (!member->has_started && !sf_view_is_ready(view_of(member)))) {
        sf_timer_after(&member->wake, AWAIT_OWNER_MS);
        return;
    }
    struct sf_spare_facts facts = facts_of(member);
    facts.standing = sf_owner_standing(owner);
    enum sf_spare_action action = sf_spare_step(&member->spare, &facts, sf_now_ms());
    sf_timer_at(&member->wake, member->spare.wake_ms);
    member->has_started = member->has_started || member->spare.is_able;

    bool leads =
        facts.standing.term == SF_TERM_CONFIRMING || facts.standing.term == SF_TERM_LEADING;
    sf_series_set(member->is_spare, !leads);
    if (action == SF_SPARE_LEAVE)
        leave(member, leads);
    else if (action == SF_SPARE_CONTEND)
        sf_owner_contend(owner, sf_spare_lease(&facts, member->spare.shard));
    else if (leads && !member->has_won && occupant->won)
        occupant->won(occupant->user);
    member->has_won = member->has_won || leads;
}

static void on_view_changed(void *user, enum sf_view_change change)
{
    struct sf_pool_member *member = user;
    if (!member->is_paused && (change == SF_VIEW_RING || change == SF_VIEW_SHARDS))
        sf_timer_after(&member->wake, 0);
}

/* Life */

struct sf_pool_member *sf_pool_member_start(const struct sf_pool_member_options *options)
{
    struct sf_pool_member *member = SF_NEW(struct sf_pool_member);
    member->options = *options;
    member->options.seat.is_pooled = true;
    member->spare = sf_spare_new(sf_elections_identity(options->runtime->elections),
                                 options->seat.territory.self, &options->timing);
    member->is_spare = SF_SERIES(&spare_metric, sf_view_ring(view_of(member))->name);
    member->listener = (struct sf_view_listener){on_view_changed, member};
    sf_view_listen(view_of(member), &member->listener);
    sf_timer_init(&member->wake, options->runtime->loop, step, member);
    sit(member);
    return member;
}

void sf_pool_member_stop(struct sf_pool_member *member)
{
    member->is_paused = true;
    sf_timer_stop(&member->wake);
}

void sf_pool_member_free(struct sf_pool_member *member)
{
    if (!member)
        return;
    sf_timer_stop(&member->wake);
    sf_view_unlisten(view_of(member), &member->listener);
    sf_series_remove(member->is_spare);
    sf_arena_clear(&member->arena);
    free(member);
}

bool sf_pool_member_has_started(const struct sf_pool_member *member)
{
    return member->has_started;
}
