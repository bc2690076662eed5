#include "workspace/pod/runner.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/executor/memory.h"
#include "workspace/pod/courier.h"
#include "workspace/pod/health.h"
#include "workspace/pod/template.h"
#include "workspace/settings.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_RACES = 5,
    SAVE_LOOK_MS = 250,
};

struct sf_pod_runner {
    struct sf_pod_runner_options options;
    sf_controller *controller;
    struct sf_courier *courier;
    struct sf_arena arena;
    struct sf_run_settings settings;
    bool has_settings;
    int64_t earlier_kills; /* for want of memory */
};

void sf_pod_runner_report(void *user, sf_value status, sf_value annotations, sf_value events)
{
    struct sf_courier *courier = ((struct sf_pod_runner *)user)->courier;
    SF_EACH (event, events)
        sf_courier_report(courier, "/events/-", event.value);
    sf_courier_report(courier, "/annotations", annotations);
    sf_courier_report(courier, "/status", status);
    /* The state may be removed next, and without this record it would then be missing. */
    if (sf_is_set(sf_at(status, "/atProvider/destroyed")))
        sf_courier_deliver(courier);
}

bool sf_pod_runner_interrupt(void *user)
{
    return sf_courier_interrupt(((struct sf_pod_runner *)user)->courier);
}

/* ---- Beginning ---- */

/* Afterwards the mailbox has a report if the run is this pod's, and an order too unless an earlier
 * container began it. */
static sf_status take_order(struct sf_pod_runner *runner, const struct sf_secrets *secrets,
                            struct sf_mailbox *mailbox, struct sf_error *err)
{
    for (int races = 0;; races++) {
        if (sf_mailbox_read(secrets, &runner->arena, mailbox, err) != SF_OK)
            return err->code;
        if (!sf_same(mailbox->ticket.run_id, runner->options.run_id))
            *mailbox = (struct sf_mailbox){0};
        if (!sf_is_set(mailbox->order))
            return SF_OK;
        if (mailbox->ticket.format != SF_MAILBOX_FORMAT)
            return sf_fail(err, SF_EINVAL, "this image has an older shardfleet than the shard");
        mailbox->report = SF_JSON("{\"edition\": 1}");
        sf_status status = sf_mailbox_report(secrets, mailbox, mailbox->report, err);
        if (status != SF_ECONFLICT || races == MAX_RACES)
            return status;
    }
}

/* The tool gets the pod's whole environment, which holds nothing that is not this run's. */
static void open_settings(struct sf_pod_runner *runner, sf_value order)
{
    struct sf_arena *arena = &runner->arena;
    struct sf_strings names = {0};
    for (char **entry = environ; *entry; entry++)
        SF_PUSH(names.items, names.count,
                sf_arena_format(arena, "%.*s", (int)strcspn(*entry, "="), *entry));
    struct sf_workspace_options options = {.binary = sf_json_string(arena, sf_at(order, "/binary")),
                                           .pass_env = names.items,
                                           .pass_env_count = names.count,
                                           .isolation.mode = SF_SANDBOX_OFF,
                                           .state_namespace = runner->options.namespace_name};
    sf_run_settings_open(&runner->settings, arena, &options, NULL);
    runner->settings.executor.memory_limit_bytes = 0; /* it has no neighbour to protect */
    sf_run_settings_start_saving(&runner->settings, runner->controller);
    runner->settings.metrics = sf_workspace_metrics_new("runner");
    runner->has_settings = true;
    free((void *)names.items);
}

static sf_status open_workdir(struct sf_pod_runner *runner, struct sf_run_order *order,
                              struct sf_failure *failure)
{
    struct sf_workdirs *workdirs = runner->settings.executor.workdirs;
    order->workdir = sf_workdir_acquire(workdirs, order->spec->uid);
    sf_status status = sf_workdir_create(workdirs, order->workdir, &failure->err);
    if (access(SF_PROVIDER_CACHE_PATH, F_OK) == 0)
        order->workdir->provider_store = SF_PROVIDER_CACHE_PATH "/providers";
    return sf_blame(failure, "SetupFailed", status);
}

static sf_status carry_out(struct sf_pod_runner *runner, sf_reconcile *rc,
                           const struct sf_mailbox *mailbox, struct sf_failure *failure)
{
    const sf_object *workspace =
        runner->options.set_object(rc, sf_at(mailbox->order, "/workspace"));
    if (!workspace)
        return sf_refuse(failure, "SetupFailed", "the run's order has no Workspace");
    struct sf_workspace_spec spec;
    sf_run_settings_read_spec(&runner->settings, rc, &runner->arena, workspace, &spec);
    struct sf_inputs inputs;
    struct sf_run_order order = {.settings = &runner->settings,
                                 .rc = rc,
                                 .workspace = workspace,
                                 .spec = &spec,
                                 .digest = mailbox->ticket.digest,
                                 .inputs = &inputs,
                                 .timeout_ms = mailbox->ticket.timeout_ms,
                                 .is_check = mailbox->ticket.is_check,
                                 .courier = runner->courier,
                                 .run_id = runner->options.run_id};
    sf_status status =
        sf_inputs_unpack(rc, &spec, sf_at(mailbox->order, "/inputs"), &inputs, failure);
    if (status == SF_OK && (status = open_workdir(runner, &order, failure)) == SF_OK)
        status = sf_run_workspace(&order, failure);
    sf_inputs_free(&inputs);
    sf_flush(rc);
    return status;
}

/* ---- Ending ---- */

static void report_outcome(struct sf_pod_runner *runner, sf_status status,
                           const struct sf_failure *failure)
{
    sf_doc *outcome = sf_json_doc(&runner->arena);
    sf_failure_write(status, failure, outcome);
    sf_set_bool(outcome, "/outOfMemory",
                status != SF_OK && sf_memory_kills("") > runner->earlier_kills);
    sf_courier_report(runner->courier, "/outcome", sf_doc_value(outcome));
}

/* A pod stays for as long as it has a state that the cluster lacks. */
static void await_savers(struct sf_pod_runner *runner, sf_reconcile *rc)
{
    struct sf_error err, told = {0};
    while (sf_savers_await(runner->settings.savers, rc, NULL, &err) != SF_OK) {
        if (!sf_same(err.message, told.message)) {
            sf_doc *text = sf_json_doc(&runner->arena);
            sf_set_string(text, "", err.message);
            sf_courier_report(runner->courier, "/unsaved", sf_doc_value(text));
        }
        told = err;
        nanosleep(&(struct timespec){.tv_nsec = SAVE_LOOK_MS * 1000000L}, NULL);
    }
}

static sf_result run(sf_reconcile *rc, const sf_object *stub, void *user)
{
    (void)stub;
    struct sf_pod_runner *runner = user;
    struct sf_secrets secrets = {rc, runner->options.namespace_name, runner->options.state_name};
    struct sf_mailbox mailbox;
    struct sf_failure failure = {0};
    if (take_order(runner, &secrets, &mailbox, &failure.err) != SF_OK)
        return sf_cancelled(rc) ? sf_done() : sf_retry_because(rc, "%s", failure.err.message);
    if (!sf_is_object(mailbox.report)) {
        sf_log(rc, SF_LOG_INFO, "the shard has given this run up");
        return sf_done();
    }
    sf_courier_start(runner->courier, runner->controller, &secrets, &mailbox);
    open_settings(runner, mailbox.order);
    if (sf_is_set(mailbox.order)) {
        sf_status status = carry_out(runner, rc, &mailbox, &failure);
        if (status != SF_OK && sf_cancelled(rc))
            status = sf_refuse(&failure, SF_POD_EVICTED,
                               "the run's pod was evicted or deleted before it applied anything");
        report_outcome(runner, status, &failure);
    }
    await_savers(runner, rc);
    sf_courier_finish(runner->courier);
    return sf_done();
}

struct sf_pod_runner *sf_pod_runner_add(sf_manager *manager,
                                        const struct sf_pod_runner_options *options)
{
    struct sf_pod_runner *runner = SF_NEW(struct sf_pod_runner);
    runner->options = *options;
    runner->courier = sf_courier_new();
    runner->earlier_kills = sf_memory_kills("");
    runner->controller =
        sf_controller_add(manager, &(sf_controller_options){.size = sizeof(sf_controller_options),
                                                            .name = "runner",
                                                            .api_version = SF_WORKSPACE_API_VERSION,
                                                            .resource = SF_WORKSPACE_RESOURCE,
                                                            .reconcile = run,
                                                            .user = runner});
    return runner;
}

sf_controller *sf_pod_runner_controller(const struct sf_pod_runner *runner)
{
    return runner->controller;
}

void sf_pod_runner_free(struct sf_pod_runner *runner)
{
    if (runner->has_settings) {
        sf_workspace_metrics_free(runner->settings.metrics);
        sf_run_settings_close(&runner->settings);
    }
    sf_courier_free(runner->courier);
    sf_arena_clear(&runner->arena);
    free(runner);
}
