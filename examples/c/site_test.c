/* The reconciler, tested with no cluster. */
#include "site.h"

#include <criterion/criterion.h>

#define SITE(spec)                                                                                 \
    "{apiVersion: example.com/v1, kind: Site, metadata: {name: hello}, spec: " spec "}"

static sf_test *test;

static void set_up(void)
{
    test = sf_test_new(site_manager());
}

static void tear_down(void)
{
    sf_test_free(test);
}

TestSuite(site, .init = set_up, .fini = tear_down, .timeout = 60);

static sf_outcome reconcile(void)
{
    return sf_test_reconcile(test, "site", NULL, "hello");
}

static bool is_ready(void)
{
    const sf_object *site = sf_test_get(test, "example.com/v1", "sites", NULL, "hello");
    return sf_string_is(sf_get(site, "/status/conditions/0/status"), "True");
}

Test(site, is_published_and_then_left_alone)
{
    sf_test_put(test, SITE("{html: <h1>Hello</h1>}"));
    cr_assert_eq(reconcile(), SF_OUTCOME_DONE, "%s", sf_test_error(test));
    const sf_object *page = sf_test_get(test, "v1", "configmaps", NULL, "hello");
    cr_assert(page && sf_string_is(sf_get(page, "/data/index.html"), "<h1>Hello</h1>"));
    cr_assert(is_ready());

    cr_assert_eq(reconcile(), SF_OUTCOME_DONE);
    cr_assert_eq(sf_count(sf_test_changes(test)), 0);
}

Test(site, without_html_fails_for_good_and_says_why)
{
    sf_test_put(test, SITE("{}"));
    cr_assert_eq(reconcile(), SF_OUTCOME_TERMINAL);
    cr_assert(
        sf_string_is(sf_at(sf_test_events(test), "/0/message"), "spec.html must be a string"));
    cr_assert(!is_ready() && !sf_test_get(test, "v1", "configmaps", NULL, "hello"));
}

Test(site, is_tried_again_when_the_server_fails)
{
    sf_test_put(test, SITE("{html: Hello}"));
    sf_test_fail_next(test, SF_CREATE, "configmaps", SF_ESERVER);
    cr_assert(reconcile() == SF_OUTCOME_RETRY && !is_ready());
    cr_assert(reconcile() == SF_OUTCOME_DONE && is_ready());
}
