#include "fixture.h"

#include "base/loop.h"
#include "base/text.h"
#include "kube/cluster.h"

#include <semaphore.h>
#include <string.h>

struct running {
    struct fixture fixture;
    struct setup setup;
    const char *namespace_name;
    struct sf_cluster *cluster;
    struct sf_selector *selector;
    struct sf_budget *budget;
    struct sf_loop *loop;
    struct sf_api_proxy *proxy;
    pthread_t thread;

    void (*job)(struct running *running);
    sem_t job_done;
    struct sf_proxy_writes writes;
};

static const struct sf_sharded_kind kinds[] = {
    {"test.shardfleet.io", "widgets", "Widget", .is_main = true},
    {"", "configmaps", "ConfigMap", .is_child = true},
};

static void do_job(void *user)
{
    struct running *running = user;
    running->job(running);
    sem_post(&running->job_done);
}

static void on_loop(struct fixture *fixture, void (*job)(struct running *running))
{
    struct running *running = (struct running *)fixture;
    running->job = job;
    sf_loop_post(running->loop, do_job, running);
    sem_wait(&running->job_done);
}

static bool may_write(void *user, const struct sf_proxied_write *write)
{
    (void)write;
    struct fixture *fixture = user;
    fixture->questions++;
    return !fixture->refuses_writes;
}

static bool is_ours(void *user, const struct sf_proxied_write *write)
{
    (void)write;
    return ((struct fixture *)user)->cache_has_everything;
}

static void settled(void *user)
{
    ((struct fixture *)user)->settlements++;
}

static void open_session(struct running *running)
{
    struct sf_proxy_session session = {
        .selector = running->selector,
        .hidden = running->setup.hidden,
        .kinds = kinds,
        .kind_count = running->setup.shards_everything ? 0 : 2,
        .leases = &(struct sf_lease_alias){running->namespace_name, "leader", "leader-a"},
        .lease_count = 1,
        .has_ring = !running->setup.has_no_ring,
        .allows_cross_shard_writes = running->setup.allows_cross_shard_writes,
    };
    REQUIRE(sf_api_proxy_open(running->proxy, &session, &running->fixture.environment, NULL) ==
            SF_OK);
}

void proxy_open(struct fixture *fixture)
{
    on_loop(fixture, open_session);
    for (const char *const *entry = fixture->environment; *entry; entry++) {
        if (sf_has_prefix(*entry, "KUBECONFIG="))
            fixture->kubeconfig = *entry + strlen("KUBECONFIG=");
    }
    struct sf_cluster *seen = NULL;
    REQUIRE(sf_cluster_load(fixture->kubeconfig, NULL, &seen, NULL) == SF_OK);
    fixture->url = textf("%s", seen->base_url);
    fixture->token = textf("%s", seen->token);
    fixture->ca_file = temp_file("ca.crt", seen->ca.text);
    sf_cluster_free(seen);
}

static void close_session(struct running *running)
{
    sf_api_proxy_close(running->proxy);
}

void proxy_close(struct fixture *fixture)
{
    on_loop(fixture, close_session);
}

static void read_writes(struct running *running)
{
    running->writes = sf_api_proxy_writes(running->proxy);
}

struct sf_proxy_writes proxy_writes(struct fixture *fixture)
{
    on_loop(fixture, read_writes);
    return ((struct running *)fixture)->writes;
}

static void *run(void *user)
{
    sf_loop_run(user);
    return NULL;
}

static void stop_loop(struct running *running)
{
    sf_loop_stop(running->loop);
}

void proxy_stop(struct fixture *fixture)
{
    struct running *running = (struct running *)fixture;
    on_loop(fixture, stop_loop);
    pthread_join(running->thread, NULL);
    sf_api_proxy_free(running->proxy);
    running->proxy = NULL;
}

static void finish(void *user)
{
    struct running *running = user;
    if (running->proxy)
        proxy_stop(&running->fixture);
    if (running->budget)
        sf_budget_free(running->budget);
    sf_loop_free(running->loop);
    sf_selector_free(running->selector);
    sf_cluster_free(running->cluster);
}

struct fixture *proxy_start(struct setup setup)
{
    struct running *running = test_alloc(sizeof *running);
    running->setup = setup;
    running->namespace_name = test_namespace();
    running->loop = sf_loop_new();
    sem_init(&running->job_done, 0, 0);
    const char *kubeconfig = setup.kubeconfig ? setup.kubeconfig : cluster_file("kubeconfig");
    struct sf_error err;
    struct sf_budget_options budget = {setup.qps, 1, SF_SCOPE_PROCESS};
    if (sf_cluster_load(kubeconfig, NULL, &running->cluster, &err) ||
        sf_selector_parse(setup.selector ? setup.selector : "shard=a", &running->selector, &err) ||
        (setup.qps > 0 && sf_budget_new(running->loop, &budget, &running->budget, &err)))
        test_fail("%s", err.message);
    struct sf_api_proxy_options options = {
        running->loop, running->cluster, running->budget, may_write, is_ours, settled, running};
    if (sf_api_proxy_start(&options, &running->proxy, &err) != SF_OK)
        test_fail("%s", err.message);
    running->thread = sf_thread_start("proxy", run, running->loop);
    test_defer(finish, running);
    proxy_open(&running->fixture);
    return &running->fixture;
}

/* ---- Requests. ---- */

struct reply proxy_send(const struct fixture *fixture, struct http_call call)
{
    call.url = textf("%s%s", fixture->url, call.url);
    call.ca_file = fixture->ca_file;
    call.token = call.token ? call.token : fixture->token;
    return http_send(&call);
}

struct reply proxy_get(const struct fixture *fixture, const char *path)
{
    return proxy_send(fixture, (struct http_call){.url = path});
}

struct reply proxy_post(const struct fixture *fixture, const char *path, const char *json)
{
    return proxy_send(fixture, (struct http_call){path, "POST", json});
}

struct reply proxy_patch(const struct fixture *fixture, const char *path, const char *json)
{
    return proxy_send(fixture,
                      (struct http_call){path, "PATCH", json, "application/merge-patch+json"});
}

struct reply proxy_apply(const struct fixture *fixture, const char *path, const char *yaml)
{
    return proxy_send(fixture, (struct http_call){textf("%s?fieldManager=command", path), "PATCH",
                                                  yaml, "application/apply-patch+yaml"});
}

void require_status(struct reply reply, int code, const char *needle, int line)
{
    if (reply.status != code || !json_is(reply.json, "/kind", "Status") ||
        !json_is(reply.json, "/code", textf("%d", code)) ||
        !text_contains(json_text(reply.json, "/message"), needle))
        test_fail("line %d: wanted a Status %d with \"%s\", and got %d %s", line, code, needle,
                  reply.status, reply.body);
}

/* ---- Wires. ---- */

void wire_close(struct wire *wire)
{
    curl_easy_cleanup(wire->curl);
    free(wire->heard);
    *wire = (struct wire){0};
}

static void close_later(void *wire)
{
    wire_close(wire);
}

void wire_send(struct wire *wire, const char *bytes, size_t size)
{
    for (size_t sent = 0; size; bytes += sent, size -= sent) {
        CURLcode code = curl_easy_send(wire->curl, bytes, size, &sent);
        REQUIRE(code == CURLE_OK || code == CURLE_AGAIN);
        if (code == CURLE_AGAIN)
            test_sleep_ms(1);
    }
}

struct wire *wire_open(const struct fixture *fixture, const char *method, const char *path,
                       const char *headers)
{
    struct wire *wire = test_alloc(sizeof *wire);
    wire->curl = curl_easy_init();
    wire->heard = calloc(1, 1);
    test_defer(close_later, wire);
    curl_easy_setopt(wire->curl, CURLOPT_URL, fixture->url);
    curl_easy_setopt(wire->curl, CURLOPT_PROXY, "");
    curl_easy_setopt(wire->curl, CURLOPT_CAINFO, fixture->ca_file);
    curl_easy_setopt(wire->curl, CURLOPT_CONNECT_ONLY, 1L);
    REQUIRE(curl_easy_perform(wire->curl) == CURLE_OK);
    const char *head = textf("%s %s HTTP/1.1\r\nHost: proxy\r\nAuthorization: Bearer %s\r\n%s\r\n",
                             method, path, fixture->token, headers);
    wire_send(wire, head, strlen(head));
    return wire;
}

const char *wire_read(struct wire *wire)
{
    while (!wire->is_closed) {
        char bytes[16384];
        size_t size = 0;
        if (curl_easy_recv(wire->curl, bytes, sizeof bytes, &size) == CURLE_AGAIN)
            break;
        wire->is_closed = size == 0;
        char *heard = realloc(wire->heard, wire->heard_size + size + 1);
        REQUIRE(heard);
        wire->heard = heard;
        for (size_t i = 0; i < size; i++)
            heard[wire->heard_size++] = bytes[i] ? bytes[i] : ' ';
        heard[wire->heard_size] = '\0';
    }
    return wire->heard;
}

bool wire_is_closed(struct wire *wire)
{
    wire_read(wire);
    return wire->is_closed;
}
