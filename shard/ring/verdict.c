#include "shard/ring/verdict.h"

#include "base/text.h"

#include <stdio.h>

static const struct {
    const char *name;
    const char *text;
} reasons[] = {
    [SF_REASON_IN_PLACE] = {"in-place", "it is where it belongs"},
    [SF_REASON_NOT_SELECTED] = {"not-selected",
                                "the ring's objectSelector or namespaceSelector leaves it out"},
    [SF_REASON_PINNED] = {"pinned", "a person pinned it to its shard"},
    [SF_REASON_HANDING_OFF] = {"handing-off", "its shard is handing it over"},
    [SF_REASON_AWAITING_LEADER] = {"awaiting-leader",
                                   "a shard has no leader, and has until failoverAfter to return"},
    [SF_REASON_AWAITING_OWNER] = {"awaiting-owner", "it follows its owner, which must move first"},
    [SF_REASON_NO_SHARD] = {"no-shard", "no live shard may take its tenant's objects"},
    [SF_REASON_CANNOT_ACKNOWLEDGE] = {"cannot-acknowledge",
                                      "its shard cannot hand it over, and must be stopped first"},
    [SF_REASON_LEASES_UNKNOWN] = {"leases-unknown",
                                  "spec.shards does not list the Leases of its shard"},
    [SF_REASON_UNSHARDED] =
        {"unsharded", "the controller of unlabelled objects has it, and cannot hand it over"},
    [SF_REASON_ADOPTED] = {"adopted",
                           "another sharder put it there, and it stays while that shard runs"},
    [SF_REASON_NOT_REBALANCED] = {"not-rebalanced",
                                  "it hashes elsewhere, but the ring's rebalancePolicy is Never"},
    [SF_REASON_RING_REFUSED] = {"ring-refused",
                                "its ring is refused, so its shard reconciles nothing"},
    [SF_REASON_STOPPING] = {"stopping", "its shard's leader is stopping, and has no successor"},
    [SF_REASON_HANDOFF_STUCK] = {"handoff-stuck",
                                 "its shard has stopped work on it, and cannot hand it over"},
    [SF_REASON_NO_CONTROLLER] = {"no-controller", "its shard has no controller for its resource"},
    [SF_REASON_PAUSED] = {"paused", "its shard's command is not running, or cannot see it yet"},
    [SF_REASON_UNASSIGNED] = {"unassigned", "it has no shard"},
    [SF_REASON_REBALANCE] = {"rebalance", "it now belongs on another shard"},
    [SF_REASON_DRAIN] = {"drain", "its shard is being emptied"},
    [SF_REASON_FAILOVER] = {"failover", "its shard is down"},
    [SF_REASON_DEDICATION] = {"dedication", "its shard may not serve its tenant"},
    [SF_REASON_NAMESPACE] = {"namespace", "its shard does not watch its namespace"},
    [SF_REASON_OWNER] = {"owner", "it follows its owner"},
    [SF_REASON_BACKLOG] = {"backlog", "it is queued, and another shard can start on it sooner"},
    [SF_REASON_LOAD] = {"load", "its shard is chosen to even out the load"},
};

const char *sf_reason_name(enum sf_reason reason)
{
    return reasons[reason].name;
}

const char *sf_reason_text(enum sf_reason reason)
{
    return reasons[reason].text;
}

/* An object that has a shard. */
struct matter {
    const struct sf_roster *roster;
    const struct sf_subject *subject;
    const struct sf_marks *marks;
    struct sf_shard home;
    bool accepted;
    bool abandoned; /* its shard is down */
};

static struct sf_verdict stay(enum sf_reason reason)
{
    return (struct sf_verdict){.reason = reason};
}

static struct sf_verdict go(enum sf_action action, enum sf_reason reason, const char *target)
{
    struct sf_verdict verdict = {.action = action, .reason = reason};
    snprintf(verdict.target, sizeof verdict.target, "%s", target);
    return verdict;
}

/* The object should leave for `target`. Who may take it there depends on the state of its shard. */
static struct sf_verdict leave(const struct matter *matter, enum sf_reason reason,
                               const char *target)
{
    const struct sf_ring *ring = matter->roster->ring;
    bool mute = !ring->protocol->hands_over;
    if (matter->abandoned) {
        if (mute && !sf_ring_shard(ring, matter->home.name))
            return stay(SF_REASON_LEASES_UNKNOWN);
        return go(SF_ACTION_FAIL_OVER, SF_REASON_FAILOVER, target);
    }
    if (sf_shard_awaits_leader(matter->home.state))
        return stay(SF_REASON_AWAITING_LEADER);
    if (mute)
        return stay(SF_REASON_CANNOT_ACKNOWLEDGE);
    if (!sf_shard_watches(&matter->home, matter->subject->namespace_name))
        return go(SF_ACTION_RECOVER, SF_REASON_NAMESPACE, target);
    if (matter->marks->drain[0])
        return stay(SF_REASON_HANDING_OFF);
    return go(SF_ACTION_HAND_OFF, reason, target);
}

static struct sf_verdict follow(const struct matter *matter, const struct sf_marks *owner)
{
    const char *target = sf_marks_destination(owner);
    if (sf_same(target, matter->home.name))
        return stay(matter->abandoned ? SF_REASON_AWAITING_OWNER : SF_REASON_IN_PLACE);
    /* The owner's handoff takes it along, once the owner's last reconcile is over. */
    if (!owner->shard[0] || (owner->drain[0] && !matter->abandoned))
        return stay(SF_REASON_AWAITING_OWNER);
    if (matter->abandoned || matter->roster->ring->protocol->hands_over)
        return leave(matter, SF_REASON_OWNER, target);
    if (!sf_shard_is_running(sf_roster_find(matter->roster, target).state))
        return stay(SF_REASON_AWAITING_OWNER);
    return go(SF_ACTION_FOLLOW, SF_REASON_OWNER, target);
}

/* It has a drain label. Only its shard may give that handoff up; we finish it. */
static struct sf_verdict finish(const struct matter *matter, const struct sf_marks *owner)
{
    bool is_left_behind = owner && owner->shard[0] && !sf_same(owner->shard, matter->home.name);
    if (is_left_behind && !matter->abandoned && !matter->roster->ring->protocol->hands_over)
        return go(SF_ACTION_FOLLOW, SF_REASON_OWNER, matter->marks->drain);
    return leave(matter, SF_REASON_HANDING_OFF, matter->marks->drain);
}

static struct sf_verdict rehash(const struct matter *matter)
{
    const struct sf_ring *ring = matter->roster->ring;
    if (matter->accepted && sf_marks_are_pin(ring, matter->marks))
        return stay(SF_REASON_PINNED);
    if (sf_shard_awaits_leader(matter->home.state))
        return stay(SF_REASON_AWAITING_LEADER);
    bool has_worker = matter->accepted && !matter->abandoned;
    bool is_emptied = sf_shard_weight(ring, matter->home.name) == 0;
    if (has_worker && !is_emptied && sf_marks_pinned(matter->marks))
        return stay(SF_REASON_ADOPTED);
    if (has_worker && !is_emptied && sf_ring_keeps_tenants(ring))
        return stay(SF_REASON_IN_PLACE);
    if (ring->balances_load && sf_marks_for_load(matter->marks) &&
        sf_shard_is_candidate(matter->roster, &matter->home, matter->subject))
        return stay(SF_REASON_LOAD);

    const struct sf_shard *target = sf_place(matter->roster, matter->subject);
    if (!target || (has_worker && sf_ring_is_draining(ring, target->name)))
        return stay(SF_REASON_NO_SHARD);
    if (sf_same(target->name, matter->home.name))
        return stay(SF_REASON_IN_PLACE);

    if (!matter->accepted)
        return leave(matter, SF_REASON_DEDICATION, target->name);
    if (is_emptied)
        return leave(matter, SF_REASON_DRAIN, target->name);
    if (has_worker && ring->never_rebalances)
        return stay(SF_REASON_NOT_REBALANCED);
    /* One shard's absence can change a tenant's choice among the others. A restart moves nothing,
     * so a move that is in no hurry must be right whether or not that shard comes back. */
    if (!matter->abandoned && sf_place_hopefully(matter->roster, matter->subject) != target)
        return stay(SF_REASON_AWAITING_LEADER);
    return leave(matter, SF_REASON_REBALANCE, target->name);
}

static struct sf_verdict judge_unlabelled(const struct sf_roster *roster,
                                          const struct sf_subject *subject,
                                          const struct sf_marks *owner)
{
    bool has_placed_owner = owner && owner->shard[0];
    if (!has_placed_owner && !subject->selected)
        return stay(SF_REASON_NOT_SELECTED);
    if (roster->unsharded && sf_shard_is_running(roster->unsharded->state))
        return stay(SF_REASON_UNSHARDED);

    enum sf_action action = roster->unsharded ? SF_ACTION_FAIL_OVER : SF_ACTION_PLACE;
    if (has_placed_owner)
        return go(action, SF_REASON_UNASSIGNED, sf_marks_destination(owner));
    if (owner)
        return stay(SF_REASON_AWAITING_OWNER);
    const struct sf_shard *target = sf_place(roster, subject);
    return target ? go(action, SF_REASON_UNASSIGNED, target->name) : stay(SF_REASON_NO_SHARD);
}

struct sf_verdict sf_judge(const struct sf_roster *roster, const struct sf_subject *subject,
                           const struct sf_marks *marks, const struct sf_marks *owner)
{
    struct sf_verdict verdict;
    if (!marks->shard[0]) {
        verdict = judge_unlabelled(roster, subject, owner);
        verdict.stray =
            verdict.reason != SF_REASON_NOT_SELECTED && verdict.reason != SF_REASON_UNSHARDED;
        return verdict;
    }

    struct matter matter = {roster, subject, marks, sf_roster_find(roster, marks->shard)};
    matter.accepted =
        (owner && !subject->tenant[0]) || sf_shard_accepts(roster->ring, &matter.home, subject);
    matter.abandoned =
        matter.home.state == SF_SHARD_DOWN || matter.home.state == SF_SHARD_FAILING_OVER;
    if (marks->drain[0])
        verdict = finish(&matter, owner);
    else
        verdict = owner ? follow(&matter, owner) : rehash(&matter);
    verdict.stray = matter.abandoned || !matter.accepted;
    return verdict;
}

bool sf_may_move_for_load(const struct sf_roster *roster, const struct sf_subject *subject,
                          const struct sf_marks *marks, const struct sf_marks *owner,
                          const char *from, const char *to)
{
    const struct sf_ring *ring = roster->ring;
    struct sf_shard home = sf_roster_find(roster, from);
    struct sf_shard target = sf_roster_find(roster, to);
    bool is_free = !owner && !marks->drain[0] && !sf_marks_pinned(marks);
    return ring->balances_load && !ring->never_rebalances && is_free &&
           sf_same(marks->shard, from) && !sf_same(from, to) && home.state == SF_SHARD_LIVE &&
           sf_shard_watches(&home, subject->namespace_name) && target.state == SF_SHARD_LIVE &&
           sf_shard_is_candidate(roster, &target, subject);
}
