/* A proxy on loopback between a process and the test's API server, which breaks what it is told to.
 *
 *     struct fault_proxy *proxy = fault_proxy_start();
 *     START(binary_path("tests/probe"), "--kubeconfig", fault_proxy_kubeconfig(proxy));
 *     fault_proxy_inject(proxy, (struct fault){FAULT_RESET, .match = "/leases"});
 *     ...
 *     fault_proxy_heal(proxy);
 *
 * It runs on threads of the test, until the test ends. It presents the server's own certificate
 * and passes tokens on. It also answers CONNECT, as a tunnel to itself, and drops
 * FAULT_PROXY_PREFIX from the front of a path. */
#ifndef SUPPORT_FAULT_PROXY_H
#define SUPPORT_FAULT_PROXY_H

#define FAULT_PROXY_PREFIX "/clusters/local"

enum fault_kind {
    FAULT_NONE,
    FAULT_RESET,        /* close the connection: before a request, or under an open watch */
    FAULT_SILENCE,      /* keep the connection open, and never pass another byte on it */
    FAULT_HOLD,         /* keep requests and replies back until the proxy is healed */
    FAULT_ANSWER,       /* answer a request in the server's place */
    FAULT_LOSE_REPLY,   /* pass the request on, then close instead of replying */
    FAULT_CUT_MID_JSON, /* pass on the first half of an event or a body, then close */
};

struct fault {
    enum fault_kind kind;
    /* Text that the request line, as in "GET /api/v1/pods?watch=true", must and must not hold. */
    const char *match;
    const char *except;
    int times; /* default: until healed; FAULT_HOLD ignores it */

    /* FAULT_ANSWER only. */
    int status;
    const char *body; /* default: a Status with that code */
    int retry_after_s;
};

struct fault_proxy;

/* Call it after private_cluster_start(), if the test has a control plane of its own. */
struct fault_proxy *fault_proxy_start(void);
int fault_proxy_port(const struct fault_proxy *proxy);
const char *fault_proxy_url(const struct fault_proxy *proxy);
/* A kubeconfig for the administrator, through the proxy. */
const char *fault_proxy_kubeconfig(const struct fault_proxy *proxy);

/* The oldest fault that matches applies. Its strings must live as long as the test. */
void fault_proxy_inject(struct fault_proxy *proxy, struct fault fault);
/* Removes every fault. A silenced connection stays silent. */
void fault_proxy_heal(struct fault_proxy *proxy);
/* Closes every connection in good order, as a server does with idle ones, and waits for that. */
void fault_proxy_hang_up(struct fault_proxy *proxy);

/* How many request lines so far held that text, broken ones included. */
int fault_proxy_requests(struct fault_proxy *proxy, const char *match);
/* How many times a fault has struck. */
int fault_proxy_strikes(struct fault_proxy *proxy);
/* How many connections it has accepted. */
int fault_proxy_connections(struct fault_proxy *proxy);

#endif
