#include "controller/meter.h"

#include "base/duration.h"
#include "controller/shortlist.h"

#define TIDY_PERIOD_US INT64_C(1000000)
#define LEAST_SPAN_US INT64_C(1000000)
/* A start-up run with no other due this soon leaves no record, so a quiet object costs nothing. */
#define RECURS_WITHIN_US (INT64_C(2) * 3600 * 1000000)
/* A budget that blocks this share of the busy workers would block any that were added. */
#define BUDGET_BOUND_SHARE 0.1
#define NEGLIGIBLE_LOAD 1e-6
#define MEAN_OF_RUNS 32

/* A sum whose terms fade, with SF_LOAD_RECENT_MS as the time constant. */
struct fading {
    double sum;
    int64_t at_us;
};

struct recent_mean {
    struct fading sum;
    double count; /* faded as far as `sum` */
};

/* Of about the last MEAN_OF_RUNS reconciles, however long ago. */
struct run_time {
    double mean_us;
    unsigned runs;
};

struct sf_metered_tenant {
    struct sf_cost_account account;
    struct fading busy;
    struct run_time run_time;
    size_t running;
    int64_t starts_us; /* the sum of when those began */
    int64_t capped_us; /* when it was last seen at its cap */
    UT_hash_handle hh;
    char name[];
};

struct sf_meter {
    struct sf_meter_options options;
    struct sf_costs costs;
    struct sf_shortlist shortlist;
    struct sf_metered_tenant *tenants;
    struct sf_metered_run *runs;

    int64_t reset_us;
    int64_t tidied_us;
    int64_t last_start_us;
    struct fading busy;
    struct fading blocked;
    struct recent_mean wait_us;
    struct recent_mean worker_wait_us;
    struct run_time run_time;
};

/* What keeps a tenant's queued keys from running. */
enum obstacle {
    TOO_FEW_WORKERS,
    TENANT_CAP,
    THROTTLE,
};

/* Means */

/* The share that is left after this time: e^-x, by the first terms of the series for e^x. */
static double left_after(int64_t time_us)
{
    double x = (double)time_us * (1 / (SF_LOAD_RECENT_MS * 1e3));
    return 1 / (1 + x * (1 + x * 0.5 * (1 + x * (1.0 / 3) * (1 + x * 0.25))));
}

static double faded(const struct fading *fading, int64_t now_us)
{
    return fading->sum * left_after(now_us - fading->at_us);
}

static void add_fading(struct fading *fading, double term, int64_t now_us)
{
    *fading = (struct fading){faded(fading, now_us) + term, now_us};
}

static void add_sample(struct recent_mean *mean, int64_t sample, int64_t now_us)
{
    double left = left_after(now_us - mean->sum.at_us);
    *mean = (struct recent_mean){{mean->sum.sum * left + (double)sample, now_us},
                                 mean->count * left + 1};
}

/* With no new samples it fades to nothing. */
static int64_t mean_ms(const struct recent_mean *mean, int64_t now_us)
{
    return mean->count > 0 ? (int64_t)(faded(&mean->sum, now_us) / mean->count / 1000) : 0;
}

static void add_run_time(struct run_time *time, int64_t run_us)
{
    time->runs += time->runs < MEAN_OF_RUNS;
    time->mean_us += ((double)run_us - time->mean_us) / time->runs;
}

/* A young meter has not had the time to fill its sums. */
static double mean_workers(const struct sf_meter *meter, const struct fading *time, int64_t now_us)
{
    const struct sf_fairness *fairness = &meter->options.queue->fairness;
    double most = (double)(fairness->workers + fairness->max_lent);
    double mean =
        faded(time, now_us) / (1 - left_after(sf_max(now_us - meter->reset_us, LEAST_SPAN_US)));
    return mean < most ? mean : most;
}

/* Tenants */

static struct sf_metered_tenant *tenant_named(struct sf_meter *meter, const char *name)
{
    struct sf_metered_tenant *tenant;
    HASH_FIND_STR(meter->tenants, name, tenant);
    if (!tenant) {
        tenant = SF_NEW_NAMED(struct sf_metered_tenant, name, name);
        HASH_ADD_STR(meter->tenants, name, tenant);
    }
    return tenant;
}

/* What a queued key of the tenant should need. Runs that have not ended show at least a part. */
static double expected_run_us(const struct sf_meter *meter, const struct sf_metered_tenant *tenant,
                              int64_t now_us)
{
    double mean_us = (tenant->run_time.runs ? tenant->run_time : meter->run_time).mean_us;
    if (!tenant->running && !meter->run_time.runs && meter->runs)
        return (double)(now_us - meter->runs->started_us);
    if (!tenant->running || tenant->run_time.runs == MEAN_OF_RUNS)
        return mean_us;
    double so_far_us = (double)now_us - (double)tenant->starts_us / (double)tenant->running;
    return so_far_us > mean_us ? so_far_us : mean_us;
}

static bool is_at_cap(const struct sf_fairness *limits, const struct sf_tenant *tenant)
{
    return limits->max_running && limits->max_running < limits->workers &&
           tenant->running >= limits->max_running;
}

static enum obstacle obstacle_of(const struct sf_meter *meter, const struct sf_tenant *tenant,
                                 int64_t now_us)
{
    const struct sf_fairness *limits = &meter->options.queue->fairness;
    if (is_at_cap(limits, tenant))
        return TENANT_CAP;
    bool awaits_writes = limits->max_backlog && tenant->backlog > limits->max_backlog / 2;
    bool awaits_pace = meter->options.is_paced && limits->running < limits->workers;
    bool awaits_budget =
        meter->blocked.sum > 0 &&
        faded(&meter->blocked, now_us) > BUDGET_BOUND_SHARE * faded(&meter->busy, now_us) &&
        faded(&meter->blocked, now_us) > NEGLIGIBLE_LOAD;
    return awaits_writes || awaits_pace || awaits_budget ? THROTTLE : TOO_FEW_WORKERS;
}

static void tidy(struct sf_meter *meter, int64_t now_us)
{
    if (now_us - meter->tidied_us < TIDY_PERIOD_US)
        return;
    meter->tidied_us = now_us;
    sf_costs_sweep(&meter->costs, now_us);
    struct sf_metered_tenant *tenant, *after;
    HASH_ITER (hh, meter->tenants, tenant, after) {
        if (!tenant->account.objects && !tenant->running &&
            faded(&tenant->busy, now_us) < NEGLIGIBLE_LOAD) {
            HASH_DEL(meter->tenants, tenant);
            free(tenant);
        }
    }
}

/* Reconciles */

void sf_meter_start(struct sf_meter *meter, struct sf_metered_run *run, const struct sf_job *job,
                    const struct sf_stopwatch *budget_wait, int64_t now_us)
{
    struct sf_metered_tenant *tenant = tenant_named(meter, job->tenant->name);
    tenant->running++;
    tenant->starts_us += now_us;
    *run = (struct sf_metered_run){job, budget_wait, tenant, now_us, now_us};
    DL_APPEND(meter->runs, run);
    meter->last_start_us = now_us;

    int64_t waited_us = now_us - job->ready_at_us;
    add_sample(&meter->wait_us, waited_us, now_us);
    /* Runs that end together leave a tenant below its cap for a moment. */
    bool met_cap = tenant->capped_us >= job->ready_at_us;
    if (!job->taken_as_resync && !met_cap &&
        obstacle_of(meter, job->tenant, now_us) == TOO_FEW_WORKERS)
        add_sample(&meter->worker_wait_us, waited_us, now_us);
}

/* Adds the run's time since it was last charged. */
static void charge(struct sf_meter *meter, struct sf_metered_run *run, int64_t now_us)
{
    int64_t time_us = now_us - run->charged_at_us;
    if (time_us <= 0)
        return;
    int64_t waited_us = sf_stopwatch_us(run->budget_wait, now_us) - run->charged_wait_us;
    double share = 1 - left_after(time_us);
    add_fading(&meter->busy, share, now_us);
    add_fading(&run->tenant->busy, share, now_us);
    if (waited_us > 0)
        add_fading(&meter->blocked, share * (double)waited_us / (double)time_us, now_us);
    run->charged_at_us = now_us;
    run->charged_wait_us += waited_us;
}

static void record_cost(struct sf_meter *meter, const struct sf_metered_run *run, int64_t now_us)
{
    const char *key = meter->options.key_of(run->job);
    uint64_t id = sf_cost_id(key);
    if (run->job->taken_as_resync && run->job->timer_at_us > now_us + RECURS_WITHIN_US &&
        !sf_costs_get(&meter->costs, id, now_us).account)
        return;
    int64_t took_us = run->on_worker_us ? run->on_worker_us : now_us - run->started_us;
    int64_t work_us = sf_max(0, took_us - run->charged_wait_us);
    struct sf_cost cost = sf_costs_add(&meter->costs, id, &run->tenant->account, work_us, now_us);
    sf_shortlist_offer(&meter->shortlist, id, key, cost.load, now_us);
}

void sf_meter_finish(struct sf_meter *meter, struct sf_metered_run *run, int64_t now_us)
{
    charge(meter, run, now_us);
    record_cost(meter, run, now_us);
    if (is_at_cap(&meter->options.queue->fairness, run->job->tenant))
        run->tenant->capped_us = now_us;
    add_run_time(&meter->run_time, now_us - run->started_us);
    add_run_time(&run->tenant->run_time, now_us - run->started_us);
    run->tenant->running--;
    run->tenant->starts_us -= run->started_us;
    DL_DELETE(meter->runs, run);
    tidy(meter, now_us);
}

void sf_meter_forget(struct sf_meter *meter, const char *key)
{
    sf_costs_forget(&meter->costs, sf_cost_id(key));
}

/* Readings */

struct reading {
    struct sf_meter *meter;
    const struct sf_meter_listener *listener;
    int64_t now_us;
    struct sf_controller_load load;
    size_t lacking_workers; /* queued keys */
};

static void mention(const struct reading *reading, const char *key, enum sf_mention why,
                    size_t behind)
{
    struct sf_meter *meter = reading->meter;
    struct sf_cost cost = sf_costs_get(&meter->costs, sf_cost_id(key), reading->now_us);
    const struct sf_job *job = meter->options.find_job(meter->options.user, key);
    enum sf_job_state state = job ? job->state : SF_JOB_IDLE;
    const struct sf_metered_tenant *tenant =
        state != SF_JOB_IDLE ? tenant_named(meter, job->tenant->name)
                             : SF_CONTAINER_OF(cost.account, struct sf_metered_tenant, account);
    struct sf_object_load object = {
        .key = key,
        .tenant = tenant->name,
        .load = cost.load,
        .cost_ms = cost.measured_ms ? cost.reconcile_ms
                                    : expected_run_us(meter, tenant, reading->now_us) / 1000,
        .measured_ms = cost.measured_ms,
        .state = state == SF_JOB_RUNNING ? SF_OBJECT_RUNNING
                 : state == SF_JOB_READY ? SF_OBJECT_QUEUED
                                         : SF_OBJECT_IDLE,
    };
    if (state == SF_JOB_READY)
        object.behind = (int64_t)(why == SF_MENTION_QUEUED ? behind : job->tenant->ready);
    reading->listener->object(reading->listener->user, &object, why);
}

/* Mentions the last `count` of the tenant's jobs to run, which must have as many. */
static void mention_last(const struct reading *reading, const struct sf_tenant *tenant,
                         size_t count)
{
    const struct sf_job *job = NULL;
    for (size_t behind = 0; behind < count; behind++) {
        if (behind == tenant->ready_resyncs)
            job = tenant->changes->prev;
        else
            job = job ? job->prev : tenant->resyncs->prev;
        mention(reading, reading->meter->options.key_of(job), SF_MENTION_QUEUED, behind);
    }
}

/* Each tenant that only lacks workers has its share of the mentions. */
static void mention_queued(const struct reading *reading)
{
    size_t most = reading->listener->most_queued;
    size_t left = most;
    for (const struct sf_tenant *tenant = reading->meter->options.queue->fairness.tenants;
         tenant && left && reading->lacking_workers; tenant = tenant->hh.next) {
        if (!tenant->ready || obstacle_of(reading->meter, tenant, reading->now_us))
            continue;
        size_t share = 1 + (tenant->ready * most - 1) / reading->lacking_workers;
        share = (size_t)sf_min((int64_t)share, sf_min((int64_t)left, (int64_t)tenant->ready));
        mention_last(reading, tenant, share);
        left -= share;
    }
}

static void mention_objects(const struct reading *reading)
{
    const struct sf_meter *meter = reading->meter;
    for (size_t i = 0; i < SF_SHORTLIST_SIZE; i++) {
        if (meter->shortlist.places[i].key)
            mention(reading, meter->shortlist.places[i].key,
                    i < SF_SHORTLIST_COSTLIEST ? SF_MENTION_COSTLY : SF_MENTION_SAMPLE, 0);
    }
    for (const struct sf_metered_run *run = meter->runs; run; run = run->next)
        mention(reading, meter->options.key_of(run->job), SF_MENTION_RUNNING, 0);
    mention_queued(reading);
}

static void mention_tenants(const struct reading *reading)
{
    const struct sf_meter *meter = reading->meter;
    for (const struct sf_metered_tenant *each = meter->tenants; each; each = each->hh.next) {
        struct sf_tenant_load tenant = {
            each->name, mean_workers(meter, &each->busy, reading->now_us), each->account.load};
        const struct sf_tenant *queued = NULL;
        if (meter->options.queue->depth)
            HASH_FIND_STR(meter->options.queue->fairness.tenants, each->name, queued);
        if (queued && queued->ready) {
            tenant.queued = (int64_t)queued->ready;
            tenant.backlog_ms = (int64_t)(expected_run_us(meter, each, reading->now_us) *
                                          (double)queued->ready / 1000);
            tenant.capped = obstacle_of(meter, queued, reading->now_us) == TENANT_CAP;
        }
        reading->listener->tenant(reading->listener->user, &tenant);
    }
}

static void read_queued(struct reading *reading, const struct sf_tenant *tenant)
{
    struct sf_controller_load *load = &reading->load;
    int64_t now_us = reading->now_us;
    double run_ms =
        expected_run_us(reading->meter, tenant_named(reading->meter, tenant->name), now_us) / 1000;
    int64_t backlog_ms = (int64_t)(run_ms * (double)tenant->ready);
    load->backlog_ms += backlog_ms;
    load->oldest_ms = sf_max(load->oldest_ms, (now_us - sf_tenant_waiting_since_us(tenant)) / 1000);
    switch (obstacle_of(reading->meter, tenant, now_us)) {
    case TENANT_CAP:
        load->capped_ms += backlog_ms;
        break;
    case THROTTLE:
        load->throttled_ms += backlog_ms;
        break;
    case TOO_FEW_WORKERS:
        reading->lacking_workers += tenant->ready;
        load->resync_ms += (int64_t)(run_ms * (double)tenant->ready_resyncs);
        if (tenant->changes)
            load->worker_wait_ms =
                sf_max(load->worker_wait_ms, (now_us - tenant->changes->ready_at_us) / 1000);
        break;
    }
}

struct sf_controller_load sf_meter_read(struct sf_meter *meter,
                                        const struct sf_meter_listener *listener, int64_t now_us)
{
    const struct sf_queue *queue = meter->options.queue;
    const struct sf_fairness *fairness = &queue->fairness;
    for (struct sf_metered_run *run = meter->runs; run; run = run->next)
        charge(meter, run, now_us);
    tidy(meter, now_us);
    sf_shortlist_refresh(&meter->shortlist, &meter->costs, now_us);

    double busy = mean_workers(meter, &meter->busy, now_us);
    double blocked = mean_workers(meter, &meter->blocked, now_us);
    /* Objects that have only just run may each seem to want more than all could have had. */
    double most_load = 2 * (double)(fairness->workers + fairness->max_lent);
    struct reading reading = {meter, listener, now_us};
    reading.load = (struct sf_controller_load){
        .workers = (int64_t)fairness->workers,
        .running = (int64_t)fairness->running,
        .busy = busy,
        .blocked = blocked < busy ? blocked : busy,
        .load = meter->costs.total.load < most_load ? meter->costs.total.load : most_load,
        .queued = (int64_t)queue->depth,
        .wait_ms = mean_ms(&meter->wait_us, now_us),
        .worker_wait_ms = mean_ms(&meter->worker_wait_us, now_us),
        .full_ms =
            fairness->running >= fairness->workers ? (now_us - meter->last_start_us) / 1000 : 0,
    };
    for (const struct sf_tenant *tenant = queue->depth ? fairness->tenants : NULL; tenant;
         tenant = tenant->hh.next) {
        if (tenant->ready)
            read_queued(&reading, tenant);
    }
    if (listener) {
        mention_tenants(&reading);
        mention_objects(&reading);
    }
    return reading.load;
}

int64_t sf_meter_span_ms(const struct sf_meter *meter, int64_t now_us)
{
    return (now_us - meter->reset_us) / 1000;
}

/* Life */

void sf_meter_reset(struct sf_meter *meter, int64_t now_us)
{
    sf_costs_clear(&meter->costs);
    sf_shortlist_clear(&meter->shortlist);
    for (struct sf_metered_tenant *tenant = meter->tenants; tenant; tenant = tenant->hh.next)
        tenant->busy = (struct fading){0};
    *meter = (struct sf_meter){.options = meter->options,
                               .tenants = meter->tenants,
                               .runs = meter->runs,
                               .reset_us = now_us,
                               .last_start_us = now_us};
}

struct sf_meter *sf_meter_new(const struct sf_meter_options *options, int64_t now_us)
{
    struct sf_meter *meter = SF_NEW(struct sf_meter);
    meter->options = *options;
    sf_meter_reset(meter, now_us);
    return meter;
}

void sf_meter_free(struct sf_meter *meter)
{
    sf_meter_reset(meter, 0);
    SF_HASH_FREE_ALL(meter->tenants, free);
    free(meter);
}
