#include "model.h"

#include "base/alloc.h"
#include "base/duration.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    TICK_MS = 20,
    STEP_MS = 500,
    RENEWAL_MS = 2000,
    MOVE_MS = 100,
    COSTLIEST = 32,
    QUEUE_TAIL = 48,
};

struct model_move {
    char *name;
    size_t index;
    int from, to;
    int64_t due_ms;
};

static const char *const tenants[MODEL_TENANTS] = {"t0", "t1", "t2", "t3"};

/* Work */

static void push(struct model *model, size_t index)
{
    struct model_shard *shard = &model->shards[model->objects[index].shard];
    if (shard->head == shard->tail)
        shard->queued_since_ms = model->now_ms;
    model->objects[index].state = SF_OBJECT_QUEUED;
    SF_PUSH(shard->queue, shard->tail, index);
}

void model_enqueue(struct model *model, size_t index, double cost_ms)
{
    model->objects[index].cost_ms = cost_ms;
    push(model, index);
}

static void dequeue(struct model_shard *shard, size_t index)
{
    size_t at = shard->head;
    while (shard->queue[at] != index)
        at++;
    memmove(&shard->queue[shard->head + 1], &shard->queue[shard->head],
            (at - shard->head) * sizeof *shard->queue);
    shard->head++;
}

static void work(struct model *model, struct model_shard *shard)
{
    for (int i = 0; i < shard->workers; i++) {
        struct model_object **object = &shard->running[i].object;
        if (*object && model->now_ms >= shard->running[i].until_ms) {
            (*object)->state = SF_OBJECT_IDLE;
            *object = NULL;
            model->last_finish_ms = model->now_ms;
        }
        if (*object || shard->head == shard->tail)
            continue;
        *object = &model->objects[shard->queue[shard->head++]];
        (*object)->state = SF_OBJECT_RUNNING;
        shard->running[i].until_ms = model->now_ms + (int64_t)(*object)->cost_ms;
        shard->began_ms = model->now_ms;
    }
}

/* Summaries */

static double measured_load(const struct model *model, const struct model_object *object)
{
    const struct model_shard *shard = &model->shards[object->shard];
    if (object->load <= 0)
        return 0;
    double period_ms = object->cost_ms / object->load;
    double here_ms = (double)(model->now_ms - sf_max(object->arrived_ms, shard->leading_since_ms));
    double measured_ms = floor(here_ms / period_ms) * period_ms;
    return object->load * fmin(1, measured_ms / SF_LOAD_LEAST_SPAN_MS) * (1 + shard->drift);
}

static double reported_cost_ms(const struct model *model, const struct model_object *object)
{
    return model->expected_ms > 0 ? model->expected_ms : object->cost_ms;
}

static void list_object(const struct model *model, struct model_shard *shard, size_t index,
                        int64_t behind)
{
    const struct model_object *object = &model->objects[index];
    struct sf_load_figures *figures = &shard->summary.figures;
    const char *tenant = tenants[object->tenant];
    figures->objects[figures->object_count++] = (struct sf_object_load){
        .key = sf_arena_format(&shard->arena, "%s/%zu", tenant, index),
        .tenant = tenant,
        .load = measured_load(model, object),
        .cost_ms = reported_cost_ms(model, object),
        .state = object->state,
        .fixed = object->fixed,
        .behind = behind,
    };
}

static void summarise_queue(const struct model *model, struct model_shard *shard)
{
    struct sf_controller_load *total = &shard->summary.total;
    for (size_t at = shard->tail; at-- > shard->head;) {
        const struct model_object *object = &model->objects[shard->queue[at]];
        struct sf_tenant_load *tenant = &shard->summary.figures.tenants[object->tenant];
        if (total->queued++ < QUEUE_TAIL)
            list_object(model, shard, shard->queue[at], tenant->queued);
        total->backlog_ms += (int64_t)reported_cost_ms(model, object);
        tenant->backlog_ms += (int64_t)reported_cost_ms(model, object);
        tenant->queued++;
        tenant->capped = shard->capped;
    }
    for (int i = 0; i < shard->workers; i++) {
        const struct model_object *object = shard->running[i].object;
        total->running += object != NULL;
        if (object)
            shard->summary.figures.tenants[object->tenant].busy++;
    }
    total->oldest_ms = total->queued ? model->now_ms - shard->queued_since_ms : 0;
    total->full_ms = total->running == total->workers ? model->now_ms - shard->began_ms : 0;
    total->throttled_ms = shard->throttled ? total->backlog_ms : 0;
    total->capped_ms = shard->capped ? total->backlog_ms : 0;
}

static void begin_summary(struct model *model, struct model_shard *shard)
{
    struct sf_arena *arena = &shard->arena;
    sf_arena_clear(arena);
    shard->drift += (2 * erand48(model->random) - 1) * shard->noise / 3 - shard->drift / 15;
    shard->drift = fmax(-shard->noise, fmin(shard->noise, shard->drift));
    shard->summary = (struct sf_load){
        .leader = "leader",
        .measured_us = model->now_ms * 1000,
        .figures = {.span_ms = model->now_ms - shard->leading_since_ms,
                    .controllers = &shard->summary.total,
                    .controller_count = 1,
                    .tenants = sf_arena_alloc(arena, MODEL_TENANTS, sizeof(struct sf_tenant_load)),
                    .tenant_count = MODEL_TENANTS,
                    .objects = sf_arena_alloc(arena, COSTLIEST + QUEUE_TAIL,
                                              sizeof(struct sf_object_load))},
        .total = {.name = "widget", .resource = "widgets", .workers = shard->workers},
    };
    for (int i = 0; i < MODEL_TENANTS; i++)
        shard->summary.figures.tenants[i].name = tenants[i];
}

static bool renews(const struct model *model, int shard)
{
    return (shard * 7 + model->now_ms / (STEP_MS / 5)) % (RENEWAL_MS / (STEP_MS / 5)) == 0;
}

static void summarise(struct model *model)
{
    bool *due = sf_calloc(model->roster.count, sizeof *due);
    bool any = false;
    for (size_t i = 0; i < model->roster.count; i++) {
        any |= due[i] = renews(model, (int)i);
        if (due[i])
            begin_summary(model, &model->shards[i]);
    }
    for (size_t i = 0; any && i < model->count; i++) {
        const struct model_object *object = &model->objects[i];
        if (!due[object->shard])
            continue;
        struct model_shard *shard = &model->shards[object->shard];
        double load = measured_load(model, object);
        shard->summary.total.load += load;
        shard->summary.figures.tenants[object->tenant].load += load;
        if (load > 0 && object->state != SF_OBJECT_QUEUED &&
            shard->summary.figures.object_count < COSTLIEST)
            list_object(model, shard, i, 0);
    }
    for (size_t i = 0; i < model->roster.count; i++) {
        struct model_shard *shard = &model->shards[i];
        if (!due[i])
            continue;
        summarise_queue(model, shard);
        model->readings[i] =
            (struct sf_shard_reading){shard->silent ? NULL : &shard->summary, model->now_ms};
    }
    free(due);
}

/* Moves */

static int number_in(const char *name)
{
    return (int)strtol(name + 1, NULL, 10);
}

static double cpu_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void step(struct model *model)
{
    struct sf_arena arena = {0};
    double began_s = cpu_s();
    struct sf_load_plan plan =
        sf_balancer_step(model->balancer, &model->roster, model->readings, model->now_ms, &arena);
    double took_s = cpu_s() - began_s;
    model->steps++;
    model->step_s += took_s;
    model->longest_step_s = fmax(model->longest_step_s, took_s);
    for (const struct sf_load_move *move = plan.moves; move && move < plan.moves + plan.count;
         move++)
        SF_PUSH(model->under_way, model->under_way_count,
                (struct model_move){
                    sf_strdup(move->object), (size_t)number_in(strrchr(move->object, '/')),
                    number_in(move->from), number_in(move->to), model->now_ms + MOVE_MS});
    sf_arena_clear(&arena);
}

static bool hand_over(struct model *model, const struct model_move *move)
{
    struct model_object *object = &model->objects[move->index];
    if (object->shard != move->from || object->state == SF_OBJECT_RUNNING)
        return false;
    object->shard = move->to;
    object->arrived_ms = model->now_ms;
    object->moves++;
    if (object->state == SF_OBJECT_QUEUED) {
        dequeue(&model->shards[move->from], move->index);
        push(model, move->index);
    }
    return true;
}

static void end_moves(struct model *model)
{
    if (!model->under_way_count || model->now_ms < model->under_way[0].due_ms)
        return;
    for (size_t i = 0; i < model->under_way_count; i++) {
        bool arrived = hand_over(model, &model->under_way[i]);
        *(arrived ? &model->moves : &model->declined) += 1;
        sf_balancer_moved(model->balancer, model->under_way[i].name, arrived, model->now_ms);
        free(model->under_way[i].name);
    }
    free(model->under_way);
    model->under_way = NULL;
    model->under_way_count = 0;
}

void model_run(struct model *model, int64_t duration_ms)
{
    for (int64_t end_ms = model->now_ms + duration_ms; model->now_ms < end_ms;
         model->now_ms += TICK_MS) {
        end_moves(model);
        for (size_t i = 0; i < model->roster.count; i++)
            work(model, &model->shards[i]);
        if (model->now_ms % (STEP_MS / 5) == 0)
            summarise(model);
        if (model->now_ms % STEP_MS == 0)
            step(model);
    }
}

/* Setting up and looking */

void model_rehash(struct model *model, int salt)
{
    for (size_t i = 0; i < model->count; i++) {
        char name[48];
        snprintf(name, sizeof name, "%d-%zu", salt, i);
        const char *tenant = tenants[model->objects[i].tenant];
        struct sf_subject subject = {"", "widgets", tenant, name};
        snprintf(subject.tenant, sizeof subject.tenant, "%s", tenant);
        model->objects[i].shard = (int)(sf_place(&model->roster, &subject) - model->members);
    }
}

void model_set_load(struct model_object *object, double load, int64_t period_ms)
{
    object->load = load;
    object->cost_ms = load * (double)period_ms;
}

void model_zipf(struct model *model, double total_load, double offset, int64_t period_ms)
{
    double sum = 0;
    for (size_t rank = 1; rank <= model->count; rank++)
        sum += 1 / ((double)rank + offset);
    for (size_t rank = 1; rank <= model->count; rank++)
        model_set_load(&model->objects[rank - 1], total_load / sum / ((double)rank + offset),
                       period_ms);
}

double model_load_of(const struct model *model, int shard)
{
    double load = 0;
    for (size_t i = 0; i < model->count; i++)
        load += model->objects[i].shard == shard ? model->objects[i].load : 0;
    return load;
}

double model_imbalance(const struct model *model)
{
    double most = 0;
    double total = 0;
    for (size_t i = 0; i < model->roster.count; i++) {
        double load = model_load_of(model, (int)i);
        most = fmax(most, load);
        total += load;
    }
    return most * (double)model->roster.count / total;
}

struct model *model_new(size_t shards, int workers, size_t objects, int salt)
{
    struct model *model = SF_NEW(struct model);
    model->ring = (struct sf_ring){.protocol = &sf_protocol_native, .balances_load = true};
    struct sf_arena *arena = &model->ring.arena;
    model->listed = sf_arena_alloc(arena, shards, sizeof *model->listed);
    model->members = sf_arena_alloc(arena, shards, sizeof *model->members);
    model->shards = sf_arena_alloc(arena, shards, sizeof *model->shards);
    model->readings = sf_arena_alloc(arena, shards, sizeof *model->readings);
    model->objects = sf_arena_alloc(arena, objects, sizeof *model->objects);
    model->count = objects;
    model->roster = (struct sf_roster){&model->ring, model->members, shards};
    model->balancer = sf_balancer_new();
    model->random[1] = (unsigned short)salt;
    for (size_t i = 0; i < shards; i++) {
        model->members[i] = (struct sf_shard){sf_arena_format(arena, "s%zu", i), SF_SHARD_LIVE};
        model->listed[i] = (struct sf_ring_shard){model->members[i].name, 1};
        model->shards[i].workers = workers;
    }
    model_rehash(model, salt);
    model->ring.shards = model->listed;
    model->ring.shard_count = shards;
    return model;
}

void model_free(struct model *model)
{
    for (size_t i = 0; i < model->roster.count; i++) {
        free(model->shards[i].queue);
        sf_arena_clear(&model->shards[i].arena);
    }
    for (size_t i = 0; i < model->under_way_count; i++)
        free(model->under_way[i].name);
    free(model->under_way);
    sf_balancer_free(model->balancer);
    sf_arena_clear(&model->ring.arena);
    free(model);
}
