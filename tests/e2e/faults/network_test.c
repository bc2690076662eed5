/* What can go wrong between a controller and a healthy API server. */
#include "subject.h"

E2E_SUITE(network);

Test(network, a_silent_watch_is_replaced)
{
    struct subject subject = subject_start(NULL);
    fault_proxy_inject(subject.proxy, (struct fault){FAULT_SILENCE, WIDGET_WATCHES, .times = 1});
    change(subject.widget);
    EVENTUALLY(is_reconciled(subject.widget));
    REQUIRE(fault_proxy_strikes(subject.proxy) == 1);
    REQUIRE(fault_proxy_requests(subject.proxy, WIDGET_LISTS) == 1);
    subject_must_be_well(&subject);
}

Test(network, a_write_into_silence_is_made_again)
{
    struct subject subject = subject_start(NULL);
    fault_proxy_inject(subject.proxy, (struct fault){FAULT_SILENCE, "/status", .times = 1});
    change(subject.widget);
    EVENTUALLY(is_reconciled(subject.widget));
    subject_must_be_well(&subject);
}

Test(network, an_event_that_is_cut_in_half_comes_again)
{
    struct subject subject = subject_start(NULL);
    fault_proxy_inject(subject.proxy,
                       (struct fault){FAULT_CUT_MID_JSON, WIDGET_WATCHES, .times = 2});
    change(subject.widget);
    EVENTUALLY(is_reconciled(subject.widget));
    REQUIRE(fault_proxy_strikes(subject.proxy) == 2);
    REQUIRE(fault_proxy_requests(subject.proxy, WIDGET_LISTS) == 1);
    subject_must_be_well(&subject);
}

/* Each failure doubles the wait, so the requests grow with the logarithm of the time. */
static void require_few_requests(const struct subject *subject, int before, int64_t since_ms)
{
    int64_t seconds = (test_now_ms() - since_ms) / 1000;
    int requests = fault_proxy_requests(subject->proxy, ANY_WIDGETS) - before;
    if (requests > 25 + 2 * seconds)
        test_fail("%d requests in %d s", requests, (int)seconds);
}

Test(network, a_storm_of_429s_and_500s_is_waited_out)
{
    struct subject subject = subject_start(NULL);
    int before = fault_proxy_requests(subject.proxy, ANY_WIDGETS);
    int64_t start_ms = test_now_ms();
    for (int i = 0; i < 100; i++) {
        struct fault fault = {FAULT_ANSWER, ANY_WIDGETS, .times = 1, .status = i % 2 ? 429 : 500,
                              .retry_after_s = i % 4 == 1};
        fault_proxy_inject(subject.proxy, fault);
    }
    change(subject.widget);
    EVENTUALLY(fault_proxy_strikes(subject.proxy) >= 2);
    fault_proxy_inject(subject.proxy, (struct fault){FAULT_RESET, WIDGET_WATCHES, .times = 1});
    const char *second = create_widget(test_namespace(), "second", NULL, NULL);
    CONSISTENTLY(5000, !is_reconciled(subject.widget));
    require_few_requests(&subject, before, start_ms);

    fault_proxy_heal(subject.proxy);
    EVENTUALLY(is_reconciled(subject.widget) && is_reconciled(second));
    subject_must_be_well(&subject);
}

static const char *grant_account(const char *name)
{
    const char *token = service_account_token(test_namespace(), name);
    api_ok(api_post(
        textf("/apis/rbac.authorization.k8s.io/v1/namespaces/%s/rolebindings", test_namespace()),
        jsonf("{'metadata': {'name': '%s'}, 'subjects': [{'kind': 'ServiceAccount', 'name': '%s'}],"
              " 'roleRef': {'kind': 'ClusterRole', 'name': 'cluster-admin'}}",
              name, name)));
    const char *widgets = textf(WIDGETS, test_namespace());
    EVENTUALLY(api_send(&(struct http_call){.url = widgets, .token = token}).status == 200);
    return token;
}

Test(network, a_rotated_token_is_picked_up)
{
    const char *old_token = grant_account("old");
    const char *new_token = grant_account("new");
    struct subject subject = subject_start(old_token);
    api_ok(api_delete(NAMESPACES "/%s/serviceaccounts/old", test_namespace()));
    EVENTUALLY(proc_logged(subject.proc, "unauthorized"));

    change(subject.widget);
    file_write(subject.token_file, new_token);
    fault_proxy_inject(subject.proxy, (struct fault){FAULT_RESET, WIDGET_WATCHES, .times = 1});
    EVENTUALLY(is_reconciled(subject.widget));
    subject_must_be_well(&subject);
    REQUIRE(!proc_logged(subject.proc, old_token));
}

Test(network, rubbish_in_reply_to_anything_crashes_nothing)
{
    const char *const *bodies = ARGV(
        "<html>\n", "null\n", "[]\n", "{}\n", "{\"items\":[{\"metadata\":", "{\"items\":[{}]}\n",
        "{\"type\":\"ADDED\",\"object\":null}\n",
        "{\"type\":\"ERROR\",\"object\":{\"code\":1e99}}\n",
        jsonf("{'metadata':{'name':'first','uid':3},'spec':{'holderIdentity':[]},'status':7}\n"));
    struct subject subject = subject_start(NULL);
    for (; *bodies; bodies++) {
        fault_proxy_inject(subject.proxy, (struct fault){FAULT_ANSWER, .times = 2, .status = 200,
                                                         .body = *bodies});
    }
    fault_proxy_inject(subject.proxy, (struct fault){FAULT_ANSWER, .status = 200, .body = "\xff"});
    change(subject.widget);
    EVENTUALLY(fault_proxy_strikes(subject.proxy) >= 1);
    fault_proxy_inject(subject.proxy, (struct fault){FAULT_RESET, "watch=true", .times = 2});
    EVENTUALLY(fault_proxy_strikes(subject.proxy) > 20);
    fault_proxy_heal(subject.proxy);
    EVENTUALLY(is_reconciled(subject.widget));
    subject_must_be_well(&subject);
}
