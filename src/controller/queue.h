/* The work queue. It holds a job once, runs it on one worker at a time, and decides when: after
 * the debounce, a backoff or a timer, and then in its tenant's turn. Pure. */
#ifndef SF_CONTROLLER_QUEUE_H
#define SF_CONTROLLER_QUEUE_H

#include "controller/fairness.h"

/* A resync that has waited this long gets one turn in every few, so a stream of changes cannot
 * starve it, and a start-up's worth of resyncs cannot hold up a change. */
enum {
    SF_RESYNC_PATIENCE_US = 5000000,
    SF_AGED_RESYNC_TURN = 4
};

enum sf_job_state {
    SF_JOB_IDLE,
    SF_JOB_WAITING, /* for its time */
    SF_JOB_READY,   /* for a worker */
    SF_JOB_RUNNING,
};

/* Why a job should run. Within a tenant, a resync goes after the others. */
enum sf_cause {
    SF_CAUSE_CHANGE, /* debounced */
    SF_CAUSE_REQUEUE,
    SF_CAUSE_RESYNC, /* start-up, resync, or the arrival of an object that has not changed */
};

/* Embed it in the state of a key, and initialise it with sf_job_init(). */
struct sf_job {
    enum sf_job_state state;
    bool resync;
    bool taken_as_resync; /* its latest run was start-up or resync work */
    bool stalled;
    struct sf_tenant *tenant; /* while ready or running, and as last given while waiting */
    int64_t ready_at_us;

    int64_t quiet_at_us;  /* when the debounce ends */
    int64_t latest_at_us; /* how late further changes may push that */
    int64_t timer_at_us;  /* when a requeue or a resync is due */
    struct sf_heap_node due;
    struct sf_job *prev, *next;
};

/* Set the debounce and the limits in `fairness`, and leave the rest zeroed. */
struct sf_queue {
    int64_t debounce_us;
    int64_t debounce_max_us;
    struct sf_fairness fairness;

    struct sf_heap waiting;
    size_t depth; /* ready jobs */
};

void sf_job_init(struct sf_job *job);
/* The jobs themselves are their owner's to free. */
void sf_queue_free(struct sf_queue *queue);

/* Asks for a run after `delay_us`, which is 0 for a change. Of several requests the earliest
 * counts. One made while the job runs is kept for afterwards. */
void sf_queue_add(struct sf_queue *queue, struct sf_job *job, const char *tenant,
                  enum sf_cause cause, int64_t delay_us, int64_t now_us);
/* Forgets every request. A running job still has to finish. */
void sf_queue_remove(struct sf_queue *queue, struct sf_job *job);

/* Makes ready what is due. Returns when that is next needed, or SF_NEVER. */
int64_t sf_queue_advance(struct sf_queue *queue, int64_t now_us);
/* The job to run now, or NULL. It must be given to sf_queue_finish(). */
struct sf_job *sf_queue_take(struct sf_queue *queue, int64_t now_us);
void sf_queue_finish(struct sf_queue *queue, struct sf_job *job, int64_t now_us);
/* Says whether a running job only waits for the API budget or the server. */
void sf_queue_set_stalled(struct sf_queue *queue, struct sf_job *job, bool stalled);

/* When the tenant's longest-waiting job became ready, or SF_NEVER. */
int64_t sf_tenant_waiting_since_us(const struct sf_tenant *tenant);

#endif
