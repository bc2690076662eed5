#include "base/loop.h"

#include "base/alloc.h"
#include "base/log.h"

#include <signal.h>
#include <string.h>

struct task {
    sf_callback callback;
    void *user;
};

struct sf_loop {
    struct ev_loop *ev;
    ev_async wake;
    /* Posts share this, and freeing waits for it: a task may be what leads to that. It is not
     * `lock`, for which the woken thread would at once go back to sleep. */
    pthread_rwlock_t posting;
    pthread_mutex_t lock; /* guards the tasks */
    struct task *tasks;
    size_t task_count;

    ev_signal signals[2];
    struct task on_termination;
};

/* Returns false if there was nothing to run. */
static bool run_tasks(struct sf_loop *loop)
{
    pthread_mutex_lock(&loop->lock);
    struct task *tasks = loop->tasks;
    size_t count = loop->task_count;
    loop->tasks = NULL;
    loop->task_count = 0;
    pthread_mutex_unlock(&loop->lock);

    for (size_t i = 0; i < count; i++)
        tasks[i].callback(tasks[i].user);
    free(tasks);
    return count > 0;
}

static void on_wake(struct ev_loop *ev, ev_async *watcher, int events)
{
    (void)ev, (void)events;
    run_tasks(watcher->data);
}

struct sf_loop *sf_loop_new(void)
{
    struct sf_loop *loop = SF_NEW(struct sf_loop);
    /* Not the default loop, which would reap every child of the process. */
    loop->ev = ev_loop_new(EVFLAG_NOENV | EVFLAG_NOTIMERFD);
    if (!loop->ev) {
        SF_ERROR("cannot create an event loop; raise the limit on open files");
        abort();
    }
    pthread_rwlock_init(&loop->posting, NULL);
    pthread_mutex_init(&loop->lock, NULL);
    ev_async_init(&loop->wake, on_wake);
    loop->wake.data = loop;
    ev_async_start(loop->ev, &loop->wake);
    return loop;
}

void sf_loop_free(struct sf_loop *loop)
{
    if (!loop)
        return;
    while (run_tasks(loop))
        continue;
    pthread_rwlock_wrlock(&loop->posting);
    pthread_rwlock_unlock(&loop->posting);
    pthread_rwlock_destroy(&loop->posting);
    for (size_t i = 0; i < SF_COUNT_OF(loop->signals); i++)
        ev_signal_stop(loop->ev, &loop->signals[i]);
    ev_loop_destroy(loop->ev);
    pthread_mutex_destroy(&loop->lock);
    free(loop);
}

struct ev_loop *sf_loop_ev(struct sf_loop *loop)
{
    return loop->ev;
}

void sf_loop_run(struct sf_loop *loop)
{
    ev_run(loop->ev, 0);
}

void sf_loop_stop(struct sf_loop *loop)
{
    ev_break(loop->ev, EVBREAK_ALL);
}

void sf_loop_post(struct sf_loop *loop, sf_callback callback, void *user)
{
    pthread_rwlock_rdlock(&loop->posting);
    pthread_mutex_lock(&loop->lock);
    SF_PUSH(loop->tasks, loop->task_count, (struct task){callback, user});
    pthread_mutex_unlock(&loop->lock);
    ev_async_send(loop->ev, &loop->wake);
    pthread_rwlock_unlock(&loop->posting);
}

static void on_signal(struct ev_loop *ev, ev_signal *watcher, int events)
{
    (void)ev, (void)events;
    struct sf_loop *loop = watcher->data;
    loop->on_termination.callback(loop->on_termination.user);
}

void sf_loop_on_termination(struct sf_loop *loop, sf_callback callback, void *user)
{
    static const int numbers[] = {SIGTERM, SIGINT};
    loop->on_termination = (struct task){callback, user};
    for (size_t i = 0; i < SF_COUNT_OF(numbers); i++) {
        ev_signal_stop(loop->ev, &loop->signals[i]);
        ev_signal_init(&loop->signals[i], on_signal, numbers[i]);
        loop->signals[i].data = loop;
        ev_signal_start(loop->ev, &loop->signals[i]);
    }
}

static void arm(struct sf_timer *timer)
{
    struct ev_loop *ev = timer->loop->ev;
    ev_timer_stop(ev, &timer->watcher);
    ev_now_update(ev);
    int64_t delay_ms = sf_max(0, timer->due_ms - sf_now_ms());
    ev_timer_set(&timer->watcher, (double)delay_ms / 1000, 0);
    ev_timer_start(ev, &timer->watcher);
}

static void on_timer(struct ev_loop *ev, ev_timer *watcher, int events)
{
    (void)ev, (void)events;
    struct sf_timer *timer = SF_CONTAINER_OF(watcher, struct sf_timer, watcher);
    if (sf_now_ms() < timer->due_ms) {
        arm(timer); /* libev's clock is not ours */
        return;
    }
    timer->due_ms = SF_NEVER;
    timer->callback(timer->user);
}

void sf_timer_init(struct sf_timer *timer, struct sf_loop *loop, sf_callback callback, void *user)
{
    *timer =
        (struct sf_timer){.loop = loop, .callback = callback, .user = user, .due_ms = SF_NEVER};
    ev_init(&timer->watcher, on_timer);
}

void sf_timer_at(struct sf_timer *timer, int64_t due_ms)
{
    if (due_ms >= SF_NEVER) {
        sf_timer_stop(timer);
    } else if (due_ms != timer->due_ms) {
        timer->due_ms = due_ms;
        arm(timer);
    }
}

void sf_timer_after(struct sf_timer *timer, int64_t delay_ms)
{
    sf_timer_at(timer, sf_now_ms() + delay_ms);
}

void sf_timer_by(struct sf_timer *timer, int64_t due_ms)
{
    if (due_ms < timer->due_ms)
        sf_timer_at(timer, due_ms);
}

void sf_timer_next(struct sf_timer *timer)
{
    sf_timer_stop(timer);
    timer->due_ms = 0;
    ev_feed_event(timer->loop->ev, &timer->watcher, EV_TIMER);
}

void sf_timer_stop(struct sf_timer *timer)
{
    timer->due_ms = SF_NEVER;
    if (timer->loop)
        ev_timer_stop(timer->loop->ev, &timer->watcher);
}

bool sf_timer_is_set(const struct sf_timer *timer)
{
    return timer->loop && timer->due_ms < SF_NEVER;
}

pthread_t sf_thread_start(const char *name, void *(*run)(void *), void *user)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run, user);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure) {
        SF_ERROR("cannot start a thread; lower the concurrency or raise the limit on processes",
                 "error", strerror(failure));
        abort();
    }
    pthread_setname_np(thread, name);
    return thread;
}
