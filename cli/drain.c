/* shardfleet drain: marks a shard to be emptied, and follows the rebalancer as it does that. */
#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/draining.h"
#include "cli/listing.h"
#include "cli/operator.h"

enum {
    BAR_WIDTH = 30,
    LOOK_PERIOD_MS = 250,
    STALL_MS = 3000, /* with no progress, before we say what it waits for */
};

struct settings {
    bool wait;
    int64_t timeout_ms;
};

static const struct sf_flag flags[] = {
    {"wait", SF_FLAG_BOOL, offsetof(struct settings, wait), .fallback = "true",
     .help = "Wait until nothing more can leave the shard."},
    {"timeout", SF_FLAG_DURATION, offsetof(struct settings, timeout_ms), "DURATION", "0s",
     .help = "Stop waiting after this long, or 0 for never. The shard goes on draining."},
    {0},
};

struct drain {
    struct sf_task *task;
    const char *ring;
    const char *shard;
    struct sf_page progress; /* on stderr */

    struct sf_snapshot snapshot;
    struct sf_listing remaining;
    size_t leaving; /* of the remaining, those that will in time */
    const char *obstacle;
    size_t moved;
    int64_t moved_ms;
};

/* Only a person can make an object leave that stays for one of these reasons. */
static bool is_stuck(enum sf_reason reason)
{
    return reason == SF_REASON_PINNED || reason == SF_REASON_NO_SHARD ||
           reason == SF_REASON_LEASES_UNKNOWN;
}

static const char *obstacle_of(const struct sf_entry *entry)
{
    if (entry->verdict.action == SF_ACTION_NONE)
        return sf_reason_text(entry->verdict.reason);
    return entry->marks.given_up ? "a handoff was given up; shardfleet explain says why"
                                 : "nothing moves; is shardfleet webhook running?";
}

static void count_remaining(struct drain *drain)
{
    size_t before = drain->remaining.count;
    drain->remaining = (struct sf_listing){0};
    drain->leaving = 0;
    for (size_t i = 0; i < drain->snapshot.count; i++) {
        const struct sf_entry *entry = &drain->snapshot.entries[i];
        if (!sf_same(entry->marks.shard, drain->shard) &&
            !sf_same(entry->marks.drain, drain->shard))
            continue;
        struct sf_forecast forecast = sf_entry_forecast(entry, &drain->snapshot.roster);
        bool stuck = sf_same(forecast.marks.shard, drain->shard) && is_stuck(forecast.reason);
        SF_PUSH(drain->remaining.items, drain->remaining.count,
                (struct sf_listed){entry, entry->marks.drain,
                                   stuck ? forecast.reason : entry->verdict.reason});
        if (!stuck && drain->leaving++ == 0)
            drain->obstacle = obstacle_of(entry);
    }
    sf_arena_keep(&drain->task->arena, drain->remaining.items, free);
    if (drain->remaining.count < before) {
        drain->moved += before - drain->remaining.count;
        drain->moved_ms = sf_now_ms();
    }
}

static sf_status look(struct drain *drain, bool patient)
{
    struct sf_task *task = drain->task;
    sf_arena_clear(&task->arena);
    sf_status status = sf_snapshot_named(task->console, drain->ring, patient, &task->arena,
                                         &drain->snapshot, &task->err);
    if (status == SF_OK)
        count_remaining(drain);
    return status;
}

static void show_progress(struct drain *drain)
{
    struct sf_page *page = &drain->progress;
    size_t total = drain->moved + drain->remaining.count;
    if (drain->task->json || total == 0)
        return;
    sf_page_add(page, SF_PLAIN, "Draining %s  ", drain->shard);
    sf_page_add(page, SF_ACCENT, "%s", sf_page_bar(page, drain->moved, total, BAR_WIDTH, true));
    sf_page_add(page, SF_PLAIN, "  %zu/%zu", drain->moved, total);
    const char *trouble = sf_console_trouble(drain->task->console);
    if (drain->leaving > 0 && sf_now_ms() >= drain->moved_ms + STALL_MS)
        sf_page_add(page, SF_WARNING, "  %s", trouble ? trouble : drain->obstacle);
    sf_page_print_progress(page);
}

/* Returns when nothing more can leave. */
static sf_status follow(struct drain *drain, int64_t timeout_ms)
{
    struct sf_task *task = drain->task;
    int64_t deadline_ms = timeout_ms > 0 ? sf_now_ms() + timeout_ms : SF_NEVER;
    drain->moved_ms = sf_now_ms();
    bool marked = false; /* our own write takes a moment to reach the cache */
    for (;;) {
        if (sf_ring_is_draining(drain->snapshot.roster.ring, drain->shard)) {
            marked = true;
            show_progress(drain);
            if (drain->leaving == 0)
                return SF_OK;
        } else if (marked || sf_now_ms() >= drain->moved_ms + 10 * STALL_MS) {
            return sf_fail(&task->err, SF_ECONFLICT, "somebody has undrained %s", drain->shard);
        }
        if (sf_now_ms() >= deadline_ms)
            return sf_fail(&task->err, SF_ETIMEOUT,
                           "%s is not empty after %s, and goes on draining", drain->shard,
                           sf_duration_text(timeout_ms).text);
        if (sf_console_pause(task->console, LOOK_PERIOD_MS, &task->err) != SF_OK)
            return sf_fail(&task->err, SF_ECANCELLED,
                           "interrupted; %s goes on draining until 'shardfleet undrain %s %s'",
                           drain->shard, drain->ring, drain->shard);
        if (look(drain, false) != SF_OK)
            return task->err.code;
    }
}

static bool has_pins(const struct sf_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        if (listing->items[i].reason == SF_REASON_PINNED)
            return true;
    }
    return false;
}

static void report(const struct drain *drain, bool waited)
{
    struct sf_task *task = drain->task;
    struct sf_page *page = &task->page;
    if (task->json) {
        sf_doc *doc = sf_json_doc(&task->arena);
        sf_set_string(doc, "/ring", drain->ring);
        sf_set_string(doc, "/shard", drain->shard);
        sf_set_bool(doc, "/draining", true);
        sf_set_int(doc, "/moved", (int64_t)drain->moved);
        sf_listing_store(&drain->remaining, doc, "/remaining");
        sf_task_add_json(task, doc);
    } else if (drain->remaining.count == 0) {
        sf_page_line(page, SF_GOOD, "%s is empty, and is given nothing until it is undrained.",
                     drain->shard);
    } else if (!waited) {
        sf_page_line(page, SF_PLAIN, "%s is draining, with %s on it.", drain->shard,
                     sf_page_count(page, drain->remaining.count, "object"));
    } else {
        sf_page_line(page, SF_BAD, "%s still has %s:", drain->shard,
                     sf_page_count(page, drain->remaining.count, "object"));
        sf_listing_show(&drain->remaining, drain->leaving > 0 ? 10 : SIZE_MAX, page);
        if (has_pins(&drain->remaining))
            sf_page_line(page, SF_PLAIN, "To unpin one: kubectl label -n NAMESPACE OBJECT %s-",
                         drain->snapshot.roster.ring->label_key);
    }
}

static int act(struct sf_task *task)
{
    const struct settings *settings = task->settings;
    struct drain drain = {task, task->arguments.items[0], task->arguments.items[1],
                          sf_page_for(stderr)};
    bool changed;
    if (look(&drain, true) != SF_OK ||
        sf_snapshot_require_shard(&drain.snapshot, drain.shard, &task->err) != SF_OK ||
        sf_check_drainable(&drain.snapshot, drain.shard, &task->arena, &task->err) != SF_OK ||
        sf_set_draining(task->console, drain.ring, drain.shard, true, &changed, &task->err) !=
            SF_OK)
        return SF_EXIT_FAILURE;

    sf_status status = settings->wait ? follow(&drain, settings->timeout_ms) : SF_OK;
    sf_page_end_progress(&drain.progress);
    if (status == SF_OK || status == SF_ETIMEOUT)
        report(&drain, settings->wait);
    return status == SF_OK && (!settings->wait || drain.remaining.count == 0) ? 0 : SF_EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    struct settings settings;
    struct sf_operation operation = {&sf_drain_command, .least_arguments = 2, .most_arguments = 2,
                                     .settings = &settings, .act = act};
    return sf_operate(&operation, argc, argv);
}

const struct sf_command sf_drain_command = {
    .name = "drain",
    .arguments = "RING SHARD",
    .summary = "Move every object off a shard, and give it no new ones",
    .flags = (const struct sf_flag *const[]){flags, sf_output_flags, sf_cluster_flags, NULL},
    .run = run,
};
