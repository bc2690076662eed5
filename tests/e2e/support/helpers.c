/* The helpers that other tests trust. tests/canary shows that they can also fail. */
#include "support/e2e.h"
#include "support/page.h"

E2E_SUITE(helpers);

Test(helpers, read_and_write_objects)
{
    const char *widget = create_widget(test_namespace(), "one", jsonf("{'tier': 'gold'}"), NULL);
    apply_yaml("apiVersion: test.shardfleet.io/v1\nkind: Widget\nmetadata: {name: two}\n");
    api_ok(api_merge_patch(widget, jsonf("{'spec': {'size': %d}}", 3)));

    cr_assert_str_eq(api_field(widget, "/spec/size"), "3");
    cr_assert_str_eq(api_field(widget, "/metadata/name"), "one");
    cr_assert_eq(api_count(WIDGETS, test_namespace()), 2);
    cr_assert_eq(api_count(WIDGETS "?labelSelector=tier=gold", test_namespace()), 1);

    api_ok(api_delete("%s", widget));
    cr_assert_str_eq(api_field(widget, "/status"), "");
}

Test(helpers, a_service_account_has_only_its_own_rights)
{
    const char *kubeconfig = service_account_kubeconfig(test_namespace(), "nobody");
    struct run_result result = RUN("kubectl", "--kubeconfig", kubeconfig, "get", "secrets");
    cr_assert_eq(result.status, 1);
    cr_assert(text_contains(result.err, ":nobody\" cannot list"), "%s", result.err);
}

Test(helpers, a_private_cluster_keeps_its_data_across_a_restart)
{
    private_cluster_start(NULL);
    const char *widget = create_widget(test_namespace(), "kept", NULL, NULL);
    apiserver_stop();
    cr_assert_eq(api_get("%s", widget).status, 0);
    apiserver_start();
    EVENTUALLY(api_field_is(widget, "/metadata/name", "kept"));
}

Test(helpers, a_command_gets_its_input_and_environment)
{
    struct run_result result = proc_run(&(struct proc_options){
        .argv = ARGV("sh", "-c", "cat; echo \"$WORD${KUBECONFIG-}\" >&2; exit 3"),
        .env = ARGV("WORD=set", "KUBECONFIG"),
        .input = "given"});
    cr_assert_eq(result.status, 3);
    cr_assert_str_eq(result.out, "given");
    cr_assert_str_eq(result.err, "set\n");
}

Test(helpers, a_metric_query_sums_the_matching_series)
{
    const char *exposition = "# HELP calls Calls, 1\n"
                             "calls{code=\"200\",path=\"a,\\\"} b\"} 1\n"
                             "calls{code=\"500\",path=\"a\"} 2\n"
                             "calls_total 40\n";
    cr_assert_eq(metric_in(exposition, "calls"), 3);
    cr_assert_eq(metric_in(exposition, "calls{path=\"a\", code=\"500\"}"), 2);
    cr_assert_eq(metric_in(exposition, "calls{code=\"20\"}"), -1);
    cr_assert_eq(metric_in(exposition, "calls_total"), 40);
}

Test(helpers, a_page_is_held_to_what_it_shows_and_tells_what_was_left_out)
{
    struct page *page = page_open(
        temp_file("page.md", "```yaml\n# in.yaml\nready: 3\n```\n"
                             "1. A list:\n   ```sh\n   word=kept\n   ```\n"
                             "```console\n$ cat in.yaml |\n    grep ready\nready:   3\n...\n"
                             "$ echo $word for 5s\nkept for 2m10s\n```\n"
                             "```console\n$ echo 3 shards\n4 shards\n```\n"
                             "```sh\nfalse && true\n```\n"
                             "```bash\nforgotten\n```\n"));
    page_run(page, "word=");
    page_run(page, "cat in.yaml");
    cr_assert_not(page_try(page, "shards", 0));
    cr_assert_not(page_try(page, "false", 0));
    cr_assert_str_eq(page_left_out(page), "forgotten\n");
    page_read(page, "forgotten");
    cr_assert_null(page_left_out(page));
}
