/* One request of the command, from its arrival to the end of its reply. For proxy.c. */
#ifndef SF_SHARD_WRAP_PROXY_REQUEST_H
#define SF_SHARD_WRAP_PROXY_REQUEST_H

#include "base/http_server.h"
#include "base/loop.h"
#include "shard/wrap/proxy/election.h"

/* What requests share. The proxy sets the first four fields. */
struct sf_requests {
    struct sf_api_proxy_options options;
    struct sf_upstream *upstream;
    struct sf_kube *kube;    /* to ask whose an object is */
    struct sf_timer settled; /* is set when the last write in flight ends */

    struct sf_proxy_writes writes;
    struct sf_proxy_request *open;
    struct sf_election election;
};

/* The session must last until sf_requests_disconnect(). */
void sf_requests_serve(struct sf_requests *requests, const struct sf_proxy_session *session,
                       struct sf_http_exchange *exchange);
/* Ends them all, except that a write which has been sent stays until it is answered. */
void sf_requests_disconnect(struct sf_requests *requests);
/* Ends even those. */
void sf_requests_clear(struct sf_requests *requests);

#endif
