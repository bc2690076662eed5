/* One step's figures: each shard's load and queues as they will be once the moves in the ledger
 * have ended. A move that is chosen is entered at once, so the next choice allows for it. Pure. */
#ifndef SF_WEBHOOK_LOAD_SHEET_H
#define SF_WEBHOOK_LOAD_SHEET_H

#include "webhook/load/balancer.h"
#include "webhook/load/ledger.h"

/* How a queue has changed from one summary to the next. */
struct sf_queue_trend {
    double work_ms; /* in the last summary, and sent there since */
    bool draining;  /* it fell by much of what its workers could do, so little is being added */
};

/* What outlasts a step, for as long as a shard keeps its leader. */
struct sf_shard_history {
    int64_t measured_us; /* tells one summary from the next */
    struct sf_queue_trend *trends;
    size_t trend_count;
    int64_t in_flux_ms; /* when it was last, as are these two */
    int64_t backlogged_ms;
    int64_t over_since_ms; /* SF_NEVER unless it has too much load */
    double over_by;        /* at that time */
};

/* One controller of one shard. */
struct sf_sheet_queue {
    const struct sf_controller_load *reported;
    struct sf_queue_trend *trend;
    double load;
    double work_ms;    /* queued, without that of tenants at their cap */
    double arrivals;   /* keys that the summary does not count yet */
    double departures; /* keys that it still counts */
};

/* An object that may be chosen. */
struct sf_candidate {
    const struct sf_object_load *reported;
    const char *name;
    double charge; /* 1, or more if it has moved lately */
    bool *allowed; /* for each row; found when first needed */
    bool spent;    /* chosen, or found to have nowhere to go */
};

struct sf_sheet_row {
    const char *name;
    const struct sf_load *summary; /* NULL if the shard takes no part */
    struct sf_shard_history *history;
    int64_t measured_ms;
    double weight;
    double load;
    struct sf_sheet_queue *queues; /* as the summary's controllers */
    size_t under_way;              /* moves from it */
    bool is_guessed;               /* some of its load is from the ledger, and not yet measured */

    struct sf_candidate *candidates; /* found when first needed */
    size_t candidate_count;
};

/* Its owner sets the first five fields. Everything in it belongs to the arena. */
struct sf_sheet {
    const struct sf_roster *roster;
    struct sf_ledger *ledger;
    struct sf_arena *arena;
    int64_t now_ms;
    struct sf_sheet_row *rows; /* as the roster's shards, with their first five fields set */

    struct sf_load_plan plan;
};

void sf_sheet_fill(struct sf_sheet *sheet);

/* Gives the row its candidates, if it has none yet. */
void sf_sheet_find_candidates(const struct sf_sheet *sheet, struct sf_sheet_row *row);
/* The queue of `to` that the candidate would join, or NULL if it may not go there. */
struct sf_sheet_queue *sf_sheet_destination(const struct sf_sheet *sheet,
                                            const struct sf_sheet_row *from,
                                            struct sf_candidate *candidate,
                                            const struct sf_sheet_row *to);
/* Changes the figures as if it had moved. */
void sf_sheet_suppose(struct sf_sheet_row *from, struct sf_candidate *candidate,
                      struct sf_sheet_row *to);
/* The same, and adds the move to the plan and the ledger. */
void sf_sheet_move(struct sf_sheet *sheet, struct sf_sheet_row *from,
                   struct sf_candidate *candidate, struct sf_sheet_row *to, enum sf_reason reason);

/* False once the row has as many moves under way as it should. */
bool sf_sheet_row_may_send(const struct sf_sheet_row *row);
/* NULL if its summary does not list that tenant. */
const struct sf_tenant_load *sf_sheet_row_tenant(const struct sf_sheet_row *row, const char *name);
/* The time between its reconciles, or 0 if that is not known. */
int64_t sf_object_period_ms(const struct sf_object_load *object);

#endif
