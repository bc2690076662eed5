#include "nodes.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>

static const char *cluster_directory(void)
{
    const char *directory = getenv("CLUSTER_DIR");
    if (!directory)
        test_fail("this test needs nodes; run it under scripts/cluster exec");
    return directory;
}

/* Held until the test's process ends. */
static void lock_cluster(int operation)
{
    static int fd;
    if (!fd)
        fd = open(textf("%s/tests.lock", cluster_directory()), O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(flock(fd, operation) == 0);
}

void cluster_share(void)
{
    lock_cluster(LOCK_SH);
}

void cluster_take(void)
{
    lock_cluster(LOCK_EX);
}

void image_load(const char *tag, const char *const *programs)
{
    const char *const *load =
        ARGV(source_path("scripts/cluster"), "load", cluster_directory(), tag);
    proc_output(&(struct proc_options){.argv = argv_join(load, programs)});
}

void follow_pods(const char *namespace)
{
    const char *logs =
        textf("%s/state/node?/log/pods/%s_*/*/*.log", cluster_directory(), namespace);
    const char *script =
        textf("declare -A seen; shopt -s nullglob; trap 'kill $(jobs -p); exit' TERM\n"
              "while sleep 0.5; do for log in %s; do\n"
              "  [[ ${seen[$log]} ]] || { seen[$log]=1; tail -v -n +1 -f $log & }\n"
              "done; done",
              logs);
    proc_start(&(struct proc_options){
        .argv = ARGV("bash", "-c", script), .name = namespace, .any_exit = true});
}

sf_value find_pod(const char *namespace, const char *selector)
{
    sf_value pods = api_ok(api_get(PODS "?labelSelector=%s", namespace, selector));
    SF_EACH (pod, sf_at(pods, "/items")) {
        if (!sf_is_set(sf_at(pod.value, "/metadata/deletionTimestamp")))
            return pod.value;
    }
    return (sf_value){0};
}
