#include "webhook/load/sheet.h"

#include "base/duration.h"
#include "base/text.h"

#include <math.h>
#include <stdio.h>

enum {
    MAX_UNDER_WAY = 64,
    ARRIVAL_MS = 700, /* from the end of a handoff until the object is in its new shard's queue */
    LONGEST_PERIOD_MS = 60 * 60 * 1000,
};

/* An object that has moved lately is taken to be this much dearer to its next shard. */
static const double recent_charge = 1.25;

static struct sf_sheet_queue *queue_of(const struct sf_sheet_row *row, const char *controller)
{
    for (size_t i = 0; i < row->summary->figures.controller_count; i++) {
        if (sf_same(row->queues[i].reported->name, controller))
            return &row->queues[i];
    }
    return NULL;
}

static void add(struct sf_sheet_row *row, const char *controller, double load, double queued_ms)
{
    struct sf_sheet_queue *queue = queue_of(row, controller);
    row->load += load;
    if (!queue)
        return;
    queue->load += load;
    queue->work_ms = fmax(0, queue->work_ms + queued_ms);
    queue->arrivals += queued_ms > 0;
    queue->departures += queued_ms < 0;
}

/* Filling */

static void follow_trends(struct sf_sheet_row *row)
{
    struct sf_shard_history *history = row->history;
    size_t count = row->summary->figures.controller_count;
    if (history->trend_count != count) {
        free(history->trends);
        history->trends = sf_calloc(count, sizeof *history->trends);
        history->trend_count = count;
    }
    double elapsed_ms = (double)(row->summary->measured_us - history->measured_us) / 1000;
    history->measured_us = row->summary->measured_us;
    for (size_t i = 0; i < count; i++) {
        struct sf_sheet_queue *queue = &row->queues[i];
        queue->trend = &history->trends[i];
        double possible_ms = elapsed_ms * (double)queue->reported->workers;
        if (elapsed_ms > 0)
            *queue->trend = (struct sf_queue_trend){
                queue->work_ms, queue->trend->work_ms - queue->work_ms >= possible_ms / 2};
    }
}

static void fill_row(struct sf_sheet_row *row, struct sf_arena *arena)
{
    const struct sf_load_figures *figures = &row->summary->figures;
    row->load = row->summary->total.load;
    row->queues = sf_arena_alloc(arena, figures->controller_count, sizeof *row->queues);
    for (size_t i = 0; i < figures->controller_count; i++) {
        const struct sf_controller_load *reported = &figures->controllers[i];
        row->queues[i] = (struct sf_sheet_queue){
            reported, .load = reported->load,
            .work_ms = (double)(reported->backlog_ms - reported->capped_ms)};
    }
    follow_trends(row);
}

static struct sf_sheet_row *row_named(const struct sf_sheet *sheet, const char *name)
{
    for (size_t i = 0; i < sheet->roster->count; i++) {
        if (sheet->rows[i].summary && sf_same(sheet->rows[i].name, name))
            return &sheet->rows[i];
    }
    return NULL;
}

/* How much of an arrival's load its new shard has measured, that long after it came. */
static double part_measured(const struct sf_ledger_entry *entry, int64_t since_ms)
{
    if (since_ms < entry->period_ms || !entry->period_ms)
        return 0;
    int64_t whole_periods_ms = since_ms - since_ms % entry->period_ms;
    return fmin(1, (double)whole_periods_ms / SF_LOAD_LEAST_SPAN_MS);
}

static void allow_for(const struct sf_sheet *sheet, const struct sf_ledger_entry *entry)
{
    struct sf_sheet_row *from = row_named(sheet, entry->from);
    struct sf_sheet_row *to = row_named(sheet, entry->to);
    if (from && from->measured_ms < entry->ended_ms)
        add(from, entry->controller, -entry->load, -entry->queued_ms);
    if (from && entry->ended_ms == SF_NEVER)
        from->under_way++;
    if (!to)
        return;
    int64_t since_ms = to->measured_ms - entry->ended_ms - ARRIVAL_MS;
    double unmeasured = entry->load * (1 - part_measured(entry, since_ms));
    add(to, entry->controller, unmeasured, since_ms < 0 ? entry->queued_ms : 0);
    to->is_guessed = to->is_guessed || unmeasured > 0;
}

void sf_sheet_fill(struct sf_sheet *sheet)
{
    int64_t oldest_ms = sheet->now_ms;
    for (size_t i = 0; i < sheet->roster->count; i++) {
        if (!sheet->rows[i].summary)
            continue;
        fill_row(&sheet->rows[i], sheet->arena);
        oldest_ms = sf_min(oldest_ms, sheet->rows[i].measured_ms);
    }
    for (const struct sf_ledger_entry *entry = sheet->ledger->entries; entry;
         entry = entry->hh.next) {
        bool is_shown =
            oldest_ms > entry->ended_ms + ARRIVAL_MS + entry->period_ms + SF_LOAD_LEAST_SPAN_MS;
        if (!is_shown && sf_ledger_entry_counts(entry))
            allow_for(sheet, entry);
    }
}

/* Candidates */

/* True if it is the API budget or the rate of reconciles that holds it back, and not its workers.
 */
static bool is_throttled(const struct sf_sheet_queue *queue)
{
    const struct sf_controller_load *reported = queue->reported;
    return reported->throttled_ms * 2 > reported->backlog_ms - reported->capped_ms ||
           reported->blocked * 2 > (double)reported->workers;
}

void sf_sheet_find_candidates(const struct sf_sheet *sheet, struct sf_sheet_row *row)
{
    const struct sf_load_figures *figures = &row->summary->figures;
    if (row->candidates)
        return;
    row->candidates =
        sf_arena_alloc(sheet->arena, figures->object_count + 1, sizeof *row->candidates);
    for (size_t i = 0; i < figures->object_count; i++) {
        const struct sf_object_load *object = &figures->objects[i];
        const struct sf_tenant_load *tenant = sf_sheet_row_tenant(row, object->tenant);
        if (object->fixed || (tenant && tenant->capped) ||
            is_throttled(&row->queues[object->controller]))
            continue;
        const char *name = sf_load_object_name(row->summary, object, sheet->arena);
        const struct sf_ledger_entry *last = sf_ledger_find(sheet->ledger, name);
        if (last && sheet->now_ms < sf_ledger_entry_rests_until_ms(last))
            continue;
        row->candidates[row->candidate_count++] =
            (struct sf_candidate){object, name, last && !last->failures ? recent_charge : 1};
    }
}

static bool *find_allowed(const struct sf_sheet *sheet, const struct sf_object_load *object)
{
    const char *slash = strchr(object->key, '/');
    struct sf_subject subject = {
        .namespace_name = sf_arena_format(sheet->arena, "%.*s",
                                          slash ? (int)(slash - object->key) : 0, object->key)};
    snprintf(subject.tenant, sizeof subject.tenant, "%s", object->tenant);
    bool *allowed = sf_arena_alloc(sheet->arena, sheet->roster->count, sizeof *allowed);
    sf_roster_find_candidates(sheet->roster, &subject, allowed);
    return allowed;
}

static const char *controller_of(const struct sf_sheet_row *row,
                                 const struct sf_candidate *candidate)
{
    return row->queues[candidate->reported->controller].reported->name;
}

struct sf_sheet_queue *sf_sheet_destination(const struct sf_sheet *sheet,
                                            const struct sf_sheet_row *from,
                                            struct sf_candidate *candidate,
                                            const struct sf_sheet_row *to)
{
    if (to == from || !to->summary)
        return NULL;
    if (!candidate->allowed)
        candidate->allowed = find_allowed(sheet, candidate->reported);
    if (!candidate->allowed[to - sheet->rows])
        return NULL;
    struct sf_sheet_queue *queue = queue_of(to, controller_of(from, candidate));
    return queue && !is_throttled(queue) ? queue : NULL;
}

/* Moves */

static double queued_ms_of(const struct sf_object_load *object)
{
    return object->state == SF_OBJECT_QUEUED ? object->cost_ms : 0;
}

void sf_sheet_suppose(struct sf_sheet_row *from, struct sf_candidate *candidate,
                      struct sf_sheet_row *to)
{
    const struct sf_object_load *object = candidate->reported;
    add(from, controller_of(from, candidate), -object->load, -queued_ms_of(object));
    add(to, controller_of(from, candidate), object->load, queued_ms_of(object));
    to->is_guessed = to->is_guessed || object->load > 0;
    candidate->spent = true;
}

void sf_sheet_move(struct sf_sheet *sheet, struct sf_sheet_row *from,
                   struct sf_candidate *candidate, struct sf_sheet_row *to, enum sf_reason reason)
{
    const struct sf_object_load *object = candidate->reported;
    const char *controller = controller_of(from, candidate);
    sf_sheet_suppose(from, candidate, to);
    queue_of(to, controller)->trend->work_ms += queued_ms_of(object);
    from->under_way++;

    struct sf_ledger_entry *entry = sf_ledger_begin(sheet->ledger, candidate->name, controller);
    snprintf(entry->from, sizeof entry->from, "%s", from->name);
    snprintf(entry->to, sizeof entry->to, "%s", to->name);
    entry->load = object->load;
    entry->queued_ms = queued_ms_of(object);
    entry->period_ms = sf_object_period_ms(object);
    SF_PUSH(sheet->plan.moves, sheet->plan.count,
            (struct sf_load_move){candidate->name, from->name, to->name, reason, object->load});
}

/* Questions */

bool sf_sheet_row_may_send(const struct sf_sheet_row *row)
{
    return row->summary && row->under_way < MAX_UNDER_WAY;
}

const struct sf_tenant_load *sf_sheet_row_tenant(const struct sf_sheet_row *row, const char *name)
{
    const struct sf_load_figures *figures = &row->summary->figures;
    for (size_t i = 0; i < figures->tenant_count; i++) {
        if (sf_same(figures->tenants[i].name, name))
            return &figures->tenants[i];
    }
    return NULL;
}

int64_t sf_object_period_ms(const struct sf_object_load *object)
{
    return object->load > 0 ? (int64_t)fmin(object->cost_ms / object->load, LONGEST_PERIOD_MS) : 0;
}
