/* The guide to moving from provider-terraform. The provider's pod is a stand-in, in which the real
 * tool applies each Workspace where the provider would. The test does Crossplane's part. */
#include "nodes.h"

#define HOME "crossplane-system"
#define TF "/apis/tf.upbound.io/v1beta1"
#define PROVIDER "/apis/pkg.crossplane.io/v1/providers/provider-terraform"
#define PROVIDER_PODS "pkg.crossplane.io/provider=provider-terraform"

NODES_SUITE(provider_terraform);

static const char *provider_crds(void)
{
    return temp_file("crds.yaml",
                     RUN_OK("helm", "template", source_path("chart"),
                            "--set=crossplane.enabled=true,crossplane.installCRDs=true",
                            "--set=crossplane.groups={tf.upbound.io}",
                            "--show-only=templates/crossplane-crds.yaml"));
}

static void remove_all(void *crds)
{
    RUN("helm", "uninstall", "fleet", "--namespace", SYSTEM, "--no-hooks");
    api_delete(NAMESPACES "/" HOME);
    EVENTUALLY(RUN("kubectl", "delete", "--wait=false", "--ignore-not-found", "-f", crds).status ==
               0);
    remove_finalizers("workspaces.tf.upbound.io,providerconfigs.tf.upbound.io");
}

static void define(const char *kind, const char *plural, const char *version)
{
    apply_yaml("---\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,\n"
               " metadata: {name: %s.pkg.crossplane.io}, spec: {group: pkg.crossplane.io,\n"
               " scope: Cluster, names: {kind: %s, plural: %s}, versions: [{name: %s,\n"
               " served: true, storage: true, schema: {openAPIV3Schema: {type: object,\n"
               " x-kubernetes-preserve-unknown-fields: true}}}]}}",
               plural, kind, plural, version);
    EVENTUALLY(api_get("/apis/pkg.crossplane.io/%s/%s", version, plural).status == 200);
}

static void install_the_provider(void)
{
    const char *crds = provider_crds();
    test_defer(remove_all, (void *)crds);
    RUN_OK("kubectl", "create", "-f", crds);
    define("Provider", "providers", "v1");
    define("ProviderRevision", "providerrevisions", "v1");
    define("DeploymentRuntimeConfig", "deploymentruntimeconfigs", "v1beta1");
    RUN_OK("kubectl", "apply", "-f", source_path("tests/e2e/nodes/provider-terraform.yaml"));
    RUN_OK("kubectl", "-n", HOME, "rollout", "status", "deployment/provider-terraform");
}

/* A Workspace as the provider leaves one that it has applied. Returns its path. */
static const char *apply_as_provider(const char *name, const char *backend)
{
    const char *module = textf("%s%s", backend, cloud_resource(name));
    const char *then = "2026-01-01T00:00:00Z";
    sf_value workspace = api_ok(
        api_post(TF "/workspaces",
                 jsonf("{'apiVersion': 'tf.upbound.io/v1beta1', 'kind': 'Workspace', 'metadata': {"
                       " 'name': '%s', 'finalizers': ['finalizer.managedresource.crossplane.io'],"
                       " 'annotations': {'crossplane.io/external-name': '%s',"
                       "  'crossplane.io/external-create-pending': '%s',"
                       "  'crossplane.io/external-create-succeeded': '%s'}},"
                       " 'spec': {'forProvider': {'source': 'Inline', 'module': %s}}}",
                       name, name, then, then, quoted(module))));
    const char *script = "mkdir /tf/$1 && cd /tf/$1 && cat >main.tf && tofu init && "
                         "tofu workspace new $2 && tofu apply -auto-approve";
    proc_output(&(struct proc_options){
        .argv = ARGV("kubectl", "-n", HOME, "exec", "-i", "deployment/provider-terraform", "--",
                     "sh", "-c", script, "sh", json_text(workspace, "/metadata/uid"), name),
        .input = module});
    return textf(TF "/workspaces/%s", name);
}

static void stop_the_provider(struct page *guide)
{
    struct proc *commands = page_start(guide, "runtimeConfigRef");
    EVENTUALLY(*api_field(PROVIDER, "/spec/runtimeConfigRef/name"));
    const char *config = textf("/apis/pkg.crossplane.io/v1beta1/deploymentruntimeconfigs/%s",
                               api_field(PROVIDER, "/spec/runtimeConfigRef/name"));
    api_ok(api_merge_patch("/apis/apps/v1/namespaces/" HOME "/deployments/provider-terraform",
                           jsonf("{'spec': {'replicas': %s}}",
                                 api_field(config, "/spec/deploymentTemplate/spec/replicas"))));
    page_finish(guide, "runtimeConfigRef", commands);
    cr_assert_eq(api_count(PODS "?labelSelector=" PROVIDER_PODS, HOME), 0);
}

Test(provider_terraform, workspaces_change_hands_and_nothing_is_made_again)
{
    crds_install("chart/crds", SHARDRINGS);
    install_the_provider();
    const char *backend = jsonf("terraform {\n backend 'kubernetes' {\n  secret_suffix = 'tf'\n"
                                "  namespace = '" HOME "'\n  in_cluster_config = true\n }\n}\n");
    const char *vpc = apply_as_provider("vpc", backend), *dns = apply_as_provider("dns", "");

    struct page *guide = guide_open("move-from-provider-terraform");
    reader_build_image(NULL);
    page_run(guide, "helm install");
    REQUIRE(page_try(guide, "workspace check", 1));
    page_run(guide, "state push");
    cr_assert_not(is_synced_at(vpc), "a shard has begun beside the provider");

    stop_the_provider(guide);
    page_run(guide, "paused-");
    EVENTUALLY(is_synced_at(vpc) && is_synced_at(dns));
    EVENTUALLY(page_try(guide, "shardfleet status", 0));

    page_run(guide, "--cascade=orphan");
    cr_assert_eq(api_count("/apis/pkg.crossplane.io/v1/providerrevisions"), 0);
    page_run(guide, "helm uninstall");
    cr_assert_eq(api_count(TF "/workspaces"), 2);
    for (const char *const *name = ARGV("vpc", "dns"); *name; name++) {
        cr_assert_eq(cloud_creations(*name), 1);
        cr_assert_eq(cloud_destructions(*name), 0);
    }
}
