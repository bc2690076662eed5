/* The controller: it starts runs (see run.h), and turns their outcome into conditions. */
#include "workspace/workspace.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "workspace/run.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

enum {
    DEFAULT_DRIFT_CHECK_MS = 10 * 60 * 1000,
    DEFAULT_TIMEOUT_MS = 20 * 60 * 1000,
    FIRST_RETRY_MS = 1000,
};
static const double DRIFT_CHECK_JITTER = 0.2;

struct sf_workspaces {
    struct sf_arena arena;
    struct sf_run_settings settings;
    int64_t drift_check_ms;
    int64_t timeout_ms;
};

/* ---- Reconciling ---- */

/* The definition refuses a duration that cannot be read. */
static int64_t duration_at(sf_reconcile *rc, const sf_object *workspace, const char *path,
                           int64_t fallback_ms)
{
    const char *text = sf_text(rc, sf_get(workspace, path));
    int64_t duration_ms = 0;
    return text && sf_duration_parse(text, &duration_ms, NULL) == SF_OK ? duration_ms : fallback_ms;
}

static sf_value condition(const sf_object *workspace, const char *type)
{
    SF_EACH (entry, sf_get(workspace, "/status/conditions")) {
        if (sf_string_is(sf_at(entry.value, "/type"), type))
            return entry.value;
    }
    return (sf_value){0};
}

static void sign_status(sf_reconcile *rc, const sf_object *workspace)
{
    sf_doc *status = sf_edit_status(rc);
    sf_set_string(status, "/shard", sf_shard(rc));
    sf_set_int(status, "/observedGeneration", sf_generation(workspace));
}

/* Says so in the status if it is. */
static bool honour_pause(sf_reconcile *rc, const sf_object *workspace)
{
    bool paused = sf_string_is(sf_annotation(workspace, "shardfleet.io/paused"), "true") ||
                  sf_string_is(sf_annotation(workspace, "crossplane.io/paused"), "true");
    if (paused) {
        sign_status(rc, workspace);
        sf_set_condition(rc, "Synced", false, "ReconcilePaused",
                         "nothing is applied or destroyed until the pause annotation is removed");
    }
    return paused;
}

static sf_result fail(sf_reconcile *rc, const char *reason, const char *message)
{
    sf_set_condition(rc, "Synced", false, reason, message);
    sf_event(rc, SF_EVENT_WARNING, reason, "%s", message);
    return sf_retry_because(rc, "%s", message);
}

/* On failure, `verdict` is set. */
static bool perform(const struct sf_workspaces *workspaces, sf_reconcile *rc,
                    const sf_object *workspace, sf_status (*steps)(struct sf_run *),
                    sf_result *verdict)
{
    struct sf_run run = {
        .settings = &workspaces->settings,
        .rc = rc,
        .workspace = workspace,
        .parameters = sf_get(workspace, "/spec/forProvider"),
        .timeout_ms = duration_at(rc, workspace, "/spec/timeout", workspaces->timeout_ms),
    };
    run.deadline_ms = sf_now_ms() + run.timeout_ms;
    bool succeeded = steps(&run) == SF_OK;
    if (!succeeded)
        *verdict =
            fail(rc, run.err.code == SF_ECANCELLED ? "Interrupted" : run.reason, run.err.message);
    sf_run_free(&run);
    return succeeded;
}

static sf_result reconcile(sf_reconcile *rc, const sf_object *workspace, void *user)
{
    const struct sf_workspaces *workspaces = user;
    if (honour_pause(rc, workspace))
        return sf_done();
    if (!sf_is_set(condition(workspace, "Ready")))
        sf_set_condition(rc, "Ready", false, "Creating", "");
    sf_set_string(sf_edit_status(rc), "/shard", sf_shard(rc));

    sf_result verdict;
    bool succeeded = perform(workspaces, rc, workspace, sf_run_converge, &verdict);
    sign_status(rc, workspace);
    if (!succeeded)
        return verdict;
    sf_set_condition(rc, "Ready", true, "Available", "");
    sf_set_condition(rc, "Synced", true, "ReconcileSuccess", "");
    int64_t interval_ms =
        duration_at(rc, workspace, "/spec/driftCheckInterval", workspaces->drift_check_ms);
    return sf_requeue_after_ms(sf_jitter_ms(interval_ms, DRIFT_CHECK_JITTER));
}

/* True for a Workspace in a namespace whose Secrets the shard has never been granted. Nothing was
 * done for it, and it could not be deleted otherwise. */
static bool never_had_access(sf_reconcile *rc, const sf_object *workspace)
{
    sf_objects found;
    return !sf_is_set(sf_get(workspace, "/status/atProvider")) &&
           sf_string_is(sf_member(condition(workspace, "Synced"), "reason"), "StateUnavailable") &&
           sf_secrets_list(rc, sf_name(workspace), "=head", &found, NULL) == SF_EFORBIDDEN;
}

static sf_result finalize(sf_reconcile *rc, const sf_object *workspace, void *user)
{
    const struct sf_workspaces *workspaces = user;
    if (honour_pause(rc, workspace))
        return sf_requeue_after_ms(workspaces->drift_check_ms);
    if (never_had_access(rc, workspace))
        return sf_done();
    sign_status(rc, workspace);
    sf_set_condition(rc, "Ready", false, "Deleting", "");

    bool orphan = sf_string_is(sf_get(workspace, "/spec/deletionPolicy"), "Orphan");
    if (!orphan && !sf_to_bool(sf_get(workspace, "/status/atProvider/destroyed"), false)) {
        sf_result verdict;
        if (!perform(workspaces, rc, workspace, sf_run_destroy, &verdict))
            return verdict;
        /* Recorded first, or a crash after the next step would leave the state "missing". */
        sf_set_bool(sf_edit_status(rc), "/atProvider/destroyed", true);
        if (sf_flush(rc) != SF_OK)
            return sf_retry(rc);
    }
    struct sf_error err;
    if (sf_state_let_go(rc, sf_name(workspace), !orphan, &err) != SF_OK)
        return fail(rc, "StateUnavailable", err.message);
    return sf_done();
}

/* ---- Setting up ---- */

static bool is_in_path(struct sf_arena *arena, const char *program)
{
    char *rest = sf_arena_strdup(arena, getenv("PATH"));
    for (const char *directory; (directory = strsep(&rest, ":"));)
        if (access(sf_arena_format(arena, "%s/%s", directory, program), X_OK) == 0)
            return true;
    return false;
}

static const char *choose_binary(struct sf_arena *arena, const char *given)
{
    if (sf_is_empty(given))
        return !is_in_path(arena, "tofu") && is_in_path(arena, "terraform") ? "terraform" : "tofu";
    if (given[0] == '/' || !strchr(given, '/'))
        return sf_arena_strdup(arena, given);
    /* Runs happen in other directories. */
    const char *here = sf_arena_keep(arena, getcwd(NULL, 0), free);
    return sf_arena_format(arena, "%s/%s", here ? here : ".", given);
}

static void inherit(struct sf_workspaces *workspaces, const char *name)
{
    struct sf_strings *env = &workspaces->settings.inherited_env;
    const char *value = getenv(name);
    if (value)
        SF_PUSH(env->items, env->count, sf_arena_format(&workspaces->arena, "%s=%s", name, value));
}

static void read_settings(struct sf_workspaces *workspaces,
                          const struct sf_workspace_options *options)
{
    struct sf_arena *arena = &workspaces->arena;
    struct sf_run_settings *settings = &workspaces->settings;
    settings->binary = choose_binary(arena, options->binary);
    inherit(workspaces, "PATH");
    for (size_t i = 0; i < options->pass_env_count; i++)
        inherit(workspaces, options->pass_env[i]);

    const char *temp = getenv("TMPDIR");
    settings->temp_directory = sf_arena_strdup(arena, sf_is_empty(temp) ? "/tmp" : temp);
    settings->workdirs = sf_workdirs_new(settings->temp_directory);
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    settings->host = sf_arena_strdup(arena, host);

    const sf_controller_options *tuning = &options->tuning;
    workspaces->drift_check_ms =
        tuning->resync_period_ms > 0 ? tuning->resync_period_ms : DEFAULT_DRIFT_CHECK_MS;
    workspaces->timeout_ms = tuning->timeout_ms > 0 ? tuning->timeout_ms : DEFAULT_TIMEOUT_MS;
}

struct sf_workspaces *sf_workspaces_add(sf_manager *manager,
                                        const struct sf_workspace_options *options)
{
    struct sf_workspaces *workspaces = SF_NEW(struct sf_workspaces);
    read_settings(workspaces, options);
    const sf_controller_options *tuning = &options->tuning;
    /* The timeout and the drift checks are ours to keep, since each Workspace may have its own. */
    sf_controller_options controller = {
        .size = sizeof controller,
        .name = tuning->name ? tuning->name : "workspace",
        .api_version = SF_WORKSPACE_API_VERSION,
        .resource = SF_WORKSPACE_RESOURCE,
        .reconcile = reconcile,
        .finalize = finalize,
        .finalizer = "shardfleet.io/workspace", /* whatever the controller is called */
        .user = workspaces,
        .concurrency = tuning->concurrency,
        .serial = tuning->serial,
        .singleton = tuning->singleton,
        .max_per_tenant = tuning->max_per_tenant,
        .spare_worker = true,
        .debounce_ms = tuning->debounce_ms,
        .debounce_max_ms = tuning->debounce_max_ms,
        .first_retry_ms = FIRST_RETRY_MS,
    };
    sf_controller_add(manager, &controller);
    return workspaces;
}

void sf_workspaces_free(struct sf_workspaces *workspaces)
{
    if (!workspaces)
        return;
    sf_workdirs_free(workspaces->settings.workdirs);
    free(workspaces->settings.inherited_env.items);
    sf_arena_clear(&workspaces->arena);
    free(workspaces);
}
