/* The absolute time that POSIX's timed waits take. */
#ifndef SF_WORKSPACE_DEADLINE_H
#define SF_WORKSPACE_DEADLINE_H

#include <stdint.h>
#include <time.h>

static inline struct timespec sf_deadline_after_ms(clockid_t clock_id, int64_t duration_ms)
{
    struct timespec now;
    clock_gettime(clock_id, &now);
    int64_t nanoseconds = now.tv_nsec + duration_ms * 1000000;
    return (struct timespec){now.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

#endif
