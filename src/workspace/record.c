/* What the state's manifest records of runs: which state is the Workspace's, that a change is under
 * way, and that one was cut off. */
#include "workspace/run.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

#include <inttypes.h>

#define FORGET_ANNOTATION "shardfleet.io/forget-state"

enum {
    HANDOVER_WAIT_MS = 15 * 1000,
    RETRY_MS = 1000,
};

static const char *note(struct sf_run *run, const char *path)
{
    const char *text = sf_json_string(&run->arena, sf_state_note(&run->state, path));
    return text ? text : "";
}

static const char *head_name(struct sf_run *run)
{
    return sf_arena_format(&run->arena, SF_STATE_PREFIX ".%s", sf_name(run->workspace));
}

static sf_status blame_state(struct sf_run *run, sf_status status)
{
    if (status == SF_EINVAL)
        return sf_run_blame(run, "StateDamaged", status);
    return sf_run_blame(run, status == SF_ECONFLICT ? "StateConflict" : "StateUnavailable", status);
}

static sf_status commit(struct sf_run *run)
{
    return blame_state(run, sf_state_commit(&run->state, false, &run->err));
}

/* ---- Notices: conditions that exist only while they are true ---- */

static void drop_condition(struct sf_run *run, const char *type)
{
    sf_doc *status = sf_edit_status(run->rc);
    sf_doc *others = sf_json_doc(&run->arena);
    SF_EACH (condition, sf_at(sf_doc_value(status), "/conditions")) {
        if (!sf_string_is(sf_at(condition.value, "/type"), type))
            sf_set_value(others, "/conditions/-", condition.value);
    }
    sf_set_value(status, "/conditions", sf_at(sf_doc_value(others), "/conditions"));
}

static const char *cut_off_message(struct sf_run *run)
{
    return sf_arena_format(&run->arena,
                           "the %s that began at %s on %s was cut off before it could save; look "
                           "for resources that it left and the state does not know",
                           note(run, "/cutOff/operation"), note(run, "/cutOff/startedAt"),
                           note(run, "/cutOff/host"));
}

static void report_cut_off(struct sf_run *run)
{
    if (sf_is_set(sf_state_note(&run->state, "/cutOff")))
        sf_set_condition(run->rc, "RunCutOff", true, "NotSaved", cut_off_message(run));
    else
        drop_condition(run, "RunCutOff");
}

/* Whoever lost a race has often lost the right to write the status too, so every run looks. */
static sf_status report_conflicts(struct sf_run *run)
{
    sf_objects aside = {0};
    if (sf_secrets_list(run->rc, run->state.workspace, "=aside", &aside, &run->err) != SF_OK)
        return sf_run_blame(run, "StateUnavailable", run->err.code);
    run->has_state_aside = aside.count > 0;
    if (aside.count == 0) {
        drop_condition(run, "StateConflict");
        return SF_OK;
    }
    const char *message = sf_arena_format(&run->arena,
                                          "a state that could not be saved in its place is kept "
                                          "aside in Secret %s (%zu in all); compare it with the "
                                          "state, then delete it",
                                          sf_name(aside.items[0]), aside.count);
    sf_set_condition(run->rc, "StateConflict", true, "KeptAside", message);
    return SF_OK;
}

sf_status sf_run_retire_notice(struct sf_run *run)
{
    sf_value noticed = sf_state_note(&run->state, "/cutOff/generation");
    if (!sf_is_set(noticed) || sf_to_int(noticed, 0) == sf_generation(run->workspace))
        return SF_OK;
    sf_set_value(run->state.manifest, "/cutOff", (sf_value){0});
    report_cut_off(run);
    return commit(run);
}

/* ---- Opening ---- */

/* Without a ring nothing makes us wait for the last shard, which may be saving this moment. */
static sf_status open_when_quiet(struct sf_run *run)
{
    int64_t give_up_ms = sf_now_ms() + HANDOVER_WAIT_MS;
    for (;;) {
        if (sf_state_open(&run->state, run->rc, sf_name(run->workspace), &run->err) != SF_OK)
            return blame_state(run, run->err.code);
        sf_value shard = sf_state_note(&run->state, "/run/shard");
        if (!sf_is_set(shard) || sf_string_is(shard, sf_shard(run->rc)) ||
            sf_now_ms() >= give_up_ms || !sf_sleep_ms(run->rc, RETRY_MS))
            return SF_OK;
        sf_state_close(&run->state);
    }
}

static sf_status take_over(struct sf_run *run)
{
    sf_doc *manifest = run->state.manifest;
    sf_value unfinished = sf_json_clone(sf_state_note(&run->state, "/run"));
    sf_set_value(manifest, "/cutOff", unfinished);
    sf_json_free(&unfinished);
    sf_set_int(manifest, "/cutOff/generation", sf_generation(run->workspace));
    sf_set_value(manifest, "/run", (sf_value){0});
    if (commit(run) != SF_OK)
        return run->err.code;
    sf_event(run->rc, SF_EVENT_WARNING, "RunCutOff", "%s", cut_off_message(run));
    return SF_OK;
}

sf_status sf_run_open_state(struct sf_run *run)
{
    if (open_when_quiet(run) != SF_OK)
        return run->err.code;
    sf_set_string(sf_edit_status(run->rc), "/atProvider/stateSecret", head_name(run));
    if (sf_is_set(sf_state_note(&run->state, "/run")) && take_over(run) != SF_OK)
        return run->err.code;
    report_cut_off(run);
    return report_conflicts(run);
}

/* ---- Lineage ---- */

const char *sf_run_expected_lineage(struct sf_run *run)
{
    const char *lineage = note(run, "/lineage");
    if (sf_is_empty(lineage))
        lineage = sf_text(run->rc, sf_get(run->workspace, "/status/atProvider/lineage"));
    if (sf_is_empty(lineage) ||
        sf_string_is(sf_annotation(run->workspace, FORGET_ANNOTATION), lineage))
        return NULL;
    return lineage;
}

sf_status sf_run_check_lineage(struct sf_run *run, const char *lineage)
{
    const char *expected = sf_run_expected_lineage(run);
    if (expected && !sf_same(expected, lineage)) {
        const char *place = run->backend ? sf_arena_format(&run->arena, "Secret %s", head_name(run))
                                         : "the module's backend";
        return sf_run_fail(run, "StateMissing",
                           "%s %s; put this Workspace's state there, or give its resources up with "
                           "the annotation " FORGET_ANNOTATION "=%s",
                           place, lineage ? "holds another state" : "holds no state", expected);
    }
    if (!lineage)
        return SF_OK;
    sf_set_string(sf_edit_status(run->rc), "/atProvider/lineage", lineage);
    if (sf_same(lineage, note(run, "/lineage")))
        return SF_OK;
    sf_set_string(run->state.manifest, "/lineage", lineage);
    return commit(run);
}

/* ---- Changing ---- */

sf_status sf_run_begin_change(struct sf_run *run, const char *operation)
{
    sf_doc *manifest = run->state.manifest;
    sf_set_bool(manifest, "/applied", true);
    sf_set_string(manifest, "/run/operation", operation);
    sf_set_string(manifest, "/run/startedAt", sf_timestamp(sf_wall_us()).text);
    sf_set_string(manifest, "/run/host", run->settings->host);
    sf_set_string(manifest, "/run/shard", sf_shard(run->rc));
    return commit(run);
}

/* The last resort: a file that outlives the run, and this process. */
static sf_status leave_on_disk(struct sf_run *run, const struct sf_buf *text, const char *cause)
{
    const char *path = sf_arena_format(&run->arena, "%s/unsaved.%s.%s.%" PRId64 ".tfstate",
                                       run->settings->temp_directory, sf_namespace(run->workspace),
                                       sf_name(run->workspace), sf_wall_us());
    struct sf_error err;
    if (sf_file_write(path, text->data, text->size, &err) != SF_OK)
        sf_run_fail(run, "StateNotSaved", "the state is lost: %s; %s", cause, err.message);
    else
        sf_run_fail(run, "StateNotSaved", "the state could not be saved, and is in %s on %s: %s",
                    path, run->settings->host, cause);
    sf_log(run->rc, SF_LOG_ERROR, "%s", run->err.message);
    return run->err.code;
}

/* The run stays marked as under way, so the next reports it as cut off. */
static sf_status give_up_on_size(struct sf_run *run, const struct sf_buf *text, const char *cause)
{
    sf_set_int(run->state.manifest, "/run/tooLargeAt", sf_generation(run->workspace));
    struct sf_error err;
    if (sf_state_commit(&run->state, true, &err) != SF_OK)
        sf_log(run->rc, SF_LOG_WARN, "%s", err.message);
    return leave_on_disk(run, text, cause);
}

sf_status sf_run_check_size(struct sf_run *run)
{
    sf_value generation = sf_state_note(&run->state, "/cutOff/tooLargeAt");
    if (sf_to_int(generation, -1) != sf_generation(run->workspace))
        return SF_OK;
    return sf_run_fail(run, "StateNotSaved",
                       "the state grew past %d MiB, and is in a file unsaved.*.tfstate on %s; move "
                       "it to a backend of the module's own, and then change the spec",
                       SF_STATE_MAX_SIZE >> 20, note(run, "/cutOff/host"));
}

/* The state exists only in our memory, so it is worth a worker for as long again as the run. */
static sf_status save_persistently(struct sf_run *run, const struct sf_buf *text)
{
    int64_t give_up_ms = sf_now_ms() + run->timeout_ms;
    for (unsigned failures = 0;; failures++) {
        struct sf_error err;
        sf_status status = sf_state_save(&run->state, text->data, text->size, &err);
        if (status == SF_OK)
            return SF_OK;
        if (status == SF_ECONFLICT) {
            report_conflicts(run);
            sf_log(run->rc, SF_LOG_ERROR, "%s", err.message);
            return sf_run_fail(run, "StateConflict", "%s", err.message);
        }
        if (text->size > SF_STATE_MAX_SIZE)
            return give_up_on_size(run, text, err.message);
        if (failures == 0) {
            sf_set_condition(run->rc, "Synced", false, "StateNotSaved", err.message);
            sf_flush(run->rc);
        }
        if (sf_now_ms() >= give_up_ms ||
            !sf_sleep_ms(run->rc, sf_backoff_ms(RETRY_MS, 30 * RETRY_MS, failures)))
            return leave_on_disk(run, text, err.message);
    }
}

/* A tool that cannot save leaves its last state in a file. */
static sf_status rescue(struct sf_run *run)
{
    const char *path = sf_arena_format(&run->arena, "%s/errored.tfstate", run->module_directory);
    struct sf_buf *left = sf_run_buffer(run);
    if (sf_file_read(path, SIZE_MAX, left, NULL) != SF_OK ||
        !sf_is_object(sf_parse(sf_buf_text(left), left->size)))
        sf_buf_truncate(left, 0);
    if (run->backend && left->size == 0)
        left = sf_backend_unsaved(run->backend);
    if (left->size == 0)
        return SF_OK;
    if (run->backend)
        return save_persistently(run, left);

    struct sf_error err;
    if (sf_state_keep_aside(&run->state, left->data, left->size, &err) != SF_OK)
        return leave_on_disk(run, left, err.message);
    report_conflicts(run);
    return SF_OK;
}

sf_status sf_run_end_change(struct sf_run *run)
{
    if (rescue(run) != SF_OK)
        return run->err.code;
    sf_value lineage = sf_state_note(&run->state, "/lineage");
    if (sf_is_set(lineage))
        sf_set_value(sf_edit_status(run->rc), "/atProvider/lineage", lineage);
    /* A tool that was killed had no chance to save: leave the mark for the next run to find. */
    if (run->killed)
        return SF_OK;
    sf_set_value(run->state.manifest, "/run", (sf_value){0});
    struct sf_error err;
    sf_status status = sf_state_commit(&run->state, true, &err);
    if (status != SF_OK)
        run->err = err;
    return blame_state(run, status);
}
