/* shardfleet status: each ring's shards, its handoffs, and the objects that nobody works on. */
#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/advice.h"
#include "cli/listing.h"
#include "cli/load_table.h"
#include "cli/overview.h"
#include "cli/pool_status.h"
#include "cli/waits.h"
#include "webhook/admission_probe.h"
#include "webhook/ring_status.h"

#include <string.h>

enum {
    BAR_WIDTH = 20,
    MOST_LISTED = 10,
};

struct settings {
    bool watch;
};

static const struct sf_flag flags[] = {
    {"watch", SF_FLAG_BOOL, offsetof(struct settings, watch), .alias = "w",
     .help = "Keep running, and redraw as the fleet changes. Into a pipe, write each new state."},
    {0},
};

/* What one shard holds. */
struct share {
    size_t objects;
    size_t pinned;
    const char **tenants; /* sorted, each once */
    size_t tenant_count;
};

struct report {
    struct sf_snapshot snapshot;
    struct share *shares; /* one for each shard of the roster */
    size_t busiest;
    struct sf_listing handoffs;
    struct sf_listing unserved;
    struct sf_listing given_up;
    size_t waiting_to_move;
    const char *degraded; /* as the rebalancer last said; or NULL */
    bool overdue;
};

static int by_string(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static struct share share_of(const struct sf_snapshot *snapshot, const char *shard,
                             struct sf_arena *arena)
{
    struct share share = {0};
    for (size_t i = 0; i < snapshot->count; i++) {
        const struct sf_entry *entry = &snapshot->entries[i];
        if (sf_same(entry->marks.shard, shard)) {
            SF_PUSH(share.tenants, share.objects, entry->subject.tenant);
            share.pinned += !entry->owner && sf_marks_are_pin(snapshot->roster.ring, &entry->marks);
        }
    }
    if (!share.tenants)
        return share;
    sf_arena_keep(arena, (void *)share.tenants, free);
    qsort((void *)share.tenants, share.objects, sizeof(char *), by_string);
    for (size_t i = 0; i < share.objects; i++) {
        const char *previous = share.tenant_count ? share.tenants[share.tenant_count - 1] : "";
        if (!sf_same(share.tenants[i], previous))
            share.tenants[share.tenant_count++] = share.tenants[i];
    }
    return share;
}

static void sum_up(struct report *report, struct sf_arena *arena)
{
    const struct sf_snapshot *snapshot = &report->snapshot;
    const struct sf_roster *roster = &snapshot->roster;
    report->shares = sf_arena_alloc(arena, roster->count + 1, sizeof *report->shares);
    for (size_t i = 0; i < roster->count; i++) {
        report->shares[i] = share_of(snapshot, roster->shards[i].name, arena);
        if (report->shares[i].objects > report->busiest)
            report->busiest = report->shares[i].objects;
    }
    for (size_t i = 0; i < snapshot->count; i++) {
        const struct sf_entry *entry = &snapshot->entries[i];
        const struct sf_verdict *verdict = &entry->verdict;
        bool unserved = sf_entry_is_unserved(entry, roster);
        if (entry->marks.drain[0])
            SF_PUSH(report->handoffs.items, report->handoffs.count,
                    (struct sf_listed){entry, entry->marks.drain, verdict->reason});
        else if (entry->marks.given_up && verdict->action == SF_ACTION_HAND_OFF)
            SF_PUSH(report->given_up.items, report->given_up.count,
                    (struct sf_listed){entry, verdict->target, verdict->reason});
        else if (!unserved && verdict->action != SF_ACTION_NONE)
            report->waiting_to_move++;
        if (unserved)
            SF_PUSH(report->unserved.items, report->unserved.count,
                    (struct sf_listed){entry, verdict->target, verdict->reason});
    }
    sf_arena_keep(arena, report->handoffs.items, free);
    sf_arena_keep(arena, report->unserved.items, free);
    sf_arena_keep(arena, report->given_up.items, free);

    sf_value degraded = sf_ring_condition(roster->ring->object, "Degraded", "True");
    report->degraded = sf_json_string(arena, sf_member(degraded, "message"));
    report->overdue = report->handoffs.count > 0 &&
                      sf_string_is(sf_member(degraded, "reason"), SF_RING_HANDOFF_OVERDUE);
}

/* A webhook that has crashed leaves the ring saying that it is ready. Whoever may not probe has to
 * take its word. */
static void check_admission(struct sf_task *task, struct sf_snapshot *snapshot)
{
    const struct sf_ring *ring = snapshot->roster.ring;
    if (snapshot->problem || !sf_is_set(sf_ring_condition(ring->object, "Ready", "True")))
        return;
    struct sf_kube_request probe = sf_admission_probe_request(ring->name);
    const sf_object *unused;
    struct sf_error err;
    if (sf_console_call(task->console, &probe, &task->arena, &unused, &err) != SF_OK &&
        sf_admission_probe_cause(err.message))
        snapshot->problem = sf_arena_format(
            &task->arena, "admission does not answer; is shardfleet webhook running? %s",
            sf_admission_probe_cause(err.message));
}

/* For people */

static void show_tenants(struct sf_page *page, const struct sf_ring *ring,
                         const struct sf_shard *shard, const struct share *share)
{
    const struct sf_ring_shard *listed = sf_ring_shard(ring, shard->name);
    size_t given = listed ? listed->tenant_count : 0;
    if (!sf_shard_is_dedicated(ring, shard))
        sf_page_cell(page, SF_PLAIN, "%zu, shared", share->tenant_count);
    else if (given > 2)
        sf_page_cell(page, SF_PLAIN, "only %s and %zu more", listed->tenants[0], given - 1);
    else if (given == 2)
        sf_page_cell(page, SF_PLAIN, "only %s, %s", listed->tenants[0], listed->tenants[1]);
    else if (given == 1)
        sf_page_cell(page, SF_PLAIN, "only %s", listed->tenants[0]);
    else
        sf_page_cell(page, SF_WARNING, "dedicated to none");
}

/* Such objects have a worker, but a leader that may write nothing would otherwise look well. */
static size_t count_failing(const struct sf_leader_report *report, const struct sf_wait **example)
{
    size_t count = 0;
    for (size_t i = 0; i < report->wait_count; i++) {
        const struct sf_wait *wait = &report->waits[i];
        if (sf_wait_is_failure(wait) && count++ == 0)
            *example = wait;
    }
    return count;
}

/* Why a wrapped shard's command is not running, if that has lasted; or NULL. */
static const char *pause_of(const struct sf_leader_report *report)
{
    for (size_t i = 0; i < report->wait_count; i++) {
        if (sf_has_suffix(report->waits[i].object, "/" SF_EVERY_KEY))
            return report->waits[i].error;
    }
    return NULL;
}

static void show_troubles(struct sf_page *page, const char *shard,
                          const struct sf_leader_report *report)
{
    if (report->unable)
        sf_page_line(page, SF_BAD, "%s cannot work: %s", shard, report->unable);
    if (pause_of(report))
        sf_page_line(page, SF_WARNING, "Each object of %s waits for %s", shard, pause_of(report));
    const struct sf_wait *example = NULL;
    size_t failing = count_failing(report, &example);
    if (example)
        sf_page_line(page, SF_WARNING, "%s is failing on %s%s, such as %s: %s", shard,
                     report->more ? "at least " : "", sf_page_count(page, failing, "object"),
                     example->object, example->error);
}

/* What follows a shard's state if it is being emptied, or "". */
static const char *leaving_of(const struct sf_ring *ring, const char *shard)
{
    if (sf_pool_has_shed(&ring->pool, shard))
        return ", retiring";
    return sf_ring_is_draining(ring, shard) ? ", draining" : "";
}

static void show_shards(struct sf_page *page, const struct report *report)
{
    const struct sf_roster *roster = &report->snapshot.roster;
    sf_page_headings(page, (const char *const[]){"SHARD", "STATE", "LEADER", "WEIGHT", "TENANTS",
                                                 "OBJECTS", NULL});
    for (size_t i = 0; i < roster->count; i++) {
        const struct sf_shard *shard = &roster->shards[i];
        const struct share *share = &report->shares[i];
        if (!share->objects && sf_shard_is_retired(roster->ring, shard))
            continue;
        const char *leaving = leaving_of(roster->ring, shard->name);
        enum sf_style style = sf_state_style(shard->state);
        sf_page_cell(page, SF_BOLD, "%s", shard->name);
        sf_page_cell(page, leaving[0] && style == SF_GOOD ? SF_WARNING : style, "%s%s",
                     sf_shard_state_name(shard->state), leaving);
        sf_page_cell(page, SF_PLAIN, "%s", shard->leader ? shard->leader : "-");
        sf_page_number(page, (size_t)sf_shard_weight(roster->ring, shard->name));
        show_tenants(page, roster->ring, shard, share);
        sf_page_number(page, share->objects);
        sf_page_cell(page, style == SF_GOOD ? SF_ACCENT : style, "%s",
                     sf_page_bar(page, share->objects, report->busiest, BAR_WIDTH, false));
        sf_page_end_row(page);
    }
    sf_page_end_table(page);
    for (size_t i = 0; i < roster->count; i++)
        show_troubles(page, roster->shards[i].name, &report->snapshot.news[i].report);
}

/* The section of the troubleshooting page for the gravest fault, or NULL if there is none. */
static const char *advice_for(const struct report *report)
{
    if (report->snapshot.problem)
        return SF_ADVICE_NOT_READY;
    if (report->unserved.count > 0)
        return SF_ADVICE_NO_WORKER;
    if (report->degraded || report->given_up.count > 0)
        return SF_ADVICE_NOT_MOVING;
    if (sf_is_set(sf_ring_condition(report->snapshot.roster.ring->object, "Scaled", "False")))
        return SF_ADVICE_NOT_SCALED;
    const struct sf_wait *example = NULL;
    for (size_t i = 0; i < report->snapshot.roster.count; i++) {
        const struct sf_leader_report *news = &report->snapshot.news[i].report;
        if (news->unable)
            return SF_ADVICE_NO_WORKER;
        count_failing(news, &example);
    }
    return example ? SF_ADVICE_FAILING : NULL;
}

static void show(struct sf_page *page, const struct report *report)
{
    const struct sf_roster *roster = &report->snapshot.roster;
    sf_page_add(page, SF_BOLD, "Ring %s", roster->ring->name);
    if (!roster->ring->protocol->joinable)
        sf_page_add(page, SF_PLAIN, " (%s)", roster->ring->protocol->name);
    sf_page_line(page, SF_PLAIN, ": %s, %zu of %s live",
                 sf_page_count(page, report->snapshot.count, "object"),
                 sf_roster_count(roster, SF_SHARD_LIVE),
                 sf_page_count(page, sf_roster_expected(roster), "shard"));
    if (report->snapshot.problem)
        sf_page_line(page, SF_BAD, "Not ready: %s", report->snapshot.problem);
    if (report->degraded)
        sf_page_line(page, report->overdue ? SF_BAD : SF_WARNING, "Degraded: %s", report->degraded);
    sf_pool_status_show(roster->ring, page);
    if (roster->count > 0) {
        sf_page_end_line(page);
        show_shards(page, report);
        sf_load_table_show(page, roster, report->snapshot.news);
    }
    if (report->unserved.count > 0) {
        sf_page_end_line(page);
        sf_page_line(page, SF_BAD, "%s with no live shard:",
                     sf_page_count(page, report->unserved.count, "object"));
        sf_listing_show(&report->unserved, MOST_LISTED, page);
    }
    if (report->handoffs.count > 0) {
        sf_page_end_line(page);
        sf_page_line(page, SF_WARNING,
                     "%s under way:", sf_page_count(page, report->handoffs.count, "handoff"));
        sf_listing_show(&report->handoffs, MOST_LISTED, page);
    }
    if (report->given_up.count > 0) {
        sf_page_end_line(page);
        sf_page_line(page, SF_WARNING,
                     "%s given up, to be tried again (shardfleet explain says why):",
                     sf_page_count(page, report->given_up.count, "handoff"));
        sf_listing_show(&report->given_up, MOST_LISTED, page);
    }
    if (report->waiting_to_move > 0) {
        sf_page_end_line(page);
        sf_page_line(page, SF_WARNING, "The rebalancer has yet to start %s.",
                     sf_page_count(page, report->waiting_to_move, "move"));
    }
    if (advice_for(report)) {
        sf_page_end_line(page);
        sf_page_line(page, SF_DIM, "For what to do, see %s", advice_for(report));
    }
}

/* For programs */

static sf_value shard_json(const struct sf_ring *ring, const struct sf_shard *shard,
                           const struct share *share, const struct sf_shard_news *news,
                           struct sf_arena *arena)
{
    const struct sf_leader_report *report = &news->report;
    const struct sf_wait *example;
    sf_doc *doc = sf_json_doc(arena);
    sf_set_string(doc, "/name", shard->name);
    sf_set_string(doc, "/state", sf_shard_state_name(shard->state));
    sf_set_string(doc, "/leader", shard->leader);
    sf_set_string(doc, "/problem", report->unable);
    sf_set_int(doc, "/failing", (int64_t)count_failing(report, &example));
    sf_set_int(doc, "/weight", sf_shard_weight(ring, shard->name));
    sf_set_bool(doc, "/dedicated", sf_shard_is_dedicated(ring, shard));
    sf_set_bool(doc, "/draining", sf_ring_is_draining(ring, shard->name));
    sf_set_int(doc, "/objects", (int64_t)share->objects);
    sf_set_int(doc, "/pinned", (int64_t)share->pinned);
    sf_set_value(doc, "/tenants", SF_JSON("[]"));
    for (size_t i = 0; i < share->tenant_count; i++)
        sf_set_string(doc, "/tenants/-", share->tenants[i]);
    sf_load_table_store(doc, ring, shard, news);
    return sf_doc_value(doc);
}

static sf_value ring_json(const struct report *report, struct sf_arena *arena)
{
    const struct sf_roster *roster = &report->snapshot.roster;
    sf_doc *doc = sf_json_doc(arena);
    sf_set_string(doc, "/name", roster->ring->name);
    sf_set_string(doc, "/protocol", roster->ring->protocol->name);
    sf_set_string(doc, "/problem", report->snapshot.problem);
    sf_set_string(doc, "/degraded", report->degraded);
    sf_set_int(doc, "/objects", (int64_t)report->snapshot.count);
    sf_set_value(doc, "/pool", sf_pool_status_json(roster->ring, arena));
    sf_set_int(doc, "/waitingToMove", (int64_t)report->waiting_to_move);
    sf_set_value(doc, "/shards", SF_JSON("[]"));
    for (size_t i = 0; i < roster->count; i++)
        sf_set_value(doc, "/shards/-",
                     shard_json(roster->ring, &roster->shards[i], &report->shares[i],
                                &report->snapshot.news[i], arena));
    sf_listing_store(&report->handoffs, doc, "/handoffs");
    sf_listing_store(&report->given_up, doc, "/givenUp");
    sf_listing_store(&report->unserved, doc, "/unserved");
    return sf_doc_value(doc);
}

/* The command */

static int add_ring(struct sf_task *task, const sf_object *ring, bool patient, sf_doc *doc)
{
    const struct settings *settings = task->settings;
    struct sf_arena *arena = &task->arena;
    struct report report = {0};
    if (sf_snapshot_take(task->console, ring, patient, arena, &report.snapshot, &task->err) !=
        SF_OK)
        return SF_EXIT_FAILURE;
    sum_up(&report, arena);
    if (!settings->watch)
        check_admission(task, &report.snapshot);
    if (task->json)
        sf_set_value(doc, "/rings/-", ring_json(&report, arena));
    else
        show(&task->page, &report);
    return report.unserved.count > 0 || report.overdue ? SF_EXIT_FAILURE : 0;
}

static int act(struct sf_task *task)
{
    const struct settings *settings = task->settings;
    return sf_show_rings(task, add_ring, settings->watch);
}

static int run(int argc, char **argv)
{
    struct settings settings;
    struct sf_operation operation = {&sf_status_command, .most_arguments = 1, .settings = &settings,
                                     .act = act};
    return sf_operate(&operation, argc, argv);
}

const struct sf_command sf_status_command = {
    .name = "status",
    .arguments = "[RING]",
    .summary = "Show the shards, their load, the handoffs, and objects with no live shard",
    .flags = (const struct sf_flag *const[]){flags, sf_output_flags, sf_cluster_flags, NULL},
    .run = run,
};
