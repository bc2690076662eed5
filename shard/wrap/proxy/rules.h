/* What a session does with each request. Pure. */
#ifndef SF_SHARD_WRAP_PROXY_RULES_H
#define SF_SHARD_WRAP_PROXY_RULES_H

#include "base/json.h"
#include "shard/wrap/proxy/options.h"
#include "shard/wrap/proxy/target.h"

/* A copy that the arena owns. */
struct sf_proxy_session sf_session_copy(struct sf_arena *arena,
                                        const struct sf_proxy_session *session);

/* Each returns NULL if the session has none. */
const struct sf_sharded_kind *sf_session_kind(struct sf_arena *arena,
                                              const struct sf_proxy_session *session,
                                              const struct sf_target *target);
/* By either of its names. With a NULL `name`, any in that target's namespace. */
const struct sf_lease_alias *sf_session_alias(const struct sf_proxy_session *session,
                                              const struct sf_target *target, const char *name);
/* The main kind of an object's controller, and the entry of its ownerReferences that names it. */
const struct sf_sharded_kind *sf_session_owner(const struct sf_proxy_session *session,
                                               sf_value metadata, sf_value *reference);

bool sf_target_is_of_leases(const struct sf_target *target);
/* True for a POST that only asks a question, such as a TokenReview. */
bool sf_target_is_review(const struct sf_target *target);

/* How the URL must change, in strings of the arena or the session. `is_read`: GET or HEAD. */
sf_status sf_session_edit_target(struct sf_arena *arena, const struct sf_proxy_session *session,
                                 const struct sf_target *target, bool is_read, bool is_delete,
                                 struct sf_target_edit *edit, struct sf_error *err);

/* Whose an object is. */
enum sf_standing {
    SF_STANDING_ABSENT,
    SF_STANDING_OURS,
    SF_STANDING_UNLABELLED,
    SF_STANDING_FOREIGN,
};

enum sf_standing sf_session_standing(const struct sf_proxy_session *session, sf_value labels);
/* An unlabelled main object has a worker elsewhere or none yet. An unlabelled object of a child's
 * kind is anybody's, as a user's own Secret is. */
bool sf_standing_allows_write(enum sf_standing standing, const struct sf_sharded_kind *kind);

/* A write that could leave an object without the shard's label. */
struct sf_stamp_facts {
    const struct sf_sharded_kind *kind;
    enum sf_standing standing; /* before the write */
    sf_value labels;           /* in the request */
    bool is_owned;             /* by a main object */
    sf_value owner_labels;     /* if they were read */
    sf_value stored_labels;    /* likewise */
};

/* The labels to set, owned by the arena, or a missing value if the request needs none. */
sf_value sf_session_stamp(struct sf_arena *arena, const struct sf_proxy_session *session,
                          const struct sf_stamp_facts *facts);

#endif
