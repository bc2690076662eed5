#include "fixture.h"
#include "support/fault_proxy.h"

#include <string.h>

E2E_SUITE(reading);

static const char *widgets(void)
{
    return textf(WIDGETS, test_namespace());
}

static void create_three_widgets(void)
{
    create_widget(test_namespace(), "ours", jsonf("{'shard': 'a', 'size': 'big'}"), NULL);
    create_widget(test_namespace(), "theirs", jsonf("{'shard': 'b', 'size': 'big'}"), NULL);
    create_widget(test_namespace(), "unplaced", NULL, NULL);
}

static const char *names_in(struct reply reply)
{
    const char *names = "";
    SF_EACH (item, sf_at(api_ok(reply), "/items"))
        names = textf("%s%s ", names, json_text(item.value, "/metadata/name"));
    return names;
}

Test(reading, a_list_has_only_the_shards_objects_however_it_is_spelled)
{
    struct fixture *proxy = proxy_start((struct setup){0});
    create_three_widgets();
    const char *const endings[] = {"",
                                   "/",
                                   "?limit=500&resourceVersion=0",
                                   "?labelSelector=",
                                   "?labelSelector=+",
                                   "?labelSelector=size%3Dbig",
                                   "?label%53elector=size&labelSelector=",
                                   "?labelSelector=shard+in+(a,b)",
                                   "?watch=false"};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        cr_assert_str_eq(names_in(proxy_get(proxy, textf("%s%s", widgets(), endings[i]))), "ours ",
                         "with %s", endings[i]);
    cr_assert_str_eq(
        names_in(proxy_get(proxy, text_replace(widgets(), "/widgets", "%2F%77idgets"))), "ours ");
    cr_assert_str_eq(names_in(proxy_get(proxy, textf("%s?labelSelector=shard%%3Db", widgets()))),
                     "");
}

Test(reading, a_get_and_every_other_resource_are_not_filtered)
{
    struct fixture *proxy = proxy_start((struct setup){0});
    create_three_widgets();
    const char *theirs = textf("%s/theirs", widgets());
    cr_assert_str_eq(proxy_get(proxy, theirs).body, api_get("%s", theirs).body);
    REQUIRE_STATUS(proxy_get(proxy, textf("%s/none", widgets())), 404, "not found");

    const char *secrets = textf(SECRETS, test_namespace());
    api_ok(proxy_post(proxy, secrets, jsonf("{'metadata': {'name': 'plain'}}")));
    struct reply list = proxy_get(proxy, secrets);
    cr_assert_str_eq(names_in(list), "plain ");
    REQUIRE(json_is(list.json, "/items/0/metadata/labels", ""));
    REQUIRE(text_contains(list.headers, "Audit-Id: "));
    const char *schema = "/openapi/v3/api/v1";
    REQUIRE(strcmp(proxy_get(proxy, schema).body, api_get("%s", schema).body) == 0);
}

Test(reading, a_hidden_object_is_not_listed)
{
    struct fixture *proxy = proxy_start((struct setup){.hidden = "size!=big"});
    create_three_widgets();
    create_widget(test_namespace(), "small", jsonf("{'shard': 'a'}"), NULL);
    cr_assert_str_eq(names_in(proxy_get(proxy, widgets())), "small ");
}

static const char *watch_path(void)
{
    return textf("%s?watch=true&resourceVersion=%s", widgets(),
                 api_field(widgets(), "/metadata/resourceVersion"));
}

static void require_only_our_events(struct wire *watch)
{
    create_three_widgets();
    create_widget(test_namespace(), "last", jsonf("{'shard': 'a'}"), NULL);
    EVENTUALLY(text_contains(wire_read(watch), "\"name\":\"last\""));
    REQUIRE(text_contains(watch->heard, "\"name\":\"ours\""));
    cr_assert_eq(text_count(watch->heard, "\"ADDED\""), 2);
}

Test(reading, a_watch_gets_its_head_and_each_event_at_once)
{
    struct fixture *proxy = proxy_start((struct setup){0});
    struct wire *watch = wire_open(proxy, "GET", watch_path(), "");
    EVENTUALLY(text_contains(wire_read(watch), "HTTP/1.1 200"));
    require_only_our_events(watch);
    proxy_close(proxy);
    EVENTUALLY(wire_is_closed(watch));
}

Test(reading, the_old_form_of_a_watch_is_filtered)
{
    struct fixture *proxy = proxy_start((struct setup){0});
    require_only_our_events(
        wire_open(proxy, "GET", text_replace(watch_path(), "/v1/", "/v1/watch/"), ""));
}

Test(reading, a_watch_over_websocket_is_filtered_and_carried_both_ways)
{
    struct fixture *proxy = proxy_start((struct setup){0});
    struct wire *watch = wire_open(proxy, "GET", watch_path(),
                                   "Connection: Upgrade\r\nUpgrade: websocket\r\n"
                                   "Origin: https://proxy\r\nSec-WebSocket-Version: 13\r\n"
                                   "Sec-WebSocket-Key: MDEyMzQ1Njc4OWFiY2RlZg==\r\n");
    EVENTUALLY(text_contains(wire_read(watch), "HTTP/1.1 101"));
    REQUIRE(text_contains(watch->heard, "Sec-WebSocket-Accept: "));
    require_only_our_events(watch);
    static const char ping[] = "\x89\x85\0\0\0\0hello";
    wire_send(watch, ping, sizeof ping - 1);
    EVENTUALLY(text_contains(wire_read(watch), "\x8a\x05hello"));
    static const char farewell[] = "\x88\x80\0\0\0\0";
    wire_send(watch, farewell, sizeof farewell - 1);
    EVENTUALLY(wire_is_closed(watch));
}

Test(reading, an_upgrade_that_the_server_declines_gets_its_answer)
{
    struct fixture *proxy = proxy_start((struct setup){0});
    const char *upgrade = "Connection: Upgrade\r\nUpgrade: SPDY/3.1\r\n";
    const char *exec = textf(NAMESPACES "/%s/pods/none/exec?command=true", test_namespace());
    struct wire *refused = wire_open(proxy, "POST", exec, upgrade);
    EVENTUALLY(text_contains(wire_read(refused), "\"code\":404"));
    struct wire *ignored = wire_open(proxy, "GET", "/version", upgrade);
    EVENTUALLY(text_contains(wire_read(ignored), "gitVersion"));
}

Test(reading, a_watch_that_breaks_is_not_passed_off_as_ended)
{
    struct fault_proxy *network = fault_proxy_start();
    struct fixture *proxy = proxy_start((struct setup){fault_proxy_kubeconfig(network)});
    struct wire *watch = wire_open(proxy, "GET", watch_path(), "");
    EVENTUALLY(text_contains(wire_read(watch), "HTTP/1.1 200"));
    fault_proxy_inject(network, (struct fault){FAULT_RESET, .match = "watch=true"});
    EVENTUALLY(wire_is_closed(watch));
    REQUIRE(!text_contains(watch->heard, "\r\n0\r\n\r\n"));
}

Test(reading, a_list_that_would_take_any_version_gets_the_newest)
{
    struct fault_proxy *network = fault_proxy_start();
    struct fixture *proxy = proxy_start((struct setup){fault_proxy_kubeconfig(network)});
    api_ok(proxy_get(proxy,
                     textf("%s?resourceVersion=0&resourceVersionMatch=NotOlderThan", widgets())));
    cr_assert_eq(fault_proxy_requests(network, "/widgets?labelSelector=shard%3Da "), 1);
}

Test(reading, a_collection_delete_spares_other_shards)
{
    struct fixture *proxy = proxy_start((struct setup){0});
    create_three_widgets();
    api_ok(proxy_send(proxy, (struct http_call){widgets(), "DELETE"}));
    cr_assert_str_eq(names_in(api_get("%s", widgets())), "theirs unplaced ");
}

Test(reading, with_no_kinds_named_all_are_sharded_but_the_common_ones)
{
    struct fixture *proxy =
        proxy_start((struct setup){.has_no_ring = true, .shards_everything = true});
    create_three_widgets();
    cr_assert_str_eq(names_in(proxy_get(proxy, widgets())), "ours ");
    REQUIRE(text_contains(names_in(proxy_get(proxy, NAMESPACES)), test_namespace()));
}

Test(reading, what_cannot_be_understood_is_refused_with_a_status)
{
    struct fixture *proxy = proxy_start((struct setup){0});
    REQUIRE_STATUS(proxy_get(proxy, text_replace(widgets(), "/widgets", "//widgets")), 400,
                   "empty");
    REQUIRE_STATUS(proxy_get(proxy, textf("%s/x/%%2e%%2e", widgets())), 400, "\"..\"");
    REQUIRE_STATUS(proxy_get(proxy, textf("%s%%00", widgets())), 400, "escape");
    REQUIRE_STATUS(proxy_get(proxy, textf("%s?labelSelector=a;b", widgets())), 400, "query");
    REQUIRE_STATUS(proxy_send(proxy, (struct http_call){widgets(), "LIST"}), 400, "method LIST");
    char *huge = memset(test_alloc((4 << 20) + 2), ' ', (4 << 20) + 1);
    REQUIRE_STATUS(proxy_post(proxy, widgets(), huge), 413, "4 MiB");
}

Test(reading, only_the_running_command_is_served)
{
    struct fixture *proxy = proxy_start((struct setup){0});
    const char *first_token = proxy->token;
    api_ok(proxy_get(proxy, "/version"));
    REQUIRE_STATUS(http_send(&(struct http_call){.url = textf("%s/version", proxy->url),
                                                 .ca_file = proxy->ca_file}),
                   401, "only the wrapped command");
    REQUIRE(text_contains(proxy->url, "https://127.0.0.1:"));
    REQUIRE(!text_contains(file_read(proxy->kubeconfig), cluster_admin_token()));
    proxy_close(proxy);
    REQUIRE_STATUS(proxy_get(proxy, "/version"), 429, "not running");
    proxy_open(proxy);
    api_ok(proxy_get(proxy, "/version"));
    REQUIRE_STATUS(proxy_send(proxy, (struct http_call){"/version", .token = first_token}), 401,
                   "");
}

Test(reading, requests_go_under_the_pods_credentials_even_once_they_rotate)
{
    const char *token = temp_file("token", service_account_token(test_namespace(), "first"));
    const char *kubeconfig = temp_file(
        "kubeconfig",
        jsonf("{'current-context': 'c', 'contexts': [{'name': 'c', 'context': {'cluster': 'c', "
              "'user': 'u'}}], 'users': [{'name': 'u', 'user': {'tokenFile': '%s'}}], 'clusters': "
              "[{'name': 'c', 'cluster': {'server': '%s', 'certificate-authority': '%s'}}]}",
              token, cluster_url(), cluster_file("ca.crt")));
    const char *second = service_account_token(test_namespace(), "second");
    struct fixture *proxy = proxy_start((struct setup){kubeconfig});
    REQUIRE_STATUS(proxy_get(proxy, widgets()), 403, ":first\" cannot list");
    file_write(token, second);
    api_ok(api_delete(NAMESPACES "/%s/serviceaccounts/first", test_namespace()));
    for (struct test_wait wait = test_wait_begin(90000);; REQUIRE(test_wait_more(&wait))) {
        struct reply reply = proxy_get(proxy, widgets());
        REQUIRE_STATUS(reply, 403, "cannot list");
        if (text_contains(reply.body, ":second"))
            break;
    }
}

Test(reading, the_budget_holds_requests_but_not_watches_or_leases)
{
    struct fixture *proxy = proxy_start((struct setup){.qps = 0.001});
    api_ok(proxy_get(proxy, widgets()));
    struct wire *held = wire_open(proxy, "GET", widgets(), "");
    struct wire *watch = wire_open(proxy, "GET", watch_path(), "");
    EVENTUALLY(text_contains(wire_read(watch), "HTTP/1.1 200"));
    api_ok(proxy_get(proxy, textf(LEASES, test_namespace())));
    CONSISTENTLY(300, !*wire_read(held));
}
