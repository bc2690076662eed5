/* Keeps a gate (gate.h) for each of the work's resources, and does their I/O. In a ring it also
 * names tenants, refuses objects from the wrong side of a dedication, and carries out the moves.
 * For the main loop only. */
#ifndef SF_SHARD_OWNER_GATEKEEPER_H
#define SF_SHARD_OWNER_GATEKEEPER_H

#include "shard/owner/gate.h"
#include "shard/ring/view.h"

struct sf_gatekeeper;

/* Where a replica's objects come from. Zeroed, they are all its own, and a tenant is a namespace.
 */
struct sf_territory {
    struct sf_view *view; /* of its ring, or NULL */
    const struct sf_shard *self;
    /* Optional, without a ring. The result is valid until the next call. */
    const char *(*tenant)(void *user, const struct sf_resource *resource, const sf_object *object);
    void *user;
};

/* What it points to outlives the gatekeeper. */
struct sf_gatekeeper_options {
    struct sf_kube *kube;
    const struct sf_work *work;
    struct sf_territory territory;
    int64_t lease_duration_ms;
    bool (*in_term)(void *user);
    /* The work and the ring do not go together. */
    void (*failed)(void *user, const struct sf_error *err);
    void *user;
};

struct sf_gatekeeper *sf_gatekeeper_new(const struct sf_gatekeeper_options *options);
void sf_gatekeeper_free(struct sf_gatekeeper *keeper);

void sf_gatekeeper_follow_term(struct sf_gatekeeper *keeper, enum sf_term_state state);
/* An array of the names (sf_lease_key) of all that predecessors keep. */
void sf_gatekeeper_set_kept(struct sf_gatekeeper *keeper, sf_value names);

/* As their namesakes in struct sf_overseer. */
bool sf_gatekeeper_is_open(struct sf_gatekeeper *keeper, const struct sf_resource *main,
                           const sf_object *object);
const char *sf_gatekeeper_tenant(struct sf_gatekeeper *keeper, const struct sf_resource *main,
                                 const sf_object *object);
void sf_gatekeeper_changed(struct sf_gatekeeper *keeper, const struct sf_resource *main,
                           const struct sf_change *change);
void sf_gatekeeper_in_doubt(struct sf_gatekeeper *keeper, const struct sf_resource *main,
                            const char *key);
void sf_gatekeeper_progressed(struct sf_gatekeeper *keeper);

/* Of the cache of Namespaces, if gates depend on it. */
struct sf_cache_health sf_gatekeeper_check_caches(const struct sf_gatekeeper *keeper);
const struct sf_gate *sf_gatekeeper_gate(const struct sf_gatekeeper *keeper,
                                         const struct sf_resource *main);

#endif
