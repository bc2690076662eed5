/* shardfleet workspace check. */
#include "provider.h"

#include "support/commands.h"

E2E_SUITE(check, .init = install_kinds);

#define CHECK "workspace", "check", "-l", textf("test=%s", test_namespace())

static sf_value finding(sf_value report, const char *name)
{
    SF_EACH (entry, sf_at(report, "/workspaces")) {
        if (json_is(entry.value, "/name", own(name)))
            return entry.value;
    }
    test_fail("%s is not in %s", name, json_text(report, ""));
}

/* As the provider's manual has it, which no process outside a pod can follow. */
static const char *in_cluster_backend(void)
{
    return text_replace(shared_backend(),
                        textf("config_path = \\\"%s\\\"", cluster_file("kubeconfig")),
                        "in_cluster_config = true");
}

Test(check, tells_each_outcome_apart_and_writes_nothing)
{
    REQUIRE(text_contains(in_cluster_backend(), "in_cluster_config"));
    put_config(TF, in_cluster_backend());
    for (const char *const *name = ARGV("steady", "drifted", "twin"); *name; name++) {
        write_state(own(*name));
        put_applied(own(*name));
    }
    set_word(path_of(TF, "Workspace", own("drifted")), "second");
    annotate_at(put_applied(own("other-twin")), "crossplane.io/external-name", own("twin"));
    put_applied(own("lost"));
    put_workspace(TF, own("new"), traced_resource(), NULL);
    put_workspace(TF, own("refused"), "#",
                  jsonf("{'spec': {'publishConnectionDetailsTo': {'name': 'vault'}}}"));
    const char *before = versions_of_everything();

    struct run_result result = SHARDFLEET(CHECK, "-o", "json");
    sf_value report = json_of(expect_exit(1, result));
    expect_text(result.err, "7/7");
    expect_json(finding(report, "steady"), "/result", "Unchanged");
    expect_json(finding(report, "drifted"), "/resources",
                jsonf("[{'address':'terraform_data.word','action':'update'}]"));
    expect_json(finding(report, "new"), "/add", "1");
    expect_json(finding(report, "lost"), "/reason", "StateMissing");
    expect_json(finding(report, "twin"), "/reason", "StateTaken");
    expect_json(finding(report, "refused"), "/reason", "InvalidSpec");

    const char *text = EXITS(1, CHECK, own("drifted"), own("steady"));
    expect_text(text, "would change: 0 to add, 1 to change, 0 to destroy\n ~ terraform_data.word");
    expect_text(text, "2 Workspaces: 1 unchanged, 1 would change, 0 would fail.");
    cr_assert_str_eq(versions_of_everything(), before);
    cr_assert_eq(times("created"), 3);
}

Test(check, lists_each_missing_permission_until_the_printed_roles_are_granted)
{
    const char *vault = new_namespace("vault", NULL), *config = config_for(ARGV(TF), "");
    api_ok(api_post(textf(SECRETS, vault),
                    jsonf("{'metadata': {'name': 'in'}, 'stringData': {'key': 'hush'}}")));
    put_config(TF, in_cluster_backend());
    write_state(own("w"));
    api_ok(
        api_merge_patch(put_applied(own("w")),
                        jsonf("{'spec': {'forProvider': {'env': [{'name': 'TOKEN', 'secretKeyRef':"
                              " {'namespace': '%s', 'name': 'in', 'key': 'key'}}]}}}",
                              vault)));
    const char *account = textf("--service-account=%s/%s", test_namespace(), own("shard"));
    const char *text = EXITS(1, CHECK, "--config", config, account);
    expect_text(text, "(all) workspaces.tf.upbound.io get list watch patch runs");
    expect_text(text, textf("%s secrets get inputs", vault));
    expect_text(
        text, textf("%s secrets get list create patch delete update state, the kubernetes backend",
                    test_namespace()));

    apply_yaml("%s", EXITS(0, "validate", config, "--print=rbac", "--name", own("shard"), "-n",
                           test_namespace()));
    EVENTUALLY(SHARDFLEET(CHECK, "--config", config, account).status == 0);
}

Test(check, reads_a_state_that_a_shard_keeps)
{
    put_config(TF_M, "{}");
    const char *path = put_workspace(TF_M, own("w"), traced_resource(), NULL);
    struct proc *shard = serve(ARGV(TF_M), NULL);
    EVENTUALLY(is_synced_at(path));
    proc_stop(shard);
    expect_json(JSON_OF(0, CHECK, "-n", test_namespace()), "/unchanged", "1");
    api_ok(api_delete("%s", path));
    expect_json(finding(JSON_OF(1, CHECK), "w"), "/destroy", "1");
    cr_assert_eq(times("destroyed"), 0);
}

Test(check, stops_its_plans_when_it_is_interrupted)
{
    put_config(TF, "{}");
    put_workspace(TF, own("w"), "#", NULL);
    hold_plans(true);
    const char *temp = temp_dir();
    struct proc *check = proc_start(&(struct proc_options){
        .argv = ARGV(binary_path("shardfleet"), CHECK, "--config", config_for(ARGV(TF), "")),
        .env = ARGV(textf("TMPDIR=%s", temp))});
    EVENTUALLY(commands("plan") == 1);
    proc_signal(check, SIGINT);
    cr_assert_eq(proc_wait(check), 1);
    cr_assert_not(text_contains(RUN_OK("ls", temp), "shardfleet"));
}

Test(check, does_not_pass_for_want_of_anything_to_check)
{
    REFUSES(1, "no Workspace to check", CHECK);
    put_applied(own("w"));
    REFUSES(1, "no Workspace typo", CHECK, own("w"), "typo");
    REFUSES(2, "NAMESPACE/NAME", CHECK, "--service-account=shard");
}
