/* A ring of Widgets in the test's namespace, and webhooks that serve it alone.
 *
 * The fleet's marks on an object are written "shard,drain,assigned", as in "a,,a" or "a,b,-". */
#ifndef SUPPORT_WEBHOOK_H
#define SUPPORT_WEBHOOK_H

#include "support/api.h"
#include "support/proc.h"

struct widget_ring {
    const char *name;
    const char *path;
    const char *label_key;
    const char *drain_key;
    const char *assigned_key;
};

/* `spec_json`, which may be NULL, adds to the spec or replaces its members. */
struct reply widget_ring_post(const char *name, const char *spec_json, const char *query);
const struct widget_ring *widget_ring_create(const char *spec_json);

/* Makes a shard look live for an hour. Nothing reconciles its objects or finishes its handoffs. */
void widget_ring_hold_lease(const struct widget_ring *ring, const char *shard);

struct webhook_replica {
    struct proc *proc;
    int port;
    int metrics_port;
    int probe_port;
};

/* Starts a replica and waits until it is ready. `flags` may be NULL. */
struct webhook_replica webhook_replica_start(const struct widget_ring *ring,
                                             const char *const *flags);
/* Waits until the API server calls a webhook for the ring, and that puts a Widget on `shard`. */
void await_placement_on(const struct widget_ring *ring, const char *shard);

/* The ring's status, and its Warning Events. */
bool ring_condition_is(const struct widget_ring *ring, const char *type, const char *status,
                       const char *reason);
const char *ring_condition_message(const struct widget_ring *ring, const char *type);
bool ring_has_event(const struct widget_ring *ring, const char *reason);

/* The path of one of the ring's registrations, such as "validatingadmissionpolicies". */
const char *registration_path(const struct widget_ring *ring, const char *resource);

/* A Widget's JSON. NULL for the name asks for generateName. */
const char *marked_widget(const struct widget_ring *ring, const char *name, const char *marks);
/* A merge patch that leaves exactly these marks. */
const char *marks_patch(const struct widget_ring *ring, const char *marks);
const char *marks_in(const struct widget_ring *ring, sf_value object);
bool marks_are(const struct widget_ring *ring, const char *path, const char *marks);

#endif
