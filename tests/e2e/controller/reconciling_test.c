#include "probe.h"

E2E_SUITE(reconciling);

Test(reconciling, its_own_status_and_annotation_cause_no_second_reconcile)
{
    struct probe probe = probe_lead("widget:anything", NULL);
    const char *path = widget("w", "{'annotate': 'yes'}");
    EVENTUALLY(api_field_is(path, "/metadata/annotations/example.com~1probed", "yes"));
    REQUIRE(api_field_is(path, "/status/conditions/0/status", "True"));
    CONSISTENTLY(500, probe_events(probe, "start", "w") == 1);
    EVENTUALLY(probe_writes(probe) == 2);

    api_ok(api_merge_patch(textf("%s/status", path), jsonf("{'status': {'theirs': 1}}")));
    EVENTUALLY(probe_events(probe, "end", "w") == 2);
}

Test(reconciling, a_steady_object_causes_no_writes)
{
    const char *path = widget("w", "{'event': 'hello', 'annotate': 'yes'}");
    struct probe first = probe_lead("widget:owns,finalize,resync=50", NULL);
    EVENTUALLY(api_field_is(path, "/status/children", "1") &&
               metric_value(first.port, "shardfleet_pending_writes") == 0);
    int seen = probe_events(first, "end", "w");
    int writes = probe_writes(first);
    EVENTUALLY(probe_events(first, "end", "w") > seen + 10);
    cr_assert_eq(probe_writes(first), writes);
    proc_stop(first.proc);
    cr_assert_eq(api_count(EVENTS, test_namespace()), 1);

    struct probe second = probe_lead("widget:owns,finalize,resync=50", NULL);
    EVENTUALLY(probe_events(second, "end", "w") > 3);
    cr_assert_eq(probe_writes(second), 0);
}

Test(reconciling, a_child_that_the_server_respells_is_applied_once)
{
    struct probe probe = probe_lead("widget:owns,resync=50", NULL);
    /* The server stores canonical base64, which has no line break. */
    const char *path = widget("w", "{'child': {'binaryData': {'k': 'YQBi\\n/w=='}}}");
    EVENTUALLY(is_reconciled(path) && probe_events(probe, "end", "w") > 10);
    REQUIRE(api_field_is(textf(CONFIGMAPS "/w", test_namespace()), "/binaryData/k", "YQBi/w=="));
    CONSISTENTLY(300, probe_writes(probe) <= 2);
}

Test(reconciling, a_status_that_the_server_alters_is_written_once)
{
    struct probe probe = probe_lead("widget:resync=50", NULL);
    /* The server reads this number as a float and prints it its own way. */
    const char *path = widget("w", "{'statusText': '{\\'n\\': 0.10000000000000000000001}'}");
    EVENTUALLY(is_reconciled(path) && probe_events(probe, "end", "w") > 10);
    REQUIRE(api_field_is(path, "/status/n", "0.1"));
    CONSISTENTLY(300, probe_writes(probe) <= 1);
}

Test(reconciling, values_reach_the_status_exact)
{
    probe_lead("widget", NULL);
    const char *path =
        widget("w", "{'status': {'big': 9007199254740993, 'odd': 'a\\u0000\\ud83d\\ude00'}}");
    EVENTUALLY(is_reconciled(path));
    sf_value object = api_ok(api_get("%s", path));
    cr_assert(json_is(object, "/status/big", "9007199254740993"));
    cr_assert(sf_equal(sf_at(object, "/status/odd"), sf_at(object, "/spec/status/odd")));
}

Test(reconciling, a_failure_backs_off_and_a_change_ends_the_wait)
{
    struct probe probe = probe_lead("widget", NULL);
    const char *path = widget("w", "{'fail': true}");
    EVENTUALLY(proc_logged(probe.proc, "error=\"told to fail\" retry_in=640ms"));
    EVENTUALLY(api_field_is(path, "/status/conditions/0/status", "False"));
    cr_assert_eq(proc_log_count(probe.proc, "retry_in=5ms"), 1);
    set_spec(path, "{'fail': false}");
    EVENTUALLY(api_field_is(path, "/status/conditions/0/status", "True"));
    cr_assert_geq(metric_value(probe.port, "controller_runtime_reconcile_errors_total"), 8);
}

Test(reconciling, a_terminal_failure_is_told_and_not_retried)
{
    struct probe probe = probe_lead("widget", NULL);
    widget("w", "{'terminal': true}");
    EVENTUALLY(
        api_field_is(textf(EVENTS, test_namespace()), "/items/0/message", "told to give up"));
    REQUIRE(api_field_is(textf(EVENTS, test_namespace()), "/items/0/type", "Warning"));
    CONSISTENTLY(300, probe_events(probe, "start", "w") == 1);
    cr_assert_eq(metric_value(probe.port, "controller_runtime_terminal_reconcile_errors_total"), 1);
}

Test(reconciling, a_requeue_comes_back_despite_the_debounce)
{
    widget("w", "{'requeueAfterMs': 20}");
    struct probe probe = probe_lead("widget", ARGV("--debounce=1h"));
    EVENTUALLY(probe_events(probe, "end", "w") > 3);
}

Test(reconciling, a_timeout_cancels)
{
    struct probe probe = probe_lead("widget:timeout=100", NULL);
    widget("w", "{'sleepMs': 600000}");
    EVENTUALLY(metric_value(probe.port, "controller_runtime_reconcile_timeouts_total") >= 2);
    cr_assert_eq(probe_events(probe, "end", "w"), 0);
}

Test(reconciling, a_flush_lands_while_the_reconcile_runs)
{
    struct probe probe = probe_lead("widget", NULL);
    const char *path = widget("w", "{'flush': true, 'sleepMs': 600000}");
    EVENTUALLY(api_field_is(path, "/status/flushed", "1"));
    api_ok(api_delete("%s", path));
    EVENTUALLY(probe_events(probe, "cancelled", "w") == 1);
}

Test(reconciling, two_controllers_keep_each_others_conditions)
{
    probe_lead("widget second", NULL);
    for (int i = 0; i < 10; i++)
        widget(textf("w%d", i), "{}");
    for (int i = 0; i < 10; i++)
        EVENTUALLY(api_field_is(textf(WIDGETS "/w%d", test_namespace(), i),
                                "/status/conditions/1/status", "True"));
}

Test(reconciling, edits_that_wait_for_the_budget_are_merged)
{
    const char *path = widget("w", "{'requeueAfterMs': 10, 'count': true}");
    struct probe probe = probe_lead("widget", ARGV("--kube-api-qps=2", "--kube-api-burst=1"));
    EVENTUALLY(probe_events(probe, "end", "w") > 100);
    set_spec(path, "{'requeueAfterMs': null}");
    EVENTUALLY(is_reconciled(path));
    /* Each reconcile added one to what it saw, so each saw the edits of all before it. */
    int reconciles = probe_events(probe, "end", "w");
    REQUIRE(api_field_is(path, "/status/count", textf("%d", reconciles)));
    cr_assert_lt(probe_writes(probe), reconciles / 4);
}

Test(reconciling, cluster_scoped_objects_get_status_and_events)
{
    const char *name = unique_name("gadget");
    const char *path = textf(GADGETS "/%s", name);
    probe_lead("gadget:gadgets", ARGV("--shard-label-selector", textf("test=%s", name)));
    api_ok(api_apply(path, jsonf("{'apiVersion': 'test.shardfleet.io/v1', 'kind': 'Gadget', "
                                 "'metadata': {'name': '%s', 'labels': {'test': '%s'}}, "
                                 "'spec': {'event': 'hello'}}",
                                 name, name)));
    api_delete_later(path);
    EVENTUALLY(api_field_is(path, "/status/shard", name));
    EVENTUALLY(api_count(EVENTS "?fieldSelector=involvedObject.name=%s", "default", name) == 1);
}

Test(reconciling, watched_objects_wake_those_that_they_concern)
{
    const char *path = widget("w", "{'secretName': 'key'}");
    widget("other", "{'secretName': 'another'}");
    struct probe probe = probe_lead("widget:secret,mapped", NULL);
    EVENTUALLY(is_reconciled(path));
    api_ok(api_post(textf(SECRETS, test_namespace()),
                    jsonf("{'metadata': {'name': 'key'}, 'data': {'k': 'YQ=='}}")));
    EVENTUALLY(api_field_is(path, "/status/secret/k", "YQ=="));
    api_ok(api_post(textf(CONFIGMAPS, test_namespace()),
                    jsonf("{'metadata': {'name': 'note', 'labels': {'for': 'w'}}}")));
    EVENTUALLY(probe_events(probe, "end", "w") == 3);
    cr_assert_eq(probe_events(probe, "start", "other"), 1);
}

Test(reconciling, a_finalizer_holds_the_object_and_spares_those_of_others)
{
    struct probe probe = probe_lead("widget:finalize", NULL);
    const char *path = widget("w", "{'holdFinalizer': true}");
    EVENTUALLY(is_reconciled(path));
    cr_assert_eq(probe_events(probe, "start", "w"), 1);
    api_ok(api_merge_patch(path, jsonf("{'metadata': {'finalizers': ['example.com/theirs']}}")));
    EVENTUALLY(api_field_is(path, "/metadata/finalizers/1", "shardfleet.io/widget"));

    api_ok(api_delete("%s", path));
    EVENTUALLY(probe_events(probe, "finalize", "w") >= 2);
    REQUIRE(api_field_is(path, "/metadata/finalizers/1", "shardfleet.io/widget"));
    set_spec(path, "{'holdFinalizer': false}");
    EVENTUALLY(api_field_is(path, "/metadata/finalizers", "[\"example.com/theirs\"]"));
}
