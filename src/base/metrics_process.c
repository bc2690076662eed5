/* The metrics that every Prometheus client library gives of its process. */
#include "base/metrics.h"

#include "base/clock.h"
#include "base/file.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static const struct sf_metric cpu = {"process_cpu_seconds_total", SF_COUNTER,
                                     "User and system CPU time spent, in seconds."};
static const struct sf_metric resident = {"process_resident_memory_bytes", SF_GAUGE,
                                          "Resident memory, in bytes."};
static const struct sf_metric mapped = {"process_virtual_memory_bytes", SF_GAUGE,
                                        "Virtual memory, in bytes."};
static const struct sf_metric open_fds = {"process_open_fds", SF_GAUGE, "Open file descriptors."};
static const struct sf_metric max_fds = {"process_max_fds", SF_GAUGE,
                                         "The limit on open file descriptors."};
static const struct sf_metric start_time = {"process_start_time_seconds", SF_GAUGE,
                                            "When the process started, in seconds since 1970."};

static int64_t started_us;

__attribute__((constructor)) static void note_start(void)
{
    started_us = sf_wall_us();
}

static void set(const struct sf_metric *metric, double value)
{
    sf_series_set(sf_metric_series(metric, NULL), value);
}

static void refresh_memory(void)
{
    struct sf_buf statm = {0};
    if (sf_file_read("/proc/self/statm", 4096, &statm, NULL) == SF_OK) {
        double page_size = (double)sysconf(_SC_PAGESIZE);
        char *rest;
        set(&mapped, (double)strtoll(sf_buf_text(&statm), &rest, 10) * page_size);
        set(&resident, (double)strtoll(rest, NULL, 10) * page_size);
    }
    sf_buf_free(&statm);
}

static void refresh_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        set(&max_fds, (double)limit.rlim_cur);

    DIR *directory = opendir("/proc/self/fd");
    if (!directory)
        return;
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.';
    closedir(directory);
    set(&open_fds, count - 1); /* one was the directory's own */
}

void sf_metrics_refresh_process(void)
{
    struct timespec used;
    if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) == 0)
        set(&cpu, (double)used.tv_sec + (double)used.tv_nsec / 1e9);
    set(&start_time, (double)started_us / 1e6);
    refresh_memory();
    refresh_descriptors();
}
