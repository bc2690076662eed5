/* What the operator's commands share: their flags, --help, and how they end. */
#ifndef SF_CLI_OPERATOR_H
#define SF_CLI_OPERATOR_H

#include "cli/command.h"
#include "cli/console.h"
#include "cli/terminal.h"

#include <shardfleet/doc.h>

/* --output. */
extern const struct sf_flag sf_output_flags[];

/* One run of a command. */
struct sf_task {
    struct sf_strings arguments;
    bool json;        /* the output is for programs */
    bool yaml;        /* and that, as YAML */
    size_t documents; /* how many have been added */
    const struct sf_cluster_settings *cluster;
    struct sf_console *console; /* NULL for an offline command */
    struct sf_page page;        /* for stdout; printed when the command returns */
    struct sf_arena arena;
    struct sf_error err;
    void *settings;
};

struct sf_operation {
    const struct sf_command *command;
    size_t least_arguments;
    size_t most_arguments;
    bool offline;
    void *settings; /* what the command's own table of flags fills, if it has one */
    /* Returns the exit status. If it is not 0 and task->err is set, that is printed. */
    int (*act)(struct sf_task *task);
};

int sf_operate(const struct sf_operation *operation, int argc, char **argv);

/* Reads the arguments as KIND NAME or KIND/NAME. Returns false, with an error, if they are not. */
bool sf_task_names_object(struct sf_task *task, const char **kind, const char **name);

/* Adds the document to the page, as one line or as YAML. */
void sf_task_add_json(struct sf_task *task, sf_doc *doc);
/* Adds each object of an array, as YAML unless JSON was asked for. */
void sf_task_add_manifests(struct sf_task *task, sf_value objects);

#endif
