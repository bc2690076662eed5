#include "workspace/recent_runs.h"

#include "base/json.h"
#include "scope.h"

TestSuite(recent_runs, .fini = test_finish);

static const char *put(sf_doc *status, int number, const char *result)
{
    return sf_recent_runs_put(test_arena(), status,
                              &(struct sf_recent_run){textf("r%d", number), .result = result});
}

Test(recent_runs, the_oldest_makes_room_and_an_update_makes_none)
{
    sf_doc *status = sf_json_doc(test_arena());
    for (int i = 0; i < SF_MAX_RECENT_RUNS; i++)
        cr_assert_null(put(status, i, SF_RUN_SUCCEEDED));
    cr_assert_str_eq(put(status, 10, SF_RUN_RUNNING), "r0");
    cr_assert_null(put(status, 10, SF_RUN_FAILED));
    cr_assert_eq(sf_count(sf_at(sf_doc_value(status), "/runs")), SF_MAX_RECENT_RUNS);
    cr_assert(json_is(sf_doc_value(status), "/runs/0/result", SF_RUN_FAILED));
}

Test(recent_runs, retries_leave_the_last_five_applies)
{
    sf_doc *status = sf_json_doc(test_arena());
    for (int i = 0; i < 100; i++)
        put(status, i, i < 10 ? SF_RUN_SUCCEEDED : SF_RUN_FAILED);
    cr_assert(json_is(sf_doc_value(status), "/runs/4/id", "r95"));
    cr_assert(json_is(sf_doc_value(status), "/runs/5/id", "r9"));
    cr_assert(json_is(sf_doc_value(status), "/runs/9/id", "r5"));
}

Test(recent_runs, a_cancel_holds_though_the_shard_died_before_it_could_say_so)
{
    sf_doc *status = sf_json_doc(test_arena());
    put(status, 1, SF_RUN_RUNNING);
    sf_recent_runs_end_abandoned(test_arena(), status, "r0");
    put(status, 2, SF_RUN_RUNNING);
    sf_recent_runs_end_abandoned(test_arena(), status, "r2");
    cr_assert(json_is(sf_doc_value(status), "/runs/0/result", SF_RUN_CANCELLED));
    cr_assert(json_is(sf_doc_value(status), "/runs/1/result", SF_RUN_INTERRUPTED));
}
