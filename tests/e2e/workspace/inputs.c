/* Variables, the environment, credentials, and what becomes of the sensitive ones. */
#include "fixture.h"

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
    create_config_map("json", "file", jsonf("{'d': 'later file'}"));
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

/* Returns the path of a provider's archive, in a mirror that trace("tofurc") names. */
static const char *mirror_a_dummy_provider(void)
{
    const char *version = RUN("tofu", "version", "-json").out;
    const char *directory = trace("mirror/example.com/test/dummy");
    const char *archive = textf("%s/terraform-provider-dummy_1.0.0_%s.zip", directory,
                                json_text(sf_parse(version, strlen(version)), "/platform"));
    RUN_OK("mkdir", "-p", directory);
    file_write(trace("terraform-provider-dummy"), "no program");
    RUN_OK("cmake", "-E", "chdir", trace(""), "cmake", "-E", "tar", "cf", archive, "--format=zip",
           "terraform-provider-dummy");
    file_write(
        trace("tofurc"),
        jsonf("provider_installation {\n filesystem_mirror { path = '%s' }\n}\n", trace("mirror")));
    return archive;
}

/* A run that gets past init fails at its plan, which cannot start the dummy. */
Test(inputs, a_provider_is_fetched_once_unless_the_plugin_cache_is_off)
{
    const char *archive = mirror_a_dummy_provider();
    START_SHARD(.flags = ARGV("--max-concurrent-reconciles=1"));
    const char *module = jsonf("terraform {\n required_providers {\n"
                               "  dummy = { source = 'example.com/test/dummy' }\n }\n}\n");
    const char *env = jsonf("{'spec': {'forProvider': {'env': [{'name': 'TF_CLI_CONFIG_FILE',"
                            " 'value': '%s'}]}}}",
                            trace("tofurc"));
    create_workspace("first", module, env);
    await_failure("first", "PlanFailed");

    file_write(archive, "no archive");
    create_workspace("second", module, env);
    await_failure("second", "PlanFailed");

    api_ok(api_post(textf(PROVIDERCONFIGS, test_namespace()),
                    jsonf("{'apiVersion': 'shardfleet.io/v1alpha1', 'kind': 'ProviderConfig',"
                          " 'metadata': {'name': 'default'}, 'spec': {'pluginCache': false}}")));
    create_workspace("third", module, env);
    await_failure("third", "InitFailed");
}

Test(inputs, a_provider_config_adds_configuration_and_credential_files_read_at_each_run)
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
    poke("w");
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(output("w", "seen"), jsonf("['north',8]"));

    put_secret("credentials", "key", "123456789");
    poke("w");
    EVENTUALLY(sf_same(output("w", "seen"), jsonf("['north',9]")));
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

Test(inputs, missing_credentials_block_a_destroy)
{
    start_shard();
    put_secret("credentials", "password", "hunter22");
    create_workspace("w", traced_resource(), variable_from_secret());
    EVENTUALLY(is_synced("w"));
    api_ok(api_delete("%s", secret_path("credentials")));
    delete_workspace("w");
    cr_assert(text_contains(await_failure("w", "InputMissing"), "Secret credentials"));
    cr_assert_eq(times("destroyed"), 0);

    put_secret("credentials", "password", "hunter22");
    poke("w");
    EVENTUALLY(is_gone("w"));
    cr_assert_eq(times("destroyed"), 1);
    cr_assert_eq(api_count(SECRETS, test_namespace()), 1);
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
    cr_assert(text_contains(await_failure("misparses", "PlanFailed"), "variables-0.tfvars line 1"));
    cr_assert(text_contains(await_failure("fetches", "FetchFailed"), "127.0.0.1"));
    EVENTUALLY(text_contains(api_get(EVENTS, test_namespace()).body, "denied [redacted]"));
    for (const char *const *secret = ARGV("hunter22", "file-secret", "vars-secret", "url-secret");
         *secret; secret++)
        assert_nowhere(shard, *secret);
}
