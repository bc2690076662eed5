#include "kube/lease.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

static const struct sf_lease_timing timing = {15000, 10000, 2000};
static struct sf_lease lease;
static struct sf_lease_action action;

static void set_up(void)
{
    sf_lease_init(&lease, "me", &timing, NULL);
}

TestSuite(lease, .init = set_up, .timeout = 60);
TestSuite(lease_observer, .timeout = 60);

/* Valid until the next call. */
static struct sf_lease_record *held_by(const char *holder, uint64_t version)
{
    static struct sf_lease_record record;
    record = (struct sf_lease_record){"first", version, .duration_ms = 15000};
    snprintf(record.holder, sizeof record.holder, "%s", holder);
    return &record;
}

static enum sf_lease_request step(int64_t now_ms, enum sf_lease_event_type type,
                                  const struct sf_lease_record *record)
{
    action = sf_lease_step(&lease, &(struct sf_lease_event){type, record}, now_ms);
    return action.request;
}

static void start_and_read(int64_t now_ms, const struct sf_lease_record *record)
{
    cr_assert_eq(step(now_ms, SF_LEASE_TICK, NULL), SF_LEASE_GET);
    step(now_ms, SF_LEASE_REPLIED, record);
}

/* Sent at 0, answered at 100, as version 1. */
static void win(void)
{
    start_and_read(0, NULL);
    cr_assert_eq(action.request, SF_LEASE_POST);
    step(100, SF_LEASE_REPLIED, held_by("me", 1));
    cr_assert_eq(action.notice, SF_LEASE_WON);
}

Test(lease, a_term_counts_from_when_the_write_was_sent)
{
    win();
    cr_assert_eq(action.wake_ms, 2000);
    cr_assert_eq(step(2000, SF_LEASE_TICK, NULL), SF_LEASE_PUT);
    cr_assert(action.record.version == 1 && action.record.transitions == 0);
    cr_assert_str_eq(action.record.uid, "first");
    step(3000, SF_LEASE_REPLIED, held_by("me", 2));
    cr_assert(sf_lease_in_term(&lease, 11999) && !sf_lease_in_term(&lease, 12000));
    cr_assert_eq(lease.expiry_ms, 17000);
}

Test(lease, silence_ends_the_term_at_the_renew_deadline_and_no_late_reply_revives_it)
{
    win();
    step(2000, SF_LEASE_TICK, NULL);
    cr_assert_eq(action.wake_ms, 10000);
    step(10000, SF_LEASE_REPLIED, held_by("me", 2));
    cr_assert_eq(action.notice, SF_LEASE_LOST);
    cr_assert_not(sf_lease_in_term(&lease, 10000));
    cr_assert(action.request == SF_LEASE_NO_REQUEST && action.wake_ms == SF_NEVER);

    cr_assert_eq(step(11000, SF_LEASE_RESUME, NULL), SF_LEASE_PUT, "it still names us");
    step(11001, SF_LEASE_REPLIED, held_by("me", 3));
    cr_assert_eq(action.notice, SF_LEASE_WON);
}

Test(lease, a_standby_waits_a_duration_from_the_last_change_it_saw)
{
    start_and_read(0, held_by("other", 1));
    step(4000, SF_LEASE_SEEN, held_by("other", 2));
    step(9000, SF_LEASE_SEEN, held_by("other", 2));
    cr_assert_eq(action.wake_ms, 19000);
    cr_assert_eq(step(18999, SF_LEASE_TICK, NULL), SF_LEASE_NO_REQUEST);
    cr_assert_eq(step(19000, SF_LEASE_TICK, NULL), SF_LEASE_PUT);
    cr_assert(action.record.version == 2 && action.record.transitions == 1);
}

Test(lease, a_released_lease_is_taken_at_once)
{
    start_and_read(0, held_by("other", 1));
    cr_assert_eq(step(5, SF_LEASE_SEEN, held_by("", 2)), SF_LEASE_PUT);
}

Test(lease, an_expiry_already_seen_is_not_waited_for_again)
{
    struct sf_lease_observer seen = {0};
    sf_lease_observe(&seen, held_by("other", 1), 0);
    sf_lease_init(&lease, "me", &timing, &seen);
    start_and_read(15000, held_by("other", 1));
    cr_assert_eq(action.request, SF_LEASE_PUT);

    sf_lease_init(&lease, "me", &timing, &seen);
    start_and_read(15000, held_by("other", 2));
    cr_assert_eq(action.wake_ms, 30000, "it was renewed after all");
}

Test(lease, a_renewal_whose_reply_was_lost_costs_no_term)
{
    win();
    step(2000, SF_LEASE_TICK, NULL);
    cr_assert_eq(step(2000 + action.timeout_ms, SF_LEASE_FAILED, NULL), SF_LEASE_PUT);
    cr_assert_eq(step(7010, SF_LEASE_REFUSED, NULL), SF_LEASE_GET);
    cr_assert_eq(step(7020, SF_LEASE_REPLIED, held_by("me", 2)), SF_LEASE_PUT);
    step(7030, SF_LEASE_REPLIED, held_by("me", 3));
    cr_assert(sf_lease_in_term(&lease, 17019));
}

Test(lease, a_reply_that_the_watch_has_overtaken_wins_nothing)
{
    start_and_read(0, NULL);
    step(10, SF_LEASE_SEEN, held_by("other", 2));
    step(20, SF_LEASE_REPLIED, held_by("me", 1));
    cr_assert(action.notice == SF_LEASE_NO_NOTICE && !sf_lease_in_term(&lease, 20));
}

Test(lease, deletion_stops_the_holder_and_counts_as_a_renewal)
{
    win();
    step(500, SF_LEASE_DELETED, held_by("me", 2));
    cr_assert_eq(action.notice, SF_LEASE_LOST);
    cr_assert_str_eq(action.why, "it was deleted");
    step(600, SF_LEASE_RESUME, NULL);
    cr_assert_eq(action.wake_ms, 15500);
    cr_assert_eq(step(15500, SF_LEASE_TICK, NULL), SF_LEASE_POST);
}

Test(lease, a_deletion_is_found_without_the_watch)
{
    win();
    step(2000, SF_LEASE_TICK, NULL);
    step(2010, SF_LEASE_REFUSED, NULL);
    step(2020, SF_LEASE_REPLIED, NULL);
    cr_assert_eq(action.notice, SF_LEASE_LOST);
}

Test(lease, neither_failures_nor_unexplained_refusals_make_a_hot_loop)
{
    start_and_read(0, held_by("", 1));
    cr_assert_eq(step(1, SF_LEASE_REFUSED, NULL), SF_LEASE_GET);
    cr_assert_eq(step(2, SF_LEASE_REPLIED, held_by("", 1)), SF_LEASE_NO_REQUEST);
    cr_assert_eq(step(2001, SF_LEASE_TICK, NULL), SF_LEASE_PUT);
    cr_assert_eq(step(2002, SF_LEASE_FAILED, NULL), SF_LEASE_NO_REQUEST);
    cr_assert_eq(action.wake_ms, 4001);
}

Test(lease, survives_versions_going_back_after_a_restore)
{
    start_and_read(0, held_by("", 900));
    step(1, SF_LEASE_REFUSED, NULL);
    cr_assert_eq(step(2, SF_LEASE_REPLIED, held_by("", 7)), SF_LEASE_PUT);
    cr_assert_eq(action.record.version, 7);
}

Test(lease, a_release_waits_for_the_renewal_under_way_and_then_deletes_what_it_wrote)
{
    win();
    step(2000, SF_LEASE_TICK, NULL);
    cr_assert_eq(step(2001, SF_LEASE_RELEASE_AND_DELETE, NULL), SF_LEASE_NO_REQUEST);
    cr_assert_not(sf_lease_in_term(&lease, 2001));
    cr_assert_eq(step(2002, SF_LEASE_REPLIED, held_by("me", 2)), SF_LEASE_PUT);
    cr_assert_str_empty(action.record.holder);
    cr_assert_eq(step(2003, SF_LEASE_REPLIED, held_by("", 3)), SF_LEASE_DELETE);
    cr_assert_eq(action.record.version, 3);
    step(2004, SF_LEASE_REPLIED, NULL);
    cr_assert_eq(action.notice, SF_LEASE_RELEASED);
}

Test(lease, a_release_never_touches_another_holder)
{
    win();
    step(200, SF_LEASE_RELEASE_AND_DELETE, NULL);
    step(201, SF_LEASE_REFUSED, NULL);
    cr_assert_eq(step(202, SF_LEASE_REPLIED, held_by("other", 2)), SF_LEASE_NO_REQUEST);
    cr_assert_eq(action.notice, SF_LEASE_RELEASED);
}

Test(lease, a_release_gives_up_in_time_and_a_standby_needs_none)
{
    win();
    step(200, SF_LEASE_RELEASE, NULL);
    step(action.wake_ms, SF_LEASE_TICK, NULL);
    cr_assert_eq(action.notice, SF_LEASE_RELEASED);

    set_up();
    step(0, SF_LEASE_TICK, NULL);
    step(1, SF_LEASE_RELEASE, NULL);
    cr_assert_eq(action.notice, SF_LEASE_RELEASED);
}

Test(lease, a_duration_is_rounded_up_to_whole_seconds)
{
    sf_lease_init(&lease, "me", &(struct sf_lease_timing){1200, 1100, 100}, NULL);
    start_and_read(0, NULL);
    cr_assert_eq(action.record.duration_ms, 2000);
}

Test(lease, timing_must_leave_room)
{
    struct sf_error err;
    cr_assert_eq(sf_lease_timing_check(&timing, &err), SF_OK);
    cr_assert(sf_lease_timing_check(&(struct sf_lease_timing){10000, 10000, 2000}, &err));
    cr_assert(strstr(err.message, "--leader-elect-lease-duration (10s) must be longer"));
    cr_assert(sf_lease_timing_check(&(struct sf_lease_timing){15000, 2400, 2000}, &err));
    cr_assert_eq(sf_lease_timing_check(&(struct sf_lease_timing){15000, 2401, 2000}, &err), SF_OK);
    cr_assert(sf_lease_timing_check(&(struct sf_lease_timing){15000, 10000, 0}, &err));
}

Test(lease_observer, ignores_what_is_older_than_it_knows)
{
    struct sf_lease_observer observer = {0};
    cr_assert(sf_lease_observe(&observer, held_by("a", 5), 1000));
    cr_assert_not(sf_lease_observe(&observer, held_by("", 4), 2000));
    cr_assert_eq(sf_lease_free_at_ms(&observer), 16000);
}

Test(lease_observer, a_released_lease_leaves_nothing_when_deleted)
{
    struct sf_lease_observer observer = {0};
    sf_lease_observe(&observer, held_by("a", 1), 0);
    cr_assert(sf_lease_observe_deletion(&observer, held_by("", 2), 10));
    cr_assert_leq(sf_lease_free_at_ms(&observer), 10);
}

Test(lease_observer, a_new_uid_means_a_deletion_that_it_missed)
{
    struct sf_lease_observer observer = {0};
    sf_lease_observe(&observer, held_by("a", 1), 0);
    sf_lease_observe(&observer, &(struct sf_lease_record){"second", 9}, 5000);
    cr_assert_eq(sf_lease_free_at_ms(&observer), 20000);
    cr_assert_not(sf_lease_observe_deletion(&observer, held_by("a", 2), 6000));
    cr_assert(observer.exists);
}
