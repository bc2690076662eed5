#include "workspace/pod/relay.h"

#include "base/clock.h"
#include "base/duration.h"
#include "base/json.h"
#include "base/text.h"
#include "base/words.h"
#include "workspace/notices.h"
#include "workspace/pod/health.h"
#include "workspace/pod/template.h"

enum {
    MAX_EVENTS = 50
};

/* ---- status.pod ---- */

sf_value sf_relay_shown_pod(const struct sf_run_order *order)
{
    return sf_at(sf_doc_value(sf_edit_status(order->rc)), "/pod");
}

/* The run's timeout began before it could report, and no other clock than a shard's is trusted. */
static void set_deadline(const struct sf_run_order *order, const struct sf_pod_ticket *ticket)
{
    int64_t left_ms = ticket->timeout_ms + SF_POD_TIME_TO_SAVE_S * INT64_C(1000);
    sf_set_string(sf_edit_status(order->rc), "/pod/deadline",
                  sf_timestamp(sf_wall_us() + left_ms * 1000).text);
}

int64_t sf_relay_deadline_us(const struct sf_run_order *order)
{
    const char *text = sf_text(order->rc, sf_at(sf_relay_shown_pod(order), "/deadline"));
    int64_t deadline_us;
    return text && sf_timestamp_parse(text, &deadline_us) ? deadline_us : 0;
}

void sf_relay_show_pod(const struct sf_run_order *order, const struct sf_pod_ticket *ticket)
{
    struct sf_arena arena = {0};
    sf_doc *status = sf_edit_status(order->rc);
    sf_set_value(status, "/pod", SF_JSON("{}"));
    sf_set_string(status, "/pod/name", sf_pod_name(&arena, order->spec));
    sf_set_string(status, "/pod/run", ticket->run_id);
    sf_set_string(status, "/pod/tenant", sf_tenant(order->rc));
    set_deadline(order, ticket);
    sf_arena_clear(&arena);
}

void sf_relay_hide_pod(const struct sf_run_order *order)
{
    sf_set_value(sf_edit_status(order->rc), "/pod", (sf_value){0});
    sf_set_value(sf_edit_status(order->rc), "/phase", (sf_value){0});
}

/* ---- The report ---- */

static void copy_condition(sf_reconcile *rc, sf_value from, const char *type)
{
    sf_value condition = sf_condition_in(from, type);
    if (sf_is_set(condition))
        sf_set_condition(rc, type, true, sf_text(rc, sf_at(condition, "/reason")),
                         sf_text(rc, sf_at(condition, "/message")));
    else
        sf_drop_condition(rc, type);
}

static void copy_status(const struct sf_run_order *order, sf_value from)
{
    sf_reconcile *rc = order->rc;
    sf_doc *status = sf_edit_status(rc), *before = sf_scratch(rc);
    sf_set_value(before, "", sf_doc_value(status));
    for (const char *const *path = SF_WORDS("/phase", "/runs", "/plan", "/held", "/atProvider");
         *path; path++)
        sf_set_value(status, *path, sf_at(from, *path));
    /* These say where the shard reads and writes, and what it deletes. */
    for (const char *const *path = SF_WORDS("/atProvider/stateNamespace", "/atProvider/stateSecret",
                                            order->spec->deleting ? NULL : "/atProvider/destroyed");
         *path; path++)
        sf_set_value(status, *path, sf_at(sf_doc_value(before), *path));
    copy_condition(rc, from, "RunCutOff");
    copy_condition(rc, from, "StateConflict");
    sf_value phase = sf_at(from, "/phase");
    if (order->has_rested && sf_string_is_listed(phase, SF_WORDS("Applying", "Destroying")))
        sf_set_condition(rc, "Synced", false, sf_text(rc, phase), "");
}

static void copy_events(const struct sf_run_order *order, sf_value events)
{
    sf_reconcile *rc = order->rc;
    int64_t shown = sf_to_int(sf_at(sf_relay_shown_pod(order), "/events"), 0), count = 0;
    SF_EACH (event, events) {
        const char *reason = sf_text(rc, sf_at(event.value, "/reason"));
        const char *message = sf_text(rc, sf_at(event.value, "/message"));
        if (++count <= shown || count > MAX_EVENTS || !reason || !message)
            continue;
        bool is_warning = sf_string_is(sf_at(event.value, "/type"), "Warning");
        sf_event(rc, is_warning ? SF_EVENT_WARNING : SF_EVENT_NORMAL, reason, "%s", message);
        if (sf_same(reason, "DriftDetected"))
            sf_workspace_metrics_drifted(order->settings->metrics);
    }
    if (count > shown)
        sf_set_int(sf_edit_status(rc), "/pod/events", count);
}

void sf_relay_report(const struct sf_run_order *order, const struct sf_mailbox *mailbox)
{
    sf_reconcile *rc = order->rc;
    sf_value report = mailbox->report;
    int64_t edition = sf_to_int(sf_at(report, "/edition"), 0);
    if (edition == sf_to_int(sf_at(sf_relay_shown_pod(order), "/report"), 0))
        return;
    sf_set_int(sf_edit_status(rc), "/pod/report", edition);
    set_deadline(order, &mailbox->ticket);
    if (sf_is_object(sf_at(report, "/status")))
        copy_status(order, sf_at(report, "/status"));
    copy_events(order, sf_at(report, "/events"));
    const char *name =
        sf_text(rc, sf_member(sf_at(report, "/annotations"), SF_EXTERNAL_NAME_ANNOTATION));
    if (name && order->spec->api->provider &&
        sf_is_empty(sf_text(rc, sf_annotation(order->workspace, SF_EXTERNAL_NAME_ANNOTATION))))
        sf_set_annotation(rc, SF_EXTERNAL_NAME_ANNOTATION, name);
}

/* A module must not be able to make up series. */
void sf_relay_metrics(const struct sf_run_order *order, sf_value report)
{
    sf_value usage = sf_at(report, "/usage");
    sf_value operation = sf_at(usage, "/operation"), result = sf_at(usage, "/result");
    if (!sf_string_is_listed(operation, SF_WORDS("plan", "apply", "destroy")) ||
        !sf_string_is_listed(result, SF_WORDS(SF_RUN_SUCCEEDED, SF_RUN_NO_CHANGES, SF_RUN_PLANNED,
                                              SF_RUN_FAILED, SF_RUN_CANCELLED, SF_RUN_INTERRUPTED,
                                              SF_RUN_CUT_OFF)))
        return;
    struct sf_recent_run run = {.operation = sf_text(order->rc, operation),
                                .result = sf_text(order->rc, result)};
    sf_workspace_metrics_ran(order->settings->metrics, &run);
    sf_workspace_metrics_used(order->settings->metrics, sf_tenant(order->rc),
                              sf_max(sf_to_int(sf_at(usage, "/cpuMs"), 0), 0),
                              sf_max(sf_to_int(sf_at(usage, "/peakBytes"), 0), 0));
}

void sf_relay_trouble(const struct sf_run_order *order, const char *reason, const char *message)
{
    sf_reconcile *rc = order->rc;
    sf_value before = sf_condition_in(sf_doc_value(sf_edit_status(rc)), "Synced");
    if (reason && !sf_string_is(sf_at(before, "/message"), message)) {
        sf_set_condition(rc, "Synced", false, reason, message);
        sf_event(rc, SF_EVENT_WARNING, reason, "%s", message);
    } else if (!reason && sf_string_is_listed(sf_at(before, "/reason"),
                                              SF_WORDS(SF_POD_UNSCHEDULABLE, SF_POD_NOT_STARTED,
                                                       SF_POD_OVER_QUOTA, SF_NODE_LOST))) {
        sf_set_condition(rc, "Synced", false, "Running", "");
    }
}
