/* Working under one Lease: when work may start, and how it ends. Pure; owner.c does the I/O.
 *
 *        won            confirmed        told to stop, or blind          work ended
 *   STANDBY --> CONFIRMING --> LEADING ---------------------> FINISHING ----------> RELEASING
 *      ^                                                                              |    |
 *      +---------------------------- can see again ---------------------- RESTING <---+  CLOSED
 *
 * A lost Lease leads to ABORTING, and from there back to STANDBY once the cancelled work has ended.
 * A process whose cancelled work outlasts its Lease exits, since another may now start. A replica
 * is blind once a cache has been failing for `patience_ms`. */
#ifndef SF_SHARD_OWNER_TERM_H
#define SF_SHARD_OWNER_TERM_H

#include "base/duration.h"
#include "kube/work.h"

enum sf_term_state {
    SF_TERM_STANDBY,
    SF_TERM_CONFIRMING, /* holds the Lease, and waits for a consistent read to confirm its caches */
    SF_TERM_LEADING,
    SF_TERM_FINISHING, /* starts nothing, and keeps only what it is running */
    SF_TERM_ABORTING,
    SF_TERM_RELEASING,
    SF_TERM_RESTING, /* does not contend */
    SF_TERM_CLOSED,
};

/* How a replica stands in one shard. */
struct sf_term_standing {
    enum sf_term_state term;
    enum sf_cache_state caches; /* the worst of them */
    bool is_held_back;          /* it has not begun to contend */
};

enum sf_term_event {
    SF_TERM_TICK, /* a fact may have changed */
    SF_TERM_WON,
    SF_TERM_CONFIRMED,
    SF_TERM_LOST,
    SF_TERM_RELEASED,
    SF_TERM_STOP, /* a second one cancels the work */
};

struct sf_term_facts {
    enum sf_work_state work;
    int64_t failing_since_ms; /* of a cache; SF_NEVER if none is failing */
    int64_t lease_safe_until_ms;
};

enum sf_term_action {
    SF_TERM_WAIT,     /* until the next event, or `wake_ms` */
    SF_TERM_CONFIRM,  /* answer each with one SF_TERM_CONFIRMED */
    SF_TERM_START,    /* the work */
    SF_TERM_MAKE_WAY, /* start nothing more, and only then tell the Lease what is kept */
    SF_TERM_RECLAIM,  /* take back the whole Lease, unless a successor has it: SF_TERM_WON */
    SF_TERM_CANCEL,
    SF_TERM_ABANDON,
    SF_TERM_RELEASE, /* answer with SF_TERM_RELEASED */
    SF_TERM_CONTEND,
    SF_TERM_EXIT, /* the process, now */
    SF_TERM_END,
};

/* Plain data. Read its fields, but do not write them. */
struct sf_term {
    int64_t graceful_ms;
    int64_t patience_ms;

    enum sf_term_state state;
    bool stopping;
    bool blind;
    bool reclaiming;
    unsigned confirmations; /* under way; one for an earlier win does not count for this one */
    int64_t cancel_ms;      /* when a stop cancels what still runs */
    int64_t cutoff_ms;      /* when that must have ended */
    int64_t wake_ms;
};

struct sf_term sf_term_new(int64_t graceful_ms, int64_t patience_ms);
/* After any action but SF_TERM_WAIT and SF_TERM_EXIT, carry it out and step again with a tick. */
enum sf_term_action sf_term_step(struct sf_term *term, enum sf_term_event event,
                                 const struct sf_term_facts *facts, int64_t now_ms);
/* Whether work that has started may go on, provided that the Lease's own term is running. */
bool sf_term_allows_work(const struct sf_term *term);

#endif
