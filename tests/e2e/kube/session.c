#include "session.h"

#include "base/json.h"

#include <string.h>

const struct sf_resource widgets = {
    "test.shardfleet.io/v1", "test.shardfleet.io", "widgets", "Widget", true, true};
const struct sf_resource gadgets = {
    "test.shardfleet.io/v1", "test.shardfleet.io", "gadgets", "Gadget", false, true};
const struct sf_resource configmaps = {"v1", "", "configmaps", "ConfigMap", true, false};

static void close_session(void *user)
{
    struct session *session = user;
    sf_kube_free(session->kube);
    sf_loop_free(session->loop);
    sf_cluster_free(session->cluster);
}

struct session *session_on(struct sf_cluster *cluster)
{
    struct session *session = test_alloc(sizeof *session);
    session->cluster = cluster;
    session->loop = sf_loop_new();
    session->kube = sf_kube_new(session->loop, cluster, "kube-test", NULL);
    test_defer(close_session, session);
    return session;
}

struct session *session_open(const char *kubeconfig)
{
    struct sf_cluster *cluster = NULL;
    struct sf_error err;
    if (sf_cluster_load(kubeconfig ? kubeconfig : cluster_file("kubeconfig"), NULL, &cluster, &err))
        test_fail("%s", err.message);
    return session_on(cluster);
}

static void stop_loop(void *loop)
{
    sf_loop_stop(loop);
}

bool session_turn(struct session *session)
{
    struct sf_timer timer;
    sf_timer_init(&timer, session->loop, stop_loop, session->loop);
    sf_timer_after(&timer, 20);
    sf_loop_run(session->loop);
    sf_timer_stop(&timer);
    return true;
}

void keep_answer(void *user, const struct sf_kube_reply *reply)
{
    struct answer *answer = user;
    REQUIRE(!answer->done);
    *answer = (struct answer){.done = true,
                              .status = reply->status,
                              .message = textf("%s", reply->message),
                              .body = sf_json_clone(reply->body),
                              .maybe_applied = reply->maybe_applied};
    if (answer->body.json)
        test_keep((void *)answer->body.json);
}

struct answer session_call(struct session *session, struct sf_kube_request request)
{
    struct answer answer = {0};
    if (!request.namespace_name && request.resource && request.resource->namespaced)
        request.namespace_name = test_namespace();
    request.done = keep_answer;
    request.user = &answer;
    sf_kube_send(session->kube, &request);
    REQUIRE(!answer.done);
    RUN_UNTIL(session, answer.done);
    return answer;
}

sf_value session_ok(struct session *session, struct sf_kube_request request)
{
    struct answer answer = session_call(session, request);
    if (answer.status != SF_OK)
        test_fail("%s", answer.message);
    return answer.body;
}

sf_value parse_or_fail(const char *json)
{
    sf_value value = sf_parse(json, strlen(json));
    if (!value.json)
        test_fail("not JSON: %s", json);
    return value;
}
