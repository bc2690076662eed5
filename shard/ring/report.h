/* What shards tell everybody else, and how to read it: what their objects wait for, why a leader
 * stepped down, and which handoffs were given up. For showing, never for deciding who may work. */
#ifndef SF_SHARD_RING_REPORT_H
#define SF_SHARD_RING_REPORT_H

#include "base/buf.h"
#include "shard/ring/ring.h"

/* How a Lease names an object: "widgets.example.com/namespace/name", with no group for the core
 * one and no namespace for a cluster-scoped object. The key "*" stands for every object. */
char *sf_lease_key(struct sf_arena *arena, const struct sf_resource *resource, const char *key);
/* The reverse: the object's key within `name`, or NULL if that is of another resource. */
const char *sf_key_in(const char *name, const struct sf_resource *resource);

enum sf_wait_kind {
    SF_WAIT_HANDOFF, /* its gate has long been closed with no reconcile running: it has no worker */
    SF_WAIT_RUNNING, /* a long reconcile */
    SF_WAIT_BACKOFF, /* its reconcile or the write of its status failed, or it was postponed */
    SF_WAIT_COMMAND, /* something of its wrapped shard's, which `error` names */
    SF_WAIT_PAUSE,   /* the same, for so long that it has no worker */
};

/* A wrapped shard's objects wait together, so its report has these in place of their keys. */
#define SF_EVERY_KEY "*"
#define SF_LEAVING_KEYS "*leaving"
#define SF_HIDDEN_KEYS "*hidden"

struct sf_wait {
    const char *object; /* from sf_lease_key() */
    enum sf_wait_kind kind;
    const char *controller; /* may be NULL */
    int64_t since_us;       /* by the leader's wall clock; 0 if not known */
    int64_t until_us;       /* when it is tried again; likewise */
    int64_t failures;
    const char *error; /* may be NULL */
    int64_t objects;   /* for SF_WAIT_PAUSE: how many it adds to those with no worker */
};

/* Whether it is a wait of that object, which is on the shard that reports it. */
bool sf_wait_is_about(const struct sf_wait *wait, const struct sf_resource *resource,
                      const char *key, const struct sf_marks *marks);

/* A leader's report. It rides on the Lease's renewals, so it costs no request. */
struct sf_leader_report {
    const char *leader; /* the holderIdentity that wrote it */
    const char *unable; /* why that replica cannot work; NULL if it can */
    struct sf_wait *waits;
    size_t wait_count;
    int64_t more; /* waits that did not fit */
    /* The ring's main resources that it has no controller for, as "widgets.example.com". */
    const char **lacks;
    size_t lack_count;
};

/* Appends its text, leaving out the last waits if they are many. Appends nothing if it is empty. */
void sf_leader_report_write(const struct sf_leader_report *report, struct sf_buf *text);
/* It belongs to `arena`. Waits are left out unless their author still holds the Lease, and `unable`
 * once another replica does. */
struct sf_leader_report sf_leader_report_of(const sf_object *lease, struct sf_arena *arena);
/* The stopping replica that is still working on that object, or NULL. It belongs to `arena`. */
const char *sf_keeper_of(const sf_object *lease, const struct sf_resource *resource,
                         const char *key, struct sf_arena *arena);

/* The note that a shard leaves on an object when it gives up a handoff. No string is NULL. */
struct sf_given_up {
    const char *to;
    int64_t at_us;
    const char *error;
};

/* `version` makes each writing differ from the last. */
void sf_given_up_write(const struct sf_given_up *note, const char *version, struct sf_buf *text);
/* False if the object has none. The strings belong to `arena`. */
bool sf_given_up_of(const struct sf_ring *ring, const sf_object *object, struct sf_arena *arena,
                    struct sf_given_up *note);

#endif
