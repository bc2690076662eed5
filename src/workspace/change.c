#include "workspace/run.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"

enum {
    PLAN_HAS_CHANGES = 2 /* the exit status of plan -detailed-exitcode */
};

static sf_status prepare(struct sf_run *run)
{
    if (sf_run_read_provider_config(run) != SF_OK || sf_run_lay_out(run) != SF_OK)
        return run->err.code;
    return sf_run_init(run);
}

/* A module's own backend may still be locked by a run of ours that was cut off. Anybody else's
 * lock is respected. */
static bool break_own_stale_lock(struct sf_run *run)
{
    const char *host = sf_text(run->rc, sf_state_note(&run->state, "/cutOff/host"));
    const char *id = sf_arena_keep(
        &run->arena, host ? sf_diagnostics_lock_held_by(&run->diagnostics, host) : NULL, free);
    if (!id)
        return false;
    struct sf_command unlock = {.words = SF_WORDS("force-unlock", "-no-color", "-force", "--", id)};
    if (sf_run_tool(run, "StateUnavailable", &unlock) != SF_OK)
        return false;
    sf_event(run->rc, SF_EVENT_WARNING, "LockBroken",
             "removed the state lock that the run cut off on %s had left", host);
    return true;
}

/* A module's own backend may have got its first state just now. Ours is noted as it is saved. */
static void learn_lineage(struct sf_run *run)
{
    if (run->backend || run->killed || sf_run_expected_lineage(run))
        return;
    const char *reason = run->reason;
    struct sf_error err = run->err;
    sf_value state = {0};
    if (sf_run_pull_state(run, &state) == SF_OK && sf_is_string(sf_at(state, "/lineage")))
        sf_set_value(run->state.manifest, "/lineage", sf_at(state, "/lineage"));
    run->reason = reason;
    run->err = err;
    run->killed = false;
}

static sf_status change(struct sf_run *run, const char *operation, const char *arguments,
                        const char *reason)
{
    /* Before anything changes, the status must say that there is a state to look for. */
    if (sf_api_outcome(run->rc, sf_flush(run->rc), &run->err) != SF_OK)
        return sf_run_blame(run, "SetupFailed", run->err.code);
    if (sf_run_begin_change(run, operation) != SF_OK)
        return run->err.code;
    sf_log(run->rc, SF_LOG_INFO, "%s started", operation);
    struct sf_command command = {
        .words = SF_WORDS(operation, "-no-color", "-auto-approve"),
        .takes_variables = true,
        .user_arguments = arguments,
    };
    sf_status status = sf_run_tool(run, reason, &command);
    if (status == SF_ESERVER && break_own_stale_lock(run))
        status = sf_run_tool(run, reason, &command);
    learn_lineage(run);
    return sf_run_end_change(run) == SF_OK ? status : run->err.code;
}

sf_status sf_run_converge(struct sf_run *run)
{
    if (sf_run_open_state(run) != SF_OK || sf_run_check_size(run) != SF_OK || prepare(run) != SF_OK)
        return run->err.code;
    /* A plan writes nothing, so it takes no lock that it could leave behind. */
    struct sf_command plan = {
        .words = SF_WORDS("plan", "-no-color", "-detailed-exitcode", "-lock=false"),
        .takes_variables = true,
        .user_arguments = "planArgs",
    };
    sf_status status = sf_run_tool(run, "PlanFailed", &plan);
    bool has_changes = run->exit_code == PLAN_HAS_CHANGES;
    if ((status != SF_OK && !has_changes) || sf_run_keep_inputs(run) != SF_OK)
        return run->err.code;
    if (has_changes) {
        if (change(run, "apply", "applyArgs", "ApplyFailed") != SF_OK)
            return run->err.code;
        sf_event(run->rc, SF_EVENT_NORMAL, "Applied", "applied generation %lld",
                 (long long)sf_generation(run->workspace));
    }
    if (sf_run_publish_outputs(run) != SF_OK)
        return run->err.code;
    return sf_run_retire_notice(run);
}

static size_t count_resources(sf_value state)
{
    size_t count = 0;
    SF_EACH (resource, sf_at(state, "/resources")) {
        if (sf_string_is(sf_at(resource.value, "/mode"), "managed"))
            count += sf_count(sf_at(resource.value, "/instances"));
    }
    return count;
}

sf_status sf_run_destroy(struct sf_run *run)
{
    if (sf_run_open_state(run) != SF_OK)
        return run->err.code;
    bool has_had_state = run->state.text.size > 0 || sf_run_expected_lineage(run);
    /* One that never got as far as an apply can go, however broken its module is. */
    if (!has_had_state && !sf_to_bool(sf_state_note(&run->state, "/applied"), false))
        return SF_OK;
    if (prepare(run) != SF_OK)
        return run->err.code;
    bool has_state = sf_is_set(sf_state_note(&run->state, "/lineage"));
    if (!has_state && run->has_state_aside)
        return sf_run_fail(run, "StateMissing",
                           "the only state is the one kept aside; put it in the backend, or set "
                           "deletionPolicy to Orphan");
    if (!has_state && sf_is_set(sf_state_note(&run->state, "/cutOff")))
        return sf_run_fail(run, "StateMissing",
                           "the only apply was cut off before it saved any state; remove what it "
                           "created by hand, then set deletionPolicy to Orphan");

    sf_value state = {0};
    if (change(run, "destroy", "destroyArgs", "DestroyFailed") != SF_OK ||
        sf_run_pull_state(run, &state) != SF_OK)
        return run->err.code;
    /* The state is about to be removed, and -target makes a destroy succeed with a part undone. */
    if (count_resources(state) > 0)
        return sf_run_fail(run, "DestroyFailed",
                           "the state still holds resources (%zu); check destroyArgs, or set "
                           "deletionPolicy to Orphan",
                           count_resources(state));
    return SF_OK;
}
