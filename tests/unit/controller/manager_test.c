#include "base/alloc.h"
#include "controller/manager.h"
#include "shard/replica/solo.h"

#include <criterion/criterion.h>
#include <string.h>

static sf_manager *manager;
static struct sf_error err;

static void set_up(void)
{
    manager = sf_manager_new("program");
}

static void tear_down(void)
{
    sf_manager_free(manager);
}

TestSuite(manager, .init = set_up, .fini = tear_down, .timeout = 60);

static sf_result reconcile(sf_reconcile *rc, const sf_object *object, void *user)
{
    (void)rc, (void)object, (void)user;
    return sf_done();
}

static const sf_controller_options *add(sf_controller_options options)
{
    options.size = sizeof options;
    options.api_version = "v1";
    options.resource = "configmaps";
    options.reconcile = reconcile;
    return &sf_controller_add(manager, &options)->options;
}

static void assert_refused(struct sf_tuning tuning, const char *expected)
{
    cr_assert_eq(sf_manager_tune(manager, &tuning, &err), SF_EINVAL);
    cr_assert_not_null(strstr(err.message, expected), "%s", err.message);
}

Test(manager, the_nearest_setting_wins_and_zero_inherits)
{
    const sf_controller_options *plain = add((sf_controller_options){.name = "plain"});
    const sf_controller_options *own =
        add((sf_controller_options){.name = "own", .concurrency = 3});
    const sf_controller_options *hot = add((sf_controller_options){
        .name = "hot", .concurrency = 3, .spare_worker = true, .debounce_ms = 50});
    const sf_controller_options *serial = add((sf_controller_options){.name = "s", .serial = true});
    struct sf_tuning tuning = {.max_concurrent_reconciles = 7,
                               .concurrency = {(const char *[]){"hot=20", "own=0"}, 2},
                               .debounce_ms = 1000};
    cr_assert_eq(sf_manager_tune(manager, &tuning, &err), SF_OK);
    cr_assert_eq(plain->concurrency, 7);
    cr_assert_eq(own->concurrency, 3);
    cr_assert_eq(hot->concurrency, 20);
    cr_assert_eq(serial->concurrency, 1);
    cr_assert(plain->max_per_tenant == 0 && hot->max_per_tenant == 19);
    cr_assert(plain->debounce_max_ms == 10000 && hot->debounce_max_ms == 500);
}

Test(manager, a_bad_concurrency_names_the_valid_choices)
{
    add((sf_controller_options){.name = "a"});
    add((sf_controller_options){.name = "b"});
    assert_refused((struct sf_tuning){.concurrency = {(const char *[]){"c=1"}, 1}}, "are: a, b");
    const char *bad[] = {"a=-1", "a=257", "a=", "a", "a=2x"};
    for (size_t i = 0; i < SF_COUNT_OF(bad); i++)
        assert_refused((struct sf_tuning){.concurrency = {&bad[i], 1}}, "1 to 256");
}

Test(manager, the_longest_debounce_is_not_the_shorter)
{
    add((sf_controller_options){.name = "a", .debounce_ms = 2000});
    assert_refused((struct sf_tuning){.debounce_max_ms = 1000}, "--debounce-max");
}

Test(manager, two_controllers_cannot_share_a_name)
{
    add((sf_controller_options){.name = "a"});
    add((sf_controller_options){.name = "a"});
    assert_refused((struct sf_tuning){0}, "another controller has that name");
}

Test(manager, options_need_their_size)
{
    sf_controller_add(manager, &(sf_controller_options){.name = "a"});
    assert_refused((struct sf_tuning){0}, "sf_controller_options.size");
}

Test(manager, options_of_a_later_release_are_refused_only_if_used)
{
    struct {
        sf_controller_options known;
        int64_t later;
    } options = {{sizeof options, "a", "v1", "configmaps", reconcile}};
    sf_controller_add(manager, &options.known);
    cr_assert_eq(sf_manager_tune(manager, &(struct sf_tuning){0}, &err), SF_OK);
    options.later = 1;
    sf_controller_add(manager, &options.known);
    assert_refused((struct sf_tuning){0}, "upgrade");
}

static void assert_lease(const char *text, struct sf_strings namespaces, const char *expected)
{
    struct sf_selector *selector;
    cr_assert_eq(sf_selector_parse(text, &selector, &err), SF_OK);
    char *name = sf_solo_lease_name(sf_solo_program_of(manager), selector, namespaces);
    cr_expect_str_eq(name, expected, "%s", name);
    free(name);
    sf_selector_free(selector);
}

/* Replicas of two releases would both lead if these changed. */
Test(manager, the_names_of_leases_are_frozen)
{
    add((sf_controller_options){.name = "a"});
    add((sf_controller_options){.name = "b"});
    assert_lease("key=shard0", (struct sf_strings){0}, "program-shard0-05b9f70a2d7ba27e");
    assert_lease(" key in (shard0) ", (struct sf_strings){0}, "program-shard0-05b9f70a2d7ba27e");
    assert_lease("!key", (struct sf_strings){0}, "program-fe067aa05e0cdf63");
    assert_lease("!key", (struct sf_strings){(const char *[]){"team"}, 1},
                 "program-b033d1803de74b22");
}
