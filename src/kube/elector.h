/* Leader election on Leases. The Leases of a process are renewed on one thread with a connection
 * of its own, so that a busy main loop cannot cost a term. Calls and callbacks are on the main
 * loop, except where a contract says otherwise. */
#ifndef SF_KUBE_ELECTOR_H
#define SF_KUBE_ELECTOR_H

#include "kube/kubeconfig.h"
#include "kube/lease.h"

#include <shardfleet/value.h>

struct sf_loop;
struct sf_elections;
struct sf_elector;

struct sf_elections *sf_elections_start(struct sf_loop *main_loop, const struct sf_cluster *cluster,
                                        const char *program);
/* Every elector must have been freed. Accepts NULL. */
void sf_elections_free(struct sf_elections *elections);
/* This process's holderIdentity, unique to it. */
const char *sf_elections_identity(const struct sf_elections *elections);

struct sf_elector_options {
    const char *namespace_name;
    const char *name;
    struct sf_lease_timing timing;
    const char *holder_prefix; /* optional: goes before the process's identity */
    /* Objects whose members each of our writes sets, or removes if null. Either may be missing.
     * The Lease's other labels and annotations are kept. */
    sf_value labels;
    sf_value annotations;
    /* Optional. What the caller has observed of this Lease by sf_now_ms(). If it is still the
     * same, an expiry that the caller has waited for is not waited for again. */
    const struct sf_lease_observer *seen;

    /* Optional. With it, the elector takes the Lease at once from a holder that makes way, if that
     * has the same annotations. It is given an array of the keys that stopping replicas keep:
     * before `won`, and whenever that changes. Its owner must leave those alone. */
    void (*kept)(void *user, sf_value keys);
    /* Optional. While it is stopping, another has become the holder, or has ceased to be. */
    void (*succeeded)(void *user, bool succeeded);
    void (*won)(void *user);
    /* The term is over: the renew deadline passed, or the Lease was deleted or taken. The elector
     * then contends no more until sf_elector_resume(). */
    void (*lost)(void *user, const char *why);
    /* Optional. A request failed and will be tried again. Without it the failure is logged. */
    void (*failed)(void *user, const struct sf_error *err);
    void *user;
};

/* Starts watching the Lease and contending for it. The options are copied. */
struct sf_elector *sf_elector_start(struct sf_elections *elections,
                                    const struct sf_elector_options *options);
/* Contends again after `lost`, or after a release has called back. */
void sf_elector_resume(struct sf_elector *elector);
/* Shows the holder as stopping, while its term goes on. With an array in `keeps` it also makes way
 * for a successor, and from then on may work only on those keys. */
void sf_elector_stop(struct sf_elector *elector, sf_value keeps);
/* Some of those have ended. A missing value says nothing. */
void sf_elector_keep_less(struct sf_elector *elector, sf_value keeps);
/* Takes back sf_elector_stop() as soon as there is no successor, and then calls `won`. */
void sf_elector_reclaim(struct sf_elector *elector);
/* Annotations for the holder's writes from the next on: an object, in which null removes one. */
void sf_elector_report(struct sf_elector *elector, sf_value annotations);
/* Ends any term at once and stops contending. Empties the holder if that is us, and calls back
 * when that is done or has been given up on. Neither `won` nor `lost` follows this call. */
void sf_elector_release(struct sf_elector *elector, void (*released)(void *user), void *user);
/* The same, and then deletes the Lease, if we held it and nobody has written it since. */
void sf_elector_release_and_delete(struct sf_elector *elector, void (*released)(void *user),
                                   void *user);
/* No callback follows. A Lease still held is left to expire. Accepts NULL. */
void sf_elector_free(struct sf_elector *elector);

/* True if a term is running right now, by the clock. Once false, it stays false until `lost` has
 * been called and the elector resumed. Safe on any thread. */
bool sf_elector_in_term(const struct sf_elector *elector);
/* The earliest sf_now_ms() at which another may take the Lease: when the last good renewal was
 * sent, plus the duration. It keeps its value after the term ends. Safe on any thread. */
int64_t sf_elector_expiry_ms(const struct sf_elector *elector);

#endif
