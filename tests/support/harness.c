#include "support/harness.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/arena.h"
#include "support/proc.h"
#include "support/scratch.h"

struct deferred {
    struct deferred *next;
    void (*cleanup)(void *);
    void *argument;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct deferred *cleanups;
static struct deferred *allocations; /* apart, so that every cleanup can still read them */
static void (*report_failure)(const char *message);

static struct deferred *pop(struct deferred **stack)
{
    pthread_mutex_lock(&lock);
    struct deferred *top = *stack;
    if (top)
        *stack = top->next;
    pthread_mutex_unlock(&lock);
    return top;
}

static void unwind(struct deferred **stack)
{
    for (struct deferred *top; (top = pop(stack));) {
        struct deferred step = *top;
        free(top); /* first, because a cleanup that fails the test does not return */
        step.cleanup(step.argument);
    }
}

static void finish_at_exit(void)
{
    test_finish();
    unwind(&allocations);
}

static void register_exit_handler(void)
{
    atexit(finish_at_exit);
}

static void push(struct deferred **stack, void (*cleanup)(void *), void *argument)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_exit_handler);

    struct deferred *step = malloc(sizeof *step);
    if (!step)
        abort();
    pthread_mutex_lock(&lock);
    *step = (struct deferred){.next = *stack, .cleanup = cleanup, .argument = argument};
    *stack = step;
    pthread_mutex_unlock(&lock);
}

static jmp_buf next_cleanup;
static bool cleanup_failed;

static void note_cleanup_failure(const char *message)
{
    fprintf(stderr, "%s\n", message);
    cleanup_failed = true;
    longjmp(next_cleanup, 1);
}

/* By now Criterion has recorded the test's result, and only a crash can still fail the run. */
void test_finish(void)
{
    report_failure = note_cleanup_failure;
    setjmp(next_cleanup);
    unwind(&cleanups);
    report_failure = NULL;
    if (cleanup_failed)
        abort();
}

void test_defer(void (*cleanup)(void *), void *argument)
{
    push(&cleanups, cleanup, argument);
}

void *test_keep(void *memory)
{
    if (!memory)
        abort();
    push(&allocations, free, memory);
    return memory;
}

void *test_alloc(size_t size)
{
    return test_keep(calloc(1, size));
}

static void clear_arena(void *arena)
{
    sf_arena_clear(arena);
}

struct sf_arena *test_arena(void)
{
    struct sf_arena *arena = test_alloc(sizeof *arena);
    test_defer(clear_arena, arena);
    return arena;
}

void test_on_failure(void (*report)(const char *message))
{
    report_failure = report;
}

void test_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = vtextf(format, arguments);
    va_end(arguments);

    proc_show_logs();
    /* The framework leaves the test by longjmp, which cannot cross threads. */
    if (report_failure && gettid() == getpid())
        report_failure(message);
    fprintf(stderr, "%s\n", message);
    abort();
}

int64_t test_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void test_sleep_ms(int64_t milliseconds)
{
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

struct test_wait test_wait_begin(int64_t limit_ms)
{
    return (struct test_wait){.start_ms = test_now_ms(), .limit_ms = limit_ms};
}

bool test_wait_more(const struct test_wait *wait)
{
    int64_t waited_ms = test_now_ms() - wait->start_ms;
    if (waited_ms >= wait->limit_ms)
        return false;
    /* Quick at first, then slower, to leave the CPU to whatever is being waited for. */
    int64_t pause_ms = 10 + waited_ms / 10;
    test_sleep_ms(pause_ms < 400 ? pause_ms : 400);
    return true;
}

void test_wait_or_fail(const struct test_wait *wait, const char *file, int line,
                       const char *condition)
{
    if (!test_wait_more(wait))
        test_fail("%s:%d: still false after %d s: %s", file, line, (int)(wait->limit_ms / 1000),
                  condition);
}
