/* Which of the rebalancer's moves begins next. Pure.
 *
 * Each shard that objects leave has a window: how many of its moves may be under way. A handoff is
 * under way until its shard has finished it, and that window follows how quickly it does. Within a
 * window tenants take turns, so a small tenant never waits for the whole of a large one. */
#ifndef SF_WEBHOOK_SCHEDULE_H
#define SF_WEBHOOK_SCHEDULE_H

#include "base/duration.h"

/* In order of priority. */
enum sf_move_lane {
    SF_MOVES_NEW,     /* the object has only just appeared; outside the limit on moves per second */
    SF_MOVES_CARRIED, /* the rebalancer makes every write, as in a failover */
    SF_MOVES_HANDOFF, /* the object has a worker, and its shard does the rest */
    SF_MOVES_BATCHED, /* the same from a wrapped shard, which makes many at each restart */
    SF_MOVES_LOAD,    /* a handoff for load, which would be stale after a wait behind the others */
    SF_MOVE_LANES,
};

/* One move's place in the schedule, to embed in it. Zeroed, it has none. */
struct sf_move_turn {
    enum {
        SF_TURN_NONE,
        SF_TURN_WAITING,
        SF_TURN_UNDER_WAY,
    } state;
    int64_t began_ms;
    struct sf_move_line *line;
    struct sf_move_turn *prev, *next;
};

struct sf_schedule;

/* `moves_per_second` is a ceiling over all shards, or 0 for none. */
struct sf_schedule *sf_schedule_new(double moves_per_second, int64_t now_ms);
/* Forgets the turns that are still in it, without touching them. Accepts NULL. */
void sf_schedule_free(struct sf_schedule *schedule);

/* Queues a move from `shard`, which is "" for an object that has none. The names are copied. */
void sf_schedule_add(struct sf_schedule *schedule, struct sf_move_turn *turn,
                     enum sf_move_lane lane, const char *shard, const char *tenant);
/* The move that begins now. If there is none it returns NULL, and `wake_ms` gets when to ask again
 * should nothing be added or end, or SF_NEVER. */
struct sf_move_turn *sf_schedule_next(struct sf_schedule *schedule, int64_t now_ms,
                                      int64_t *wake_ms);

/* The object has arrived. Earlier handoffs of its tenant from the same shard lose their places:
 * having been overtaken, they wait for a reconcile, and not for their shard's capacity. */
void sf_schedule_finish(struct sf_schedule *schedule, struct sf_move_turn *turn, int64_t now_ms);
/* The move failed, or is not needed. Both accept a turn that has no place. */
void sf_schedule_remove(struct sf_schedule *schedule, struct sf_move_turn *turn);

size_t sf_schedule_waiting(const struct sf_schedule *schedule);
/* The move to forget when too many wait: the last of the tenant that has most. NULL if none. */
struct sf_move_turn *sf_schedule_most_expendable(const struct sf_schedule *schedule);

#endif
