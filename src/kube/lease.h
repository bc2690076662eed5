/* Contending for one Lease. Pure: time and events in, one action out. elector.c does the I/O.
 *
 * Safety rests on two clocks that are never compared. A holder counts its term from when it *sent*
 * its last good write, and stops at the renew deadline. Everybody else counts from when they *saw*
 * that write, which is later, and waits the whole duration, which is longer.
 *
 * A holder that is stopping may make way: it names the keys that it keeps, and a successor takes
 * the Lease at once. Both then renew it, each counting its own term, and either strikes the other
 * out after a duration of silence. The Lease has a holder for as long as any of them works, so a
 * contender that knows nothing of this sees it held, and waits. */
#ifndef SF_KUBE_LEASE_H
#define SF_KUBE_LEASE_H

#include "kube/lease_observer.h"

struct sf_lease_timing {
    int64_t duration_ms;
    int64_t renew_deadline_ms;
    int64_t retry_period_ms;
};

/* Requires duration > renew deadline > 1.2 x retry period. The error names the flags. */
sf_status sf_lease_timing_check(const struct sf_lease_timing *timing, struct sf_error *err);

enum sf_lease_state {
    SF_LEASE_CONTENDING,
    SF_LEASE_HOLDING,
    SF_LEASE_PAUSED, /* lost its term, and waits for SF_LEASE_RESUME */
    SF_LEASE_RELEASING,
    SF_LEASE_FINISHED,
};

enum sf_lease_request {
    SF_LEASE_NO_REQUEST,
    SF_LEASE_GET,
    SF_LEASE_POST,   /* create `record` */
    SF_LEASE_PUT,    /* write `record`, if its uid and version are still the server's */
    SF_LEASE_DELETE, /* under the same precondition */
};

enum sf_lease_event_type {
    SF_LEASE_TICK,

    /* From the watch, at any time and however late. */
    SF_LEASE_SEEN,    /* `record` was added or changed */
    SF_LEASE_DELETED, /* `record` is its last state */
    SF_LEASE_BLIND,   /* the watch is down, so read instead */

    /* Exactly one of these answers each request. */
    SF_LEASE_REPLIED, /* with `record`; that is NULL for a GET that found none, and a DELETE */
    SF_LEASE_REFUSED, /* a write's precondition failed, or the name was taken */
    SF_LEASE_FAILED,  /* anything else, a timeout included: a write may or may not have landed */

    /* From the owner. */
    SF_LEASE_STOP,      /* show the holder as stopping */
    SF_LEASE_MAKE_WAY,  /* the same, naming what it keeps */
    SF_LEASE_KEEP_LESS, /* as that, but only if it is stopping already */
    SF_LEASE_RECLAIM,   /* stop stopping, as soon as it is the holder; that is a win */
    SF_LEASE_RESUME,    /* after a loss or a release */
    SF_LEASE_RELEASE,
    SF_LEASE_RELEASE_AND_DELETE, /* deletes only what it has just released, if still untouched */
};

struct sf_lease_event {
    enum sf_lease_event_type type;
    const struct sf_lease_record *record;
};

enum sf_lease_notice {
    SF_LEASE_NO_NOTICE,
    SF_LEASE_WON,
    SF_LEASE_LOST,
    SF_LEASE_RELEASED, /* or given up on */
};

struct sf_lease_action {
    enum sf_lease_notice notice;
    const char *why; /* it was lost; a static string */

    enum sf_lease_request request; /* to send now; there is never more than one under way */
    struct sf_lease_record record;
    int64_t timeout_ms;

    int64_t wake_ms; /* when to send SF_LEASE_TICK, or SF_NEVER */
};

/* Plain data: it may be copied, and needs no freeing. Read its fields, but do not write them. */
struct sf_lease {
    char identity[SF_HOLDER_CAPACITY];
    struct sf_lease_timing timing;
    enum sf_lease_state state;
    struct sf_lease_observer observer;

    enum sf_lease_request pending;
    struct sf_lease_observer basis; /* what we knew when `pending` was sent */
    int64_t sent_ms;
    int64_t not_before_ms; /* for the next request */
    bool stopping, makes_way, reclaiming;
    bool hurried; /* what the owner has said should not wait for the next renewal */
    bool must_read;
    bool has_written; /* or has tried to, ever */
    bool refused;     /* the last write was, and no read has yet shown why */

    int64_t term_end_ms; /* the last good write's sending, plus the renew deadline */
    int64_t expiry_ms;   /* the same, plus the duration */

    int64_t give_up_ms; /* on releasing */
    bool wants_deletion;
    uint64_t released_version; /* of our own release, once the server has confirmed it */
};

/* `seen` may be NULL. Otherwise it is what the caller has observed of this Lease on the same clock,
 * so that an expiry already waited for is not waited for again. Send SF_LEASE_TICK to begin. */
void sf_lease_init(struct sf_lease *lease, const char *identity,
                   const struct sf_lease_timing *timing, const struct sf_lease_observer *seen);

struct sf_lease_action sf_lease_step(struct sf_lease *lease, const struct sf_lease_event *event,
                                     int64_t now_ms);

/* Needs no step to turn false, so a process that was frozen finds its term over when it wakes. */
bool sf_lease_in_term(const struct sf_lease *lease, int64_t now_ms);

#endif
