#include "base/json.h"
#include "kube/pager.h"

#include <criterion/criterion.h>

static struct sf_pager pager;
static const struct sf_kube_request list = {.label_selector = "shard=a"};
static const struct sf_kube_reply timed_out = {.status = SF_ETIMEOUT};

static void reset(void)
{
    sf_pager_reset(&pager);
}

TestSuite(pager, .fini = reset, .timeout = 60);

Test(pager, follows_tokens_to_the_end_but_not_in_a_circle)
{
    sf_value page = SF_JSON("{\"metadata\":{\"continue\":\"t\"}}");
    cr_assert_null(sf_pager_request(&pager, &list).continue_token);
    cr_assert_eq(sf_pager_turn(&pager, page), SF_PAGE_HAS_NEXT);
    cr_assert_str_eq(sf_pager_request(&pager, &list).continue_token, "t");
    cr_assert_eq(sf_pager_turn(&pager, page), SF_PAGE_REPEATS);
    cr_assert_eq(sf_pager_turn(&pager, SF_JSON("{\"metadata\":{}}")), SF_PAGE_IS_LAST);
}

Test(pager, doubles_only_quick_pages_of_no_given_size_and_only_so_far)
{
    sf_pager_grow(&pager, 250);
    cr_assert_eq(sf_pager_request(&pager, &list).limit, 500);
    sf_pager_grow(&pager, 249);
    cr_assert_eq(sf_pager_request(&pager, &list).limit, 1000);
    for (int i = 0; i < 40; i++)
        sf_pager_grow(&pager, 0);
    cr_assert_eq(sf_pager_request(&pager, &list).limit, 4000);
    cr_assert_eq(sf_pager_request(&pager, &(struct sf_kube_request){.limit = 7}).limit, 7);
}

Test(pager, takes_over_the_selector_once_after_a_timeout)
{
    sf_value other = SF_JSON("{\"shard\":\"b\"}");
    cr_assert(sf_pager_keeps(&pager, other));
    sf_pager_grow(&pager, 0);
    cr_assert(sf_pager_falls_back(&pager, &list, &timed_out));
    cr_assert_null(sf_pager_request(&pager, &list).label_selector);
    cr_assert_eq(sf_pager_request(&pager, &list).limit, 500);
    cr_assert_not(sf_pager_keeps(&pager, other));
    cr_assert(sf_pager_keeps(&pager, SF_JSON("{\"shard\":\"a\"}")));
    cr_assert_not(sf_pager_falls_back(&pager, &list, &timed_out));
}

Test(pager, does_not_repeat_a_page_that_had_begun_or_failed_for_another_reason)
{
    cr_assert_not(sf_pager_falls_back(&pager, &list, &(struct sf_kube_reply){SF_ETIMEOUT, 200}));
    cr_assert_not(sf_pager_falls_back(&pager, &list, &(struct sf_kube_reply){SF_ESERVER, 500}));
    cr_assert_not(sf_pager_falls_back(&pager, &list, &(struct sf_kube_reply){SF_EGONE, 504}));
    cr_assert_not(sf_pager_falls_back(&pager, &(struct sf_kube_request){0}, &timed_out));
}
