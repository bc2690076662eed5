#include "webhook/handoff_watch.h"

#include "base/clock.h"
#include "base/hash.h"
#include "kube/informer.h"

struct record {
    struct sf_watched_handoff handoff;
    UT_hash_handle hh;
    char uid[];
};

/* One main resource. */
struct stream {
    struct sf_handoff_watch *watch;
    const struct sf_resource *resource;
    struct sf_informer *informer;
    struct stream *next;
};

struct sf_handoff_watch {
    struct sf_handoff_watch_options options;
    struct stream *streams;
    struct record *by_uid;
};

static struct record *find(const struct sf_handoff_watch *watch, const sf_object *object)
{
    struct record *record;
    HASH_FIND_STR(watch->by_uid, sf_uid(object), record);
    return record;
}

static void free_record(struct record *record)
{
    sf_object_unref(record->handoff.object);
    free(record);
}

static void end(struct sf_handoff_watch *watch, struct record *record)
{
    HASH_DEL(watch->by_uid, record);
    watch->options.ended(watch->options.user, &record->handoff);
    free_record(record);
}

static void on_change(void *user, const struct sf_change *change)
{
    const struct stream *stream = user;
    struct sf_handoff_watch *watch = stream->watch;
    struct record *record = find(watch, change->after ? change->after : change->before);
    if (record && !change->after) {
        end(watch, record);
    } else if (record) {
        sf_object_unref(record->handoff.object);
        record->handoff.object = sf_object_ref(change->after);
    } else if (change->after) {
        record = SF_NEW_NAMED(struct record, uid, sf_uid(change->after));
        record->handoff = (struct sf_watched_handoff){stream->resource,
                                                      sf_object_ref(change->after), sf_now_ms()};
        HASH_ADD_KEYPTR(hh, watch->by_uid, record->uid, strlen(record->uid), record);
        watch->options.began(watch->options.user, &record->handoff);
    }
}

static struct stream *stream_of(struct stream *streams, const struct sf_resource *resource)
{
    while (streams && streams->resource != resource)
        streams = streams->next;
    return streams;
}

void sf_handoff_watch_expect(struct sf_handoff_watch *watch, const struct sf_resource *resource,
                             const sf_object *object)
{
    const struct stream *stream = stream_of(watch->streams, resource);
    if (stream)
        sf_informer_offer(stream->informer, object);
    struct record *record = find(watch, object);
    if (record)
        record->handoff.ours = true;
}

bool sf_handoff_watch_has(const struct sf_handoff_watch *watch, const sf_object *object)
{
    return find(watch, object) != NULL;
}

void sf_handoff_watch_each(const struct sf_handoff_watch *watch, sf_handoff_callback *visit,
                           void *user)
{
    for (const struct record *record = watch->by_uid; record; record = record->hh.next)
        visit(user, &record->handoff);
}

/* Life */

static struct stream *open_stream(struct sf_handoff_watch *watch,
                                  const struct sf_resource *resource)
{
    struct stream *stream = SF_NEW(struct stream);
    struct sf_informer_options options = {
        .resource = resource,
        .label_selector = sf_view_ring(watch->options.view)->drain_key,
        .metadata_only = true,
        .changed = on_change,
        .user = stream,
    };
    *stream = (struct stream){watch, resource, sf_informer_start(watch->options.kube, &options)};
    return stream;
}

static void close_streams(struct stream *streams)
{
    struct stream *stream, *next;
    LL_FOREACH_SAFE (streams, stream, next) {
        sf_informer_free(stream->informer);
        free(stream);
    }
}

void sf_handoff_watch_follow(struct sf_handoff_watch *watch)
{
    const struct sf_view *view = watch->options.view;
    const struct sf_ring *ring = sf_view_ring(view);
    struct stream *old = watch->streams;
    watch->streams = NULL;
    for (size_t i = 0; i < ring->resource_count; i++) {
        const struct sf_resource *resource = sf_view_resource(view, &ring->resources[i]);
        if (!resource)
            continue;
        struct stream *stream = stream_of(old, resource);
        if (stream)
            LL_DELETE(old, stream);
        else
            stream = open_stream(watch, resource);
        LL_APPEND(watch->streams, stream);
    }
    close_streams(old);

    struct record *record, *next;
    HASH_ITER (hh, watch->by_uid, record, next) {
        if (!stream_of(watch->streams, record->handoff.resource))
            end(watch, record);
    }
}

struct sf_handoff_watch *sf_handoff_watch_new(const struct sf_handoff_watch_options *options)
{
    struct sf_handoff_watch *watch = SF_NEW(struct sf_handoff_watch);
    watch->options = *options;
    return watch;
}

void sf_handoff_watch_free(struct sf_handoff_watch *watch)
{
    close_streams(watch->streams);
    SF_HASH_FREE_ALL(watch->by_uid, free_record);
    free(watch);
}
