/* Adds up stretches of time. Zeroed, it is stopped. Pure. */
#ifndef SF_BASE_STOPWATCH_H
#define SF_BASE_STOPWATCH_H

#include <shardfleet/common.h>

struct sf_stopwatch {
    bool running;
    int64_t since_us;
    int64_t earlier_us;
};

static inline int64_t sf_stopwatch_us(const struct sf_stopwatch *watch, int64_t now_us)
{
    return watch->earlier_us + (watch->running ? now_us - watch->since_us : 0);
}

static inline void sf_stopwatch_run(struct sf_stopwatch *watch, bool running, int64_t now_us)
{
    *watch = (struct sf_stopwatch){running, now_us, sf_stopwatch_us(watch, now_us)};
}

#endif
