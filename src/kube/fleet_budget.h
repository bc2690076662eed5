/* One shard's draw on a budget that the whole fleet shares. For the main loop only. */
#ifndef SF_KUBE_FLEET_BUDGET_H
#define SF_KUBE_FLEET_BUDGET_H

#include "kube/budget.h"

struct sf_fleet_budget;

/* `ready` is called, never from inside a call made here, when tokens may be taken. */
sf_status sf_fleet_budget_new(struct sf_loop *loop, const struct sf_budget_options *options,
                              void (*ready)(void *user), void *user, struct sf_fleet_budget **fleet,
                              struct sf_error *err);
/* Accepts NULL. */
void sf_fleet_budget_free(struct sf_fleet_budget *fleet);

void sf_fleet_budget_set_shard(struct sf_fleet_budget *fleet, const char *shard);
void sf_fleet_budget_set_shards(struct sf_fleet_budget *fleet, size_t count);
/* Says how many requests are waiting. Call it whenever that has changed. */
void sf_fleet_budget_want(struct sf_fleet_budget *fleet, size_t count);
bool sf_fleet_budget_take(struct sf_fleet_budget *fleet);

/* The most that this shard can get now: all of the budget, or its part while degraded. */
double sf_fleet_budget_qps(const struct sf_fleet_budget *fleet);
bool sf_fleet_budget_is_degraded(const struct sf_fleet_budget *fleet);
/* "host:port", or NULL with no Redis. */
const char *sf_fleet_budget_address(const struct sf_fleet_budget *fleet);

#endif
