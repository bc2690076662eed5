/* A program's own flags and metrics, beside the library's. Declare them before sf_main(), which
 * reports any mistake in them. */
#ifndef SHARDFLEET_PROGRAM_H
#define SHARDFLEET_PROGRAM_H

#include <shardfleet/common.h>

typedef struct sf_flag_options {
    size_t size;
    const char *name; /* without dashes */
    const char *help;
    const char *fallback; /* the default, as a user would type it; NULL leaves the variable zero */

    /* Set exactly one. It has its value before any reconciler runs, until sf_main() returns. */
    const char **text;
    int64_t *number;
    bool *truth;
    int64_t *duration_ms;
} sf_flag_options;

/* Adds a flag to the command line and to --help. sf_manager_set() can set it too. */
SF_API void sf_manager_flag(sf_manager *manager, const sf_flag_options *options);

typedef struct sf_metric sf_metric;

/* Each declares a Prometheus metric, which lives as long as the process. `labels` is NULL, or up to
 * four names separated by commas. A histogram's buckets suit seconds. */
SF_API sf_metric *sf_counter(sf_manager *manager, const char *name, const char *help,
                             const char *labels);
SF_API sf_metric *sf_gauge(sf_manager *manager, const char *name, const char *help,
                           const char *labels);
SF_API sf_metric *sf_histogram(sf_manager *manager, const char *name, const char *help,
                               const char *labels);

/* Adds to a counter, sets a gauge, or gives a histogram an observation. `label_values` has one
 * value for each label. Safe on any thread. */
SF_API void sf_record(sf_metric *metric, double value, const char *const *label_values);

#endif
