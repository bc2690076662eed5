/* The proxy, on a thread of the test, with the test in the place of both supervisor and command.
 * Widgets are the main resource, ConfigMaps their children, and the shard's selector is shard=a. */
#ifndef PROXY_FIXTURE_H
#define PROXY_FIXTURE_H

#include "kube/budget.h"
#include "shard/wrap/proxy/proxy.h"
#include "support/e2e.h"

#include <curl/curl.h>

struct setup {
    const char *kubeconfig; /* default: the administrator's */
    const char *selector;
    const char *hidden;
    bool has_no_ring;
    bool shards_everything;
    bool allows_cross_shard_writes;
    double qps;
};

struct fixture {
    _Atomic bool refuses_writes;
    _Atomic bool cache_has_everything;
    _Atomic int questions; /* calls of may_write */
    _Atomic int settlements;

    const char *const *environment;
    const char *kubeconfig;
    const char *url;
    const char *token;
    const char *ca_file;
};

/* Starts the proxy and opens a session, in which the Lease "leader" is "leader-a". */
struct fixture *proxy_start(struct setup setup);
void proxy_open(struct fixture *fixture);
void proxy_close(struct fixture *fixture);
/* Frees the proxy before the test ends. */
void proxy_stop(struct fixture *fixture);
struct sf_proxy_writes proxy_writes(struct fixture *fixture);

/* A request as the command would make it. `url` is the path. */
struct reply proxy_send(const struct fixture *fixture, struct http_call call);
struct reply proxy_get(const struct fixture *fixture, const char *path);
struct reply proxy_post(const struct fixture *fixture, const char *path, const char *json);
struct reply proxy_patch(const struct fixture *fixture, const char *path, const char *json);
struct reply proxy_apply(const struct fixture *fixture, const char *path, const char *yaml);

/* A connection on which the test speaks HTTP itself. */
struct wire {
    CURL *curl;
    char *heard; /* all so far, with each NUL as a space */
    size_t heard_size;
    bool is_closed;
};
/* Sends the head of a request, with the session's token. Each of `headers` ends with CRLF. */
struct wire *wire_open(const struct fixture *fixture, const char *method, const char *path,
                       const char *headers);
void wire_send(struct wire *wire, const char *bytes, size_t size);
/* Reads what has come, and returns all that it has heard. */
const char *wire_read(struct wire *wire);
bool wire_is_closed(struct wire *wire);
void wire_close(struct wire *wire);

#define REQUIRE_STATUS(reply, code, needle) require_status((reply), (code), (needle), __LINE__)
void require_status(struct reply reply, int code, const char *needle, int line);

#endif
