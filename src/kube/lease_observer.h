/* Whether a Lease is held, as one observer can know it. Pure.
 *
 * Expiry is judged by the observer's own monotonic clock, from the last change that it saw, with
 * the record's duration. The times in the record are the holder's, and are never read. */
#ifndef SF_KUBE_LEASE_OBSERVER_H
#define SF_KUBE_LEASE_OBSERVER_H

#include "base/duration.h"

/* JSON in a string: for each replica that is stopping, when it last renewed and what it keeps. */
#define SF_LEASE_STOPPING_ANNOTATION "shardfleet.io/stopping"
/* Whatever the holder has to tell. */
#define SF_LEASE_REPORT_ANNOTATION "shardfleet.io/report"

enum {
    SF_HOLDER_CAPACITY = 256,
    SF_STOPPER_CAPACITY = 128,
    SF_MAX_STOPPERS = 4,
    SF_LEASE_UID_CAPACITY = 48,
};

/* A replica that starts nothing new, and goes on renewing until its work has ended. */
struct sf_lease_stopper {
    char identity[SF_STOPPER_CAPACITY];
    uint64_t renewal; /* differs each time that it renews */
    bool makes_way;   /* it has named the keys that it keeps, so another may take the rest */
};

/* What matters of a Lease object. */
struct sf_lease_record {
    char uid[SF_LEASE_UID_CAPACITY];
    uint64_t version;
    char holder[SF_HOLDER_CAPACITY]; /* "" once released */
    int64_t duration_ms;
    int64_t transitions;
    uint64_t renewal; /* differs each time that the holder renews */
    struct sf_lease_stopper stoppers[SF_MAX_STOPPERS];
    size_t stopper_count;
};

/* A holder too long to store is recorded as "?", which is nobody's identity. */
struct sf_lease_record sf_lease_record_of(const sf_object *lease);
/* NULL if that replica is not stopping. */
const struct sf_lease_stopper *sf_lease_stopper(const struct sf_lease_record *record,
                                                const char *identity);

/* Plain data. Zeroed, it has seen no Lease. */
struct sf_lease_observer {
    bool exists;
    struct sf_lease_record record; /* the newest seen, which stays after a deletion */
    int64_t changed_ms;            /* when it was seen to change or go */
    int64_t afterlife_ms;          /* until when a deleted Lease's holder may still be working */
    /* When each was seen to renew. The Lease also changes when one of the others does. */
    int64_t holder_heard_ms;
    int64_t stopper_heard_ms[SF_MAX_STOPPERS];
};

/* Ignores a record that is no newer than what is known, so watches, relists and replies can be
 * mixed freely. Returns true if it was news. */
bool sf_lease_observe(struct sf_lease_observer *observer, const struct sf_lease_record *record,
                      int64_t now_ms);
/* `last` is the deleted Lease's last known state. If that names a holder, the deletion counts as
 * one last renewal. Ignored if a later Lease of the name is known. Returns true if it was news. */
bool sf_lease_observe_deletion(struct sf_lease_observer *observer,
                               const struct sf_lease_record *last, int64_t now_ms);

/* The time from which the Lease may be taken unless it changes again: when it expires, or when it
 * was seen released. 0 if none was ever seen. */
int64_t sf_lease_free_at_ms(const struct sf_lease_observer *observer);
/* The same for a successor, who need not wait for a holder that makes way, provided that there is
 * room left for it to stop in turn. */
int64_t sf_lease_takeable_at_ms(const struct sf_lease_observer *observer);

#endif
