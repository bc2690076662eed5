/* Runs what a manager declares. It finds the resources, builds a crew for each Lease, and hands
 * those over to be overseen. It knows nothing of Leases or rings itself.
 *
 *     source -> trigger -> runner's queue -> dispatch -> worker -> writer
 *
 * All of that is on the main loop but the worker, which runs the reconciler. */
#ifndef SF_CONTROLLER_ENGINE_H
#define SF_CONTROLLER_ENGINE_H

#include "controller/manager.h"
#include "kube/client.h"
#include "kube/work.h"

struct sf_engine;

/* The pointers outlive the engine. */
struct sf_engine_options {
    sf_manager *manager;
    struct sf_kube *kube;
    const struct sf_selector *selector;
    struct sf_strings namespaces;
    bool skip_singletons;

    /* Called for the sharded controllers, with a NULL `singleton`, and then for each singleton.
     * The work must have an overseer before this returns. */
    void (*built)(void *user, const sf_controller *singleton, const struct sf_work *work);
    /* It cannot go on. */
    void (*failed)(void *user, const struct sf_error *err);
    /* A background task has ended. */
    void (*task_ended)(void *user);
    void *user;
};

/* Never calls back from inside this call. */
struct sf_engine *sf_engine_start(const struct sf_engine_options *options);
/* Drops the crews and their caches, and builds them for another selector before it returns. They
 * must be idle, and their overseers gone. Background tasks go on, and still use the first selector.
 */
void sf_engine_rebuild(struct sf_engine *engine, const struct sf_selector *selector,
                       bool skip_singletons);
/* It builds and starts nothing more. Running reconciles are their overseers' to end. Background
 * tasks get the time for a graceful shutdown, which a second call cuts short. */
void sf_engine_stop(struct sf_engine *engine);
/* No reconcile or task may be running. It calls no overseer. Accepts NULL. */
void sf_engine_free(struct sf_engine *engine);

/* NULL once every cache has synced. */
const char *sf_engine_why_unready(const struct sf_engine *engine);

#endif
