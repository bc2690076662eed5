#include "support/workspaces.h"

#include <string.h>

#include "base/json.h"
#include "base/text.h"

static const char *const *config_flags(const struct shard_options *options)
{
    if (!options->before_tool && !options->settings)
        return NULL;
    const char *tool = temp_file(
        "tool", textf("#!/bin/sh\necho \"<$1>\" >>%s\n%s\nexec tofu \"$@\"\n", trace("commands"),
                      options->before_tool ? options->before_tool : ""));
    const char *config = temp_file(
        "config.yaml", textf("controllers:\n"
                             "- name: workspace\n"
                             "  for: {apiVersion: shardfleet.io/v1alpha1, resource: workspaces}\n"
                             "  workspace: {binary: %s, %s}\n",
                             tool, options->settings ? options->settings : ""));
    return argv_join(ARGV("--config", config), NULL);
}

const char *shared_temp(void)
{
    static const char *directory;
    if (!directory)
        directory = temp_dir();
    return directory;
}

struct proc *start_shard_with(const struct shard_options *options)
{
    const char *const *argv =
        ARGV(binary_path("shardfleet"), "run", "--leader-election-namespace", test_namespace(),
             "--namespace", options->namespace ? options->namespace : test_namespace());
    return proc_start(&(struct proc_options){
        .argv = argv_join(argv_join(argv, config_flags(options)), options->flags),
        .env = argv_join(ARGV(textf("TMPDIR=%s", options->temp ? options->temp : shared_temp())),
                         options->env),
    });
}

int commands(const char *name)
{
    return text_count(file_read(trace("commands")), textf("<%s>", name));
}

const char *provider_mirror_settings(void)
{
    const char *mirror = source_path(".tools/providers");
    if (!file_exists(mirror))
        test_fail("%s is missing; run scripts/setup", mirror);
    return jsonf("provider_installation {\n  filesystem_mirror { path = '%s' }\n}\n", mirror);
}

struct proc *start_shard(void)
{
    return START_SHARD(.flags = NULL);
}

const char *quoted(const char *text)
{
    struct sf_buf json = {0};
    sf_buf_add_json_string(&json, text, strlen(text));
    return test_keep(sf_buf_take(&json));
}

const char *workspace_path(const char *name)
{
    return textf(WORKSPACES "/%s", test_namespace(), name);
}

const char *workspace_json(const char *name, const char *module, const char *patch)
{
    sf_doc *doc = patch ? sf_doc_from(sf_parse(patch, strlen(patch))) : sf_doc_new();
    sf_set_string(doc, "/apiVersion", "shardfleet.io/v1alpha1");
    sf_set_string(doc, "/kind", "Workspace");
    sf_set_string(doc, "/metadata/name", name);
    sf_set_string(doc, "/spec/forProvider/module", module);
    if (!sf_is_set(sf_at(sf_doc_value(doc), "/spec/forProvider/source")))
        sf_set_string(doc, "/spec/forProvider/source", "Inline");
    const char *json = json_text(sf_doc_value(doc), "");
    sf_doc_free(doc);
    return json;
}

void create_workspace(const char *name, const char *module, const char *patch)
{
    api_ok(api_post(textf(WORKSPACES, test_namespace()), workspace_json(name, module, patch)));
}

void patch_workspace(const char *name, const char *patch)
{
    api_ok(api_merge_patch(workspace_path(name), patch));
}

void set_module(const char *name, const char *module)
{
    patch_workspace(name, jsonf("{'spec': {'forProvider': {'module': %s}}}", quoted(module)));
}

void delete_workspace(const char *name)
{
    api_ok(api_delete("%s", workspace_path(name)));
}

void annotate(const char *name, const char *key, const char *value)
{
    patch_workspace(name, jsonf("{'metadata': {'annotations': {'%s': %s}}}", key,
                                value ? quoted(value) : "null"));
}

void poke(const char *name)
{
    api_merge_patch(workspace_path(name),
                    jsonf("{'metadata': {'annotations': {'poke': '%s'}}}", unique_name("at")));
}

static const char *condition_in(sf_value object, const char *type, const char *field)
{
    SF_EACH (entry, sf_at(object, "/status/conditions")) {
        if (json_is(entry.value, "/type", type))
            return json_text(entry.value, textf("/%s", field));
    }
    return "";
}

const char *condition_at(const char *path, const char *type, const char *field)
{
    return condition_in(api_get("%s", path).json, type, field);
}

const char *condition(const char *name, const char *type, const char *field)
{
    return condition_at(workspace_path(name), type, field);
}

bool is_synced_at(const char *path)
{
    sf_value object = api_get("%s", path).json;
    return sf_same(condition_in(object, "Ready", "status"), "True") &&
           sf_same(condition_in(object, "Synced", "status"), "True") &&
           json_is(object, "/metadata/generation",
                   condition_in(object, "Synced", "observedGeneration"));
}

bool is_synced(const char *name)
{
    return is_synced_at(workspace_path(name));
}

bool is_gone(const char *name)
{
    return api_get("%s", workspace_path(name)).status == 404;
}

const char *await_failure(const char *name, const char *reason)
{
    EVENTUALLY(sf_same(condition(name, "Synced", "reason"), reason));
    return condition(name, "Synced", "message");
}

const char *output(const char *name, const char *key)
{
    return api_field(workspace_path(name), textf("/status/atProvider/outputs/%s", key));
}

void resume(const char *name)
{
    const char *message = await_failure(name, "Held");
    const char *run = api_field(workspace_path(name), "/status/held/run");
    REQUIRE(*run && text_contains(message, textf("shardfleet.io/resume=%s", run)));
    annotate(name, "shardfleet.io/resume", run);
}

int events(const char *reason)
{
    return api_count(EVENTS "?fieldSelector=reason%%3D%s", test_namespace(), reason);
}

void put_provider_config(const char *namespace, const char *name, const char *spec_json)
{
    api_ok(api_apply(textf(PROVIDERCONFIGS "/%s", namespace, name),
                     jsonf("{'apiVersion': 'shardfleet.io/v1alpha1', 'kind': 'ProviderConfig',"
                           " 'metadata': {'name': '%s'}, 'spec': %s}",
                           name, spec_json)));
}

const char *secret_path(const char *name)
{
    return textf(SECRETS "/%s", test_namespace(), name);
}

void put_secret(const char *name, const char *key, const char *value)
{
    const char *json =
        jsonf("{'metadata': {'name': '%s'}, 'stringData': {'%s': %s}}", name, key, quoted(value));
    if (api_merge_patch(secret_path(name), json).status != 200)
        api_ok(api_post(textf(SECRETS, test_namespace()), json));
}

const char *secret_value(const char *name, const char *key)
{
    const char *base64 = api_field(secret_path(name), textf("/data/%s", key));
    struct sf_buf bytes = {0};
    REQUIRE(sf_buf_add_unbase64(&bytes, base64, strlen(base64)));
    return test_keep(sf_buf_take(&bytes));
}

const char *saved_state(const char *name)
{
    return secret_value(textf("tfstate.%s", name), "tfstate");
}

void force_delete_secret(const char *name)
{
    api_ok(api_delete("%s", secret_path(name)));
    api_ok(api_merge_patch(secret_path(name), jsonf("{'metadata': {'finalizers': null}}")));
}

const char *trace(const char *name)
{
    static const char *directory;
    if (!directory)
        directory = temp_dir();
    return textf("%s/%s", directory, name);
}

const char *traced_resource(void)
{
    return jsonf("resource 'terraform_data' 'traced' {\n"
                 "  provisioner 'local-exec' { command = 'echo >>%s' }\n"
                 "  provisioner 'local-exec' {\n"
                 "    when    = destroy\n"
                 "    command = 'echo >>%s'\n"
                 "  }\n"
                 "}\n",
                 trace("created"), trace("destroyed"));
}

int times(const char *trace_name)
{
    return text_count(file_read(trace(trace_name)), "\n");
}

const char *gated_module(void)
{
    return jsonf("%s resource 'terraform_data' 'gated' {\n"
                 "  depends_on = [terraform_data.traced]\n"
                 "  provisioner 'local-exec' {\n"
                 "    command = 'echo >>%s; until [ -e %s ]; do sleep 0.05; done'\n"
                 "  }\n"
                 "}\n",
                 traced_resource(), trace("waiting"), trace("gate"));
}

void await_gate(void)
{
    EVENTUALLY(times("waiting") > 0);
}

void open_gate(void)
{
    file_write(trace("gate"), "");
}

const char *bulky_resource(int kib, char fill)
{
    size_t size = (size_t)kib * 1024;
    const char *path = temp_file("bulk", memset(test_alloc(size + 1), fill, size));
    return jsonf("resource 'terraform_data' 'bulky' { triggers_replace = sensitive(file('%s')) }\n",
                 path);
}
