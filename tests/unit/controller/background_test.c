#include "base/json.h"
#include "controller/run.h"
#include "controller/source.h"
#include "kube/object.h"

#include <criterion/criterion.h>
#include <string.h>

static sf_controller controller;
static struct sf_watch secrets = {.controller = &controller,
                                  .options = {.api_version = "v1", .resource = "secrets"},
                                  .resource = &sf_secrets};
static struct sf_watch *inputs[] = {&secrets};
static struct sf_context context;
static sf_reconcile *rc;

static void set_up(void)
{
    controller = (sf_controller){.inputs = inputs, .input_count = 1};
    context.overseer = sf_no_overseer;
    rc = sf_reconcile_new(&(struct sf_run_options){
        .controller = &controller,
        .context = &context,
        .in_background = true,
        .object = sf_object_new(SF_JSON("{\"metadata\":{\"name\":\"one\"}}"), "v1", "Secret"),
    });
}

static void tear_down(void)
{
    sf_reconcile_free(rc);
}

TestSuite(background, .init = set_up, .fini = tear_down, .timeout = 60);

static void assert_refused(sf_status status)
{
    cr_assert_eq(status, SF_EINVAL);
    cr_assert_not_null(strstr(sf_last_error(rc), "a background task"), "%s", sf_last_error(rc));
}

Test(background, a_task_is_told_that_it_cannot_follow)
{
    sf_lookup lookup = {.size = sizeof lookup, .api_version = "v1", .resource = "secrets"};
    sf_objects found;
    assert_refused(sf_follow(rc, &lookup, &found));
}

Test(background, a_task_is_told_that_it_cannot_flush)
{
    assert_refused(sf_flush(rc));
}

Test(background, a_save_may_land_before_the_caches_have_started)
{
    struct sf_selector *everything;
    sf_selector_parse("", &everything, NULL);
    struct sf_sources *sources =
        sf_sources_new(&(struct sf_sources_options){.selector = everything});
    struct sf_source *source = sf_source_for(sources, &secrets);

    sf_sources_offer(sources, &sf_secrets, sf_run_object(rc));

    cr_assert_eq(sf_source_check(source).state, SF_CACHE_LOADING);
    sf_sources_free(sources);
    sf_selector_free(everything);
}
