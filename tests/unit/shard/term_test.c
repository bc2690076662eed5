#include "shard/owner/term.h"

#include <criterion/criterion.h>

static struct sf_term term;
static struct sf_term_facts facts;

static enum sf_term_action step(int64_t now_ms, enum sf_term_event event)
{
    return sf_term_step(&term, event, &facts, now_ms);
}

static void lead(void)
{
    term = sf_term_new(1000, 500);
    facts = (struct sf_term_facts){SF_WORK_RUNNING, SF_NEVER, 100000};
    cr_assert_eq(step(0, SF_TERM_WON), SF_TERM_CONFIRM);
    cr_assert_eq(step(0, SF_TERM_CONFIRMED), SF_TERM_START);
}

TestSuite(term, .init = lead, .timeout = 300);

Test(term, that_is_stopped_makes_way_then_cancels_then_exits)
{
    cr_assert_eq(step(0, SF_TERM_STOP), SF_TERM_MAKE_WAY);
    cr_assert(step(0, SF_TERM_TICK) == SF_TERM_WAIT && term.wake_ms == 1000);
    cr_assert_eq(step(1000, SF_TERM_TICK), SF_TERM_CANCEL);
    cr_assert(step(1000, SF_TERM_TICK) == SF_TERM_WAIT && sf_term_allows_work(&term));
    cr_assert_eq(step(term.wake_ms, SF_TERM_TICK), SF_TERM_EXIT);
}

Test(term, that_is_idle_releases_at_once)
{
    facts.work = SF_WORK_IDLE;
    cr_assert_eq(step(0, SF_TERM_STOP), SF_TERM_RELEASE);
    cr_assert_eq(step(0, SF_TERM_RELEASED), SF_TERM_END);
}

Test(term, exits_if_its_work_outlasts_a_lost_lease)
{
    cr_assert_eq(step(0, SF_TERM_LOST), SF_TERM_ABANDON);
    cr_assert(step(0, SF_TERM_TICK) == SF_TERM_WAIT && !sf_term_allows_work(&term));
    cr_assert_eq(step(100000, SF_TERM_TICK), SF_TERM_EXIT);
}

Test(term, does_not_lead_on_a_read_that_began_before_its_latest_win)
{
    facts.work = SF_WORK_IDLE;
    for (int wins = 0; wins < 2; wins++) {
        step(0, SF_TERM_LOST);
        cr_assert_eq(step(0, SF_TERM_TICK), SF_TERM_CONTEND);
        cr_assert_eq(step(0, SF_TERM_WON), SF_TERM_CONFIRM);
    }
    cr_assert_eq(step(0, SF_TERM_CONFIRMED), SF_TERM_WAIT);
    cr_assert_eq(step(0, SF_TERM_CONFIRMED), SF_TERM_START);
}

Test(term, that_is_blind_cancels_nothing_and_contends_only_once_it_can_see)
{
    facts.failing_since_ms = 0;
    cr_assert(step(499, SF_TERM_TICK) == SF_TERM_WAIT && term.wake_ms == 500);
    cr_assert_eq(step(500, SF_TERM_TICK), SF_TERM_MAKE_WAY);
    cr_assert(step(90000, SF_TERM_TICK) == SF_TERM_WAIT && term.wake_ms == SF_NEVER);
    facts.work = SF_WORK_IDLE;
    cr_assert_eq(step(90000, SF_TERM_TICK), SF_TERM_RELEASE);
    cr_assert_eq(step(90000, SF_TERM_RELEASED), SF_TERM_WAIT);
    facts.failing_since_ms = SF_NEVER;
    cr_assert_eq(step(90000, SF_TERM_TICK), SF_TERM_CONTEND);
}

Test(term, that_is_stopped_while_reclaiming_ignores_the_win)
{
    facts.failing_since_ms = 0;
    step(500, SF_TERM_TICK);
    facts.failing_since_ms = SF_NEVER;
    cr_assert_eq(step(600, SF_TERM_TICK), SF_TERM_RECLAIM);
    cr_assert_eq(step(600, SF_TERM_STOP), SF_TERM_MAKE_WAY);
    cr_assert_eq(step(600, SF_TERM_WON), SF_TERM_WAIT);
}
