#include "webhook/retry_table.h"

#include <criterion/criterion.h>

TestSuite(retry_table, .timeout = 60);

Test(retry_table, doubles_an_objects_wait_for_each_new_note_and_forgets_it_in_time)
{
    struct sf_retry_table table = {0};
    cr_assert_eq(sf_retry_table_due_ms(&table, "x", 1, 0), 20000);
    cr_assert_eq(sf_retry_table_due_ms(&table, "x", 1, 15000), 20000, "looking again adds nothing");
    cr_assert_eq(sf_retry_table_due_ms(&table, "x", 2, 30000), 70000);
    cr_assert_eq(sf_retry_table_due_ms(&table, "y", 2, 30000), 50000);
    for (uint64_t note = 3; note < 100; note++)
        cr_assert_leq(sf_retry_table_due_ms(&table, "x", note, 100000), 700000);
    cr_assert_eq(sf_retry_table_due_ms(&table, "x", 100, 10000000), 10020000);
    sf_retry_table_clear(&table);
}
