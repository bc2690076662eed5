/* shardfleet undrain: lets a drained shard take objects again. */
#include "base/json.h"
#include "cli/draining.h"
#include "cli/operator.h"
#include "cli/snapshot.h"

/* Having nothing to do is fine, unless that is because the name is mistyped. */
static sf_status check_shard(struct sf_task *task, const sf_object *ring, const char *shard)
{
    struct sf_snapshot snapshot;
    if (sf_snapshot_take(task->console, ring, false, &task->arena, &snapshot, &task->err) != SF_OK)
        return task->err.code;
    return sf_snapshot_require_shard(&snapshot, shard, &task->err);
}

static int act(struct sf_task *task)
{
    const char *ring = task->arguments.items[0];
    const char *shard = task->arguments.items[1];
    sf_objects rings;
    bool changed;
    if (sf_snapshot_rings(task->console, ring, &task->arena, &rings, &task->err) != SF_OK ||
        sf_set_draining(task->console, ring, shard, false, &changed, &task->err) != SF_OK ||
        (!changed && check_shard(task, rings.items[0], shard) != SF_OK))
        return SF_EXIT_FAILURE;

    if (task->json) {
        sf_doc *doc = sf_json_doc(&task->arena);
        sf_set_string(doc, "/ring", ring);
        sf_set_string(doc, "/shard", shard);
        sf_set_bool(doc, "/draining", false);
        sf_set_bool(doc, "/changed", changed);
        sf_task_add_json(task, doc);
    } else {
        sf_page_line(&task->page, SF_PLAIN, "%s %s.", shard,
                     changed ? "is no longer draining" : "was not draining");
    }
    return 0;
}

static int run(int argc, char **argv)
{
    struct sf_operation operation = {&sf_undrain_command, .least_arguments = 2, .most_arguments = 2,
                                     .act = act};
    return sf_operate(&operation, argc, argv);
}

const struct sf_command sf_undrain_command = {
    .name = "undrain",
    .arguments = "RING SHARD",
    .summary = "Let a drained shard take its share again",
    .flags = (const struct sf_flag *const[]){sf_output_flags, sf_cluster_flags, NULL},
    .run = run,
};
