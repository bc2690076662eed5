#include "cli/operator.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/yaml_writer.h"

#include <errno.h>
#include <string.h>

enum {
    MAX_TABLES = 4
};

enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_YAML,
};

const struct sf_flag sf_output_flags[] = {
    {"output", SF_FLAG_CHOICE, 0, .fallback = "text", .alias = "o",
     .choices = (const char *const[]){"text", "json", "yaml", NULL},
     .help = "Write for people or for programs."},
    {0},
};

bool sf_task_names_object(struct sf_task *task, const char **kind, const char **name)
{
    const char *const *words = task->arguments.items;
    char *first = sf_arena_strdup(&task->arena, words[0]);
    char *slash = strchr(first, '/');
    *kind = first;
    *name = slash ? slash + 1 : words[task->arguments.count - 1];
    if (slash)
        *slash = '\0';
    if (**kind && **name && task->arguments.count == (slash ? 1 : 2))
        return true;
    sf_fail(&task->err, SF_EINVAL,
            "\"%s\" is not RESOURCE/NAME or KIND NAME, as in workspaces/network", words[0]);
    return false;
}

void sf_task_add_json(struct sf_task *task, sf_doc *doc)
{
    if (task->yaml) {
        sf_buf_add_text(&task->page.text, task->documents++ ? "---\n" : "");
        sf_buf_add_block_yaml(&task->page.text, sf_doc_value(doc));
        return;
    }
    sf_buf_add_value(&task->page.text, sf_doc_value(doc));
    sf_page_end_line(&task->page);
}

void sf_task_add_manifests(struct sf_task *task, sf_value objects)
{
    task->yaml |= !task->json;
    SF_EACH (object, objects) {
        sf_doc *doc = sf_doc_from(object.value);
        sf_task_add_json(task, doc);
        sf_doc_free(doc);
    }
}

static int perform(const struct sf_operation *operation, const struct sf_cluster_settings *cluster,
                   struct sf_task *task)
{
    if (!operation->offline && sf_console_open(cluster, &task->console, &task->err) != SF_OK)
        return SF_EXIT_FAILURE;
    return operation->act(task);
}

int sf_operate(const struct sf_operation *operation, int argc, char **argv)
{
    struct sf_cluster_settings cluster = {0};
    enum format format = FORMAT_TEXT;
    struct sf_flag_group groups[MAX_TABLES + 1] = {0};
    for (size_t i = 0; i < MAX_TABLES && operation->command->flags[i]; i++) {
        groups[i] = (struct sf_flag_group){operation->command->flags[i], operation->settings};
        if (groups[i].flags == sf_output_flags)
            groups[i].settings = &format;
        else if (groups[i].flags == sf_cluster_flags)
            groups[i].settings = &cluster;
    }
    sf_flags_reset(groups);

    struct sf_task task = {
        .page = sf_page_for(stdout), .cluster = &cluster, .settings = operation->settings};
    const struct sf_command *command = operation->command;
    char *name = sf_format("shardfleet %s", command->name);
    const struct sf_usage usage = {name, command->summary, command->arguments,
                                   operation->least_arguments, operation->most_arguments};
    int status;
    if (sf_usage_parse(&usage, groups, argc, argv, &task.arguments, &status)) {
        task.json = format != FORMAT_TEXT;
        task.yaml = format == FORMAT_YAML;
        status = perform(operation, &cluster, &task);
    }

    sf_page_print(&task.page);
    if (status == 0 && ferror(stdout)) {
        sf_fail(&task.err, SF_ESYSTEM, "cannot write the output: %s", strerror(errno));
        status = SF_EXIT_FAILURE;
    }
    if (status != 0 && task.err.code != SF_OK)
        sf_print_error(usage.command, &task.err);
    sf_arena_clear(&task.arena);
    sf_console_close(task.console);
    free((void *)task.arguments.items);
    free(name);
    sf_flags_free(groups);
    return status;
}
