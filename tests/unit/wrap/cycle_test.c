#include "shard/wrap/cycle.h"

#include <criterion/criterion.h>

TestSuite(cycle, .timeout = 60);

enum {
    GRACEFUL_MS = 30000,
    IDLE_WAIT_MS = 60000,
    TICK_MS = 50,
    LONG_MS = 3600 * 1000,
};

static struct sf_cycle cycle = {GRACEFUL_MS, IDLE_WAIT_MS};
static struct sf_cycle_facts facts;
static int64_t now_ms = 1000;

/* Returns the first action within that time. */
static enum sf_cycle_action pass(int64_t duration_ms)
{
    enum sf_cycle_action action = SF_CYCLE_WAIT;
    for (int64_t end_ms = now_ms + duration_ms; action == SF_CYCLE_WAIT && now_ms < end_ms;)
        action = sf_cycle_step(&cycle, &facts, now_ms += TICK_MS);
    facts.alive = facts.alive || action == SF_CYCLE_START;
    return action;
}

static void run_for_long(void)
{
    facts.mandate = SF_MANDATE_RUN;
    cr_assert_eq(pass(TICK_MS), SF_CYCLE_START);
    cr_assert_eq(pass(LONG_MS), SF_CYCLE_WAIT);
}

static void add_handoff(void)
{
    if (!facts.backlog.waiting++)
        facts.backlog.first_ms = now_ms;
    facts.backlog.last_ms = now_ms;
}

static void stop_for_a_handoff(void)
{
    run_for_long();
    facts.idle = true;
    add_handoff();
    cr_assert_eq(pass(1000), SF_CYCLE_STOP);
    cr_assert_eq(cycle.cause, SF_STOP_IDLE);
}

Test(cycle, starts_nothing_without_the_mandate_to_run)
{
    cr_assert_eq(pass(LONG_MS), SF_CYCLE_WAIT);
    facts.mandate = SF_MANDATE_MOVE;
    cr_assert_eq(pass(LONG_MS), SF_CYCLE_WAIT);
    cr_assert_eq(cycle.state, SF_CYCLE_MOVING);
    run_for_long();
}

Test(cycle, waits_for_an_idle_moment_up_to_the_limit)
{
    run_for_long();
    add_handoff();
    cr_assert_eq(pass(IDLE_WAIT_MS - TICK_MS), SF_CYCLE_WAIT);
    cr_assert_eq(pass(TICK_MS), SF_CYCLE_STOP);
    cr_assert_eq(cycle.cause, SF_STOP_OVERDUE);
}

Test(cycle, gathers_a_burst_of_handoffs_but_not_for_ever)
{
    run_for_long();
    facts.idle = true;
    do
        add_handoff();
    while (facts.backlog.waiting < 100 && pass(500) == SF_CYCLE_WAIT);
    cr_assert_eq(facts.backlog.waiting, 10);
}

Test(cycle, moves_nothing_until_the_command_and_its_writes_have_ended)
{
    stop_for_a_handoff();
    cr_assert_eq(pass(GRACEFUL_MS - TICK_MS), SF_CYCLE_WAIT);
    cr_assert_eq(pass(TICK_MS), SF_CYCLE_KILL);
    cr_assert_eq(pass(LONG_MS), SF_CYCLE_WAIT);
    cr_assert_eq(cycle.state, SF_CYCLE_STOPPING);

    facts.alive = false;
    facts.settle_ms = now_ms + 15000;
    pass(15000 - TICK_MS);
    cr_assert_eq(cycle.state, SF_CYCLE_SETTLING);
    pass(TICK_MS);
    cr_assert(cycle.state == SF_CYCLE_MOVING && cycle.admits);
}

Test(cycle, never_starts_the_command_beside_an_unfinished_move)
{
    stop_for_a_handoff();
    facts.alive = false;
    facts.backlog = (struct sf_backlog){.unfinished = 1};
    cr_assert_eq(pass(LONG_MS), SF_CYCLE_WAIT);
    facts.backlog.unfinished = 0;
    cr_assert_eq(pass(1000), SF_CYCLE_START);
}

Test(cycle, gives_the_command_a_turn_while_handoffs_keep_coming)
{
    stop_for_a_handoff();
    facts.alive = false;
    for (facts.backlog.unfinished = 10; facts.backlog.unfinished; facts.backlog.unfinished--)
        cr_assert_eq(pass(500), SF_CYCLE_WAIT);
    cr_assert(!cycle.admits);
    cr_assert_eq(pass(1000), SF_CYCLE_START);
    cr_assert_eq(pass(1900), SF_CYCLE_WAIT);
    cr_assert_eq(pass(1000), SF_CYCLE_STOP);
}

Test(cycle, makes_the_waiting_moves_at_a_shutdown_but_not_for_ever)
{
    run_for_long();
    add_handoff();
    facts.mandate = SF_MANDATE_FINISH;
    cr_assert_eq(pass(TICK_MS), SF_CYCLE_STOP);
    facts.alive = false;
    pass(5000);
    cr_assert(cycle.state == SF_CYCLE_MOVING && cycle.admits);
    cr_assert_eq(pass(LONG_MS), SF_CYCLE_WAIT);
    cr_assert_eq(cycle.state, SF_CYCLE_OFF);
}

Test(cycle, cuts_a_graceful_stop_short_when_the_lease_is_lost)
{
    stop_for_a_handoff();
    facts.mandate = SF_MANDATE_NONE;
    cr_assert_eq(pass(2500), SF_CYCLE_KILL);
}
