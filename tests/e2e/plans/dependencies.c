/* dependsOn, with each Workspace on a shard of its own. */
#include "scene.h"

E2E_SUITE(dependencies);

static const char *on_shard(const char *shard, const char *dependency)
{
    return jsonf("{'metadata': {'labels': {'shard': '%s'}}, 'spec': {'dependsOn': [%s]}}", shard,
                 dependency ? jsonf("{'name': '%s'}", dependency) : "");
}

static void start_two_shards(void)
{
    START_SHARD(.flags = ARGV("--shard-label-selector=shard=one"));
    START_SHARD(.flags = ARGV("--shard-label-selector=shard=two"));
}

/* It notes its creation and its destruction in trace("order"), each once the gate is open. */
static const char *noting_module(const char *name)
{
    const char *wait =
        textf("echo >>%s; until [ -e %s ]; do sleep 0.05; done", trace("waiting"), trace("gate"));
    return jsonf("resource 'terraform_data' 'a' {\n"
                 "  provisioner 'local-exec' { command = '%s; echo +%s >>%s' }\n"
                 "  provisioner 'local-exec' {\n when = destroy\n command = 'echo -%s >>%s'\n }\n}",
                 wait, name, trace("order"), name, trace("order"));
}

Test(dependencies, order_applies_and_in_reverse_destroys)
{
    start_two_shards();
    create_workspace("app", noting_module("app"), on_shard("two", "base"));
    expect_text(await_failure("app", "WaitingForDependency"), "base, which does not exist");
    REFUSES(1, "cannot run yet: waiting for the Workspace base", WORKSPACE("run", "app"));
    create_workspace("base", noting_module("base"), on_shard("one", NULL));
    await_gate();
    EVENTUALLY(text_contains(condition("app", "Synced", "message"), "base, which is not Ready"));
    open_gate();
    EVENTUALLY(is_synced("app"));

    /* One that never ran has nothing that could outlive its dependency. */
    delete_workspace("base");
    create_workspace("late", noting_module("late"), on_shard("two", "base"));
    expect_text(await_failure("late", "WaitingForDependency"), "is being deleted");
    expect_text(await_failure("base", "WaitingForDependent"), "Workspace app depends");
    delete_workspace("app");
    EVENTUALLY(is_gone("base"));
    cr_assert_str_eq(file_read(trace("order")), "+base\n+app\n-app\n-base\n");
}

Test(dependencies, a_cycle_is_refused_by_name_until_a_link_goes)
{
    start_two_shards();
    create_workspace("self", "#", on_shard("one", "self"));
    create_workspace("a", "#", on_shard("one", NULL));
    create_workspace("b", "#", on_shard("two", "a"));
    create_workspace("c", "#", on_shard("one", "b"));
    expect_text(await_failure("self", "DependencyCycle"), "self -> self");
    EVENTUALLY(is_synced("c"));
    patch_workspace("a", on_shard("one", "c"));
    expect_text(await_failure("a", "DependencyCycle"), "a -> c -> b -> a");
    patch_workspace("b", on_shard("two", NULL));
    EVENTUALLY(is_synced("a"));
    delete_workspace("self");
    EVENTUALLY(is_gone("self"));
}
