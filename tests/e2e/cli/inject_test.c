/* `inject` and `copy-to`, as far as they can be judged with no node. */
#include "command.h"

#include <string.h>

E2E_SUITE(inject);

#define DEPLOYMENTS "/apis/apps/v1/namespaces/%s/deployments"
#define POD "/spec/template/spec"
#define MANAGER POD "/containers/1"
#define USUAL "--image=shardfleet:1", "--resource=widgets.test.shardfleet.io=configmaps"

static const char *manifest(void)
{
    return text_replace(
        "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: other, namespace: NS}, data: {k: "
        "'on'}}\n"
        "---\n"
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: sites, namespace: NS}\n"
        "spec:\n  selector: {matchLabels: {app: sites}}\n"
        "  template:\n    metadata: {labels: {app: sites}}\n"
        "    spec:\n      serviceAccountName: sites\n      terminationGracePeriodSeconds: 60\n"
        "      containers:\n"
        "      - {name: sidecar, image: sidecar, ports: [{containerPort: 19080}]}\n"
        "      - name: manager\n        image: sites\n"
        "        command: [/manager]\n        args: [--leader-elect]\n"
        "        ports: [{name: health, containerPort: 8081}]\n"
        "        livenessProbe: {httpGet: {path: /live, port: health}, periodSeconds: 20}\n"
        "        readinessProbe: {exec: {command: [/ready]}}\n",
        "NS", test_namespace());
}

static struct run_result inject(const char *input, const char *const *flags)
{
    const char *const *argv = ARGV(binary_path("shardfleet"), "inject", "-f", "-", USUAL,
                                   "--controller-lease=leader", "--container=manager");
    return proc_run(&(struct proc_options){argv_join(argv, flags), .input = input});
}

static bool may(const char *account, const char *verb, const char *resource, const char *where)
{
    const char *user = textf("--as=system:serviceaccount:%s:%s", test_namespace(), account);
    return RUN("kubectl", "--cache-dir", cluster_file("cache"), "auth", "can-i", verb, resource,
               "-n", where, user)
               .status == 0;
}

/* Opening /dev/stdin would start a file again, and fails for a socket. */
Test(inject, reads_standard_input_from_where_it_stands)
{
    const char *file = temp_file("input", textf("[ a line for the shell\n%s", manifest()));
    expect_text(RUN_OK("bash", "-c", "{ read -r && \"$@\"; } <\"$0\"", file,
                       binary_path("shardfleet"), "inject", "-f", "-", USUAL,
                       "--controller-lease=leader", "--container=manager"),
                "sites-shard-0");
}

Test(inject, makes_shards_that_the_server_accepts_and_stops_the_original)
{
    const char *here = test_namespace(), *ring = unique_name("ring");
    apply_yaml("%s", manifest());
    struct run_result result = inject(
        manifest(), ARGV("--shards=2", "--standbys=1", "--ring", ring, "--ring-spec",
                         "{labelKey: example.com/shard, namespaceSelector: {matchLabels: {a: b}}}",
                         textf("--wrap-flag=--namespace=%s", here), "--webhook-account",
                         textf("%s/webhook", here)));
    api_delete_later(textf(SHARDRINGS "/%s", ring));
    apply_yaml("%s", expect_exit(0, result));
    expect_text(result.err, "the readinessProbe is dropped");

    REQUIRE(api_field_is(textf(CONFIGMAPS "/other", here), "/data/k", "on"));
    REQUIRE(api_field_is(textf(DEPLOYMENTS "/sites", here), "/spec/replicas", "0"));
    REQUIRE(api_field_is(textf(SHARDRINGS "/%s", ring), "/spec/resources/0/owns/0/resource",
                         "configmaps"));
    cr_assert_eq(api_count(DEPLOYMENTS, here), 3);
    sf_value shard = api_ok(api_get(DEPLOYMENTS "/sites-shard-1", here));
    expect_json(shard, "/spec/replicas", "2");
    expect_json(shard, "/spec/selector/matchLabels/shardfleet.io~1shard", "shard-1");
    expect_json(shard, POD "/terminationGracePeriodSeconds", "75");
    expect_json(shard, POD "/containers/0/command", "");
    expect_json(shard, MANAGER "/args", "[\"--leader-elect\"]");
    expect_json(shard, MANAGER "/livenessProbe/periodSeconds", "20");
    expect_json(shard, MANAGER "/readinessProbe/httpGet/port", "wrap-probes");
    const char *command = json_text(shard, MANAGER "/command");
    expect_text(command, "--shard-label-selector=example.com/shard=$(SHARDFLEET_SHARD)");
    expect_text(command, "--graceful-shutdown-timeout=60s");
    expect_text(command, "--metrics-bind-address=:19081");
    expect_text(command, "--controller-liveness-url=http://127.0.0.1:8081/live");
    expect_text(command, textf("--controller-lease=%s/leader", here));
    expect_text(command, "\"--\",\"/manager\"]");

    EVENTUALLY(may("sites", "patch", "configmaps", here));
    REQUIRE(!may("sites", "patch", "configmaps", "default"));
    EVENTUALLY(may("webhook", "delete", "leases", here));
}

Test(inject, makes_a_pool_that_the_webhook_may_scale)
{
    const char *here = test_namespace(), *ring = unique_name("ring");
    struct run_result result =
        inject(manifest(), ARGV("--pool", "--spares=2", "--ring", ring, "--ring-spec",
                                "namespaceSelector: {matchLabels: {a: b}}", "--webhook-account",
                                textf("%s/webhook", here)));
    api_delete_later(textf(SHARDRINGS "/%s", ring));
    apply_yaml("%s", expect_exit(0, result));

    sf_value pool = sf_at(api_ok(api_get(SHARDRINGS "/%s", ring)), "/spec/pool");
    expect_json(pool, "/shards", "3");
    expect_json(pool, "/spares", "2");
    expect_json(pool, "/scaleTargetRef/name", "sites-pool");
    cr_assert_eq(api_count(DEPLOYMENTS, here), 2);
    const char *path = textf(DEPLOYMENTS "/sites-pool", here);
    const char *command = api_field(path, MANAGER "/command");
    expect_text(command, "\"--pool\"");
    REQUIRE(!text_contains(command, "--shard-label-selector"));
    REQUIRE(api_field_is(path, "/spec/strategy/rollingUpdate/maxUnavailable", "0"));

    const char *webhook = textf("--as=system:serviceaccount:%s:webhook", here);
    const char *const *scale = ARGV("kubectl", "--cache-dir", cluster_file("cache"), webhook, "-n",
                                    here, "patch", "deployment", "--subresource=scale",
                                    "--type=merge", "--patch", jsonf("{'spec': {'replicas': 5}}"));
    EVENTUALLY(proc_run(&(struct proc_options){argv_join(scale, ARGV("sites-pool"))}).status == 0);
    expect_text(proc_run(&(struct proc_options){argv_join(scale, ARGV("sites"))}).err, "forbidden");
    apply_yaml("%s", result.out);
    REQUIRE(api_field_is(path, "/spec/replicas", "5"));
}

Test(inject, gives_a_runtime_config_a_pod_for_each_shard_and_spare)
{
    const char *config = temp_file("config.yaml", "apiVersion: pkg.crossplane.io/v1beta1\n"
                                                  "kind: DeploymentRuntimeConfig\n"
                                                  "metadata: {name: terraform}\n");
    const char *out =
        expect_exit(0, SHARDFLEET("inject", "-f", config, USUAL, "--pool",
                                  "--controller-lease=none", "-ojson", "--", "provider"));
    expect_text(out, "\"pool\":{\"shards\":3,\"spares\":1}");
    expect_json(json_of(strstr(out, "{\"apiVersion\":\"pkg.crossplane")),
                "/spec/deploymentTemplate/spec/replicas", "4");
}

Test(inject, takes_what_kubectl_get_prints)
{
    apply_yaml("%s", manifest());
    const char *list =
        textf("{kind: List, items: [%s]}", api_get(DEPLOYMENTS "/sites", test_namespace()).body);
    const char *sharded = expect_exit(0, inject(list, NULL));
    REQUIRE(!text_contains(sharded, "resourceVersion") && !text_contains(sharded, "managedFields"));
    RUN_OK("kubectl", "--cache-dir", cluster_file("cache"), "apply", "--dry-run=server", "-f",
           temp_file("sharded.yaml", sharded));
}

Test(inject, names_the_account_and_the_container_of_an_empty_runtime_config)
{
    const char *config = temp_file("config.yaml", "apiVersion: pkg.crossplane.io/v1beta1\n"
                                                  "kind: DeploymentRuntimeConfig\n"
                                                  "metadata: {name: terraform}\n");
    struct run_result result = SHARDFLEET("inject", "-f", config, USUAL, "--controller-lease=none",
                                          "-ojson", "--", "provider");
    expect_text(result.err, "stop it before you first apply this");
    expect_text(result.out, "\"name\":\"terraform\",\"namespace\":\"crossplane-system\"");
    sf_value made = json_of(strstr(expect_exit(0, result), "{\"apiVersion\":\"pkg.crossplane"));
    expect_json(made, "/spec/serviceAccountTemplate/metadata/name", "terraform");
    expect_json(made, "/spec/deploymentTemplate/spec/replicas", "3");
    expect_json(made, "/spec/deploymentTemplate" POD "/containers/0/name", "package-runtime");
    REFUSES(2, "leave out --standbys", "inject", "-f", config, USUAL, "--controller-lease=none",
            "--standbys=1", "--", "provider");
}

static struct run_result inject_with(const char *old, const char *replacement)
{
    struct run_result result = inject(text_replace(manifest(), old, replacement), NULL);
    expect_exit(0, result);
    return result;
}

Test(inject, keeps_the_time_that_the_controller_had_to_start)
{
    REQUIRE(!text_contains(inject(manifest(), NULL).out, "startup-timeout"));
    expect_text(inject_with("periodSeconds: 20", "initialDelaySeconds: 300").out,
                "--controller-startup-timeout=300s");
    expect_text(inject_with("readinessProbe: {",
                            "startupProbe: {initialDelaySeconds: 5, failureThreshold: 60, ")
                    .out,
                "--controller-startup-timeout=605s");
}

Test(inject, notes_what_keeps_the_shards_off_one_node)
{
    REQUIRE(!text_contains(inject(manifest(), NULL).err, "apart from the others"));
    const char *account = "serviceAccountName: sites";
    expect_text(inject_with(account, "hostNetwork: true").err, "has hostNetwork");
    expect_text(inject_with("containerPort: 19080", "hostPort: 80").err, "has a hostPort");
    expect_text(inject_with(account, "affinity: {podAntiAffinity: "
                                     "{requiredDuringSchedulingIgnoredDuringExecution: [{}]}}")
                    .err,
                "has a required podAntiAffinity");
}

/* Has the schema's type. The string is a protocol, and no namespace. */
static const char *sample_of(sf_value schema)
{
    if (json_is(schema, "/type", "string"))
        return "Native";
    if (json_is(schema, "/type", "integer"))
        return "1";
    return json_is(schema, "/type", "array") ? "[]" : "{}";
}

Test(inject, takes_the_fields_of_a_ring_and_no_others)
{
    expect_refusal(2, "a ring has no field \"shardPerTenant\"",
                   inject(manifest(), ARGV("--ring-spec=shardPerTenant: 1")));
    sf_value definition = api_ok(api_get(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/%s", "shardrings.shardfleet.io"));
    sf_value fields =
        sf_at(definition, "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties");
    const char *spec = "";
    SF_EACH (field, fields) {
        const char *name = json_text(field.key, "");
        if (!sf_string_is(field.key, "pool"))
            spec = textf("%s%s: %s\n", spec, name, sample_of(field.value));
    }
    expect_refusal(2, "spec.leaseNamespace must name",
                   inject(manifest(), ARGV("--ring-spec", spec)));
    expect_refusal(2, "shardsPerTenant must be a number, not \"2\"",
                   inject(manifest(), ARGV("--ring-spec=shardsPerTenant: '2'")));
    expect_refusal(2, "--pool sets the pool", inject(manifest(), ARGV("--ring-spec=pool: {}")));
}

static void refuses_edit(const char *why, const char *old, const char *replacement)
{
    expect_refusal(2, why, inject(text_replace(manifest(), old, replacement), NULL));
}

Test(inject, says_what_is_wrong)
{
    refuses_edit("give the image's entrypoint after --", "command: [/manager]", "tty: false");
    refuses_edit("would go round the proxy", "--leader-elect", "--kubeconfig=/k");
    refuses_edit("no container \"manager\"", "name: manager", "name: other");
    refuses_edit("has no Deployment", "kind: Deployment", "kind: DaemonSet");
    refuses_edit("belongs to a ProviderRevision", "name: sites,",
                 "name: sites, ownerReferences: [{kind: ProviderRevision}],");
    refuses_edit("give one with --namespace", ", namespace:", ", generateName:");
    expect_refusal(2, "name one with --deployment",
                   inject(textf("%s---\n%s", manifest(), manifest()), NULL));
    expect_refusal(2, "wrapped already",
                   inject(inject(manifest(), NULL).out, ARGV("--deployment=sites-shard-0")));
    expect_refusal(2, "unknown flag --qps", inject(manifest(), ARGV("--wrap-flag=--qps=1")));
    expect_refusal(2, "sets --ring itself", inject(manifest(), ARGV("--wrap-flag=--ring=x")));
    expect_refusal(2, "lacks its name or its tag", inject(manifest(), ARGV("--image=:1")));
    expect_refusal(2, "lacks its name or its tag", inject(manifest(), ARGV("--image=shardfleet:")));
    expect_refusal(2, "--spares needs --pool", inject(manifest(), ARGV("--spares=2")));
    expect_refusal(2, "in place of --standbys", inject(manifest(), ARGV("--pool", "--standbys=1")));
    expect_refusal(2, "lower-case plural", inject(manifest(), ARGV("--resource=Sites")));
    expect_refusal(2, "failoverAfter", inject(manifest(), ARGV("--ring-spec=failoverAfter: x")));
    REFUSES(2, "--controller-lease none", "inject", "-f", "-", USUAL);
}

Test(inject, the_copy_of_the_program_loads_nothing_from_elsewhere)
{
    const char *copy = temp_dir();
    EXITS(0, "copy-to", copy);
    EXITS(0, "copy-to", copy);
    const char *loader = textf("%s/ld.so", copy), *program = textf("%s/shardfleet", copy);
    const char *loaded = RUN_OK(loader, "--library-path", copy, "--list", program);
    cr_assert_eq(text_count(loaded, textf("=> %s/", copy)), text_count(loaded, "=>"), "%s", loaded);
    expect_text(RUN_OK(loader, "--library-path", copy, program, "version"), "shardfleet");
    expect_refusal(1, "a copy already",
                   RUN(loader, "--library-path", copy, program, "copy-to", copy));
    REFUSES(1, "No such file", "copy-to", textf("%s/missing", copy));
}
