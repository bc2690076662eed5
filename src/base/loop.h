/* An event loop (libev), its timers, and a way to reach it from other threads. Everything here is
 * for the loop's own thread unless it says otherwise. */
#ifndef SF_BASE_LOOP_H
#define SF_BASE_LOOP_H

#include "base/clock.h"

#include <ev.h>
#include <pthread.h>

struct sf_loop;
typedef void (*sf_callback)(void *user);

struct sf_loop *sf_loop_new(void);
/* Runs what was posted and has not run yet, then frees the loop. */
void sf_loop_free(struct sf_loop *loop);
struct ev_loop *sf_loop_ev(struct sf_loop *loop);

/* Runs until sf_loop_stop(). It may be run again. */
void sf_loop_run(struct sf_loop *loop);
void sf_loop_stop(struct sf_loop *loop);

/* Has the loop call `callback` soon, in the order posted. Safe on any thread. */
void sf_loop_post(struct sf_loop *loop, sf_callback callback, void *user);

/* Calls back on SIGTERM and SIGINT. For one loop in a process. */
void sf_loop_on_termination(struct sf_loop *loop, sf_callback callback, void *user);

/* A one-shot timer to embed in its owner. Stop it before freeing that. */
struct sf_timer {
    ev_timer watcher;
    struct sf_loop *loop;
    sf_callback callback;
    void *user;
    int64_t due_ms;
};

void sf_timer_init(struct sf_timer *timer, struct sf_loop *loop, sf_callback callback, void *user);
/* Replaces any earlier setting. Never fires before sf_now_ms() reaches `due_ms`, and never from
 * inside this call. SF_NEVER stops it. */
void sf_timer_at(struct sf_timer *timer, int64_t due_ms);
void sf_timer_after(struct sf_timer *timer, int64_t delay_ms);
/* As sf_timer_at(), unless it is already set to fire sooner. */
void sf_timer_by(struct sf_timer *timer, int64_t due_ms);
/* Fires once the current callback has returned, which saves the poll that a delay of 0 costs. Other
 * work gets no turn in between, so a timer must not keep setting itself this way. */
void sf_timer_next(struct sf_timer *timer);
void sf_timer_stop(struct sf_timer *timer);
bool sf_timer_is_set(const struct sf_timer *timer);

/* Starts a named thread with every signal blocked, so that they reach the main loop. */
pthread_t sf_thread_start(const char *name, void *(*run)(void *), void *user);

#endif
