#include "session.h"

#include "base/alloc.h"
#include "base/metrics.h"
#include "base/text.h"

#include <string.h>

E2E_SUITE(informer);

#define WATCHES "watch=true"
#define AUDITS "limit=2000"
#define LISTS "limit=500"

struct observer {
    struct session *session;
    struct fault_proxy *proxy;
    struct sf_informer *informer;
    const char *changes; /* as in "+a ~a -a " */
    int syncs;
    int failures;
    int confirmations;
};

static void on_changed(void *user, const struct sf_change *change)
{
    struct observer *observer = user;
    char sign = change->before ? '~' : '+';
    observer->changes = textf("%s%c%s ", observer->changes, change->after ? sign : '-',
                              sf_name(change->after ? change->after : change->before));
}

static void on_synced(void *user)
{
    ((struct observer *)user)->syncs++;
}

static void on_failed(void *user, const struct sf_error *err)
{
    (void)err;
    ((struct observer *)user)->failures++;
}

static void on_confirmed(void *user)
{
    ((struct observer *)user)->confirmations++;
}

static void free_informer(void *user)
{
    sf_informer_free(((struct observer *)user)->informer);
}

/* By default, of the test's Widgets. Returns once it is watching. */
static struct observer *observe(struct sf_informer_options options)
{
    struct observer *observer = test_alloc(sizeof *observer);
    observer->changes = "";
    observer->proxy = fault_proxy_start();
    observer->session = session_open(fault_proxy_kubeconfig(observer->proxy));
    const char *own[] = {test_namespace()};
    options.namespaces = options.namespace_count ? options.namespaces : own;
    options.namespace_count += !options.namespace_count;
    options.resource = options.resource ? options.resource : &widgets;
    options.changed = options.changed ? options.changed : on_changed;
    options.synced = on_synced;
    options.failed = on_failed;
    options.user = observer;
    observer->informer = sf_informer_start(observer->session->kube, &options);
    test_defer(free_informer, observer);
    RUN_UNTIL(observer->session, sf_informer_is_watching(observer->informer));
    return observer;
}

static void await_changes(struct observer *observer, const char *expected)
{
    RUN_UNTIL(observer->session, strlen(observer->changes) >= strlen(expected));
    if (!sf_same(observer->changes, expected))
        test_fail("expected \"%s\" but saw \"%s\"", expected, observer->changes);
    observer->changes = "";
}

static void confirm(struct observer *observer)
{
    int before = observer->confirmations;
    sf_informer_confirm(observer->informer, on_confirmed, observer);
    RUN_UNTIL(observer->session, observer->confirmations > before);
}

static const char *cached(struct observer *observer, const char *name, const char *pointer)
{
    const sf_object *object =
        sf_informer_get(observer->informer, textf("%s/%s", test_namespace(), name));
    const char *text = object ? json_text(sf_get(object, ""), pointer) : "(not cached)";
    sf_object_unref(object);
    return text;
}

static const char *create(const char *name, const char *shard)
{
    return create_widget(test_namespace(), name, jsonf("{'shard': '%s'}", shard), NULL);
}

static sf_value set_size(const char *path, int size)
{
    return api_ok(api_merge_patch(path, jsonf("{'spec': {'size': %d}}", size)));
}

static sf_value move(const char *path, const char *shard)
{
    return api_ok(api_merge_patch(path, jsonf("{'metadata': {'labels': {'shard': '%s'}}}", shard)));
}

static void offer(struct observer *observer, sf_value reply)
{
    const sf_object *object = sf_object_new(reply, NULL, NULL);
    sf_informer_offer(observer->informer, object);
    sf_object_unref(object);
}

static double gauge(void)
{
    struct sf_buf metrics = {0};
    sf_metrics_render(&metrics);
    return metric_in(test_keep(sf_buf_take(&metrics)),
                     "shardfleet_cache_objects{resource=\"widgets\"}");
}

Test(informer, holds_only_what_its_selector_matches)
{
    const char *a = create("a", "0");
    const char *b = create("b", "1");
    struct observer *observer =
        observe((struct sf_informer_options){.label_selector = "shard in (0)"});
    await_changes(observer, "+a ");
    set_size(b, 1);
    set_size(a, 2);
    move(b, "0");
    move(a, "1");
    await_changes(observer, "~a +b -a ");
    REQUIRE(sf_same(cached(observer, "b", "/spec/size"), "1"));
    REQUIRE(sf_same(cached(observer, "b", "/metadata/managedFields"), ""));
    REQUIRE(gauge() == 1);
    api_ok(api_delete("%s", b));
    await_changes(observer, "-b ");
    REQUIRE(gauge() == 0 && observer->syncs == 1 && observer->failures == 0);
}

Test(informer, joins_namespaces_and_finds_children_by_owner)
{
    const char *namespaces[] = {test_namespace(), new_namespace("other", NULL), test_namespace()};
    const char *child = "{'metadata': {'name': '%s', 'ownerReferences': [{'apiVersion': 'v1',"
                        " 'kind': 'Node', 'name': 'n', 'uid': '%s', 'controller': true}]}}";
    api_ok(api_post(textf(CONFIGMAPS, namespaces[0]), jsonf(child, "a", "owner")));
    api_ok(api_post(textf(CONFIGMAPS, namespaces[1]), jsonf(child, "a", "owner")));
    api_ok(api_post(textf(CONFIGMAPS, namespaces[1]), jsonf(child, "b", "another")));
    api_ok(
        api_post(textf(CONFIGMAPS, new_namespace("unwatched", NULL)), jsonf(child, "a", "owner")));
    struct observer *observer =
        observe((struct sf_informer_options){&configmaps, namespaces, 3, .index_by_owner = true});
    confirm(observer);
    REQUIRE(observer->syncs == 1 && sf_informer_count(observer->informer) == 3);
    REQUIRE(sf_same(cached(observer, "a", "/kind"), "ConfigMap"));
    sf_objects children = sf_informer_owned_by(observer->informer, "owner");
    REQUIRE(children.count == 2);
    REQUIRE(strcmp(sf_object_key(children.items[0]), sf_object_key(children.items[1])) < 0);
    sf_objects_free(&children);
}

Test(informer, can_keep_metadata_alone_or_nothing)
{
    struct observer *slim = observe((struct sf_informer_options){.metadata_only = true});
    struct observer *none =
        observe((struct sf_informer_options){.metadata_only = true, .uncached = true});
    const char *a = create("a", "0");
    await_changes(slim, "+a ");
    offer(slim, set_size(a, 1));
    REQUIRE(sf_same(cached(slim, "a", "/metadata/generation"), "2"));
    REQUIRE(sf_same(cached(slim, "a", "/kind"), "Widget") &&
            sf_same(cached(slim, "a", "/spec"), ""));
    api_ok(api_delete("%s", a));
    await_changes(none, "+a +a -a ");
    REQUIRE(sf_informer_count(none->informer) == 0);
}

Test(informer, takes_in_several_pages_and_large_events)
{
    for (int i = 0; i < 520; i++)
        api_ok(api_post(textf(CONFIGMAPS, test_namespace()),
                        jsonf("{'metadata': {'name': 'c%d'}}", i)));
    struct observer *observer = observe((struct sf_informer_options){&configmaps});
    REQUIRE(sf_informer_count(observer->informer) == 520);
    REQUIRE(fault_proxy_requests(observer->proxy, "?limit=500") == 1);
    REQUIRE(fault_proxy_requests(observer->proxy, "continue=") == 1);

    /* The server writes each of these as \u003c, which makes an event of 6 MB. */
    char *large = memset(test_alloc(1000001), '<', 1000000);
    observer->changes = "";
    api_ok(api_post(textf(CONFIGMAPS, test_namespace()),
                    jsonf("{'metadata': {'name': 'large'}, 'data': {'x': '%s'}}", large)));
    await_changes(observer, "+large ");
    REQUIRE(sf_same(cached(observer, "large", "/data/x"), large));
}

Test(informer, shows_our_own_writes_at_once_and_never_goes_back)
{
    const char *a = create("a", "0");
    const char *b = create("b", "0");
    struct observer *observer = observe((struct sf_informer_options){.label_selector = "shard=0"});
    await_changes(observer, "+a +b ");
    fault_proxy_inject(observer->proxy, (struct fault){FAULT_HOLD, .match = WATCHES});
    set_size(a, 1);
    set_size(b, 1);
    offer(observer, set_size(a, 2));
    offer(observer, move(b, "1"));
    REQUIRE(sf_same(observer->changes, "~a -b "));

    fault_proxy_heal(observer->proxy);
    create("last", "0");
    await_changes(observer, "~a -b +last ");
    REQUIRE(sf_same(cached(observer, "a", "/spec/size"), "2"));
}

Test(informer, confirms_a_current_cache_with_one_shared_read)
{
    create("a", "0");
    struct observer *observer = observe((struct sf_informer_options){0});
    sf_informer_confirm(observer->informer, on_confirmed, observer);
    confirm(observer);
    REQUIRE(observer->confirmations == 2);
    REQUIRE(fault_proxy_requests(observer->proxy, AUDITS) == 1);
    REQUIRE(fault_proxy_requests(observer->proxy, LISTS) == 1);
}

Test(informer, does_not_confirm_by_a_read_that_began_before_it_was_asked)
{
    struct observer *observer = observe((struct sf_informer_options){0});
    fault_proxy_inject(observer->proxy, (struct fault){FAULT_HOLD, .match = AUDITS});
    sf_informer_confirm(observer->informer, on_confirmed, observer);
    RUN_UNTIL(observer->session, fault_proxy_requests(observer->proxy, AUDITS) == 1);
    sf_informer_confirm(observer->informer, on_confirmed, observer);
    fault_proxy_heal(observer->proxy);
    RUN_UNTIL(observer->session, observer->confirmations == 2);
    REQUIRE(fault_proxy_requests(observer->proxy, AUDITS) == 2);
}

Test(informer, repairs_a_cache_whose_watch_is_stuck_before_confirming_it)
{
    const char *a = create("a", "0");
    const char *b = create("b", "0");
    const char *c = create("c", "0");
    struct observer *observer = observe((struct sf_informer_options){.label_selector = "shard=0"});
    await_changes(observer, "+a +b +c ");
    fault_proxy_inject(observer->proxy, (struct fault){FAULT_HOLD, .match = WATCHES});
    set_size(a, 1);
    set_size(a, 2);
    move(b, "1");
    api_ok(api_delete("%s", c));
    create("c", "0");
    confirm(observer);
    REQUIRE(sf_same(observer->changes, "~a -c +c -b "));
    REQUIRE(sf_same(cached(observer, "a", "/spec/size"), "2"));

    fault_proxy_heal(observer->proxy);
    create("last", "0");
    await_changes(observer, "~a -c +c -b +last ");
}

Test(informer, never_shows_an_object_that_came_and_went_before_a_confirmation)
{
    struct observer *observer = observe((struct sf_informer_options){.label_selector = "shard=0"});
    fault_proxy_inject(observer->proxy, (struct fault){FAULT_HOLD, .match = WATCHES});
    move(create("passing", "0"), "1");
    confirm(observer);
    fault_proxy_heal(observer->proxy);
    create("last", "0");
    await_changes(observer, "+last ");
    REQUIRE(fault_proxy_requests(observer->proxy, LISTS) == 1);
}

struct churn {
    struct session *session;
    int writes;
};

static void churn_on(void *user, const struct sf_kube_reply *reply)
{
    struct churn *churn = user;
    REQUIRE(!reply || reply->status == SF_OK);
    sf_kube_send(churn->session->kube,
                 &(struct sf_kube_request){SF_MERGE_PATCH, &widgets, test_namespace(), "a",
                                           .body = JSON("{'spec': {'size': %d}}", ++churn->writes),
                                           .done = churn_on, .user = churn});
}

Test(informer, confirms_under_steady_churn)
{
    const char *a = create("a", "0");
    struct churn *churn = test_alloc(sizeof *churn);
    struct observer *observer = observe((struct sf_informer_options){0});
    churn->session = observer->session;
    churn_on(churn, NULL);
    for (int i = 0; i < 10; i++) {
        long generation = strtol(api_field(a, "/metadata/generation"), NULL, 10);
        confirm(observer);
        REQUIRE(strtol(cached(observer, "a", "/metadata/generation"), NULL, 10) >= generation);
    }
    REQUIRE(churn->writes > 1);
}

Test(informer, confirms_once_the_server_is_back)
{
    struct observer *observer = observe((struct sf_informer_options){0});
    fault_proxy_inject(observer->proxy, (struct fault){FAULT_RESET});
    RUN_UNTIL(observer->session, !sf_informer_is_watching(observer->informer));
    create("a", "0");
    sf_informer_confirm(observer->informer, on_confirmed, observer);
    RUN_UNTIL(observer->session, observer->failures >= 3);
    REQUIRE(observer->confirmations == 0);
    fault_proxy_heal(observer->proxy);
    RUN_UNTIL(observer->session, observer->confirmations == 1);
    REQUIRE(sf_informer_count(observer->informer) == 1);
}

Test(informer, resumes_a_closed_watch_without_a_list)
{
    struct observer *observer = observe((struct sf_informer_options){0});
    fault_proxy_inject(observer->proxy, (struct fault){FAULT_RESET, .match = WATCHES, .times = 1});
    fault_proxy_inject(observer->proxy, (struct fault){FAULT_ANSWER, .match = WATCHES, .times = 1,
                                                       .status = 200, .body = ""});
    RUN_UNTIL(observer->session, fault_proxy_strikes(observer->proxy) == 2);
    create("a", "0");
    await_changes(observer, "+a ");
    REQUIRE(fault_proxy_requests(observer->proxy, LISTS) == 1);
}

Test(informer, moves_its_watch_when_another_client_of_the_cluster_times_out)
{
    struct observer *observer = observe((struct sf_informer_options){0});
    fault_proxy_inject(observer->proxy, (struct fault){FAULT_SILENCE, WATCHES, .times = 1});
    create("a", "0");
    RUN_UNTIL(observer->session, fault_proxy_strikes(observer->proxy) == 1);

    struct session other = *observer->session;
    other.kube = sf_kube_new(other.loop, other.cluster, "other", NULL);
    fault_proxy_inject(observer->proxy, (struct fault){FAULT_ANSWER, "/version", .status = 504});
    session_call(&other, (struct sf_kube_request){.path = "/version", .no_retry = true});
    sf_kube_free(other.kube);
    await_changes(observer, "+a ");
    /* Left alone, the silent watch would have failed at its deadline. */
    REQUIRE(observer->failures == 0 && fault_proxy_requests(observer->proxy, LISTS) == 1);
}

static struct sf_cache_health health(const struct observer *observer)
{
    return sf_informer_health(observer->informer);
}

Test(informer, says_why_and_since_when_it_is_not_kept_current)
{
    const struct {
        struct fault fault;
        const char *why;
    } cases[] = {
        {{FAULT_ANSWER, WATCHES, .status = 403}, "forbidden"},
        {{FAULT_ANSWER, WATCHES, .status = 200, .body = ""}, "ended at once"},
        {{FAULT_ANSWER, WATCHES, .status = 200,
          .body = jsonf("{'type': 'ERROR', 'object': {'code': 500, 'message': 'no etcd'}}\n")},
         "no etcd"},
    };
    for (size_t i = 0; i < SF_COUNT_OF(cases); i++) {
        struct observer *observer = observe((struct sf_informer_options){0});
        RUN_UNTIL(observer->session, health(observer).state == SF_CACHE_CURRENT);
        fault_proxy_inject(observer->proxy, (struct fault){FAULT_RESET, WATCHES, .times = 1});
        fault_proxy_inject(observer->proxy, cases[i].fault);
        RUN_UNTIL(observer->session, health(observer).state == SF_CACHE_FAILING);
        int64_t since_ms = health(observer).since_ms;
        RUN_UNTIL(observer->session,
                  health(observer).since_ms != since_ms ||
                      text_contains(health(observer).why->message, cases[i].why));
        REQUIRE(health(observer).since_ms == since_ms);
        fault_proxy_heal(observer->proxy);
        RUN_UNTIL(observer->session, health(observer).state == SF_CACHE_CURRENT);
    }
}

static void free_on_change(void *user, const struct sf_change *change)
{
    (void)change;
    struct observer *observer = user;
    REQUIRE(observer->informer);
    sf_informer_free(observer->informer);
    observer->informer = NULL;
}

Test(informer, can_be_freed_from_its_callback)
{
    struct observer *observer = observe((struct sf_informer_options){.changed = free_on_change});
    create("a", "0");
    create("b", "0");
    RUN_UNTIL(observer->session, !observer->informer);

    struct sf_informer_options listing = {&widgets, ARGV(test_namespace()), 1,
                                          .changed = free_on_change, .user = observer};
    observer->informer = sf_informer_start(observer->session->kube, &listing);
    RUN_UNTIL(observer->session, !observer->informer);
    REQUIRE(session_turn(observer->session) && gauge() == 0);
}
