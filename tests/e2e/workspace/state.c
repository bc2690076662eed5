/* The state in Secrets, and in a module's own backend. */
#include "fixture.h"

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
    poke("w");
    EVENTUALLY(is_gone("w"));
    cr_assert_eq(times("created"), 1);
    cr_assert_eq(times("destroyed"), 1);
}

Test(state, a_save_that_loses_a_race_is_kept_aside_and_reported)
{
    start_shard();
    create_workspace("w", gated_module(), NULL);
    await_gate();
    /* Paused, so that no retry touches the rival's state before we have looked at it. */
    patch_workspace("w", jsonf("{'metadata': {'annotations': {'shardfleet.io/paused': 'true'}}}"));
    const char *rival = jsonf("{'version': 4, 'serial': 9, 'lineage': 'rival'}");
    put_secret("tfstate.w", "tfstate", rival);
    open_gate();
    EVENTUALLY(sf_same(condition("w", "StateConflict", "status"), "True"));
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
    cr_assert_eq(api_count(SECRETS, test_namespace()), 1);
}

Test(state, the_backend_wants_the_runs_token)
{
    start_shard();
    create_workspace("w",
                     jsonf("%s resource 'terraform_data' 'peek' {\n"
                           "  provisioner 'local-exec' { command = 'cp shardfleet-*.tf %s' }\n}",
                           gated_module(), trace("backend")),
                     NULL);
    await_gate();
    EVENTUALLY(text_contains(file_read(trace("backend")), "/state"));
    const char *address = strstr(file_read(trace("backend")), "http://127.0.0.1:");
    cr_assert_not_null(address);
    const char *url = textf("%.*s", (int)strcspn(address, "\""), address);
    cr_assert_eq(http_send(&(struct http_call){.url = url}).status, 401);
    cr_assert_eq(
        http_send(&(struct http_call){.url = url, .method = "POST", .body = "{}", .token = "wrong"})
            .status,
        401);
    open_gate();
    EVENTUALLY(is_synced("w"));
    cr_assert_eq(http_send(&(struct http_call){.url = url}).status, 0);
}

static const char *with_local_backend(const char *path)
{
    return jsonf("terraform {\n backend 'local' { path = '%s' }\n}\n%s", path, traced_resource());
}

Test(state, a_modules_own_backend_is_adopted_and_its_loss_noticed)
{
    const char *module = with_local_backend(trace("own.tfstate"));
    const char *directory = temp_dir();
    file_write(textf("%s/main.tf", directory), module);
    RUN_OK("tofu", textf("-chdir=%s", directory), "init");
    RUN_OK("tofu", textf("-chdir=%s", directory), "apply", "-auto-approve");

    start_shard();
    create_workspace("w", module, NULL);
    EVENTUALLY(is_synced("w"));
    cr_assert_eq(times("created"), 1);
    cr_assert_str_eq(saved_state("w"), "");

    set_module("w", with_local_backend(trace("empty.tfstate")));
    delete_workspace("w");
    cr_assert(text_contains(await_failure("w", "StateMissing"), "backend holds no state"));
    set_module("w", module);
    EVENTUALLY(is_gone("w"));
    cr_assert_eq(times("destroyed"), 1);
}

Test(state, a_move_to_an_empty_backend_waits_for_consent)
{
    start_shard();
    create_workspace("w", traced_resource(), NULL);
    EVENTUALLY(is_synced("w"));
    set_module("w", with_local_backend("terraform.tfstate"));
    cr_assert(text_contains(await_failure("w", "InvalidSpec"), "removed after the run"));
    set_module("w", with_local_backend(trace("own.tfstate")));
    await_failure("w", "StateMissing");
    cr_assert_eq(times("created"), 1);

    const char *lineage = api_field(workspace_path("w"), "/status/atProvider/lineage");
    patch_workspace(
        "w", jsonf("{'metadata': {'annotations': {'shardfleet.io/forget-state': '%s'}}}", lineage));
    EVENTUALLY(is_synced("w"));
    cr_assert_eq(times("created"), 2);
    cr_assert_str_neq(api_field(workspace_path("w"), "/status/atProvider/lineage"), lineage);
}

Test(state, workspaces_that_share_a_provider_configs_backend_have_a_state_each)
{
    start_shard();
    apply_yaml("apiVersion: shardfleet.io/v1alpha1\n"
               "kind: ProviderConfig\n"
               "metadata: {name: default}\n"
               "spec:\n"
               "  configuration: \"terraform {\\n backend \\\"local\\\" {}\\n}\"\n"
               "  backendFile: 'workspace_dir = \"%s\"'\n",
               trace("states"));
    create_workspace("first", traced_resource(), NULL);
    create_workspace(
        "second", traced_resource(),
        jsonf("{'metadata': {'annotations': {'crossplane.io/external-name': 'old'}}}"));
    EVENTUALLY(is_synced("first") && is_synced("second"));
    cr_assert_eq(times("created"), 2);
    cr_assert(text_contains(file_read(trace("states/first/terraform.tfstate")), "traced"));
    cr_assert(text_contains(file_read(trace("states/old/terraform.tfstate")), "traced"));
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
