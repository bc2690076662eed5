/* The API server as a wrapped command sees it: an HTTPS proxy on loopback that shows the command
 * only its shard's objects, labels the children that it creates, and refuses writes that are not
 * its to make. For the main loop only. No callback may call the proxy unless it says so.
 *
 * The proxy lasts as long as the supervisor, and a *session* as long as one run of the command:
 *
 *     start -> open -> (the command runs and ends) -> close -> (writes settle) -> open ... -> free
 */
#ifndef SF_SHARD_WRAP_PROXY_PROXY_H
#define SF_SHARD_WRAP_PROXY_PROXY_H

#include "shard/wrap/proxy/options.h"

struct sf_api_proxy;

/* Listens on a free port of 127.0.0.1 before it returns. With no session it refuses everything. */
sf_status sf_api_proxy_start(const struct sf_api_proxy_options *options,
                             struct sf_api_proxy **proxy, struct sf_error *err);
/* Drops what is in flight, with no callback, and removes its files. Accepts NULL. */
void sf_api_proxy_free(struct sf_api_proxy *proxy);

/* Closes any earlier session, and makes new credentials that only this one accepts. `environment`
 * gets all that the command should be given: our own variables, with KUBECONFIG and those of the
 * in-cluster configuration naming the proxy. It ends with NULL, and lasts as long as the session.
 */
sf_status sf_api_proxy_open(struct sf_api_proxy *proxy, const struct sf_proxy_session *session,
                            const char *const **environment, struct sf_error *err);
/* Ends the session's reads and unsent writes, and accepts no more. A write that has been sent is
 * followed to its end, whether or not anybody waits for the answer. Harmless with no session. */
void sf_api_proxy_close(struct sf_api_proxy *proxy);

struct sf_proxy_writes sf_api_proxy_writes(const struct sf_api_proxy *proxy);
/* NULL unless this session's command does nothing but wait. Lent until the loop next runs. */
const struct sf_lease_wait *sf_api_proxy_lease_wait(const struct sf_api_proxy *proxy);

#endif
