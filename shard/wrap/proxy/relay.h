/* Passes one request to the API server under our own credentials, and its reply back as it comes.
 * When the client reads slowly the server is made to wait, so a reply of any size takes a small,
 * fixed amount of memory. For the main loop only. */
#ifndef SF_SHARD_WRAP_PROXY_RELAY_H
#define SF_SHARD_WRAP_PROXY_RELAY_H

#include "base/http_server.h"
#include "kube/kubeconfig.h"
#include "shard/wrap/proxy/refusal.h"

struct sf_budget;
struct sf_upstream;
struct sf_relay;

/* What relays share: connections, credentials and the budget, which may be NULL. */
struct sf_upstream *sf_upstream_new(struct sf_loop *loop, const struct sf_cluster *cluster,
                                    struct sf_budget *budget);
/* Every relay must have ended, or been freed. Accepts NULL. */
void sf_upstream_free(struct sf_upstream *upstream);

/* What it points to outlives the relay. */
struct sf_relay_order {
    struct sf_http_exchange *exchange; /* the relay answers it, and takes its method and headers */
    const char *target;
    const char *body;
    size_t body_size;
    const char *budget_kind; /* NULL: it is outside the budget */
    const char *tenant;
    bool is_watch;
    int64_t watch_seconds; /* 0 if it has no limit */

    /* NULL for a read. Asked last of all; false refuses the write. */
    bool (*may_write)(void *user);
    /* Once, when it is known what became of the request, or that it cannot be known. */
    void (*answered)(void *user, bool may_yet_land);
    /* Comes last. The relay has freed itself. */
    void (*ended)(void *user);
    void *user;
};

/* Never calls back from inside this call. */
struct sf_relay *sf_relay_start(struct sf_upstream *upstream, const struct sf_relay_order *order);
/* Closes the client's connection, and ends at once, with its callbacks; but a write that has been
 * sent is first followed until it is answered. */
void sf_relay_disconnect(struct sf_relay *relay);
/* Ends it with no callback. */
void sf_relay_free(struct sf_relay *relay);

#endif
