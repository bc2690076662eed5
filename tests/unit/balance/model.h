/* A fleet in arithmetic, under the real balancer. Shards summarise their objects every 2 s, each at
 * its own moment, and measure an arrival late, as real ones do. A move takes a little time, and is
 * declined if its object is running by then. The benchmark of the balancer uses it too. */
#ifndef BALANCE_MODEL_H
#define BALANCE_MODEL_H

#include "webhook/load/balancer.h"

enum {
    MODEL_MAX_WORKERS = 64,
    MODEL_TENANTS = 4,
};

struct model_object {
    double load;
    double cost_ms;
    int shard;
    int tenant; /* its namespace is "t0", "t1" and so on */
    bool fixed;
    enum sf_object_state state;

    int moves;
    int64_t arrived_ms;
};

struct model_shard {
    /* What a test may set. */
    int workers;
    int64_t leading_since_ms;
    bool silent;
    bool throttled;
    bool capped;  /* every tenant of its queue is */
    double noise; /* its loads are reported up to this part too high or too low, and drift */

    size_t *queue;
    size_t head, tail;
    int64_t queued_since_ms;
    int64_t began_ms;
    struct {
        struct model_object *object;
        int64_t until_ms;
    } running[MODEL_MAX_WORKERS];
    double drift;
    struct sf_load summary;
    struct sf_arena arena;
};

struct model {
    struct sf_ring ring;
    struct sf_ring_shard *listed;
    struct sf_shard *members;
    struct sf_roster roster;
    struct model_shard *shards;
    struct model_object *objects; /* dearest first */
    size_t count;

    double expected_ms; /* if set, shards report this as the cost of every object */

    int64_t now_ms;
    int64_t last_finish_ms; /* of a queued object */
    size_t moves, declined;
    size_t steps;
    double step_s, longest_step_s; /* the CPU time of the balancer, in all and at most */

    struct sf_balancer *balancer;
    struct sf_shard_reading *readings;
    struct model_move *under_way;
    size_t under_way_count;
    unsigned short random[3];
};

/* The shards are "s0" onwards. The objects cost nothing yet, and are where `salt` hashes them. */
struct model *model_new(size_t shards, int workers, size_t objects, int salt);
void model_free(struct model *model);

/* Places every object by hash again, after an edit of the ring or of the tenants. */
void model_rehash(struct model *model, int salt);
/* Gives the object of rank r, from 1, a load in proportion to 1 / (r + offset). */
void model_zipf(struct model *model, double total_load, double offset, int64_t period_ms);
void model_set_load(struct model_object *object, double load, int64_t period_ms);
void model_enqueue(struct model *model, size_t index, double cost_ms);
void model_run(struct model *model, int64_t duration_ms);

double model_load_of(const struct model *model, int shard);
/* The busiest shard's true load over the mean. */
double model_imbalance(const struct model *model);

#endif
