/* The API budget: each request waits here for a token. For the main loop only. */
#ifndef SF_KUBE_BUDGET_H
#define SF_KUBE_BUDGET_H

#include "base/error.h"
#include "kube/lane.h"

struct sf_loop;
struct sf_budget;
struct sf_ticket;

enum sf_budget_scope {
    SF_SCOPE_KIND,
    SF_SCOPE_PROCESS,
    SF_SCOPE_FLEET,
};

struct sf_budget_options {
    double qps; /* 0 turns the budget off */
    int64_t burst;
    enum sf_budget_scope scope;
    const char *redis_url; /* may be NULL */
    const char *fleet;     /* names the bucket that the fleet's shards share */
    const char *shard;     /* this one's name, the same in all its replicas; may be NULL */
};

/* Logs the effective budget. Fails only on bad options: Redis may be down. */
sf_status sf_budget_new(struct sf_loop *loop, const struct sf_budget_options *options,
                        struct sf_budget **budget, struct sf_error *err);
/* No ticket may be waiting. */
void sf_budget_free(struct sf_budget *budget);

/* For a replica that goes from one shard to another. The name is copied. */
void sf_budget_set_shard(struct sf_budget *budget, const char *shard);
/* How many shards share a fleet budget: each takes that part of it while it cannot reach Redis.
 * Until this is called, the count is that of the shards that Redis has lately heard from. */
void sf_budget_set_shards(struct sf_budget *budget, size_t count);

struct sf_claim {
    enum sf_lane lane;
    const char *tenant; /* may be NULL */
    const char *kind;   /* the bucket, in scope `kind`; may be NULL */
    void (*granted)(void *user);
    void *user;
};

/* Returns NULL if the request may go now. Otherwise `granted` is called once, later, unless the
 * ticket is cancelled first; either ends the ticket. The claim's strings are copied. */
struct sf_ticket *sf_budget_claim(struct sf_budget *budget, const struct sf_claim *claim);
void sf_budget_cancel(struct sf_budget *budget, struct sf_ticket *ticket);

#endif
