#include "cli/waits.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "kube/object.h"

#include <inttypes.h>

/* Each function below returns NULL if the object waits for nothing of that kind. */

static const char *for_a_move(const struct sf_entry *entry, const struct sf_roster *roster,
                              struct sf_arena *arena)
{
    const char *shard = entry->marks.shard;
    if (entry->verdict.action != SF_ACTION_NONE)
        return sf_arena_format(arena, "the rebalancer (in shardfleet webhook) to %s %s",
                               shard[0] ? "move it to" : "place it on", entry->verdict.target);
    struct sf_shard home = sf_roster_find(roster, shard);
    bool live = home.state == SF_SHARD_LIVE;
    switch (entry->verdict.reason) {
    case SF_REASON_HANDING_OFF:
        if (sf_marks_hidden(&entry->marks))
            return sf_arena_format(arena, "%s to take it in", shard);
        return sf_arena_format(arena, "%s to end its work on it and hand it to %s", shard,
                               entry->marks.drain);
    case SF_REASON_AWAITING_LEADER:
        return sf_arena_format(arena, "%s to get a leader, or failoverAfter (%s) to pass",
                               live ? "another shard" : shard,
                               sf_duration_text(roster->ring->failover_after_ms).text);
    case SF_REASON_STOPPING:
        return sf_arena_format(arena, "a successor to %s, the stopping leader of %s; start one",
                               home.leader, shard);
    case SF_REASON_AWAITING_OWNER:
        return "its owner to reach a live shard";
    case SF_REASON_NO_SHARD:
        return "a shard that may take its tenant's objects to start";
    case SF_REASON_CANNOT_ACKNOWLEDGE:
        return sf_arena_format(arena, "%s to be stopped", shard);
    case SF_REASON_UNSHARDED:
        return "the controller of unlabelled objects to stay stopped for failoverAfter";
    case SF_REASON_LEASES_UNKNOWN:
        return sf_arena_format(arena, "%s and its leases to be listed in spec.shards", shard);
    case SF_REASON_RING_REFUSED:
        return "the older ring with the same label to be deleted";
    case SF_REASON_NO_CONTROLLER:
        return sf_arena_format(arena, "%s to run a controller for %s", shard,
                               entry->resource->plural);
    case SF_REASON_PINNED:
        return live ? NULL
                    : sf_arena_format(arena, "%s to start, or the label %s to be removed", shard,
                                      roster->ring->label_key);
    default:
        return NULL;
    }
}

static const char *for_another_handoff(const struct sf_entry *entry, const struct sf_ring *ring,
                                       struct sf_arena *arena)
{
    struct sf_given_up note;
    if (!sf_given_up_of(ring, entry->object, arena, &note))
        return NULL;
    if (entry->verdict.action == SF_ACTION_NONE && !entry->marks.drain[0])
        return sf_arena_format(arena, "nothing, but its handoff to %s was given up: %s", note.to,
                               note.error);
    return sf_arena_format(arena, "another try, as its last handoff, to %s, was given up: %s",
                           note.to, note.error);
}

static const char *for_a_leader(const struct sf_entry *entry, struct sf_arena *arena)
{
    if (entry->keeper)
        return sf_arena_format(arena, "the stopping leader %s to end its reconcile", entry->keeper);
    if (entry->report && entry->report->unable)
        return sf_arena_format(arena, "a replica that can work, which %s cannot: %s",
                               entry->report->leader, entry->report->unable);
    return NULL;
}

/* The times are the leader's, so they are shown as it gave them. */
static const char *describe_wait(const struct sf_wait *wait, struct sf_arena *arena)
{
    if ((wait->kind == SF_WAIT_COMMAND || wait->kind == SF_WAIT_PAUSE) && wait->error)
        return sf_arena_format(arena, "%s, since %s", wait->error,
                               sf_timestamp(wait->since_us).text);
    struct sf_buf text = {0};
    if (wait->kind == SF_WAIT_BACKOFF && wait->failures == 0) {
        sf_buf_add_text(&text, "a postponed reconcile");
    } else if (wait->kind == SF_WAIT_BACKOFF) {
        sf_buf_printf(&text, "a backoff after %" PRId64 " failure%s", wait->failures,
                      wait->failures == 1 ? "" : "s");
    } else {
        sf_buf_add_text(&text,
                        wait->kind == SF_WAIT_RUNNING ? "a reconcile" : "a handoff that is stuck");
    }
    if (wait->controller)
        sf_buf_printf(&text, " of %s", wait->controller);
    if (wait->until_us)
        sf_buf_printf(&text, ", until %s", sf_timestamp(wait->until_us).text);
    else if (wait->since_us)
        sf_buf_printf(&text, ", since %s", sf_timestamp(wait->since_us).text);
    if (wait->error)
        sf_buf_printf(&text, ": %s", wait->error);
    return sf_arena_keep(arena, sf_buf_take(&text), free);
}

static const char *for_finalizers(const sf_object *object, struct sf_arena *arena)
{
    sf_value finalizers = sf_get(object, "/metadata/finalizers");
    if (!sf_is_deleting(object) || !sf_count(finalizers))
        return NULL;
    const char *names = NULL;
    SF_EACH (finalizer, finalizers) {
        const char *name = sf_json_string(arena, finalizer.value);
        names = names ? sf_arena_format(arena, "%s, %s", names, name) : name;
    }
    return sf_arena_format(arena, "the finalizer%s %s, as it is being deleted",
                           sf_count(finalizers) > 1 ? "s" : "", names);
}

static void add(struct sf_strings *waits, const char *text)
{
    if (text)
        SF_PUSH(waits->items, waits->count, text);
}

struct sf_strings sf_entry_waits(const struct sf_entry *entry, const struct sf_roster *roster,
                                 struct sf_arena *arena)
{
    struct sf_strings waits = {0};
    add(&waits, for_a_move(entry, roster, arena));
    add(&waits, for_another_handoff(entry, roster->ring, arena));
    add(&waits, for_a_leader(entry, arena));
    const struct sf_leader_report *report = entry->report;
    for (size_t i = 0; report && i < report->wait_count; i++) {
        if (sf_entry_is_about(entry, &report->waits[i]))
            add(&waits, describe_wait(&report->waits[i], arena));
    }
    add(&waits, for_finalizers(entry->object, arena));
    if (waits.count == 0 && report && report->more > 0)
        add(&waits,
            "perhaps a backoff: more objects wait on its shard than that can report; see its log");
    sf_arena_keep(arena, (void *)waits.items, free);
    return waits;
}

bool sf_wait_is_failure(const struct sf_wait *wait)
{
    return wait->kind == SF_WAIT_BACKOFF && wait->failures > 0 && wait->error;
}
