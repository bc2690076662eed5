/* Tenants come, move and go, while their Workspaces are at work. */
#include "nodes.h"

#include <string.h>

NODES_SUITE(tenants);

Test(tenants, one_that_gets_its_own_shard_during_an_apply_and_is_then_deleted_loses_nothing)
{
    chart_install("shards: {shared: 1}");
    create_workspace("server", cloud_slow_resource("server"), NULL);
    EVENTUALLY(cloud_creations("server") == 1);

    chart_install(textf("secrets: {namespaces: []}\n"
                        "shards: {shared: 1, dedicated: [{name: own, tenants: [%s]}]}\n",
                        test_namespace()));
    cloud_finish("server");
    EVENTUALLY(strcmp(shard_of(workspace_path("server")), "own") == 0 && is_synced("server"));
    const char *shared = textf("--as=system:serviceaccount:%s:%s-shardfleet-shared",
                               chart_release(), chart_release());
    EVENTUALLY(
        RUN("kubectl", "auth", "can-i", "get", "secrets", "-n", test_namespace(), shared).status ==
        1);

    api_ok(api_delete(NAMESPACES "/%s", test_namespace()));
    EVENTUALLY(api_get(NAMESPACES "/%s", test_namespace()).status == 404);
    cr_assert_eq(cloud_creations("server"), 1);
    cr_assert_eq(cloud_destructions("server"), 1);
}
