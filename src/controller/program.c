/* A program's own flags and metrics. */
#include "base/alloc.h"
#include "base/metrics.h"
#include "base/text.h"
#include "controller/manager.h"
#include "controller/sized.h"

#include <pthread.h>
#include <shardfleet/program.h>
#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

static struct sf_flag_group group_for(sf_manager *manager, const sf_flag_options *options)
{
    static const struct sf_flag shapes[] = {
        {.type = SF_FLAG_STRING, .placeholder = "TEXT"},
        {.type = SF_FLAG_INT, .placeholder = "N", .min = INT64_MIN, .max = INT64_MAX},
        {.type = SF_FLAG_BOOL},
        {.type = SF_FLAG_DURATION, .placeholder = "DURATION"},
    };
    void *variables[] = {(void *)options->text, options->number, options->truth,
                         options->duration_ms};
    struct sf_flag *table = sf_arena_alloc(&manager->arena, 2, sizeof *table);
    struct sf_flag_group group = {table};
    for (size_t i = 0; i < SF_COUNT_OF(shapes); i++) {
        if (variables[i] && group.settings)
            return (struct sf_flag_group){0};
        if (variables[i]) {
            *table = shapes[i];
            group.settings = variables[i];
        }
    }
    table->name = sf_arena_strdup(&manager->arena, options->name);
    table->help = sf_arena_strdup(&manager->arena,
                                  sf_is_empty(options->help) ? options->name : options->help);
    return group;
}

void sf_manager_flag(sf_manager *manager, const sf_flag_options *options)
{
    sf_flag_options own;
    struct sf_error err;
    if (SF_COPY_SIZED(sf_flag_options, &own, options, &err) != SF_OK) {
        sf_manager_note_mistake(manager, "%s", err.message);
        return;
    }
    const struct sf_flag_group groups[] = {group_for(manager, &own), {0}};
    const char *fallback = sf_arena_strdup(&manager->arena, own.fallback);
    if (!own.name || !sf_is_dns_label(own.name) || !groups->settings) {
        sf_manager_note_mistake(manager,
                                "the flag \"%s\" needs a name like \"base-url\", and one variable",
                                own.name ? own.name : "");
        return;
    }
    sf_flags_reset(groups);
    if (fallback && sf_flags_set(groups, own.name, fallback, &err) != SF_OK) {
        sf_manager_note_mistake(manager, "the default of %s", err.message);
        return;
    }
    ((struct sf_flag *)groups->flags)->fallback = fallback;
    SF_PUSH(manager->flags, manager->flag_count, groups[0]);
}

/* The registry is the process's, and goes on pointing at a metric after its manager has gone. */
struct kept_metric {
    struct sf_metric metric;
    struct sf_arena arena;
    struct kept_metric *next;
};

static struct {
    pthread_mutex_t lock;
    struct kept_metric *all;
} kept = {PTHREAD_MUTEX_INITIALIZER};

static bool is_metric_name(const char *name)
{
    return !sf_is_empty(name) && !strchr("0123456789", *name) &&
           strspn(name, NAME_CHARACTERS) == strlen(name);
}

static const char *find_fault(const struct sf_metric *metric, const char *spare_labels)
{
    static const char *const ours[] = {"controller_runtime_", "workqueue_", "rest_client_",
                                       "leader_election_",    "process_",   "shardfleet_"};
    if (!is_metric_name(metric->name))
        return "its name must be letters, digits and underscores";
    for (size_t i = 0; i < SF_COUNT_OF(ours); i++) {
        if (sf_has_prefix(metric->name, ours[i]))
            return "its prefix is the library's; use the program's name";
    }
    for (size_t i = 0; i < SF_METRIC_MAX_LABELS && metric->labels[i]; i++) {
        bool is_repeated = sf_same(metric->labels[i], "le");
        for (size_t j = 0; j < i; j++)
            is_repeated |= sf_same(metric->labels[i], metric->labels[j]);
        if (!is_metric_name(metric->labels[i]) || is_repeated)
            return "its labels must be distinct names other than le, separated by commas";
    }
    for (const struct kept_metric *other = kept.all; other; other = other->next) {
        if (sf_same(other->metric.name, metric->name) && other->metric.type != metric->type)
            return "a metric of another type has that name";
    }
    return spare_labels ? "it has more than four labels" : NULL;
}

static sf_metric *declare(sf_manager *manager, enum sf_metric_type type, const char *name,
                          const char *help, const char *labels)
{
    struct kept_metric *entry = SF_NEW(struct kept_metric);
    struct sf_metric *metric = &entry->metric;
    *metric = (struct sf_metric){sf_arena_strdup(&entry->arena, name ? name : ""), type,
                                 sf_arena_strdup(&entry->arena, help ? help : "")};
    char *rest = sf_is_empty(labels) ? NULL : sf_arena_strdup(&entry->arena, labels);
    for (size_t i = 0; i < SF_METRIC_MAX_LABELS; i++)
        metric->labels[i] = strsep(&rest, ",");

    pthread_mutex_lock(&kept.lock);
    const char *fault = find_fault(metric, rest);
    if (fault) {
        sf_manager_note_mistake(manager, "the metric \"%s\": %s", metric->name, fault);
        metric->name = NULL;
    }
    entry->next = kept.all;
    kept.all = entry;
    pthread_mutex_unlock(&kept.lock);
    if (!fault && !metric->labels[0])
        sf_metric_series(metric, NULL); /* so that it reads 0 from the start */
    return metric;
}

sf_metric *sf_counter(sf_manager *manager, const char *name, const char *help, const char *labels)
{
    return declare(manager, SF_COUNTER, name, help, labels);
}

sf_metric *sf_gauge(sf_manager *manager, const char *name, const char *help, const char *labels)
{
    return declare(manager, SF_GAUGE, name, help, labels);
}

sf_metric *sf_histogram(sf_manager *manager, const char *name, const char *help, const char *labels)
{
    return declare(manager, SF_HISTOGRAM, name, help, labels);
}

void sf_record(sf_metric *metric, double value, const char *const *label_values)
{
    static const char *const none[SF_METRIC_MAX_LABELS];
    if (!metric->name)
        return;
    struct sf_series *series = sf_metric_series(metric, label_values ? label_values : none);
    if (metric->type == SF_COUNTER)
        sf_series_add(series, value);
    else if (metric->type == SF_GAUGE)
        sf_series_set(series, value);
    else
        sf_series_observe(series, value);
}
