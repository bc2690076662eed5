#include "shard/replica/runtime.h"

#include "base/alloc.h"
#include "base/descriptors.h"
#include "base/http_server.h"
#include "base/metrics.h"
#include "base/text.h"

#include <signal.h>

#define CLUSTER(field) offsetof(struct sf_cluster_settings, field)
#define RUNTIME(field) offsetof(struct sf_runtime_settings, field)

const struct sf_flag sf_cluster_flags[] = {
    {"kubeconfig", SF_FLAG_STRING, CLUSTER(kubeconfig), "FILE",
     .help =
         "the kubeconfig; without it, $KUBECONFIG, the pod's service account or ~/.kube/config"},
    {"context", SF_FLAG_STRING, CLUSTER(context), "NAME",
     .help = "the kubeconfig's context; without it, the current one"},
    {"as", SF_FLAG_STRING, CLUSTER(as_user), "USER", .help = "act as this user"},
    {"as-group", SF_FLAG_STRINGS, CLUSTER(as_groups), "GROUP",
     .help = "with --as, be in this group"},
    {0},
};

sf_status sf_cluster_open(const struct sf_cluster_settings *settings, struct sf_cluster **cluster,
                          struct sf_error *err)
{
    sf_status status = sf_cluster_load(settings->kubeconfig, settings->context, cluster, err);
    if (status != SF_OK || (sf_is_empty(settings->as_user) && !settings->as_groups.count))
        return status;
    status = sf_cluster_impersonate(*cluster, settings->as_user, settings->as_groups.items,
                                    settings->as_groups.count, err);
    if (status != SF_OK) {
        sf_cluster_free(*cluster);
        *cluster = NULL;
    }
    return status;
}

const struct sf_flag sf_runtime_flags[] = {
    {"log-level", SF_FLAG_CHOICE, RUNTIME(log_level), "LEVEL", "info", "the least severe to log",
     .choices = (const char *const[]){"debug", "info", "warn", "error", NULL}},
    {"log-format", SF_FLAG_CHOICE, RUNTIME(log_format), "FORMAT", "text", "logfmt or JSON lines",
     .choices = (const char *const[]){"text", "json", NULL}},
    {"metrics-bind-address", SF_FLAG_STRING, RUNTIME(metrics_address), "ADDRESS",
     .help = "serve /metrics here, as in :8080; off unless given"},
    {"health-probe-bind-address", SF_FLAG_STRING, RUNTIME(probe_address), "ADDRESS",
     .help = "serve /healthz and /readyz here; off unless given"},
    {"leader-election-namespace", SF_FLAG_STRING, RUNTIME(lease_namespace), "NAMESPACE",
     .help = "where its Lease is; without it, the pod's or the context's. A shard in a ring uses "
             "the ring's leaseNamespace"},
    {"leader-elect-lease-duration", SF_FLAG_DURATION, RUNTIME(lease_timing.duration_ms), "DURATION",
     "15s", "how long others wait for a silent leader"},
    {"leader-elect-renew-deadline", SF_FLAG_DURATION, RUNTIME(lease_timing.renew_deadline_ms),
     "DURATION", "10s", "how long a leader works on without a renewal"},
    {"leader-elect-retry-period", SF_FLAG_DURATION, RUNTIME(lease_timing.retry_period_ms),
     "DURATION", "2s", "how often a leader renews"},
    {0},
};

sf_status sf_runtime_check(const struct sf_runtime_settings *settings, struct sf_error *err)
{
    if (!sf_is_empty(settings->lease_namespace) && !sf_is_dns_label(settings->lease_namespace))
        return sf_fail(err, SF_EINVAL,
                       "--leader-election-namespace: \"%s\" cannot name a namespace",
                       settings->lease_namespace);
    return sf_lease_timing_check(&settings->lease_timing, err);
}

static void serve_metrics(void *user, struct sf_http_exchange *exchange)
{
    (void)user;
    if (!sf_same(exchange->path, "/metrics")) {
        sf_http_respond_text(exchange, 404, "not found\n");
        return;
    }
    struct sf_buf text = {0};
    sf_metrics_render(&text);
    sf_http_respond(exchange, 200, "text/plain; version=0.0.4; charset=utf-8", text.data,
                    text.size);
    sf_buf_free(&text);
}

static void serve_probes(void *user, struct sf_http_exchange *exchange)
{
    const struct sf_runtime *runtime = user;
    if (sf_same(exchange->path, "/healthz")) {
        const char *reason = runtime->why_unhealthy ? runtime->why_unhealthy(runtime->user) : NULL;
        sf_http_respond_text(exchange, reason ? 503 : 200, reason ? reason : "ok");
    } else if (sf_same(exchange->path, "/readyz")) {
        const char *reason =
            runtime->why_unready ? runtime->why_unready(runtime->user) : "starting";
        sf_http_respond_text(exchange, reason ? 503 : 200, reason ? reason : "ok");
    } else {
        sf_http_respond_text(exchange, 404, "not found\n");
    }
}

static void serve_both(void *user, struct sf_http_exchange *exchange)
{
    if (sf_same(exchange->path, "/metrics"))
        serve_metrics(user, exchange);
    else
        serve_probes(user, exchange);
}

/* "0" turns a listener off, as it does in controller-runtime. */
static bool is_off(const char *address)
{
    return sf_is_empty(address) || sf_same(address, "0");
}

static sf_status listen_on(struct sf_runtime *runtime, size_t index, const char *flag,
                           const struct sf_http_server_options *options, struct sf_error *err)
{
    if (is_off(options->address))
        return SF_OK;
    if (sf_http_server_start(runtime->loop, options, &runtime->servers[index], err) != SF_OK)
        return sf_wrap(err, "%s", flag);
    SF_INFO("listening", "for", flag, "port",
            sf_decimal(sf_http_server_port(runtime->servers[index])).text);
    return SF_OK;
}

static sf_status start_servers(struct sf_runtime *runtime,
                               const struct sf_runtime_settings *settings, struct sf_error *err)
{
    bool shared = sf_same(settings->metrics_address, settings->probe_address);
    struct sf_http_server_options metrics = {.address = settings->metrics_address,
                                             .handle = shared ? serve_both : serve_metrics,
                                             .user = runtime};
    struct sf_http_server_options probes = {.address = shared ? NULL : settings->probe_address,
                                            .handle = serve_probes,
                                            .user = runtime};
    sf_status status = listen_on(runtime, 0, "--metrics-bind-address", &metrics, err);
    return status ? status : listen_on(runtime, 1, "--health-probe-bind-address", &probes, err);
}

sf_status sf_runtime_open(struct sf_runtime *runtime, const char *program,
                          const struct sf_cluster_settings *cluster,
                          const struct sf_runtime_settings *settings, struct sf_error *err)
{
    sf_log_configure(settings->log_level, settings->log_format);
    signal(SIGPIPE, SIG_IGN);
    sf_descriptors_raise_limit();
    runtime->loop = sf_loop_new();
    sf_status status = sf_cluster_open(cluster, &runtime->cluster, err);
    if (status == SF_OK)
        status = start_servers(runtime, settings, err);
    if (status != SF_OK)
        return status;
    runtime->lease_namespace = sf_is_empty(settings->lease_namespace)
                                   ? sf_cluster_namespace(runtime->cluster)
                                   : settings->lease_namespace;
    runtime->elections = sf_elections_start(runtime->loop, runtime->cluster, program);
    return SF_OK;
}

void sf_runtime_close(struct sf_runtime *runtime)
{
    for (size_t i = 0; i < SF_COUNT_OF(runtime->servers); i++)
        sf_http_server_free(runtime->servers[i]);
    sf_elections_free(runtime->elections);
    sf_loop_free(runtime->loop);
    if (runtime->cluster)
        sf_cluster_free(runtime->cluster);
    *runtime = (struct sf_runtime){0};
}
