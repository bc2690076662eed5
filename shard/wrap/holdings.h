/* What a wrapped shard has: its kinds, and caches of their metadata. Those of a main resource hold
 * all the shard's objects. Those of a mere child hold only what has arrived and is still hidden,
 * since the command has the rest. For the main loop only. */
#ifndef SF_SHARD_WRAP_HOLDINGS_H
#define SF_SHARD_WRAP_HOLDINGS_H

#include "base/flags.h"
#include "kube/informer.h"
#include "kube/work.h"
#include "shard/ring/catalog.h"
#include "shard/wrap/proxy/proxy.h"

struct sf_holding {
    struct sf_sharded_kind name;
    const struct sf_resource *resource; /* NULL if it is not installed */
    struct sf_informer *cache;          /* likewise, and until the caches start */
    const struct sf_resource **owns;    /* those that are installed; ends with NULL */
    struct sf_holdings *holdings;
};

/* Read the first two fields, but do not write them. */
struct sf_holdings {
    struct sf_holding *kinds;
    size_t count;

    struct sf_arena arena;
    void (*changed)(void *user, const struct sf_resource *main, const struct sf_change *change);
    void *user;
    struct sf_confirmation *confirmations;
};

/* The resources of a ring, as the catalog knows them now. It borrows from neither. */
struct sf_holdings *sf_holdings_new(const struct sf_ring *ring, const struct sf_catalog *catalog);
/* Accepts NULL. */
void sf_holdings_free(struct sf_holdings *holdings);
bool sf_holdings_have_same_kinds(const struct sf_holdings *a, const struct sf_holdings *b);

struct sf_holdings_watch {
    struct sf_kube *kube;
    const char *selector;
    const char *hidden_selector;
    struct sf_strings namespaces;
    void (*changed)(void *user, const struct sf_resource *main, const struct sf_change *change);
    void *user;
};
void sf_holdings_start_caches(struct sf_holdings *holdings, const struct sf_holdings_watch *watch);

/* NULL if there is no such kind. */
const struct sf_holding *sf_holdings_find(const struct sf_holdings *holdings, const char *group,
                                          const char *plural);
/* The main resource of the object's controller owner, or NULL. */
const struct sf_holding *sf_holdings_of_owner(const struct sf_holdings *holdings,
                                              const sf_object *object);
/* A new reference to that owner if the shard has it, or NULL. */
const sf_object *sf_holdings_get_owner(const struct sf_holdings *holdings, const sf_object *object);

/* As their namesakes in struct sf_work. */
const struct sf_resource *sf_holdings_resource(const struct sf_holdings *holdings,
                                               const struct sf_resource *main, size_t index);
void sf_holdings_confirm(struct sf_holdings *holdings, struct sf_loop *loop,
                         const struct sf_resource *main, void (*confirmed)(void *), void *asker);
struct sf_cache_health sf_holdings_check(const struct sf_holdings *holdings);

#endif
