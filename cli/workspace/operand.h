/* The Workspace that a command is about, in whichever served API. */
#ifndef SF_CLI_WORKSPACE_OPERAND_H
#define SF_CLI_WORKSPACE_OPERAND_H

#include "cli/operator.h"
#include "workspace/recent_runs.h"
#include "workspace/state/secrets.h"

/* Its value is a time and the id of the newest run, by which `logs -f` knows to wait for the next.
 * To a shard it is an annotation like any other. */
#define SF_RUN_ANNOTATION "shardfleet.io/run"

/* What the flags of these commands fill. */
struct sf_operand_settings {
    const char *namespace_name;
    const char *state_namespace;
    bool follow, force;
};
#define SF_OPERAND_SETTING(field) offsetof(struct sf_operand_settings, field)

/* --namespace. */
extern const struct sf_flag sf_operand_flags[];
/* A command's tables of flags. `own` may be NULL. */
#define SF_OPERAND_TABLES(own)                                                                     \
    ((const struct sf_flag *const[]){sf_operand_flags, sf_output_flags, sf_cluster_flags, (own),   \
                                     NULL})

struct sf_operand {
    struct sf_task *task;
    const struct sf_operand_settings *settings;
    const struct sf_resource *resource;
    const char *namespace_name, *name, *title;
    const char *argument; /* the one after the name, or NULL */

    /* These last until the next sf_operand_read(). */
    struct sf_arena arena;
    const sf_object *object;
    sf_value status;
    const char *reason, *message; /* of Synced; "" if there is none */
    struct sf_recent_run newest;
};

/* Runs a command whose first argument names a Workspace. `act` fails with the task's error. */
int sf_operand_operate(const struct sf_command *command, size_t least_arguments,
                       size_t most_arguments, sf_status (*act)(struct sf_operand *operand),
                       int argc, char **argv);

sf_status sf_operand_read(struct sf_operand *operand);
/* The run that the argument names or, without one, the newest. */
sf_status sf_operand_find_run(struct sf_operand *operand, struct sf_recent_run *run);
/* Where its state and its logs are, until the next read. */
sf_status sf_operand_secrets(struct sf_operand *operand, struct sf_secrets *secrets);
/* A NULL `value` removes it. */
sf_status sf_operand_annotate(struct sf_operand *operand, const char *key, const char *value);

/* A document for -o json, which names the Workspace. It lasts until the next read. */
sf_doc *sf_operand_doc(struct sf_operand *operand);

#endif
