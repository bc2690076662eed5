#include "release.h"

#include <stdlib.h>
#include <string.h>

#include "base/yaml.h"

#define CONTAINER "/spec/template/spec/containers/0"

static struct run_result helm(const char *const *arguments, const char *values)
{
    const char *home = temp_dir();
    return proc_run(&(struct proc_options){
        .argv = argv_join(ARGV("helm"), arguments),
        .env = ARGV(textf("HELM_CACHE_HOME=%s", home), textf("HELM_CONFIG_HOME=%s", home)),
        .input = values});
}

static void require_success(struct run_result result)
{
    if (result.status != 0)
        test_fail("helm: %s", result.err);
}

struct run_result try_render(const char *values)
{
    return helm(ARGV("template", "fleet", source_path("chart"), "--namespace=system",
                     "--include-crds", "--values=-"),
                values);
}

sf_value render(const char *values)
{
    struct run_result result = try_render(values);
    cr_assert_eq(result.status, 0, "%s", result.err);

    struct sf_yaml *yaml;
    struct sf_error error;
    REQUIRE(sf_yaml_parse("chart", result.out, strlen(result.out), &yaml, &error) == SF_OK);
    const char *items = "";
    for (size_t i = 0; i < sf_yaml_count(yaml); i++)
        items = textf("%s%s%s", items, i ? "," : "", json_text(sf_yaml_document(yaml, i), ""));
    sf_yaml_free(yaml);

    const char *array = textf("[%s]", items);
    return sf_parse(array, strlen(array));
}

sf_value find_object(sf_value objects, const char *kind, const char *name_suffix)
{
    SF_EACH (object, objects) {
        const char *name = textf("%s$", json_text(object.value, "/metadata/name"));
        if (json_is(object.value, "/kind", kind) && text_contains(name, textf("%s$", name_suffix)))
            return object.value;
    }
    return (sf_value){0};
}

struct run_result try_release_install(const char *values)
{
    static int webhook_port;
    if (!webhook_port) {
        webhook_port = free_port();
        api_delete_later(textf(SHARDRINGS "/%s", test_namespace()));
    }
    /* A control plane that other tests share has them already. */
    bool has_crds = api_get(SHARDRINGS).status == 200;
    return helm(ARGV("upgrade", has_crds ? "--skip-crds=true" : "--skip-crds=false", "--install",
                     test_namespace(), source_path("chart"), "--namespace", test_namespace(),
                     "--values=-", textf("--set=webhook.port=%d", webhook_port),
                     "--set=leaderElection.leaseDuration=8s,leaderElection.renewDeadline=6s",
                     "--set=leaderElection.retryPeriod=1s,ring.failoverAfter=1s"),
                values);
}

void release_install(const char *values)
{
    require_success(try_release_install(values));
}

void release_uninstall(void)
{
    /* No node would run the hook's Job. */
    require_success(helm(
        ARGV("uninstall", test_namespace(), "--namespace", test_namespace(), "--no-hooks"), NULL));
}

const char *release_object(const char *suffix)
{
    return textf("%s-shardfleet-%s", test_namespace(), suffix);
}

sf_value release_deployment(const char *workload)
{
    return api_ok(api_get("/apis/apps/v1/namespaces/%s/deployments/%s", test_namespace(),
                          release_object(workload)));
}

/* How the argument that listens on the named port must end: "=:8080". */
static const char *pod_address(sf_value container, const char *port_name)
{
    SF_EACH (port, sf_at(container, "/ports"))
        if (json_is(port.value, "/name", port_name))
            return textf("=:%s", json_text(port.value, "/containerPort"));
    test_fail("the container has no port named %s", port_name);
}

/* Points the argument that listens on a container's port at a local address. */
static void rebind(const char **arguments, const char *ending, const char *host, int port)
{
    for (size_t i = 0; arguments[i]; i++) {
        const char *at = strstr(arguments[i], ending);
        if (at && strcmp(at, ending) == 0) {
            arguments[i] = text_replace(arguments[i], ending, textf("=%s:%d", host, port));
            return;
        }
    }
    test_fail("no argument ends in %s", ending);
}

static void rebind_admission(const char **arguments, sf_value container)
{
    static bool service_is_served;
    sf_value service =
        api_ok(api_get(NAMESPACES "/%s/services/%s", test_namespace(), release_object("webhook")));
    const char *address = pod_address(container, json_text(service, "/spec/ports/0/targetPort"));
    if (service_is_served)
        rebind(arguments, address, "127.0.0.1", free_port());
    else /* The local control plane's Service addresses are on loopback. */
        rebind(arguments, address, json_text(service, "/spec/clusterIP"),
               (int)sf_to_int(sf_at(service, "/spec/ports/0/port"), 0));
    service_is_served = true;
}

static void mount_config(const char **arguments, sf_value deployment)
{
    const char *name = json_text(deployment, "/spec/template/spec/volumes/0/configMap/name");
    const char *mount_point = json_text(deployment, CONTAINER "/volumeMounts/0/mountPath");
    const char *directory = temp_dir();
    SF_EACH (file, sf_at(api_ok(api_get(CONFIGMAPS "/%s", test_namespace(), name)), "/data"))
        file_write(textf("%s/%s", directory, json_text(file.key, "")), json_text(file.value, ""));
    for (size_t i = 0; arguments[i]; i++)
        arguments[i] = text_replace(arguments[i], mount_point, directory);
}

static const char *const *environment(sf_value deployment)
{
    const char *account = json_text(deployment, "/spec/template/spec/serviceAccountName");
    api_ok(api_get(NAMESPACES "/%s/serviceaccounts/%s", test_namespace(), account));
    const char *const *variables =
        ARGV(textf("KUBECONFIG=%s", service_account_kubeconfig(test_namespace(), account)));
    SF_EACH (variable, sf_at(deployment, CONTAINER "/env")) {
        const char *name = json_text(variable.value, "/name");
        const char *value =
            strcmp(name, "TMPDIR") == 0 ? temp_dir() : json_text(variable.value, "/value");
        variables = argv_join(variables, ARGV(textf("%s=%s", name, value)));
    }
    return argv_join(variables, NULL);
}

struct pod pod_start(const char *workload)
{
    sf_value deployment = release_deployment(workload);
    sf_value container = sf_at(deployment, CONTAINER);
    const char **arguments = test_alloc((sf_count(sf_at(container, "/args")) + 1) * sizeof(char *));
    size_t count = 0;
    SF_EACH (argument, sf_at(container, "/args"))
        arguments[count++] = json_text(argument.value, "");

    struct pod pod = {.metrics_port = free_port()};
    int probe_port = free_port();
    const char *probe_port_name = json_text(container, "/readinessProbe/httpGet/port");
    rebind(arguments, pod_address(container, "metrics"), "127.0.0.1", pod.metrics_port);
    rebind(arguments, pod_address(container, probe_port_name), "127.0.0.1", probe_port);
    if (strcmp(workload, "webhook") == 0)
        rebind_admission(arguments, container);
    else
        mount_config(arguments, deployment);

    pod.process = proc_start(
        &(struct proc_options){.name = workload,
                               .argv = argv_join(ARGV(binary_path("shardfleet")), arguments),
                               .env = environment(deployment)});
    const char *readiness = json_text(container, "/readinessProbe/httpGet/path");
    EVENTUALLY(!proc_running(pod.process) || local_get(probe_port, readiness).status == 200);
    REQUIRE(local_get(probe_port, json_text(container, "/livenessProbe/httpGet/path")).status ==
            200);
    return pod;
}

static bool is_live(const char *shard)
{
    SF_EACH (entry, sf_at(api_get(SHARDRINGS "/%s", test_namespace()).json, "/status/shards"))
        if (json_is(entry.value, "/name", shard))
            return json_is(entry.value, "/state", "Live");
    return false;
}

void await_live(const char *shard)
{
    EVENTUALLY(is_live(shard));
}

const char *shard_of(const char *path)
{
    return api_field(path, textf("/metadata/labels/shard.shardfleet.io~1%s", test_namespace()));
}

void assert_nothing_was_forbidden(void)
{
    const char *user = textf("\"username\":\"system:serviceaccount:%s:", test_namespace());
    char *rest = file_read(cluster_file("audit.log"));
    int requests = 0;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (!text_contains(line, user))
            continue;
        requests++;
        if (text_contains(line, "\"code\":403"))
            test_fail("forbidden: %s", line);
    }
    cr_assert_gt(requests, 0, "the audit log shows no request by the release");
}
