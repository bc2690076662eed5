/* The two requests that moves are made of. Both ask for metadata only. */
#ifndef SF_SHARD_OWNER_RELABEL_H
#define SF_SHARD_OWNER_RELABEL_H

#include "kube/client.h"
#include "shard/ring/report.h"

enum {
    SF_UID_CAPACITY = 64
};

struct sf_marks sf_object_marks(const struct sf_ring *ring, const sf_object *object);

/* A consistent read of the object's metadata. The caller adds the callbacks. */
struct sf_kube_request sf_reread_request(const struct sf_resource *resource,
                                         const sf_object *object);
/* The same object's newer version from the reply, as a new reference; or NULL if the request
 * failed, or found another object of that name. */
const sf_object *sf_reread_result(const struct sf_kube_reply *reply, const char *uid);

/* Appends a merge patch that gives exactly this version of the object these marks. It loses any
 * note of a given-up handoff. */
void sf_relabel_patch(struct sf_buf *body, const struct sf_ring *ring, const sf_object *object,
                      const struct sf_marks *marks);
/* The same, but it gets this note, unless that is NULL. With a note it always gets a new version.
 */
void sf_relabel_patch_with_note(struct sf_buf *body, const struct sf_ring *ring,
                                const sf_object *object, const struct sf_marks *marks,
                                const struct sf_given_up *note);
/* The request that sends it, as the fleet's own move. The caller adds the callbacks. */
struct sf_kube_request sf_relabel_request(const struct sf_resource *resource,
                                          const sf_object *object, const struct sf_buf *body);

#endif
