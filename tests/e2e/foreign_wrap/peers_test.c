/* Programs in other languages (tests/peers), with slow reconciles that never rest. */
#include "turmoil.h"

E2E_SUITE(peers);

enum {
    WIDGET_COUNT = 18
};

static const char *children;

static const char *child_uids(void)
{
    const char *uids = "";
    SF_EACH (child, sf_member(api_get(CONFIGMAPS, test_namespace()).json, "items"))
        uids = textf("%s %s", uids, json_text(child.value, "/metadata/uid"));
    return uids;
}

static void populate(void)
{
    create_widgets(test_namespace(), WIDGET_COUNT, jsonf("{'sleepMs':200,'requeueAfterMs':300}"));
    EVENTUALLY(api_count(CONFIGMAPS, test_namespace()) == WIDGET_COUNT);
    children = child_uids();
}

static void expect_one_worker(const char *const *command, const char *const *flags)
{
    struct fleet *fleet = fleet_new(jsonf("{'failoverAfter':'3s'}"));
    turmoil_run(&(struct turmoil){fleet, command, flags, .begin = populate,
                                  .has_settled = fleet_has_settled});
    const char *overlap = journal_overlap(fleet);
    if (overlap)
        test_fail("%s", overlap);
    cr_assert_eq(journal_count(fleet, " blind "), 0);
    cr_assert_eq(journal_count(fleet, " finalize "), 0);
    cr_assert_str_eq(child_uids(), children);
}

Test(peers, no_two_reconciles_of_a_controller_runtime_program_overlap)
{
    const char *program = binary_path("tests/plain_peer");
    if (!file_exists(program))
        test_fail("build it first: go build -C tests/peers -o %s ./plain", program);
    /* With every worker busy, its queue would never get to the objects of the first list. */
    const char *workers = textf("--workers=%d", WIDGET_COUNT);
    expect_one_worker(ARGV(program, workers, "--namespace", test_namespace(), "--leader-elect",
                           "--leader-election-namespace", test_namespace()),
                      ARGV(textf("--controller-lease=%s/plain-peer", test_namespace())));
}

Test(peers, no_two_handlers_of_a_kopf_operator_overlap)
{
    RUN_OK("kopf", "--version");
    expect_one_worker(ARGV("env", "PYTHONDONTWRITEBYTECODE=1", "kopf", "run", "--standalone",
                           "--quiet", "--namespace", test_namespace(),
                           source_path("tests/peers/kopf_operator.py")),
                      NULL);
    const char *widgets = api_get(WIDGETS, test_namespace()).body;
    cr_assert_eq(text_count(widgets, "\"finalizers\":[\"kopf.zalando.org/"), WIDGET_COUNT);
}
