/* What every other test helper stands on: failing, cleaning up, and waiting.
 *
 * Each pointer that a helper in this directory returns lives until the test ends and is then
 * freed; so are processes, files and control planes. A helper that cannot do its job fails the
 * test, so callers check nothing. All are safe on any thread unless they say otherwise. */
#ifndef SUPPORT_HARNESS_H
#define SUPPORT_HARNESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))

/* Declares a suite of end-to-end tests. Further Criterion options may follow the name, such as
 * `.init = set_up`. Use test_defer() in place of `.fini`. */
#define E2E_SUITE(...) TestSuite(__VA_ARGS__, .fini = test_finish, .timeout = 600)

/* Runs the deferred functions, newest first. It also runs at exit, for suites with no `.fini`. */
void test_finish(void);

void test_defer(void (*cleanup)(void *), void *argument);

/* Frees `memory`, from malloc, when the test ends. Returns it. */
void *test_keep(void *memory);

/* Zeroed memory that lives until the test ends. */
void *test_alloc(size_t size);
/* A new arena, which is cleared as a deferred function would be. */
struct sf_arena *test_arena(void);

/* Fails the test, showing the message and the end of every process's log. */
_Noreturn void test_fail(const char *format, ...) PRINTF_LIKE(1, 2);

/* How the test framework is told of a failure; must not return. Without it, test_fail() aborts. */
void test_on_failure(void (*report)(const char *message));

/* Like cr_assert, but shows the logs. */
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : test_fail("%s:%d: false: %s", __FILE__, __LINE__, #condition))

/* Polls until the condition holds, and fails the test if it does not in time. */
#define EVENTUALLY(condition) EVENTUALLY_WITHIN(90, condition)
#define EVENTUALLY_WITHIN(seconds, condition)                                                      \
    for (struct test_wait wait_ = test_wait_begin((seconds)*1000LL); !(condition);)                \
    test_wait_or_fail(&wait_, __FILE__, __LINE__, #condition)

/* Polls for that long, and fails the test if the condition is ever false. */
#define CONSISTENTLY(milliseconds, condition)                                                      \
    for (struct test_wait wait_ = test_wait_begin(milliseconds);                                   \
         REQUIRE(condition), test_wait_more(&wait_);)                                              \
    (void)0

/* A monotonic clock, the same in every process. */
int64_t test_now_ms(void);
void test_sleep_ms(int64_t milliseconds);

/* The parts of the macros above. */
struct test_wait {
    int64_t start_ms;
    int64_t limit_ms;
};
struct test_wait test_wait_begin(int64_t limit_ms);
bool test_wait_more(const struct test_wait *wait);
void test_wait_or_fail(const struct test_wait *wait, const char *file, int line,
                       const char *condition);

#endif
