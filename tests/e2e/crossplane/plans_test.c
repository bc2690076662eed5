/* Plans and runs on a kind that is cluster-scoped, and whose definition prunes our status. */
#include "kinds.h"
#include "support/commands.h"

E2E_SUITE(plans, .init = install_kinds);

/* The annotations and the status are written one after the other, so both are waited for. */
static const char *await_plan(const char *name)
{
    sf_value plan;
    EVENTUALLY(sf_to_bool(sf_at(plan = JSON_OF(0, "workspace", "plan", name), "/waiting"), false));
    await_reason(path_of(TF, "Workspace", name), "AwaitingApproval");
    return json_text(plan, "/id");
}

Test(plans, are_approved_traced_and_ordered_through_annotations)
{
    struct proc *shard = serve(ARGV(TF), NULL);
    put_config(TF, "{}");
    const char *name = own("base");
    const char *base = put_workspace(
        TF, name, traced_resource(),
        jsonf("{'metadata': {'annotations': {'shardfleet.io/apply-policy': 'Approve'}}}"));
    const char *app = put_workspace(
        TF, own("app"), "#",
        jsonf("{'metadata': {'annotations': {'shardfleet.io/depends-on': '%s'}}}", name));
    const char *id = await_plan(name);
    await_reason(app, "WaitingForDependency");
    expect_text(EXITS(0, "workspace", "plan", name), "+ resource \"terraform_data\" \"traced\"");
    proc_stop(shard);

    EXITS(0, "workspace", "approve", textf("workspaces." TF "/%s", name), id);
    serve(ARGV(TF), NULL);
    expect_text(EXITS(0, "workspace", "logs", name, "-f"), "Apply complete! Resources: 1 added");
    EVENTUALLY(is_synced_at(app));
    expect_json(JSON_OF(0, "workspace", "runs", name), "/runs/0/plan", id);
    expect_text(EXITS(0, "workspace", "state", "pull", name), "\"traced\"");

    api_ok(api_delete("%s", base));
    await_reason(base, "WaitingForDependent");
    api_ok(api_delete("%s", app));
    EXITS(0, "workspace", "approve", name, await_plan(name));
    EVENTUALLY(is_gone_at(base));
    cr_assert(times("created") == 1 && times("destroyed") == 1);
}

Test(plans, a_policy_that_is_misspelt_or_is_a_label_is_refused_and_not_ignored)
{
    serve(ARGV(TF), NULL);
    put_config(TF, "{}");
    static const char *const slips[][2] = {{"annotations", "shardfleet.io/applyPolicy"},
                                           {"annotations", "shardflet.io/apply-policy"},
                                           {"labels", "shardfleet.io/apply-policy"}};
    for (size_t i = 0; i < sizeof slips / sizeof *slips; i++) {
        const char *path = put_workspace(
            TF, own(textf("w%zu", i)), traced_resource(),
            jsonf("{'metadata': {'%s': {'%s': 'Approve'}}}", slips[i][0], slips[i][1]));
        const char *message = await_reason(path, "InvalidSpec");
        expect_text(message, slips[i][1]);
        expect_text(message, "set the annotation shardfleet.io/apply-policy");
    }
    cr_assert_eq(times("created"), 0);
}
