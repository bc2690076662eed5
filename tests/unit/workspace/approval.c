#include "workspace/approval.h"

#include "base/text.h"
#include "scope.h"
#include "workspace/executor/plan_digest.h"

TestSuite(approval, .fini = test_finish);

static enum sf_plan_fate fate(enum sf_apply_policy policy, bool deleting, const char *action)
{
    struct sf_planned_change change = {"a.b", action};
    return sf_plan_fate(&(struct sf_workspace_spec){.apply_policy = policy, .deleting = deleting},
                        &(struct sf_plan){true, .changes = action ? &change : NULL});
}

Test(approval, each_policy_lets_through_what_it_says)
{
    cr_assert_eq(fate(SF_APPLY_AUTOMATIC, false, "delete"), SF_PLAN_APPLIED);
    cr_assert_eq(fate(SF_APPLY_APPROVE_DESTRUCTIVE, false, "update"), SF_PLAN_APPLIED);
    cr_assert_eq(fate(SF_APPLY_APPROVE_DESTRUCTIVE, false, "replace"), SF_PLAN_NEEDS_APPROVAL);
    cr_assert_eq(fate(SF_APPLY_APPROVE_DESTRUCTIVE, true, "delete"), SF_PLAN_NEEDS_APPROVAL);
    cr_assert_eq(fate(SF_APPLY_APPROVE, false, NULL), SF_PLAN_NEEDS_APPROVAL);
    cr_assert_eq(fate(SF_APPLY_PLAN_ONLY, true, "delete"), SF_PLAN_REPORTED);
}

Test(approval, a_deletion_with_nothing_to_destroy_waits_for_nobody)
{
    cr_assert_eq(fate(SF_APPLY_APPROVE, true, NULL), SF_PLAN_APPLIED);
    cr_assert_eq(fate(SF_APPLY_PLAN_ONLY, true, NULL), SF_PLAN_NEEDLESS);
}

Test(approval, a_plan_with_no_id_is_not_approved_by_a_missing_annotation)
{
    cr_assert_not(
        sf_plan_may_be_applied(&(struct sf_workspace_spec){.apply_policy = SF_APPLY_APPROVE},
                               &(struct sf_plan){true}, NULL));
}

Test(approval, nothing_is_applied_once_the_policy_cannot_be_read)
{
    cr_assert_not(sf_plan_may_be_applied(&(struct sf_workspace_spec){.refusal = "misspelt"},
                                         &(struct sf_plan){true}, NULL));
}

static const char *digest(const char *plan)
{
    return sf_plan_digest(test_arena(), parsed(text_replace(plan, "'", "\"")));
}

static const char *const PLAN =
    "{'format_version': '1.2', 'timestamp': 'noon', 'resource_changes': ["
    " {'address': 'db.updated', 'change': {'actions': ['update'], 'after_unknown': {'arn': true},"
    "  'before': {'id': 'u1', 'size': 10, 'backup': 'monday', 'arn': 'old-arn'},"
    "  'after': {'id': 'u1', 'size': 9007199254740993, 'backup': 'monday'}}},"
    " {'address': 'db.deleted', 'change': {'actions': ['delete'],"
    "  'before': {'id': 'd1', 'backup': 'monday'}}},"
    " {'address': 'db.nameless', 'change': {'actions': ['delete'], 'before': {'key': 'k1'}}},"
    " {'address': 'db.created', 'change': {'actions': ['create'], 'after': {'password': 'p1'}}},"
    " {'address': 'db.moved', 'previous_address': 'db.from', 'change': {'actions': ['no-op']}},"
    " {'address': 'db.imported', 'change': {'actions': ['no-op'], 'importing': {'id': 'i1'}}},"
    " {'address': 'db.untouched', 'change': {'actions': ['no-op']}}],"
    " 'output_changes': {'new': {'actions': ['create'], 'after': 'o1'},"
    "  'same': {'actions': ['no-op'], 'after': 'steady'}}}";

Test(approval, a_digest_follows_every_change_and_nothing_else)
{
    for (const char *const *part =
             ARGV("db.updated", "u1", "10", "740993", "d1", "k1", "p1", "db.from", "i1", "o1");
         *part; part++)
        cr_assert_str_neq(digest(text_replace(PLAN, *part, textf("%s1", *part))), digest(PLAN),
                          "%s", *part);
    for (const char *const *part = ARGV("noon", "monday", "old-arn", "db.untouched", "steady");
         *part; part++)
        cr_assert_str_eq(digest(text_replace(PLAN, *part, "other")), digest(PLAN), "%s", *part);
    cr_assert_null(digest("{}"));
}
