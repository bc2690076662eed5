#include "base/quantity.h"
#include "scope.h"
#include "workspace/pod/health.h"
#include "workspace/pod/slots.h"
#include "workspace/pod/template.h"

TestSuite(pods, .fini = test_finish);

static sf_value json(const char *text)
{
    text = text_replace(text, "'", "\"");
    sf_value value = sf_parse(text, strlen(text));
    cr_assert(sf_is_set(value), "%s", text);
    return value;
}

static void expect(sf_value value, const char *path, const char *wanted)
{
    sf_value found = sf_at(value, path);
    cr_assert(sf_equal(found, json(wanted)), "%s is %.*s", path, (int)found.size, found.json);
}

Test(pods, quantities_compare_across_units)
{
    cr_assert(sf_quantity_of(json("'100m'")) == sf_quantity_of(json("0.1")));
    cr_assert(sf_quantity_of(json("'2Gi'")) == sf_quantity_of(json("'2048Mi'")));
    cr_assert(sf_quantity_of(json("'1e3'")) == sf_quantity_of(json("'1k'")));
    const char *const wrong[] = {"''", "'Gi'", "'2GB'", "'-1'", "'0x10'", "'inf'", "' 1'", "{}"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        cr_assert_lt(sf_quantity_of(json(wrong[i])), 0, "%s", wrong[i]);
}

/* ---- The pod ---- */

static struct sf_failure failure;

/* NULL if it is refused. */
static sf_doc *build(const char *runner, const char *wanted)
{
    struct sf_workspace_spec spec = {.api = sf_workspace_apis,
                                     .name = "w",
                                     .uid = "u",
                                     .state_namespace = "team",
                                     .state_name = "w",
                                     .runner = json(wanted)};
    struct sf_pod_request request = {&spec, "r1", 3600 * 1000};
    sf_doc *pod;
    return sf_pod_build(test_arena(), json(runner), &request, &pod, &failure) == SF_OK ? pod : NULL;
}

static void expect_refusal(const char *runner, const char *wanted, const char *words)
{
    cr_assert_null(build(runner, wanted), "%s", wanted);
    cr_assert(text_contains(failure.err.message, words), "%s", failure.err.message);
}

Test(pods, a_workspace_chooses_only_within_the_bounds)
{
    const char *runner = "{'image': 'a/b:1', 'allowedImages': ['a/tools:*'],"
                         " 'allowedServiceAccounts': ['tf-*'], 'maxResources': {'memory': '4Gi'}}";
    sf_value pod =
        sf_doc_value(build(runner, "{'image': 'a/tools:2', 'serviceAccountName': 'tf-aws'}"));
    expect(pod, "/spec/containers/0/image", "'a/tools:2'");
    expect(pod, "/spec/serviceAccountName", "'tf-aws'");
    expect_refusal(runner, "{'image': 'c/tools:2'}", "allowedImages");
    expect_refusal(runner, "{'serviceAccountName': 'default'}", "allowedServiceAccounts");
    expect_refusal(runner, "{'resources': {'limits': {'memory': '4097Mi'}}}", "allows 4Gi");
    expect_refusal(runner, "{'resources': {'requests': {'cpu': 5}}}", "allows 4");
    expect_refusal(runner, "{'resources': {'limits': {'memory': 0}}}", "positive");
    expect_refusal(runner, "{'resources': {'limits': {'a.io/gpu': 1}}}", "allows none");
}

Test(pods, a_default_gives_way_so_that_no_request_is_above_its_limit)
{
    const char *path = "/spec/containers/0/resources";
    sf_value low =
        sf_at(sf_doc_value(build("{}", "{'resources': {'limits': {'memory': '100Mi'}}}")), path);
    expect(low, "/requests/memory", "'100Mi'");
    sf_value high =
        sf_at(sf_doc_value(build("{}", "{'resources': {'requests': {'memory': '3Gi'}}}")), path);
    expect(high, "/limits", "{'memory': '3Gi', 'ephemeral-storage': '10Gi'}");
}

Test(pods, a_template_adds_to_the_pod_and_its_token_outlasts_an_eviction)
{
    sf_value pod = sf_doc_value(build(
        "{'podTemplate': {'spec': {'restartPolicy': 'Always', 'volumes': [{'name': 'ca'}],"
        " 'containers': [{'env': [], 'securityContext': {'allowPrivilegeEscalation': true}}]}}}",
        "{}"));
    expect(pod, "/spec/volumes/0/name", "'ca'");
    expect(pod, "/spec/containers/0/env", "[]");
    expect(pod, "/spec/restartPolicy", "'OnFailure'");
    expect(pod, "/spec/containers/0/securityContext/allowPrivilegeEscalation", "false");
    expect(pod, "/spec/terminationGracePeriodSeconds", "3690");
    expect(pod, "/spec/volumes/2/projected/sources/0/serviceAccountToken/expirationSeconds",
           "18450");
}

Test(pods, pods_that_share_a_volume_of_one_node_keep_together)
{
    sf_doc *pod = build("{}", "{}");
    cr_assert_not(sf_pod_mount_providers(test_arena(), pod,
                                         sf_provider_claim_build(test_arena(), json("{}"))));
    cr_assert(sf_pod_mount_providers(
        test_arena(), pod,
        json("{'spec': {'storageClassName': 'nfs', 'accessModes': ['ReadWriteMany']}}")));
    cr_assert_not(sf_is_set(sf_at(sf_doc_value(pod), "/spec/affinity")));
    cr_assert(sf_pod_mount_providers(test_arena(), pod, json("{'status': {'phase': 'Bound'}}")));
    cr_assert(sf_is_set(sf_at(sf_doc_value(pod), "/spec/affinity/podAffinity")));
}

/* ---- Its health ---- */

Test(pods, only_a_kubelet_vouches_that_a_pod_has_ended)
{
    const char *disrupted = "{'status': {'phase': 'Failed', 'conditions': [{'type': "
                            "'DisruptionTarget', 'status': 'True', 'reason': '%s'}]}}";
    cr_assert_eq(sf_pod_health_of(test_arena(), (sf_value){0}).stage, SF_POD_GONE);
    cr_assert_eq(sf_pod_health_of(test_arena(), json(textf(disrupted, "DeletionByPodGC"))).stage,
                 SF_POD_GONE);
    struct sf_pod_health preempted =
        sf_pod_health_of(test_arena(), json(textf(disrupted, "PreemptionByScheduler")));
    cr_assert_eq(preempted.stage, SF_POD_ENDED);
    cr_assert_str_eq(preempted.cause, "its pod was evicted: PreemptionByScheduler");
}

Test(pods, a_container_that_cannot_start_or_stay_up_gives_its_cause)
{
    const char *pod = "{'status': {'containerStatuses': [{'name': 'runner', %s}]}}";
    const char *creating = "'state': {'waiting': {'reason': 'ContainerCreating'}}";
    const char *pulling = "'state': {'waiting': {'reason': 'ErrImagePull', 'message': 'denied'}}";
    const char *crashed = "'lastState': {'terminated': {'exitCode': 1, 'message': 'a\\nlast\\n'}}";
    cr_assert_null(sf_pod_health_of(test_arena(), json(textf(pod, creating))).reason);
    cr_assert_str_eq(sf_pod_health_of(test_arena(), json(textf(pod, pulling))).cause,
                     "its pod cannot start: denied");
    cr_assert_str_eq(sf_pod_health_of(test_arena(), json(textf(pod, crashed))).cause,
                     "its pod exited with status 1: last");
}

/* ---- Turns ---- */

/* The tenant is the name's first letter. */
static bool take(struct sf_slots *slots, const char *name, int64_t now_ms)
{
    return sf_slots_take(slots, &(struct sf_slot_holder){name, "", name, textf("%c", *name)},
                         now_ms);
}

Test(pods, the_tenant_with_the_fewest_pods_goes_next)
{
    struct sf_slots slots = {.most = 3, .most_per_tenant = 2};
    cr_assert(take(&slots, "a1", 0) && take(&slots, "a2", 0));
    cr_assert_not(take(&slots, "a3", 0));
    cr_assert(take(&slots, "b1", 0));
    cr_assert_not(take(&slots, "c1", 0));
    cr_assert_null(sf_slots_next(&slots));

    sf_slots_leave(&slots, "a1");
    cr_assert(sf_slots_must_wait(&slots, "a3", 0));
    cr_assert_str_eq(sf_slots_next(&slots)->name, "c1");
    cr_assert(take(&slots, "c1", 0));
    sf_slots_free(&slots);
}

Test(pods, a_workspace_that_has_left_the_shard_blocks_nobody_for_long)
{
    struct sf_slots slots = {.most = 1};
    cr_assert(take(&slots, "a1", 0));
    cr_assert_not(take(&slots, "b1", 0) || take(&slots, "c1", 0));
    cr_assert(sf_slots_must_wait(&slots, "c1", SF_SLOT_LAPSE_MS - 1));
    sf_slots_lapse(&slots, SF_SLOT_LAPSE_MS);
    cr_assert(take(&slots, "c1", SF_SLOT_LAPSE_MS));
    sf_slots_free(&slots);
}
