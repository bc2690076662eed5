/* shardfleet version. */
#include "base/json.h"
#include "cli/operator.h"

static int act(struct sf_task *task)
{
    if (task->json) {
        sf_doc *doc = sf_json_doc(&task->arena);
        sf_set_string(doc, "/version", sf_version());
        sf_task_add_json(task, doc);
    } else {
        sf_page_line(&task->page, SF_PLAIN, "shardfleet %s", sf_version());
    }
    return 0;
}

static int run(int argc, char **argv)
{
    struct sf_operation operation = {&sf_version_command, .offline = true, .act = act};
    return sf_operate(&operation, argc, argv);
}

const struct sf_command sf_version_command = {
    .name = "version",
    .arguments = "",
    .summary = "Print the version",
    .flags = (const struct sf_flag *const[]){sf_output_flags, sf_cluster_flags, NULL},
    .run = run,
};
