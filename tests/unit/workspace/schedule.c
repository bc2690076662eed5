#include "workspace/schedule.h"

#include "kube/object.h"
#include "scope.h"

TestSuite(schedule, .fini = test_finish);

enum {
    MINUTE = 60 * 1000
};

static const char *digest(const char *metadata, const char *shard)
{
    const sf_object *object =
        sf_object_new(parsed(jsonf("{'metadata': {'name': 'w', 'uid': 'u', %s}}",
                                   text_replace(metadata, "'", "\""))),
                      "a/v1", "Workspace");
    const char *text = sf_schedule_digest(test_arena(), object, shard);
    sf_object_unref(object);
    return text;
}

Test(schedule, a_move_changes_no_digest_and_a_person_s_edit_does)
{
    const char *before =
        digest("'labels': {'key': 'a'}, 'annotations': {'assigned.shardfleet.io/r': 'a'}", "a");
    cr_assert_str_eq(digest("'labels': {'key': 'b', 'drain.shardfleet.io/r': 'c'}", "b"), before);
    cr_assert_str_eq(digest("'labels': {'key': 'c'}", "key in (c,d)"), before);
    cr_assert_str_neq(digest("'labels': {'key': 'a', 'team': 'x'}", "a"), before);
    cr_assert_str_neq(digest("'annotations': {'shardfleet.io/resume': 'x'}", "a"), before);
    cr_assert_str_neq(digest("'generation': 2", "a"), before);
}

Test(schedule, every_shard_finds_the_same_next_check)
{
    int64_t period = sf_schedule_wait_ms("u", 10 * MINUTE, 0, true);
    cr_assert(period >= 10 * MINUTE && period <= 12 * MINUTE);
    cr_assert_eq(sf_schedule_wait_ms("u", 10 * MINUTE, 7 * period + MINUTE, false),
                 period - MINUTE);
    cr_assert_eq(sf_schedule_wait_ms("u", 10 * MINUTE, period - MINUTE, true), period + MINUTE);
    cr_assert_eq(sf_schedule_wait_ms("u", 10 * MINUTE, -MINUTE, false), period);
}

Test(schedule, a_rare_check_that_is_overdue_runs_at_once)
{
    cr_assert_eq(sf_schedule_wait_ms("u", 120 * MINUTE, 150 * MINUTE, false), 0);
}
