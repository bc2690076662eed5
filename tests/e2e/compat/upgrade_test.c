/* The release makes Workspaces in a ring, and then the CRDs and the programs are upgraded. */
#include "builds.h"
#include "http_backend.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"

#include <string.h>

E2E_SUITE(upgrade);

#define PROVIDERCONFIGS "/apis/shardfleet.io/v1alpha1/namespaces/%s/providerconfigs"

enum {
    PATIENCE_S = 240 /* for a dozen runs of the tool */
};

/* A way to keep a state. Only the name is required. */
struct variant {
    const char *name;
    const char *module; /* beside the resources that all have */
    const char *external_name;
    const char *configuration; /* of a ProviderConfig of its own */
    const char *backend_file;  /* likewise */
    bool orphaned;             /* deleted before the upgrade, and created again after it */

    const char *identity, *shard; /* as the release left them */
};

struct installation {
    const struct widget_ring *ring;
    const char *directory;
    struct proc *webhook, *shards[2];
};

static const char *path_of(const struct variant *variant)
{
    return textf(WORKSPACES "/%s", test_namespace(), variant->name);
}

static const char *trace_of(const struct installation *site, const struct variant *variant)
{
    return textf("%s/%s.trace", site->directory, variant->name);
}

/* `kept` is replaced if the tool's workspace changes, and made again if the state does. */
static const char *module_of(const struct installation *site, const struct variant *variant)
{
    return jsonf(
        "variable 'round' {}\n"
        "resource 'terraform_data' 'kept' {\n"
        "  triggers_replace = 'logs-${terraform.workspace}'\n"
        "  provisioner 'local-exec' { command = 'echo made >>%s' }\n"
        "  provisioner 'local-exec' {\n"
        "    when    = destroy\n"
        "    command = 'echo destroyed >>%s'\n"
        "  }\n"
        "}\n"
        "resource 'terraform_data' 'changed' { input = var.round }\n"
        "output 'identity' { value = '${terraform.workspace}/${terraform_data.kept.id}' }\n"
        "output 'round' { value = terraform_data.changed.output }\n"
        "%s",
        trace_of(site, variant), trace_of(site, variant), variant->module ? variant->module : "");
}

static sf_doc *new_object(const char *kind, const char *name)
{
    sf_doc *object = sf_doc_new();
    sf_set_string(object, "/apiVersion", "shardfleet.io/v1alpha1");
    sf_set_string(object, "/kind", kind);
    sf_set_string(object, "/metadata/name", name);
    return object;
}

static void post_object(const char *collection, sf_doc *object)
{
    api_ok(api_post(collection, json_text(sf_doc_value(object), "")));
    sf_doc_free(object);
}

static void create_provider_config(const struct variant *variant)
{
    sf_doc *config = new_object("ProviderConfig", variant->name);
    sf_set_string(config, "/spec/configuration", variant->configuration);
    sf_set_string(config, "/spec/backendFile", variant->backend_file);
    post_object(textf(PROVIDERCONFIGS, test_namespace()), config);
}

static void create_workspace(const struct installation *site, const struct variant *variant,
                             const char *round)
{
    sf_doc *workspace = new_object("Workspace", variant->name);
    sf_set_entry(workspace, "/metadata/annotations", "crossplane.io/external-name",
                 variant->external_name);
    sf_set_string(workspace, "/spec/forProvider/source", "Inline");
    sf_set_string(workspace, "/spec/forProvider/module", module_of(site, variant));
    sf_set_string(workspace, "/spec/forProvider/varmap/round", round);
    if (variant->configuration || variant->backend_file)
        sf_set_string(workspace, "/spec/providerConfigRef/name", variant->name);
    if (variant->orphaned && sf_same(round, "released"))
        sf_set_string(workspace, "/spec/deletionPolicy", "Orphan");
    post_object(textf(WORKSPACES, test_namespace()), workspace);
}

static const char *output_of(const struct variant *variant, const char *name)
{
    return api_field(path_of(variant), textf("/status/atProvider/outputs/%s", name));
}

static const char *shard_of(const struct installation *site, const struct variant *variant)
{
    sf_value labels = sf_at(api_ok(api_get("%s", path_of(variant))), "/metadata/labels");
    return json_text(sf_member(labels, site->ring->label_key), "");
}

static void await_round(const struct variant *variant, const char *round)
{
    struct test_wait wait = test_wait_begin(PATIENCE_S * 1000LL);
    while (!sf_same(output_of(variant, "round"), round)) {
        if (!test_wait_more(&wait))
            test_fail("%s is not at round %s: %s", variant->name, round,
                      api_field(path_of(variant), "/status"));
    }
}

static void require_same(const struct variant *variant, const char *actual, const char *expected)
{
    if (!sf_same(actual, expected))
        test_fail("%s: expected \"%s\", but found \"%s\"", variant->name, expected, actual);
}

/* ---- Installing. ---- */

static void apply_crds(enum build build)
{
    RUN_OK("kubectl", "apply", "--server-side", "--force-conflicts", "--filename",
           source_of(build, "chart/crds"));
    EVENTUALLY(api_count(SHARDRINGS) >= 0 && api_count(WORKSPACES, "default") >= 0 &&
               api_count(PROVIDERCONFIGS, "default") >= 0);
}

static struct proc *start_shard(const struct installation *site, enum build build, size_t number)
{
    const char *config = temp_file(
        "config.yaml", "controllers:\n"
                       "- name: workspace\n"
                       "  for: {apiVersion: shardfleet.io/v1alpha1, resource: workspaces}\n"
                       "  workspace: {binary: tofu, passEnv: [TF_CLI_CONFIG_FILE]}\n");
    const char *mirror = temp_file(
        "tofurc", jsonf("provider_installation {\n filesystem_mirror { path = '%s' }\n}\n",
                        source_path(".tools/providers")));
    return proc_start(&(struct proc_options){
        .argv = ARGV(shardfleet_of(build), "run", "--config", config, "--ring", site->ring->name,
                     textf("--shard-label-selector=%s=s%zu", site->ring->label_key, number),
                     "--max-concurrent-reconciles=2", "--graceful-shutdown-timeout=2m"),
        .env = ARGV(textf("TMPDIR=%s", temp_dir()), textf("TF_CLI_CONFIG_FILE=%s", mirror))});
}

/* As a rollout does it: each new process starts before the old one stops. */
static void install(struct installation *site, enum build build)
{
    use_build(build);
    struct proc *old = site->webhook;
    site->webhook = webhook_replica_start(site->ring, NULL).proc;
    if (old)
        proc_stop(old);
    for (size_t i = 0; i < SF_COUNT_OF(site->shards); i++) {
        old = site->shards[i];
        site->shards[i] = start_shard(site, build, i);
        if (old)
            proc_stop(old);
        EVENTUALLY(proc_logged(site->shards[i], "leading"));
    }
    struct fleet fleet = {site->ring};
    EVENTUALLY(fleet_state_is(&fleet, "s0", "Live") && fleet_state_is(&fleet, "s1", "Live"));
}

/* ---- The three acts. ---- */

static void make_with_release(struct installation *site, struct variant *first, struct variant *end)
{
    apply_crds(RELEASED);
    site->ring = widget_ring_create(
        jsonf("{'resources': [{'group': 'shardfleet.io', 'resource': 'workspaces'}]}"));
    install(site, RELEASED);
    for (struct variant *variant = first; variant < end; variant++) {
        if (variant->configuration || variant->backend_file)
            create_provider_config(variant);
        create_workspace(site, variant, "released");
    }
    for (struct variant *variant = first; variant < end; variant++) {
        await_round(variant, "released");
        variant->identity = output_of(variant, "identity");
        variant->shard = shard_of(site, variant);
        if (variant->orphaned) {
            api_ok(api_delete("%s", path_of(variant)));
            EVENTUALLY(api_get("%s", path_of(variant)).status == 404);
        }
    }
}

static void upgrade_and_change(struct installation *site, struct variant *first,
                               struct variant *end)
{
    apply_crds(CURRENT);
    install(site, CURRENT);
    const char *change = jsonf("{'spec': {'forProvider': {'varmap': {'round': 'upgraded'}}}}");
    for (const struct variant *variant = first; variant < end; variant++) {
        if (variant->orphaned)
            create_workspace(site, variant, "upgraded");
        else
            api_ok(api_merge_patch(path_of(variant), change));
    }
    for (const struct variant *variant = first; variant < end; variant++) {
        await_round(variant, "upgraded");
        require_same(variant, output_of(variant, "identity"), variant->identity);
        require_same(variant, file_read(trace_of(site, variant)), "made\n");
        require_same(variant, shard_of(site, variant), variant->shard);
    }
}

static void destroy(const struct installation *site, struct variant *first, struct variant *end)
{
    api_ok(api_delete(WORKSPACES, test_namespace()));
    EVENTUALLY_WITHIN(PATIENCE_S, api_count(WORKSPACES, test_namespace()) == 0);
    for (const struct variant *variant = first; variant < end; variant++)
        require_same(variant, file_read(trace_of(site, variant)), "made\ndestroyed\n");
}

/* ---- The variants. ---- */

static const char *local_settings(void)
{
    const char *directory = temp_dir();
    return jsonf("path = '%s/state'\nworkspace_dir = '%s/workspaces'\n", directory, directory);
}

static const char *backend(const char *type, const char *settings)
{
    return jsonf("terraform {\n backend '%s' {\n%s }\n}\n", type, settings);
}

static const char *kubernetes_backend(const char *suffix)
{
    return backend("kubernetes",
                   jsonf("secret_suffix = '%s'\nnamespace = '%s'\nconfig_path = '%s'\n", suffix,
                         test_namespace(), cluster_file("kubeconfig")));
}

static const char *bulky_resource(void)
{
    size_t size = 1200 << 10;
    return jsonf("resource 'terraform_data' 'bulky' { triggers_replace = sensitive(file('%s')) }\n",
                 temp_file("bulk", memset(test_alloc(size + 1), 'x', size)));
}

Test(upgrade, replaces_and_moves_nothing_that_the_release_made)
{
    private_cluster_start(ARGV("--no-crds"));
    const char *team = jsonf("locals { tags = { team = 'backend' } }\n");
    struct variant variants[] = {
        {"built-in"},
        {"built-in-named", .external_name = "team-a"},
        {"built-in-configured", .configuration = team},
        {"built-in-orphaned", .orphaned = true},
        {"in-parts", bulky_resource()},
        {"with-provider", jsonf("resource 'random_id' 'a' { byte_length = 4 }\n")},
        {"local", backend("local", local_settings())},
        {"local-named", backend("local", local_settings()), .external_name = "team-a"},
        /* The release took the word for a declaration, and chose the tool's workspace by it. */
        {"local-by-a-word", backend("local", local_settings()), .configuration = team},
        {"local-configured", .configuration = backend("local", local_settings())},
        {"local-by-file", backend("local", ""), .backend_file = local_settings()},
        {"local-orphaned", .configuration = backend("local", local_settings()), .orphaned = true},
        {"http", backend("http", jsonf("address = '%s'\n", http_backend_start()))},
        {"kubernetes", kubernetes_backend("own")},
        {"kubernetes-configured", .configuration = kubernetes_backend("shared")},
    };
    struct variant *end = variants + SF_COUNT_OF(variants);
    struct installation site = {.directory = temp_dir()};
    make_with_release(&site, variants, end);
    sf_value head = api_ok(api_get(SECRETS "/tfstate.in-parts", test_namespace()));
    REQUIRE(!sf_is_set(sf_at(head, "/data/tfstate")));
    upgrade_and_change(&site, variants, end);
    destroy(&site, variants, end);
}
