/* shardfleet workspace state pull and push: the state that a shard keeps in Secrets. They use the
 * shard's own store, so a state in parts is read whole and replaced atomically. */
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/workspace/operand.h"
#include "workspace/state/binding.h"
#include "workspace/state/store.h"

#include <inttypes.h>
#include <string.h>

#define STATE_NAMESPACE_FLAG                                                                       \
    {                                                                                              \
        "state-namespace", SF_FLAG_STRING, SF_OPERAND_SETTING(state_namespace), "NAMESPACE",       \
            .help =                                                                                \
                "The shards' stateNamespace, for a cluster-scoped Workspace that has never run."   \
    }

static const struct sf_flag pull_flags[] = {STATE_NAMESPACE_FLAG, {0}};
static const struct sf_flag push_flags[] = {
    {"force", SF_FLAG_BOOL, SF_OPERAND_SETTING(force),
     .help = "Replace a state that is newer, damaged or of another lineage."},
    STATE_NAMESPACE_FLAG,
    {0},
};

enum {
    READ_TRIES = 3
};

/* Close the store whatever the outcome. */
static sf_status open_store(struct sf_operand *operand, struct sf_store *store,
                            struct sf_history *history)
{
    struct sf_secrets secrets;
    sf_status status = sf_operand_secrets(operand, &secrets);
    if (status != SF_OK)
        return status;
    secrets.only_reads = true;
    status = sf_store_open(store, &secrets, &operand->task->err);
    struct sf_binding in_status;
    sf_binding_read(&operand->arena, sf_at(operand->status, "/atProvider"), &in_status);
    *history = sf_history_of(&store->manifest, &in_status);
    return status;
}

static bool has_own_backend(const struct sf_history *history)
{
    return history->binding.backend && !sf_same(history->binding.backend, SF_BUILT_IN_BACKEND);
}

static sf_status refuse_own_backend(struct sf_operand *operand, const struct sf_history *history,
                                    const char *remedy)
{
    return sf_fail(&operand->task->err, SF_EINVAL,
                   "the state of %s is in workspace %s of its own %s backend; %s", operand->title,
                   history->binding.workspace ? history->binding.workspace : SF_DEFAULT_WORKSPACE,
                   history->binding.backend, remedy);
}

/* ---- Pulling ---- */

static sf_status pull_from(struct sf_operand *operand, struct sf_store *store)
{
    struct sf_task *task = operand->task;
    struct sf_history history;
    if (open_store(operand, store, &history) != SF_OK)
        return task->err.code;
    if (has_own_backend(&history))
        return refuse_own_backend(operand, &history, "read it there, with the tool's `state pull`");
    if (sf_store_read(store, &task->err) != SF_OK)
        return task->err.code;
    if (store->text.size == 0)
        return sf_fail(&task->err, SF_ENOTFOUND, "%s has no state yet", operand->title);
    if (task->yaml) {
        sf_doc *doc = sf_json_doc(&operand->arena);
        sf_set_value(doc, "", sf_parse(store->text.data, store->text.size));
        sf_task_add_json(task, doc);
    } else {
        sf_buf_add(&task->page.text, store->text.data, store->text.size);
    }
    return SF_OK;
}

/* Parts that a run replaces while they are read look damaged, so that is believed only later. */
static sf_status pull(struct sf_operand *operand)
{
    for (int tries = 1;; tries++) {
        struct sf_store store = {0};
        sf_status status = pull_from(operand, &store);
        bool may_have_moved = status == SF_EINVAL && store.manifest.run.id;
        sf_store_close(&store);
        if (!may_have_moved || tries == READ_TRIES)
            return status;
    }
}

/* ---- Pushing ---- */

struct push {
    struct sf_operand *operand;
    struct sf_buf text;
    struct sf_binding given;
    struct sf_store store;
    struct sf_history history;
    const char *consent; /* what the shard needs in order to go on with it, or NULL */
};

static sf_status read_given(struct push *push)
{
    struct sf_operand *operand = push->operand;
    struct sf_error *err = &operand->task->err;
    if (sf_file_read_argument(operand->argument, SF_STATE_MAX_SIZE, &push->text, err) != SF_OK)
        return err->code;
    sf_value state = sf_parse(sf_buf_text(&push->text), push->text.size);
    push->given.backend = SF_BUILT_IN_BACKEND;
    sf_binding_identify(&operand->arena, &push->given, &push->history, state);
    if (push->given.lineage && sf_is_number(sf_at(state, "/serial")))
        return SF_OK;
    return sf_fail(err, SF_EINVAL,
                   "%s is not a state file: that is JSON with a lineage and a serial",
                   sf_file_argument_name(operand->argument));
}

/* What would be lost, or NULL. `is_damaged` is of the state that is stored. */
static const char *find_loss(struct push *push, bool is_damaged)
{
    struct sf_arena *arena = &push->operand->arena;
    const struct sf_buf *text = &push->store.text;
    struct sf_binding stored = {.backend = SF_BUILT_IN_BACKEND};
    sf_binding_identify(arena, &stored, &push->history, sf_parse(sf_buf_text(text), text->size));
    if (is_damaged)
        return "the stored state is damaged";
    if (stored.lineage && !sf_same(stored.lineage, push->given.lineage))
        return sf_arena_format(arena, "the stored state has another lineage, %s", stored.lineage);
    if (stored.lineage && stored.serial >= push->given.serial &&
        !sf_same(text->data, push->text.data))
        return sf_arena_format(arena,
                               "the stored state has the serial %" PRId64 ", and this one %" PRId64,
                               stored.serial, push->given.serial);
    if (push->consent)
        return sf_arena_format(arena, "the Workspace last ran with the serial %" PRId64 " of %s",
                               push->history.binding.serial, push->history.binding.lineage);
    return NULL;
}

static sf_status check_push(struct push *push)
{
    struct sf_operand *operand = push->operand;
    struct sf_error *err = &operand->task->err;
    const char *run = push->store.manifest.run.id;
    if (run && !sf_string_is(sf_at(operand->status, "/held/run"), run))
        return sf_fail(err, SF_ECONFLICT,
                       "run %s has yet to save its state; wait for it, or cancel it", run);
    if (has_own_backend(&push->history) && !operand->settings->force)
        return refuse_own_backend(operand, &push->history,
                                  "push it there with the tool, or use --force if the module is "
                                  "about to lose that backend");
    sf_status status = sf_store_read(&push->store, err);
    if (status != SF_OK && status != SF_EINVAL)
        return status;
    push->consent = sf_binding_consent(&operand->arena, &push->history, &push->given);
    const char *loss = find_loss(push, status == SF_EINVAL);
    if (!loss || operand->settings->force)
        return SF_OK;
    return sf_fail(err, SF_ECONFLICT, "%s; push a later state, or give that one up with --force",
                   loss);
}

static void report(const struct push *push)
{
    struct sf_operand *operand = push->operand;
    sf_doc *doc = sf_operand_doc(operand);
    sf_set_string(doc, "/lineage", push->given.lineage);
    sf_set_int(doc, "/serial", push->given.serial);
    if (operand->task->json)
        sf_task_add_json(operand->task, doc);
    else
        sf_page_line(&operand->task->page, SF_PLAIN,
                     "The state of %s is now serial %" PRId64
                     " of %s. The next run starts from it.",
                     operand->title, push->given.serial, push->given.lineage);
}

/* The manifest keeps its record of the last state, so the next run tells of the change. */
static sf_status push_state(struct sf_operand *operand)
{
    struct push push = {operand};
    sf_status status = read_given(&push);
    if (status == SF_OK)
        status = open_store(operand, &push.store, &push.history);
    if (status == SF_OK)
        status = check_push(&push);
    if (status == SF_OK) {
        push.store.manifest.rolled_back_with = NULL;
        status = sf_store_save(&push.store, &push.text, &operand->task->err);
    }
    if (status == SF_OK && push.consent)
        status = sf_operand_annotate(operand, SF_FORGET_ANNOTATION, push.consent);
    if (status == SF_OK)
        report(&push);
    sf_store_close(&push.store);
    sf_buf_free(&push.text);
    return status;
}

static int run_pull(int argc, char **argv)
{
    return sf_operand_operate(&sf_workspace_pull_command, 1, 1, pull, argc, argv);
}

static int run_push(int argc, char **argv)
{
    return sf_operand_operate(&sf_workspace_push_command, 2, 2, push_state, argc, argv);
}

const struct sf_command sf_workspace_state_group = {
    .name = "workspace state",
    .summary = "Read or replace a Workspace's state",
};
const struct sf_command sf_workspace_pull_command = {
    "workspace state pull", "NAME", "Print the state", SF_OPERAND_TABLES(pull_flags), run_pull};
const struct sf_command sf_workspace_push_command = {
    "workspace state push", "NAME FILE", "Replace the state with a file, or with - for stdin",
    SF_OPERAND_TABLES(push_flags), run_push};
