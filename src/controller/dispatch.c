#include "controller/dispatch.h"

/* Timers tick in milliseconds and can be late, so the pace may make up for this much. */
enum {
    PACE_SLACK_US = 5000
};

struct sf_dispatcher {
    struct sf_loop *loop;
    double rate;
    struct sf_runner **runners;
    size_t runner_count;
    ev_prepare before_sleep;
    struct sf_timer timer;
    bool wanted;
    size_t turn; /* controllers take turns, so that the rate is shared */
    int64_t next_start_us;
};

/* Returns when the rate next lets one start, or SF_NEVER if the rate is not what holds it up. */
static int64_t start_all(struct sf_dispatcher *dispatcher, int64_t now_us)
{
    double rate = dispatcher->rate;
    for (size_t passed = 0; passed < dispatcher->runner_count;) {
        if (dispatcher->next_start_us > now_us)
            return dispatcher->next_start_us;
        struct sf_runner *runner =
            dispatcher->runners[dispatcher->turn++ % dispatcher->runner_count];
        passed = sf_runner_start_one(runner, now_us) ? 0 : passed + 1;
        if (passed == 0 && rate > 0)
            dispatcher->next_start_us =
                sf_max(dispatcher->next_start_us, now_us - PACE_SLACK_US) + (int64_t)(1e6 / rate);
    }
    return SF_NEVER;
}

static void dispatch(struct sf_dispatcher *dispatcher)
{
    int64_t now_us = sf_now_us();
    int64_t wake_us = SF_NEVER;
    for (size_t i = 0; i < dispatcher->runner_count; i++)
        wake_us = sf_min(wake_us, sf_runner_advance(dispatcher->runners[i], now_us));
    wake_us = sf_min(wake_us, start_all(dispatcher, now_us));
    sf_timer_at(&dispatcher->timer, wake_us < SF_NEVER ? (wake_us + 999) / 1000 : SF_NEVER);
}

void sf_dispatch_now(struct sf_dispatcher *dispatcher)
{
    while (dispatcher->wanted) {
        dispatcher->wanted = false;
        dispatch(dispatcher);
    }
}

static void on_before_sleep(struct ev_loop *ev, ev_prepare *watcher, int events)
{
    (void)ev, (void)events;
    sf_dispatch_now(SF_CONTAINER_OF(watcher, struct sf_dispatcher, before_sleep));
}

void sf_dispatch_soon(void *dispatcher)
{
    ((struct sf_dispatcher *)dispatcher)->wanted = true;
}

struct sf_dispatcher *sf_dispatcher_new(struct sf_loop *loop, double rate)
{
    struct sf_dispatcher *dispatcher = SF_NEW(struct sf_dispatcher);
    dispatcher->loop = loop;
    dispatcher->rate = rate;
    sf_timer_init(&dispatcher->timer, loop, sf_dispatch_soon, dispatcher);
    ev_prepare_init(&dispatcher->before_sleep, on_before_sleep);
    ev_set_priority(&dispatcher->before_sleep, EV_MINPRI);
    ev_prepare_start(sf_loop_ev(loop), &dispatcher->before_sleep);
    return dispatcher;
}

void sf_dispatcher_add(struct sf_dispatcher *dispatcher, struct sf_runner *runner)
{
    SF_PUSH(dispatcher->runners, dispatcher->runner_count, runner);
}

void sf_dispatcher_free(struct sf_dispatcher *dispatcher)
{
    ev_prepare_stop(sf_loop_ev(dispatcher->loop), &dispatcher->before_sleep);
    sf_timer_stop(&dispatcher->timer);
    free((void *)dispatcher->runners);
    free(dispatcher);
}
