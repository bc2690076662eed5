/* Linked into each Criterion runner, and into no other program. */
#include <criterion/criterion.h>

#include "support/harness.h"

static void fail_criterion_test(const char *message)
{
    cr_assert_fail("%s", message);
}

__attribute__((constructor)) static void connect_harness(void)
{
    test_on_failure(fail_criterion_test);
}

/* Criterion overlooks a worker's exit status, so a sanitizer's finding has to be a signal. */
/* NOLINTBEGIN(bugprone-reserved-identifier): the sanitizers look these names up. */
__attribute__((visibility("default"))) const char *__asan_default_options(void)
{
    return "abort_on_error=1";
}

__attribute__((visibility("default"))) const char *__ubsan_default_options(void)
{
    return "abort_on_error=1:print_stacktrace=1";
}
/* NOLINTEND(bugprone-reserved-identifier) */
