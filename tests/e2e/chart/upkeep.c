/* What people do to a release, and to the cluster around it. e2e/nodes/ has the rest. */
#include "release.h"

E2E_SUITE(upkeep);

Test(upkeep, a_missing_namespace_is_created_and_outlives_the_release)
{
    const char *team = unique_name("team");
    const char *values =
        textf("{secrets: {namespaces: [%s]}, networkPolicy: {enabled: true}}", team);
    release_install(values);
    release_install(values);
    cr_assert_eq(api_count("/apis/rbac.authorization.k8s.io/v1/namespaces/%s/rolebindings", team),
                 1);
    release_uninstall();
    sf_value namespace = api_ok(api_get(NAMESPACES "/%s", team));
    cr_assert(json_is(namespace, "/status/phase", "Active"));

    /* No controller runs here, so it stays half deleted, and refuses every new object. */
    api_ok(api_delete(NAMESPACES "/%s", team));
    release_install(values);
}

Test(upkeep, shards_that_go_back_to_the_process_executor_still_see_the_pods_of_runs)
{
    const char *team = unique_name("team");
    const char *tenant = textf("secrets: {namespaces: [%s]}\n", team);
    release_install(textf("%scontrollers: {workspace: {workspace: {executor: Pod}}}", tenant));
    release_install(tenant);
    sf_value role = api_ok(api_get(
        "/apis/rbac.authorization.k8s.io/v1/clusterroles/%s-shardfleet:secrets", test_namespace()));
    const char *verbs = "none";
    SF_EACH (rule, sf_at(role, "/rules"))
        if (json_is(rule.value, "/resources/0", "pods"))
            verbs = json_text(rule.value, "/verbs");
    cr_assert_str_eq(verbs, jsonf("['get','list','watch','delete']"));
}

Test(upkeep, a_count_of_replicas_that_was_set_by_hand_survives_an_upgrade)
{
    release_install("");
    RUN_OK("kubectl", "scale", "deployment", "--namespace", test_namespace(), "--replicas=4",
           release_object("shard-0"), release_object("webhook"));
    release_install("image: {tag: next}");
    for (const char *const *name = ARGV("shard-0", "webhook"); *name; name++) {
        sf_value spec = sf_at(release_deployment(*name), "/spec");
        cr_assert(json_is(spec, "/replicas", "4"));
        cr_assert(json_is(spec, "/template/spec/containers/0/image", "shardfleet:next"));
    }

    struct run_result refusal =
        RUN("helm", "upgrade", test_namespace(), source_path("chart"), "--namespace",
            test_namespace(), "--reuse-values", "--set=shards.standbys=1,image.tag=last");
    cr_assert(text_contains(refusal.err, "shard-0 --replicas 2"), "%s", refusal.err);
    cr_assert_not(text_contains(json_text(release_deployment("shard-1"), ""), "shardfleet:last"));
}

Test(upkeep, every_name_that_helm_takes_makes_valid_objects)
{
    const char *longest = "0.aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa.z";
    for (const char *const *name = ARGV("1fleet", "a.b", "1e3", longest); *name; name++) {
        const char *objects = RUN_OK("helm", "template", *name, source_path("chart"), "--namespace",
                                     test_namespace());
        proc_output(&(struct proc_options){
            .argv = ARGV("kubectl", "create", "--dry-run=server", "--validate=false", "-f", "-"),
            .input = objects});
    }
}
