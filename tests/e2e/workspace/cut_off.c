/* Runs cut off in each phase, by each means.
 *
 * A test has one Workspace waiting in each phase, and strikes them all at once. Its resource `db`
 * notes its id in a file when it is made, so copies are counted outside the state. */
#include "base/alloc.h"
#include "base/text.h"
#include "support/e2e.h"
#include "support/fault_proxy.h"
#include "support/fleet.h"
#include "support/workspaces.h"

#include <stdlib.h>
#include <string.h>

E2E_SUITE(cut_off);

/* In `save` the tool has finished its apply, and the shard has yet to learn of that. */
static const char *const PHASES[] = {"init", "plan", "apply", "save", "destroy", NULL};

struct scene {
    const char *namespace;
    const char *temp;
    struct fault_proxy *proxy;
    const struct widget_ring *ring;
    struct proc *shard;
};

struct means {
    void (*strike)(struct scene *scene);
    const char *held; /* the phases that end held; all others end with each resource made once */
    bool has_ring;
    bool deletes;
};

static const char *path_of(const struct scene *scene, const char *phase)
{
    return textf(WORKSPACES "/%s", scene->namespace, phase);
}

static const char *made(const char *phase)
{
    return file_read(trace(textf("made.%s", phase)));
}

static const char *wait_command(void)
{
    return textf("echo >>%s; until [ -e %s ]; do sleep 0.05; done", trace("waiting"),
                 trace("gate"));
}

static const char *module_for(const char *phase)
{
    return jsonf("resource 'terraform_data' 'db' {\n"
                 "  provisioner 'local-exec' { command = 'echo ${self.id} >>%s' }\n"
                 "}\n"
                 "resource 'terraform_data' 'slow' {\n"
                 "  depends_on = [terraform_data.db]\n"
                 "  provisioner 'local-exec' { command = '%s' }\n"
                 "  provisioner 'local-exec' {\n    when = destroy\n    command = '%s'\n  }\n"
                 "}\n",
                 trace(textf("made.%s", phase)), sf_same(phase, "apply") ? wait_command() : "true",
                 sf_same(phase, "destroy") ? wait_command() : "true");
}

static struct proc *start(const struct scene *scene, const char *shard, const char *temp)
{
    const char *script =
        textf("echo $$ >%s.$PHASE\n"
              "case $PHASE.$1 in\n"
              "init.init | plan.plan) %s ;;\n"
              "save.apply) tofu \"$@\"; status=$?; trap 'exit $status' INT; %s; exit $status ;;\n"
              "esac",
              trace("pid"), wait_command(), wait_command());
    const char *const *flags =
        ARGV("--kubeconfig", fault_proxy_kubeconfig(scene->proxy), BRIEF_LEASE,
             "--max-concurrent-reconciles=6", "--graceful-shutdown-timeout=100ms");
    const char *const *lease =
        scene->ring ? ARGV("--ring", scene->ring->name,
                           textf("--shard-label-selector=%s=%s", scene->ring->label_key, shard))
                    : ARGV("--leader-election-id=lease");
    return START_SHARD(.flags = argv_join(flags, lease), .namespace = scene->namespace,
                       .temp = temp, .before_tool = script, .settings = "memoryLimit: 8Gi");
}

static void set_the_scene(struct scene *scene)
{
    scene->shard = start(scene, "a", scene->temp);
    for (const char *const *phase = PHASES; *phase; phase++) {
        const char *labels = scene->ring ? jsonf("{'%s': 'a'}", scene->ring->label_key) : "{}";
        api_ok(api_post(textf(WORKSPACES, scene->namespace),
                        workspace_json(*phase, module_for(*phase),
                                       jsonf("{'metadata': {'labels': %s}, 'spec': {'forProvider':"
                                             " {'env': [{'name': 'PHASE', 'value': '%s'}]}}}",
                                             labels, *phase))));
    }
    EVENTUALLY(is_synced_at(path_of(scene, "destroy")));
    api_ok(api_delete("%s", path_of(scene, "destroy")));
    EVENTUALLY(times("waiting") >= (int)SF_COUNT_OF(PHASES) - 1);
}

static bool nothing_is_made_twice(void)
{
    for (const char *const *phase = PHASES; *phase; phase++)
        if (text_count(made(*phase), "\n") > 1)
            return false;
    return true;
}

static bool is_in_the_state(const struct scene *scene, const char *phase)
{
    const char *id = textf("%.*s", (int)strcspn(made(phase), "\n"), made(phase));
    return *id && is_synced_at(path_of(scene, phase)) && text_contains(saved_state(phase), id);
}

static void play(const struct means *means)
{
    if (means->deletes)
        private_cluster_start(ARGV("--controller-manager"));
    struct scene scene = {means->deletes ? new_namespace("tenant", NULL) : test_namespace(),
                          temp_dir(), fault_proxy_start()};
    if (means->has_ring)
        scene.ring = widget_ring_create(
            jsonf("{'resources': [{'group': 'shardfleet.io', 'resource': 'workspaces'}]}"));
    set_the_scene(&scene);
    means->strike(&scene);
    open_gate();
    fault_proxy_heal(scene.proxy);
    for (const char *const *phase = PHASES; *phase; phase++) {
        const char *path = path_of(&scene, *phase);
        if (text_contains(means->held, *phase))
            EVENTUALLY(sf_same(condition_at(path, "Synced", "reason"), "Held"));
        else if (means->deletes || sf_same(*phase, "destroy"))
            EVENTUALLY(api_get("%s", path).status == 404);
        else
            EVENTUALLY(is_in_the_state(&scene, *phase));
    }
    REQUIRE(nothing_is_made_twice());
}

/* ---- The means ---- */

/* The tools finish while the fault lasts, and it lasts until the Lease has gone. */
static void break_server(struct scene *scene, struct fault fault)
{
    fault_proxy_inject(scene->proxy, fault);
    open_gate();
    EVENTUALLY(proc_logged(scene->shard, "lease lost"));
    CONSISTENTLY(2500, nothing_is_made_twice() && proc_running(scene->shard));
    REQUIRE(!text_contains(saved_state("apply"), "slow"));
}

static void freeze_server(struct scene *scene)
{
    break_server(scene, (struct fault){FAULT_HOLD});
}

static void refuse_connections(struct scene *scene)
{
    break_server(scene, (struct fault){FAULT_RESET});
}

static void fill_etcd(struct scene *scene)
{
    break_server(scene,
                 (struct fault){FAULT_ANSWER, .except = "GET ", .status = 500,
                                .body = jsonf("{'kind': 'Status', 'code': 500, 'message':"
                                              " 'etcdserver: mvcc: database space exceeded'}")});
}

/* As a kubelet does to a pod that takes long to stop. Its container then starts again. */
static void revoke_token(struct scene *scene)
{
    fault_proxy_inject(scene->proxy, (struct fault){FAULT_ANSWER, .status = 401});
    proc_signal(scene->shard, SIGTERM);
    REQUIRE(proc_wait(scene->shard) == 1);
    fault_proxy_heal(scene->proxy);
    open_gate();
    start(scene, "a", scene->temp);
}

static void take_lease(struct scene *scene)
{
    start(scene, "a", temp_dir());
    api_ok(api_delete(LEASES "/lease", test_namespace()));
    EVENTUALLY(text_contains(saved_state("apply"), "slow"));
}

/* The old shard may no longer write Secrets, as when its grant goes with the same upgrade. */
static void hand_over(struct scene *scene)
{
    struct scene other = *scene;
    other.proxy = fault_proxy_start();
    start(&other, "b", temp_dir());
    fault_proxy_inject(scene->proxy, (struct fault){FAULT_ANSWER, "/secrets", .status = 403});
    for (const char *const *phase = PHASES; *phase; phase++)
        api_ok(
            api_merge_patch(path_of(scene, *phase), jsonf("{'metadata': {'labels': {'%s': 'b'}}}",
                                                          scene->ring->drain_key)));
    open_gate();
    EVENTUALLY(sf_same(condition("apply", "Synced", "reason"), "StateNotSaved"));
    CONSISTENTLY(2000, text_contains(api_field(path_of(scene, "apply"), "/metadata/labels"),
                                     jsonf("'%s':'a'", scene->ring->label_key)));
    fault_proxy_heal(scene->proxy);
    EVENTUALLY(api_field_is(path_of(scene, "apply"), "/status/shard", "b"));
}

static void kill_tools(struct scene *scene)
{
    (void)scene;
    for (const char *const *phase = PHASES; *phase; phase++)
        REQUIRE(kill((pid_t)strtol(file_read(trace(textf("pid.%s", *phase))), NULL, 10), SIGKILL) ==
                0);
}

static void kill_shard(struct scene *scene)
{
    proc_kill(scene->shard);
    start(scene, "a", temp_dir());
}

static void delete_namespace(struct scene *scene)
{
    api_ok(api_delete(NAMESPACES "/%s", scene->namespace));
    EVENTUALLY(*api_field(textf(SECRETS "/tfstate.apply", scene->namespace),
                          "/metadata/deletionTimestamp"));
}

#define CUT_OFF_BY(strike, ...)                                                                    \
    Test(cut_off, strike)                                                                          \
    {                                                                                              \
        play(&(struct means){strike, __VA_ARGS__});                                                \
    }

CUT_OFF_BY(freeze_server, .held = "")
CUT_OFF_BY(refuse_connections, .held = "")
CUT_OFF_BY(fill_etcd, .held = "")
CUT_OFF_BY(revoke_token, .held = "")
CUT_OFF_BY(take_lease, .held = "")
CUT_OFF_BY(hand_over, .held = "", .has_ring = true)
CUT_OFF_BY(kill_tools, .held = "apply save")
CUT_OFF_BY(kill_shard, .held = "apply save")
CUT_OFF_BY(delete_namespace, .held = "", .deletes = true)
