/* Feeds one cache from the API server: makes the requests that recovery.h decides on, and those
 * that confirm the cache. For its client's loop only. */
#ifndef SF_KUBE_STREAM_H
#define SF_KUBE_STREAM_H

#include "kube/cache.h"
#include "kube/cache_health.h"
#include "kube/client.h"

struct sf_stream;

/* All must outlive the stream. A callback, the cache's too, may stop the stream but not free it. */
struct sf_stream_options {
    struct sf_kube *kube;
    struct sf_cache *cache;
    struct sf_kube_request collection; /* what to list, and in which lane */
    bool uncached;

    void (*listed)(void *user);
    void (*confirmed)(void *user);
    void (*failed)(void *user, const struct sf_error *err);
    void *user;
};

struct sf_stream *sf_stream_start(const struct sf_stream_options *options);
/* Ends its requests. Callbacks that are already under way may still follow. */
void sf_stream_stop(struct sf_stream *stream);
/* It must have been stopped. */
void sf_stream_free(struct sf_stream *stream);

/* True from the start of a list until one has succeeded. */
bool sf_stream_is_listing(const struct sf_stream *stream);
bool sf_stream_is_watching(const struct sf_stream *stream);
struct sf_cache_health sf_stream_health(const struct sf_stream *stream);
/* Takes now the step that a backoff is putting off, unless the server asked for that wait. */
void sf_stream_hurry(struct sf_stream *stream);

/* Leads to one call of `confirmed`, later. Ask again only after that. */
void sf_stream_confirm(struct sf_stream *stream);

#endif
