/* A ring at one moment: its shards, its objects, and what the rebalancer would say of each. */
#ifndef SF_CLI_SNAPSHOT_H
#define SF_CLI_SNAPSHOT_H

#include "cli/console.h"
#include "shard/ring/load.h"
#include "shard/ring/report.h"
#include "shard/ring/verdict.h"

/* One object. */
struct sf_entry {
    const struct sf_resource *resource;
    const sf_object *object;
    struct sf_subject subject;
    struct sf_marks marks;
    const struct sf_entry *owner; /* its controller owner, if that is in the ring */
    struct sf_verdict verdict;
    const struct sf_leader_report *report; /* of its shard; may be NULL */
    const char *keeper;                    /* the stopping leader that is working on it, or NULL */
};

/* What a shard says of itself on its Lease. */
struct sf_shard_news {
    const sf_object *lease; /* may be NULL */
    struct sf_leader_report report;
    enum sf_load_status load_status;
    struct sf_load load;
};

/* Everything in it belongs to the arena that it was taken with. */
struct sf_snapshot {
    struct sf_roster roster;
    struct sf_shard_news *news; /* one for each shard of the roster */
    struct sf_entry
        *entries; /* of the main resources; none for an object that the ring leaves out */
    size_t count;
    const char *problem; /* why the picture is incomplete or the ring is not served; or NULL */
};

/* Every ShardRing, or with a `name` just that one. */
sf_status sf_snapshot_rings(struct sf_console *console, const char *name, struct sf_arena *arena,
                            sf_objects *rings, struct sf_error *err);
sf_status sf_snapshot_parse(const sf_object *object, struct sf_arena *arena,
                            const struct sf_ring **ring, struct sf_error *err);

/* `patient` is as for sf_liveness_check(). The roster also has a shard that only objects name. */
sf_status sf_snapshot_take(struct sf_console *console, const sf_object *ring, bool patient,
                           struct sf_arena *arena, struct sf_snapshot *snapshot,
                           struct sf_error *err);
/* The same, by the ring's name. */
sf_status sf_snapshot_named(struct sf_console *console, const char *name, bool patient,
                            struct sf_arena *arena, struct sf_snapshot *snapshot,
                            struct sf_error *err);
/* Fails, with the valid choices, unless the roster has that shard. */
sf_status sf_snapshot_require_shard(const struct sf_snapshot *snapshot, const char *shard,
                                    struct sf_error *err);

struct sf_shard_news sf_shard_news_read(struct sf_console *console, const struct sf_ring *ring,
                                        const char *shard, struct sf_arena *arena);
/* The ring's condition of that type, if it has that status; otherwise missing. */
sf_value sf_ring_condition(const sf_object *ring, const char *type, const char *status);

/* Fills in what comes before `owner`. `home` is the object's Namespace, and may be NULL. */
struct sf_entry sf_entry_of(const struct sf_ring *ring, const struct sf_resource *resource,
                            const sf_object *object, const sf_object *home);
void sf_entry_judge(struct sf_entry *entry, const struct sf_roster *roster);
/* Amends the verdict with what its shard says. The entry then borrows from `news` and `arena`. */
void sf_entry_hear(struct sf_entry *entry, const struct sf_roster *roster,
                   const struct sf_shard_news *news, struct sf_arena *arena);
bool sf_entry_is_about(const struct sf_entry *entry, const struct sf_wait *wait);
/* True if the ring covers the object and it has no worker. */
bool sf_entry_is_unserved(const struct sf_entry *entry, const struct sf_roster *roster);

/* Where an object comes to rest, once its owner has and every move that can be made is made. */
struct sf_forecast {
    struct sf_marks marks;
    enum sf_reason reason; /* why it stays there; for one that follows its owner, why that does */
    bool served;
};
struct sf_forecast sf_entry_forecast(const struct sf_entry *entry, const struct sf_roster *roster);

#endif
