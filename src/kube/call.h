/* For the parts of the client that make one call out of several requests. */
#ifndef SF_KUBE_CALL_H
#define SF_KUBE_CALL_H

#include "base/arena.h"
#include "kube/client.h"

/* Embedded in each kind of call. */
struct sf_kube_call {
    struct sf_kube *kube;
    void (*drop)(struct sf_kube_call *call); /* frees it, and cancels what it started */
    bool in_flight;
    bool is_write;
    bool maybe_applied; /* by a try that has ended */
    struct sf_kube_call *prev, *next;
};

/* Makes a call known to its client. Do so before starting the calls that it is made of. */
void sf_call_begin(struct sf_kube *kube, struct sf_kube_call *call,
                   void (*drop)(struct sf_kube_call *call));
/* Makes it unknown again, before its last callback. */
void sf_call_end(struct sf_kube_call *call);

/* A copy whose strings the arena owns. It has no body. */
struct sf_kube_request sf_request_copy(struct sf_arena *arena,
                                       const struct sf_kube_request *request);

/* What discovery has found. It lives as long as the client. */
struct sf_findings {
    struct sf_arena arena;
    struct sf_finding *entries;
};
struct sf_findings *sf_kube_findings(struct sf_kube *kube);
/* The server has answered that it does not serve this resource, which may be NULL. */
void sf_kube_doubt(struct sf_kube *kube, const struct sf_resource *resource);

#endif
