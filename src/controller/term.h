/* Running controllers under one Lease: when they may start, and how they stop.
 *
 *     STANDBY --won--> CONFIRMING --caches confirmed--> LEADING --SIGTERM--> DRAINING --> released
 *        ^                  |                              |                    |
 *        +--work stopped-- ABORTING <--------lost----------+--------------------+
 *
 * A process whose cancelled work outlasts its Lease exits, since another may now start. */
#ifndef SF_CONTROLLER_TERM_H
#define SF_CONTROLLER_TERM_H

#include "controller/manager.h"

#include <stdatomic.h>

enum sf_term_life {
    SF_TERM_OPEN,
    SF_TERM_CLOSING, /* its work is ending */
    SF_TERM_RELEASING,
    SF_TERM_CLOSED,
};

struct sf_term {
    sf_manager *manager;
    const char *name;
    struct sf_elector *elector; /* NULL if there is no election */
    int64_t margin_ms; /* work ends this long before the Lease does, as timers can be late */

    enum sf_role role;
    enum sf_term_life life;
    bool awaits_first_lists;
    struct sf_confirmation *confirmation;
    struct sf_timer graceful;  /* cancels what a shutdown is still waiting for */
    struct sf_timer last_call; /* exits if cancelled work is still running */
    _Atomic int64_t cutoff_ms; /* when a shutdown's cancelled work must have ended */
    struct sf_term *next;
};

/* Starts contending, or leading if the Lease has no name. It never calls back before the loop
 * next runs, so there is time to open controllers under it. */
struct sf_term *sf_term_start(sf_manager *manager, const struct sf_elector_options *lease);
/* Lets the work end, then releases the Lease. A second call cancels the work. */
void sf_term_close(struct sf_term *term);
void sf_term_free(struct sf_term *term);

/* Whether work may start or a write be sent this instant. For the main loop. */
bool sf_term_is_valid(const struct sf_term *term);
/* When another replica could start on the same objects. Safe on any thread. */
int64_t sf_term_safe_until_ms(const struct sf_term *term);

void sf_term_caches_synced(struct sf_term *term);
/* Moves on if the term was waiting for its work to end and that has happened. */
void sf_term_review(struct sf_term *term);

#endif
