/* The product's client, run on a loop inside the test. */
#ifndef KUBE_SESSION_H
#define KUBE_SESSION_H

#include "base/loop.h"
#include "kube/informer.h"
#include "kube/object.h"
#include "support/e2e.h"
#include "support/fault_proxy.h"

extern const struct sf_resource widgets, gadgets, configmaps;

struct session {
    struct sf_cluster *cluster;
    struct sf_loop *loop;
    struct sf_kube *kube;
};

/* Each lasts until the test ends. A NULL `kubeconfig` means the administrator's. */
struct session *session_open(const char *kubeconfig);
/* Takes over the cluster. */
struct session *session_on(struct sf_cluster *cluster);

/* Runs the loop for a few milliseconds. Returns true, so that it can lead a condition. */
bool session_turn(struct session *session);
#define RUN_UNTIL(session, condition) EVENTUALLY(session_turn(session) && (condition))

struct answer {
    bool done;
    sf_status status;
    const char *message;
    sf_value body;
    bool maybe_applied;
};

/* A request's `done`, for a `user` that is a struct answer. */
void keep_answer(void *user, const struct sf_kube_reply *reply);
/* Sends a request and waits. Its namespace defaults to the test's. */
struct answer session_call(struct session *session, struct sf_kube_request request);
/* The same, but it must succeed. Returns the body. */
sf_value session_ok(struct session *session, struct sf_kube_request request);

/* Parses JSON that is written with ' for ", as for jsonf(). */
#define JSON(...) parse_or_fail(jsonf(__VA_ARGS__))
sf_value parse_or_fail(const char *json);

#define REQUIRE_TEXT(text, needle)                                                                 \
    (text_contains((text), (needle))                                                               \
         ? (void)0                                                                                 \
         : test_fail("%s:%d: \"%s\" lacks \"%s\"", __FILE__, __LINE__, (text), (needle)))

#endif
