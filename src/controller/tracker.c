#include "controller/tracker.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/loop.h"
#include "kube/informer.h"
#include "kube/object.h"

enum {
    REVIEW_MS =
        60 * 1000, /* a watch outlives its last reader by this, and is not refused oftener */
};

/* One reader's knowledge of one object. */
struct reading {
    struct reader *reader;
    struct target *target;
    uint64_t version; /* the latest that it knows of, or that the watch has shown meanwhile */
    bool is_under_way;
    struct reading *prev, *next; /* of the target */
    struct reading *next_of_reader;
};

struct reader {
    struct reading *readings;
    UT_hash_handle hh;
    char key[];
};

struct target {
    struct scope *scope;
    struct reading *readings;
    UT_hash_handle hh;
    char name[];
};

/* One resource in one namespace. */
struct scope {
    struct sf_tracker *tracker;
    const struct sf_resource *resource;
    char *namespace_name;
    struct target *targets;
    struct sf_informer *informer; /* NULL while it is refused */
    bool has_listed, was_refused;
    struct sf_timer review;
    UT_hash_handle hh;
    char id[];
};

struct sf_tracker {
    struct sf_kube *kube;
    void (*outdated)(void *user, const char *key);
    void *user;
    struct scope *scopes;
    struct reader *readers;
};

/* ---- The watches ---- */

static void on_changed(void *user, const struct sf_change *change)
{
    struct scope *scope = user;
    const sf_object *object = change->after ? change->after : change->before;
    struct target *target;
    HASH_FIND_STR(scope->targets, sf_name(object), target);
    uint64_t version = sf_object_version(object);
    for (struct reading *reading = target ? target->readings : NULL; reading;
         reading = reading->next) {
        if (version <= reading->version)
            continue;
        reading->version = version;
        if (!reading->is_under_way)
            scope->tracker->outdated(scope->tracker->user, reading->reader->key);
    }
}

/* A list after a gap shows what has changed, but not what has gone. */
static void on_listed(void *user)
{
    struct scope *scope = user;
    for (struct target *target = scope->has_listed ? scope->targets : NULL; target;
         target = target->hh.next)
        for (const struct reading *reading = target->readings; reading; reading = reading->next)
            if (reading->version > 0)
                scope->tracker->outdated(scope->tracker->user, reading->reader->key);
    scope->has_listed = true;
}

static void on_failed(void *user, const struct sf_error *err)
{
    struct scope *scope = user;
    if (err->code != SF_EFORBIDDEN && err->code != SF_ENOTINSTALLED)
        return;
    if (!scope->was_refused)
        SF_WARN("cannot watch what reconciles read, so a change to it starts none", "resource",
                scope->resource->plural, "namespace", scope->namespace_name, "error", err->message);
    scope->was_refused = true;
    scope->has_listed = false;
    sf_informer_free(scope->informer);
    scope->informer = NULL;
    sf_timer_after(&scope->review, 5 * REVIEW_MS);
}

static void start_watch(struct scope *scope)
{
    scope->informer = sf_informer_start(
        scope->tracker->kube, &(struct sf_informer_options){
                                  .resource = scope->resource,
                                  .namespaces = (const char *const[]){scope->namespace_name},
                                  .namespace_count = 1,
                                  .metadata_only = true,
                                  .uncached = true,
                                  .changed = on_changed,
                                  .synced = on_listed,
                                  .failed = on_failed,
                                  .user = scope,
                              });
}

static void free_scope(struct scope *scope)
{
    sf_timer_stop(&scope->review);
    sf_informer_free(scope->informer);
    free(scope->namespace_name);
    free(scope);
}

static void review(void *user)
{
    struct scope *scope = user;
    if (!scope->targets) {
        HASH_DEL(scope->tracker->scopes, scope);
        free_scope(scope);
    } else if (!scope->informer) {
        start_watch(scope);
    }
}

static struct scope *scope_of(struct sf_tracker *tracker, const struct sf_tracked_read *read)
{
    const char *namespace_name = read->resource->namespaced ? read->namespace_name : "";
    char *id =
        sf_format("%s/%s/%s", read->resource->api_version, read->resource->plural, namespace_name);
    struct scope *scope;
    HASH_FIND_STR(tracker->scopes, id, scope);
    if (!scope) {
        scope = SF_NEW_NAMED(struct scope, id, id);
        scope->tracker = tracker;
        scope->resource = read->resource;
        scope->namespace_name = sf_strdup(namespace_name);
        sf_timer_init(&scope->review, sf_kube_loop(tracker->kube), review, scope);
        HASH_ADD_STR(tracker->scopes, id, scope);
        start_watch(scope);
    }
    free(id);
    return scope;
}

/* ---- The readings ---- */

static struct reading *reading_of(struct sf_tracker *tracker, const struct sf_tracked_read *read)
{
    struct reader *reader;
    HASH_FIND_STR(tracker->readers, read->reader, reader);
    if (!reader) {
        reader = SF_NEW_NAMED(struct reader, key, read->reader);
        HASH_ADD_STR(tracker->readers, key, reader);
    }
    struct scope *scope = scope_of(tracker, read);
    struct target *target;
    HASH_FIND_STR(scope->targets, read->name, target);
    if (!target) {
        target = SF_NEW_NAMED(struct target, name, read->name);
        target->scope = scope;
        HASH_ADD_STR(scope->targets, name, target);
    }
    struct reading *reading = reader->readings;
    while (reading && reading->target != target)
        reading = reading->next_of_reader;
    if (!reading) {
        reading = SF_NEW(struct reading);
        *reading = (struct reading){reader, target, .next_of_reader = reader->readings};
        reader->readings = reading;
        DL_APPEND(target->readings, reading);
    }
    return reading;
}

void sf_tracker_begin_read(struct sf_tracker *tracker, const struct sf_tracked_read *read)
{
    reading_of(tracker, read)->is_under_way = true;
}

void sf_tracker_end_read(struct sf_tracker *tracker, const struct sf_tracked_read *read,
                         uint64_t version)
{
    struct reading *reading = reading_of(tracker, read);
    reading->is_under_way = false;
    if (reading->version > version)
        tracker->outdated(tracker->user, read->reader);
    else
        reading->version = version;
}

static void free_reader(struct reader *reader)
{
    for (struct reading *reading; (reading = reader->readings);) {
        struct target *target = reading->target;
        struct scope *scope = target->scope;
        reader->readings = reading->next_of_reader;
        DL_DELETE(target->readings, reading);
        free(reading);
        if (target->readings)
            continue;
        HASH_DEL(scope->targets, target);
        free(target);
        if (!scope->targets && scope->informer)
            sf_timer_after(&scope->review, REVIEW_MS);
    }
    free(reader);
}

void sf_tracker_forget(struct sf_tracker *tracker, const char *key)
{
    if (!key) {
        SF_HASH_FREE_ALL(tracker->readers, free_reader);
        return;
    }
    struct reader *reader;
    HASH_FIND_STR(tracker->readers, key, reader);
    if (!reader)
        return;
    HASH_DEL(tracker->readers, reader);
    free_reader(reader);
}

struct sf_tracker *sf_tracker_new(struct sf_kube *kube,
                                  void (*outdated)(void *user, const char *key), void *user)
{
    struct sf_tracker *tracker = SF_NEW(struct sf_tracker);
    *tracker = (struct sf_tracker){kube, outdated, user};
    return tracker;
}

void sf_tracker_free(struct sf_tracker *tracker)
{
    sf_tracker_forget(tracker, NULL);
    SF_HASH_FREE_ALL(tracker->scopes, free_scope);
    free(tracker);
}
