/* The asynchronous REST client. It belongs to one loop, and calls back on it.
 *
 * A request waits for the budget, is sent with a deadline, and is retried a few times where that
 * is safe, honouring Retry-After. Each try takes a token. */
#ifndef SF_KUBE_CLIENT_H
#define SF_KUBE_CLIENT_H

#include "base/buf.h"
#include "base/error.h"
#include "kube/kubeconfig.h"
#include "kube/lane.h"
#include "kube/resource.h"

#include <shardfleet/client.h>

struct sf_loop;
struct sf_budget;
struct sf_kube;
struct sf_kube_call;

/* `program` goes into the User-Agent and is the default field manager. `budget` may be NULL. */
struct sf_kube *sf_kube_new(struct sf_loop *loop, const struct sf_cluster *cluster,
                            const char *program, struct sf_budget *budget);
/* Calls still under way are dropped with no callback. Safe from a callback, and accepts NULL. */
void sf_kube_free(struct sf_kube *kube);
struct sf_loop *sf_kube_loop(const struct sf_kube *kube);
/* As sf_credential_files(). Safe on any thread. */
const char *const *sf_kube_credential_files(const struct sf_kube *kube);
/* As sf_cluster_namespace(). Safe on any thread. */
const char *sf_kube_namespace(const struct sf_kube *kube);
/* When any client of this cluster last had a reply, or a silence, that may mean that the server
 * behind a connection has lost etcd. By sf_now_ms(), or 0. */
int64_t sf_kube_doubted_ms(const struct sf_kube *kube);

/* Valid during the callback only. */
struct sf_kube_reply {
    sf_status status;
    int http_status;        /* 0 if there was no response */
    const char *message;    /* on failure, one line: the request, the cause and the remedy */
    sf_value body;          /* validated JSON, or missing */
    bool maybe_applied;     /* a write failed, yet it may have landed, or may still land */
    int64_t retry_after_ms; /* how long the server asked us to wait, or 0 */
};

/* Whether a failed write could still land. One that a webhook did not admit cannot, though the
 * server calls that an error of its own. */
bool sf_may_land_later(const struct sf_kube_reply *reply);

/* Everything is copied before the call returns, except `resource`, which must outlive it. */
struct sf_kube_request {
    sf_verb verb; /* SF_GET with no name reads one page of a list */
    const struct sf_resource *resource;
    const char *namespace_name; /* NULL or "": all namespaces; ignored if cluster-scoped */
    const char *name;
    const char *subresource;
    const char *path; /* instead of the four above, as in "/version" */

    sf_value body;
    const char *field_manager;
    bool
        dry_run; /* the server checks the write and answers, but keeps nothing; not for SF_DELETE */
    bool metadata_only; /* ask for PartialObjectMetadata */

    const char *label_selector;
    const char *field_selector;
    const char *continue_token;
    int limit;
    uint64_t watch_from; /* with `watch_seconds`, makes a list a watch from this version */
    int watch_seconds;

    enum sf_lane lane;
    const char *tenant;
    int64_t timeout_ms; /* for each try; default 30 s */
    bool no_retry;      /* except once with newer credentials, after a 401 or a failed handshake */

    /* If set, called just before each try goes out, after every wait. It may rewrite the body.
     * Returning false ends the call with SF_ECANCELLED. */
    bool (*before_send)(void *user, struct sf_buf *body);
    /* If set, asked last of all, since opening a connection can take seconds. False ends the call
     * with SF_ECANCELLED. It must not call this client. */
    bool (*may_send)(void *user);
    /* If set, told when the call begins to wait for the budget or after a 429, and when it goes on.
     * Cancelling tells nothing. It must not call this client. */
    void (*throttled)(void *user, bool waiting);
    /* If set, gets a successful reply's body as it arrives, in place of `done`. The first call may
     * have no bytes, and no retry follows it. */
    void (*received)(void *user, const char *bytes, size_t size);
    void (*done)(void *user, const struct sf_kube_reply *reply);
    void *user;
};

/* Calls `done` exactly once, never from inside this call, unless the call is cancelled first. The
 * handle is dead once `done` starts. A JSON Patch whose `test` fails, or a write whose uid is not
 * the object's, gives SF_ECONFLICT. */
struct sf_kube_call *sf_kube_send(struct sf_kube *kube, const struct sf_kube_request *request);
/* Ends a call with no callback. Safe from any callback, and accepts NULL. */
void sf_kube_cancel(struct sf_kube_call *call);
/* True while a try is on the wire, where cancelling would not stop a write from landing. */
bool sf_kube_call_in_flight(const struct sf_kube_call *call);
/* What the reply's `maybe_applied` would be if the call were cancelled now. Accepts NULL. */
bool sf_kube_call_maybe_applied(const struct sf_kube_call *call);

/* A consistent list of every page: `each` gets each item, lent for the callback, and `done` the
 * outcome, with the last page, emptied of its items, as the body. `request` is an SF_GET with no
 * name. Its `limit` is the page size: by default 500 at first, and negative for one page of all. */
struct sf_kube_call *sf_kube_list(struct sf_kube *kube, const struct sf_kube_request *request,
                                  void (*each)(void *user, const sf_object *item));

/* The same, for a caller that wants to look at an item before paying for a copy. */
struct sf_outline;
struct sf_kube_call *sf_kube_list_outlines(struct sf_kube *kube,
                                           const struct sf_kube_request *request,
                                           void (*each)(void *user, const struct sf_outline *item));

/* Discovery. Give `api_version`, or `group` for its preferred version. */
struct sf_discovery {
    const char *api_version;
    const char *group;
    const char *plural;
    /* On success `resource` lives as long as the client; otherwise it is NULL, and `err` is
     * SF_ENOTINSTALLED or says why the server could not be asked. */
    void (*done)(void *user, const struct sf_resource *resource, const struct sf_error *err);
    void *user;
    bool by_kind; /* `plural` holds a kind */
};

/* Calls back as sf_kube_send() does. Successes are remembered, one sf_resource for each. */
struct sf_kube_call *sf_kube_discover(struct sf_kube *kube, const struct sf_discovery *discovery);
/* True if a request for a discovered resource has since given SF_ENOTINSTALLED, as when its CRD or
 * its version is removed. Discovering it again then asks the server. */
bool sf_kube_is_in_doubt(struct sf_kube *kube, const struct sf_resource *resource);

#endif
