/* The last key of the longest queue goes to the shard that would start on it first, and so on while
 * that saves enough time. How much is enough depends on how well the wait there can be foreseen. A
 * queue that is running dry can be timed closely, and its shard takes work before it is idle, as it
 * would otherwise stand still until its next summary. Any other must offer half the wait. */
#include "webhook/load/backlog.h"

#include "base/text.h"

#include <math.h>

enum {
    /* Queues come and go. A backlog has stood for the first of these, and keeps its last key
     * waiting for the second. */
    LEAST_AGE_MS = 1000,
    LEAST_WAIT_MS = 5000,
    STALL_MS = 2000, /* with no reconcile begun for this long, the workers are held by long ones */
    HORIZON_MS = 8000, /* a shard is about to be idle */
    CLOSE_GAIN_MS = 250,
    ROUGH_GAIN_MS = 1000,
    MOVE_COST_MS = 20, /* to the API server. Work that is cheaper is better done than moved. */
};

/* Below this, a tenant is not using a shard. */
static const double least_use = 0.001;

struct donor {
    struct sf_sheet_row *row;
    struct sf_sheet_queue *queue;
    bool exhausted;
};

/* Waits */

/* A reconcile that has run for a while is expected to run for as long again. */
static double stall_ms(const struct sf_sheet_queue *queue)
{
    return queue->reported->full_ms >= STALL_MS ? (double)queue->reported->full_ms : 0;
}

static double free_workers(const struct sf_sheet_queue *queue)
{
    return fmax(0, (double)(queue->reported->workers - queue->reported->running));
}

/* Until the workers have got through that work, if they have been at it since the summary. */
static double time_for(const struct sf_sheet_queue *queue, double work_ms, int64_t age_ms)
{
    double stall = stall_ms(queue);
    double done_ms = stall > 0 ? 0 : (double)age_ms;
    return stall + fmax(0, work_ms / (double)queue->reported->workers - done_ms);
}

static double last_keys_wait_ms(const struct sf_sheet *sheet, const struct donor *donor)
{
    return time_for(donor->queue, donor->queue->work_ms, sheet->now_ms - donor->row->measured_ms);
}

static double newcomers_wait_ms(const struct sf_sheet *sheet, const struct sf_sheet_row *row,
                                const struct sf_sheet_queue *queue, double cost_ms)
{
    return time_for(queue, queue->work_ms + cost_ms * (1 - free_workers(queue)),
                    queue->trend->draining ? sheet->now_ms - row->measured_ms : 0);
}

static bool is_backlogged(const struct sf_sheet_queue *queue)
{
    const struct sf_controller_load *reported = queue->reported;
    double work_ms = (double)(reported->backlog_ms - reported->capped_ms);
    return reported->queued && (work_ms > 0 || !reported->capped_ms) &&
           reported->running >= reported->workers && reported->oldest_ms >= LEAST_AGE_MS &&
           (double)reported->oldest_ms + time_for(queue, work_ms, 0) >= LEAST_WAIT_MS;
}

static bool saves_enough(const struct sf_sheet_queue *queue, double there_ms, double here_ms)
{
    if (queue->trend->draining && there_ms <= HORIZON_MS)
        return there_ms + CLOSE_GAIN_MS <= here_ms;
    return 2 * there_ms + ROUGH_GAIN_MS <= here_ms;
}

/* Waits are foreseen from past reconciles, so when a tenant's turn slow, any number of its keys
 * seem to fit on another shard. Until a queue is seen to drain as foreseen, keys are counted too:
 * it gets no more of them for each worker than the donor keeps. */
static bool would_outgrow(const struct sf_sheet_row *row, const struct sf_sheet_queue *queue,
                          const struct donor *donor, const char *tenant_name)
{
    const struct sf_tenant_load *tenant = sf_sheet_row_tenant(row, tenant_name);
    double queued = tenant ? fmin((double)tenant->queued, (double)queue->reported->queued) : 0;
    double there = queued + queue->arrivals + 1 - free_workers(queue);
    double here = (double)donor->queue->reported->queued - donor->queue->departures - 1;
    return !queue->trend->draining && there / (double)queue->reported->workers >
                                          fmax(0, here) / (double)donor->queue->reported->workers;
}

/* Floods */

static bool is_flooding(const struct sf_sheet_row *row, const char *name)
{
    const struct sf_tenant_load *tenant = sf_sheet_row_tenant(row, name);
    const struct sf_controller_load *total = &row->summary->total;
    return tenant && tenant->backlog_ms * 2 > total->backlog_ms - total->capped_ms;
}

/* Tenants take turns for a free worker, but a flood leaves none free. So on a shard that others are
 * using it gets only the workers that stand idle, less what those others need. */
static bool has_room_for_flood(const struct sf_sheet_row *row, const struct sf_sheet_queue *queue,
                               const char *flooder)
{
    const struct sf_load_figures *figures = &row->summary->figures;
    double others = 0;
    for (size_t i = 0; i < figures->tenant_count; i++) {
        const struct sf_tenant_load *tenant = &figures->tenants[i];
        if (!sf_same(tenant->name, flooder))
            others += fmax(fmax(tenant->busy, tenant->load), tenant->queued > 0);
    }
    return others < least_use || free_workers(queue) - queue->arrivals > ceil(others);
}

/* Choosing */

/* The summary is not new, and the keys at the head of its queue have begun since. */
static bool is_worth_moving(const struct sf_sheet *sheet, const struct donor *donor,
                            const struct sf_object_load *object)
{
    if (object->state != SF_OBJECT_QUEUED ||
        &donor->row->queues[object->controller] != donor->queue)
        return false;
    if (stall_ms(donor->queue) > 0)
        return true;
    const struct sf_controller_load *reported = donor->queue->reported;
    const struct sf_tenant_load *tenant = sf_sheet_row_tenant(donor->row, object->tenant);
    double keys = fmax(1, (double)(tenant ? tenant->queued : reported->queued));
    double ahead_ms =
        (double)(reported->backlog_ms - reported->capped_ms) * (1 - (double)object->behind / keys);
    return time_for(donor->queue, ahead_ms, sheet->now_ms - donor->row->measured_ms) >
               CLOSE_GAIN_MS &&
           object->cost_ms + object->load * SF_LOAD_STEADY_MS >= MOVE_COST_MS;
}

static struct sf_candidate *last_in_queue(const struct sf_sheet *sheet, const struct donor *donor)
{
    struct sf_candidate *last = NULL;
    for (size_t i = 0; i < donor->row->candidate_count; i++) {
        struct sf_candidate *candidate = &donor->row->candidates[i];
        if (!candidate->spent && (!last || candidate->reported->behind < last->reported->behind) &&
            is_worth_moving(sheet, donor, candidate->reported))
            last = candidate;
    }
    return last;
}

static struct sf_sheet_row *quickest_for(const struct sf_sheet *sheet, const struct donor *donor,
                                         struct sf_candidate *candidate)
{
    const struct sf_object_load *object = candidate->reported;
    bool floods = is_flooding(donor->row, object->tenant);
    double here_ms = last_keys_wait_ms(sheet, donor) / candidate->charge;
    struct sf_sheet_row *best = NULL;
    double best_rank = INFINITY;
    for (struct sf_sheet_row *row = sheet->rows; row < sheet->rows + sheet->roster->count; row++) {
        const struct sf_sheet_queue *queue =
            sf_sheet_destination(sheet, donor->row, candidate, row);
        if (!queue)
            continue;
        double there_ms = newcomers_wait_ms(sheet, row, queue, object->cost_ms);
        double rank = there_ms + (queue->arrivals + 1) / row->weight; /* which breaks ties */
        if (rank < best_rank && saves_enough(queue, there_ms, here_ms) &&
            !would_outgrow(row, queue, donor, object->tenant) &&
            (!floods || has_room_for_flood(row, queue, object->tenant))) {
            best = row;
            best_rank = rank;
        }
    }
    return best;
}

static struct donor *longest_queue(const struct sf_sheet *sheet, struct donor *donors, size_t count)
{
    struct donor *longest = NULL;
    for (size_t i = 0; i < count; i++) {
        struct donor *donor = &donors[i];
        if (!donor->exhausted && sf_sheet_row_may_send(donor->row) &&
            (!longest || last_keys_wait_ms(sheet, donor) > last_keys_wait_ms(sheet, longest)))
            longest = donor;
    }
    return longest;
}

void sf_share_backlogs(struct sf_sheet *sheet)
{
    struct donor *donors = NULL;
    size_t count = 0;
    for (struct sf_sheet_row *row = sheet->rows; row < sheet->rows + sheet->roster->count; row++) {
        size_t controllers = row->summary ? row->summary->figures.controller_count : 0;
        for (size_t i = 0; i < controllers; i++) {
            if (!is_backlogged(&row->queues[i]))
                continue;
            row->history->backlogged_ms = sheet->now_ms;
            sf_sheet_find_candidates(sheet, row);
            SF_PUSH(donors, count, (struct donor){row, &row->queues[i]});
        }
    }
    for (struct donor *donor; (donor = longest_queue(sheet, donors, count));) {
        struct sf_candidate *candidate = last_in_queue(sheet, donor);
        struct sf_sheet_row *to = candidate ? quickest_for(sheet, donor, candidate) : NULL;
        if (to)
            sf_sheet_move(sheet, donor->row, candidate, to, SF_REASON_BACKLOG);
        else if (candidate)
            candidate->spent = true;
        else
            donor->exhausted = true;
    }
    free(donors);
}
