#include "kinds.h"

#include "base/yaml.h"

#include <shardfleet/doc.h>
#include <string.h>

#define STATUS "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties"

static sf_value parsed(const char *json)
{
    return sf_parse(json, strlen(json));
}

static void narrow_status(sf_doc *crd)
{
    const char *conditions = json_text(sf_doc_value(crd), STATUS "/conditions");
    sf_set_value(crd, "/spec/versions/0/selectableFields", (sf_value){0});
    sf_set_value(crd, STATUS,
                 parsed(jsonf("{'conditions': %s, 'observedGeneration': {'type': 'integer'},"
                              " 'atProvider': {'type': 'object', 'properties': {"
                              "  'checksum': {'type': 'string'},"
                              "  'outputs': {'type': 'object', 'additionalProperties':"
                              "   {'x-kubernetes-preserve-unknown-fields': true}}}}}",
                              conditions)));
    sf_set_value(crd, STATUS "/conditions/items/required",
                 parsed(jsonf("['lastTransitionTime', 'reason', 'status', 'type']")));
}

static bool is_served(const char *group)
{
    return sf_count(sf_at(api_get("/apis/%s/v1beta1", group).json, "/resources")) ==
           (strstr(group, ".m.") ? 6 : 4);
}

void install_kinds(void)
{
    if (is_served(TF) && is_served(TF_M) && is_served(TOFU) && is_served(TOFU_M))
        return;
    const char *text = RUN_OK("helm", "template", source_path("chart"),
                              "--set=crossplane.enabled=true,crossplane.installCRDs=true",
                              "--show-only=templates/crossplane-crds.yaml");
    struct sf_yaml *yaml;
    REQUIRE(sf_yaml_parse("chart", text, strlen(text), &yaml, NULL) == SF_OK);
    for (size_t i = 0; i < sf_yaml_count(yaml); i++) {
        sf_doc *crd = sf_doc_from(sf_yaml_document(yaml, i));
        if (sf_has_prefix(json_text(sf_doc_value(crd), "/metadata/name"), "workspaces.tf."))
            narrow_status(crd);
        struct reply reply = api_post(CRDS, json_text(sf_doc_value(crd), ""));
        sf_doc_free(crd);
        if (reply.status != 409)
            api_ok(reply);
    }
    sf_yaml_free(yaml);
    EVENTUALLY(is_served(TF) && is_served(TF_M) && is_served(TOFU) && is_served(TOFU_M));
}

const char *config_for(const char *const *groups, const char *settings)
{
    const char *tool =
        temp_file("tool", textf("#!/bin/sh\necho \"<$1>\" >>%s\n"
                                "while [ $1 = plan ] && [ -e %s ]; do sleep 0.1; done\n"
                                "exec tofu \"$@\"\n",
                                trace("commands"), trace("held")));
    const char *text = "controllers:\n";
    for (; *groups; groups++)
        text = textf("%s- name: %s\n"
                     "  for: {apiVersion: %s/v1beta1, resource: workspaces}\n"
                     "  workspace: {binary: %s, stateNamespace: %s, providerNamespace: %s, %s}\n",
                     text, text_replace(*groups, ".", "-"), *groups, tool, test_namespace(),
                     test_namespace(), settings);
    return temp_file("config.yaml", text);
}

void hold_plans(bool are_held)
{
    RUN_OK(are_held ? "touch" : "rm", trace("held"));
}

struct proc *serve(const char *const *groups, const char *const *env)
{
    return proc_start(&(struct proc_options){
        .argv = ARGV(binary_path("shardfleet"), "run", "--config", config_for(groups, ""),
                     "--leader-election-namespace", test_namespace(), "--kube-api-qps=200",
                     textf("--shard-label-selector=test=%s", test_namespace())),
        .env = argv_join(ARGV(textf("TMPDIR=%s", trace(""))), env)});
}

const char *own(const char *name)
{
    return textf("%s-%s", name, test_namespace());
}

const char *path_of(const char *group, const char *kind, const char *name)
{
    bool is_namespaced = strstr(group, ".m.") && !sf_has_prefix(kind, "Cluster");
    const char *plural = sf_same(kind, "Workspace")        ? "workspaces"
                         : sf_same(kind, "ProviderConfig") ? "providerconfigs"
                                                           : "clusterproviderconfigs";
    return textf("/apis/%s/v1beta1%s/%s/%s", group,
                 is_namespaced ? textf("/namespaces/%s", test_namespace()) : "", plural, name);
}

const char *put(const char *group, const char *kind, const char *name, const char *json)
{
    REQUIRE(sf_is_object(parsed(json)));
    sf_doc *object = sf_doc_from(parsed(json));
    sf_set_string(object, "/apiVersion", textf("%s/v1beta1", group));
    sf_set_string(object, "/kind", kind);
    sf_set_string(object, "/metadata/name", name);
    sf_set_string(object, "/metadata/labels/test", test_namespace());
    const char *text = json_text(sf_doc_value(object), "");
    sf_doc_free(object);
    api_ok(api_apply(path_of(group, kind, name), text));
    return path_of(group, kind, name);
}

const char *put_workspace(const char *group, const char *name, const char *module,
                          const char *patch)
{
    sf_doc *object = sf_doc_from(parsed(workspace_json(name, module, patch)));
    if (!sf_is_set(sf_at(sf_doc_value(object), "/spec/providerConfigRef")))
        sf_set_string(object, "/spec/providerConfigRef/name", own("config"));
    const char *json = json_text(sf_doc_value(object), "");
    sf_doc_free(object);
    return put(group, "Workspace", name, json);
}

const char *put_config(const char *group, const char *spec_json)
{
    return put(group, strstr(group, ".m.") ? "ClusterProviderConfig" : "ProviderConfig",
               own("config"), jsonf("{'spec': %s}", spec_json));
}

const char *shared_backend(void)
{
    return jsonf("{'configuration': %s}",
                 quoted(jsonf("terraform {\n backend 'kubernetes' {\n secret_suffix = 'shared'\n"
                              " namespace = '%s'\n config_path = '%s'\n }\n}\n",
                              test_namespace(), cluster_file("kubeconfig"))));
}

void annotate_at(const char *path, const char *key, const char *value)
{
    api_ok(api_merge_patch(path, jsonf("{'metadata': {'annotations': {'%s': %s}}}", key,
                                       value ? quoted(value) : "null")));
}

const char *await_reason(const char *path, const char *reason)
{
    EVENTUALLY(sf_same(condition_at(path, "Synced", "reason"), reason));
    return condition_at(path, "Synced", "message");
}

bool is_gone_at(const char *path)
{
    return api_get("%s", path).status == 404;
}
