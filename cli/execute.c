/* shardfleet execute: what a run's pod runs. */
#include "base/text.h"
#include "cli/command.h"
#include "controller/detached.h"
#include "shard/replica/runtime.h"
#include "workspace/pod/runner.h"

#include <signal.h>
#include <stdlib.h>

static sf_status run_detached(struct sf_cluster *cluster, struct sf_strings words,
                              struct sf_error *err)
{
    struct sf_loop *loop = sf_loop_new();
    struct sf_kube *kube = sf_kube_new(loop, cluster, "shardfleet", NULL);
    sf_manager *manager = sf_manager_new("shardfleet");
    struct sf_pod_runner_options options = {.namespace_name = words.items[0],
                                            .state_name = words.items[1],
                                            .run_id = words.items[2],
                                            .set_object = sf_detached_set_object};
    struct sf_pod_runner *runner = sf_pod_runner_add(manager, &options);
    struct sf_detached_options detached = {.controller = sf_pod_runner_controller(runner),
                                           .kube = kube,
                                           .namespace_name = options.namespace_name,
                                           .name = options.state_name,
                                           .flushed = sf_pod_runner_report,
                                           .may_cancel = sf_pod_runner_interrupt,
                                           .user = runner};
    sf_status status = sf_detached_run(&detached, err);
    sf_pod_runner_free(runner);
    sf_manager_free(manager);
    sf_kube_free(kube);
    sf_loop_free(loop);
    return status;
}

static int run(int argc, char **argv)
{
    struct sf_cluster_settings settings = {0};
    const struct sf_flag_group groups[] = {{sf_cluster_flags, &settings}, {0}};
    const struct sf_usage usage = {"shardfleet execute", sf_execute_command.summary,
                                   sf_execute_command.arguments, 3, 3};
    struct sf_strings words = {0};
    int exit_status;
    sf_flags_reset(groups);
    if (sf_usage_parse(&usage, groups, argc, argv, &words, &exit_status)) {
        signal(SIGPIPE, SIG_IGN);
        struct sf_error err = {0};
        struct sf_cluster *cluster;
        if (sf_cluster_open(&settings, &cluster, &err) == SF_OK) {
            run_detached(cluster, words, &err);
            sf_cluster_free(cluster);
        }
        if (err.code != SF_OK)
            sf_print_error(usage.command, &err);
        exit_status = err.code == SF_OK ? EXIT_SUCCESS : SF_EXIT_FAILURE;
    }
    free((void *)words.items);
    sf_flags_free(groups);
    return exit_status;
}

const struct sf_command sf_execute_command = {
    .name = "execute",
    .arguments = "NAMESPACE WORKSPACE RUN",
    .summary = "Carry out one run of a Workspace, in the pod that a shard made for it",
    .flags = (const struct sf_flag *const[]){sf_cluster_flags, NULL},
    .run = run,
};
