/* Running tests/programs/probe in the test's namespace, and reading what it did. */
#ifndef CONTROLLER_PROBE_H
#define CONTROLLER_PROBE_H

#include "support/e2e.h"

#define SHORT_LEASE                                                                                \
    "--leader-elect-lease-duration=6s", "--leader-elect-renew-deadline=4s",                        \
        "--leader-elect-retry-period=500ms"

struct probe {
    struct proc *proc;
    int port; /* of its metrics and probes */
};

/* `controllers` is PROBE_CONTROLLERS, and `flags` may be NULL. Its journal is its log. */
struct probe probe_start(const char *controllers, const char *const *flags);
/* The same, once it leads. */
struct probe probe_lead(const char *controllers, const char *const *flags);

/* How many journal lines it has of this event, for a Widget of the test's namespace. */
int probe_events(struct probe probe, const char *event, const char *name);
/* The most reconciles of one controller that ever ran at once. */
int probe_peak(struct probe probe, const char *controller);
/* How many patches and applies it has sent. */
int probe_writes(struct probe probe);

/* Creates a Widget. In `spec`, ' stands for ". */
const char *widget(const char *name, const char *spec);
void set_spec(const char *path, const char *spec);
/* True once the status reflects the object's current generation. */
bool is_reconciled(const char *path);

#endif
