/* What the supervisor and the API proxy (proxy.h) tell each other. */
#ifndef SF_SHARD_WRAP_PROXY_OPTIONS_H
#define SF_SHARD_WRAP_PROXY_OPTIONS_H

#include "kube/kubeconfig.h"
#include "kube/selector.h"

struct sf_loop;
struct sf_budget;

/* A resource that is divided among the shards, in every version. List each once. */
struct sf_sharded_kind {
    const char *group; /* "" for the core group */
    const char *plural;
    const char *kind; /* "Deployment", by which children name a main resource; NULL if unknown */
    bool is_main;
    bool is_child; /* some main resource owns it; it may be both */
};

/* A Lease of the command's own election, which the server knows by another name. */
struct sf_lease_alias {
    const char *namespace_name;
    const char *name;
    const char *shard_name; /* this shard's Lease, in the same namespace */
};

/* A write that the command asks for. Its strings are lent for the callback. */
struct sf_proxied_write {
    const struct sf_sharded_kind *kind; /* NULL for a resource that is not sharded */
    const char *namespace_name;         /* "" if the URL has none */
    const char *name;                   /* "" for a create, and for a collection's delete */
};

/* What it points to outlives the proxy. */
struct sf_api_proxy_options {
    struct sf_loop *loop;
    const struct sf_cluster *cluster;
    struct sf_budget *budget; /* NULL: no limit. Watches and Leases are outside it */

    /* Asked when a write arrives, and again at the last instant before it is sent. False answers
     * 429 with Retry-After, which clients wait out quietly. */
    bool (*may_write)(void *user, const struct sf_proxied_write *write);
    /* Optional. True if a cache shows that this named object of a sharded kind is the shard's.
     * Otherwise the proxy asks the server, which costs a request, and refuses the write with 403
     * if the object is another shard's. */
    bool (*is_ours)(void *user, const struct sf_proxied_write *write);
    /* Optional. The last write in flight has ended. It comes from a timer, and may call the proxy
     * or free it. */
    void (*settled)(void *user);
    void *user;
};

/* Everything is copied. To change any of it, restart the command. */
struct sf_proxy_session {
    /* Added to lists, watches and collection deletes. If it is one `key=value`, new children get
     * that label; otherwise they get their owner's labels for its keys. */
    const struct sf_selector *selector;
    const char *hidden; /* NULL, or one more term for those requests, which nothing else heeds */
    /* With none, every resource is a child's, except Namespaces, CRDs, Leases and Events. */
    const struct sf_sharded_kind *kinds;
    size_t kind_count;
    const struct sf_lease_alias *leases;
    size_t lease_count;
    /* A ring's webhook places a new main object that has no owner, so the proxy leaves it alone. */
    bool has_ring;
    /* The command may write to any shard's main objects, but not to their status. */
    bool allows_cross_shard_writes;
};

/* The command's writes, in all sessions. Dry runs, access reviews and elections do not count. */
struct sf_proxy_writes {
    size_t in_flight; /* accepted, and not yet answered by the server */
    /* By sf_now_ms(), or 0 for never: */
    int64_t last_ended_ms;
    int64_t last_doubt_ms; /* one failed in such a way that it may still land */
};

/* A Lease with no alias, on which the command waits to lead. */
struct sf_lease_wait {
    char lease[320];  /* NAMESPACE/NAME */
    int64_t since_ms; /* by sf_now_ms() */
};

#endif
