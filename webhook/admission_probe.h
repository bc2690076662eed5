/* Whether admission really answers for a ring, as the API server finds it. A probe is a dry run of
 * an empty patch to the ring's status, which a webhook of the ring's registration answers by
 * changing the result. For the main loop only. */
#ifndef SF_WEBHOOK_ADMISSION_PROBE_H
#define SF_WEBHOOK_ADMISSION_PROBE_H

#include "kube/client.h"

/* One probe. It borrows `ring`, and the caller adds the callback. */
struct sf_kube_request sf_admission_probe_request(const char *ring);
/* The API server's own account of a failed call, within the message of a probe's error; or NULL if
 * that has another cause. */
const char *sf_admission_probe_cause(const char *message);

enum sf_admission_state {
    SF_ADMISSION_UNKNOWN, /* it has not answered yet, nor failed for long */
    SF_ADMISSION_ANSWERS,
    SF_ADMISSION_UNREGISTERED, /* the API server does not try to call it */
    SF_ADMISSION_UNREACHABLE,
};

struct sf_admission_probe;

/* Probes every few seconds, and calls back when the state changes. */
struct sf_admission_probe *sf_admission_probe_start(struct sf_kube *kube, const char *ring,
                                                    void (*changed)(void *user), void *user);
void sf_admission_probe_free(struct sf_admission_probe *probe);

enum sf_admission_state sf_admission_probe_state(const struct sf_admission_probe *probe);
/* With SF_ADMISSION_UNREACHABLE: what the API server said. */
const char *sf_admission_probe_error(const struct sf_admission_probe *probe);

#endif
