/* The test kit, and through it the parts of the public API that need no server. */
#include <criterion/criterion.h>
#include <shardfleet/shardfleet.h>
#include <stdio.h>
#include <string.h>

#define THING(metadata) "{apiVersion: x.io/v1, kind: Thing, metadata: {name: t, " metadata "}}\n"

static sf_test *test;
static sf_manager *manager;
static sf_controller_options options;

static void set_up(void)
{
    manager = sf_manager_new("program");
    options = (sf_controller_options){sizeof options, "thing", "x.io/v1", "things"};
}

static void tear_down(void)
{
    sf_test_free(test);
}

TestSuite(testing, .init = set_up, .fini = tear_down, .timeout = 60);

static sf_controller *add(sf_reconciler reconciler)
{
    options.reconcile = reconciler;
    return sf_controller_add(manager, &options);
}

static sf_outcome run_on(const char *objects)
{
    test = test ? test : sf_test_new(manager);
    sf_test_put(test, objects);
    return sf_test_reconcile(test, "thing", NULL, "t");
}

static bool status_is(const char *path, const char *text)
{
    const sf_object *thing = sf_test_get(test, "x.io/v1", "things", NULL, "t");
    return sf_string_is(sf_at(sf_get(thing, "/status"), path), text);
}

static void ignore(sf_mapping *mapping, const sf_object *changed, void *user)
{
    (void)mapping, (void)changed, (void)user;
}

static void watch_secrets(sf_controller *controller)
{
    sf_controller_watches(
        controller, &(sf_watch_options){sizeof(sf_watch_options), "v1", "secrets", .map = ignore});
}

static sf_result read_password(sf_reconcile *rc, const sf_object *thing, void *user)
{
    (void)thing, (void)user;
    const sf_object *secret = sf_cached(rc, "v1", "secrets", NULL, "login");
    if (!secret)
        return sf_requeue_after_ms(5000);
    size_t size;
    const char *password = sf_bytes(rc, sf_get(secret, "/data/password"), &size);
    if (!password || size != strlen(password))
        return sf_terminal(rc, "the password is not text");
    sf_set_string(sf_edit_status(rc), "/password", password);
    return sf_done();
}

#define LOGIN(content) "{apiVersion: v1, kind: Secret, metadata: {name: login}, " content "}"

Test(testing, a_secret_is_read_from_base64)
{
    watch_secrets(add(read_password));
    cr_assert(run_on(THING("")) == SF_OUTCOME_REQUEUE_AFTER && sf_test_delay_ms(test) == 5000);
    cr_assert_eq(run_on(LOGIN("stringData: {password: hush}")), SF_OUTCOME_DONE);
    cr_assert(status_is("/password", "hush"));
    cr_assert_eq(run_on(LOGIN("data: {password: YQBi}")), SF_OUTCOME_TERMINAL);
    cr_assert_eq(run_on(LOGIN("data: {password: '!'}")), SF_OUTCOME_TERMINAL);
}

Test(testing, a_read_of_a_resource_that_is_not_watched_is_a_mistake)
{
    add(read_password);
    cr_assert_eq(run_on(THING("") "---\n" LOGIN("")), SF_OUTCOME_MISTAKE);
    cr_assert(strstr(sf_test_error(test), "does not watch secrets"), "%s", sf_test_error(test));
}

Test(testing, bad_text_is_a_mistake_with_its_line)
{
    add(read_password);
    cr_assert_eq(run_on(THING("") "---\nkind: Secret"), SF_OUTCOME_MISTAKE);
    cr_assert(strstr(sf_test_error(test), ":3: an object needs"), "%s", sf_test_error(test));
}

static sf_result note(sf_reconcile *rc, const sf_object *thing, void *user)
{
    (void)thing;
    sf_set_string(sf_edit_status(rc), "/note", user ? *(const char **)user : "seen");
    return sf_done();
}

Test(testing, a_selector_limits_reconciling_but_not_finalizing)
{
    options.label_selector = "class=ours";
    options.finalize = note;
    add(note);
    cr_assert(run_on(THING("")) == SF_OUTCOME_DONE && !sf_count(sf_test_changes(test)));
    cr_assert(run_on(THING("labels: {class: ours}")) == SF_OUTCOME_DONE &&
              status_is("/note", "seen"));
    cr_assert_eq(run_on(THING("finalizers: [shardfleet.io/thing]")), SF_OUTCOME_DONE);
    cr_assert_eq(sf_test_delete(test, "x.io/v1", "things", NULL, "t"), SF_OK);
    cr_assert_eq(sf_test_list(test, "x.io/v1", "things").count, 1);
    cr_assert_eq(run_on(""), SF_OUTCOME_DONE);
    cr_assert_eq(sf_test_list(test, "x.io/v1", "things").count, 0);
}

Test(testing, a_programs_flag_has_its_default_or_what_is_set)
{
    static const char *greeting;
    static int64_t pause_ms;
    sf_manager_flag(manager, &(sf_flag_options){sizeof(sf_flag_options), "greeting", "", "hello",
                                                .text = &greeting});
    sf_manager_flag(manager, &(sf_flag_options){sizeof(sf_flag_options), "pause", "", "2s",
                                                .duration_ms = &pause_ms});
    sf_manager_set(manager, "greeting", "hi");
    options.user = (void *)&greeting;
    add(note);
    cr_assert(run_on(THING("")) == SF_OUTCOME_DONE && status_is("/note", "hi") && pause_ms == 2000);
}

Test(testing, a_metric_may_not_take_the_librarys_name)
{
    sf_record(sf_gauge(manager, "workqueue_depth", "", NULL), 1, NULL);
    add(note);
    cr_assert(run_on(THING("")) == SF_OUTCOME_MISTAKE && strstr(sf_test_error(test), "prefix"));
}

static sf_result call_with_every_size(sf_reconcile *rc, const sf_object *thing, void *user)
{
    (void)user;
    struct {
        sf_request known;
        const char *later;
    } grown = {{sizeof grown, SF_GET, "x.io/v1", "things", .name = "t"}};
    cr_assert_eq(sf_call(rc, &grown.known, NULL), SF_OK);
    grown.later = "set";
    cr_assert(sf_call(rc, &grown.known, NULL) == SF_EINVAL && strstr(sf_last_error(rc), "upgrade"));

    /* What lies beyond a smaller size is not the program's. */
    sf_request shrunk = {offsetof(sf_request, if_unchanged),
                         SF_GET,
                         "x.io/v1",
                         "things",
                         .name = sf_name(thing),
                         .if_unchanged = true};
    cr_assert_eq(sf_call(rc, &shrunk, NULL), SF_OK, "%s", sf_last_error(rc));
    shrunk.size = 0;
    cr_assert_eq(sf_call(rc, &shrunk, NULL), SF_EINVAL);
    return sf_requeue();
}

Test(testing, a_request_may_be_older_or_newer_than_the_library)
{
    add(call_with_every_size);
    cr_assert_eq(run_on(THING("")), SF_OUTCOME_REQUEUE);
}

static sf_status patch(sf_reconcile *rc, const sf_object *target, sf_verb verb, const char *json)
{
    sf_request request = {sizeof request,
                          verb,
                          "x.io/v1",
                          "things",
                          .target = target,
                          .if_unchanged = verb == SF_MERGE_PATCH,
                          .body = sf_parse(json, strlen(json))};
    return sf_call(rc, &request, NULL);
}

static sf_result write_twice(sf_reconcile *rc, const sf_object *thing, void *user)
{
    (void)user;
    cr_assert_eq(patch(rc, thing, SF_MERGE_PATCH, "{\"spec\":{\"l\":[2]},\"status\":{\"a\":1}}"),
                 SF_OK);
    cr_assert_eq(patch(rc, thing, SF_MERGE_PATCH, "{\"spec\":null}"), SF_ECONFLICT);
    cr_assert_eq(
        patch(rc, thing, SF_JSON_PATCH, "[{\"op\":\"add\",\"path\":\"/spec/l/0\",\"value\":1}]"),
        SF_OK);
    return sf_done();
}

Test(testing, writes_keep_versions_generations_and_the_status_apart)
{
    add(write_twice);
    cr_assert_eq(run_on(THING("")), SF_OUTCOME_DONE);
    const sf_object *thing = sf_test_get(test, "x.io/v1", "things", NULL, "t");
    cr_assert(sf_equal(sf_get(thing, "/spec/l"), sf_parse("[1,2]", 5)));
    cr_assert(sf_generation(thing) == 3 && !sf_is_set(sf_get(thing, "/status")));
    cr_assert_eq(sf_count(sf_test_changes(test)), 2);
}
