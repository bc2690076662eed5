#include "controller/item.h"

#include <criterion/criterion.h>

TestSuite(item, .timeout = 60);

Test(item, only_a_postponement_shows_its_reason)
{
    struct sf_item *table = NULL;
    struct sf_item *item = sf_item_for(&table, "ns/name");
    item->rc = sf_reconcile_new(&(struct sf_run_options){0});

    cr_assert_eq(sf_item_weigh_result(item, sf_postpone(item->rc, 700, "told to wait")), 700);
    cr_assert_str_eq(item->setback->error, "told to wait");

    sf_fail(sf_run_error(item->rc), SF_ETHROTTLED, "a call was throttled");
    cr_assert_eq(sf_item_weigh_result(item, sf_requeue_after_ms(900)), 900);
    cr_assert_null(item->setback);

    sf_reconcile_free(item->rc);
    sf_items_free(&table);
}
