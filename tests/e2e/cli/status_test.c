/* No webhook runs in these tests: the commands must work without one. */
#include "command.h"

#include "base/clock.h"

E2E_SUITE(status);

static void renew(const char *lease, int64_t wall_us, int seconds)
{
    api_ok(api_merge_patch(lease, jsonf("{'spec': {'renewTime': '%s', 'leaseDurationSeconds': %d}}",
                                        sf_micro_timestamp(wall_us).text, seconds)));
}

Test(status, shows_each_shard_and_the_handoffs)
{
    const struct widget_ring *ring = widget_ring_create(
        jsonf("{'shards': [{'name': 'a', 'weight': 2}, {'name': 'own', 'tenants': ['acme']}]}"));
    widget_ring_hold_lease(ring, "a");
    widget_ring_hold_lease(ring, "b");
    put_widget(ring, "first", "a,,-", NULL);
    put_widget(ring, "second", "a,b,-", NULL);
    put_widget(ring, "third", "b,,-", NULL);
    create_widget(new_namespace("outside", NULL), "unselected", NULL, NULL);

    const char *text = expect_exit(
        0, proc_run(&(struct proc_options){ARGV(binary_path("shardfleet"), "status", ring->name),
                                           ARGV("LC_ALL=C")}));
    expect_text(text, "3 objects, 2 of 3 shards live");
    expect_text(text, " 2 1, shared 2 ####################\n");
    expect_text(text, " 1 1, shared 1 ##########\n");
    expect_text(text, "own Down - 1 only acme 0\n");
    expect_text(text, "1 handoff under way");
    expect_text(text, "widgets/second a -> b");

    sf_value json = sf_at(JSON_OF(0, "status", ring->name), "/rings/0");
    expect_json(json, "/shards/0/state", "Live");
    expect_json(json, "/shards/0/pinned", "2");
    expect_json(json, "/shards/0/tenants/0", test_namespace());
    expect_json(json, "/handoffs/0/target", "b");
    expect_json(json, "/unserved", "[]");
    expect_text(SHARDFLEET("status").out, textf("Ring %s: 3 objects", ring->name));
}

Test(status, exits_1_and_says_why_when_objects_have_no_live_shard)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    widget_ring_hold_lease(ring, "a");
    put_dead_shard(ring, "dead");
    put_widget(ring, "abandoned", "dead,,dead", NULL);
    put_widget(ring, "mistyped", "nowhere,,-", NULL);
    put_widget(ring, "new", ",,", NULL);

    const char *text = EXITS(1, "status", ring->name);
    expect_text(text, "3 objects with no live shard");
    expect_text(text, "see docs/troubleshooting.md#an-object-is-not-reconciled");
    expect_text(text, "widgets/abandoned dead -> a its shard is down");
    expect_text(text, "widgets/mistyped nowhere a person pinned it");
    expect_text(text, "widgets/new none -> a it has no shard");
    expect_json(JSON_OF(1, "status", ring->name), "/rings/0/unserved/1/reason", "pinned");
}

Test(status, a_shard_that_has_just_lost_its_leader_is_not_live)
{
    const struct widget_ring *ring = widget_ring_create(jsonf("{'failoverAfter': '1h'}"));
    renew(put_dead_shard(ring, "a"), sf_wall_us(), 15);
    put_widget(ring, "first", "a,,a", NULL);
    sf_value json = JSON_OF(1, "status", ring->name);
    expect_json(json, "/rings/0/shards/0/state", "Waiting");
    expect_json(json, "/rings/0/unserved/0/reason", "awaiting-leader");
}

Test(status, a_renewal_proves_a_shard_live_whatever_its_clock_says)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    const char *labels = jsonf("{'shardfleet.io/ring': '%s'}", ring->name);
    const char *slow = put_old_lease(textf("%s.slow", ring->name), "pod-1", labels);
    put_old_lease(textf("%s.dead", ring->name), "pod-2", labels);

    struct proc *status = START(binary_path("shardfleet"), "status", ring->name);
    for (int64_t wall_us = 1000000; proc_running(status); wall_us += 1000000) {
        renew(slow, wall_us, 15);
        test_sleep_ms(200);
    }
    REQUIRE(proc_wait(status) == 0);
    expect_text(proc_log(status), "slow Live pod-1");
    expect_text(proc_log(status), "dead Down -");
}

Test(status, knows_the_leases_of_protocol_leader_election)
{
    const char *shard = "{'name': '%s', 'leases': [{'namespace': '%s', 'name': '%s'}]}";
    const struct widget_ring *ring =
        widget_ring_create(jsonf("{'protocol': 'LeaderElection', 'shards': [%s, %s]}",
                                 jsonf(shard, "a", test_namespace(), "flux-1"),
                                 jsonf(shard, "b", test_namespace(), "flux-2")));
    renew(put_old_lease("flux-1", "pod-1", NULL), sf_wall_us(), 3600);
    for (int i = 0; i < 16; i++)
        put_widget(ring, textf("widget-%d", i), "a,,a", NULL);

    const char *text = EXITS(0, "status", ring->name);
    expect_text(text, "a Live pod-1");
    expect_text(text, "b Down");
    sf_value plan = JSON_OF(0, "plan", ring->name, "--add", "b");
    expect_json(plan, "/moves", "[]");
    expect_json(plan, "/held/0/reason", "cannot-acknowledge");
    expect_json(JSON_OF(0, "plan", ring->name, "--add=b", "--remove=a"), "/shards/1/after", "16");
}

Test(status, knows_the_leases_and_labels_of_protocol_controller_ring)
{
    const struct widget_ring *ring = widget_ring_create(jsonf("{'protocol': 'ControllerRing'}"));
    const char *labels = jsonf("{'alpha.sharding.timebertt.dev/controllerring': '%s'}", ring->name);
    renew(put_old_lease("pod-1", "pod-1", labels), sf_wall_us(), 3600);
    create_widget(test_namespace(), "first",
                  jsonf("{'shard.alpha.sharding.timebertt.dev/%s': 'pod-1'}", ring->name), NULL);
    expect_text(EXITS(0, "status", ring->name), "pod-1 Live pod-1 1 1, shared 1");
    expect_json(JSON_OF(0, "explain", "widgets/first", "-n", test_namespace()), "/rings/0/shard",
                "pod-1");
}

Test(status, watch_writes_each_new_state)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    struct proc *watch = START(binary_path("shardfleet"), "status", ring->name, "--watch");
    EVENTUALLY(proc_logged(watch, "0 objects, 0 of 0 shards"));
    widget_ring_hold_lease(ring, "a");
    put_widget(ring, "first", "a,,a", NULL);
    EVENTUALLY(proc_logged(watch, "1 object, 1 of 1 shard live"));
    CONSISTENTLY(1200, proc_log_count(watch, "1 object, 1 of 1") == 1);
    proc_stop(watch);
}

/* script(1) gives it a terminal. */
static const char *on_terminal(const struct widget_ring *ring, const char *setting)
{
    const char *command = textf("'%s' status %s", binary_path("shardfleet"), ring->name);
    return proc_output(&(struct proc_options){ARGV("script", "-qec", command, "/dev/null"),
                                              ARGV("TERM=xterm", "SHELL=/bin/sh", setting)});
}

Test(status, has_colour_only_on_a_terminal_and_never_the_escapes_of_others)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    renew(put_old_lease(textf("%s.a", ring->name), "x\\u001b[2Jy\\n",
                        jsonf("{'shardfleet.io/ring': '%s'}", ring->name)),
          sf_wall_us(), 3600);
    const char *coloured = on_terminal(ring, "NO_COLOR");
    expect_text(coloured, "\033[32mLive\033[0m x\\x1b[2Jy\\x0a");
    REQUIRE(!text_contains(on_terminal(ring, "NO_COLOR=1"), "\033"));
    REQUIRE(!text_contains(EXITS(0, "status", ring->name), "\033"));
}

Test(status, says_what_is_wrong_in_one_line)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    REFUSES(1, ring->name, "status", "mistyped");
    REFUSES(2, "unexpected argument \"b\"", "status", "a", "b");
    REFUSES(2, "--output: \"xml\" is not one of text, json", "status", "-o", "xml");
    REFUSES(1, "shardrings", "status", "--kubeconfig",
            service_account_kubeconfig(test_namespace(), "nobody"));
    const char *closed = textf("127.0.0.1:%d", free_port());
    REFUSES(1, closed, "status", "--kubeconfig",
            kubeconfig_for(textf("https://%s", closed), NULL, NULL));
}
