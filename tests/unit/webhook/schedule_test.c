#include "webhook/schedule.h"

#include <criterion/criterion.h>

enum {
    MOST = 5005
};

static struct sf_schedule *schedule;
static struct sf_move_turn turns[MOST];
static int added;
static int64_t wake_ms;

static void set_up(void)
{
    schedule = sf_schedule_new(0, 0);
}

static void tear_down(void)
{
    sf_schedule_free(schedule);
}

TestSuite(schedule, .init = set_up, .fini = tear_down, .timeout = 60);

static void add(int count, enum sf_move_lane lane, const char *shard, const char *tenant)
{
    while (count-- > 0)
        sf_schedule_add(schedule, &turns[added++], lane, shard, tenant);
}

/* Begins all that may begin, and returns how many. */
static int begin_all(int64_t now_ms)
{
    int count = 0;
    while (sf_schedule_next(schedule, now_ms, &wake_ms))
        count++;
    return count;
}

/* A shard that finishes its handoffs in order, one in each `each_ms` after a fixed `delay_ms`.
 * Returns the longest that any took, and in `end_ms` when the last was done. */
static int64_t serve(int64_t delay_ms, int64_t each_ms, int64_t *end_ms)
{
    int64_t longest_ms = 0;
    int64_t free_ms = 0;
    int done = 0;
    for (int64_t now_ms = 0; done < added; now_ms++) {
        begin_all(now_ms);
        int64_t began_ms = turns[done].began_ms;
        if (now_ms < sf_max(free_ms, began_ms + delay_ms) + each_ms)
            continue;
        longest_ms = sf_max(longest_ms, now_ms - began_ms);
        sf_schedule_finish(schedule, &turns[done++], now_ms);
        *end_ms = free_ms = now_ms;
    }
    return longest_ms;
}

Test(schedule, asks_a_slow_shard_for_no_more_than_it_can_finish_and_keeps_it_busy)
{
    int64_t end_ms = 0;
    add(205, SF_MOVES_HANDOFF, "a", "large");
    cr_assert_lt(serve(0, 220, &end_ms), 3000); /* all at once, the last would take 45 s */
    cr_assert_eq(end_ms, 205 * 220);
}

Test(schedule, widens_the_window_where_moves_are_slow_however_few_they_are)
{
    int64_t end_ms = 0;
    add(1000, SF_MOVES_HANDOFF, "a", "large");
    serve(3000, 1, &end_ms);
    cr_assert_lt(end_ms, 75000); /* four at a time would take 750 s */
}

Test(schedule, lets_a_small_tenant_go_at_once_beside_a_large_one)
{
    add(5000, SF_MOVES_CARRIED, "dead", "large");
    cr_assert_eq(begin_all(0), 256);
    add(5, SF_MOVES_CARRIED, "dead", "small");
    cr_assert_eq(begin_all(0), 5);
    cr_assert_eq(turns[MOST - 1].state, SF_TURN_UNDER_WAY);
    cr_assert_eq(sf_schedule_most_expendable(schedule), &turns[4999]);
}

Test(schedule, gives_tenants_turns_and_each_shard_its_own_window)
{
    add(100, SF_MOVES_HANDOFF, "a", "x");
    add(100, SF_MOVES_HANDOFF, "a", "y");
    add(100, SF_MOVES_HANDOFF, "b", "x");
    cr_assert_eq(begin_all(0), 16);
    cr_assert(turns[103].state == SF_TURN_UNDER_WAY && turns[4].state == SF_TURN_WAITING);
    cr_assert_eq(sf_schedule_waiting(schedule), 284);
}

Test(schedule, gets_past_handoffs_that_wait_for_long_reconciles)
{
    add(100, SF_MOVES_HANDOFF, "a", "x");
    cr_assert_eq(begin_all(0), 8);
    cr_assert_eq(wake_ms, 1000);
    cr_assert_eq(begin_all(1000), 1);
    cr_assert_eq(wake_ms, 3000);
    sf_schedule_finish(schedule, &turns[8], 1010);
    cr_assert_eq(begin_all(1010), 9);
    sf_schedule_finish(schedule, &turns[0], 60000); /* it has no place any more */
}

Test(schedule, spends_a_limited_pace_on_failovers_first_and_none_on_new_objects)
{
    sf_schedule_free(schedule);
    schedule = sf_schedule_new(2, 0);
    add(1, SF_MOVES_HANDOFF, "a", "x");
    add(1, SF_MOVES_CARRIED, "dead", "x");
    add(10, SF_MOVES_NEW, "", "x");
    cr_assert_eq(begin_all(0), 11);
    cr_assert_eq(turns[0].state, SF_TURN_WAITING);
    cr_assert_eq(wake_ms, 500);
    cr_assert_eq(begin_all(500), 1);
}
