#include "workspace/approval.h"

#include "base/alloc.h"
#include "base/text.h"
#include "workspace/digest.h"

enum {
    ID_DIGITS = 15
};

/* The summary and the list should agree. Either is enough to ask a person. */
static bool destroys(const struct sf_plan *plan)
{
    for (const struct sf_planned_change *change = plan->changes; change; change = change->next)
        if (sf_same(change->action, "delete") || sf_same(change->action, "replace"))
            return true;
    return plan->destroy > 0;
}

enum sf_plan_fate sf_plan_fate(const struct sf_workspace_spec *spec, const struct sf_plan *plan)
{
    bool is_empty_destroy = spec->deleting && !plan->changes && !destroys(plan);
    if (spec->apply_policy == SF_APPLY_PLAN_ONLY)
        return is_empty_destroy ? SF_PLAN_NEEDLESS : SF_PLAN_REPORTED;
    if (spec->apply_policy == SF_APPLY_AUTOMATIC || is_empty_destroy)
        return SF_PLAN_APPLIED;
    return spec->apply_policy == SF_APPLY_APPROVE || destroys(plan) ? SF_PLAN_NEEDS_APPROVAL
                                                                    : SF_PLAN_APPLIED;
}

bool sf_plan_may_be_applied(const struct sf_workspace_spec *spec, const struct sf_plan *plan,
                            const char *id)
{
    if (spec->refusal) /* which may be of its policy */
        return false;
    enum sf_plan_fate fate = sf_plan_fate(spec, plan);
    return fate == SF_PLAN_APPLIED ||
           (fate == SF_PLAN_NEEDS_APPROVAL && id && sf_same(id, spec->approve));
}

bool sf_is_plan_waiting(const char *reason)
{
    return sf_same(reason, SF_AWAITING_APPROVAL) || sf_same(reason, SF_DRIFTED);
}

const char *sf_plan_id(struct sf_arena *arena, const char *digest, const char *salt,
                       const char *last_applied)
{
    const char *all =
        sf_arena_format(arena, "%s %s %s", digest, salt, last_applied ? last_applied : "");
    /* With a letter first, YAML never takes it for a number. */
    return sf_arena_format(arena, "p%s", sf_short_sha256(arena, all, ID_DIGITS));
}

const char *sf_action_sign(const char *action)
{
    static const char *const signs[][2] = {
        {"create", "+"}, {"update", "~"}, {"delete", "-"}, {"replace", "-/+"}, {"read", "<="}};
    for (size_t i = 0; i < SF_COUNT_OF(signs); i++)
        if (sf_same(action, signs[i][0]))
            return signs[i][1];
    return ".";
}
