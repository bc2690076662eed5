#include "base/metrics.h"

#include "base/hash.h"
#include "base/text.h"

#include <assert.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* controller-runtime's powers of ten, so that its dashboards find their edges, and finer ones
 * between, so that a wait of 0.11 s does not read as nearly a second. */
static const double edges[] = {
    1e-8,  1e-7, 1e-6, 1e-5, 1e-4,  2.5e-4, 5e-4, 0.001, 0.0015, 0.002, 0.003, 0.005, 0.0075, 0.01,
    0.015, 0.02, 0.03, 0.05, 0.075, 0.1,    0.15, 0.2,   0.25,   0.3,   0.5,   0.75,  1,      1.5,
    2,     3,    5,    7.5,  10,    15,     20,   30,    60,     100,   300,   600,   1000,
};

enum {
    BUCKET_COUNT = SF_COUNT_OF(edges) + 1
};

struct sf_series {
    UT_hash_handle hh;
    struct family *family;
    char *labels;                   /* as rendered, without the braces; the table's key */
    _Atomic double value;           /* a histogram's sum */
    atomic_uint_fast64_t buckets[]; /* a histogram's; not cumulative */
};

struct family {
    UT_hash_handle hh;
    const struct sf_metric *metric;
    struct sf_series *series;
};

struct collector {
    void (*refresh)(void *user);
    void *user;
};

static struct {
    pthread_mutex_t lock; /* guards the tables, but not the values in them */
    struct family *families;
    struct collector *collectors;
    size_t collector_count;
} registry = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Prometheus refuses a whole scrape for one byte that is not UTF-8. */
static void add_escaped(struct sf_buf *out, const char *text, bool is_quoted)
{
    for (size_t left = strlen(text); left > 0;) {
        size_t length = sf_utf8_length(text, left);
        if (length == 0)
            sf_buf_add_text(out, "\xef\xbf\xbd");
        else if (*text == '\n')
            sf_buf_add_text(out, "\\n");
        else if (*text == '\\' || (*text == '"' && is_quoted))
            sf_buf_printf(out, "\\%c", *text);
        else
            sf_buf_add(out, text, length);
        length += length == 0;
        text += length;
        left -= length;
    }
}

static void add_labels(struct sf_buf *out, const struct sf_metric *metric,
                       const char *const *values)
{
    for (size_t i = 0; i < SF_METRIC_MAX_LABELS && metric->labels[i]; i++) {
        if (i > 0)
            sf_buf_add_char(out, ',');
        sf_buf_add_text(out, metric->labels[i]);
        sf_buf_add_text(out, "=\"");
        add_escaped(out, values[i] ? values[i] : "", true);
        sf_buf_add_char(out, '"');
    }
}

static int by_name(const struct family *a, const struct family *b)
{
    return strcmp(a->metric->name, b->metric->name);
}

static struct family *family_of(const struct sf_metric *metric)
{
    struct family *family;
    HASH_FIND_STR(registry.families, metric->name, family);
    if (!family) {
        family = SF_NEW(struct family);
        family->metric = metric;
        HASH_ADD_KEYPTR_INORDER(hh, registry.families, metric->name, strlen(metric->name), family,
                                by_name);
    }
    assert(family->metric->type == metric->type);
    return family;
}

struct sf_series *sf_metric_series(const struct sf_metric *metric, const char *const *values)
{
    struct sf_buf labels = {0};
    add_labels(&labels, metric, values);

    pthread_mutex_lock(&registry.lock);
    struct family *family = family_of(metric);
    struct sf_series *series;
    HASH_FIND_STR(family->series, sf_buf_text(&labels), series);
    if (!series) {
        size_t buckets = metric->type == SF_HISTOGRAM ? BUCKET_COUNT : 0;
        series = sf_calloc(1, sizeof *series + buckets * sizeof series->buckets[0]);
        series->family = family;
        series->labels = sf_buf_take(&labels);
        HASH_ADD_KEYPTR(hh, family->series, series->labels, strlen(series->labels), series);
    }
    pthread_mutex_unlock(&registry.lock);
    sf_buf_free(&labels);
    return series;
}

void sf_series_remove(struct sf_series *series)
{
    if (!series)
        return;
    pthread_mutex_lock(&registry.lock);
    HASH_DEL(series->family->series, series);
    pthread_mutex_unlock(&registry.lock);
    free(series->labels);
    free(series);
}

void sf_series_add(struct sf_series *series, double amount)
{
    /* Not +=, which on an atomic double needs libatomic for the floating-point flags. */
    double before = atomic_load_explicit(&series->value, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&series->value, &before, before + amount))
        continue;
}

void sf_series_set(struct sf_series *gauge, double value)
{
    atomic_store_explicit(&gauge->value, value, memory_order_relaxed);
}

void sf_series_observe(struct sf_series *histogram, double seconds)
{
    assert(histogram->family->metric->type == SF_HISTOGRAM);
    size_t bucket = 0;
    while (bucket < SF_COUNT_OF(edges) && seconds > edges[bucket])
        bucket++;
    atomic_fetch_add_explicit(&histogram->buckets[bucket], 1, memory_order_relaxed);
    sf_series_add(histogram, seconds);
}

void sf_metrics_add_collector(void (*refresh)(void *user), void *user)
{
    SF_PUSH(registry.collectors, registry.collector_count, (struct collector){refresh, user});
}

void sf_metrics_remove_collector(void (*refresh)(void *user), void *user)
{
    for (size_t i = 0; i < registry.collector_count; i++) {
        if (registry.collectors[i].refresh == refresh && registry.collectors[i].user == user) {
            registry.collectors[i] = registry.collectors[--registry.collector_count];
            return;
        }
    }
}

/* Rendering */

static void add_number(struct sf_buf *out, double number)
{
    if (!isfinite(number)) {
        const char *infinity = number > 0 ? "+Inf" : "-Inf";
        sf_buf_add_text(out, isnan(number) ? "NaN" : infinity);
        return;
    }
    char text[32];
    snprintf(text, sizeof text, "%.15g", number);
    char *comma = strchr(text, ','); /* a program on the library may have set a locale */
    if (comma)
        *comma = '.';
    sf_buf_add_text(out, text);
}

static void add_sample(struct sf_buf *out, const struct sf_series *series, const char *suffix,
                       double value)
{
    const char *name = series->family->metric->name;
    if (series->labels[0])
        sf_buf_printf(out, "%s%s{%s} ", name, suffix, series->labels);
    else
        sf_buf_printf(out, "%s%s ", name, suffix);
    add_number(out, value);
    sf_buf_add_char(out, '\n');
}

static void add_histogram(struct sf_buf *out, const struct sf_series *series)
{
    uint64_t count = 0;
    for (size_t i = 0; i < BUCKET_COUNT; i++) {
        count += atomic_load(&series->buckets[i]);
        sf_buf_printf(out, "%s_bucket{%s%sle=\"", series->family->metric->name, series->labels,
                      series->labels[0] ? "," : "");
        add_number(out, i < SF_COUNT_OF(edges) ? edges[i] : INFINITY);
        sf_buf_printf(out, "\"} %llu\n", (unsigned long long)count);
    }
    add_sample(out, series, "_sum", atomic_load(&series->value));
    add_sample(out, series, "_count", (double)count);
}

static void add_family(struct sf_buf *out, const struct family *family)
{
    static const char *const types[] = {
        [SF_COUNTER] = "counter", [SF_GAUGE] = "gauge", [SF_HISTOGRAM] = "histogram"};
    const struct sf_metric *metric = family->metric;
    sf_buf_printf(out, "# HELP %s ", metric->name);
    add_escaped(out, metric->help ? metric->help : "", false);
    sf_buf_printf(out, "\n# TYPE %s %s\n", metric->name, types[metric->type]);
    for (const struct sf_series *series = family->series; series; series = series->hh.next) {
        if (metric->type == SF_HISTOGRAM)
            add_histogram(out, series);
        else
            add_sample(out, series, "", atomic_load(&series->value));
    }
}

void sf_metrics_render(struct sf_buf *out)
{
    sf_metrics_refresh_process();
    for (size_t i = 0; i < registry.collector_count; i++)
        registry.collectors[i].refresh(registry.collectors[i].user);

    pthread_mutex_lock(&registry.lock);
    for (const struct family *family = registry.families; family; family = family->hh.next) {
        if (family->series)
            add_family(out, family);
    }
    pthread_mutex_unlock(&registry.lock);
}
