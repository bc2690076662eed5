/* Modules that share a shard's pod, under the executor Process. */
#include "nodes.h"

#include <string.h>

NODES_SUITE(process);

static const char *script_module(const char *script)
{
    return jsonf("resource 'terraform_data' 'script' {\n"
                 "  provisioner 'local-exec' { command = %s }\n"
                 "}\n",
                 quoted(script));
}

static const char *restarts(void)
{
    return json_text(shard_pod("shard-0"), "/status/containerStatuses/0/restartCount");
}

Test(process, a_neighbour_can_neither_read_a_run_nor_take_its_memory)
{
    const char *other = new_tenant();
    chart_install(textf("secrets: {namespaces: [%s, %s]}\n"
                        "shards: {shared: 1, resources: {limits: {memory: 1Gi}}}\n",
                        test_namespace(), other));
    const char *victim = textf(WORKSPACES "/victim", other);
    api_ok(api_post(textf(WORKSPACES, other),
                    workspace_json("victim", cloud_slow_resource("victim"), NULL)));
    EVENTUALLY(cloud_creations("victim") == 1);

    /* Each is there, and is refused. */
    create_workspace(
        "curious",
        script_module("set -ex; touch /tmp/own\n"
                      "for file in /var/run/secrets/*/serviceaccount/token "
                      "/proc/$(pidof shardfleet | tr ' ' '\\n' | sort -n | head -1)/environ "
                      "/var/lib/shardfleet/unsaved.*.victim.*.tfstate "
                      "/var/lib/shardfleet/shardfleet-runs-*/1/run/module/main.tf; do\n"
                      "  cat $file 2>&1 | grep -q 'Permission denied'\n"
                      "done"),
        NULL);
    EVENTUALLY(is_synced("curious"));

    create_workspace("greedy", script_module("tail /dev/zero"), NULL);
    cr_assert(text_contains(await_failure("greedy", "OutOfMemory"), "1024 MiB"));
    create_workspace("next", cloud_resource("next"), NULL);
    EVENTUALLY(is_synced("next"));
    cloud_finish("victim");
    EVENTUALLY(is_synced_at(victim));
    cr_assert_eq(cloud_creations("victim"), 1);
    cr_assert_str_eq(restarts(), "0");
}

Test(process, a_shard_that_is_killed_during_an_apply_makes_nothing_twice)
{
    chart_install("shards: {shared: 1}");
    create_workspace("cut", cloud_slow_resource("cut"), NULL);
    EVENTUALLY(cloud_creations("cut") == 1);
    RUN("kubectl", "exec", "--namespace", chart_release(),
        json_text(shard_pod("shard-0"), "/metadata/name"), "--", "sh", "-c",
        "kill -KILL $(pidof shardfleet)");
    cloud_finish("cut");

    cr_assert(text_contains(await_failure("cut", "Held"), "terraform_data.cut"));
    create_workspace("next", cloud_resource("next"), NULL);
    EVENTUALLY(is_synced("next"));
    cr_assert_str_eq(restarts(), "1");
    cr_assert_eq(cloud_creations("cut"), 1);
}
