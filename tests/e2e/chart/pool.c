/* Who sets a pool's size, from one upgrade to the next. e2e/nodes/ has the pods' side. */
#include "release.h"

E2E_SUITE(pool);

static const char *values(int shared, const char *pool)
{
    return textf("shards: {shared: %d, pool: {%s}}", shared, pool);
}

static bool has_size(const char *size)
{
    return api_field_is(textf(SHARDRINGS "/%s", test_namespace()), "/spec/pool/shards", size);
}

static void scale(const char *kind, const char *name, int replicas)
{
    RUN_OK("kubectl", "--cache-dir", cluster_file("cache"), "--namespace", test_namespace(),
           "scale", kind, name, textf("--replicas=%d", replicas));
}

static void assert_refused(const char *given, const char *reason)
{
    struct run_result result = try_release_install(given);
    cr_assert(result.status != 0 && text_contains(result.err, reason), "%s gave: %s", given,
              result.err);
}

Test(pool, an_upgrade_keeps_a_size_that_another_has_set)
{
    release_install(values(2, "enabled: true"));
    release_install(values(3, "enabled: true"));
    cr_assert(has_size("3"));

    scale("shardring", test_namespace(), 5);
    scale("deployment", release_object("pool"), 6);
    struct run_result upgrade = try_release_install(values(3, "enabled: true, spares: 2"));
    cr_assert(text_contains(upgrade.out, "scaled to 5 outside Helm"), "%s", upgrade.err);
    cr_assert(has_size("5") && json_is(release_deployment("pool"), "/spec/replicas", "6"));
    assert_refused(values(4, "enabled: true"), "first run: kubectl scale shardring");

    assert_refused(values(3, "enabled: false"), "set shards.shared=5");
    upgrade = try_release_install(values(5, "enabled: false"));
    cr_assert(text_contains(upgrade.out, "To end the pool, run"), "%s", upgrade.err);
}

Test(pool, a_fleet_begins_to_autoscale_from_the_shards_that_it_has)
{
    struct run_result first = try_release_install(values(4, "autoscale: {max: 9}"));
    cr_assert(text_contains(first.out, "autoscale does nothing without"), "%s", first.err);
    cr_assert_not(text_contains(first.out, "CRDs are older"));
    release_install(values(4, "enabled: true, autoscale: {max: 9}"));
    cr_assert(has_size("4"));

    /* The write that gave up the size would otherwise leave a pool of one. */
    pod_start("webhook");
    EVENTUALLY(json_is(release_deployment("pool"), "/spec/replicas", "5"));
    release_install(values(2, "enabled: true, autoscale: {max: 8}"));
    EVENTUALLY(has_size("4"));
    assert_nothing_was_forbidden();
}

Test(pool, a_crd_that_would_drop_a_field_stops_the_install)
{
    private_cluster_start(NULL);
    const char *fields = "/spec/versions/0/schema/openAPIV3Schema/properties/spec";
    RUN_OK("kubectl", "--cache-dir", cluster_file("cache"), "patch", "crd",
           "shardrings.shardfleet.io", "--type=json", "--patch",
           jsonf("[{'op': 'remove', 'path': '/spec/versions/0/subresources/scale'},"
                 " {'op': 'remove', 'path': '%s/x-kubernetes-validations'},"
                 " {'op': 'remove', 'path': '%s/properties/pool'},"
                 " {'op': 'remove', 'path': '%s/properties/balance'}]",
                 fields, fields, fields));
    assert_refused(values(3, "enabled: true"), "has no spec.pool; first run: kubectl apply");
    assert_refused("ring: {balance: Load}", "has no spec.balance");
    release_install("");

    RUN_OK("kubectl", "--cache-dir", cluster_file("cache"), "delete", "crd",
           "shardpools.shardfleet.io");
    EVENTUALLY(text_contains(try_release_install("").out, "CRDs are older than this chart"));
}
