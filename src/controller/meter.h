/* Measures one controller's load: it is told of each reconcile, and looks at the queue when it is
 * read. Neither costs more for there being more objects. Pure. */
#ifndef SF_CONTROLLER_METER_H
#define SF_CONTROLLER_METER_H

#include "base/stopwatch.h"
#include "controller/queue.h"
#include "kube/load_figures.h"

struct sf_meter;

struct sf_meter_options {
    const struct sf_queue *queue;
    bool is_paced; /* the rate of reconciles is limited */
    const char *(*key_of)(const struct sf_job *job);
    const struct sf_job *(*find_job)(void *user, const char *key); /* or NULL */
    void *user;
};

/* A reconcile under way. Embed it; its fields are the meter's. */
struct sf_metered_run {
    const struct sf_job *job;
    const struct sf_stopwatch *budget_wait;
    struct sf_metered_tenant *tenant;
    int64_t started_us;
    int64_t charged_at_us;
    int64_t charged_wait_us;
    struct sf_metered_run *prev, *next;
    /* Optional, for the worker's thread to set. The time until the finish also has that of a busy
     * loop in it, which would make a shard of many cheap objects look dear. */
    int64_t on_worker_us;
};

struct sf_meter *sf_meter_new(const struct sf_meter_options *options, int64_t now_us);
void sf_meter_free(struct sf_meter *meter);
/* Forgets all that it has measured, as a term begins or ends. */
void sf_meter_reset(struct sf_meter *meter, int64_t now_us);

/* The job has just been taken from the queue. `budget_wait` lives until the run has finished. */
void sf_meter_start(struct sf_meter *meter, struct sf_metered_run *run, const struct sf_job *job,
                    const struct sf_stopwatch *budget_wait, int64_t now_us);
/* Call it once the job's next run has been asked for, and before sf_queue_finish(). */
void sf_meter_finish(struct sf_meter *meter, struct sf_metered_run *run, int64_t now_us);
/* The object has left. If it is running, call this again after sf_meter_finish(). */
void sf_meter_forget(struct sf_meter *meter, const char *key);

/* Why a reading names an object. */
enum sf_mention {
    SF_MENTION_COSTLY,
    SF_MENTION_RUNNING,
    SF_MENTION_SAMPLE,
    SF_MENTION_QUEUED, /* it is near the end of the queue */
};

/* Strings are lent until the meter or the queue is next used. An object may come more than once. */
struct sf_meter_listener {
    void (*tenant)(void *user, const struct sf_tenant_load *tenant);
    void (*object)(void *user, const struct sf_object_load *object, enum sf_mention mention);
    size_t most_queued; /* to mention */
    void *user;
};

/* Fills in all but the names. `listener` may be NULL. */
struct sf_controller_load sf_meter_read(struct sf_meter *meter,
                                        const struct sf_meter_listener *listener, int64_t now_us);
/* The time since it was reset. */
int64_t sf_meter_span_ms(const struct sf_meter *meter, int64_t now_us);

#endif
