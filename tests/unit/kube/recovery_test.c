#include "kube/recovery.h"

#include <criterion/criterion.h>

TestSuite(recovery, .timeout = 60);

static struct sf_recovery recovery;

#define NEXT(...) sf_recovery_next(&recovery, &(struct sf_step_outcome){__VA_ARGS__}, 0)

Test(recovery, lists_once_then_resumes_each_clean_close)
{
    cr_expect_eq(recovery.step, SF_STEP_LIST);
    cr_expect_eq(NEXT(SF_OK), 0);
    cr_expect_eq(NEXT(SF_OK, .lasted_ms = 1000), 0);
    cr_expect_eq(NEXT(SF_OK, .progressed = true), 0);
    cr_expect_eq(recovery.step, SF_STEP_WATCH);
}

Test(recovery, takes_an_empty_watch_that_ends_at_once_for_an_error)
{
    NEXT(SF_OK);
    cr_expect_eq(NEXT(SF_OK, .lasted_ms = 999), 800);
}

Test(recovery, checks_the_servers_version_after_a_broken_watch)
{
    NEXT(SF_OK);
    NEXT(SF_EUNREACHABLE);
    cr_expect_eq(recovery.step, SF_STEP_CHECK);
    NEXT(SF_ETHROTTLED);
    cr_expect_eq(recovery.step, SF_STEP_CHECK);
    cr_expect_eq(NEXT(SF_OK), 0);
    cr_expect_eq(recovery.step, SF_STEP_WATCH);
}

Test(recovery, lists_again_after_410_or_a_removed_crd_but_cannot_spin)
{
    NEXT(SF_OK);
    cr_expect_eq(NEXT(SF_EGONE), 0);
    cr_expect_eq(recovery.step, SF_STEP_LIST);
    NEXT(SF_OK);
    cr_expect_eq(NEXT(SF_EGONE), 1600);
    NEXT(SF_OK);
    cr_expect_eq(NEXT(SF_ENOTINSTALLED), 3200);
    NEXT(SF_EUNREACHABLE);
    cr_expect_eq(recovery.step, SF_STEP_LIST);
}

Test(recovery, stops_paging_when_a_continue_token_expires)
{
    NEXT(SF_EGONE);
    cr_expect(recovery.unpaged && recovery.step == SF_STEP_LIST);
    NEXT(SF_OK);
    cr_expect_not(recovery.unpaged);
}

Test(recovery, backs_off_up_to_30_s_until_a_watch_holds)
{
    cr_expect_eq(NEXT(SF_ESERVER), 800);
    cr_expect_eq(NEXT(SF_ESERVER), 1600);
    cr_expect_eq(NEXT(SF_ETHROTTLED, .retry_after_ms = 9000), 9000);
    cr_expect_eq(sf_recovery_backoff_ms(1000, 0, 10000), 30000);
    cr_expect_eq(sf_recovery_backoff_ms(1000, 0, 10001), 20000);
    NEXT(SF_OK);
    cr_expect_eq(NEXT(SF_ETIMEOUT, .lasted_ms = 40000), 800);
}

Test(recovery, gives_each_watch_a_deadline_below_a_load_balancers)
{
    for (uint64_t random = 0; random < 100; random++) {
        struct sf_watch_timeouts timeouts = sf_recovery_watch_timeouts(random);
        cr_assert(timeouts.server_s * 1000LL < timeouts.deadline_ms &&
                  timeouts.deadline_ms < 60000);
    }
}
