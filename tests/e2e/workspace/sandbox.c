/* What a module can reach under the executor Process. These need a kernel with Landlock. */
#include "support/e2e.h"
#include "support/workspaces.h"

E2E_SUITE(sandbox);

#define EVERYTHING "token environment signal state module"

/* It lists, in the trace of its name, which of the shard's things and a running neighbour's it has
 * reached. */
static const char *curious_module(const char *name, struct proc *shard)
{
    const char *script = temp_file(
        "look", textf("#!/bin/sh\n"
                      "grep -q token %s && echo token\n"
                      "grep -q PATH /proc/%d/environ && echo environment\n"
                      "kill -0 %d && echo signal\n"
                      "cat %s/unsaved.*.neighbour.*.tfstate >/dev/null && echo state\n"
                      "grep -q gated %s/shardfleet-runs-*/*/run/module/main.tf && echo module\n",
                      cluster_file("kubeconfig"), proc_pid(shard), proc_pid(shard), shared_temp(),
                      shared_temp()));
    return jsonf("resource 'terraform_data' 'look' {\n"
                 "  provisioner 'local-exec' { command = 'printf %%s \\'$(echo $(%s))\\' >%s' }\n"
                 "}\n",
                 script, trace(name));
}

static const char *reached_by(const char *name, struct proc *shard)
{
    if (is_gone(name))
        create_workspace(name, curious_module(name, shard), NULL);
    else
        set_module(name, curious_module(name, shard));
    EVENTUALLY(is_synced(name));
    REQUIRE(file_exists(trace(name)));
    return file_read(trace(name));
}

static struct proc *start_with_a_neighbour(const char *settings)
{
    create_workspace("neighbour", gated_module(), NULL);
    struct proc *shard = START_SHARD(.settings = textf("memoryLimit: 8Gi, %s", settings));
    await_gate();
    return shard;
}

static void let_the_neighbour_finish(void)
{
    open_gate();
    EVENTUALLY(is_synced("neighbour"));
}

/* As an earlier release left it. */
static void create_old_workspace(const char *name)
{
    create_workspace(name, "#", NULL);
    api_ok(api_merge_patch(textf("%s/status", workspace_path(name)),
                           jsonf("{'status': {'atProvider': {'outputs': {}}}}")));
}

Test(sandbox, hides_the_shard_and_other_runs_from_all_but_workspaces_that_predate_it)
{
    create_old_workspace("old");
    struct proc *shard = start_with_a_neighbour("");
    cr_assert_str_eq(reached_by("new", shard), "");
    cr_assert_str_eq(condition("new", "Isolated", "status"), "True");
    cr_assert_str_eq(reached_by("old", shard), EVERYTHING);
    cr_assert_str_eq(condition("old", "Isolated", "reason"), "PredatesSandbox");
    let_the_neighbour_finish();
}

Test(sandbox, spares_no_workspace_for_its_age_once_it_is_required)
{
    create_old_workspace("old");
    cr_assert_str_eq(reached_by("old", start_with_a_neighbour("sandbox: Required")), "");
    let_the_neighbour_finish();
}

Test(sandbox, leaves_out_a_trusted_namespace)
{
    struct proc *shard = start_with_a_neighbour(
        textf("sandbox: Required, trustedNamespaces: [%s]", test_namespace()));
    cr_assert_str_eq(reached_by("w", shard), EVERYTHING);
    cr_assert_str_eq(condition("w", "Isolated", "reason"), "Trusted");
    let_the_neighbour_finish();
}

Test(sandbox, tells_a_workspace_that_asks_for_the_shards_identity_what_to_do)
{
    start_shard();
    create_workspace("backend",
                     jsonf("terraform {\n backend 'kubernetes' {\n secret_suffix = 's'\n"
                           " namespace = 'n'\n in_cluster_config = true\n }\n}\n"),
                     NULL);
    cr_assert(text_contains(await_failure("backend", "InvalidSpec"), "trustedNamespaces"));

    /* The shard reads this file itself, on the module's behalf. */
    create_workspace("file", "#",
                     jsonf("{'spec': {'forProvider': {'planArgs': ['-var-file=%s']}}}",
                           cluster_file("kubeconfig")));
    cr_assert(text_contains(await_failure("file", "InvalidSpec"), "not a file in the root module"));
}

Test(sandbox, ends_a_run_that_makes_its_directory_a_link)
{
    const char *elsewhere = temp_dir();
    START_SHARD(.before_tool = textf("mv $PWD $PWD.old; ln -s %s ${PWD}; exit", elsewhere));
    create_workspace("w", "#", NULL);
    cr_assert(text_contains(await_failure("w", "InitFailed"), "with a link"));
}

Test(sandbox, gives_each_namespace_providers_of_its_own_in_the_space_of_one)
{
    const char *settings = temp_file("settings", provider_mirror_settings());
    const char *other = new_namespace("other", NULL);
    START_SHARD(.flags = ARGV("--namespace", other), .settings = "passEnv: [TF_CLI_CONFIG_FILE]",
                .env = ARGV(textf("TF_CLI_CONFIG_FILE=%s", settings)));
    for (const char *const *team = ARGV(test_namespace(), other); *team; team++) {
        api_ok(api_post(textf(WORKSPACES, *team),
                        workspace_json("w", jsonf("resource 'null_resource' 'n' {}"), NULL)));
        EVENTUALLY(is_synced_at(textf(WORKSPACES "/w", *team)));
    }
    cr_assert_str_eq(RUN_OK("find", shared_temp(), "-type", "f", "-name", "terraform-provider-*",
                            "-printf", "%n links, "),
                     "3 links, 3 links, ");
}

static struct proc *start_on_an_old_kernel(const char *mode)
{
    const char *config = textf("controllers: [{name: workspace, workspace: {sandbox: %s}}]", mode);
    return proc_start(&(struct proc_options){
        .argv = ARGV(binary_path("tests/without_landlock"), binary_path("shardfleet"), "run",
                     "--leader-elect=false", "--namespace", test_namespace(), "--config",
                     temp_file("config.yaml", config)),
        .env = ARGV(textf("TMPDIR=%s", shared_temp()))});
}

Test(sandbox, is_missed_once_on_a_kernel_without_it_or_stops_the_start_if_required)
{
    struct proc *shard = start_on_an_old_kernel("Required");
    cr_assert_neq(proc_wait(shard), 0);
    cr_assert(proc_logged(shard, "this kernel lacks Landlock"));

    shard = start_on_an_old_kernel("Auto");
    create_workspace("w", traced_resource(), NULL);
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(condition("w", "Isolated", "reason"), "NoSandbox");
    cr_assert_eq(proc_log_count(shard, "no sandbox"), 1);
}
