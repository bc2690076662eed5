/* The keys of the few objects that a load summary may name: the costliest, and a sample of the
 * others. It is told of each reconcile, so nobody searches all the objects. Pure.
 *
 * A zeroed list is empty. */
#ifndef SF_CONTROLLER_SHORTLIST_H
#define SF_CONTROLLER_SHORTLIST_H

#include "controller/costs.h"

enum {
    SF_SHORTLIST_COSTLIEST = 64,
    SF_SHORTLIST_SAMPLES = 8,
    SF_SHORTLIST_SIZE = SF_SHORTLIST_COSTLIEST + SF_SHORTLIST_SAMPLES,
};

struct sf_shortlist {
    struct sf_shortlisted {
        uint64_t id;
        double load;
        char *key;               /* NULL if the place is free */
    } places[SF_SHORTLIST_SIZE]; /* the costliest first, in no order */
    double entry_load;           /* what it takes to be among those */
    size_t samples_taken;
    int64_t next_sample_us;
};

void sf_shortlist_offer(struct sf_shortlist *list, uint64_t id, const char *key, double load,
                        int64_t now_us);
/* Brings the loads up to date, and drops the objects that `costs` has forgotten. */
void sf_shortlist_refresh(struct sf_shortlist *list, struct sf_costs *costs, int64_t now_us);
void sf_shortlist_clear(struct sf_shortlist *list);

#endif
