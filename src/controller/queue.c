#include "controller/queue.h"

#include "base/duration.h"

#include <assert.h>

static void forget_requests(struct sf_job *job)
{
    job->quiet_at_us = job->latest_at_us = job->timer_at_us = SF_NEVER;
    job->resync = true;
}

void sf_job_init(struct sf_job *job)
{
    *job = (struct sf_job){0};
    forget_requests(job);
}

void sf_queue_free(struct sf_queue *queue)
{
    sf_heap_free(&queue->waiting);
    sf_fairness_free(&queue->fairness);
}

static void append_ready(struct sf_job *job)
{
    struct sf_job **list = job->resync ? &job->tenant->resyncs : &job->tenant->changes;
    DL_APPEND(*list, job);
    job->tenant->ready_resyncs += job->resync;
}

static void unlink_ready(struct sf_job *job)
{
    struct sf_job **list = job->resync ? &job->tenant->resyncs : &job->tenant->changes;
    DL_DELETE(*list, job);
    job->tenant->ready_resyncs -= job->resync;
}

/* Moves a job that is neither ready nor running to the state that its requests call for. */
static void place(struct sf_queue *queue, struct sf_job *job, int64_t now_us)
{
    int64_t due_us = sf_min(job->quiet_at_us, job->timer_at_us);
    if (due_us > now_us && due_us < SF_NEVER) {
        job->state = SF_JOB_WAITING;
        sf_heap_set(&queue->waiting, &job->due, due_us);
        return;
    }
    sf_heap_remove(&queue->waiting, &job->due);
    if (due_us == SF_NEVER) {
        job->state = SF_JOB_IDLE;
        sf_tenant_release(&queue->fairness, job->tenant);
        job->tenant = NULL;
        return;
    }
    job->state = SF_JOB_READY;
    job->ready_at_us = now_us;
    append_ready(job);
    queue->depth++;
    sf_tenant_add_ready(&queue->fairness, job->tenant, now_us);
}

static void note_request(const struct sf_queue *queue, struct sf_job *job, enum sf_cause cause,
                         int64_t delay_us, int64_t now_us)
{
    if (cause == SF_CAUSE_CHANGE) {
        job->latest_at_us = sf_min(job->latest_at_us, now_us + queue->debounce_max_us);
        job->quiet_at_us = sf_min(now_us + queue->debounce_us, job->latest_at_us);
    } else {
        job->timer_at_us = sf_min(job->timer_at_us, now_us + delay_us);
    }
    job->resync = job->resync && cause == SF_CAUSE_RESYNC;
}

static void set_tenant(struct sf_queue *queue, struct sf_job *job, const char *name)
{
    struct sf_tenant *former = job->tenant;
    job->tenant = sf_tenant_hold(&queue->fairness, name);
    if (former)
        sf_tenant_release(&queue->fairness, former);
}

void sf_queue_add(struct sf_queue *queue, struct sf_job *job, const char *tenant,
                  enum sf_cause cause, int64_t delay_us, int64_t now_us)
{
    switch (job->state) {
    case SF_JOB_IDLE:
    case SF_JOB_WAITING:
        note_request(queue, job, cause, delay_us, now_us);
        set_tenant(queue, job, tenant);
        place(queue, job, now_us);
        break;
    case SF_JOB_READY:
        if (job->resync && cause != SF_CAUSE_RESYNC) {
            unlink_ready(job);
            job->resync = false;
            append_ready(job);
        }
        break;
    case SF_JOB_RUNNING:
        note_request(queue, job, cause, delay_us, now_us);
        break;
    }
}

void sf_queue_remove(struct sf_queue *queue, struct sf_job *job)
{
    if (job->state == SF_JOB_READY) {
        unlink_ready(job);
        queue->depth--;
        sf_tenant_drop_ready(&queue->fairness, job->tenant);
    }
    forget_requests(job);
    if (job->state == SF_JOB_READY || job->state == SF_JOB_WAITING)
        place(queue, job, 0);
}

int64_t sf_queue_advance(struct sf_queue *queue, int64_t now_us)
{
    struct sf_heap_node *first;
    while ((first = sf_heap_first(&queue->waiting)) && first->key <= now_us)
        place(queue, SF_CONTAINER_OF(first, struct sf_job, due), now_us);
    return first ? first->key : SF_NEVER;
}

static struct sf_job *choose_within(struct sf_tenant *tenant, int64_t now_us)
{
    if (!tenant->changes)
        return tenant->resyncs;
    bool aged = tenant->resyncs && now_us - tenant->resyncs->ready_at_us >= SF_RESYNC_PATIENCE_US;
    if (aged && ++tenant->resyncs_passed_over % SF_AGED_RESYNC_TURN == 0)
        return tenant->resyncs;
    return tenant->changes;
}

struct sf_job *sf_queue_take(struct sf_queue *queue, int64_t now_us)
{
    struct sf_tenant *tenant = sf_fairness_pick(&queue->fairness, now_us);
    if (!tenant)
        return NULL;
    struct sf_job *job = choose_within(tenant, now_us);
    unlink_ready(job);
    queue->depth--;
    sf_tenant_start(&queue->fairness, tenant, now_us);
    job->taken_as_resync = job->resync;
    forget_requests(job);
    job->state = SF_JOB_RUNNING;
    return job;
}

void sf_queue_set_stalled(struct sf_queue *queue, struct sf_job *job, bool stalled)
{
    assert(job->state == SF_JOB_RUNNING);
    queue->fairness.stalled = queue->fairness.stalled - job->stalled + stalled;
    job->stalled = stalled;
}

void sf_queue_finish(struct sf_queue *queue, struct sf_job *job, int64_t now_us)
{
    sf_queue_set_stalled(queue, job, false);
    sf_tenant_stop(&queue->fairness, job->tenant, now_us);
    place(queue, job, now_us);
}

int64_t sf_tenant_waiting_since_us(const struct sf_tenant *tenant)
{
    return sf_min(tenant->changes ? tenant->changes->ready_at_us : SF_NEVER,
                  tenant->resyncs ? tenant->resyncs->ready_at_us : SF_NEVER);
}
