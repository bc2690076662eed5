/* What a run leaves out, and real providers. */
#include "base/text.h"
#include "support/e2e.h"
#include "support/workspaces.h"

E2E_SUITE(cost);

static const char *const REAL_MODULE =
    "resource \"random_id\" \"a\" { byte_length = 4 }\n"
    "resource \"null_resource\" \"b\" { triggers = { a = random_id.a.hex } }\n"
    "resource \"local_file\" \"c\" {\n filename = \"%s\"\n content = random_id.a.hex\n}\n"
    "output \"hex\" { value = random_id.a.hex }\n";

/* The tool finds its mirror in a credential of that name. */
static void offer_providers(const char *file_name, const char *settings, bool is_cached)
{
    put_secret("cli", "settings", settings);
    put_provider_config(test_namespace(), "default",
                        jsonf("{'pluginCache': %s, 'credentials': [{'filename': '%s', 'source':"
                              " 'Secret', 'secretRef': {'name': 'cli', 'key': 'settings'}}]}",
                              is_cached ? "true" : "false", file_name));
}

static int provider_copies(const char *directory)
{
    return text_count(RUN("find", directory, "-type", "f", "-name", "terraform-provider-*").out,
                      "\n");
}

Test(cost, workers_share_one_copy_of_each_real_provider)
{
    offer_providers(".tofurc", provider_mirror_settings(), true);
    const char *const *names = ARGV("a", "b", "c");
    for (const char *const *name = names; *name; name++)
        create_workspace(*name, textf(REAL_MODULE, trace(*name)), NULL);
    const char *temp = temp_dir();
    START_SHARD(.temp = temp, .before_tool = "");
    EVENTUALLY(
        (REQUIRE(provider_copies(temp) <= 3), is_synced("a") && is_synced("b") && is_synced("c")));
    cr_assert_eq(provider_copies(temp), 3);
    cr_assert_str_eq(file_read(trace("a")), output("a", "hex"));

    file_write(trace("a"), "drift");
    poke("a");
    EVENTUALLY(sf_same(file_read(trace("a")), output("a", "hex")));
    /* The state still needs the providers that the module no longer names. */
    set_module("b", "#");
    delete_workspace("c");
    EVENTUALLY(is_synced("b") && is_gone("c"));
    cr_assert_not(file_exists(trace("b")) || file_exists(trace("c")));
    cr_assert_eq(commands("init"), 4);
}

Test(cost, init_runs_only_when_what_it_depends_on_has_changed)
{
    offer_providers(".terraformrc", provider_mirror_settings(), true);
    START_SHARD(.before_tool = "");
    const char *module = jsonf("variable 'v' {}\noutput 'v' { value = var.v }\n");
    create_workspace("w", module, jsonf("{'spec': {'forProvider': {'varmap': {'v': 1}}}}"));
    EVENTUALLY(is_synced("w"));
    patch_workspace("w", jsonf("{'spec': {'forProvider': {'varmap': {'v': 2}}}}"));
    EVENTUALLY(is_synced("w"));
    set_module("w", textf("%s%s", module, traced_resource()));
    EVENTUALLY(is_synced("w"));
    cr_assert_eq(commands("init"), 1);

    set_module("w", jsonf("%s resource 'null_resource' 'n' {}", module));
    EVENTUALLY(is_synced("w"));
    cr_assert_eq(commands("init"), 2);
    cr_assert_eq(commands("plan"), 4);

    offer_providers(".terraformrc", provider_mirror_settings(), false);
    EVENTUALLY(commands("init") == 3);
}

static void publish_null_provider(const char *version)
{
    const char *directory = trace("mirror/registry.opentofu.org/hashicorp/null");
    RUN_OK("sh", "-c",
           textf("mkdir -p %s && for zip in %s/*; do cp $zip "
                 "%s/terraform-provider-null_%s_linux_${zip##*_}; done",
                 directory, source_path(".tools/providers/registry.opentofu.org/hashicorp/null"),
                 directory, version));
}

static bool is_locked_at(const char *version)
{
    return text_contains(secret_value("tfstate.w", "manifest"),
                         textf("version = \\\"%s\\\"", version));
}

Test(cost, a_provider_keeps_its_version_on_any_shard_until_it_is_upgraded)
{
    publish_null_provider("1.0.0");
    offer_providers(
        ".tofurc",
        jsonf("provider_installation {\n filesystem_mirror { path = '%s' }\n}\n", trace("mirror")),
        true);
    struct proc *shard = start_shard();
    const char *module = jsonf("resource 'null_resource' 'n' {}\n");
    create_workspace("w", module, NULL);
    EVENTUALLY(is_synced("w"));
    proc_stop(shard);

    publish_null_provider("2.0.0");
    start_shard();
    set_module("w", textf("%s# changed", module));
    EVENTUALLY(is_synced("w"));
    cr_assert(is_locked_at("1.0.0"));
    annotate("w", "shardfleet.io/upgrade-providers", "1");
    EVENTUALLY(is_locked_at("2.0.0") && events("ProvidersChanged") == 1);

    set_module(
        "w",
        jsonf("%s terraform {\n required_providers {\n null = { version = '< 2' }\n }\n}", module));
    EVENTUALLY(is_synced("w") && is_locked_at("1.0.0"));
}

Test(cost, a_restart_or_a_move_plans_only_what_is_due)
{
    const char *label = jsonf("{'metadata': {'labels': {'shard': 'one'}}}");
    struct proc *shard =
        START_SHARD(.flags = ARGV("--shard-label-selector=shard=one"), .before_tool = "");
    put_secret("credentials", "token", "old");
    create_workspace("settled", traced_resource(), label);
    create_workspace("edited", "#", label);
    create_workspace(
        "rotated", "#",
        jsonf("{'metadata': {'labels': {'shard': 'one'}}, 'spec': {'forProvider': {'env':"
              " [{'name': 'TOKEN', 'secretKeyRef': {'name': 'credentials', 'key': 'token'}}]}}}"));
    EVENTUALLY(is_synced("settled") && is_synced("edited") && is_synced("rotated"));
    proc_stop(shard);
    poke("edited");
    put_secret("credentials", "token", "new");

    START_SHARD(.flags = ARGV("--shard-label-selector=shard=one"), .before_tool = "");
    START_SHARD(.flags = ARGV("--shard-label-selector=shard=two"), .before_tool = "");
    EVENTUALLY(commands("plan") == 5);
    patch_workspace("settled", jsonf("{'metadata': {'labels': {'shard': 'two'}}}"));
    EVENTUALLY(api_field_is(workspace_path("settled"), "/status/shard", "two"));
    CONSISTENTLY(1000, commands("plan") == 5);
    cr_assert(is_synced("settled"));
}

/* A run that has not been measured is expected to be as large as one with the AWS provider. */
Test(cost, runs_take_turns_when_memory_is_short_and_go_together_once_they_are_known_to_be_small)
{
    const char *wait = textf("[ $1 = plan ] && echo >>%s && until [ -e %s ]; do sleep 0.05; done",
                             trace("planning"), trace("planned"));
    START_SHARD(.before_tool = wait, .settings = "memoryLimit: 1150Mi");
    create_workspace("first", gated_module(), NULL);
    create_workspace("second", gated_module(), NULL);
    EVENTUALLY(times("planning") == 1);
    CONSISTENTLY(1500, times("planning") == 1);
    file_write(trace("planned"), "");
    EVENTUALLY(times("waiting") == 2);
    open_gate();
    EVENTUALLY(is_synced("first") && is_synced("second"));
}
