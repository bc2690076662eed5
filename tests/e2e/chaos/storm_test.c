/* Real shards, standbys, a pool and webhooks on a real API server, under a seeded storm of faults.
 *
 * CHAOS_SECONDS sets its length and CHAOS_SEED the order of the faults. Timing is real, so a seed
 * repeats what is done but not exactly what happens. */
#include "base/alloc.h"
#include "base/text.h"
#include "builders.h"
#include "suite.h"
#include "support/fault_proxy.h"
#include "watchman.h"

#include <stdio.h>

CHAOS_SUITE(storm);

enum {
    REPLICAS = 6, /* then come two webhooks, and two shards for Workspaces */
    FIRST_BUILDER = REPLICAS + 2,
    ACTORS = FIRST_BUILDER + 2,
    WIDGET_COUNT = 12,
    STEP_MS = 500,
    LEAST_STEPS = 40,
    STEPS_PER_RESTART = 120,
    STEPS_PER_RESIZE = 16,
    BOUND_MS = 45000, /* for a worker, or for word that there is none */
};

static const char *const shards[] = {"a", "shard-0", "shard-1", NULL};
/* Each replica's selector. Those with none are of the pool, which has the last two shards. */
static const char *const seats[REPLICAS] = {"a", "a", "shard-0", NULL, NULL, NULL};

enum condition {
    HEALTHY,
    FROZEN,
    CUT_OFF,
    STOPPING,
    GONE,
};

enum harm {
    HARM_KILL,
    HARM_STOP,
    HARM_FREEZE,
    HARM_DISCONNECT,
    HARM_STALL_WATCHES,
    HARM_LOSE_REPLIES,
    /* These last for up to twice the bound. */
    HARM_BLIND,
    HARM_REFUSE_CHILDREN,
    HARM_KINDS,
};

struct actor {
    struct replica replica; /* of a webhook, only the process */
    struct fault_proxy *proxy;
    enum condition condition;
    int64_t recovers_ms;
};

static struct fleet *fleet;
static struct watchman *watchman;
static struct builders *builders;
static struct actor actors[ACTORS];
static unsigned short seed[3];
static int load_moves;

static int pick(int choices)
{
    return (int)(nrand48(seed) % choices);
}

static long setting(const char *variable, long fallback)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : fallback;
}

static void start(struct actor *actor)
{
    int index = (int)(actor - actors);
    const char *const *flags =
        ARGV(BRIEF_LEASE, "--kubeconfig", fault_proxy_kubeconfig(actor->proxy));
    if (index < REPLICAS)
        actor->replica = fleet_start(fleet, seats[index], flags);
    else if (index >= FIRST_BUILDER)
        actor->replica = (struct replica){
            builders_start_shard(builders, index - FIRST_BUILDER, pick(2), flags), "builder"};
    else
        actor->replica =
            (struct replica){webhook_replica_start(fleet->ring, flags).proc, "webhook"};
    actor->condition = HEALTHY;
}

static void recover(struct actor *actor)
{
    if (actor->condition == FROZEN) {
        journal_note(fleet, actor->replica, "thawed");
        proc_signal(actor->replica.proc, SIGCONT);
    }
    fault_proxy_heal(actor->proxy);
    if (actor->condition == GONE)
        start(actor);
    else if (actor->condition != STOPPING)
        actor->condition = HEALTHY;
}

/* A replica may exit with 1 when it wakes to find work that it can no longer stop in time, or
 * when it is cut off before it has joined. Nothing may crash. */
static void reap(struct actor *actor)
{
    if (actor->condition == GONE || proc_running(actor->replica.proc))
        return;
    int status = proc_wait(actor->replica.proc);
    REQUIRE(status <= 1 || (status == 128 + SIGTERM && actor->condition == STOPPING));
    journal_note(fleet, actor->replica, "exited");
    actor->condition = GONE;
}

static void cut_off(struct actor *actor, struct fault fault)
{
    fault_proxy_inject(actor->proxy, fault);
    actor->condition = CUT_OFF;
}

static void harm(struct actor *actor, enum harm kind, int duration_ms)
{
    actor->recovers_ms = test_now_ms() + duration_ms;
    if (kind == HARM_KILL) {
        proc_kill(actor->replica.proc);
        journal_note(fleet, actor->replica, "killed");
        actor->condition = GONE;
    } else if (kind == HARM_STOP) {
        proc_signal(actor->replica.proc, SIGTERM);
        actor->condition = STOPPING;
    } else if (kind == HARM_FREEZE) {
        proc_signal(actor->replica.proc, SIGSTOP);
        journal_note(fleet, actor->replica, "frozen");
        actor->condition = FROZEN;
    } else if (kind == HARM_DISCONNECT) {
        cut_off(actor, (struct fault){FAULT_RESET});
    } else if (kind == HARM_STALL_WATCHES) {
        cut_off(actor, (struct fault){FAULT_HOLD, .match = "watch=true", .except = "/leases"});
    } else if (kind == HARM_BLIND) {
        cut_off(actor, (struct fault){FAULT_RESET, .match = "/widgets?"});
    } else if (kind == HARM_REFUSE_CHILDREN) {
        cut_off(actor, (struct fault){FAULT_ANSWER, .match = "PATCH /api/v1/", .status = 403});
    } else {
        cut_off(actor, (struct fault){FAULT_LOSE_REPLY, .match = "PATCH "});
    }
}

/* The kinds take turns, so that even a short run has them all. Half the time it strikes a pair
 * of replicas, as only that can bring a failover. */
static void harm_somebody(void)
{
    static int harms;
    int victim = pick(ACTORS);
    int duration_ms = 1000 + pick(9000);
    int partner = pick(2) && victim < REPLICAS ? victim ^ 1 : victim;
    if (actors[victim].condition != HEALTHY)
        return;
    int kind = harms++ % HARM_KINDS;
    if (kind >= HARM_BLIND)
        duration_ms = 1000 + pick(2 * BOUND_MS);
    harm(&actors[victim], kind, duration_ms);
    if (actors[partner].condition == HEALTHY)
        harm(&actors[partner], kind, duration_ms);
}

/* The admission policy refuses some of these while the webhooks are down, which is fine. */
static void edit_something(int step)
{
    const char *widget = textf(WIDGETS "/w%d", test_namespace(), pick(WIDGET_COUNT));
    const char *shard = shards[pick(3)];
    int weight = 1 + pick(4);
    int kind = pick(4);
    const char *label = kind == 0 ? jsonf("'%s'", shard) : "null";
    if (kind <= 1)
        api_merge_patch(widget,
                        jsonf("{'metadata':{'labels':{'%s':%s}}}", fleet->ring->label_key, label));
    else if (kind == 2)
        api_merge_patch(widget, jsonf("{'spec':{'step':%d}}", step));
    else
        api_merge_patch(fleet->ring->path,
                        jsonf("{'spec':{'shards':[{'name':'%s','weight':%d}]}}", shard, weight));
}

/* The balancer itself seldom finds a fleet in this storm calm enough. Most Widgets are running, so
 * most of these are declined. */
static bool move_something_for_load(void)
{
    const char *widget = textf(WIDGETS "/w%d", test_namespace(), pick(WIDGET_COUNT));
    return begin_load_move(fleet, widget, shards[pick(3)]);
}

static void resize_pool(int size)
{
    api_merge_patch(fleet->ring->path, jsonf("{'spec':{'pool':{'shards':%d}}}", size));
}

static void keep_watch(void)
{
    const char *finding = watchman_round(watchman);
    if (finding)
        test_fail("%s", finding);
}

static void rage(int64_t duration_ms)
{
    int64_t end_ms = test_now_ms() + duration_ms;
    for (int step = 0; step < LEAST_STEPS || test_now_ms() < end_ms; step++) {
        for (struct actor *actor = actors; actor < actors + ACTORS; actor++) {
            reap(actor);
            if (actor->condition != HEALTHY && test_now_ms() >= actor->recovers_ms)
                recover(actor);
        }
        if (step % STEPS_PER_RESTART == 24)
            apiserver_restart();
        if (step % STEPS_PER_RESIZE == 0)
            resize_pool(1 + step / STEPS_PER_RESIZE % 2);
        if (pick(2))
            harm_somebody();
        edit_something(step);
        load_moves += move_something_for_load();
        keep_watch();
        builders_round(builders, true);
        test_sleep_ms(STEP_MS);
    }
}

static bool all_have_recovered(void)
{
    bool all = true;
    for (struct actor *actor = actors; actor < actors + ACTORS; actor++) {
        reap(actor);
        all = all && actor->condition == HEALTHY;
        recover(actor);
    }
    return all;
}

Test(storm, gives_no_object_two_workers_or_none)
{
    seed[1] = (unsigned short)setting("CHAOS_SEED", 1);
    private_cluster_start(ARGV("--audit"));
    fleet = fleet_new(jsonf("{'failoverAfter':'1s','balance':'Load','pool':{'shards':2}}"));
    builders = builders_new();
    for (struct actor *actor = actors; actor < actors + ACTORS; actor++) {
        actor->proxy = fault_proxy_start();
        start(actor);
    }
    /* Always at work, and deaf to cancellation, so that a gap in the protocol shows. */
    create_widgets(test_namespace(), WIDGET_COUNT,
                   jsonf("{'sleepMs':300,'stubborn':true,'requeueAfterMs':100}"));
    EVENTUALLY(fleet_has_settled(fleet, test_namespace(), shards));
    /* A leader that is stopped is then likely to be in mid-reconcile for a while. */
    api_ok(api_merge_patch(textf(WIDGETS "/w0", test_namespace()),
                           jsonf("{'spec':{'sleepMs':4000,'stubborn':false}}")));
    int applies = child_applies();
    int relabelled = text_count(audited("patch", "configmaps"), "shardfleet-move");

    /* One shard is lost outright, so that a failover meets the first faults. */
    harm(&actors[0], HARM_STOP, 10000);
    harm(&actors[1], HARM_STOP, 10000);
    watchman = watchman_new(fleet, WIDGET_COUNT, BOUND_MS);
    rage(setting("CHAOS_SECONDS", 20) * 1000);
    EVENTUALLY(all_have_recovered());
    resize_pool(2);
    for (int i = 0; i < WIDGET_COUNT; i++)
        api_ok(api_merge_patch(textf(WIDGETS "/w%d", test_namespace(), i),
                               jsonf("{'spec':{'step':-1}}")));
    EVENTUALLY_WITHIN(180,
                      all_have_recovered() && fleet_has_settled(fleet, test_namespace(), shards));

    EVENTUALLY_WITHIN(180, all_have_recovered() && builders_round(builders, false));
    cr_log_info("Workspaces: %s", builders_summary(builders));

    const char *overlap = journal_overlap(fleet);
    if (overlap)
        test_fail("%s", overlap);
    REQUIRE(journal_count(fleet, " finalize ") == 0);
    REQUIRE(child_applies() == applies);
    relabelled = text_count(audited("patch", "configmaps"), "shardfleet-move") - relabelled;
    cr_log_info("%d reconciles by %d replicas, %d children relabelled, %d handoffs given up; "
                "%d waits were reported, and the longest that was not lasted %d ms",
                journal_count(fleet, " start "), fleet->replicas_started, relabelled,
                api_count(EVENTS "?fieldSelector=reason=HandoffGivenUp", test_namespace()),
                watchman_reports(watchman), (int)watchman_longest_wait_ms(watchman));
    cr_log_info("%d load moves were begun", load_moves);
    REQUIRE(load_moves > 0 && relabelled > 0 && journal_count(fleet, " killed ") > 0 &&
            journal_count(fleet, " frozen ") > 0);
}
