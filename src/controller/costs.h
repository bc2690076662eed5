/* What each object of a controller costs: its load, and the time of one reconcile. Pure.
 *
 * An object is known by a hash of its key, so that it takes 40 bytes. A zeroed table is empty. */
#ifndef SF_CONTROLLER_COSTS_H
#define SF_CONTROLLER_COSTS_H

#include <shardfleet/common.h>

/* The sum of some objects' loads. It must outlive them. */
struct sf_cost_account {
    double load;
    size_t objects;
};

struct sf_costs {
    struct sf_cost_slot *slots;
    size_t capacity; /* a power of two, or zero */
    size_t swept;    /* where the next sweep begins */
    struct sf_cost_account total;
};

struct sf_cost {
    struct sf_cost_account *account; /* NULL if the object is not known */
    double load;
    double reconcile_ms;
    int64_t measured_ms; /* 0 until its second reconcile, like the two above */
};

uint64_t sf_cost_id(const char *key);

/* A reconcile has just ended. An object's first only starts its clock: that one fills caches and
 * makes children, and says little about the next. */
struct sf_cost sf_costs_add(struct sf_costs *costs, uint64_t id, struct sf_cost_account *account,
                            int64_t work_us, int64_t now_us);
/* The load of an object that is overdue fades when it is looked up, or swept. */
struct sf_cost sf_costs_get(struct sf_costs *costs, uint64_t id, int64_t now_us);
/* Visits a bounded part of the table, and forgets the objects that have not run for hours. */
void sf_costs_sweep(struct sf_costs *costs, int64_t now_us);
void sf_costs_forget(struct sf_costs *costs, uint64_t id);
/* Forgets every object, and releases the memory. */
void sf_costs_clear(struct sf_costs *costs);

#endif
