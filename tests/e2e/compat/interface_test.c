/* What people wrote for the release: programs, command lines, config files and queries. Where a
 * test has an input of its own, it first shows that the release takes it. */
#include "builds.h"

#include "base/text.h"

#include <string.h>

E2E_SUITE(interface);

#ifdef __SANITIZE_ADDRESS__
#define SANITIZER_FLAG "-fsanitize=address,undefined"
#else
#define SANITIZER_FLAG "-O1"
#endif

/* The lines of the text that start so, each cut at the first of `stops`; then NULL. */
static const char *const *lines_starting(const char *text, const char *start, const char *stops)
{
    const char *const *found = argv_join(NULL, NULL);
    char *rest = textf("%s", text);
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (!sf_has_prefix(line, start))
            continue;
        line += strlen(start);
        line[strcspn(line, stops)] = '\0';
        found = argv_join(found, ARGV(line));
    }
    REQUIRE(found[0]);
    return found;
}

static void require_in(const char *text, const char *needle, const char *where)
{
    if (!text_contains(text, needle))
        test_fail("the release has \"%s\" in %s, and this build does not", needle, where);
}

static void apply_released(const char *file)
{
    apply_yaml("%s", file_read(source_of(RELEASED, file)));
}

static const char *const *at_home(void)
{
    return argv_join(
        ARGV("--namespace", test_namespace(), "--leader-election-namespace", test_namespace()),
        NULL);
}

/* ---- The library. ---- */

static const char *library_of(enum build build)
{
    use_build(build);
    return binary_path("libshardfleet.so.0");
}

Test(interface, the_library_has_every_function_that_it_had)
{
    const char *exports[2];
    for (enum build build = RELEASED; build <= CURRENT; build++)
        exports[build] =
            RUN_OK("nm", "--dynamic", "--defined-only", "--format=just-symbols", library_of(build));
    for (const char *const *name = lines_starting(exports[RELEASED], "sf_", ""); *name; name++)
        require_in(exports[CURRENT], textf("sf_%s\n", *name), "the library");
}

/* Builds it with the release's headers and library, and runs it on this build's library. */
static void start_released_program(const char *source, const char *const *env)
{
    const char *program = textf("%s/program", temp_dir());
    RUN_OK("cc", SANITIZER_FLAG, "-I", source_of(RELEASED, "include"), source_of(RELEASED, source),
           library_of(RELEASED), "-o", program);
    proc_start(&(struct proc_options){.argv = argv_join(ARGV(program), at_home()),
                                      .env = argv_join(ARGV("LD_LIBRARY_PATH=" BUILD_DIR), env)});
}

Test(interface, the_released_example_runs_on_this_library)
{
    apply_released("examples/c/crd.yaml");
    EVENTUALLY(api_get("/apis/example.com/v1/sites").status == 200);
    start_released_program("examples/c/site.c", NULL);
    apply_released("examples/c/site.yaml");
    EVENTUALLY(text_contains(api_get(CONFIGMAPS, test_namespace()).body, "Hello"));
}

Test(interface, a_released_program_that_uses_every_option_runs_on_this_library)
{
    start_released_program(
        "tests/programs/probe.c",
        ARGV("PROBE_CONTROLLERS=widget:owns,finalize,secret,mapped,spare,workers=3,debounce=10,"
             "resync=60000,timeout=60000",
             "PROBE_CONCURRENCY=4"));
    api_ok(api_post(textf(SECRETS, test_namespace()),
                    jsonf("{'metadata': {'name': 'key'}, 'data': {'a': 'Yg=='}}")));
    const char *widget = create_widget(
        test_namespace(), "w", NULL,
        jsonf("{'secretName': 'key', 'event': 'Noted', 'calls': ["
              " {'apiVersion': 'v1', 'resource': 'secrets', 'verb': 'list'},"
              " {'apiVersion': 'v1', 'resource': 'secrets', 'name': 'key', 'tie': true,"
              "  'verb': 3, 'ifUnchanged': true, 'body': {'data': {'c': 'ZA=='}}}]}"));
    EVENTUALLY(api_field_is(widget, "/status/secret/c", "ZA==") &&
               api_field_is(widget, "/status/children", "1"));
    REQUIRE(api_field_is(widget, "/status/listed", "1"));
    EVENTUALLY(text_contains(api_get(EVENTS, test_namespace()).body, "Noted"));
    api_ok(api_delete("%s", widget));
    EVENTUALLY(api_get("%s", widget).status == 404);
}

/* ---- The command line and the config file. ---- */

/* `line` is one of the release's help, as "-o, --output text|json". */
static void require_spellings(const char *help, char *line, const char *command)
{
    const char *words = text_replace(text_replace(help, "\n", " "), ",", " ");
    for (const char *word; (word = strsep(&line, ", "));) {
        if (*word == '-')
            require_in(words, textf(" %s ", word), command);
    }
}

Test(interface, every_command_has_every_flag_that_it_had)
{
    const char *const *commands =
        ARGV("run", "webhook", "status", "explain", "plan", "drain", "undrain", "version");
    for (; *commands; commands++) {
        const char *before = RUN_OK(shardfleet_of(RELEASED), *commands, "--help");
        const char *now = RUN_OK(shardfleet_of(CURRENT), *commands, "--help");
        for (const char *const *flag = lines_starting(before, "  -", "("); *flag; flag++)
            require_spellings(now, textf("-%s", *flag), *commands);
    }
}

Test(interface, a_config_file_with_every_key_runs_with_every_flag)
{
    const char *hook = temp_file("hook", "#!/bin/sh\necho '{\"status\": {\"by\": \"'$BY'\"}}'\n");
    const char *config = temp_file(
        "config.yaml",
        textf("controllers:\n"
              "- name: widget\n"
              "  for: {apiVersion: test.shardfleet.io/v1, resource: widgets}\n"
              "  owns: [{apiVersion: v1, resource: configmaps, updateStrategy: Recreate}]\n"
              "  watches: [{apiVersion: v1, resource: secrets, referencedBy: spec.secretName}]\n"
              "  generateSelector: 'true'\n"
              "  hooks:\n"
              "    sync: {exec: ['%s', argument], timeout: 20s}\n"
              "    finalize: {url: 'https://127.0.0.1:%d/finalize', caFile: '%s'}\n"
              "  concurrency: '3'\n"
              "  serial: false\n"
              "  singleton: false\n"
              "  debounce: 10ms\n"
              "  debounceMax: 1s\n"
              "  resyncPeriod: 1h30m\n"
              "  timeout: 1m\n"
              "---\n"
              "controllers:\n"
              "- name: workspace\n"
              "  for: {apiVersion: shardfleet.io/v1alpha1, resource: workspaces}\n"
              "  workspace: {binary: tofu, passEnv: [HTTPS_PROXY]}\n"
              "  resyncPeriod: 10m\n"
              "  timeout: 20m\n",
              hook, free_port(), cluster_file("ca.crt")));
    const char *const *flags = ARGV(
        "run", "--config", config, "--kubeconfig", cluster_file("kubeconfig"), "--context=local",
        "--watch-label-selector=!key", "--log-level=debug", "--log-format=json", "--leader-elect",
        "--leader-election-id=mine", "--leader-elect-lease-duration=30s",
        "--leader-elect-renew-deadline=20s", "--leader-elect-retry-period=1s",
        "--max-concurrent-reconciles=0", "--concurrency=widget=256", "--max-reconcile-rate=9.5",
        "--max-reconciles-per-tenant=2", "--tenant-label=team", "--debounce=1ms",
        "--debounce-max=2s", "--kube-api-qps=20", "--kube-api-burst=30",
        "--kube-api-budget-scope=kind", "--graceful-shutdown-timeout=5s");
    const char *widget = create_widget(test_namespace(), "w", NULL, NULL);
    for (enum build build = RELEASED; build <= CURRENT; build++) {
        struct proc *shard = proc_start(&(struct proc_options){
            .argv = argv_join(argv_join(ARGV(shardfleet_of(build)), flags), at_home()),
            .env = ARGV(textf("BY=%d", build), textf("TMPDIR=%s", temp_dir()))});
        EVENTUALLY(api_field_is(widget, "/status/by", textf("%d", build)));
        proc_stop(shard);
    }
}

static struct proc *start_example(enum build build, const char *name)
{
    const char *config = source_of(RELEASED, textf("examples/%s/config.yaml", name));
    return proc_start(&(struct proc_options){
        .argv = argv_join(ARGV(shardfleet_of(build), "run", "--config", config), at_home())});
}

Test(interface, a_released_hook_carries_on_with_the_children_that_it_has)
{
    apply_released("examples/python-hook/crd.yaml");
    EVENTUALLY(api_get("/apis/example.com/v1/blogs").status == 200);
    struct proc *released = start_example(RELEASED, "python-hook");
    apply_released("examples/python-hook/blog.yaml");
    const char *blog = textf("/apis/example.com/v1/namespaces/%s/blogs/news", test_namespace());
    const char *child = textf(CONFIGMAPS "/news-sharding", test_namespace());
    EVENTUALLY(api_field_is(blog, "/status/published", "2"));
    proc_stop(released);
    const char *version = api_field(child, "/metadata/resourceVersion");
    REQUIRE(*version);

    start_example(CURRENT, "python-hook");
    api_ok(api_merge_patch(blog, jsonf("{'spec': {'posts': {'hello': null}}}")));
    EVENTUALLY(api_field_is(blog, "/status/published", "1"));
    REQUIRE(api_field_is(child, "/metadata/resourceVersion", version));
    api_ok(api_delete("%s", blog));
    EVENTUALLY(api_get("%s", blog).status == 404);
}

/* ---- Metrics. ---- */

/* A sample as "name{label,label}": its label names, without their values. */
static const char *shape_of(const char *sample)
{
    char *shape = textf("%s", sample);
    char *end = shape;
    bool quoted = false;
    for (const char *c = sample; *c && (quoted || *c != ' '); c++) {
        quoted ^= *c == '"';
        if (!quoted && *c != '"' && *c != '=')
            *end++ = *c;
    }
    *end = '\0';
    return shape;
}

/* The types and shapes that a fleet shows after a placement and a handoff, one on each line. */
static const char *metrics_of(enum build build)
{
    use_build(build);
    const char *home = new_namespace("metrics", NULL);
    struct fleet *fleet = fleet_new(jsonf(
        "{'namespaceSelector': {'matchLabels': {'kubernetes.io/metadata.name': '%s'}}}", home));
    struct webhook_replica webhook = webhook_replica_start(fleet->ring, NULL);
    create_widgets(home, 8, NULL);
    struct replica first = fleet_lead(fleet, "a", NULL);
    EVENTUALLY(fleet_has_settled(fleet, home, ARGV("a")));
    create_widget(home, "admitted", NULL, NULL);
    fleet_lead(fleet, "b", NULL);
    EVENTUALLY(fleet_has_settled(fleet, home, ARGV("a", "b")));

    char *rest = textf("%s%s", local_get(webhook.metrics_port, "/metrics").body,
                       local_get(first.metrics_port, "/metrics").body);
    const char *shapes = "\n";
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *shape = textf("\n%s\n", *line == '#' ? line : shape_of(line));
        if (*line && !sf_has_prefix(line, "# HELP") && !text_contains(shapes, shape))
            shapes = textf("%s%s", shapes, shape + 1);
    }
    return shapes;
}

Test(interface, every_metric_keeps_its_name_type_and_labels)
{
    const char *before = metrics_of(RELEASED);
    const char *now = metrics_of(CURRENT);
    REQUIRE(text_contains(before, "\ncontroller_runtime_reconcile_total{controller,result}\n"));
    for (const char *const *line = lines_starting(before, "", ""); *line; line++) {
        if (**line)
            require_in(now, textf("\n%s\n", *line), "its metrics");
    }

    /* Some appear only in trouble, so their names are looked for in the program itself. */
    const char *manual = file_read(source_of(RELEASED, "docs/metrics.md"));
    const char *strings = RUN_OK("strings", "--data", shardfleet_of(CURRENT));
    for (const char *const *name = lines_starting(manual, "| `", "`"); *name; name++)
        require_in(strings, textf("%s\n", *name), "docs/metrics.md");
}
