/* The handoffs that are under way in a ring, from a watch on its drain label. It holds only the
 * objects that have that label. For the main loop only. */
#ifndef SF_WEBHOOK_HANDOFF_WATCH_H
#define SF_WEBHOOK_HANDOFF_WATCH_H

#include "shard/ring/view.h"

struct sf_handoff_watch;

/* Lent for a callback. */
struct sf_watched_handoff {
    const struct sf_resource *resource;
    const sf_object *object; /* as last seen with its drain label */
    int64_t since_ms;
    bool ours; /* sf_handoff_watch_expect() told of it */
};
typedef void sf_handoff_callback(void *user, const struct sf_watched_handoff *handoff);

/* All of it outlives the watch. */
struct sf_handoff_watch_options {
    struct sf_kube *kube;
    struct sf_view *view;
    sf_handoff_callback *began;
    sf_handoff_callback *ended; /* the object arrived, was given up, or was deleted */
    void *user;
};

struct sf_handoff_watch *sf_handoff_watch_new(const struct sf_handoff_watch_options *options);
void sf_handoff_watch_free(struct sf_handoff_watch *watch);
/* Call when the ring's resources may have changed. */
void sf_handoff_watch_follow(struct sf_handoff_watch *watch);

/* Tells of a drain label that we have just written. `began` may be called before it returns. */
void sf_handoff_watch_expect(struct sf_handoff_watch *watch, const struct sf_resource *resource,
                             const sf_object *object);
/* If true, `ended` will be called for it. */
bool sf_handoff_watch_has(const struct sf_handoff_watch *watch, const sf_object *object);
/* Oldest first. */
void sf_handoff_watch_each(const struct sf_handoff_watch *watch, sf_handoff_callback *visit,
                           void *user);

#endif
