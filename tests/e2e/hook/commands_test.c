/* shardfleet validate and shardfleet try. */
#include "e2e/hook/fixture.h"

#include <string.h>

E2E_SUITE(commands);

static struct run_result offline(const char *const *words)
{
    return proc_run(
        &(struct proc_options){.argv = argv_join(ARGV(binary_path("shardfleet")), words),
                               .env = ARGV("KUBECONFIG=/nonexistent")});
}

Test(commands, validate_needs_no_cluster_and_names_every_unsupported_key)
{
    struct run_result good =
        offline(ARGV("validate", source_path("examples/python-hook/config.yaml")));
    cr_expect(good.status == 0 && text_contains(good.out, "blog is valid"), "%s", good.err);

    const char *path = temp_file(
        "c.yaml", "apiVersion: metacontroller.k8s.io/v1alpha1\nkind: CompositeController\n"
                  "metadata: {name: c}\nspec:\n"
                  "  parentResource: {apiVersion: v1, resource: pods, revisionHistory: {}}\n"
                  "  childResources: [{apiVersion: v1, resource: secrets,\n"
                  "    updateStrategy: {method: RollingRecreate, statusChecks: {}}}]\n"
                  "  hooks: {sync: {webhook: {url: 'http://127.0.0.1/', etag: {}}}}\n");
    struct run_result bad = offline(ARGV("validate", "--config", path));
    cr_expect(bad.status == 2 && text_count(bad.err, "\n") == 1, "%s", bad.err);
    for (const char *const *key = ARGV("c.yaml:5: spec.parentResource.revisionHistory",
                                       "method (line 7)", "statusChecks (line 7)", "etag (line 8)");
         *key; key++)
        cr_expect(text_contains(bad.err, *key), "%s is not in %s", *key, bad.err);
}

Test(commands, validate_reads_standard_input)
{
    const char *const *argv = ARGV(binary_path("shardfleet"), "validate", "-");
    const char *config = "controllers: [{name: piped, for: {apiVersion: v1, resource: pods},\n"
                         "  hooks: {sync: {url: 'http://127.0.0.1/'}}%s}]";
    cr_expect_str_eq(proc_output(&(struct proc_options){.argv = argv, .input = textf(config, "")}),
                     "controller piped is valid\n");
    struct run_result bad =
        proc_run(&(struct proc_options){.argv = argv, .input = textf(config, ", serial: 7")});
    cr_expect(bad.status == 2 && text_contains(bad.err, "<stdin>:2: controllers[0].serial"), "%s",
              bad.err);
}

Test(commands, what_validate_prints_is_all_that_a_shard_needs)
{
    const char *name = test_namespace();
    const char *config = temp_file(
        "config.yaml",
        textf("controllers:\n"
              "- {name: puppet, hooks: {sync: &hook %s, customize: *hook}, " OWNS_CONFIGMAPS(
                  "InPlace") ",\n"
                             "   for: {apiVersion: test.shardfleet.io/v1, resource: widgets, "
                             "labelSelector: use=it}}\n",
              puppet_program()));
    struct run_result printed = offline(ARGV("validate", config, "--print=rbac", "--print=ring",
                                             "--name", name, "-n", name, "--related=secrets"));
    cr_assert_eq(printed.status, 0, "%s", printed.err);
    api_delete_later(textf(SHARDRINGS "/%s", name));
    apply_yaml("%s", printed.out);
    start_shard(config,
                ARGV("--as", textf("system:serviceaccount:%s:%s", name, name), "--ring", name,
                     "--shard-label-selector", textf("shard.shardfleet.io/%s=a", name)));

    const char *labels = "{'use': '%s', 'shard.shardfleet.io/%s': 'a'}";
    const char *spec = "{'sync': %s, 'customize': {'reply': {'relatedResources':"
                       " [{'apiVersion': 'v1', 'resource': 'secrets'}]}}}";
    create_widget(name, "ignored", jsonf(labels, "not", name),
                  jsonf(spec, wanting(config_map("b", "1"))));
    const char *parent = create_widget(name, "parent", jsonf(labels, "it", name),
                                       jsonf(spec, wanting(config_map("a", "1"))));
    EVENTUALLY(api_field_is(parent, "/status/observedGeneration", "1"));
    give_orders(wanting(config_map("a", "2")));
    EVENTUALLY(api_field_is(config_map_path("a"), "/data/key", "2"));
    give_orders(wanting(""));
    EVENTUALLY(!exists(config_map_path("a")));
    REQUIRE(!exists(config_map_path("b")) && !has_warning(""));
}

static const char *versions(void)
{
    return textf("%s %s", api_field(textf(CONFIGMAPS, test_namespace()), "/items"),
                 api_field(textf(WIDGETS, test_namespace()), "/items"));
}

Test(commands, try_shows_what_would_change_and_changes_nothing)
{
    const char *home = test_namespace();
    const char *config = widget_config(OWNS_CONFIGMAPS("InPlace"), puppet_program());
    const char *const *try =
        ARGV(binary_path("shardfleet"), "try", "widget", "parent", "--config", config, "-n", home);
    struct proc *shard = start_shard(config, NULL);
    const char *parent =
        create_parent(wanting(textf("%s, %s", config_map("a", "1"), config_map("b", "1"))));
    EVENTUALLY(api_field_is(parent, "/status/observedGeneration", "1"));
    proc_stop(shard);
    cr_expect_str_eq(proc_output(&(struct proc_options){.argv = try}), "Nothing would change.\n");

    give_orders(wanting(textf("%s, %s", config_map("a", "2"), config_map("c", "3"))));
    const char *before = versions();
    cr_expect_str_eq(proc_output(&(struct proc_options){.argv = try}),
                     textf("update ConfigMap %s/a\n  - data.key: \"1\"\n  + data.key: \"2\"\n"
                           "create ConfigMap %s/c\n  + data.key: \"3\"\n"
                           "delete ConfigMap %s/b\n"
                           "update Widget %s/parent\n  - status.observedGeneration: 1\n"
                           "  + status.observedGeneration: 2\n",
                           home, home, home, home));
    cr_expect_str_eq(versions(), before);

    give_orders(wanting(config_map("Not_A_Name", "1")));
    struct run_result refused = proc_run(&(struct proc_options){.argv = try});
    cr_expect(refused.status == 1 && text_contains(refused.err, "RFC 1123"), "%s", refused.err);
}

Test(commands, try_takes_files_in_place_of_a_cluster_and_hides_secrets)
{
    struct run_result blog =
        offline(ARGV("try", "--config", source_path("examples/python-hook/config.yaml"), "-f",
                     source_path("examples/python-hook/blog.yaml")));
    cr_expect(blog.status == 0 && text_contains(blog.out, "create ConfigMap default/news-hello"),
              "%s%s", blog.out, blog.err);

    const char *config =
        widget_config("owns: [{apiVersion: v1, resource: secrets}]", puppet_program());
    const char *file = temp_file(
        "w.yaml",
        "{apiVersion: test.shardfleet.io/v1, kind: Widget, metadata: {name: w}, spec: {sync:"
        " {reply: {children: [{apiVersion: v1, kind: Secret, metadata: {name: s},"
        " stringData: {key: hush}}]}}}}");
    for (const char *const *format = ARGV("text", "json"); *format; format++) {
        struct run_result shown =
            offline(ARGV("try", "--config", config, "-f", file, "-o", *format));
        cr_expect(text_contains(shown.out, "(hidden)") && !text_contains(shown.out, "aHVzaA"),
                  "%s%s", shown.out, shown.err);
    }
    cr_expect_eq(offline(ARGV("try", "widget/other", "--config", config, "-f", file)).status, 1);
    cr_expect_eq(offline(ARGV("try", "--config", config)).status, 2);
}
