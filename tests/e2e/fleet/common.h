#ifndef FLEET_COMMON_H
#define FLEET_COMMON_H

#include "base/text.h"
#include "support/e2e.h"
#include "support/fault_proxy.h"
#include "support/fleet.h"

/* A ring's `resources`, for Widgets that own Widgets. */
#define NESTED_WIDGETS                                                                             \
    "'resources':[{'group':'test.shardfleet.io','resource':'widgets','owns':[{'resource':'"        \
    "configmaps'},{'group':'test.shardfleet.io','resource':'widgets'}]}]"

enum {
    WIDGET_COUNT = 18
};

/* Starts a webhook and a leader for each shard, and settles WIDGET_COUNT Widgets on them. */
struct settled_fleet {
    struct fleet *fleet;
    struct webhook_replica webhook;
    struct replica leaders[3];
};
struct settled_fleet settle(const char *spec_json, const char *const *shards,
                            const char *const *shard_flags);

/* Creates a Widget in the test's namespace, pinned to the shard, and returns its path. */
const char *create_pinned(const struct fleet *fleet, const char *name, const char *shard,
                          const char *spec_json);
/* Creates an object in `collection` whose controller owner is at `owner_path`; returns its path. */
const char *create_owned(const char *collection, const char *kind, const char *name,
                         const char *owner_path);
/* Asks for a handoff, as `kubectl label` would. */
void repin(const struct fleet *fleet, const char *path, const char *shard);
void edit_ring(const struct fleet *fleet, const char *spec_json);
/* The rebalancer's count of moves, for one reason or, with NULL, for all. */
int moves(struct webhook_replica webhook, const char *reason);
void require_no_overlap(const struct fleet *fleet);

#endif
