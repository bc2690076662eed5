/* Follows single objects that reconciles have read, without a cache: each namespace in which one
 * was read gets a watch of that resource's metadata, and only the versions that were read are kept.
 * For the main loop. */
#ifndef SF_CONTROLLER_TRACKER_H
#define SF_CONTROLLER_TRACKER_H

#include "kube/client.h"

struct sf_tracker;

/* The reconcile of `reader`, which is a key, reads that object. */
struct sf_tracked_read {
    const char *reader;
    const struct sf_resource *resource;
    const char *namespace_name;
    const char *name;
};

/* `outdated` gets the key of a reader, once for each change to what it has read. */
struct sf_tracker *sf_tracker_new(struct sf_kube *kube,
                                  void (*outdated)(void *user, const char *key), void *user);
void sf_tracker_free(struct sf_tracker *tracker);

/* Call the first before the read, so that no change falls between the two, and the second with the
 * version that was read, or 0 if there was no such object. */
void sf_tracker_begin_read(struct sf_tracker *tracker, const struct sf_tracked_read *read);
void sf_tracker_end_read(struct sf_tracker *tracker, const struct sf_tracked_read *read,
                         uint64_t version);
/* Forgets all that this reader has read, or with NULL all that anybody has. */
void sf_tracker_forget(struct sf_tracker *tracker, const char *key);

#endif
