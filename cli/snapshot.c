#include "cli/snapshot.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/liveness.h"
#include "kube/lease_observer.h"
#include "kube/object.h"

#include <string.h>

enum {
    MAX_OWNERS = 16 /* in a chain, which a mistake can make a circle */
};

/* Rings */

static int by_name(const void *name, const void *object)
{
    return strcmp(name, sf_name(*(const sf_object *const *)object));
}

/* Among cluster-scoped objects, whose keys are their names. */
static const sf_object *const *find_named(sf_objects objects, const char *name)
{
    if (objects.count == 0)
        return NULL;
    return bsearch(name, (const void *)objects.items, objects.count, sizeof(sf_object *), by_name);
}

sf_status sf_snapshot_rings(struct sf_console *console, const char *name, struct sf_arena *arena,
                            sf_objects *rings, struct sf_error *err)
{
    sf_status status =
        sf_console_list(console, &(struct sf_query){&sf_shardrings}, arena, rings, err);
    if (status == SF_ENOTFOUND || status == SF_ENOTINSTALLED)
        return sf_fail(err, SF_ENOTINSTALLED,
                       "this cluster has no ShardRing resource; check --context, or install the "
                       "chart");
    if (status != SF_OK || !name)
        return status;

    const sf_object *const *found = find_named(*rings, name);
    if (found) {
        *rings = (sf_objects){found, 1};
        return SF_OK;
    }
    sf_fail(err, SF_ENOTFOUND, "there is no ring \"%s\"; the cluster has", name);
    for (size_t i = 0; i < rings->count; i++)
        sf_fail(err, SF_ENOTFOUND, "%s%s %s", err->message, i ? "," : "", sf_name(rings->items[i]));
    return sf_fail(err, SF_ENOTFOUND, "%s%s", err->message, rings->count ? "" : " none");
}

sf_status sf_snapshot_parse(const sf_object *object, struct sf_arena *arena,
                            const struct sf_ring **ring, struct sf_error *err)
{
    struct sf_ring *parsed;
    if (sf_ring_parse(object, &parsed, err) != SF_OK) {
        sf_wrap(err, "ring %s", sf_name(object));
        return SF_EINVAL;
    }
    *ring = sf_ring_keep(arena, parsed);
    return SF_OK;
}

/* Entries */

struct sf_entry sf_entry_of(const struct sf_ring *ring, const struct sf_resource *resource,
                            const sf_object *object, const sf_object *home)
{
    struct sf_entry entry = {
        .resource = resource,
        .object = object,
        .subject = {resource->group, resource->plural, sf_namespace(object), sf_name(object)},
        .marks = sf_marks_of(ring, sf_object_metadata(object)),
    };
    const sf_object *labelled = resource->namespaced ? home : object;
    sf_subject_classify(&entry.subject, ring,
                        labelled ? sf_get(labelled, "/metadata/labels") : (sf_value){0});
    sf_subject_select(&entry.subject, ring, sf_get(object, "/metadata/labels"));
    return entry;
}

void sf_entry_judge(struct sf_entry *entry, const struct sf_roster *roster)
{
    entry->verdict = sf_judge(roster, &entry->subject, &entry->marks,
                              entry->owner ? &entry->owner->marks : NULL);
}

bool sf_entry_is_about(const struct sf_entry *entry, const struct sf_wait *wait)
{
    return sf_wait_is_about(wait, entry->resource, sf_object_key(entry->object), &entry->marks);
}

static bool names_resource(const char *name, const struct sf_resource *resource)
{
    char *prefix = sf_format("%s/", name);
    bool names = sf_key_in(prefix, resource) != NULL;
    free(prefix);
    return names;
}

/* Why an object has no worker though its shard has a leader; SF_REASON_IN_PLACE if it has one. */
static enum sf_reason why_idle(const struct sf_entry *entry, const struct sf_roster *roster)
{
    struct sf_shard home = sf_roster_find(roster, entry->marks.shard);
    if (entry->keeper || !home.leader || !entry->marks.shard[0])
        return SF_REASON_IN_PLACE;
    if (home.state == SF_SHARD_STOPPING)
        return SF_REASON_STOPPING;
    if (roster->ring->refused && roster->ring->protocol->joinable)
        return SF_REASON_RING_REFUSED;
    for (size_t i = 0; i < entry->report->lack_count; i++) {
        if (names_resource(entry->report->lacks[i], entry->resource))
            return SF_REASON_NO_CONTROLLER;
    }
    for (size_t i = 0; i < entry->report->wait_count; i++) {
        const struct sf_wait *wait = &entry->report->waits[i];
        if (wait->kind == SF_WAIT_HANDOFF && sf_entry_is_about(entry, wait))
            return SF_REASON_HANDOFF_STUCK;
        if (wait->kind == SF_WAIT_PAUSE && sf_entry_is_about(entry, wait))
            return SF_REASON_PAUSED;
    }
    return SF_REASON_IN_PLACE;
}

void sf_entry_hear(struct sf_entry *entry, const struct sf_roster *roster,
                   const struct sf_shard_news *news, struct sf_arena *arena)
{
    entry->report = &news->report;
    if (news->lease && sf_is_set(sf_annotation(news->lease, SF_LEASE_STOPPING_ANNOTATION)) &&
        sf_roster_find(roster, entry->marks.shard).leader)
        entry->keeper =
            sf_keeper_of(news->lease, entry->resource, sf_object_key(entry->object), arena);
    enum sf_reason reason = why_idle(entry, roster);
    if (reason != SF_REASON_IN_PLACE)
        entry->verdict = (struct sf_verdict){.reason = reason, .stray = true};
    else if (entry->keeper && entry->verdict.reason == SF_REASON_AWAITING_LEADER)
        entry->verdict.reason = SF_REASON_IN_PLACE;
}

bool sf_entry_is_unserved(const struct sf_entry *entry, const struct sf_roster *roster)
{
    bool has_shard = entry->marks.shard[0] || entry->verdict.reason == SF_REASON_UNSHARDED;
    return entry->verdict.stray ||
           (has_shard && !entry->keeper &&
            sf_roster_find(roster, entry->marks.shard).state != SF_SHARD_LIVE);
}

static struct sf_forecast forecast_of(const struct sf_entry *entry, const struct sf_roster *roster,
                                      int depth)
{
    bool follows = entry->owner && depth < MAX_OWNERS;
    struct sf_forecast owner =
        follows ? forecast_of(entry->owner, roster, depth + 1) : (struct sf_forecast){0};
    struct sf_entry moved = *entry;
    moved.keeper = NULL;
    /* At most: the handoff under way ends, a move follows, and the third look finds it at rest. */
    for (int look = 0; look < 3; look++) {
        struct sf_marks *marks = &moved.marks;
        moved.verdict = sf_judge(roster, &moved.subject, marks, follows ? &owner.marks : NULL);
        bool moves = moved.verdict.action != SF_ACTION_NONE;
        if (marks->drain[0] && (moves || moved.verdict.reason == SF_REASON_HANDING_OFF))
            *marks = sf_marks_on_arrival(marks);
        else if (moves)
            *marks = sf_marks_make(moved.verdict.target, NULL, moved.verdict.target);
        else
            break;
    }
    bool with_owner = follows && sf_same(moved.marks.shard, owner.marks.shard);
    return (struct sf_forecast){moved.marks, with_owner ? owner.reason : moved.verdict.reason,
                                !sf_entry_is_unserved(&moved, roster)};
}

struct sf_forecast sf_entry_forecast(const struct sf_entry *entry, const struct sf_roster *roster)
{
    return forecast_of(entry, roster, 0);
}

/* Snapshots */

static sf_status list_namespaces(struct sf_console *console, const struct sf_ring *ring,
                                 struct sf_arena *arena, sf_objects *namespaces,
                                 struct sf_error *err)
{
    *namespaces = (sf_objects){0};
    if (!ring->namespace_selector && !ring->tenant_label)
        return SF_OK;
    struct sf_query query = {&sf_namespaces, .metadata_only = true};
    return sf_console_list(console, &query, arena, namespaces, err);
}

static sf_status add_entries(struct sf_console *console, const struct sf_ring_resource *name,
                             struct sf_arena *arena, struct sf_snapshot *snapshot,
                             struct sf_error *err)
{
    const struct sf_ring *ring = snapshot->roster.ring;
    struct sf_query query = {.metadata_only = true};
    if (sf_console_discover(console, name->group, name->plural, &query.resource, err) != SF_OK) {
        if (err->code != SF_ENOTINSTALLED)
            return err->code;
        snapshot->problem = sf_arena_strdup(arena, err->message);
        return err->code = SF_OK;
    }
    sf_objects objects;
    sf_objects namespaces;
    if (sf_console_list(console, &query, arena, &objects, err) != SF_OK ||
        list_namespaces(console, ring, arena, &namespaces, err) != SF_OK)
        return err->code;

    for (size_t i = 0; i < objects.count; i++) {
        const sf_object *const *home = find_named(namespaces, sf_namespace(objects.items[i]));
        struct sf_entry entry =
            sf_entry_of(ring, query.resource, objects.items[i], home ? *home : NULL);
        if (entry.subject.selected || entry.marks.shard[0])
            SF_PUSH(snapshot->entries, snapshot->count, entry);
    }
    return SF_OK;
}

static int by_uid(const void *a, const void *b)
{
    return strcmp(sf_uid((*(const struct sf_entry *const *)a)->object),
                  sf_uid((*(const struct sf_entry *const *)b)->object));
}

static int has_uid(const void *uid, const void *entry)
{
    return strcmp(uid, sf_uid((*(const struct sf_entry *const *)entry)->object));
}

static void link_owners(struct sf_snapshot *snapshot)
{
    const struct sf_entry **index = sf_calloc(snapshot->count + 1, sizeof(struct sf_entry *));
    for (size_t i = 0; i < snapshot->count; i++)
        index[i] = &snapshot->entries[i];
    qsort((void *)index, snapshot->count, sizeof(struct sf_entry *), by_uid);

    for (size_t i = 0; i < snapshot->count; i++) {
        char uid[64];
        sf_value owner = sf_controller_owner(snapshot->entries[i].object);
        if (!sf_json_copy_string(sf_member(owner, "uid"), uid, sizeof uid))
            continue;
        const struct sf_entry **found =
            bsearch(uid, (void *)index, snapshot->count, sizeof(struct sf_entry *), has_uid);
        snapshot->entries[i].owner = found ? *found : NULL;
    }
    free((void *)index);
}

static bool has_shard(const struct sf_shard *shards, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (sf_same(shards[i].name, name))
            return true;
    }
    return false;
}

static void add_missing_shards(struct sf_snapshot *snapshot, struct sf_arena *arena)
{
    struct sf_roster *roster = &snapshot->roster;
    const struct sf_ring *ring = roster->ring;
    struct sf_shard *shards = NULL;
    size_t count = 0;
    for (size_t i = 0; i < roster->count; i++)
        SF_PUSH(shards, count, roster->shards[i]);
    for (size_t i = 0; i < snapshot->count + ring->draining_count; i++) {
        const char *name = i < snapshot->count ? snapshot->entries[i].marks.shard
                                               : ring->draining[i - snapshot->count];
        if (name[0] && !has_shard(shards, count, name))
            SF_PUSH(shards, count, sf_roster_find(roster, name));
    }
    roster->shards = sf_arena_keep(arena, shards, free);
    roster->count = count;
}

struct sf_shard_news sf_shard_news_read(struct sf_console *console, const struct sf_ring *ring,
                                        const char *shard, struct sf_arena *arena)
{
    struct sf_shard_news news = {sf_liveness_lease(console, ring, shard, arena)};
    if (news.lease)
        news.report = sf_leader_report_of(news.lease, arena);
    news.load_status = sf_load_of(news.lease, arena, &news.load);
    return news;
}

static void hear_shards(struct sf_console *console, struct sf_snapshot *snapshot,
                        struct sf_arena *arena)
{
    const struct sf_roster *roster = &snapshot->roster;
    snapshot->news = sf_arena_alloc(arena, roster->count + 1, sizeof *snapshot->news);
    for (size_t i = 0; i < roster->count; i++) {
        snapshot->news[i] =
            sf_shard_news_read(console, roster->ring, roster->shards[i].name, arena);
        for (size_t j = 0; j < snapshot->count; j++) {
            if (sf_same(snapshot->entries[j].marks.shard, roster->shards[i].name))
                sf_entry_hear(&snapshot->entries[j], roster, &snapshot->news[i], arena);
        }
    }
}

sf_value sf_ring_condition(const sf_object *ring, const char *type, const char *status)
{
    SF_EACH (condition, sf_get(ring, "/status/conditions")) {
        if (sf_string_is(sf_member(condition.value, "type"), type) &&
            sf_string_is(sf_member(condition.value, "status"), status))
            return condition.value;
    }
    return (sf_value){0};
}

sf_status sf_snapshot_take(struct sf_console *console, const sf_object *ring, bool patient,
                           struct sf_arena *arena, struct sf_snapshot *snapshot,
                           struct sf_error *err)
{
    *snapshot = (struct sf_snapshot){
        .problem =
            sf_json_string(arena, sf_member(sf_ring_condition(ring, "Ready", "False"), "message"))};
    const struct sf_ring *parsed = NULL;
    if (sf_snapshot_parse(ring, arena, &parsed, err) != SF_OK ||
        sf_liveness_check(console, parsed, patient, arena, &snapshot->roster, err) != SF_OK)
        return err->code;

    sf_status status = SF_OK;
    for (size_t i = 0; status == SF_OK && i < parsed->resource_count; i++)
        status = add_entries(console, &parsed->resources[i], arena, snapshot, err);
    sf_arena_keep(arena, snapshot->entries, free);
    if (status != SF_OK)
        return status;

    link_owners(snapshot);
    for (size_t i = 0; i < snapshot->count; i++)
        sf_entry_judge(&snapshot->entries[i], &snapshot->roster);
    add_missing_shards(snapshot, arena);
    hear_shards(console, snapshot, arena);
    return SF_OK;
}

sf_status sf_snapshot_named(struct sf_console *console, const char *name, bool patient,
                            struct sf_arena *arena, struct sf_snapshot *snapshot,
                            struct sf_error *err)
{
    sf_objects rings;
    sf_status status = sf_snapshot_rings(console, name, arena, &rings, err);
    if (status != SF_OK)
        return status;
    return sf_snapshot_take(console, rings.items[0], patient, arena, snapshot, err);
}

sf_status sf_snapshot_require_shard(const struct sf_snapshot *snapshot, const char *shard,
                                    struct sf_error *err)
{
    const struct sf_roster *roster = &snapshot->roster;
    if (has_shard(roster->shards, roster->count, shard))
        return SF_OK;
    sf_fail(err, SF_ENOTFOUND, "ring %s has no shard \"%s\"; it has", roster->ring->name, shard);
    for (size_t i = 0; i < roster->count; i++)
        sf_fail(err, SF_ENOTFOUND, "%s%s %s", err->message, i ? "," : "", roster->shards[i].name);
    return sf_fail(err, SF_ENOTFOUND, "%s%s", err->message, roster->count ? "" : " none");
}
