/* Our ClusterProviderConfig. */
#include "base/text.h"
#include "support/e2e.h"
#include "support/workspaces.h"

E2E_SUITE(cluster_config);

Test(cluster_config, serves_only_the_namespaces_that_it_allows_and_leaves_them_no_copy)
{
    const char *platform = new_namespace("platform", NULL);
    api_ok(api_post(textf(SECRETS, platform),
                    jsonf("{'metadata': {'name': 'cloud'}, 'stringData': {'key': 'hush'}}")));
    const char *config = textf("/apis/shardfleet.io/v1alpha1/clusterproviderconfigs/%s", platform);
    api_delete_later(config);
    api_ok(api_apply(
        config, jsonf("{'apiVersion': 'shardfleet.io/v1alpha1', 'kind': 'ClusterProviderConfig',"
                      " 'metadata': {'name': '%s'}, 'spec': {'allowedNamespaces': ['others-*'], "
                      "'credentials': [{"
                      "  'filename': 'key', 'source': 'Secret',"
                      "  'secretRef': {'namespace': '%s', 'name': 'cloud', 'key': 'key'}}]}}",
                      platform, platform)));
    start_shard();
    create_workspace(
        "w", jsonf("output 'size' { value = length(file('key')) }"),
        jsonf("{'spec': {'providerConfigRef': {'kind': 'ClusterProviderConfig', 'name': '%s'}}}",
              platform));
    cr_assert(text_contains(await_failure("w", "InputUnavailable"), "allowedNamespaces"));

    api_ok(api_merge_patch(config,
                           jsonf("{'spec': {'allowedNamespaces': ['%.6s*']}}", test_namespace())));
    EVENTUALLY(sf_same(output("w", "size"), "4"));
    const char *copy = secret_value("tfstate-inputs.w", "inputs");
    cr_assert(text_contains(copy, "secrets/cloud/key") && !text_contains(copy, "aHVzaA=="));
    api_ok(api_merge_patch(textf(SECRETS "/cloud", platform),
                           jsonf("{'stringData': {'key': 'rotated'}}")));
    EVENTUALLY(sf_same(output("w", "size"), "7"));
}
