/* The chart's value for Crossplane's kinds. */
#include "release.h"

#include "base/text.h"
#include "support/commands.h"
#include "support/workspaces.h"

#define CRD "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/workspaces.tf.upbound.io"

E2E_SUITE(crossplane);

static const char *apply(const char *group, const char *kind, const char *collection,
                         const char *name, const char *spec)
{
    const char *path = textf("/apis/%s/v1beta1/%s/%s", group, collection, name);
    api_ok(api_apply(path, jsonf("{'apiVersion': '%s/v1beta1', 'kind': '%s',"
                                 " 'metadata': {'name': '%s'}, 'spec': %s}",
                                 group, kind, name, spec)));
    return path;
}

static const char *spec_with(const char *word, const char *namespace)
{
    return jsonf("{'forProvider': {'source': 'Inline', 'module': %s},"
                 " 'writeConnectionSecretToRef': {'namespace': '%s', 'name': '%s'}}",
                 quoted(jsonf("output 'word' { value = '%s' }", word)), namespace,
                 unique_name("out"));
}

Test(crossplane, a_ring_serves_both_scopes_with_the_rights_that_the_chart_gives)
{
    private_cluster_start(ARGV("--audit"));
    const char *team = new_namespace("team", NULL);
    release_install("{crossplane: {enabled: true, installCRDs: true}, shards: {shared: 2}}");
    EVENTUALLY(api_get("/apis/tf.upbound.io/v1beta1/workspaces").status == 200 &&
               api_get("/apis/opentofu.m.upbound.io/v1beta1/workspaces").status == 200);
    pod_start("webhook");
    struct pod first = pod_start("shard-0");
    await_live("shard-0");

    const char *const *configs =
        ARGV(apply("tf.upbound.io", "ProviderConfig", "providerconfigs", "default", "{}"),
             apply("opentofu.m.upbound.io", "ClusterProviderConfig", "clusterproviderconfigs",
                   "default", "{}"));
    const char *const *paths =
        ARGV(apply("tf.upbound.io", "Workspace", "workspaces", "w", spec_with("first", team)),
             apply("opentofu.m.upbound.io", "Workspace", textf("namespaces/%s/workspaces", team),
                   "w", spec_with("first", team)));
    for (size_t i = 0; paths[i]; i++)
        EVENTUALLY(api_field_is(paths[i], "/status/atProvider/outputs/word", "first"));
    EXITS(0, "workspace", "check",
          textf("--service-account=%s/%s", test_namespace(), release_object("shared")));

    pod_start("shard-1");
    await_live("shard-1");
    proc_kill(first.process);
    for (size_t i = 0; paths[i]; i++) {
        api_ok(api_merge_patch(paths[i], jsonf("{'spec': %s}", spec_with("second", team))));
        EVENTUALLY(api_field_is(paths[i], "/status/atProvider/outputs/word", "second"));
        cr_assert_str_eq(shard_of(paths[i]), "shard-1");
        api_ok(api_delete("%s", configs[i]));
        api_ok(api_delete("%s", paths[i]));
    }
    for (size_t i = 0; paths[i]; i++)
        EVENTUALLY(api_get("%s", paths[i]).status == 404 &&
                   api_get("%s", configs[i]).status == 404);
    assert_nothing_was_forbidden();

    cr_assert(text_contains(api_delete(CRD).body, "crossplane.protectCRDs"));
    release_uninstall();
    cr_assert_eq(api_get(CRD).status, 200);
}

Test(crossplane, is_off_until_it_is_asked_for)
{
    cr_assert_not(text_contains(try_render("").out, "upbound.io"));
    sf_value role =
        find_object(render("crossplane: {enabled: true}"), "ClusterRole", "compositions");
    cr_assert_str_eq(json_text(role, "/rules/0/apiGroups"), "[\"tf.upbound.io\"]");
}
