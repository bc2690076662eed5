#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/claim.h"
#include "workspace/crossplane/takeover.h"
#include "workspace/digest.h"
#include "workspace/executor/lock_file.h"
#include "workspace/notices.h"
#include "workspace/pod/questions.h"
#include "workspace/run_steps.h"

#include <string.h>

enum {
    HANDOVER_WAIT_MS = 15 * 1000,
    HANDOVER_STEP_MS = 500,
    MAX_LOCK_SIZE = 64 * 1024, /* so that the manifest fits its Secret */
};

static sf_status blame_store(struct sf_workspace_run *run, sf_status status)
{
    const char *reason = status == SF_ECONFLICT ? "StateConflict" : "StateUnavailable";
    return sf_blame(run->failure, status == SF_EINVAL ? "StateDamaged" : reason, status);
}

sf_status sf_run_commit(struct sf_workspace_run *run)
{
    return blame_store(run, sf_store_commit(&run->store, &run->failure->err));
}

const char *sf_run_digest_of_work(struct sf_workspace_run *run)
{
    sf_value inputs = sf_doc_value(run->order.inputs->all);
    return sf_short_sha256(
        &run->arena,
        sf_arena_format(&run->arena, "%s %.*s", run->order.digest, (int)inputs.size, inputs.json),
        sizeof run->order.workdir->survived - 1);
}

const char *sf_run_salt(struct sf_workspace_run *run)
{
    if (!run->salt && run->store.head)
        run->salt = sf_arena_strdup(&run->arena, sf_uid(run->store.head));
    return run->salt;
}

/* ---- Opening ---- */

/* Without a ring nothing makes us wait for the last shard, which may be saving this moment. */
static sf_status open_when_quiet(struct sf_workspace_run *run)
{
    const struct sf_workspace_spec *spec = run->order.spec;
    struct sf_secrets secrets = {run->order.rc, spec->state_namespace, spec->state_name};
    sf_value known_hold = sf_get(run->order.workspace, "/status/held/run");
    for (int64_t give_up_ms = sf_now_ms() + HANDOVER_WAIT_MS;; sf_store_close(&run->store)) {
        if (sf_store_open(&run->store, &secrets, &run->failure->err) != SF_OK)
            return run->failure->err.code;
        const struct sf_run_record *last = &run->store.manifest.run;
        if (!last->id || last->cause || last->aside || sf_same(last->shard, run->record.shard) ||
            sf_string_is(known_hold, last->id) || sf_now_ms() >= give_up_ms ||
            !sf_sleep_ms(run->order.rc, HANDOVER_STEP_MS))
            return sf_store_read(&run->store, &run->failure->err);
    }
}

static const char *owner_name(struct sf_workspace_run *run)
{
    return sf_arena_format(&run->arena, "%s/%s", run->order.spec->namespace_name,
                           run->order.spec->state_name);
}

static sf_status check_owner(struct sf_workspace_run *run)
{
    const char *owner = run->store.manifest.owner;
    if (!owner || sf_same(owner, owner_name(run)))
        return SF_OK;
    return sf_refuse(
        run->failure, "StateTaken",
        "Secret %s is a copy of the state of the Workspace %s, and each would destroy "
        "the other's resources; delete the Secret or, if that Workspace is gone, remove "
        "its key manifest",
        run->store.head_name, owner);
}

static sf_status open_phases(struct sf_workspace_run *run)
{
    const struct sf_workspace_spec *spec = run->order.spec;
    struct sf_manifest *manifest = &run->store.manifest;
    const char *noticed = manifest->cut_off.id;
    struct sf_opening opening = {run->record.process, spec->generation, spec->resume,
                                 spec->continue_after_cut_off};
    run->phase = sf_phases_open(manifest, &opening);
    if (sf_run_commit(run) != SF_OK)
        return run->failure->err.code;
    if (manifest->cut_off.id && !sf_same(manifest->cut_off.id, noticed))
        sf_notice_given_up(run->order.rc, &manifest->cut_off);
    sf_notice_runs(run->order.rc, manifest);
    return SF_OK;
}

sf_status sf_run_open_state(struct sf_workspace_run *run)
{
    struct sf_failure *failure = run->failure;
    if (blame_store(run, open_when_quiet(run)) != SF_OK || check_owner(run) != SF_OK ||
        sf_binding_check_restored(run->order.spec, run->store.head != NULL, failure) != SF_OK ||
        open_phases(run) != SF_OK || sf_notice_states_aside(&run->store.secrets, failure) != SF_OK)
        return failure->err.code;
    sf_set_string(sf_edit_status(run->order.rc), "/atProvider/stateSecret", run->store.head_name);
    if (!*run->order.spec->namespace_name)
        sf_set_string(sf_edit_status(run->order.rc), "/atProvider/stateNamespace",
                      run->order.spec->state_namespace);
    sf_run_review_earlier(run);
    struct sf_binding in_status;
    sf_binding_read(&run->arena, sf_get(run->order.workspace, "/status/atProvider"), &in_status);
    run->history = sf_history_of(&run->store.manifest, &in_status);
    if (run->phase == SF_PHASE_SET_ASIDE)
        return sf_refuse_as_set_aside(&run->store.manifest, failure);
    if (run->phase == SF_PHASE_HELD)
        return sf_refuse_as_held(&run->store.manifest.run, run->order.spec->state_name, NULL,
                                 failure);
    return SF_OK;
}

/* ---- Recovering a state that was kept aside ---- */

static bool has_same_content(sf_value a, sf_value b)
{
    return sf_is_array(sf_at(a, "/resources")) &&
           sf_equal(sf_at(a, "/resources"), sf_at(b, "/resources"));
}

/* It may replace only what the backend held when it refused it. */
static sf_status put_in_place(struct sf_workspace_run *run, const struct sf_binding *found,
                              const struct sf_buf *aside)
{
    const struct sf_binding *known = &run->history.binding;
    if (aside->size == 0)
        return sf_refuse(run->failure, "Held", "that Secret is gone or damaged");
    if (has_same_content(sf_parse(aside->data, aside->size), run->state))
        return SF_OK;
    if (sf_same(found->backend, SF_BUILT_IN_BACKEND) || sf_binding_has_moved(known, found) ||
        !sf_same(known->lineage, found->lineage) || known->serial != found->serial)
        return sf_refuse(run->failure, "Held",
                         "the stored state has changed since, so compare them");
    if (sf_executor_push(run->executor, aside) != SF_OK)
        return run->failure->err.code;
    return sf_executor_pull(run->executor, &run->state);
}

static sf_status recover(struct sf_workspace_run *run, struct sf_binding *found)
{
    struct sf_manifest *manifest = &run->store.manifest;
    struct sf_failure *failure = run->failure;
    const char *id = manifest->run.aside;
    struct sf_buf aside = {0};
    sf_status status =
        blame_store(run, sf_store_read_aside(&run->store, id, &aside, &failure->err));
    if (status == SF_OK)
        status = put_in_place(run, found, &aside);
    sf_buf_free(&aside);
    if (status != SF_OK)
        return status;
    sf_event(run->order.rc, SF_EVENT_NORMAL, "StateRecovered",
             "the state of run %s is in its place now", manifest->run.id);
    sf_binding_identify(&run->arena, found, &run->history, run->state);
    manifest->binding = run->history.binding = *found;
    sf_phases_recovered(manifest);
    if (sf_run_commit(run) != SF_OK)
        return failure->err.code;
    run->phase = SF_PHASE_IDLE;
    sf_notice_runs(run->order.rc, manifest);
    sf_store_drop_aside(&run->store, id, &failure->err); /* or else it is reported, and harmless */
    return sf_notice_states_aside(&run->store.secrets, failure);
}

/* ---- Binding ---- */

static sf_status init(struct sf_workspace_run *run, struct sf_backend *backend)
{
    struct sf_manifest *manifest = &run->store.manifest;
    const char *request = run->order.spec->upgrade_providers;
    struct sf_initialised result;
    if (sf_executor_init(run->executor, &run->store.text, sf_manifest_lock_for(manifest, request),
                         &result) != SF_OK)
        return run->failure->err.code;
    *backend = result.backend;
    const char *lock = result.provider_lock;
    const char *changes = sf_lock_changes(&run->arena, manifest->provider_lock, lock);
    if (changes)
        sf_event(run->order.rc, SF_EVENT_NORMAL, "ProvidersChanged", "%s", changes);
    manifest->provider_lock =
        lock && strlen(lock) > MAX_LOCK_SIZE ? sf_lock_without_hashes(&run->arena, lock) : lock;
    manifest->upgraded_for = request;
    return SF_OK;
}

static sf_status check_left_state(struct sf_workspace_run *run, const struct sf_binding *found)
{
    if (!run->layout.left_state || found->lineage)
        return SF_OK;
    return sf_refuse(
        run->failure, "StateMissing",
        "the module comes with the state file %s, whose resources would be made again; "
        "put that state in %s, or remove the file from the repository",
        run->layout.left_state, sf_binding_describe(&run->arena, found, run->order.spec));
}

/* A neighbour may have saved its first state here just after we looked. */
static sf_status claim(struct sf_workspace_run *run, const struct sf_binding *found)
{
    const struct sf_run_order *order = &run->order;
    bool has_neighbours = false;
    if (order->courier ? sf_pod_ask_to_claim(run, found, &has_neighbours)
                       : sf_claim_state(order->rc, order->workspace, order->spec, &run->history,
                                        found, &has_neighbours, run->failure))
        return run->failure->err.code;
    if (!has_neighbours || found->lineage)
        return SF_OK;
    struct sf_binding now = *found;
    if (sf_executor_pull(run->executor, &run->state) != SF_OK)
        return run->failure->err.code;
    sf_binding_identify(&run->arena, &now, &run->history, run->state);
    return now.lineage
               ? sf_refuse(run->failure, "StateTaken", "another Workspace has just written to %s",
                           sf_binding_describe(&run->arena, found, order->spec))
               : SF_OK;
}

sf_status sf_run_bind_state(struct sf_workspace_run *run)
{
    const struct sf_workspace_spec *spec = run->order.spec;
    struct sf_failure *failure = run->failure;
    struct sf_backend backend;
    if (init(run, &backend) != SF_OK)
        return failure->err.code;
    struct sf_binding found =
        sf_binding_choose(&run->arena, &run->history, spec, &run->order.inputs->config, &backend);
    /* Looking must not leave a workspace behind in a backend that is then refused. */
    bool may_create = !spec->require_state && (!run->history.binding.lineage || spec->forget_state);
    if (sf_takeover_check_namesake(run->executor, spec, &run->history, &found, failure) != SF_OK ||
        sf_executor_use_workspace(run->executor, found.workspace, may_create, &run->state) != SF_OK)
        return failure->err.code;
    sf_binding_identify(&run->arena, &found, &run->history, run->state);
    if (run->phase == SF_PHASE_RECOVERING && recover(run, &found) != SF_OK)
        return failure->err.code;

    const char *notice;
    sf_status status = sf_binding_check(&run->arena, &run->history, &found, spec, &notice, failure);
    run->store.manifest.rolled_back_with = run->history.rolled_back_with;
    if (status == SF_OK)
        status = sf_binding_check_pushed(&run->arena, &run->history, &found, spec, &run->store.text,
                                         failure);
    if (status != SF_OK || check_left_state(run, &found) != SF_OK || claim(run, &found) != SF_OK)
        return failure->err.code;
    sf_takeover_record_name(run->order.rc, run->order.workspace, &found);
    sf_takeover_record_commit(run->order.rc, spec, run->layout.commit);
    if (notice)
        sf_event(run->order.rc, SF_EVENT_WARNING, "StateChanged", "%s", notice);
    run->store.manifest.binding = run->history.binding = found;
    run->store.manifest.owner = owner_name(run);

    return SF_OK;
}
