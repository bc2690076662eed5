/* A simulated day of a pool, with the product's sizer and with fixed sizes. Prints JSON. */
#include "base/alloc.h"
#include "base/duration.h"
#include "support/pool_model.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum {
    WORKERS = 4,
    PEAK_DEMAND = 60, /* workers */
    TARGET_WAIT_MS = 5000,
    MINUTE_MS = 60000,
    DAY_MINUTES = 24 * 60,
};

/* Shares of the peak at each hour, for a platform that one region's engineers use: periodic work
 * all night, and two humps around lunch. */
static const double office[] = {.10, .10, .10, .10, .10, .10, .12, .20, .45, .80, 1.0, .95, .65,
                                .70, .90, .85, .70, .45, .25, .18, .14, .12, .10, .10, .10};

static double office_day(int minute)
{
    double within = (minute % 60) / 60.0;
    return office[minute / 60] * (1 - within) + office[minute / 60 + 1] * within;
}

/* From the same trough to the same peak, with no quiet night. */
static double sine_day(int minute)
{
    return 0.55 - 0.45 * cos(2 * M_PI * minute / DAY_MINUTES);
}

/* With no `fixed` size it autoscales. */
static struct pool_model *live_through(double (*day)(int), int64_t fixed)
{
    struct pool_model *model = pool_model_new(&(struct pool_model_options){
        .pool = {.shards = fixed ? fixed : 2,
                 .autoscales = !fixed,
                 .min = 1,
                 .max = 100,
                 .target_wait_ms = TARGET_WAIT_MS},
        .objects = 10000,
        .workers = WORKERS,
        .cost_ms = 500,
        .start_ms = 30000,
    });
    for (int minute = 0; minute < DAY_MINUTES; minute++)
        pool_model_run(model, PEAK_DEMAND * day(minute), MINUTE_MS);
    return model;
}

static void print_and_free(const char *name, struct pool_model *model)
{
    printf("\"%s\": {\"shard_hours\": %.1f, \"largest\": %" PRId64 ", \"ups\": %d, \"downs\": %d, "
           "\"p99_ms\": %" PRId64 ", \"p999_ms\": %" PRId64 ", \"longest_ms\": %" PRId64 "}",
           name, (double)model->shard_ms / 60 / MINUTE_MS, model->largest, model->ups, model->downs,
           pool_model_wait_ms(model, 0.99), pool_model_wait_ms(model, 0.999),
           pool_model_wait_ms(model, 1));
    pool_model_free(model);
}

/* The smallest fixed pool in which 99.9% of the day's changes wait no longer than the target. */
static struct pool_model *sized_for_the_peak(double (*day)(int))
{
    for (int64_t size = PEAK_DEMAND / WORKERS + 1;; size++) {
        struct pool_model *model = live_through(day, size);
        if (pool_model_wait_ms(model, 0.999) <= TARGET_WAIT_MS)
            return model;
        pool_model_free(model);
    }
}

static void compare(const char *name, double (*day)(int))
{
    double mean = 0;
    for (int minute = 0; minute < DAY_MINUTES; minute++)
        mean += day(minute) / DAY_MINUTES;
    printf("\"%s\": {\"mean_of_peak\": %.3f, ", name, mean);
    print_and_free("autoscaled", live_through(day, 0));
    printf(", ");
    print_and_free("fixed", sized_for_the_peak(day));
    printf("}");
}

int main(void)
{
    printf("{\"target_ms\": %d, ", TARGET_WAIT_MS);
    compare("office", office_day);
    printf(", ");
    compare("sine", sine_day);
    printf("}\n");
    return 0;
}
