/* The seam between whatever works on objects and whatever decides which of them it may work on.
 * Neither side knows more of the other than this. For the main loop, except where it says so.
 *
 * A "main" resource is one whose objects are worked on, and a key is an object's key in it. */
#ifndef SF_KUBE_WORK_H
#define SF_KUBE_WORK_H

#include "base/arena.h"
#include "kube/cache_health.h"
#include "kube/change.h"
#include "kube/load_figures.h"
#include "kube/resource.h"

#include <shardfleet/object.h>

/* What the work asks and tells. */
struct sf_overseer {
    /* Whether work may go on and a write be sent this instant. Safe on any thread. */
    bool (*in_term)(void *user);
    /* When another process could start on the same objects. Safe on any thread. */
    int64_t (*safe_until_ms)(void *user);
    /* Whether work on this cached object may start. What is running is not cancelled. */
    bool (*is_open)(void *user, const struct sf_resource *main, const sf_object *object);
    /* Valid until the next call. */
    const char *(*tenant)(void *user, const struct sf_resource *main, const sf_object *object);

    /* Each change to the cache of a main resource, before anything else is asked about it. */
    void (*changed)(void *user, const struct sf_resource *main, const struct sf_change *change);
    /* A write that was made for that key has failed, and may yet land. */
    void (*in_doubt)(void *user, const struct sf_resource *main, const char *key);
    /* Some work has ended. */
    void (*progressed)(void *user);
    void *user;
};

/* For a single reconcile outside any shard. Its term never ends. */
extern const struct sf_overseer sf_no_overseer;

enum sf_work_order {
    SF_WORK_START,   /* on every object whose gate is open */
    SF_WORK_HOLD,    /* start nothing; what is asked for goes on queueing */
    SF_WORK_YIELD,   /* start nothing and forget the queue, which a successor serves */
    SF_WORK_CANCEL,  /* cancel what runs, and still write what it leaves */
    SF_WORK_ABANDON, /* cancel and forget everything */
};

enum sf_work_state {
    SF_WORK_IDLE,
    SF_WORK_WRITING, /* nothing runs, and something is unsent */
    SF_WORK_RUNNING,
};

/* What is going on with one key. Its strings are lent for the callback. */
struct sf_activity {
    enum sf_work_state state; /* an idle key is shown only if it waits to be tried again */
    const struct sf_resource *main;
    const char *key;
    const char *controller;
    bool serial;       /* no other key of the resource may be worked on meanwhile */
    int64_t since_ms;  /* when it began to run */
    int64_t retry_ms;  /* when it is tried again */
    unsigned failures; /* in a row */
    const char *error; /* the last of them; may be NULL */
};

typedef void sf_activity_visitor(void *user, const struct sf_activity *activity);

struct sf_load_request {
    bool for_moves; /* name enough objects to choose moves from */
    bool (*is_fixed)(void *user, const sf_object *object);
    void *user;
};

/* What the overseer asks and tells. */
struct sf_work {
    /* Comes first. The overseer is copied. */
    void (*oversee)(void *user, const struct sf_overseer *overseer);
    void (*order)(void *user, enum sf_work_order order);
    /* A gate may have opened. A NULL `key` means every one. */
    void (*recheck)(void *user, const struct sf_resource *main, const char *key);

    enum sf_work_state (*state)(void *user);
    /* Whether that key is running, or has a write that is unsent or unanswered. */
    bool (*is_busy)(void *user, const struct sf_resource *main, const char *key);
    void (*survey)(void *user, sf_activity_visitor *visit, void *visitor);
    /* NULL if the work cannot. The result lasts as long as `arena`, and until the loop goes on. */
    struct sf_load_figures (*measure)(void *user, const struct sf_load_request *request,
                                      struct sf_arena *arena);

    /* The resources of `main`'s children, or with NULL the main resources. NULL past the last. */
    const struct sf_resource *(*resource)(void *user, const struct sf_resource *main, size_t index);
    /* The cache of one of those, or NULL before the caches have started. */
    struct sf_informer *(*cache)(void *user, const struct sf_resource *resource);
    /* Calls back once, later, when consistent reads that began after this call have confirmed the
     * caches of `main`'s children, or with NULL every cache. */
    void (*confirm)(void *user, const struct sf_resource *main, void (*confirmed)(void *),
                    void *asker);
    /* Of the cache that has been failing longest. Those that fail are tried again at once. */
    struct sf_cache_health (*check_caches)(void *user);

    /* Records a Warning Event on a cached object. */
    void (*warn)(void *user, const struct sf_resource *main, const char *key, const char *reason,
                 const char *message);
    void *user;
};

#endif
