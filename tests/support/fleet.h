/* A fleet of tests/programs/probe in a ring of Widgets, and what its reconciles did. */
#ifndef SUPPORT_FLEET_H
#define SUPPORT_FLEET_H

#include "support/webhook.h"

/* For a process that the test will crash or cut off. */
#define BRIEF_LEASE                                                                                \
    "--leader-elect-lease-duration=5s", "--leader-elect-renew-deadline=3500ms",                    \
        "--leader-elect-retry-period=500ms"

struct fleet {
    const struct widget_ring *ring;
    const char *journal;
    /* For the replicas that are started next. */
    const char *program;     /* default: tests/probe */
    const char *controllers; /* default: a Widget controller with a finalizer and a child */
    int replicas_started;
};

struct replica {
    struct proc *proc;
    const char *id; /* in the journal: its shard, a dot and a number */
    int metrics_port;
};

/* `spec_json` is as for widget_ring_create(). */
struct fleet *fleet_new(const char *spec_json);
/* A NULL `shard` starts a replica of the pool, whose id begins "pool". `flags` may be NULL. */
struct replica fleet_start(struct fleet *fleet, const char *shard, const char *const *flags);
/* The same, once it leads. */
struct replica fleet_lead(struct fleet *fleet, const char *shard, const char *const *flags);

/* The flag that puts a replica in that shard, or with NULL in the pool. */
const char *fleet_seat_flag(const struct fleet *fleet, const char *shard);
/* Whether it holds that shard's Lease, by its metrics. */
bool fleet_leads(const struct fleet *fleet, struct replica replica, const char *shard);

/* By the ring's status; "" if the shard is not there. */
bool fleet_state_is(const struct fleet *fleet, const char *shard, const char *state);

/* Creates the Widgets w0, w1 and so on. `spec_json` may be NULL. */
void create_widgets(const char *namespace, int count, const char *spec_json);
/* True if every Widget there, and its child, is on a shard that has reconciled it; and that shard
 * is the one that placement picks among `shards`, unless the Widget is pinned or was placed for
 * load. */
bool fleet_has_settled(const struct fleet *fleet, const char *namespace, const char *const *shards);
/* How many Widgets there have that shard's label. */
int fleet_share(const struct fleet *fleet, const char *namespace, const char *shard);
/* Makes the first write of a load move, as the rebalancer would. False if the Widget is pinned, is
 * on that shard, is being handed over, or changed meanwhile. */
bool begin_load_move(const struct fleet *fleet, const char *path, const char *shard);

/* Writes into the journal what became of a replica: "killed", "exited", "frozen" or "thawed". */
void journal_note(const struct fleet *fleet, struct replica replica, const char *event);
/* How many journal lines hold this text. */
int journal_count(const struct fleet *fleet, const char *text);
/* Describes two processes' reconciles of one object that overlapped, or returns NULL. One that was
 * frozen, and cancelled when it woke, does not count. */
const char *journal_overlap(const struct fleet *fleet);

/* The audit log's lines for that verb on that resource in the test's namespace, oldest first. */
const char *audited(const char *verb, const char *resource);
/* How often a shard has applied a child there. A shard that can see its child does not. */
int child_applies(void);

#endif
