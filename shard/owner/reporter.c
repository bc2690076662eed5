#include "shard/owner/reporter.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "kube/object.h"
#include "shard/owner/coverage.h"
#include "shard/ring/load.h"

#include <string.h>

enum {
    /* An object's annotations may come to 256 KiB, and four stopping replicas may share them. */
    MAX_KEPT_BYTES = 48 * 1024,
    MAX_WAITS = 200,
    LONG_RECONCILE_MS = 5 * 1000,
};

struct kept {
    struct sf_arena *arena;
    struct sf_buf names;
};

static void add_kept(void *user, const struct sf_activity *activity)
{
    struct kept *kept = user;
    if (activity->state == SF_WORK_IDLE || kept->names.size > MAX_KEPT_BYTES)
        return;
    const char *keys[] = {activity->key, activity->serial ? "*" : NULL};
    for (size_t i = 0; i < 2 && keys[i]; i++) {
        const char *name = sf_lease_key(kept->arena, activity->main, keys[i]);
        sf_buf_add_text(&kept->names, kept->names.size > 1 ? "," : "");
        sf_buf_add_json_string(&kept->names, name, strlen(name));
    }
}

sf_value sf_keys_to_keep(const struct sf_work *work, struct sf_arena *arena)
{
    struct kept kept = {arena};
    sf_buf_add_char(&kept.names, '[');
    work->survey(work->user, add_kept, &kept);
    sf_buf_add_char(&kept.names, ']');
    size_t size = kept.names.size;
    const char *text = sf_arena_keep(arena, sf_buf_take(&kept.names), free);
    return size > MAX_KEPT_BYTES ? (sf_value){0} : (sf_value){text, size};
}

struct draft {
    struct sf_leader_report *report;
    struct sf_arena *arena;
    const struct sf_resource *main; /* whose gate is being surveyed */
    int64_t now_ms;
    int64_t wall_us;
};

static int64_t wall_time(const struct draft *draft, int64_t time_ms)
{
    return draft->wall_us + (time_ms - draft->now_ms) * 1000;
}

static void add_wait(struct draft *draft, const struct sf_resource *main, const char *key,
                     struct sf_wait wait)
{
    struct sf_leader_report *report = draft->report;
    if (report->wait_count == MAX_WAITS) {
        report->more++;
        return;
    }
    wait.object = sf_lease_key(draft->arena, main, key);
    wait.error = sf_arena_strdup(draft->arena, wait.error);
    report->waits[report->wait_count++] = wait;
}

static void add_departure(void *user, const struct sf_departure *departure)
{
    struct draft *draft = user;
    if (departure->stuck)
        add_wait(draft, draft->main, departure->key,
                 (struct sf_wait){.kind = SF_WAIT_HANDOFF,
                                  .since_us = wall_time(draft, departure->paused_ms),
                                  .failures = departure->handoff->failures,
                                  .error = departure->error});
}

static void add_activity(void *user, const struct sf_activity *activity)
{
    struct draft *draft = user;
    struct sf_wait wait = {.controller = activity->controller};
    if (activity->state == SF_WORK_IDLE) {
        wait.kind = SF_WAIT_BACKOFF;
        wait.until_us = wall_time(draft, activity->retry_ms);
        wait.failures = activity->failures;
        wait.error = activity->error;
    } else if (activity->state == SF_WORK_RUNNING &&
               activity->since_ms + LONG_RECONCILE_MS <= draft->now_ms) {
        wait.kind = SF_WAIT_RUNNING;
        wait.since_us = wall_time(draft, activity->since_ms);
    } else {
        return;
    }
    add_wait(draft, activity->main, activity->key, wait);
}

void sf_report_waits(struct sf_leader_report *report, const struct sf_work *work,
                     const struct sf_gatekeeper *keeper, struct sf_arena *arena)
{
    report->waits = sf_arena_alloc(arena, MAX_WAITS, sizeof *report->waits);
    struct draft draft = {report, arena, .now_ms = sf_now_ms(), .wall_us = sf_wall_us()};
    for (size_t i = 0; (draft.main = work->resource(work->user, NULL, i)); i++)
        sf_gate_survey(sf_gatekeeper_gate(keeper, draft.main), draft.now_ms, add_departure, &draft);
    work->survey(work->user, add_activity, &draft);
}

void sf_report_lacks(struct sf_leader_report *report, const struct sf_work *work,
                     const struct sf_ring *ring, struct sf_arena *arena)
{
    report->lacks = sf_arena_alloc(arena, ring->resource_count, sizeof(char *));
    for (size_t i = 0; i < ring->resource_count; i++) {
        const struct sf_ring_resource *main = &ring->resources[i];
        if (!sf_works_on(work, main->group, main->plural))
            report->lacks[report->lack_count++] =
                sf_resource_name(arena, main->group, main->plural);
    }
}

struct judge {
    const struct sf_work *work;
    const struct sf_ring *ring;
};

static bool is_fixed(void *user, const sf_object *object)
{
    const struct judge *judge = user;
    struct sf_marks marks = sf_marks_of(judge->ring, sf_object_metadata(object));
    return marks.drain[0] || sf_marks_are_pin(judge->ring, &marks) ||
           sf_follows_an_owner(judge->work, object);
}

const char *sf_report_load(const struct sf_work *work, const struct sf_ring *ring,
                           const char *leader, struct sf_arena *arena)
{
    if (!work->measure)
        return NULL;
    struct sf_load_request request = {ring->balances_load, is_fixed, &(struct judge){work, ring}};
    struct sf_load load = {leader, sf_wall_us(), work->measure(work->user, &request, arena)};
    if (!load.figures.controller_count)
        return NULL;
    struct sf_buf text = {0};
    sf_load_write(&load, &text);
    return sf_arena_keep(arena, sf_buf_take(&text), free);
}
