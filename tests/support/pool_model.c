#include "support/pool_model.h"

#include "base/alloc.h"
#include "base/duration.h"
#include "controller/queue.h"

#include <math.h>
#include <stdio.h>
#include <utlist.h>

enum {
    MOST_SHARDS = 128,
    MOST_WORKERS = 16,
    STEP_MS = 2000, /* of renewals, and of the sizer */
};

enum need {
    CHANGE,
    RESYNC, /* it has arrived, and has not changed */
    NOTHING,
};

struct object {
    enum need need;
    int64_t queued_ms;
    struct shard *home;
    struct object *prev, *next;
};

struct shard {
    struct sf_pool_shard_name name;
    int64_t leads_ms; /* from when */
    struct object *queues[NOTHING];
    int64_t queued[NOTHING];
    unsigned resyncs_passed_over;
    int64_t free_ms[MOST_WORKERS];
    struct sf_controller_load figures;
    double wait_ms;
};

struct world {
    struct pool_model model;
    struct pool_model_options options;
    unsigned short random[3];
    double work_ms; /* of changes that are due, less that until the next */
    struct object *objects;
    struct shard shards[MOST_SHARDS];
    struct sf_ring ring;
    struct sf_shard live[MOST_SHARDS];
    struct sf_roster roster;
};

static double exponential(struct world *world, int64_t mean)
{
    return -log1p(-erand48(world->random)) * (double)mean;
}

static void enqueue(struct object *object, enum need need, int64_t since_ms)
{
    object->need = need;
    object->queued_ms = since_ms;
    DL_APPEND(object->home->queues[need], object);
    object->home->queued[need]++;
}

static void dequeue(struct object *object)
{
    if (object->need == NOTHING)
        return;
    DL_DELETE(object->home->queues[object->need], object);
    object->home->queued[object->need]--;
    object->need = NOTHING;
}

static int by_age(const struct object *a, const struct object *b)
{
    return (a->queued_ms > b->queued_ms) - (a->queued_ms < b->queued_ms);
}

static struct object *oldest_first(struct object *queue)
{
    DL_SORT(queue, by_age);
    return queue;
}

static void move(struct object *object, struct shard *home, int64_t now_ms)
{
    bool has_changed = object->need == CHANGE;
    dequeue(object);
    object->home = home;
    enqueue(object, has_changed ? CHANGE : RESYNC, has_changed ? object->queued_ms : now_ms);
}

static void place_objects(struct world *world)
{
    for (int i = 0; i < world->options.objects; i++) {
        char name[16];
        snprintf(name, sizeof name, "w%d", i);
        struct sf_subject subject = {"example.com", "widgets", "n", name};
        struct object *object = &world->objects[i];
        struct shard *home = &world->shards[sf_place(&world->roster, &subject) - world->live];
        if (!object->home)
            *object = (struct object){NOTHING, .home = home};
        else if (home != object->home)
            move(object, home, world->model.now_ms);
    }
    for (size_t i = 0; i < world->roster.count; i++)
        world->shards[i].queues[CHANGE] = oldest_first(world->shards[i].queues[CHANGE]);
}

static void follow_leaders(struct world *world)
{
    size_t count = 0;
    while ((int64_t)count < world->model.size &&
           world->shards[count].leads_ms <= world->model.now_ms)
        count++;
    if (count == world->roster.count)
        return;
    world->roster.count = count;
    place_objects(world);
}

static void resize(struct world *world, int64_t size, int64_t leads_ms)
{
    struct pool_model *model = &world->model;
    for (int64_t i = model->size; i < size; i++) {
        world->shards[i] = (struct shard){sf_pool_shard_name(i), leads_ms};
        world->live[i] = (struct sf_shard){world->shards[i].name.text, SF_SHARD_LIVE};
    }
    model->size = world->ring.pool.shards = size;
    follow_leaders(world);
}

static void make_changes(struct world *world, double demand)
{
    for (world->work_ms += demand * POOL_MODEL_TICK_MS; world->work_ms > 0;) {
        world->work_ms -= exponential(world, world->options.cost_ms);
        struct object *object = &world->objects[nrand48(world->random) % world->options.objects];
        if (object->need == CHANGE)
            continue;
        dequeue(object);
        enqueue(object, CHANGE, world->model.now_ms);
    }
}

static void decay(double *mean, double sample, double time_constant_ms)
{
    *mean += (sample - *mean) * POOL_MODEL_TICK_MS / time_constant_ms;
}

static int64_t oldest_ms(const struct shard *shard, enum need need, int64_t now_ms)
{
    return shard->queues[need] ? now_ms - shard->queues[need]->queued_ms : 0;
}

static struct object *next_to_run(struct shard *shard, int64_t now_ms)
{
    bool is_aged = oldest_ms(shard, RESYNC, now_ms) * 1000 >= SF_RESYNC_PATIENCE_US;
    if (!shard->queues[CHANGE] ||
        (is_aged && ++shard->resyncs_passed_over % SF_AGED_RESYNC_TURN == 0))
        return shard->queues[RESYNC];
    return shard->queues[CHANGE];
}

/* A worker that comes free within a tick goes on at once, so no time is lost to rounding. */
static void work(struct world *world, struct shard *shard)
{
    int64_t now_ms = world->model.now_ms;
    int64_t end_ms = now_ms + POOL_MODEL_TICK_MS;
    double busy = 0;
    for (int i = 0; i < world->options.workers; i++) {
        int64_t *free_ms = &shard->free_ms[i];
        struct object *object;
        *free_ms = sf_max(*free_ms, now_ms);
        while (*free_ms < end_ms && (object = next_to_run(shard, now_ms))) {
            int64_t cost_ms = llround(exponential(world, world->options.cost_ms));
            int64_t ticks = (now_ms - object->queued_ms) / POOL_MODEL_TICK_MS;
            if (object->need == CHANGE) {
                world->model.waits[sf_min(ticks, POOL_MODEL_WAITS - 1)]++;
                shard->figures.load += (double)cost_ms / SF_LOAD_STEADY_MS;
            }
            dequeue(object);
            *free_ms += cost_ms;
        }
        busy += (double)(sf_min(*free_ms, end_ms) - now_ms) / POOL_MODEL_TICK_MS;
    }
    decay(&shard->wait_ms, (double)oldest_ms(shard, CHANGE, now_ms), SF_LOAD_RECENT_MS);
    decay(&shard->figures.busy, busy, SF_LOAD_RECENT_MS);
    decay(&shard->figures.load, 0, SF_LOAD_STEADY_MS);
}

static struct sf_load summarise(const struct world *world, struct shard *shard)
{
    struct sf_controller_load *figures = &shard->figures;
    int64_t change_ms = oldest_ms(shard, CHANGE, world->model.now_ms);
    figures->workers = world->options.workers;
    figures->queued = shard->queued[CHANGE] + shard->queued[RESYNC];
    figures->resync_ms = shard->queued[RESYNC] * world->options.cost_ms;
    figures->oldest_ms = sf_max(change_ms, oldest_ms(shard, RESYNC, world->model.now_ms));
    figures->backlog_ms = figures->queued * world->options.cost_ms;
    figures->wait_ms = (int64_t)shard->wait_ms;
    figures->worker_wait_ms = sf_max(figures->wait_ms, change_ms);
    return (struct sf_load){
        .measured_us = world->model.now_ms * 1000,
        .figures = {world->model.now_ms - shard->leads_ms, figures, 1},
        .total = *figures,
    };
}

static void autoscale(struct world *world)
{
    struct pool_model *model = &world->model;
    struct sf_load loads[MOST_SHARDS];
    for (size_t i = 0; i < world->roster.count; i++)
        loads[i] = summarise(world, &world->shards[i]);
    struct sf_sizing sizing = sf_sizer_step(&model->sizer, &world->roster, loads, model->now_ms);
    int64_t size = sf_min(sf_sizing_bounded(&sizing, &world->ring.pool), MOST_SHARDS);
    model->ups += size > model->size;
    model->downs += size < model->size;
    resize(world, size, model->now_ms + world->options.start_ms);
}

void pool_model_run(struct pool_model *model, double demand, int64_t duration_ms)
{
    struct world *world = SF_CONTAINER_OF(model, struct world, model);
    for (int64_t end_ms = model->now_ms + duration_ms; model->now_ms < end_ms;) {
        follow_leaders(world);
        make_changes(world, demand);
        for (size_t i = 0; i < world->roster.count; i++)
            work(world, &world->shards[i]);
        model->now_ms += POOL_MODEL_TICK_MS;
        model->shard_ms += model->size * POOL_MODEL_TICK_MS;
        if (world->ring.pool.autoscales && model->now_ms % STEP_MS == 0)
            autoscale(world);
        model->largest = sf_max(model->largest, model->size);
    }
}

int64_t pool_model_wait_ms(const struct pool_model *model, double share)
{
    int64_t total = 0;
    for (int i = 0; i < POOL_MODEL_WAITS; i++)
        total += model->waits[i];
    int64_t ticks = 0;
    for (int64_t seen = model->waits[0]; (double)seen < share * (double)total;)
        seen += model->waits[++ticks];
    return ticks * POOL_MODEL_TICK_MS;
}

struct pool_model *pool_model_new(const struct pool_model_options *options)
{
    struct world *world = SF_NEW(struct world);
    world->options = *options;
    world->random[1] = (unsigned short)options->seed;
    world->objects = sf_calloc((size_t)options->objects, sizeof *world->objects);
    world->ring.pool = options->pool;
    world->roster = (struct sf_roster){&world->ring, world->live};
    resize(world, options->pool.shards, 0);
    return &world->model;
}

void pool_model_free(struct pool_model *model)
{
    struct world *world = SF_CONTAINER_OF(model, struct world, model);
    free(world->objects);
    free(world);
}
