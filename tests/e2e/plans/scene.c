#include "scene.h"

const char *shown(const char *name, const char *pointer)
{
    return api_field(workspace_path(name), textf("/status%s", pointer));
}

bool reason_is(const char *name, const char *reason)
{
    return sf_same(condition(name, "Synced", "reason"), reason);
}

const char *with_policy(const char *policy)
{
    return jsonf("{'spec': {'applyPolicy': '%s'}}", policy);
}

const char *mirroring_module(void)
{
    if (!file_exists(trace("world")))
        change_world("first");
    return jsonf("%s resource 'terraform_data' 'mirror' { input = file('%s') }\n"
                 "output 'world' { value = terraform_data.mirror.output }\n",
                 traced_resource(), trace("world"));
}

void change_world(const char *content)
{
    file_write(trace("world"), content);
}

const char *await_plan(const char *name, const char *earlier)
{
    const char *id;
    EVENTUALLY(*(id = shown(name, "/plan/id")) && !sf_same(id, earlier) &&
               reason_is(name, "AwaitingApproval"));
    return id;
}

void run_once(const char *name)
{
    const char *before = shown(name, "/runs/0/id");
    EXITS(0, WORKSPACE("run", name));
    EVENTUALLY(!sf_same(shown(name, "/runs/0/id"), before) && *shown(name, "/runs/0/endedAt"));
}

const char *kubeconfig_without_secrets(void)
{
    const char *roles =
        textf("/apis/rbac.authorization.k8s.io/v1/namespaces/%s/role", test_namespace());
    api_ok(api_post(textf("%ss", roles),
                    jsonf("{'metadata': {'name': 'editor'}, 'rules': [{'apiGroups': "
                          "['shardfleet.io'], 'resources': ['workspaces'], 'verbs': ['*']}]}")));
    api_ok(
        api_post(textf("%sbindings", roles),
                 jsonf("{'metadata': {'name': 'editor'}, 'roleRef': {'kind': 'Role', 'name': "
                       "'editor'}, 'subjects': [{'kind': 'ServiceAccount', 'name': 'editor'}]}")));
    const char *kubeconfig = service_account_kubeconfig(test_namespace(), "editor");
    EVENTUALLY(SHARDFLEET("--kubeconfig", kubeconfig, WORKSPACE("runs", "w")).status == 0);
    return kubeconfig;
}
