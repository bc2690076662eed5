/* Prometheus metrics for the whole process. Safe on any thread.
 *
 * A module declares each family once, as a static, and looks a series up by its label values. A
 * hot path keeps the series, whose updates take no lock. */
#ifndef SF_BASE_METRICS_H
#define SF_BASE_METRICS_H

#include "base/buf.h"

enum {
    SF_METRIC_MAX_LABELS = 4
};

enum sf_metric_type {
    SF_COUNTER,
    SF_GAUGE,
    SF_HISTOGRAM, /* of seconds; all share one set of buckets */
};

struct sf_metric {
    const char *name;
    enum sf_metric_type type;
    const char *help;
    const char *labels[SF_METRIC_MAX_LABELS];
};

struct sf_series;

/* The series with these label values, made on first use. It lives until it is removed. */
#define SF_SERIES(metric, ...) sf_metric_series((metric), (const char *const[]){__VA_ARGS__})
struct sf_series *sf_metric_series(const struct sf_metric *metric, const char *const *values);
/* Nobody may use the series afterwards. Accepts NULL. */
void sf_series_remove(struct sf_series *series);

void sf_series_add(struct sf_series *series, double amount);
void sf_series_set(struct sf_series *gauge, double value);
void sf_series_observe(struct sf_series *histogram, double seconds);

/* Has `refresh` called before each rendering, on the main loop, for gauges that are cheaper to
 * compute than to keep. Both calls are for the main loop. */
void sf_metrics_add_collector(void (*refresh)(void *user), void *user);
void sf_metrics_remove_collector(void (*refresh)(void *user), void *user);

/* The text exposition format, with the usual process_ metrics. */
void sf_metrics_render(struct sf_buf *out);
/* Brings the process_ metrics up to date. Rendering does this. */
void sf_metrics_refresh_process(void);

#endif
