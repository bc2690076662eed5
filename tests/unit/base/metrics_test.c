#include "base/metrics.h"

#include "base/loop.h"
#include "support/http.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(metrics, .timeout = 60);

static const struct sf_metric jobs = {"jobs_total", SF_COUNTER, "Jobs.", {"queue", "result"}};
static const struct sf_metric depth = {"depth", SF_GAUGE, "Depth."};
static const struct sf_metric waits = {"wait_seconds", SF_HISTOGRAM, "Waits.", {"queue"}};

static const char *scrape(void)
{
    struct sf_buf text = {0};
    sf_metrics_render(&text);
    return test_keep(sf_buf_take(&text));
}

Test(metrics, the_same_labels_give_the_same_series)
{
    sf_series_add(SF_SERIES(&jobs, "a", "ok"), 1);
    sf_series_add(SF_SERIES(&jobs, "a", "ok"), 2);
    sf_series_add(SF_SERIES(&jobs, "ao", "k"), 0.5);
    cr_assert(strstr(scrape(), "# HELP jobs_total Jobs.\n# TYPE jobs_total counter\n"
                               "jobs_total{queue=\"a\",result=\"ok\"} 3\n"
                               "jobs_total{queue=\"ao\",result=\"k\"} 0.5\n"));
}

Test(metrics, a_label_value_stays_text)
{
    sf_series_add(SF_SERIES(&jobs, "a\"} 1\nforged{\\", "\xff"), 1);
    cr_assert(strstr(scrape(), "{queue=\"a\\\"} 1\\nforged{\\\\\",result=\"\xef\xbf\xbd\"} 1\n"));
}

Test(metrics, a_histogram_has_the_powers_of_ten_and_finer_edges)
{
    sf_series_observe(SF_SERIES(&waits, "q"), 0.1);
    sf_series_observe(SF_SERIES(&waits, "q"), 0.11);
    sf_series_observe(SF_SERIES(&waits, "q"), 5000);
    const char *text = scrape();
    cr_assert(strstr(text, "wait_seconds_bucket{queue=\"q\",le=\"1e-08\"} 0\n"));
    cr_assert(strstr(text, "le=\"0.1\"} 1\nwait_seconds_bucket{queue=\"q\",le=\"0.15\"} 2\n"));
    cr_assert(strstr(text, "le=\"1000\"} 2\nwait_seconds_bucket{queue=\"q\",le=\"+Inf\"} 3\n"));
    cr_assert(strstr(text, "_sum{queue=\"q\"} 5000.21\nwait_seconds_count{queue=\"q\"} 3\n"));
}

Test(metrics, a_removed_series_is_gone)
{
    sf_series_remove(SF_SERIES(&jobs, "a", "ok"));
    cr_assert_null(strstr(scrape(), "jobs_total"));
}

static void count_scrape(void *user)
{
    sf_series_add(user, 1);
}

Test(metrics, a_collector_runs_before_each_scrape_until_removed)
{
    struct sf_series *series = sf_metric_series(&depth, NULL);
    sf_metrics_add_collector(count_scrape, series);
    cr_assert(strstr(scrape(), "\ndepth 1\n"));
    sf_metrics_remove_collector(count_scrape, series);
    cr_assert(strstr(scrape(), "\ndepth 1\n"));
}

static void *add_many(void *user)
{
    for (int i = 0; i < 20000; i++)
        sf_series_add(SF_SERIES(&jobs, "a", "ok"), 1);
    return user;
}

Test(metrics, threads_lose_no_update)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        threads[i] = sf_thread_start("adder", add_many, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    cr_assert_eq(metric_in(scrape(), "jobs_total"), 80000);
}

Test(metrics, describe_the_process)
{
    const char *text = scrape();
    cr_assert_gt(metric_in(text, "process_resident_memory_bytes"), 1e6);
    cr_assert_gt(metric_in(text, "process_cpu_seconds_total"), 0);
    cr_assert_geq(metric_in(text, "process_open_fds"), 3);
    cr_assert_gt(metric_in(text, "process_start_time_seconds"), 1e9);
}
