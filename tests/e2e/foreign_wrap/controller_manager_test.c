/* kube-controller-manager, whose controllers make a Pod for each that they cannot see, and strip
 * the finalizer of a Job's Pod if they cannot see the Job. With no nodes the Pods stay Pending. */
#include "base/text.h"
#include "kube/object.h"
#include "shard/ring/placement.h"
#include "turmoil.h"

#define DEPLOYMENTS "/apis/apps/v1/namespaces/%s/deployments"
#define REPLICASETS "/apis/apps/v1/namespaces/%s/replicasets"
#define JOBS "/apis/batch/v1/namespaces/%s/jobs"
#define PODS NAMESPACES "/%s/pods"

E2E_SUITE(controller_manager);

enum {
    OF_EACH_KIND = 9
};

static struct sf_ring *ring;
static struct proc *unsharded;
static int size = 2; /* the Pods of each Deployment and Job */

static const char *template_of(const char *name, const char *restart_policy)
{
    return jsonf("{'metadata':{'labels':{'app':'%s'}},'spec':{'restartPolicy':'%s',"
                 "'containers':[{'name':'main','image':'none'}]}}",
                 name, restart_policy);
}

static void read_ring(const struct fleet *fleet)
{
    const sf_object *object = sf_object_new(api_ok(api_get("%s", fleet->ring->path)), NULL, NULL);
    REQUIRE(sf_ring_parse(object, &ring, NULL) == SF_OK);
    sf_ring_keep(test_arena(), ring);
    sf_object_unref(object);
}

static void create_workloads(void)
{
    for (int i = 0; i < OF_EACH_KIND; i++) {
        const char *name = textf("d%d", i);
        api_ok(api_post(textf(DEPLOYMENTS, test_namespace()),
                        jsonf("{'metadata':{'name':'%s'},'spec':{'replicas':%d,'selector':{"
                              "'matchLabels':{'app':'%s'}},'template':%s}}",
                              name, size, name, template_of(name, "Always"))));
        api_ok(api_post(textf(JOBS, test_namespace()),
                        jsonf("{'metadata':{'name':'j%d'},'spec':{'parallelism':%d,'template':%s}}",
                              i, size, template_of("job", "Never"))));
    }
}

static void add_a_pod_to_each(void)
{
    size++;
    for (int i = 0; i < OF_EACH_KIND; i++) {
        api_ok(api_merge_patch(textf(DEPLOYMENTS "/d%d", test_namespace(), i),
                               jsonf("{'spec':{'replicas':%d}}", size)));
        api_ok(api_merge_patch(textf(JOBS "/j%d", test_namespace(), i),
                               jsonf("{'spec':{'parallelism':%d}}", size)));
    }
}

static void await_pods(void)
{
    EVENTUALLY(api_count(PODS, test_namespace()) >= 2 * OF_EACH_KIND * size);
}

/* The shards are waiting. The last Pods of the unsharded installation have labelled owners. */
static void cut_over(void)
{
    EVENTUALLY(api_count(PODS "?labelSelector=%s", test_namespace(), ring->label_key) > 0);
    add_a_pod_to_each();
    await_pods();
    proc_stop(unsharded);
}

static struct sf_marks marks_of(sf_value object)
{
    return sf_marks_of(ring, sf_member(object, "metadata"));
}

static bool is_at_rest_on(sf_value object, const char *shard)
{
    struct sf_marks marks = marks_of(object);
    return sf_same(marks.shard, shard) && !marks.drain[0];
}

/* `count_path` is where each one's status counts its Pods. */
static bool are_in_place(sf_value owners, struct sf_subject subject, const char *count_path,
                         const char *const *shards)
{
    struct sf_shard live[3] = {0};
    struct sf_roster roster = {ring, live};
    for (; shards[roster.count]; roster.count++)
        live[roster.count].name = shards[roster.count];
    SF_EACH (owner, owners) {
        subject.name = json_text(owner.value, "/metadata/name");
        sf_subject_classify(&subject, ring, (sf_value){0});
        if (!is_at_rest_on(owner.value, sf_place(&roster, &subject)->name) ||
            sf_to_int(sf_at(owner.value, count_path), 0) != size)
            return false;
    }
    return true;
}

static bool are_with_their_owners(sf_value children, sf_value owners)
{
    SF_EACH (owner, owners) {
        sf_value uid = sf_at(owner.value, "/metadata/uid");
        struct sf_marks home = marks_of(owner.value);
        SF_EACH (child, children) {
            if (sf_equal(sf_at(child.value, "/metadata/ownerReferences/0/uid"), uid) &&
                !is_at_rest_on(child.value, home.shard))
                return false;
        }
    }
    return true;
}

static sf_value items(struct reply list)
{
    return sf_member(api_ok(list), "items");
}

static bool has_settled(const struct fleet *fleet, const char *namespace, const char *const *shards)
{
    (void)fleet;
    sf_value deployments = items(api_get(DEPLOYMENTS, namespace));
    sf_value jobs = items(api_get(JOBS, namespace));
    if (!are_in_place(deployments, (struct sf_subject){"apps", "deployments", namespace},
                      "/status/replicas", shards) ||
        !are_in_place(jobs, (struct sf_subject){"batch", "jobs", namespace}, "/status/active",
                      shards))
        return false;
    sf_value sets = items(api_get(REPLICASETS, namespace));
    sf_value pods = items(api_get(PODS, namespace));
    return are_with_their_owners(sets, deployments) && are_with_their_owners(pods, sets) &&
           are_with_their_owners(pods, jobs);
}

/* A Job counts a Pod only if that still had its finalizer when it ended. */
static void expect_jobs_to_count_every_pod(void)
{
    SF_EACH (pod, items(api_get(PODS "?labelSelector=app%%3Djob", test_namespace()))) {
        REQUIRE(json_is(pod.value, "/metadata/finalizers/0", "batch.kubernetes.io/job-tracking"));
        const char *name = json_text(pod.value, "/metadata/name");
        api_ok(api_merge_patch(textf(PODS "/%s/status", test_namespace(), name),
                               jsonf("{'status':{'phase':'Succeeded'}}")));
    }
    for (int i = 0; i < OF_EACH_KIND; i++)
        EVENTUALLY(api_field_is(textf(JOBS "/j%d", test_namespace(), i), "/status/succeeded",
                                textf("%d", size)));
}

Test(controller_manager, makes_no_surplus_pod_deletes_none_and_loses_no_finalizer)
{
    struct fleet *fleet =
        fleet_new(jsonf("{'failoverAfter':'3s','resources':["
                        "{'group':'apps','resource':'deployments','owns':[{'group':'apps','"
                        "resource':'replicasets'}]},"
                        "{'group':'apps','resource':'replicasets','owns':[{'resource':'pods'}]},"
                        "{'group':'batch','resource':'jobs','owns':[{'resource':'pods'}]}]}"));
    const char *command =
        textf("exec kube-controller-manager --kubeconfig=\"$KUBECONFIG\" --secure-port=0 "
              "--controllers=deployment,replicaset,job --kube-api-qps=200 "
              "--leader-elect-lease-duration=8s --leader-elect-renew-deadline=7s "
              "--leader-elect-resource-namespace=%s",
              test_namespace());
    unsharded = proc_start(
        &(struct proc_options){ARGV("sh", "-c", command), .name = "unsharded", .any_exit = true});
    read_ring(fleet);
    create_workloads();
    await_pods();
    const char *lease = textf("--controller-lease=%s/kube-controller-manager", test_namespace());
    turmoil_run(&(struct turmoil){fleet, ARGV("sh", "-c", command), ARGV(lease), cut_over,
                                  add_a_pod_to_each, has_settled});

    cr_assert_eq(api_count(PODS, test_namespace()), 2 * OF_EACH_KIND * size);
    cr_assert_eq(api_count(REPLICASETS, test_namespace()), OF_EACH_KIND);
    cr_assert_eq(text_count(audited("create", "pods"), "\"code\":201"), 2 * OF_EACH_KIND * size);
    cr_assert_str_empty(audited("delete", "pods"));
    expect_jobs_to_count_every_pod();
}
