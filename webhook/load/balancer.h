/* Chooses load moves from the shards' summaries. Pure, and it never sees an object, so its cost
 * does not grow with their number.
 *
 * Each step puts the summaries on a sheet (sheet.h), corrected for the moves that they do not show
 * yet (ledger.h). Queued work is shared out first (backlog.h), and then steady load (steady.h). */
#ifndef SF_WEBHOOK_LOAD_BALANCER_H
#define SF_WEBHOOK_LOAD_BALANCER_H

#include "shard/ring/load.h"
#include "shard/ring/verdict.h"

struct sf_balancer;

/* What is known of one shard. */
struct sf_shard_reading {
    const struct sf_load *summary; /* NULL unless it has a usable one */
    int64_t measured_ms;           /* by the caller's clock */
    bool in_flux;                  /* objects are entering or leaving it for other reasons */
};

struct sf_load_move {
    const char *object; /* as sf_lease_key() names it */
    const char *from;
    const char *to;
    enum sf_reason reason; /* SF_REASON_LOAD or SF_REASON_BACKLOG */
    double load;
};

/* It belongs to the arena, and borrows from the roster. */
struct sf_load_plan {
    struct sf_load_move *moves;
    size_t count;
    const char *unreported; /* a shard whose lack of a summary stops all moves; or NULL */
};

struct sf_balancer *sf_balancer_new(void);
void sf_balancer_free(struct sf_balancer *balancer);

/* `readings` has one for each shard of the roster. Call it a few times for each renewal. Every move
 * that it returns is under way until sf_balancer_moved() is told of it. */
struct sf_load_plan sf_balancer_step(struct sf_balancer *balancer, const struct sf_roster *roster,
                                     const struct sf_shard_reading *readings, int64_t now_ms,
                                     struct sf_arena *arena);
void sf_balancer_moved(struct sf_balancer *balancer, const char *object, bool arrived,
                       int64_t ended_ms);

/* The first moves that a balancer would make, were these readings to last. */
struct sf_load_plan sf_balancer_preview(const struct sf_roster *roster,
                                        const struct sf_shard_reading *readings, int64_t now_ms,
                                        struct sf_arena *arena);

#endif
