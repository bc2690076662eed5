/* Variables, the environment, credentials, and what becomes of the sensitive ones. */
#include "support/e2e.h"
#include "support/workspaces.h"

#include <string.h>

#include "base/text.h"

E2E_SUITE(inputs);

static void create_config_map(const char *name, const char *key, const char *value)
{
    api_ok(api_post(
        textf(CONFIGMAPS, test_namespace()),
        jsonf("{'metadata': {'name': '%s'}, 'data': {'%s': %s}}", name, key, quoted(value))));
}

static const char *variable_from_secret(void)
{
    return jsonf("{'spec': {'forProvider': {'env': [{'name': 'TF_VAR_password',"
                 " 'secretKeyRef': {'name': 'credentials', 'key': 'password'}}]}}}");
}

Test(inputs, vars_beat_varmap_which_beats_var_files)
{
    start_shard();
    create_config_map("hcl", "file", jsonf("a = 'file'\nb = 'file'\nc = 'file'\nd = 'file'"));
    create_config_map("json", "file", jsonf("\xEF\xBB\xBF{'d': 'later file'}\r\n"));
    create_workspace(
        "w",
        jsonf("variable 'a' {}\nvariable 'b' {}\nvariable 'c' {}\nvariable 'd' {}\n"
              "output 'all' { value = [var.a, var.b, var.c, var.d] }"),
        jsonf("{'spec': {'forProvider': {"
              " 'vars': [{'key': 'a', 'value': '-x=$(é) y'}],"
              " 'varmap': {'a': 'map', 'b': {'n': 9007199254740993}},"
              " 'varFiles': ["
              "  {'source': 'ConfigMapKey', 'configMapKeyRef': {'name': 'hcl', 'key': 'file'}},"
              "  {'source': 'ConfigMapKey', 'format': 'JSON',"
              "   'configMapKeyRef': {'name': 'json', 'key': 'file'}}]}}}"));
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(output("w", "all"),
                     jsonf("['-x=$(é) y',{'n':9007199254740993},'file','later file']"));
}

Test(inputs, an_inline_module_may_be_json)
{
    start_shard();
    create_workspace("w", jsonf("{'output': {'x': {'value': 7}}}"),
                     jsonf("{'spec': {'forProvider': {'inlineFormat': 'JSON'}}}"));
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(output("w", "x"), "7");
}

Test(inputs, each_command_gets_its_own_arguments)
{
    start_shard();
    const char *module = jsonf("variable 'v' {}\noutput 'v' { value = var.v }");
    create_workspace("w", module,
                     jsonf("{'spec': {'forProvider': {'initArgs': ['-no-such-flag'],"
                           " 'planArgs': ['-var=v=plan'], 'applyArgs': ['-var=v=apply']}}}"));
    cr_assert(text_contains(await_failure("w", "InitFailed"), "check initArgs"));
    patch_workspace("w", jsonf("{'spec': {'forProvider': {'initArgs': ['-upgrade']}}}"));
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(output("w", "v"), "apply");
}

Test(inputs, a_run_has_a_clean_environment_and_a_directory_that_is_removed)
{
    const char *config = temp_file(
        "config.yaml", "controllers:\n"
                       "- name: workspace\n"
                       "  for: {apiVersion: shardfleet.io/v1alpha1, resource: workspaces}\n"
                       "  workspace: {passEnv: [PASSED]}\n");
    START_SHARD(.flags = ARGV("--config", config), .env = ARGV("PASSED=yes", "PRIVATE=no"));
    create_config_map("settings", "region", "north");
    create_workspace("w",
                     jsonf("resource 'terraform_data' 'env' {\n"
                           "  provisioner 'local-exec' { command = 'env >%s' }\n"
                           "}\n"
                           "output 'directory' { value = path.cwd }",
                           trace("env")),
                     jsonf("{'spec': {'forProvider': {'env': [{'name': 'PLAIN', 'value': 'a b'},"
                           " {'name': 'REGION',"
                           "  'configMapKeyRef': {'name': 'settings', 'key': 'region'}}]}}}"));
    EVENTUALLY(is_synced("w"));
    const char *env = file_read(trace("env"));
    for (const char *const *line =
             ARGV("PASSED=yes\n", "PLAIN=a b\n", "REGION=north\n", "TF_PLUGIN_CACHE_DIR=");
         *line; line++)
        cr_assert(text_contains(env, *line), "%s", *line);
    cr_assert_not(text_contains(env, "PRIVATE=") || text_contains(env, "KUBECONFIG="));
    cr_assert(text_contains(output("w", "directory"), "/shardfleet-runs-"));
    cr_assert_not(file_exists(output("w", "directory")));
}

Test(inputs, a_provider_config_adds_configuration_and_credential_files_and_a_change_starts_a_run)
{
    start_shard();
    create_workspace("w",
                     jsonf("output 'seen' { value = [local.region, length(file('key.json'))] }"),
                     jsonf("{'spec': {'providerConfigRef': {'name': 'cloud'}}}"));
    cr_assert(text_contains(await_failure("w", "InputMissing"), "ProviderConfig cloud"));
    put_secret("credentials", "key", "12345678");
    apply_yaml(
        "apiVersion: shardfleet.io/v1alpha1\n"
        "kind: ProviderConfig\n"
        "metadata: {name: cloud}\n"
        "spec:\n"
        "  configuration: 'locals { region = \"north\" }'\n"
        "  credentials:\n"
        "  - {filename: key.json, source: Secret, secretRef: {name: credentials, key: key}}\n");
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(output("w", "seen"), jsonf("['north',8]"));

    put_secret("credentials", "key", "123456789");
    EVENTUALLY(sf_same(output("w", "seen"), jsonf("['north',9]")));
    api_ok(api_merge_patch(
        textf(PROVIDERCONFIGS "/cloud", test_namespace()),
        jsonf("{'spec': {'configuration': %s}}", quoted(jsonf("locals { region = 'south' }")))));
    EVENTUALLY(sf_same(output("w", "seen"), jsonf("['south',9]")));
}

Test(inputs, another_namespace_is_out_of_reach)
{
    start_shard();
    const char *other = new_namespace("other", NULL);
    create_workspace("reads", "#",
                     jsonf("{'spec': {'forProvider': {'env': [{'name': 'A', 'secretKeyRef':"
                           " {'namespace': '%s', 'name': 'a', 'key': 'a'}}]}}}",
                           other));
    create_workspace(
        "writes", "#",
        jsonf("{'spec': {'writeConnectionSecretToRef': {'namespace': '%s', 'name': 'a'}}}", other));
    cr_assert(text_contains(await_failure("reads", "InvalidSpec"), "only its own"));
    cr_assert(text_contains(await_failure("writes", "InvalidSpec"), "only its own"));
    cr_assert_eq(api_count(SECRETS, other), 0);
}

Test(inputs, a_destroy_uses_the_inputs_that_were_deleted_before_it)
{
    START_SHARD(.before_tool = "");
    put_secret("credentials", "password", "hunter22");
    put_provider_config(test_namespace(), "default",
                        jsonf("{'configuration': %s}", quoted(jsonf("variable 'password' {}"))));
    create_workspace("w", textf("%s locals { p = var.password }", traced_resource()),
                     variable_from_secret());
    EVENTUALLY(is_synced("w"));
    api_ok(api_delete(PROVIDERCONFIGS "/default", test_namespace()));
    cr_assert(text_contains(await_failure("w", "InputMissing"), "the last run used one"));
    api_ok(api_delete("%s", secret_path("credentials")));
    cr_assert_eq(commands("plan"), 1);

    delete_workspace("w");
    EVENTUALLY(is_gone("w"));
    cr_assert_eq(times("destroyed"), 1);
    cr_assert_eq(api_count(SECRETS, test_namespace()), 0);
}

Test(inputs, only_a_change_to_what_is_read_starts_a_run)
{
    START_SHARD(.before_tool = "");
    create_config_map("settings", "region", "north");
    create_workspace("w", jsonf("variable 'region' {}\noutput 'region' { value = var.region }"),
                     jsonf("{'spec': {'forProvider': {'env': [{'name': 'TF_VAR_region',"
                           " 'configMapKeyRef': {'name': 'settings', 'key': 'region'}}]}}}"));
    EVENTUALLY(is_synced("w"));
    const char *settings = textf(CONFIGMAPS "/settings", test_namespace());
    create_config_map("unrelated", "region", "west");
    api_ok(api_merge_patch(settings, jsonf("{'data': {'unread': 'x'}}")));
    CONSISTENTLY(1000, commands("plan") == 1);
    api_ok(api_merge_patch(settings, jsonf("{'data': {'region': 'south'}}")));
    EVENTUALLY(sf_same(output("w", "region"), "south"));
    cr_assert_eq(commands("plan"), 2);
}

Test(inputs, what_another_workspace_shows_is_no_secret_and_nor_is_a_region)
{
    start_shard();
    put_secret("cloud", "AWS_REGION", "eu-north-1");
    create_workspace("producer",
                     jsonf("output 'id' { value = 'vpc-0123456789' }\n"
                           "output 'pin' {\n value = 'swordfish'\n sensitive = true\n}"),
                     jsonf("{'spec': {'writeConnectionSecretToRef': {'name': 'out'}}}"));
    create_workspace(
        "consumer",
        jsonf("variable 'a' {}\nvariable 'b' {}\nvariable 'c' {}\n"
              "output 'a' { value = var.a }\noutput 'b' { value = var.b }\noutput 'c' { value = "
              "var.c }"),
        jsonf("{'spec': {'forProvider': {'env': ["
              "{'name': 'TF_VAR_a', 'secretKeyRef': {'name': 'out', 'key': 'id'}},"
              "{'name': 'TF_VAR_b', 'secretKeyRef': {'name': 'out', 'key': 'pin'}},"
              "{'name': 'TF_VAR_c', 'secretKeyRef': {'name': 'cloud', 'key': 'AWS_REGION'}}]}}}"));
    EVENTUALLY(is_synced("consumer"));
    cr_assert_str_eq(api_field(workspace_path("consumer"), "/status/atProvider/outputs"),
                     jsonf("{'a':'vpc-0123456789','c':'eu-north-1'}"));
}

Test(inputs, vars_follow_their_types_at_any_size_and_a_misspelt_one_is_named)
{
    start_shard();
    const char *module =
        jsonf("variable 'long' { type = string }\nvariable 'list' { type = list(number) }\n"
              "output 'o' { value = [length(var.long), sum(var.list)] }");
    const char *text = memset(test_alloc(140001), 'x', 140000);
    create_workspace("w", module,
                     jsonf("{'spec': {'forProvider': {'vars': [{'key': 'long', 'value': '%s'},"
                           " {'key': 'list', 'value': '[1, 2]'}]}}}",
                           text));
    create_workspace(
        "typo", "#",
        jsonf("{'spec': {'forProvider': {'vars': [{'key': 'regoin', 'value': ''}]}}}"));
    create_workspace(
        "env", "#",
        jsonf("{'spec': {'forProvider': {'env': [{'name': 'BIG', 'value': '%s'}]}}}", text));
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(output("w", "o"), "[140000,3]");
    cr_assert(text_contains(await_failure("typo", "PlanFailed"), "undeclared variable regoin"));
    cr_assert(text_contains(await_failure("env", "InvalidSpec"), "BIG is over the 128 KiB"));
}

Test(inputs, the_connection_secret_follows_the_outputs_and_takes_over_nothing)
{
    start_shard();
    put_secret("taken", "key", "theirs");
    create_workspace("w", jsonf("output 'text' { value = 'a' }\noutput 'list' { value = [1, 2] }"),
                     jsonf("{'spec': {'writeConnectionSecretToRef': {'name': 'taken'}}}"));
    cr_assert(text_contains(await_failure("w", "OutputsFailed"), "not this Workspace's"));
    cr_assert_str_eq(secret_value("taken", "key"), "theirs");

    patch_workspace("w", jsonf("{'spec': {'writeConnectionSecretToRef': {'name': 'ours'}}}"));
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(secret_value("ours", "text"), "a");
    cr_assert_str_eq(secret_value("ours", "list"), "[1,2]");
    cr_assert_str_eq(api_field(secret_path("ours"), "/metadata/ownerReferences/0/uid"),
                     api_field(workspace_path("w"), "/metadata/uid"));

    set_module("w", jsonf("output 'text' { value = 'b' }"));
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(api_field(secret_path("ours"), "/data"), jsonf("{'text':'Yg=='}"));
    cr_assert_str_eq(output("w", "list"), "");
}

static void assert_nowhere(const struct proc *shard, const char *secret)
{
    SF_EACH (item, sf_at(api_get(WORKSPACES, test_namespace()).json, "/items"))
        REQUIRE(!text_contains(json_text(item.value, "/status"), secret));
    REQUIRE(!text_contains(api_get(EVENTS, test_namespace()).body, secret));
    REQUIRE(!proc_logged(shard, secret));
}

Test(inputs, sensitive_outputs_reach_only_the_connection_secret)
{
    struct proc *shard = START_SHARD(.flags = ARGV("--log-level", "debug"));
    put_secret("credentials", "password", "hunter22");
    create_workspace("w",
                     jsonf("variable 'password' {}\n"
                           "output 'careless' { value = 'db:${var.password}' }\n"
                           "output 'marked' {\n value = upper('swordfish')\n sensitive = true\n}\n"
                           "output 'public' { value = 'hello' }"),
                     variable_from_secret());
    patch_workspace("w", jsonf("{'spec': {'writeConnectionSecretToRef': {'name': 'out'}}}"));
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(secret_value("out", "careless"), "db:hunter22");
    cr_assert_str_eq(secret_value("out", "marked"), "SWORDFISH");
    cr_assert_str_eq(output("w", "public"), "hello");
    cr_assert(api_field_is(workspace_path("w"), "/status/atProvider/withheldOutputs",
                           jsonf("['careless','marked']")));
    assert_nowhere(shard, "hunter22");
    assert_nowhere(shard, "SWORDFISH");
}

Test(inputs, errors_quote_no_secret)
{
    struct proc *shard = START_SHARD(.flags = ARGV("--log-level", "debug"));
    put_secret("credentials", "password", "hunter22");
    put_secret("credentials", "file", jsonf("{'key': 'file-secret'}"));
    put_secret("credentials", "vars", jsonf("a = 'vars-secret' oops"));
    apply_yaml("apiVersion: shardfleet.io/v1alpha1\n"
               "kind: ProviderConfig\n"
               "metadata: {name: default}\n"
               "spec:\n"
               "  credentials:\n"
               "  - {filename: key, source: Secret, secretRef: {name: credentials, key: file}}\n");
    create_workspace("echoes",
                     jsonf("variable 'password' {}\n"
                           "resource 'terraform_data' 'a' {\n"
                           "  provisioner 'local-exec' {\n"
                           "    command = 'echo denied ${var.password}; cat key; exit 1'\n"
                           "  }\n"
                           "}"),
                     variable_from_secret());
    create_workspace("misparses", "#",
                     jsonf("{'spec': {'forProvider': {'varFiles': [{'source': 'SecretKey',"
                           " 'secretKeyRef': {'name': 'credentials', 'key': 'vars'}}]}}}"));
    create_workspace("fetches", textf("git::http://url-secret@127.0.0.1:%d/a.git", free_port()),
                     jsonf("{'spec': {'forProvider': {'source': 'Remote'}}}"));

    cr_assert(text_contains(await_failure("echoes", "ApplyFailed"), "denied [redacted]"));
    cr_assert(text_contains(await_failure("misparses", "InitFailed"),
                            "credentials.vars.auto.tfvars line 1"));
    cr_assert(text_contains(await_failure("fetches", "FetchFailed"), "127.0.0.1"));
    EVENTUALLY(text_contains(api_get(EVENTS, test_namespace()).body, "denied [redacted]"));
    for (const char *const *secret = ARGV("hunter22", "file-secret", "vars-secret", "url-secret");
         *secret; secret++)
        assert_nowhere(shard, *secret);
}
