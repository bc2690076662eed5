/* Following a run's pod to its end.
 *
 * A run is over only when somebody can vouch that its tool has stopped: the pod, in its report; its
 * kubelet; a person, with the resume annotation; or the clock, once the run's own timeout has
 * passed. Until then the mailbox stays, and no other pod is made. */
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/notices.h"
#include "workspace/pod/health.h"
#include "workspace/pod/pods.h"
#include "workspace/pod/questions.h"
#include "workspace/pod/relay.h"
#include "workspace/pod/template.h"

enum {
    MAX_START_MS = 10 * 60 * 1000, /* time for an autoscaler to add a node */
    MAX_RETRY_MS = 1000 * 1000,
};

struct follower {
    const struct sf_run_order *order;
    struct sf_arena *arena;
    struct sf_secrets secrets;
    struct sf_followed_pod *followed;
    struct sf_mailbox *mailbox;
    struct sf_failure *failure;
    struct sf_pod_health health;
    bool is_blind; /* the shard may not read the pod, so its absence says nothing */
};

static bool uses_pods(const struct sf_run_order *order)
{
    return sf_is_set(sf_pods_runner(order->settings->pods));
}

/* ---- The pod ---- */

/* A shard that has gone back to the Process executor may have lost its rights to pods. */
static sf_status pod_outcome(const struct sf_run_order *order, sf_status status,
                             struct sf_error *err)
{
    bool is_absent = status == SF_ENOTFOUND || (status == SF_EFORBIDDEN && !uses_pods(order));
    return is_absent ? SF_OK : sf_api_outcome(order->rc, status, err);
}

static sf_status get_pod(struct follower *follower)
{
    const struct sf_run_order *order = follower->order;
    sf_status status =
        sf_get_tracked(order->rc, "v1", "pods", order->spec->state_namespace,
                       sf_pod_name(follower->arena, order->spec), &follower->followed->pod);
    follower->is_blind = status == SF_EFORBIDDEN;
    return pod_outcome(order, status, &follower->failure->err);
}

/* `is_harmless` frees its name at once, without waiting for its kubelet. */
static sf_status delete_pod(const struct sf_run_order *order, const sf_object *pod,
                            bool is_harmless, struct sf_error *err)
{
    if (!pod || (sf_is_deleting(pod) && !is_harmless))
        return SF_OK;
    sf_request request = {.size = sizeof request,
                          .verb = SF_DELETE,
                          .api_version = "v1",
                          .resource = "pods",
                          .target = pod,
                          .body =
                              is_harmless ? SF_JSON("{\"gracePeriodSeconds\": 0}") : (sf_value){0}};
    return pod_outcome(order, sf_call(order->rc, &request, NULL), err);
}

/* One whose mailbox has been removed by hand, or that a former leader made too late. */
static enum sf_pod_news await_stray(struct follower *follower)
{
    const struct sf_run_order *order = follower->order;
    const sf_object *pod = follower->followed->pod;
    bool is_ours = sf_is_set(sf_label(pod, SF_RUN_LABEL));
    if (is_ours)
        delete_pod(order, pod, false, &follower->failure->err);
    sf_relay_trouble(order, SF_POD_NOT_STARTED,
                     sf_arena_format(follower->arena,
                                     is_ours ? "waiting for %s, the pod of an earlier run, to end"
                                             : "another pod has the name %s; remove it",
                                     sf_name(pod)));
    return SF_POD_UNDER_WAY;
}

/* ---- The end of a run ---- */

/* Edits only the copy of the manifest, so it decides nothing. */
static bool refuse_if_held(struct follower *follower, const struct sf_store *store)
{
    const struct sf_run_order *order = follower->order;
    struct sf_manifest next = store->manifest;
    struct sf_opening opening = {order->settings->process, order->spec->generation,
                                 order->spec->resume, order->spec->continue_after_cut_off};
    next.attempt = (struct sf_run_record){0};
    enum sf_phase phase = sf_phases_open(&next, &opening);
    if (phase != SF_PHASE_HELD && phase != SF_PHASE_RECOVERING)
        return false;
    sf_notice_runs(order->rc, &next);
    sf_refuse_as_held(&next.run, order->spec->state_name, NULL, follower->failure);
    return true;
}

/* The pod could not end its entry in status.runs, or did not know the cause. */
static void correct_entry(struct follower *follower)
{
    const struct sf_run_order *order = follower->order;
    sf_doc *status = sf_edit_status(order->rc);
    struct sf_recent_run entry =
        sf_recent_run_read(follower->arena, sf_recent_runs_find(sf_doc_value(status),
                                                                follower->mailbox->ticket.run_id));
    if (!entry.id)
        return;
    entry.reason = follower->failure->reason;
    if (sf_same(entry.result, SF_RUN_RUNNING)) {
        bool is_held = sf_same(entry.reason, "Held");
        entry.result = is_held ? SF_RUN_CUT_OFF : SF_RUN_FAILED;
        entry.failures += !is_held;
        entry.ended_at = sf_arena_strdup(follower->arena, sf_timestamp(sf_wall_us()).text);
        entry.operation = follower->mailbox->ticket.deleting ? "destroy" : "apply";
        sf_workspace_metrics_ran(order->settings->metrics, &entry);
    }
    sf_recent_runs_put(follower->arena, status, &entry);
}

/* The cause goes into the manifest, where the message of a hold finds it. That also keeps the death
 * from being taken for a shard's. */
static sf_status record_death(struct follower *follower, struct sf_store *store)
{
    const struct sf_pod_health *health = &follower->health;
    struct sf_run_report report = {follower->mailbox->ticket.run_id, SF_ENDING_CUT_OFF,
                                   health->cause};
    sf_phases_receive(&store->manifest, &report, store->sha256, NULL);
    if (store->head && sf_store_commit(store, &follower->failure->err) != SF_OK)
        return follower->failure->err.code;
    if (!refuse_if_held(follower, store))
        sf_refuse(follower->failure, health->reason, "run %s has ended, as %s", report.id,
                  health->cause);
    correct_entry(follower);
    return SF_OK;
}

/* With `has_died`, the failure is the one that `health` gives. */
static enum sf_pod_news end_in_failure(struct follower *follower, bool has_died)
{
    struct sf_store store;
    struct sf_error err;
    sf_status status = sf_store_open(&store, &follower->secrets, &err);
    if (status == SF_EINVAL) /* the next run says that it is damaged */
        sf_store_close(&store);
    if (status != SF_OK && status != SF_EINVAL)
        follower->failure->err = err;
    else
        status = has_died ? record_death(follower, &store) : SF_OK;
    if (status == SF_OK)
        sf_pods_back_off(follower->order, follower->mailbox->ticket.work, store.sha256,
                         MAX_RETRY_MS);
    sf_store_close(&store);
    return status == SF_OK ? SF_POD_OUTCOME : SF_POD_UNDER_WAY;
}

static enum sf_pod_news take_outcome(struct follower *follower, sf_value outcome)
{
    const sf_object *pod = follower->followed->pod;
    struct sf_failure *failure = follower->failure;
    sf_relay_metrics(follower->order, follower->mailbox->report);
    if (sf_failure_read(follower->arena, outcome, failure) == SF_OK ||
        sf_is_plan_waiting(failure->reason)) {
        follower->order->workdir->pod = (struct sf_pod_memory){0};
        return SF_POD_OUTCOME;
    }
    if (sf_same(failure->reason, "StateNotSaved"))
        sf_refuse(failure, "Interrupted", "the state was saved late; the next run carries on");
    bool is_out_of_memory = sf_to_bool(sf_at(outcome, "/outOfMemory"), false);
    follower->health = (struct sf_pod_health){
        SF_POD_ENDED, SF_OUT_OF_MEMORY,
        sf_pod_out_of_memory(follower->arena, pod ? sf_get(pod, "") : (sf_value){0})};
    return end_in_failure(follower, is_out_of_memory);
}

static enum sf_pod_news await_lost(struct follower *follower)
{
    const struct sf_run_order *order = follower->order;
    const char *id = follower->mailbox->ticket.run_id;
    int64_t deadline_us = sf_relay_deadline_us(order);
    if ((sf_same(order->spec->resume, id) && !follower->is_blind) || sf_wall_us() >= deadline_us)
        return end_in_failure(follower, true);
    if (follower->is_blind) {
        sf_relay_trouble(order, "StateUnavailable",
                         sf_arena_format(follower->arena,
                                         "run %s is in a pod that this shard may not get; it waits "
                                         "for that pod's report, or until %s",
                                         id, sf_timestamp(deadline_us).text));
        return SF_POD_UNDER_WAY;
    }
    struct sf_store store;
    struct sf_failure *failure = follower->failure;
    sf_status status = sf_store_open(&store, &follower->secrets, &failure->err);
    store.manifest.run.cause = follower->health.cause;
    if (status == SF_OK && !refuse_if_held(follower, &store))
        sf_refuse(failure, SF_POD_LOST,
                  "run %s may still be going on, as %s. No other starts before %s; if that pod "
                  "has stopped, go on now with the annotation " SF_RESUME_ANNOTATION "=%s",
                  id, follower->health.cause, sf_timestamp(deadline_us).text, id);
    if (status == SF_OK) {
        sf_relay_trouble(order, failure->reason, failure->err.message);
        *failure = (struct sf_failure){0};
    }
    sf_store_close(&store);
    return SF_POD_UNDER_WAY;
}

/* ---- A run that has begun ---- */

static void reply(struct follower *follower)
{
    const struct sf_run_order *order = follower->order;
    struct sf_mailbox *mailbox = follower->mailbox;
    sf_value question = sf_at(mailbox->report, "/question");
    sf_value answer = sf_at(mailbox->reply, "/answer");
    struct sf_error *err = &follower->failure->err;
    if (sf_is_set(question) && !sf_equal(sf_at(question, "/number"), sf_at(answer, "/number"))) {
        answer = sf_pod_answer(order, &mailbox->ticket, question);
        if (sf_api_outcome(order->rc, sf_flush(order->rc), err) != SF_OK)
            return;
    }
    sf_doc *doc = sf_json_doc(follower->arena);
    sf_set_value(doc, "/answer", answer);
    /* The cache may be behind the Workspace that an answer was based on. */
    if (sf_same(order->spec->cancel, mailbox->ticket.run_id) ||
        sf_to_bool(sf_at(answer, "/isCancelled"), false))
        sf_set_bool(doc, "/cancel", true);
    if (order->spec->paused)
        sf_set_bool(doc, "/paused", true);
    sf_value wanted = sf_doc_value(doc);
    if (!sf_equal(wanted, sf_is_set(mailbox->reply) ? mailbox->reply : SF_JSON("{}")))
        sf_mailbox_reply(&follower->secrets, mailbox, wanted, err);
}

static enum sf_pod_news follow_begun(struct follower *follower)
{
    const struct sf_pod_health *health = &follower->health;
    sf_value report = follower->mailbox->report, outcome = sf_at(report, "/outcome");
    bool has_ended = sf_to_bool(sf_at(report, "/ended"), false);
    sf_relay_report(follower->order, follower->mailbox);
    if (has_ended && sf_is_set(outcome))
        return take_outcome(follower, outcome);
    /* A container that was restarted has ended the run, and its kubelet is about to say why. */
    if (health->stage == SF_POD_ENDED || (has_ended && health->stage != SF_POD_ALIVE))
        return end_in_failure(follower, true);
    reply(follower);
    if (follower->failure->err.code != SF_OK)
        return SF_POD_UNDER_WAY;
    if (health->stage == SF_POD_GONE)
        return await_lost(follower);
    const char *unsaved = sf_json_string(follower->arena, sf_at(report, "/unsaved"));
    if (unsaved)
        sf_relay_trouble(follower->order, "StateNotSaved",
                         sf_arena_format(follower->arena, "in the pod %s, %s",
                                         sf_name(follower->followed->pod), unsaved));
    else
        sf_relay_trouble(follower->order, health->reason,
                         sf_arena_format(follower->arena, "run %s is held up, as %s",
                                         follower->mailbox->ticket.run_id,
                                         health->reason ? health->cause : ""));
    return SF_POD_UNDER_WAY;
}

/* ---- A run that has not ---- */

static enum sf_pod_news withdraw(struct follower *follower)
{
    const struct sf_run_order *order = follower->order;
    struct sf_error *err = &follower->failure->err;
    if (sf_mailbox_remove(&follower->secrets, follower->mailbox, err) != SF_OK ||
        delete_pod(order, follower->followed->pod, true, err) != SF_OK)
        return SF_POD_UNDER_WAY;
    *follower->followed = (struct sf_followed_pod){.mailbox.ticket = follower->mailbox->ticket};
    sf_relay_hide_pod(order);
    return SF_POD_NONE;
}

static bool is_late(const struct follower *follower)
{
    const char *text = sf_json_string(
        follower->arena, sf_get(follower->followed->pod, "/metadata/creationTimestamp"));
    int64_t created_us;
    return text && sf_timestamp_parse(text, &created_us) &&
           (sf_wall_us() - created_us) / 1000 > MAX_START_MS;
}

static enum sf_pod_news follow_unbegun(struct follower *follower)
{
    const struct sf_run_order *order = follower->order;
    const struct sf_pod_ticket *ticket = &follower->mailbox->ticket;
    struct sf_pod_health *health = &follower->health;
    if (!follower->followed->pod || !sf_is_set(follower->mailbox->order) ||
        !sf_same(ticket->digest, order->digest) || !uses_pods(order))
        return withdraw(follower);
    if (health->stage == SF_POD_ALIVE && !is_late(follower)) {
        if (health->reason)
            sf_relay_trouble(
                order, health->reason,
                sf_arena_format(follower->arena, "the run waits, as %s", health->cause));
        return SF_POD_UNDER_WAY;
    }
    if (!health->reason)
        *health = (struct sf_pod_health){SF_POD_ALIVE, SF_POD_NOT_STARTED,
                                         "its pod did not start in time; see the pod's Events"};
    return withdraw(follower) == SF_POD_NONE ? end_in_failure(follower, true) : SF_POD_UNDER_WAY;
}

/* ---- Looking ---- */

static enum sf_pod_news follow(struct follower *follower)
{
    const struct sf_run_order *order = follower->order;
    struct sf_mailbox *mailbox = follower->mailbox;
    struct sf_error *err = &follower->failure->err;
    /* The pod first: one that is seen to have ended has written its last report. */
    bool is_shown = sf_is_set(sf_relay_shown_pod(order));
    if ((is_shown && get_pod(follower) != SF_OK) ||
        sf_mailbox_read(&follower->secrets, follower->arena, mailbox, err) != SF_OK)
        return !is_shown && err->code == SF_EFORBIDDEN ? SF_POD_NONE : SF_POD_UNDER_WAY;
    if (mailbox->secret && !sf_same(mailbox->ticket.uid, order->spec->uid)) {
        if (sf_mailbox_remove(&follower->secrets, mailbox, err) != SF_OK)
            return SF_POD_UNDER_WAY;
        *mailbox = (struct sf_mailbox){0};
    }
    const char *id = mailbox->ticket.run_id;
    if (mailbox->secret && !sf_string_is(sf_at(sf_relay_shown_pod(order), "/run"), id))
        sf_relay_show_pod(order, &mailbox->ticket);
    if (mailbox->secret && !is_shown)
        return follow(follower);
    const sf_object *pod = follower->followed->pod;
    if (pod && !(mailbox->secret && sf_string_is(sf_label(pod, SF_RUN_LABEL), id)))
        return await_stray(follower);
    if (!mailbox->secret)
        return SF_POD_NONE;
    follower->health = sf_pod_health_of(follower->arena, pod ? sf_get(pod, "") : (sf_value){0});
    return sf_is_set(mailbox->report) ? follow_begun(follower) : follow_unbegun(follower);
}

enum sf_pod_news sf_pod_follow(const struct sf_run_order *order, struct sf_arena *arena,
                               struct sf_followed_pod *followed, struct sf_failure *failure)
{
    bool is_shown = sf_is_set(sf_get(order->workspace, "/status/pod"));
    bool is_waiting = sf_string_is(sf_get(order->workspace, "/status/phase"), SF_WAITING_FOR_POD);
    if (!uses_pods(order) && !is_shown && !is_waiting)
        return SF_POD_NONE;
    sf_pods_survey(order);
    if (!is_shown && sf_pods_must_wait(order))
        return SF_POD_UNDER_WAY;
    *followed = (struct sf_followed_pod){0};
    struct follower follower = {order,
                                arena,
                                {order->rc, order->spec->state_namespace, order->spec->state_name},
                                followed,
                                &followed->mailbox,
                                failure};
    enum sf_pod_news news = follow(&follower);
    if (news == SF_POD_UNDER_WAY && failure->err.code == SF_EFORBIDDEN)
        sf_relay_trouble(order, "StateUnavailable", failure->err.message);
    /* A conflict means that the pod has written again, and that brings the next reconcile. */
    if (news == SF_POD_NONE || (news == SF_POD_UNDER_WAY && failure->err.code == SF_ECONFLICT))
        *failure = (struct sf_failure){0};
    if (news != SF_POD_UNDER_WAY && (news == SF_POD_OUTCOME || is_shown || is_waiting))
        sf_relay_hide_pod(order);
    return news;
}

/* The conditions were set for the Workspace as it is now, and the run was for an earlier one. */
static void backdate_conditions(const struct sf_run_order *order, int64_t generation)
{
    sf_doc *status = sf_edit_status(order->rc), *list = sf_scratch(order->rc);
    SF_EACH (condition, sf_at(sf_doc_value(status), "/conditions")) {
        sf_doc *entry = sf_scratch(order->rc);
        sf_set_value(entry, "", condition.value);
        if (sf_to_int(sf_at(condition.value, "/observedGeneration"), 0) > generation)
            sf_set_int(entry, "/observedGeneration", generation);
        sf_set_value(list, "/conditions/-", sf_doc_value(entry));
    }
    sf_set_value(status, "/conditions", sf_at(sf_doc_value(list), "/conditions"));
}

sf_status sf_pod_let_go(const struct sf_run_order *order, const struct sf_followed_pod *followed,
                        struct sf_error *err)
{
    struct sf_secrets secrets = {order->rc, order->spec->state_namespace, order->spec->state_name};
    backdate_conditions(order, followed->mailbox.ticket.generation);
    if (sf_api_outcome(order->rc, sf_flush(order->rc), err) != SF_OK ||
        (followed->mailbox.secret && sf_mailbox_remove(&secrets, &followed->mailbox, err) != SF_OK))
        return err->code;
    return delete_pod(order, followed->pod, true, err);
}
