#include "session.h"

#include "base/json.h"
#include "base/metrics.h"
#include "kube/elector.h"

E2E_SUITE(elector);

/* A Lease that does not expire within a test, so whatever happens is not down to a timer. */
static const struct sf_lease_timing patient = {3600000, 600000, 300000};
static const struct sf_lease_timing renewing = {3600000, 600000, 100};
static const struct sf_lease_timing brief = {2500, 2000, 200};

static struct session *session; /* its loop is every candidate's main loop */

struct candidate {
    struct sf_elections *elections;
    struct sf_elector *elector;
    const char *identity;
    int wins;
    int64_t won_ms;
    const char *lost;
    const char *failure;
    bool released;
};

static void on_won(void *user)
{
    struct candidate *candidate = user;
    candidate->wins++;
    candidate->won_ms = sf_now_ms();
}

static void on_lost(void *user, const char *why)
{
    ((struct candidate *)user)->lost = textf("%s", why);
}

static void on_failed(void *user, const struct sf_error *err)
{
    ((struct candidate *)user)->failure = textf("%s", err->message);
}

static void on_released(void *user)
{
    ((struct candidate *)user)->released = true;
}

static void withdraw(void *user)
{
    struct candidate *candidate = user;
    sf_elector_free(candidate->elector);
    sf_elections_free(candidate->elections);
}

/* `proxy` may be NULL. */
static struct candidate *stand(struct fault_proxy *proxy, struct sf_elector_options options)
{
    if (!session)
        session = session_open(NULL);
    struct session *own = proxy ? session_open(fault_proxy_kubeconfig(proxy)) : session;
    struct candidate *candidate = test_alloc(sizeof *candidate);
    candidate->elections = sf_elections_start(session->loop, own->cluster, "elector-test");
    candidate->identity = sf_elections_identity(candidate->elections);
    if (!options.namespace_name)
        options.namespace_name = test_namespace();
    options.name = "seat";
    options.won = on_won;
    options.lost = on_lost;
    options.failed = on_failed;
    options.user = candidate;
    candidate->elector = sf_elector_start(candidate->elections, &options);
    test_defer(withdraw, candidate);
    return candidate;
}

static struct candidate *lead(struct fault_proxy *proxy, struct sf_lease_timing timing)
{
    struct candidate *leader = stand(proxy, (struct sf_elector_options){.timing = timing});
    RUN_UNTIL(session, leader->wins > 0);
    return leader;
}

static const char *lease(void)
{
    return textf(LEASES "/seat", test_namespace());
}

static sf_value plant_lease(const char *holder, int seconds, const char *renew_time)
{
    return api_ok(api_post(textf(LEASES, test_namespace()),
                           jsonf("{'metadata': {'name': 'seat', 'labels': {'theirs': 'kept'}},"
                                 " 'spec': {'holderIdentity': '%s', 'leaseDurationSeconds': %d,"
                                 " 'renewTime': '%sT00:00:00.000000Z'}}",
                                 holder, seconds, renew_time)));
}

static double master_status(void)
{
    struct sf_buf text = {0};
    sf_metrics_render(&text);
    return metric_in(test_keep(sf_buf_take(&text)), "leader_election_master_status{name=\"seat\"}");
}

Test(elector, renews_while_the_main_loop_is_stuck_and_keeps_the_acquire_time)
{
    struct candidate *leader = lead(NULL, renewing);
    REQUIRE(master_status() == 1 &&
            api_field_is(lease(), "/spec/holderIdentity", leader->identity));
    const char *acquired = api_field(lease(), "/spec/acquireTime");
    const char *renewed = api_field(lease(), "/spec/renewTime");
    EVENTUALLY(!api_field_is(lease(), "/spec/renewTime", renewed));
    REQUIRE(acquired[0] && api_field_is(lease(), "/spec/acquireTime", acquired));
    REQUIRE(api_field_is(lease(), "/spec/leaseTransitions", "0"));
}

Test(elector, a_standby_takes_a_released_lease_without_waiting)
{
    struct candidate *leader = lead(NULL, patient);
    struct candidate *standby = stand(NULL, (struct sf_elector_options){.timing = patient});
    CONSISTENTLY(500, session_turn(session) && !sf_elector_in_term(standby->elector));

    sf_elector_release(leader->elector, on_released, leader);
    REQUIRE(!sf_elector_in_term(leader->elector));
    RUN_UNTIL(session, leader->released && standby->wins == 1);
    REQUIRE(api_field_is(lease(), "/spec/leaseTransitions", "1") && !leader->lost);
}

Test(elector, goes_by_its_own_clock_and_keeps_labels_that_are_not_its_own)
{
    plant_lease("gone", 1, "2099-01-01");
    int64_t start_ms = sf_now_ms();
    struct candidate *heir =
        stand(NULL, (struct sf_elector_options){.timing = brief, .labels = JSON("{'a/b': 'c'}")});
    RUN_UNTIL(session, heir->wins > 0);
    REQUIRE(heir->won_ms >= start_ms + 1000);
    REQUIRE(api_field_is(lease(), "/metadata/labels", jsonf("{'a/b':'c','theirs':'kept'}")));
    REQUIRE(api_field_is(lease(), "/spec/leaseDurationSeconds", "3"));
}

Test(elector, an_old_renew_time_does_not_free_a_lease)
{
    plant_lease("other", 3600, "2001-01-01");
    struct candidate *standby = stand(NULL, (struct sf_elector_options){.timing = brief});
    CONSISTENTLY(1000, session_turn(session) && standby->wins == 0);
    sf_elector_release_and_delete(standby->elector, on_released, standby);
    RUN_UNTIL(session, standby->released);
    REQUIRE(api_field_is(lease(), "/spec/holderIdentity", "other") && master_status() == 0);
}

Test(elector, loses_before_the_standby_wins_when_the_network_goes_silent)
{
    struct fault_proxy *proxy = fault_proxy_start();
    struct candidate *leader = lead(proxy, brief);
    fault_proxy_inject(proxy, (struct fault){FAULT_SILENCE});
    struct candidate *standby = stand(NULL, (struct sf_elector_options){.timing = patient});

    RUN_UNTIL(session, standby->wins > 0 && leader->lost);
    REQUIRE_TEXT(leader->lost, "renew deadline");
    REQUIRE(!sf_elector_in_term(leader->elector));
    REQUIRE(standby->won_ms >= sf_elector_expiry_ms(leader->elector));

    fault_proxy_heal(proxy);
    sf_elector_resume(leader->elector);
    sf_elector_release(standby->elector, on_released, standby);
    RUN_UNTIL(session, leader->wins == 2);
}

Test(elector, lost_replies_cost_no_term_even_with_no_watch)
{
    struct fault_proxy *proxy = fault_proxy_start();
    fault_proxy_inject(proxy, (struct fault){FAULT_RESET, .match = "watch="});
    fault_proxy_inject(proxy, (struct fault){FAULT_LOSE_REPLY, .match = "POST", .times = 1});
    struct candidate *leader = lead(proxy, renewing);

    int renewals = fault_proxy_requests(proxy, "PUT");
    fault_proxy_inject(proxy, (struct fault){FAULT_LOSE_REPLY, .match = "PUT", .times = 3});
    RUN_UNTIL(session, fault_proxy_requests(proxy, "PUT") > renewals + 8);
    int64_t expiry_ms = sf_elector_expiry_ms(leader->elector);
    RUN_UNTIL(session, sf_elector_expiry_ms(leader->elector) > expiry_ms);
    REQUIRE(leader->failure && !leader->lost && leader->wins == 1);
}

Test(elector, a_renewal_does_not_bring_a_deleted_lease_back)
{
    struct fault_proxy *proxy = fault_proxy_start();
    fault_proxy_inject(proxy, (struct fault){FAULT_SILENCE, .match = "fieldSelector"});
    struct candidate *leader = lead(proxy, renewing);
    api_ok(api_delete("%s", lease()));
    RUN_UNTIL(session, leader->lost);
    REQUIRE_TEXT(leader->lost, "deleted");

    sf_elector_resume(leader->elector); /* the deletion counts as a renewal, for an hour */
    CONSISTENTLY(500, session_turn(session) && api_get("%s", lease()).status == 404);
}

Test(elector, stops_as_soon_as_it_sees_its_lease_taken)
{
    struct candidate *leader = lead(NULL, patient);
    api_ok(api_merge_patch(lease(), jsonf("{'spec': {'holderIdentity': 'usurper'}}")));
    RUN_UNTIL(session, leader->lost);
    REQUIRE_TEXT(leader->lost, "taken");
    REQUIRE(master_status() == 0);
}

Test(elector, takes_over_a_lease_that_its_caller_saw_expire_and_deletes_it)
{
    const sf_object *planted = sf_object_new(plant_lease("dead", 3600, "2001-01-01"), NULL, NULL);
    struct sf_lease_record record = sf_lease_record_of(planted);
    sf_object_unref(planted);
    struct sf_lease_observer seen = {0};
    sf_lease_observe(&seen, &record, sf_now_ms() - record.duration_ms);

    struct candidate *heir = stand(
        NULL, (struct sf_elector_options){.timing = patient, .seen = &seen, .holder_prefix = "x_"});
    RUN_UNTIL(session, heir->wins > 0);
    REQUIRE(api_field_is(lease(), "/spec/holderIdentity", textf("x_%s", heir->identity)));
    sf_elector_release_and_delete(heir->elector, on_released, heir);
    RUN_UNTIL(session, heir->released);
    REQUIRE(api_get("%s", lease()).status == 404);
}

Test(elector, reports_a_namespace_that_does_not_exist)
{
    struct candidate *lonely =
        stand(NULL, (struct sf_elector_options){.namespace_name = "nowhere", .timing = brief});
    RUN_UNTIL(session, lonely->failure && text_contains(lonely->failure, "not found"));
    REQUIRE_TEXT(lonely->failure, "nowhere");
}
