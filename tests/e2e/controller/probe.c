#include "probe.h"

#include <string.h>

struct probe probe_start(const char *controllers, const char *const *flags)
{
    int port = free_port();
    const char *address = textf("127.0.0.1:%d", port);
    const char *const *argv =
        ARGV(binary_path("tests/probe"), "--namespace", test_namespace(),
             "--leader-election-namespace", test_namespace(), "--metrics-bind-address", address,
             "--health-probe-bind-address", address);
    struct proc *proc = proc_start(&(struct proc_options){
        .argv = argv_join(argv, flags), .env = ARGV(textf("PROBE_CONTROLLERS=%s", controllers))});
    return (struct probe){proc, port};
}

struct probe probe_lead(const char *controllers, const char *const *flags)
{
    struct probe probe = probe_start(controllers, flags);
    EVENTUALLY(proc_logged(probe.proc, "msg=leading"));
    return probe;
}

int probe_events(struct probe probe, const char *event, const char *name)
{
    return proc_log_count(probe.proc, textf(" %s widget %s/%s ", event, test_namespace(), name));
}

int probe_peak(struct probe probe, const char *controller)
{
    const char *start = textf(" start %s ", controller);
    const char *end = textf(" end %s ", controller);
    int running = 0;
    int peak = 0;
    char *rest = textf("%s", proc_log(probe.proc));
    for (const char *line; (line = strsep(&rest, "\n"));) {
        running += text_contains(line, start) - text_contains(line, end);
        peak = running > peak ? running : peak;
    }
    return peak;
}

int probe_writes(struct probe probe)
{
    double patches = metric_value(probe.port, "rest_client_requests_total{method=\"PATCH\"}");
    return patches < 0 ? 0 : (int)patches;
}

const char *widget(const char *name, const char *spec)
{
    return create_widget(test_namespace(), name, NULL, text_replace(spec, "'", "\""));
}

void set_spec(const char *path, const char *spec)
{
    api_ok(api_merge_patch(path, jsonf("{'spec': %s}", text_replace(spec, "'", "\""))));
}

bool is_reconciled(const char *path)
{
    sf_value object = api_ok(api_get("%s", path));
    return sf_equal(sf_at(object, "/status/observedGeneration"),
                    sf_at(object, "/metadata/generation"));
}
