/* Taking over from the provider, and handing back. */
#include "provider.h"

#include "support/commands.h"

E2E_SUITE(takeover, .init = install_kinds);

enum {
    FLEET_SIZE = 50
};

static const char *nth(int i)
{
    return own(textf("w%d", i));
}

static bool waits_for(const char *name, const char *sign)
{
    const char *query = "?fieldSelector=reason%3DProviderRunning,involvedObject.name%3D";
    return text_contains(api_get(EVENTS "%s%s", "default", query, name).body, sign);
}

Test(takeover, fifty_workspaces_change_hands_and_back_and_no_resource_changes)
{
    const char *paths[FLEET_SIZE];
    put_config(TF, shared_backend());
    for (int i = 0; i < FLEET_SIZE; i++) {
        write_state(nth(i));
        paths[i] = put_applied(nth(i));
    }
    const char *provider = start_provider();
    const char *states = versions_of_states(), *before = versions_of_everything();

    struct proc *shard = serve(ARGV(TF), NULL);
    EVENTUALLY(waits_for(nth(0), "its Pod"));
    cr_assert_eq(commands("init"), 0);
    const char *report = EXITS(0, "workspace", "check", "--config", config_for(ARGV(TF), ""), "-l",
                               textf("test=%s", test_namespace()));
    expect_text(report, "50 Workspaces: 50 unchanged, 0 would change, 0 would fail.");
    expect_text(report, "provider-terraform is running");
    cr_assert_eq(commands("init"), FLEET_SIZE, "the shard has begun beside the provider");
    cr_assert_str_eq(versions_of_everything(), before);

    api_ok(api_delete("%s", provider));
    for (int i = 0; i < FLEET_SIZE; i++)
        EVENTUALLY_WITHIN(400, is_synced_at(paths[i]));
    cr_assert_eq(commands("apply"), 0);
    cr_assert_str_eq(versions_of_states(), states);

    set_word(paths[0], "second");
    EVENTUALLY(api_field_is(paths[0], "/status/atProvider/outputs/word", "second"));
    api_ok(api_delete("%s", paths[1]));
    EVENTUALLY(is_gone_at(paths[1]));
    cr_assert_not(text_contains(versions_of_states(), nth(1)), "its workspace is left over");
    const char *fresh =
        put_workspace(TF, own("fresh"), inherited_module(),
                      jsonf("{'spec': {'forProvider': {'varmap': {'word': 'second'}}}}"));
    EVENTUALLY(is_synced_at(fresh));

    proc_stop(shard);
    for (const char *const *path = ARGV(paths[0], fresh); *path; path++)
        cr_assert_eq(
            as_provider(api_field(*path, "/metadata/annotations/crossplane.io~1external-name"),
                        ARGV("plan", "-detailed-exitcode", "-var=word=second")),
            0);
    cr_assert_eq(times("created"), FLEET_SIZE + 1);
    cr_assert_eq(times("destroyed"), 1);
}

Test(takeover, what_the_provider_has_applied_is_never_applied_on_an_empty_state)
{
    put_config(TF, "{}");
    const char *path = put_applied(own("w"));
    struct proc *shard = serve(ARGV(TF), NULL);
    cr_assert(text_contains(await_reason(path, "StateMissing"), "provider has applied"));

    /* Nor when the provider's marks have gone, as a tool that replaces annotations would do. */
    proc_stop(shard);
    annotate_at(path, "crossplane.io/external-create-pending", NULL);
    annotate_at(path, "crossplane.io/external-create-succeeded", NULL);
    put_config(TF, shared_backend());
    serve(ARGV(TF), NULL);
    EVENTUALLY(text_contains(await_reason(path, "StateMissing"), "kubernetes backend"));
    cr_assert_not(text_contains(versions_of_states(), own("w")));

    write_state(own("w"));
    annotate_at(path, "again", "now");
    EVENTUALLY(is_synced_at(path));
    cr_assert_eq(commands("apply"), 0);
}

Test(takeover, a_state_from_the_providers_disk_can_be_pushed_beforehand)
{
    const char *directory = temp_dir();
    file_write(textf("%s/main.tf", directory), inherited_module());
    RUN_OK("tofu", textf("-chdir=%s", directory), "apply", "-auto-approve", "-var=word=first");
    put_config(TF, "{}");
    const char *path = put_applied(own("w"));
    const char *home = textf("--state-namespace=%s", test_namespace());
    EXITS(0, "workspace", "state", "push", own("w"), textf("%s/terraform.tfstate", directory),
          home);
    EXITS(0, "workspace", "check", own("w"), home);
    serve(ARGV(TF), NULL);
    EVENTUALLY(is_synced_at(path));
    cr_assert_eq(commands("apply"), 0);
}

Test(takeover, a_plan_is_not_applied_if_the_provider_has_started_meanwhile)
{
    put_config(TF, "{}");
    const char *path = put_workspace(TF, own("w"), traced_resource(), NULL);
    hold_plans(true);
    serve(ARGV(TF), NULL);
    EVENTUALLY(commands("plan") == 1);
    const char *provider = start_provider();
    hold_plans(false);
    EVENTUALLY(waits_for(own("w"), "its Pod"));
    cr_assert_eq(commands("apply"), 0);
    api_ok(api_delete("%s", provider));
    EVENTUALLY(is_synced_at(path));
}

Test(takeover, a_provider_with_no_pod_is_known_by_its_replica_set_or_its_lease)
{
    const char *labels = jsonf("{'pkg.crossplane.io/provider': 'renamed'}");
    const char *sets = textf("/apis/apps/v1/namespaces/%s/replicasets", test_namespace());
    api_ok(api_post(sets,
                    jsonf("{'metadata': {'name': 'p', 'labels': %s}, 'spec': {'selector':"
                          " {'matchLabels': %s}, 'template': {'metadata': {'labels': %s}, 'spec':"
                          " {'containers': [{'name': 'c', 'image': 'provider-opentofu:v1'}]}}}}",
                          labels, labels, labels)));
    const char *lease = "crossplane-leader-election-provider-opentofu";
    api_ok(api_post(textf(LEASES, test_namespace()),
                    jsonf("{'metadata': {'name': '%s'}, 'spec': {'holderIdentity': 'p'}}", lease)));
    put_config(TOFU, "{}");
    const char *path = put_workspace(TOFU, own("w"), traced_resource(), NULL);
    serve(ARGV(TOFU), NULL);
    EVENTUALLY(waits_for(own("w"), "its ReplicaSet"));
    api_ok(api_merge_patch(textf("%s/p", sets), jsonf("{'spec': {'replicas': 0}}")));
    EVENTUALLY(waits_for(own("w"), "its Lease"));
    cr_assert_eq(commands("init"), 0);
    api_ok(api_delete(LEASES "/%s", test_namespace(), lease));
    EVENTUALLY(is_synced_at(path));
}

Test(takeover, configs_are_left_to_a_running_provider_too)
{
    private_cluster_start(ARGV("--no-crds")); /* every shard looks after every config */
    install_kinds();
    const char *provider = start_provider(), *config = put_config(TF, "{}");
    api_ok(api_merge_patch(textf("%s/status", config), jsonf("{'status': {'users': 3}}")));
    serve(ARGV(TF), NULL);
    EVENTUALLY(waits_for(own("config"), "its Pod"));
    cr_assert_str_eq(api_field(config, "/status/users"), "3");
    api_ok(api_delete("%s", provider));
    EVENTUALLY(api_field_is(config, "/status/users", ""));
}

Test(takeover, a_deleted_crd_destroys_nothing)
{
    private_cluster_start(ARGV("--no-crds"));
    install_kinds();
    put_config(TF, shared_backend());
    write_state(own("w"));
    const char *path = put_applied(own("w")), *states = versions_of_states();
    serve(ARGV(TF), NULL);
    EVENTUALLY(is_synced_at(path));
    api_ok(api_delete(CRDS "/workspaces." TF));
    cr_assert(text_contains(await_reason(path, "DefinitionDeleted"), "deletionPolicy Orphan"));
    api_ok(api_merge_patch(path, jsonf("{'spec': {'deletionPolicy': 'Orphan'}}")));
    EVENTUALLY(is_gone_at(path));
    cr_assert_eq(times("destroyed"), 0);
    cr_assert_str_eq(versions_of_states(), states);
}
