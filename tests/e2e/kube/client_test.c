#include "session.h"

#include "base/metrics.h"
#include "base/text.h"

#include <string.h>

E2E_SUITE(client);

#define REQUEST(...) ((struct sf_kube_request){__VA_ARGS__})
#define ON_WIDGET(...) REQUEST(.resource = &widgets, .name = "a", .verb = __VA_ARGS__)

static sf_value widget_named(const char *name, const char *spec)
{
    return JSON("{'apiVersion': 'test.shardfleet.io/v1', 'kind': 'Widget',"
                " 'metadata': {'name': '%s'}, 'spec': %s}",
                name, spec);
}

Test(client, makes_every_kind_of_write_to_a_custom_resource)
{
    struct session *session = session_open(NULL);
    sf_value reply =
        session_ok(session, ON_WIDGET(SF_CREATE, .body = widget_named("a", jsonf("{'n': 1}"))));
    REQUIRE(json_is(reply, "/metadata/managedFields/0/manager", "kube-test"));

    sf_doc *update = sf_doc_from(reply);
    sf_set_int(update, "/spec/n", 2);
    reply = session_ok(session, ON_WIDGET(SF_UPDATE, .body = sf_doc_value(update)));
    sf_doc_free(update);
    REQUIRE(json_is(reply, "/spec", "{\"n\":2}"));

    reply = session_ok(session, ON_WIDGET(SF_MERGE_PATCH, .body = JSON("{'spec': {'m': 3}}")));
    REQUIRE(json_is(reply, "/spec", "{\"m\":3,\"n\":2}"));

    reply = session_ok(
        session, ON_WIDGET(SF_JSON_PATCH, .body = JSON("[{'op': 'remove', 'path': '/spec/m'}]")));
    REQUIRE(json_is(reply, "/spec", "{\"n\":2}"));

    reply = session_ok(session, ON_WIDGET(SF_APPLY, .body = widget_named("a", jsonf("{'n': 4}")),
                                          .field_manager = "another & more"));
    REQUIRE(json_is(reply, "/spec/n", "4"));
    REQUIRE_TEXT(json_text(reply, "/metadata/managedFields"), "another \\u0026 more");

    session_ok(session, ON_WIDGET(SF_MERGE_PATCH, .subresource = "status",
                                  .body = JSON("{'status': {'ok': true}, 'spec': {'n': 5}}")));
    reply = session_ok(session, ON_WIDGET(SF_GET));
    REQUIRE(json_is(reply, "/status/ok", "true") && json_is(reply, "/spec/n", "4"));

    session_ok(session, ON_WIDGET(SF_DELETE));
    REQUIRE(session_call(session, ON_WIDGET(SF_GET)).status == SF_ENOTFOUND);
}

Test(client, serves_built_in_and_cluster_scoped_resources)
{
    struct session *session = session_open(NULL);
    session_ok(session, REQUEST(SF_CREATE, &configmaps,
                                .body = JSON("{'metadata': {'name': 'a'}, 'data': {'x': '1'}}")));
    sf_value reply = session_ok(session, REQUEST(SF_STRATEGIC_PATCH, &configmaps, .name = "a",
                                                 .body = JSON("{'data': {'y': '2'}}")));
    REQUIRE(json_is(reply, "/data", "{\"x\":\"1\",\"y\":\"2\"}"));
    reply = session_ok(session, REQUEST(SF_GET, &configmaps, .name = "a", .metadata_only = true));
    REQUIRE(json_is(reply, "/metadata/name", "a") && !sf_is_set(sf_member(reply, "data")));

    const char *name = unique_name("gadget");
    api_delete_later(textf(GADGETS "/%s", name));
    session_ok(
        session,
        REQUEST(SF_APPLY, &gadgets, .namespace_name = "ignored", .name = name,
                .body = JSON("{'apiVersion': 'test.shardfleet.io/v1',"
                             " 'kind': 'Gadget', 'metadata': {'name': '%s'}, 'spec': {'n': 1}}",
                             name)));
    REQUIRE(api_field_is(textf(GADGETS "/%s", name), "/spec/n", "1"));
    REQUIRE(json_is(session_ok(session, REQUEST(.path = "/version")), "/major", "1"));
}

Test(client, keeps_values_exact)
{
    struct session *session = session_open(NULL);
    const char *spec =
        jsonf("{'big':9223372036854775807,'round':1700000000000000,'text':'a\\u0000é😀'}");
    session_ok(session, REQUEST(SF_CREATE, &widgets, .body = widget_named("a", spec)));
    REQUIRE(json_is(session_ok(session, ON_WIDGET(SF_GET)), "/spec", spec));
}

Test(client, keeps_nothing_of_a_dry_run)
{
    struct session *session = session_open(NULL);
    const char *path = create_widget(test_namespace(), "a", NULL, jsonf("{'n': 1}"));
    sf_value body = widget_named("a", jsonf("{'n': 2}"));
    REQUIRE(json_is(session_ok(session, ON_WIDGET(SF_APPLY, .body = body, .dry_run = true)),
                    "/spec/n", "2"));
    REQUIRE(session_call(session, ON_WIDGET(SF_DELETE, .dry_run = true)).status == SF_EINVAL);
    REQUIRE(api_field_is(path, "/spec/n", "1"));
}

Test(client, sends_a_given_delete_body_as_it_is)
{
    struct session *session = session_open(NULL);
    const char *path = create_widget(test_namespace(), "a", NULL, NULL);
    session_ok(session, ON_WIDGET(SF_DELETE, .body = JSON("{'propagationPolicy': 'Orphan'}")));
    REQUIRE(api_field_is(path, "/metadata/finalizers/0", "orphan"));
}

Test(client, tells_conflicts_from_invalid_writes)
{
    struct session *session = session_open(NULL);
    create_widget(test_namespace(), "a", NULL, NULL);
    const struct {
        sf_verb verb;
        sf_status status;
        const char *body;
    } cases[] = {
        {SF_JSON_PATCH, SF_ECONFLICT,
         jsonf("[{'op': 'test', 'path': '/metadata/uid', 'value': 'x'}]")},
        {SF_MERGE_PATCH, SF_ECONFLICT, jsonf("{'metadata': {'uid': 'x'}}")},
        {SF_MERGE_PATCH, SF_ECONFLICT, jsonf("{'metadata': {'resourceVersion': '1'}}")},
        {SF_APPLY, SF_ECONFLICT,
         jsonf("{'apiVersion': 'test.shardfleet.io/v1', 'kind': 'Widget',"
               " 'metadata': {'name': 'a', 'uid': 'x'}}")},
        {SF_DELETE, SF_ECONFLICT, jsonf("{'preconditions': {'uid': 'x'}}")},
        {SF_CREATE, SF_EEXISTS,
         jsonf("{'apiVersion': 'test.shardfleet.io/v1', 'kind': 'Widget',"
               " 'metadata': {'name': 'a'}}")},
        {SF_MERGE_PATCH, SF_EINVAL, jsonf("{'spec': 3}")},
        {SF_JSON_PATCH, SF_EINVAL,
         jsonf("[{'op': 'test', 'path': '/metadata/name', 'value': 'a'},"
               " {'op': 'add', 'path': '/spec', 'value': 3}]")},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct answer answer =
            session_call(session, ON_WIDGET(cases[i].verb, .body = parse_or_fail(cases[i].body)));
        if (answer.status != cases[i].status || answer.maybe_applied)
            test_fail("%s gave %d: %s", cases[i].body, answer.status, answer.message);
    }
}

Test(client, never_lets_a_name_reach_another_url)
{
    struct session *session = session_open(NULL);
    const char *path = create_widget(test_namespace(), "a", NULL, NULL);
    const char *const *names = ARGV("", ".", "..", "b/../a", "a/status", "%61", "a?x=1", "a#x");
    for (; *names; names++) {
        sf_status status =
            session_call(session, REQUEST(SF_DELETE, &widgets, .name = *names)).status;
        REQUIRE(status == (strpbrk(*names, "?#") ? SF_ENOTFOUND : SF_EINVAL));
    }
    REQUIRE(session_call(session, REQUEST(SF_DELETE, &widgets)).status == SF_EINVAL);
    REQUIRE(api_get("%s", path).status == 200);
}

struct listing {
    struct answer answer;
    const char *names;
};

static void note_item(void *user, const sf_object *item)
{
    struct listing *listing = user;
    REQUIRE(json_is(sf_get(item, ""), "/kind", "ConfigMap"));
    listing->names =
        textf("%s%s%s", listing->names, sf_name(item), json_text(sf_get(item, ""), "/data/x"));
}

static const char *list_names(struct session *session, struct sf_kube_request request)
{
    struct listing listing = {.names = ""};
    request.resource = &configmaps;
    request.namespace_name = test_namespace();
    request.done = keep_answer;
    request.user = &listing;
    sf_kube_list(session->kube, &request, note_item);
    RUN_UNTIL(session, listing.answer.done);
    REQUIRE(listing.answer.status == SF_OK);
    REQUIRE(sf_version_of(sf_at(listing.answer.body, "/metadata/resourceVersion")));
    return listing.names;
}

static void create_a_to_e(void)
{
    for (const char *name = "abcde"; *name; name++)
        api_ok(api_post(textf(CONFIGMAPS, test_namespace()),
                        jsonf("{'metadata': {'name': '%c', 'labels': {'example.com/k': '%c'}},"
                              " 'data': {'x': '+'}}",
                              *name, *name)));
}

Test(client, lists_by_page_and_by_selector)
{
    struct fault_proxy *proxy = fault_proxy_start();
    struct session *session = session_open(fault_proxy_kubeconfig(proxy));
    create_a_to_e();
    REQUIRE(sf_same(list_names(session, REQUEST(.limit = 2)), "a+b+c+d+e+"));
    REQUIRE(fault_proxy_requests(proxy, "limit=2") == 3);
    REQUIRE(sf_same(list_names(session, REQUEST(.limit = -1, .metadata_only = true)), "abcde"));
    REQUIRE(sf_same(
        list_names(session, REQUEST(.label_selector = "example.com/k in (b, e),!z", .limit = 1)),
        "b+e+"));
    REQUIRE(sf_same(list_names(session, REQUEST(.field_selector = "metadata.name=c")), "c+"));
    REQUIRE(sf_same(list_names(session, REQUEST(.label_selector = "none")), ""));
    REQUIRE(fault_proxy_requests(proxy, "resourceVersion=") == 0);
    REQUIRE(fault_proxy_connections(proxy) == 1);
}

Test(client, sifts_a_list_itself_from_the_page_that_the_server_takes_too_long_over)
{
    struct fault_proxy *proxy = fault_proxy_start();
    struct session *session = session_open(fault_proxy_kubeconfig(proxy));
    create_a_to_e();
    struct sf_kube_request list = {.label_selector = "example.com/k in (b,e)", .limit = 1};
    fault_proxy_inject(proxy, (struct fault){FAULT_ANSWER, "e%29&continue=", .status = 504});
    REQUIRE(sf_same(list_names(session, list), "b+e+"));
    REQUIRE(fault_proxy_requests(proxy, "configmaps?continue=") == 3); /* c, d and e */

    fault_proxy_heal(proxy);
    fault_proxy_inject(proxy, (struct fault){FAULT_SILENCE, "labelSelector="});
    list.timeout_ms = 2000;
    REQUIRE(sf_same(list_names(session, list), "b+e+"));
}

struct discovered {
    bool done;
    const struct sf_resource *resource;
    struct sf_error err;
};

static void keep_discovered(void *user, const struct sf_resource *resource,
                            const struct sf_error *err)
{
    *(struct discovered *)user = (struct discovered){true, resource, *err};
}

static struct discovered *discover(struct session *session, const char *api_version,
                                   const char *group, const char *plural)
{
    struct discovered *found = test_alloc(sizeof *found);
    sf_kube_discover(session->kube,
                     &(struct sf_discovery){api_version, group, plural, keep_discovered, found});
    RUN_UNTIL(session, found->done);
    return found;
}

Test(client, discovers_resources)
{
    struct session *session = session_open(NULL);
    const struct sf_resource *found = discover(session, "apps/v1", NULL, "deployments")->resource;
    REQUIRE(sf_same(found->kind, "Deployment") && found->namespaced && found->has_status);
    REQUIRE(discover(session, NULL, "apps", "deployments")->resource == found);
    found = discover(session, NULL, "", "configmaps")->resource;
    REQUIRE(sf_same(found->api_version, "v1") && !found->has_status);
    found = discover(session, NULL, "test.shardfleet.io", "gadgets")->resource;
    REQUIRE(sf_same(found->api_version, "test.shardfleet.io/v1") && !found->namespaced);
    found = discover(session, NULL, "autoscaling", "horizontalpodautoscalers")->resource;
    REQUIRE(sf_same(found->api_version, "autoscaling/v2"));

    REQUIRE_TEXT(discover(session, "no.example/v1", NULL, "things")->err.message,
                 "install its CRD");
    REQUIRE_TEXT(discover(session, "v1", NULL, "ConfigMap")->err.message, "its plural, configmaps");
    REQUIRE(discover(session, NULL, "no.example", "things")->err.code == SF_ENOTINSTALLED);
    REQUIRE(discover(session, "../api/v1", NULL, "pods")->err.code == SF_ENOTINSTALLED);
}

Test(client, names_the_cause_and_the_remedy)
{
    struct session *session = session_open(service_account_kubeconfig(test_namespace(), "nobody"));
    struct answer answer = session_call(
        session, ON_WIDGET(SF_MERGE_PATCH, .subresource = "status", .body = JSON("{}")));
    REQUIRE(answer.status == SF_EFORBIDDEN);
    REQUIRE_TEXT(answer.message, textf("grant patch on widgets.test.shardfleet.io/status in "
                                       "namespace %s to \"system:serviceaccount:%s:nobody\"",
                                       test_namespace(), test_namespace()));

    answer = session_call(session_open(kubeconfig_for(NULL, "wrong", NULL)), ON_WIDGET(SF_GET));
    REQUIRE(answer.status == SF_EUNAUTHORIZED);
    REQUIRE_TEXT(answer.message, "renew the credentials");

    const struct sf_resource things = {"no.example/v1", "no.example", "things", "Thing", true};
    answer = session_call(session_open(NULL), REQUEST(SF_GET, &things));
    REQUIRE(answer.status == SF_ENOTINSTALLED);
    REQUIRE_TEXT(answer.message, "install its CRD");

    const char *nowhere = textf("https://127.0.0.1:%d", free_port());
    answer = session_call(session_open(kubeconfig_for(nowhere, NULL, NULL)), ON_WIDGET(SF_DELETE));
    REQUIRE(answer.status == SF_EUNREACHABLE && !answer.maybe_applied);
    REQUIRE_TEXT(answer.message, textf("cannot reach %s", nowhere));
}

Test(client, waits_as_long_as_the_server_asks_and_counts_each_try)
{
    struct fault_proxy *proxy = fault_proxy_start();
    struct session *session = session_open(fault_proxy_kubeconfig(proxy));
    fault_proxy_inject(proxy,
                       (struct fault){FAULT_ANSWER, .times = 1, .status = 429, .retry_after_s = 2});
    int64_t start_ms = test_now_ms();
    session_ok(session, REQUEST(SF_CREATE, &widgets, .body = widget_named("a", "{}")));
    REQUIRE(test_now_ms() - start_ms >= 2000);

    struct sf_buf metrics = {0};
    sf_metrics_render(&metrics);
    const char *text = test_keep(sf_buf_take(&metrics));
    REQUIRE(metric_in(text, "rest_client_requests_total{code=\"429\",method=\"POST\"}") == 1);
    REQUIRE(metric_in(text, textf("rest_client_requests_total{code=\"201\",host=\"127.0.0.1:%d\"}",
                                  fault_proxy_port(proxy))) == 1);
}

Test(client, repeats_a_read_whose_reply_was_lost_but_not_a_write)
{
    struct fault_proxy *proxy = fault_proxy_start();
    struct session *session = session_open(fault_proxy_kubeconfig(proxy));
    const char *path = create_widget(test_namespace(), "a", NULL, jsonf("{'list': []}"));
    fault_proxy_inject(proxy, (struct fault){FAULT_LOSE_REPLY, .times = 2});
    session_ok(session, ON_WIDGET(SF_GET));

    fault_proxy_inject(proxy, (struct fault){FAULT_LOSE_REPLY, .times = 1});
    sf_value append = JSON("[{'op': 'add', 'path': '/spec/list/-', 'value': 1}]");
    struct answer answer = session_call(session, ON_WIDGET(SF_JSON_PATCH, .body = append));
    REQUIRE(answer.status == SF_EUNREACHABLE && answer.maybe_applied);
    REQUIRE(api_field_is(path, "/spec/list", "[1]"));
}

Test(client, writes_once_after_the_server_has_closed_its_idle_connections)
{
    struct fault_proxy *proxy = fault_proxy_start();
    struct session *session = session_open(fault_proxy_kubeconfig(proxy));
    const char *path = create_widget(test_namespace(), "a", NULL, jsonf("{'list': []}"));
    struct answer reads[3] = {0};
    for (size_t i = 0; i < 3; i++)
        sf_kube_send(session->kube,
                     &REQUEST(.path = "/version", .done = keep_answer, .user = &reads[i]));
    RUN_UNTIL(session, reads[0].done && reads[1].done && reads[2].done);
    fault_proxy_hang_up(proxy);

    sf_value append = JSON("[{'op': 'add', 'path': '/spec/list/-', 'value': 1}]");
    session_ok(session, ON_WIDGET(SF_JSON_PATCH, .body = append, .no_retry = true));
    REQUIRE(api_field_is(path, "/spec/list", "[1]"));
}

Test(client, knows_whether_a_write_under_way_may_land)
{
    struct fault_proxy *proxy = fault_proxy_start();
    struct session *session = session_open(fault_proxy_kubeconfig(proxy));
    fault_proxy_inject(proxy, (struct fault){FAULT_HOLD});
    struct sf_kube_request write = ON_WIDGET(SF_MERGE_PATCH, .namespace_name = test_namespace(),
                                             .body = JSON("{}"), .done = keep_answer);
    struct sf_kube_call *real = sf_kube_send(session->kube, &write);
    write.dry_run = true;
    struct sf_kube_call *rehearsal = sf_kube_send(session->kube, &write);
    REQUIRE(!sf_kube_call_maybe_applied(real));
    RUN_UNTIL(session, fault_proxy_requests(proxy, "PATCH") == 2);
    REQUIRE(sf_kube_call_maybe_applied(real) && !sf_kube_call_maybe_applied(rehearsal));
}

Test(client, retries_a_silent_read_on_a_new_connection)
{
    struct fault_proxy *proxy = fault_proxy_start();
    struct session *session = session_open(fault_proxy_kubeconfig(proxy));
    fault_proxy_inject(proxy, (struct fault){FAULT_SILENCE, .times = 1});
    session_ok(session, REQUEST(.path = "/version", .timeout_ms = 4000));
    REQUIRE(fault_proxy_connections(proxy) == 2);
}

static bool rewrite_body(void *user, struct sf_buf *body)
{
    (void)user;
    sf_buf_truncate(body, 0);
    sf_buf_add_text(body, "{\"spec\":{\"n\":2}}");
    return true;
}

static bool refuse(void *user)
{
    (void)user;
    return false;
}

Test(client, lets_the_caller_rewrite_or_stop_a_write_at_the_last_moment)
{
    struct session *session = session_open(NULL);
    const char *path = create_widget(test_namespace(), "a", NULL, NULL);
    session_ok(session, ON_WIDGET(SF_MERGE_PATCH, .before_send = rewrite_body));
    struct answer answer = session_call(session, ON_WIDGET(SF_DELETE, .may_send = refuse));
    REQUIRE(answer.status == SF_ECANCELLED && !answer.maybe_applied);
    REQUIRE(api_field_is(path, "/spec/n", "2"));
}

static void count_success(void *user, const struct sf_kube_reply *reply)
{
    REQUIRE(reply->status == SF_OK);
    ++*(int *)user;
}

Test(client, queues_calls_on_few_connections_without_delaying_other_lanes)
{
    struct fault_proxy *proxy = fault_proxy_start();
    struct session *session = session_open(fault_proxy_kubeconfig(proxy));
    fault_proxy_inject(proxy, (struct fault){FAULT_HOLD, .match = "/livez/ping"});
    int done = 0;
    struct sf_kube_call *last = NULL;
    for (int i = 0; i < 1001; i++)
        last = sf_kube_send(session->kube, &REQUEST(.path = "/livez/ping", .timeout_ms = 300000,
                                                    .lane = SF_LANE_BACKGROUND,
                                                    .done = count_success, .user = &done));
    RUN_UNTIL(session, fault_proxy_requests(proxy, "/livez/ping") == 8);
    session_ok(session, REQUEST(.path = "/version", .lane = SF_LANE_EXEMPT));
    session_ok(session, REQUEST(.path = "/version", .lane = SF_LANE_URGENT));
    REQUIRE(done == 0 && !sf_kube_call_in_flight(last));
    sf_kube_cancel(last);

    fault_proxy_heal(proxy);
    RUN_UNTIL(session, done == 1000);
    REQUIRE(fault_proxy_requests(proxy, "/livez/ping") == 1000);
    REQUIRE(fault_proxy_connections(proxy) == 9);
}

static void free_client(void *user, const struct sf_kube_reply *reply)
{
    (void)reply;
    struct session *session = user;
    REQUIRE(session->kube);
    sf_kube_free(session->kube);
    session->kube = NULL;
}

Test(client, can_be_freed_from_a_callback_with_calls_under_way)
{
    const struct sf_resource *first_resources[] = {&sf_namespaces, &widgets /* refused unsent */};
    for (size_t i = 0; i < 2; i++) {
        struct session *session = session_open(NULL);
        struct sf_kube_request request = {SF_GET, first_resources[i], .name = "default",
                                          .done = free_client, .user = session};
        sf_kube_send(session->kube, &request);
        sf_kube_send(session->kube, &request);
        request.resource = &sf_namespaces;
        sf_kube_list(session->kube, &request, NULL);
        RUN_UNTIL(session, !session->kube);
        session_turn(session);
    }
}
