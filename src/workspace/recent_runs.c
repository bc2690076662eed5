#include "workspace/recent_runs.h"

#include "base/json.h"
#include "base/text.h"

struct sf_recent_run sf_recent_run_read(struct sf_arena *arena, sf_value entry)
{
    return (struct sf_recent_run){
        .id = sf_json_string(arena, sf_at(entry, "/id")),
        .operation = sf_json_string(arena, sf_at(entry, "/operation")),
        .result = sf_json_string(arena, sf_at(entry, "/result")),
        .reason = sf_json_string(arena, sf_at(entry, "/reason")),
        .started_at = sf_json_string(arena, sf_at(entry, "/startedAt")),
        .ended_at = sf_json_string(arena, sf_at(entry, "/endedAt")),
        .commit = sf_json_string(arena, sf_at(entry, "/commit")),
        .plan = sf_json_string(arena, sf_at(entry, "/plan")),
        .generation = sf_to_int(sf_at(entry, "/generation"), 0),
        .add = sf_to_int(sf_at(entry, "/add"), 0),
        .change = sf_to_int(sf_at(entry, "/change"), 0),
        .destroy = sf_to_int(sf_at(entry, "/destroy"), 0),
        .digest = sf_json_string(arena, sf_at(entry, "/digest")),
        .failures = sf_to_int(sf_at(entry, "/failures"), 0),
    };
}

static void set_if_given(sf_doc *entry, const char *path, const char *text)
{
    if (text)
        sf_set_string(entry, path, text);
}

static sf_value encode(struct sf_arena *arena, const struct sf_recent_run *run)
{
    sf_doc *entry = sf_json_doc(arena);
    set_if_given(entry, "/id", run->id);
    set_if_given(entry, "/operation", run->operation);
    set_if_given(entry, "/result", run->result);
    set_if_given(entry, "/reason", run->reason);
    set_if_given(entry, "/startedAt", run->started_at);
    set_if_given(entry, "/endedAt", run->ended_at);
    set_if_given(entry, "/commit", run->commit);
    set_if_given(entry, "/plan", run->plan);
    sf_set_int(entry, "/generation", run->generation);
    sf_set_int(entry, "/add", run->add);
    sf_set_int(entry, "/change", run->change);
    sf_set_int(entry, "/destroy", run->destroy);
    set_if_given(entry, "/digest", run->digest);
    if (run->failures)
        sf_set_int(entry, "/failures", run->failures);
    return sf_doc_value(entry);
}

sf_value sf_recent_runs_find(sf_value status, const char *id)
{
    SF_EACH (entry, sf_at(status, "/runs")) {
        if (id && sf_string_is(sf_at(entry.value, "/id"), id))
            return entry.value;
    }
    return (sf_value){0};
}

/* The oldest, except that a night of retries must not push out the runs that changed something. */
static sf_value choose_to_drop(sf_value runs)
{
    sf_value oldest = {0}, oldest_unapplied = {0};
    size_t index = 0;
    SF_EACH (entry, runs) {
        oldest = entry.value;
        if (++index >= SF_MAX_RECENT_RUNS / 2 &&
            !sf_string_is(sf_at(entry.value, "/result"), SF_RUN_SUCCEEDED))
            oldest_unapplied = entry.value;
    }
    return sf_is_set(oldest_unapplied) ? oldest_unapplied : oldest;
}

const char *sf_recent_runs_put(struct sf_arena *arena, sf_doc *status,
                               const struct sf_recent_run *run)
{
    sf_value all = sf_doc_value(status), runs = sf_at(all, "/runs");
    sf_value earlier = sf_recent_runs_find(all, run->id), dropped = {0};
    sf_doc *list = sf_json_doc(arena);
    if (!sf_is_set(earlier)) {
        sf_set_value(list, "/runs/-", encode(arena, run));
        dropped = sf_count(runs) >= SF_MAX_RECENT_RUNS ? choose_to_drop(runs) : dropped;
    }
    SF_EACH (entry, runs) {
        if (entry.value.json != dropped.json)
            sf_set_value(list, "/runs/-",
                         entry.value.json == earlier.json ? encode(arena, run) : entry.value);
    }
    const char *dropped_id = sf_json_string(arena, sf_at(dropped, "/id"));
    sf_set_value(status, "/runs", sf_at(sf_doc_value(list), "/runs"));
    return dropped_id;
}

void sf_recent_runs_end_abandoned(struct sf_arena *arena, sf_doc *status, const char *cancel)
{
    sf_value newest = sf_at(sf_doc_value(status), "/runs/0");
    if (!sf_string_is(sf_at(newest, "/result"), SF_RUN_RUNNING))
        return;
    struct sf_recent_run run = sf_recent_run_read(arena, newest);
    run.result = sf_same(run.id, cancel) ? SF_RUN_CANCELLED : SF_RUN_INTERRUPTED;
    sf_recent_runs_put(arena, status, &run);
    sf_set_value(status, "/phase", (sf_value){0});
}
