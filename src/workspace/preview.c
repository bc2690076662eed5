#include "workspace/preview.h"

#include "base/clock.h"
#include "base/text.h"
#include "workspace/crossplane/takeover.h"
#include "workspace/executor/memory.h"
#include "workspace/settings.h"

#include <string.h>

enum {
    ADMISSION_STEP_MS = 100
};

static sf_status read_state(struct sf_preview *preview)
{
    struct sf_error *err = &preview->failure.err;
    struct sf_secrets secrets = {preview->rc, preview->spec.state_namespace,
                                 preview->spec.state_name, .only_reads = true};
    if (sf_store_open(&preview->store, &secrets, err) != SF_OK ||
        sf_store_read(&preview->store, err) != SF_OK)
        return sf_blame(&preview->failure,
                        err->code == SF_EINVAL ? "StateDamaged" : "StateUnavailable", err->code);
    struct sf_binding in_status;
    sf_value status = sf_workspace_status(&preview->arena, preview->workspace);
    sf_binding_read(&preview->arena, sf_at(status, "/atProvider"), &in_status);
    preview->history = sf_history_of(&preview->store.manifest, &in_status);
    return sf_binding_check_restored(&preview->spec, preview->store.head != NULL,
                                     &preview->failure);
}

sf_status sf_preview_read(struct sf_preview *preview)
{
    sf_run_settings_read_spec(preview->settings, preview->rc, &preview->arena, preview->workspace,
                              &preview->spec);
    if (sf_inputs_read(preview->rc, &preview->spec, &preview->inputs, &preview->failure) != SF_OK)
        return preview->failure.err.code;
    return read_state(preview);
}

/* ---- Planning ---- */

static void on_measured(int64_t peak_bytes, void *user)
{
    struct sf_preview *preview = user;
    sf_ticket_measure(preview->settings->admission, &preview->ticket, peak_bytes, false);
}

static bool is_cancelled(void *user)
{
    return ((struct sf_preview *)user)->is_cancelled;
}

static sf_status lay_out(struct sf_preview *preview)
{
    struct sf_workspace_spec *spec = &preview->spec;
    preview->workdir = sf_workdir_acquire(preview->settings->executor.workdirs, spec->uid);
    preview->executor = sf_executor_new(&(struct sf_executor_setup){
        .settings = &preview->settings->executor,
        .spec = spec,
        .inputs = &preview->inputs,
        .workdir = preview->workdir,
        .rc = preview->rc,
        .timeout_ms = spec->timeout_ms ? spec->timeout_ms : preview->timeout_ms,
        .failure = &preview->failure,
        .measured = on_measured,
        .user = preview,
        .is_cancelled = is_cancelled});
    sf_status status = sf_executor_lay_out(preview->executor, &preview->layout);
    if (status != SF_OK || !preview->layout.in_cluster_namespace)
        return status;
    struct sf_strings given = spec->init_args, more = preview->outside_pod;
    spec->init_args.items =
        sf_arena_alloc(&preview->arena, given.count + more.count, sizeof(char *));
    for (size_t i = 0; i < given.count; i++)
        spec->init_args.items[i] = given.items[i];
    for (size_t i = 0; i < more.count; i++)
        spec->init_args.items[spec->init_args.count++] =
            sf_arena_format(&preview->arena, "-backend-config=%s", more.items[i]);
    return SF_OK;
}

static sf_status init(struct sf_preview *preview, struct sf_initialised *result)
{
    const char *lock =
        sf_manifest_lock_for(&preview->store.manifest, preview->spec.upgrade_providers);
    return sf_executor_init(preview->executor, &preview->store.text, lock, result);
}

static sf_status find_state(struct sf_preview *preview, sf_value *state)
{
    const struct sf_workspace_spec *spec = &preview->spec;
    struct sf_history *history = &preview->history;
    struct sf_binding *found = &preview->found;
    struct sf_failure *failure = &preview->failure;
    struct sf_initialised result;
    if (init(preview, &result) != SF_OK)
        return failure->err.code;
    *found =
        sf_binding_choose(&preview->arena, history, spec, &preview->inputs.config, &result.backend);
    if (sf_takeover_check_namesake(preview->executor, spec, history, found, failure) != SF_OK ||
        sf_executor_use_workspace(preview->executor, found->workspace, false, state) != SF_OK)
        return failure->err.code;
    sf_binding_identify(&preview->arena, found, history, *state);
    const char *notice;
    if (sf_binding_check(&preview->arena, history, found, spec, &notice, failure) != SF_OK)
        return failure->err.code;
    return sf_binding_check_pushed(&preview->arena, history, found, spec, &preview->store.text,
                                   failure);
}

/* A run would make the tool's workspace in the backend. This plans with no backend instead. */
static sf_status start_from_nothing(struct sf_preview *preview)
{
    struct sf_initialised result;
    preview->inputs.config.backend_file = NULL;
    preview->spec.init_args.count = 0;
    sf_status status = sf_executor_drop_backend(preview->executor);
    return status == SF_OK ? init(preview, &result) : status;
}

static sf_status plan(struct sf_preview *preview)
{
    sf_value state = {0};
    if (lay_out(preview) != SF_OK || find_state(preview, &state) != SF_OK)
        return preview->failure.err.code;
    if (!sf_is_set(state) && !sf_same(preview->found.backend, SF_BUILT_IN_BACKEND) &&
        start_from_nothing(preview) != SF_OK)
        return preview->failure.err.code;
    if (sf_executor_plan(preview->executor, &preview->plan) != SF_OK)
        return preview->failure.err.code;
    preview->failure = (struct sf_failure){0}; /* the tool reports changes by failing */
    return SF_OK;
}

sf_status sf_preview_plan(struct sf_preview *preview)
{
    if (preview->spec.deleting && preview->spec.orphan)
        return SF_OK;
    struct sf_run_admission *admission = preview->settings->admission;
    preview->ticket = (struct sf_ticket){.tenant = preview->spec.namespace_name,
                                         .bytes = preview->store.manifest.peak_memory_bytes,
                                         .may_have_grown = true};
    sf_ticket_join(admission, &preview->ticket);
    while (!sf_ticket_admit(admission, &preview->ticket, sf_memory_of_self()))
        sf_sleep_ms(preview->rc, ADMISSION_STEP_MS);
    sf_status status = plan(preview);
    sf_ticket_leave(admission, &preview->ticket);
    return status;
}

void sf_preview_close(struct sf_preview *preview)
{
    sf_executor_free(preview->executor);
    if (preview->workdir) {
        int64_t now_ms = sf_now_ms();
        sf_workdir_release(preview->settings->executor.workdirs, preview->workdir, now_ms, now_ms);
    }
    sf_store_close(&preview->store);
    sf_inputs_free(&preview->inputs);
    sf_arena_clear(&preview->arena);
}
