/* What a C program declares for itself, as tests/programs/librarian.c does. */
#include "support/e2e.h"

E2E_SUITE(program);

static struct proc *start(const char *const *flags)
{
    const char *const *command = ARGV(binary_path("tests/librarian"), "-n", test_namespace(),
                                      "--leader-election-namespace", test_namespace());
    return proc_start(&(struct proc_options){.argv = argv_join(command, flags)});
}

static const char *our_widget(const char *spec)
{
    return create_widget(test_namespace(), "w", jsonf("{'class': 'ours'}"), spec);
}

static void put_config_map(const char *name, const char *labels, const char *widget)
{
    api_ok(api_apply(textf(CONFIGMAPS "/%s", test_namespace(), name),
                     textf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {%s}},"
                           " data: {for: %s}}",
                           name, labels, widget)));
}

Test(program, lists_its_cache_by_index_and_by_label)
{
    put_config_map("b", "shown: 'yes'", "w");
    put_config_map("c", "shown: 'yes'", "other");
    start(NULL);
    const char *widget = our_widget(NULL);
    put_config_map("a", "", "w");
    EVENTUALLY(api_field_is(widget, "/status/indexed", jsonf("['a','b']")));
    REQUIRE(api_field_is(widget, "/status/labelled", jsonf("['b','c']")));
    put_config_map("b", "", "other");
    api_ok(api_delete(CONFIGMAPS "/a", test_namespace()));
    EVENTUALLY(api_field_is(widget, "/status/indexed", "[]"));
    REQUIRE(api_field_is(widget, "/status/labelled", jsonf("['c']")));
}

Test(program, has_its_own_flag_and_metric_and_counts_a_repeated_event)
{
    cr_expect(text_contains(RUN_OK(binary_path("tests/librarian"), "--help"), "--greeting TEXT"));
    int port = free_port();
    start(ARGV("--greeting=hi", textf("--metrics-bind-address=127.0.0.1:%d", port)));
    const char *widget = our_widget(NULL);
    EVENTUALLY(api_field_is(widget, "/status/indexed", "[]"));
    put_config_map("a", "", "w");
    EVENTUALLY(api_field_is(widget, "/status/indexed", jsonf("['a']")));
    put_config_map("b", "", "w");
    EVENTUALLY(api_field_is(widget, "/status/indexed", jsonf("['a','b']")));

    const char *events = textf(EVENTS, test_namespace());
    REQUIRE(metric_value(port, "librarian_greetings_total{widget=\"w\"}") == 3);
    EVENTUALLY(api_field_is(events, "/items/0/count", "3"));
    REQUIRE(api_count("%s", events) == 1 && api_field_is(events, "/items/0/message", "hi"));
}

Test(program, reconciles_an_object_once_it_matches_and_logs_an_unwatched_read)
{
    const char *theirs = create_widget(test_namespace(), "theirs", NULL, NULL);
    struct proc *process = start(NULL);
    const char *widget = our_widget(jsonf("{'readUnwatched': true}"));
    EVENTUALLY(api_field_is(widget, "/status/indexed", "[]"));
    REQUIRE(proc_logged(process, "level=error msg=\"the controller does not watch secrets"));
    REQUIRE(api_field_is(theirs, "/status", ""));
    api_ok(api_merge_patch(theirs, jsonf("{'metadata': {'labels': {'class': 'ours'}}}")));
    EVENTUALLY(api_field_is(theirs, "/status/indexed", "[]"));
}
