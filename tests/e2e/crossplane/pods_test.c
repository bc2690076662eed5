/* executor: Pod for a kind that is cluster-scoped, and whose definition prunes our status. */
#include "kinds.h"
#include "support/kubelet.h"

E2E_SUITE(pods, .init = install_kinds);

Test(pods, run_where_the_state_is_and_the_shard_reaches_the_other_namespaces_for_them)
{
    proc_start(&(struct proc_options){
        .argv = ARGV(binary_path("shardfleet"), "run", "--config",
                     config_for(ARGV(TF), "executor: Pod, runner: {image: a, allowedImages: [b]}"),
                     "--leader-election-namespace", test_namespace(),
                     textf("--shard-label-selector=test=%s", test_namespace())),
        .env = ARGV("KEY=from-the-shard-alone")});
    struct run_result check =
        RUN("env", "KUBERNETES_SERVICE_HOST=127.0.0.1", binary_path("shardfleet"), "workspace",
            "check", "--config", config_for(ARGV(TF), "executor: Pod, runner: {image: a}"));
    cr_assert(check.status != 0 && text_contains(check.err, "run it outside the cluster"));
    const char *elsewhere = new_namespace("app", NULL), *name = own("w");
    put_config(TF, jsonf("{'credentials': [{'filename': 'key', 'source': 'Environment', "
                         "'env': {'name': 'KEY'}}]}"));
    const char *path = put_workspace(
        TF, name, jsonf("output 'key' { value = file('key') }\noutput 'plain' { value = 1 }\n"),
        jsonf("{'metadata': {'annotations': {'shardfleet.io/runner': %s}}, 'spec': "
              "{'writeConnectionSecretToRef': {'namespace': '%s', 'name': 'out'}}}",
              quoted(jsonf("{'image': 'b'}")), elsewhere));
    const char *pod = run_pod_path(textf("%s." TF, name));
    EVENTUALLY(api_field_is(pod, "/spec/containers/0/image", "b"));
    WITH_KUBELET(is_synced_at(path));
    cr_assert_str_eq(api_field(path, "/status/atProvider/outputs"), jsonf("{'plain':1}"));
    cr_assert_str_eq(api_field(textf(SECRETS "/out", elsewhere), "/data/key"),
                     "ZnJvbS10aGUtc2hhcmQtYWxvbmU=");
    cr_assert_str_neq(api_field(path, "/metadata/annotations/crossplane.io~1external-name"), "");
    EVENTUALLY(api_get("%s", pod).status == 404);
    CONSISTENTLY(500, api_get("%s", pod).status == 404);

    api_ok(api_delete("%s", path));
    WITH_KUBELET(is_gone_at(path));
}
