#include "provider.h"

#include <string.h>

#define PODS NAMESPACES "/%s/pods"
#define OF_BACKEND "?labelSelector=tfstate%%3Dtrue"

const char *inherited_module(void)
{
    return jsonf("%s variable 'word' {}\n"
                 "resource 'terraform_data' 'word' { input = var.word }\n"
                 "output 'word' { value = terraform_data.word.output }\n",
                 traced_resource());
}

static struct run_result run_tool(const char *directory, const char *name, const char *const *words)
{
    return proc_run(&(struct proc_options){
        .argv = argv_join(ARGV("tofu"), words),
        .env = ARGV(name ? textf("TF_WORKSPACE=%s", name) : "TF_WORKSPACE", "TF_INPUT=0"),
        .directory = directory});
}

int as_provider(const char *name, const char *const *words)
{
    static const char *directory;
    if (!directory) {
        directory = temp_dir();
        const char *config = shared_backend();
        file_write(textf("%s/main.tf", directory), inherited_module());
        file_write(textf("%s/crossplane-provider-config.tf", directory),
                   json_text(sf_parse(config, strlen(config)), "/configuration"));
        REQUIRE(run_tool(directory, NULL, ARGV("init")).status == 0);
    }
    return run_tool(directory, name, words).status;
}

void write_state(const char *name)
{
    REQUIRE(as_provider(name, ARGV("apply", "-auto-approve", "-var=word=first")) == 0);
}

const char *put_applied(const char *name)
{
    const char *then = "2026-01-01T00:00:00Z";
    const char *path = put_workspace(
        TF, name, inherited_module(),
        jsonf("{'metadata': {'finalizers': ['" THEIR_FINALIZER "'], 'annotations': {"
              "  'crossplane.io/external-name': '%s',"
              "  'crossplane.io/external-create-pending': '%s',"
              "  'crossplane.io/external-create-succeeded': '%s'}},"
              " 'spec': {'forProvider': {'vars': [{'key': 'word', 'value': 'first'}]}}}",
              name, then, then));
    api_ok(api_merge_patch(
        textf("%s/status", path),
        jsonf("{'status': {'atProvider': {'checksum': 'abc', 'outputs': {'word': 'first'}},"
              " 'conditions': [{'type': 'Ready', 'status': 'True', 'reason': 'Available',"
              "  'lastTransitionTime': '%s'}, {'type': 'Synced', 'status': 'True',"
              "  'reason': 'ReconcileSuccess', 'lastTransitionTime': '%s'}]}}",
              then, then)));
    return path;
}

void set_word(const char *path, const char *word)
{
    api_ok(api_merge_patch(
        path,
        jsonf("{'spec': {'forProvider': {'vars': [{'key': 'word', 'value': '%s'}]}}}", word)));
}

const char *start_provider(void)
{
    service_account_token(test_namespace(), "default");
    api_ok(
        api_post(textf(PODS, test_namespace()),
                 jsonf("{'metadata': {'name': 'provider', 'labels':"
                       "  {'pkg.crossplane.io/provider': 'provider-terraform'}},"
                       " 'spec': {'containers': [{'name': 'package-runtime', 'image': 'x'}]}}")));
    return textf(PODS "/provider", test_namespace());
}

static const char *versions_in(struct reply list)
{
    const char *text = "";
    SF_EACH (item, sf_at(api_ok(list), "/items"))
        text = textf("%s%s@%s ", text, json_text(item.value, "/metadata/name"),
                     json_text(item.value, "/metadata/resourceVersion"));
    return text;
}

const char *versions_of_states(void)
{
    return versions_in(api_get(SECRETS OF_BACKEND, test_namespace()));
}

const char *versions_of_everything(void)
{
    return textf("%s%s%s", versions_in(api_get(SECRETS, test_namespace())),
                 versions_in(api_get(LEASES OF_BACKEND, test_namespace())),
                 versions_in(api_get("/apis/" TF "/v1beta1/workspaces?labelSelector=test%%3D%s",
                                     test_namespace())));
}
