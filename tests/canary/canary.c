/* Every test here but the first has a planted fault. ./check sees that each fails the run. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/e2e.h"

static void *volatile planted;

static void leak(void)
{
    /* Many, since a stale pointer on the stack can keep the last few reachable. */
    for (int i = 0; i < 100; i++)
        planted = malloc(64);
    planted = NULL;
}

/* Started with this variable, the runner plays a product that has a leak. */
__attribute__((constructor)) static void play_leaky_product(void)
{
    if (getenv("CANARY_LEAK")) {
        leak();
        exit(0);
    }
}

E2E_SUITE(canary);

Test(canary, healthy)
{
    EVENTUALLY(text_contains(RUN_OK("echo", unique_name("word")), "word-"));
}

Test(canary, leak_in_a_test)
{
    leak();
}

Test(canary, undefined_behaviour_in_a_test)
{
    volatile int largest = INT_MAX;
    largest = largest + 1;
}

Test(canary, leak_in_a_process)
{
    proc_wait(proc_start(&(struct proc_options){.argv = ARGV(binary_path("tests/canary")),
                                                .env = ARGV("CANARY_LEAK=1")}));
}

Test(canary, process_that_died_unnoticed)
{
    struct proc *process = START("false");
    EVENTUALLY(!proc_running(process));
}

Test(canary, condition_that_never_holds)
{
    struct proc *process = START("echo", "last words");
    proc_wait(process);
    EVENTUALLY_WITHIN(1, proc_logged(process, "ready"));
}

Test(canary, condition_that_stops_holding)
{
    int polls = 0;
    CONSISTENTLY(60000, polls++ < 2);
}
