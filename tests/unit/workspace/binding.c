#include "workspace/state/binding.h"

#include "base/text.h"
#include "scope.h"

TestSuite(binding, .fini = test_finish);

static const struct sf_backend BUILT_IN = {SF_BUILT_IN_BACKEND}, OWN = {"s3", "own"},
                               SHARED = {"s3", "shared", true};
static struct sf_workspace_spec spec = {.api = sf_workspace_apis,
                                        .namespace_name = "team-a",
                                        .name = "network",
                                        .state_name = "network"};
static struct sf_provider_config config;

static const char *name_in(const struct sf_backend *backend, struct sf_history history)
{
    return sf_binding_choose(test_arena(), &history, &spec, &config, backend).workspace;
}

Test(binding, a_new_name_in_a_shared_backend_has_the_namespace_and_fits_a_label)
{
    cr_assert_str_eq(name_in(&SHARED, (struct sf_history){0}), "team-a.network");
    cr_assert_str_eq(name_in(&OWN, (struct sf_history){0}), "default");
    spec.name = textf("%060d", 1);
    const char *first = name_in(&SHARED, (struct sf_history){0});
    spec.name = textf("%060d", 2);
    cr_assert_eq(strlen(first), 63);
    cr_assert_str_neq(name_in(&SHARED, (struct sf_history){0}), first);
    spec.external_name = "old";
    cr_assert_str_eq(name_in(&SHARED, (struct sf_history){0}), "old");
    cr_assert_str_eq(name_in(&BUILT_IN, (struct sf_history){0}), "old");
}

Test(binding, a_workspace_of_the_first_release_keeps_the_name_that_that_gave_it)
{
    struct sf_history released = {.binding.lineage = "l"};
    cr_assert_str_eq(name_in(&OWN, released), "default");
    config.configuration = "locals { team = \"backend\" }";
    cr_assert_str_eq(name_in(&OWN, released), "network");
    cr_assert_str_eq(name_in(&SHARED, released), "network");
    spec.external_name = "old";
    cr_assert_str_eq(name_in(&SHARED, released), "old");
    cr_assert_str_eq(name_in(&BUILT_IN, released), "default");
}

Test(binding, a_recorded_name_outlives_its_external_name)
{
    struct sf_history history = {{"s3", "shared", "old", "old", "l"}};
    cr_assert_str_eq(name_in(&SHARED, history), "old");
    cr_assert_str_eq(name_in(&BUILT_IN, history), "old");
}

/* The reason of a refusal, or else the notice. */
static const char *verdict(struct sf_binding known, struct sf_binding found)
{
    struct sf_failure failure = {0};
    const char *notice = NULL;
    sf_binding_check(test_arena(), &(struct sf_history){known, true}, &found, &spec, &notice,
                     &failure);
    return failure.reason ? failure.reason : notice ? notice : "";
}

static struct sf_binding at(const char *place, const char *lineage, int64_t serial)
{
    return (struct sf_binding){"s3", place, "default", NULL, lineage, serial};
}

Test(binding, no_change_is_passed_over_in_silence)
{
    struct sf_binding known = at("here", "l", 5);
    cr_assert_str_eq(verdict(known, known), "");
    cr_assert_str_eq(verdict(known, at("here", NULL, 0)), "StateMissing");
    cr_assert_str_eq(verdict(known, at("here", "other", 9)), "StateMissing");
    cr_assert_str_eq(verdict(known, at("there", "l", 4)), "StateOutdated");
    cr_assert(text_contains(verdict(known, at("there", "l", 5)), "the backend has changed"));
    cr_assert(text_contains(verdict(known, at("here", "l", 6)), "from serial 5 to 6"));

    spec.forget_state = "l@5";
    cr_assert(text_contains(verdict(known, at("here", "l", 4)), "carrying on"));
    cr_assert_str_eq(verdict(at("here", "l", 6), at("here", "l", 4)), "StateOutdated");
}

Test(binding, a_first_state_that_was_never_read_is_not_left_behind)
{
    struct sf_binding known = at("here", NULL, 0);
    cr_assert_str_eq(verdict(known, at("there", NULL, 0)), "");
    known.is_behind = true;
    cr_assert_str_eq(verdict(known, at("there", NULL, 0)), "StateMissing");
    cr_assert_str_eq(verdict(known, at("here", "l", 1)), "");
}
