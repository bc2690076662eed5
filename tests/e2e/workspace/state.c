/* The state in Secrets. */
#include "support/e2e.h"
#include "support/workspaces.h"

#include <string.h>

#include "base/text.h"

E2E_SUITE(state);

static const char *manifest(const char *pointer)
{
    const char *text = secret_value("tfstate.w", "manifest");
    return json_text(sf_parse(text, strlen(text)), pointer);
}

static const char *bulky_module(int kib, char fill)
{
    return textf("%s%s", traced_resource(), bulky_resource(kib, fill));
}

Test(state, grows_past_one_secret_switches_slots_and_shrinks_again)
{
    start_shard();
    create_workspace("w", bulky_module(2000, 'x'), NULL);
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(manifest("/parts/count"), "3");
    const char *part = textf("tfstate-%s-01.w", manifest("/parts/slot"));
    cr_assert(text_contains(secret_value(part, "part"), "xxxx"));

    set_module("w", bulky_module(1200, 'y'));
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(manifest("/parts/count"), "2");

    set_module("w", traced_resource());
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(manifest("/parts"), "");
    cr_assert_eq(times("created"), 1);
    delete_workspace("w");
    EVENTUALLY(is_gone("w"));
    cr_assert_eq(times("destroyed"), 1);
    cr_assert_eq(api_count(SECRETS, test_namespace()), 0);
}

/* format-1.yaml is frozen: every release must open it. */
Test(state, format_1_still_opens)
{
    apply_yaml("%s", file_read(source_path("tests/e2e/workspace/format-1.yaml")));
    start_shard();
    const char *module = jsonf("resource 'terraform_data' 'a' {}\n"
                               "output 'id' { value = terraform_data.a.id }");
    create_workspace("whole", module, NULL);
    create_workspace("parted", module, NULL);
    EVENTUALLY(is_synced("whole") && is_synced("parted"));
    cr_assert_str_eq(output("whole", "id"), "frozen");
    cr_assert_str_eq(output("parted", "id"), "frozen");
}

Test(state, damage_and_later_formats_are_refused_and_left_alone)
{
    apply_yaml("%s", file_read(source_path("tests/e2e/workspace/format-1.yaml")));
    put_secret("tfstate-b-01.parted", "part", "altered");
    put_secret("tfstate.whole", "manifest", jsonf("{'format': 2}"));
    put_secret("tfstate.unrelated", "key", "value");
    start_shard();
    for (const char *const *name = ARGV("whole", "parted", "unrelated"); *name; name++)
        create_workspace(*name, traced_resource(), NULL);
    cr_assert(text_contains(await_failure("parted", "StateDamaged"), "does not match its parts"));
    cr_assert(text_contains(await_failure("whole", "StateDamaged"), "format 2; upgrade"));
    cr_assert(text_contains(await_failure("unrelated", "StateDamaged"), "has no key tfstate"));
    cr_assert_eq(times("created"), 0);
    cr_assert_str_eq(secret_value("tfstate.whole", "manifest"), jsonf("{'format': 2}"));
}

Test(state, its_loss_blocks_apply_and_destroy_until_it_is_put_back)
{
    start_shard();
    create_workspace("w", traced_resource(), NULL);
    EVENTUALLY(is_synced("w"));
    const char *backup = saved_state("w");
    force_delete_secret("tfstate.w");
    poke("w");
    cr_assert(text_contains(await_failure("w", "StateMissing"), "Secret tfstate.w holds no state"));
    delete_workspace("w");
    EVENTUALLY(sf_same(condition("w", "Synced", "observedGeneration"), "2"));
    cr_assert_str_eq(condition("w", "Synced", "reason"), "StateMissing");

    put_secret("tfstate.w", "tfstate", backup);
    EVENTUALLY(is_gone("w"));
    cr_assert_eq(times("created"), 1);
    cr_assert_eq(times("destroyed"), 1);
}

Test(state, a_save_that_loses_a_race_is_kept_aside_and_reported)
{
    start_shard();
    create_workspace("w", gated_module(), NULL);
    await_gate();
    const char *rival = jsonf("{'version': 4, 'serial': 9, 'lineage': 'rival'}");
    put_secret("tfstate.w", "tfstate", rival);
    open_gate();
    EVENTUALLY(sf_same(condition("w", "StateConflict", "status"), "True"));
    await_failure("w", "Held");
    cr_assert_str_eq(saved_state("w"), rival);

    bool is_kept = false;
    SF_EACH (
        secret,
        sf_at(api_get(SECRETS "?labelSelector=shardfleet.io/state=aside", test_namespace()).json,
              "/items"))
        is_kept |= text_contains(secret_value(json_text(secret.value, "/metadata/name"), "part"),
                                 "\"gated\"");
    cr_assert(is_kept);
}

Test(state, a_change_to_the_secrets_metadata_is_no_race)
{
    start_shard();
    create_workspace("w", gated_module(), NULL);
    await_gate();
    api_ok(api_delete("%s", secret_path("tfstate.w")));
    open_gate();
    EVENTUALLY(is_synced("w"));
    cr_assert(text_contains(saved_state("w"), "\"gated\""));
    cr_assert_eq(api_count(SECRETS "?labelSelector=shardfleet.io/state!=run", test_namespace()), 1);
}

Test(state, an_older_one_is_refused_until_a_person_gives_up_the_newer)
{
    start_shard();
    create_workspace("w", traced_resource(), NULL);
    EVENTUALLY(is_synced("w"));
    const char *state = saved_state("w"), *manifest = secret_value("tfstate.w", "manifest");
    set_module("w", jsonf("%s output 'o' { value = 1 }", traced_resource()));
    EVENTUALLY(is_synced("w"));

    /* A backup of the whole Secret brings back its older manifest too. */
    put_secret("tfstate.w", "tfstate", state);
    put_secret("tfstate.w", "manifest", manifest);
    poke("w");
    const char *message = await_failure("w", "StateOutdated");
    cr_assert(text_contains(message, "serial 1 where 2 was last seen"), "%s", message);
    cr_assert_str_eq(saved_state("w"), state);
    annotate("w", "shardfleet.io/forget-state", strrchr(message, '=') + 1);
    EVENTUALLY(is_synced("w") && events("StateChanged") == 1);
    cr_assert_eq(times("created"), 1);

    put_secret("tfstate.w", "tfstate", text_replace(saved_state("w"), "traced", "edited"));
    poke("w");
    message = await_failure("w", "StateOutdated");
    cr_assert(text_contains(message, "other resources") && text_contains(message, "first remove"),
              "%s", message);
}

Test(state, a_copy_of_another_workspaces_is_refused)
{
    start_shard();
    create_workspace("w", traced_resource(), NULL);
    EVENTUALLY(is_synced("w"));
    for (const char *const *key = ARGV("tfstate", "manifest"); *key; key++)
        put_secret("tfstate.copy", *key, secret_value("tfstate.w", *key));
    create_workspace("copy", "#", NULL);
    cr_assert(text_contains(await_failure("copy", "StateTaken"), textf("%s/w", test_namespace())));

    put_secret("tfstate.import", "tfstate", saved_state("w"));
    create_workspace("import", "#", NULL);
    const char *message = await_failure("import", "StateTaken");
    cr_assert_eq(times("destroyed"), 0);
    set_module("import", traced_resource());
    annotate("import", "shardfleet.io/split-from", strrchr(message, '=') + 1);
    EVENTUALLY(is_synced("import"));
}

Test(state, an_import_keeps_the_workspace_name_that_it_was_made_in)
{
    const char *module = jsonf(
        "resource 'terraform_data' 'logs' { triggers_replace = 'logs-${terraform.workspace}' }\n"
        "output 'id' { value = terraform_data.logs.id }");
    const char *directory = temp_dir(), *chdir = textf("-chdir=%s", directory);
    file_write(textf("%s/main.tf", directory), module);
    RUN_OK("tofu", chdir, "workspace", "new", "team-a");
    RUN_OK("tofu", chdir, "apply", "-auto-approve");
    const char *state =
        file_read(textf("%s/terraform.tfstate.d/team-a/terraform.tfstate", directory));

    start_shard();
    create_workspace(
        "w", module,
        jsonf("{'metadata': {'annotations': {'crossplane.io/external-name': 'team-a'}},"
              " 'spec': {'requireState': true}}"));
    cr_assert(text_contains(await_failure("w", "StateMissing"), "requireState"));
    put_secret("tfstate.w", "tfstate", state);
    EVENTUALLY(is_synced("w"));
    annotate("w", "crossplane.io/external-name", "renamed");
    EVENTUALLY(events("StateChanged") == 1 && is_synced("w"));
    cr_assert_str_eq(saved_state("w"), state);
    cr_assert(*output("w", "id") && text_contains(state, output("w", "id")));
}

Test(state, deleting_the_namespace_destroys_first)
{
    private_cluster_start(ARGV("--controller-manager"));
    const char *tenant = new_namespace("tenant", NULL);
    START_SHARD(.namespace = tenant);
    api_ok(api_post(textf(SECRETS, tenant),
                    jsonf("{'metadata': {'name': 'cloud'}, 'stringData': {'key': 'hunter22'}}")));
    api_ok(api_post(
        textf(PROVIDERCONFIGS, tenant),
        jsonf("{'apiVersion': 'shardfleet.io/v1alpha1', 'kind': 'ProviderConfig',"
              " 'metadata': {'name': 'default'}, 'spec': {'credentials': [{'filename':"
              " 'key', 'source': 'Secret', 'secretRef': {'name':'cloud', 'key':'key'}}]}}")));
    /* The first destroy fails halfway, and so must save a state of several parts. */
    const char *module = jsonf("%s resource 'terraform_data' 'guard' {\n"
                               "  depends_on = [terraform_data.bulky]\n"
                               "  provisioner 'local-exec' {\n"
                               "    when    = destroy\n"
                               "    command = 'grep hunter22 key && test -e %s'\n"
                               "  }\n"
                               "}",
                               bulky_module(1200, 'x'), trace("gate"));
    api_ok(api_post(textf(WORKSPACES, tenant), workspace_json("w", module, NULL)));
    const char *workspace = textf(WORKSPACES "/w", tenant);
    EVENTUALLY(is_synced_at(workspace));

    api_ok(api_delete(NAMESPACES "/%s", tenant));
    EVENTUALLY(api_get(SECRETS "/cloud", tenant).status == 404 &&
               api_count(PROVIDERCONFIGS, tenant) == 0);
    EVENTUALLY(sf_same(condition_at(workspace, "Synced", "reason"), "DestroyFailed"));
    open_gate();
    EVENTUALLY(api_get("%s", workspace).status == 404);
    cr_assert_eq(times("destroyed"), 1);
    cr_assert_eq(api_count(SECRETS, tenant), 0);
}
