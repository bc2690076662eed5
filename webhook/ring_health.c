#include "webhook/ring_health.h"

#include "base/clock.h"
#include "base/text.h"
#include "kube/object.h"
#include "shard/owner/relabel.h"
#include "shard/ring/report.h"

#include <inttypes.h>

enum {
    OVERDUE_MS = 60000
};

static const sf_object *lease_of(const struct sf_view *view, const char *shard,
                                 struct sf_arena *arena)
{
    return sf_object_keep(arena, sf_view_lease(view, shard));
}

static struct sf_leader_report report_of(const sf_object *lease, struct sf_arena *arena)
{
    return lease ? sf_leader_report_of(lease, arena) : (struct sf_leader_report){0};
}

/* Ready */

static struct sf_condition unreachable(const char *error, struct sf_arena *arena)
{
    const char *advice =
        sf_admission_probe_cause(error)
            ? "the API server cannot call the webhook, so changes to the shard label are denied; "
              "check its Service, network policies and firewall"
            : "the webhook cannot try admission, for which it must be able to patch "
              "shardrings/status";
    return (struct sf_condition){SF_IS_FALSE, "AdmissionUnreachable",
                                 sf_arena_format(arena, "%s: %s", advice, error)};
}

static struct sf_condition readiness(const struct sf_health_sources *sources,
                                     struct sf_arena *arena)
{
    const struct sf_rebalancer_options *options = sources->options;
    enum sf_admission_state admission = sf_admission_probe_state(sources->probe);
    if (options->rejected_edit->code != SF_OK)
        return (struct sf_condition){SF_IS_FALSE, "Invalid", options->rejected_edit->message};
    if (sf_view_problem(options->view))
        return (struct sf_condition){SF_IS_FALSE, "ResourceUnavailable",
                                     sf_view_problem(options->view)};
    if (admission == SF_ADMISSION_UNREACHABLE)
        return unreachable(sf_admission_probe_error(sources->probe), arena);
    if (admission == SF_ADMISSION_UNREGISTERED)
        return (struct sf_condition){
            SF_IS_FALSE, "AdmissionUnregistered",
            sf_arena_format(arena, "the API server does not call the webhook for this ring: %s",
                            options->registration_error->code != SF_OK
                                ? options->registration_error->message
                                : "see its MutatingWebhookConfiguration, and the webhook's log")};
    if (sf_roster_count(sf_view_roster(options->view), SF_SHARD_LIVE) == 0)
        return (struct sf_condition){SF_IS_FALSE, "NoLiveShard", "no shard is running; start one"};
    if (admission == SF_ADMISSION_UNKNOWN)
        return (struct sf_condition){SF_IS_PENDING, SF_RING_STARTING,
                                     "admission has yet to answer"};
    return (struct sf_condition){SF_IS_TRUE, "Serving", ""};
}

/* Assigned */

/* Returns how many objects the shards themselves say have no worker. `cause` gets the first thing
 * that one of them says is wrong. */
static int64_t hear_shards(const struct sf_view *view, struct sf_arena *arena, const char **cause)
{
    const struct sf_roster *roster = sf_view_roster(view);
    int64_t count = 0;
    for (const struct sf_shard *shard = roster->shards; shard < roster->shards + roster->count;
         shard++) {
        struct sf_leader_report report = report_of(lease_of(view, shard->name, arena), arena);
        if (!*cause && report.unable)
            *cause = sf_arena_format(arena, "shard %s cannot work: %s", shard->name, report.unable);
        if (!*cause && sf_shard_awaits_leader(shard->state))
            *cause = sf_arena_format(arena, "shard %s is %s", shard->name,
                                     sf_shard_state_name(shard->state));
        for (size_t i = 0; shard->state == SF_SHARD_LIVE && i < report.wait_count; i++) {
            const struct sf_wait *wait = &report.waits[i];
            if (wait->kind == SF_WAIT_HANDOFF && count++ == 0 && !*cause)
                *cause = sf_arena_format(arena, "the handoff of %s is stuck", wait->object);
            if (wait->kind != SF_WAIT_PAUSE || wait->objects <= 0)
                continue;
            count += sf_min(wait->objects, INT32_MAX);
            if (!*cause && wait->error)
                *cause = sf_arena_format(arena, "on shard %s, each waits for %s", shard->name,
                                         wait->error);
        }
    }
    return count;
}

static void assess_assignment(const struct sf_health_sources *sources,
                              struct sf_ring_report *report, struct sf_arena *arena)
{
    const char *cause = NULL;
    const char *error = sf_strays_error(sources->strays);
    int64_t counted = sf_strays_count(sources->strays);
    int64_t strays = sf_max(counted, 0) + sf_sweep_findings(sources->sweep)->strays +
                     hear_shards(sources->options->view, arena, &cause);
    report->strays = counted < 0 && strays == 0 ? -1 : strays;

    if (strays > 0)
        report->assigned =
            (struct sf_condition){SF_IS_FALSE, "Strays",
                                  sf_arena_format(arena,
                                                  "objects with no live shard: %" PRId64
                                                  "; %s%s`shardfleet status` says why",
                                                  strays, cause ? cause : "", cause ? "; " : "")};
    else if (error)
        report->assigned = (struct sf_condition){SF_IS_UNKNOWN, "CannotList", error};
    else if (counted < 0)
        report->assigned = (struct sf_condition){SF_IS_PENDING, SF_RING_STARTING,
                                                 "objects have yet to be counted"};
    else
        report->assigned = (struct sf_condition){SF_IS_TRUE, "AllAssigned", ""};
}

/* Degraded */

struct overdue_search {
    const struct sf_view *view;
    struct sf_arena *arena;
    const char *found;
};

/* True if its shard says that a reconcile of the object may still be running. */
static bool is_excused(const struct sf_view *view, const struct sf_watched_handoff *handoff,
                       const struct sf_marks *marks)
{
    struct sf_arena arena = {0};
    const char *key = sf_object_key(handoff->object);
    const sf_object *lease = lease_of(view, marks->shard, &arena);
    struct sf_leader_report report = report_of(lease, &arena);
    bool excused =
        report.more > 0 || (lease && sf_keeper_of(lease, handoff->resource, key, &arena));
    for (size_t i = 0; i < report.wait_count && !excused; i++) {
        const struct sf_wait *wait = &report.waits[i];
        excused = (wait->kind == SF_WAIT_RUNNING || wait->kind == SF_WAIT_COMMAND) &&
                  sf_wait_is_about(wait, handoff->resource, key, marks);
    }
    sf_arena_clear(&arena);
    return excused;
}

static void check_handoff(void *user, const struct sf_watched_handoff *handoff)
{
    struct overdue_search *search = user;
    const struct sf_roster *roster = sf_view_roster(search->view);
    if (search->found || sf_now_ms() < handoff->since_ms + OVERDUE_MS)
        return;
    struct sf_marks marks = sf_object_marks(roster->ring, handoff->object);
    if (roster->ring->protocol->hands_over &&
        sf_roster_find(roster, marks.shard).state == SF_SHARD_LIVE &&
        !is_excused(search->view, handoff, &marks))
        search->found = sf_arena_format(
            search->arena, "shard %s has not handed %s %s over within a minute; see its log",
            marks.shard, handoff->resource->plural, sf_object_key(handoff->object));
}

static struct sf_condition degradation(const struct sf_health_sources *sources,
                                       struct sf_arena *arena)
{
    struct overdue_search overdue = {sources->options->view, arena};
    sf_handoff_watch_each(sf_move_queue_handoffs(sources->queue), check_handoff, &overdue);
    if (overdue.found)
        return (struct sf_condition){SF_IS_TRUE, SF_RING_HANDOFF_OVERDUE, overdue.found};

    const struct sf_sweep_findings *findings = sf_sweep_findings(sources->sweep);
    if (findings->given_up > 0)
        return (struct sf_condition){
            SF_IS_TRUE, "HandoffGivenUp",
            sf_arena_format(arena,
                            "handoffs given up, and to be tried again: %" PRId64 "; such as %s",
                            findings->given_up, findings->given_up_example)};
    if (sf_move_queue_problem(sources->queue))
        return (struct sf_condition){SF_IS_TRUE, "MoveFailing",
                                     sf_move_queue_problem(sources->queue)};

    const char *tenant = sf_view_split_tenant(sources->options->view);
    if (tenant)
        return (struct sf_condition){
            SF_IS_TRUE, "TenantSplit",
            sf_arena_format(arena,
                            "tenant %s is on more shards than shardsPerTenant allows; give its "
                            "objects one shard label",
                            tenant)};
    return (struct sf_condition){SF_IS_FALSE, "AsExpected", ""};
}

struct sf_ring_report sf_ring_health(const struct sf_health_sources *sources,
                                     struct sf_arena *arena)
{
    struct sf_ring_report report = {
        .roster = sf_view_roster(sources->options->view),
        .ready = readiness(sources, arena),
        .degraded = degradation(sources, arena),
    };
    assess_assignment(sources, &report, arena);
    return report;
}
