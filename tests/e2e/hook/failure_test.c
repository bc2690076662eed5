#include "e2e/hook/fixture.h"

#include <stdlib.h>
#include <string.h>

E2E_SUITE(failure);

struct mistake {
    const char *orders;
    const char *reason;
};

/* None of the orders lists the child "kept", so acting on any of them would delete it. */
static void each_is_reported_and_deletes_nothing(const char *hook, const struct mistake *mistakes)
{
    struct proc *shard = start_shard(
        widget_config("owns: [{apiVersion: v1, resource: configmaps, updateStrategy: InPlace},"
                      " {apiVersion: test.shardfleet.io/v1, resource: gadgets}]",
                      hook),
        NULL);
    const char *parent = create_parent(wanting(config_map("kept", "1")));
    EVENTUALLY(api_field_is(parent, "/status/observedGeneration", "1"));
    for (const struct mistake *mistake = mistakes; mistake->orders; mistake++) {
        give_orders(mistake->orders);
        EVENTUALLY(proc_logged(shard, mistake->reason));
        EVENTUALLY(has_warning(mistake->reason));
        REQUIRE(exists(config_map_path("kept")));
    }
    REQUIRE(api_field_is(parent, "/status/observedGeneration", "1"));
    give_orders(wanting(""));
    EVENTUALLY(!exists(config_map_path("kept")));
}

Test(failure, of_a_program_is_reported_and_deletes_nothing)
{
    const struct mistake mistakes[] = {
        {jsonf("{'code': 3, 'stderr': 'the database is down'}"), "status 3: the database is down"},
        {jsonf("{'raw': ''}"), "the text is empty"},
        {jsonf("{'raw': 'Traceback'}"), "invalid JSON at byte 0"},
        {jsonf("{'reply': {'error': 'oops'}}"), "unknown key"},
        {"{\"raw\": \"{\\\"status\\\": {\\\"n\\\": 1e999}}\"}", "the number 1e999 is too large"},
        {jsonf("{'flood': true}"), "the limit is 32 MiB"},
        {0},
    };
    each_is_reported_and_deletes_nothing(puppet_program(), mistakes);
}

Test(failure, of_a_url_is_reported_and_deletes_nothing)
{
    const struct mistake mistakes[] = {
        {jsonf("{'code': 500, 'raw': 'no database'}"), "HTTP 500: no database"},
        {jsonf("{'code': 201}"), "HTTP 201"},
        {jsonf("{'raw': '<html>'}"), "invalid JSON at byte 0"},
        {jsonf("{'flood': true}"), "the limit is 32 MiB"},
        {0},
    };
    each_is_reported_and_deletes_nothing(textf("{url: '%s'}", puppet_url(NULL, NULL)), mistakes);
}

Test(failure, a_child_out_of_bounds_is_refused_and_deletes_nothing)
{
    const char *elsewhere = new_namespace("other", NULL);
    const char *gadget = unique_name("gadget");
    api_ok(api_post(textf(CONFIGMAPS, test_namespace()), config_map("foreign", "theirs")));
    const struct mistake mistakes[] = {
        {wanting(jsonf("%s, {'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': 'x',"
                       " 'namespace': '%s'}}",
                       config_map("valid", "1"), elsewhere)),
         "is not its parent's"},
        {wanting(jsonf("{'apiVersion': 'v1', 'kind': 'Secret', 'metadata': {'name': 'x'}}")),
         "does not own kind"},
        {wanting(jsonf("{'apiVersion': 'test.shardfleet.io/v1', 'kind': 'Gadget', 'metadata':"
                       " {'name': '%s'}}",
                       gadget)),
         "cluster-scoped"},
        {wanting(config_map("foreign", "mine")), "is not this object's child"},
        {wanting(config_map("Not_A_Name", "1")), "RFC 1123"},
        {0},
    };
    each_is_reported_and_deletes_nothing(puppet_program(), mistakes);
    REQUIRE(!exists(config_map_path("valid")));
    REQUIRE(!exists(textf(CONFIGMAPS "/x", elsewhere)));
    REQUIRE(!exists(textf(SECRETS "/x", test_namespace())));
    REQUIRE(!exists(textf(GADGETS "/%s", gadget)));
    REQUIRE(api_field_is(config_map_path("foreign"), "/data/key", "theirs"));
    REQUIRE(api_field_is(config_map_path("foreign"), "/metadata/ownerReferences", ""));
}

Test(failure, another_parents_child_is_not_taken_over)
{
    start_shard(widget_config(OWNS_CONFIGMAPS("Recreate"), puppet_program()), NULL);
    create_parent(wanting(config_map("shared", "first")));
    EVENTUALLY(exists(config_map_path("shared")));
    create_widget(test_namespace(), "rival", NULL,
                  jsonf("{'sync': %s}", wanting(config_map("shared", "second"))));
    EVENTUALLY(has_warning("is not this object's child"));
    REQUIRE(api_field_is(config_map_path("shared"), "/data/key", "first"));
}

Test(failure, is_retried_with_backoff)
{
    struct proc *shard = start_shard(widget_config("", puppet_program()), NULL);
    create_parent(jsonf("{'code': 1}"));
    EVENTUALLY(proc_logged(shard, "retry_in=640ms"));
    REQUIRE(proc_log_count(shard, "retry_in=5ms") == 1);
}

/* A zombie counts as dead: nothing may be there to reap it. */
static bool is_alive(long pid)
{
    const char *state = strrchr(file_read(textf("/proc/%ld/stat", pid)), ')');
    return state && state[2] != 'Z';
}

struct group {
    long pids[2];
};

/* The hook and its own child, both deaf to SIGINT and SIGTERM. */
static struct group await_hanging_hook(void)
{
    EVENTUALLY(text_count(file_read(puppet_file("pids")), "\n") >= 2);
    char *rest = file_read(puppet_file("pids"));
    struct group group;
    group.pids[0] = strtol(rest, &rest, 10);
    group.pids[1] = strtol(rest, &rest, 10);
    return group;
}

static void await_death(struct group group)
{
    EVENTUALLY(!is_alive(group.pids[0]) && !is_alive(group.pids[1]));
}

static void times_out(const char *settings, const char *hook)
{
    struct proc *shard = start_shard(widget_config(settings, hook), NULL);
    create_parent(wanting(config_map("kept", "1")));
    EVENTUALLY(exists(config_map_path("kept")));
    give_orders(jsonf("{'hang': true}"));
    EVENTUALLY(has_warning("timed out after 2s"));
    REQUIRE(proc_logged(shard, "timed out after 2s"));
    REQUIRE(exists(config_map_path("kept")));
}

Test(failure, a_program_that_hangs_dies_with_its_group_at_the_timeout)
{
    times_out("timeout: 2s, " OWNS_CONFIGMAPS("InPlace"), puppet_program());
    await_death(await_hanging_hook());
}

Test(failure, a_url_that_hangs_is_given_up_at_the_timeout)
{
    times_out(OWNS_CONFIGMAPS("InPlace"),
              textf("{url: '%s', timeout: 2s}", puppet_url(NULL, NULL)));
}

/* Its timeout is longer than any test waits. */
static struct proc *start_hanging(const char *hook)
{
    create_parent(jsonf("{'hang': true}"));
    return start_shard(
        widget_config("timeout: 1h", hook),
        ARGV("--leader-election-id", "lease", "--graceful-shutdown-timeout", "200ms"));
}

Test(failure, a_program_dies_with_its_group_when_the_lease_is_lost)
{
    struct proc *shard = start_hanging(puppet_program());
    struct group group = await_hanging_hook();
    REQUIRE(is_alive(group.pids[0]) && is_alive(group.pids[1]));
    api_ok(api_merge_patch(
        textf(LEASES "/lease", test_namespace()),
        jsonf("{'spec': {'holderIdentity': 'rival', 'leaseDurationSeconds': 600}}")));
    await_death(group);
    REQUIRE(proc_running(shard));
    REQUIRE(!has_warning(""));
}

Test(failure, a_program_dies_with_its_group_when_the_shard_is_killed)
{
    struct proc *shard = start_hanging(puppet_program());
    struct group group = await_hanging_hook();
    REQUIRE(is_alive(group.pids[0]) && is_alive(group.pids[1]));
    proc_kill(shard);
    await_death(group);
}

Test(failure, a_program_dies_with_its_group_when_the_shard_stops)
{
    struct proc *shard = start_hanging(puppet_program());
    struct group group = await_hanging_hook();
    proc_stop(shard);
    await_death(group);
}

Test(failure, a_url_that_hangs_does_not_hold_up_a_shutdown)
{
    struct proc *shard = start_hanging(textf("{url: '%s'}", puppet_url(NULL, NULL)));
    EVENTUALLY(request_count() == 1);
    proc_stop(shard);
}
