/* Replicas that run with --pool. */
#include "common.h"

E2E_SUITE(pool);

enum {
    MOST_REPLICAS = 8
};

static const char *const shards[] = {"shard-0", "shard-1", "shard-2", NULL};

static struct fleet *fleet;
static struct replica replicas[MOST_REPLICAS];
static int replica_count;

static struct replica start(const char *shard, const char *const *flags)
{
    int port = free_port();
    const char *address = textf("127.0.0.1:%d", port);
    const char *const *own =
        ARGV(BRIEF_LEASE, "--namespace", test_namespace(), "--metrics-bind-address", address,
             "--health-probe-bind-address", address, "--graceful-shutdown-timeout=5m");
    struct replica replica = fleet_start(fleet, shard, argv_join(own, flags));
    replica.metrics_port = port;
    return replicas[replica_count++] = replica;
}

static const struct replica *find_leader(const char *shard)
{
    for (int i = 0; i < replica_count; i++) {
        if (proc_running(replicas[i].proc) && fleet_leads(fleet, replicas[i], shard))
            return &replicas[i];
    }
    return NULL;
}

static struct replica leader_of(const char *shard)
{
    const struct replica *leader;
    EVENTUALLY((leader = find_leader(shard)));
    return *leader;
}

static bool is_ready_spare(struct replica replica)
{
    return metric_value(replica.metrics_port, "shardfleet_spare") == 1 &&
           metric_value(replica.metrics_port, "leader_election_master_status") == -1 &&
           local_get(replica.metrics_port, "/readyz").status == 200;
}

static int count_spares(void)
{
    int spares = 0;
    for (int i = 0; i < replica_count; i++)
        spares += proc_running(replicas[i].proc) && is_ready_spare(replicas[i]);
    return spares;
}

static int reconciles_by(struct replica replica, const char *name)
{
    return journal_count(fleet, textf("%s end widget %s/%s ", replica.id, test_namespace(), name));
}

static int count_writes(void)
{
    return text_count(audited("patch", "widgets"), "\n") +
           text_count(audited("patch", "configmaps"), "\n");
}

Test(pool, covers_every_shard_and_replaces_a_lost_leader_with_no_write)
{
    fleet = fleet_new(jsonf("{'failoverAfter':'1h','pool':{'shards':3}}"));
    for (int i = 0; i < 4; i++)
        start(NULL, NULL);
    webhook_replica_start(fleet->ring, NULL);
    for (int i = 0; shards[i]; i++)
        await_placement_on(fleet->ring, shards[i]);
    create_widgets(test_namespace(), WIDGET_COUNT, NULL);
    const char *pinned = create_pinned(fleet, "pinned", "shard-1", NULL);
    EVENTUALLY(fleet_has_settled(fleet, test_namespace(), shards) && count_spares() == 1);
    int writes = count_writes();

    /* A frozen leader is lost to the others, and wakes to find that it is a spare. */
    struct replica lost = leader_of("shard-1");
    REQUIRE(metric_value(lost.metrics_port, "shardfleet_spare") == 0);
    proc_signal(lost.proc, SIGSTOP);
    journal_note(fleet, lost, "frozen");
    int before = journal_count(fleet, textf("end widget %s/pinned ", test_namespace()));
    EVENTUALLY(journal_count(fleet, textf("end widget %s/pinned ", test_namespace())) > before);
    journal_note(fleet, lost, "thawed");
    proc_signal(lost.proc, SIGCONT);
    EVENTUALLY(is_ready_spare(lost));

    /* It then serves another shard, and nothing of its first. */
    struct replica replaced = leader_of("shard-2");
    before = reconciles_by(lost, "pinned");
    proc_stop(replaced.proc);
    EVENTUALLY(fleet_leads(fleet, lost, "shard-2") && proc_log_count(lost.proc, "leading") >= 2);
    REQUIRE(count_writes() == writes);
    api_ok(api_merge_patch(pinned, jsonf("{'spec':{'step':1}}")));
    create_pinned(fleet, "second", "shard-2", NULL);
    EVENTUALLY(fleet_has_settled(fleet, test_namespace(), shards));
    REQUIRE(reconciles_by(lost, "second") > 0 && reconciles_by(lost, "pinned") == before);
    require_no_overlap(fleet);
}

/* Its reconcile lasts until the file that this returns exists. */
static const char *create_held(const char *name, const char *shard)
{
    const char *gate = textf("%s/gate", temp_dir());
    create_pinned(fleet, name, shard,
                  jsonf("{'calls':[{'apiVersion':'v1','resource':'configmaps','name':'none',"
                        "'waitFor':'%s'}]}",
                        gate));
    EVENTUALLY(journal_count(fleet, textf(" start widget %s/%s ", test_namespace(), name)));
    return gate;
}

Test(pool, takes_over_at_once_from_a_stopping_replica_with_a_selector_and_gives_way_to_one)
{
    fleet = fleet_new(jsonf("{'pool':{'shards':1}}"));
    struct replica old = start("shard-0", NULL);
    const char *gate = create_held("slow", "shard-0");
    create_pinned(fleet, "quick", "shard-0", NULL);
    struct replica pooled = start(NULL, NULL);
    EVENTUALLY(is_ready_spare(pooled));

    proc_signal(old.proc, SIGTERM);
    EVENTUALLY(reconciles_by(pooled, "quick") > 0);
    REQUIRE(proc_running(old.proc) && reconciles_by(pooled, "slow") == 0);
    file_write(gate, "");
    REQUIRE(proc_wait(old.proc) == 0);
    EVENTUALLY(reconciles_by(pooled, "slow") > 0);

    struct replica again = start("shard-0", NULL);
    proc_stop(pooled.proc);
    EVENTUALLY(reconciles_by(again, "quick") > 0);
    REQUIRE(journal_count(fleet, " cancelled ") == 0);
    require_no_overlap(fleet);
}

static void set_pool_status(const char *json)
{
    api_ok(api_merge_patch(textf("%s/status", fleet->ring->path),
                           textf("{\"status\":{\"pool\":%s}}", json)));
}

/* The test plays the webhook's part. */
Test(pool, keeps_a_shard_until_it_is_retired_and_runs_singletons_only_on_shared_leaders)
{
    fleet = fleet_new(jsonf("{'pool':{'shards':2},'shards':[{'name':'shard-0','tenants':['x']}]}"));
    const char *name = unique_name("lone");
    fleet->controllers = textf("widget %s:gadgets,singleton", name);
    for (int i = 0; i < 3; i++)
        start(NULL, ARGV("--leader-election-namespace", test_namespace()));
    struct replica dedicated = leader_of("shard-0");
    struct replica shared = leader_of("shard-1");
    EVENTUALLY(count_spares() == 1 &&
               metric_value(shared.metrics_port, "leader_election_master_status") == 2);

    set_pool_status(jsonf("{'retiring':['shard-1']}"));
    edit_ring(fleet, jsonf("{'pool':{'shards':1}}"));
    proc_stop(shared.proc);
    struct replica last = leader_of("shard-1");
    EVENTUALLY(metric_value(last.metrics_port, "leader_election_master_status") == 2);

    set_pool_status(jsonf("{'retiring':null}"));
    EVENTUALLY(is_ready_spare(last));
    REQUIRE(api_field_is(textf(LEASES "/%s.shard-1", test_namespace(), fleet->ring->name),
                         "/spec/holderIdentity", ""));

    edit_ring(fleet, jsonf("{'pool':{'shards':2}}"));
    EVENTUALLY(metric_value(last.metrics_port, "leader_election_master_status") == 2);
    REQUIRE(metric_value(dedicated.metrics_port, "leader_election_master_status") == 1);
}

Test(pool, leaves_the_leases_alone_while_it_cannot_watch)
{
    fleet = fleet_new(jsonf("{'pool':{'shards':1}}"));
    struct fault_proxy *proxy = fault_proxy_start();
    fault_proxy_inject(proxy, (struct fault){FAULT_RESET, .match = "/widgets?"});
    struct replica broken = start(NULL, ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy)));
    EVENTUALLY(metric_value(broken.metrics_port, "shardfleet_replica_unable") == 1);
    struct reply ready = local_get(broken.metrics_port, "/readyz");
    REQUIRE(ready.status == 503 && text_contains(ready.body, "widgets"));
    REQUIRE(api_count(LEASES, test_namespace()) == 0);

    fault_proxy_heal(proxy);
    EVENTUALLY(fleet_leads(fleet, broken, "shard-0"));
    REQUIRE(local_get(broken.metrics_port, "/readyz").status == 200);
}

static void require_refusal(int status, const char *error, const char *const *flags)
{
    struct run_result result = proc_run(
        &(struct proc_options){argv_join(ARGV(binary_path("tests/probe"), "--pool"), flags)});
    if (result.status != status || !text_contains(result.err, error))
        test_fail("wanted %d and \"%s\", got %d: %s", status, error, result.status, result.err);
}

Test(pool, says_what_is_wrong_with_its_flags_or_its_ring)
{
    require_refusal(2, "--pool needs --ring", NULL);
    require_refusal(2, "--pool cannot be used with --shard-label-selector",
                    ARGV("--ring=r", "--shard-label-selector=a=b"));
    require_refusal(2, "--dedicated cannot be used with --pool", ARGV("--ring=r", "--dedicated"));
    require_refusal(
        1, "another protocol",
        ARGV("--ring", widget_ring_create(jsonf("{'protocol':'ControllerRing'}"))->name));
    require_refusal(1, "has no pool; set its spec.pool.shards",
                    ARGV("--ring", widget_ring_create(NULL)->name));
}
