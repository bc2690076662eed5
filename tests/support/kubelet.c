#include "support/kubelet.h"

#include "support/api.h"
#include "support/scratch.h"

#define PODS NAMESPACES "/%s/pods"

static const char *started_uids = "";
static struct proc_options last;
static struct proc *last_container;

const char *run_pod_path(const char *name)
{
    return textf(PODS "/tfrun-%s", test_namespace(), name);
}

void kubelet_restart_last_container(void)
{
    last_container = proc_start(&last);
}

static void start(sf_value pod)
{
    const char *const *argv = argv_join(ARGV(binary_path("shardfleet")), NULL);
    SF_EACH (argument, sf_at(pod, "/spec/containers/0/args"))
        argv = argv_join(argv, ARGV(json_text(argument.value, "")));
    last = (struct proc_options){.argv = argv,
                                 .env = argv_join(ARGV(textf("TMPDIR=%s", temp_dir())), NULL),
                                 .name = json_text(pod, "/metadata/name"),
                                 .any_exit = true};
    kubelet_restart_last_container();
}

void kubelet_start_pods(void)
{
    SF_EACH (pod, sf_at(api_ok(api_get(PODS, test_namespace())), "/items")) {
        const char *uid = json_text(pod.value, "/metadata/uid");
        if (text_contains(started_uids, uid))
            continue;
        started_uids = textf("%s %s", started_uids, uid);
        start(pod.value);
    }
}

int kubelet_pods_started(void)
{
    return text_count(started_uids, " ");
}

struct proc *kubelet_last_container(void)
{
    return last_container;
}
