/* The HTTPS listener that answers AdmissionReviews at /mutate/<ring>. For the main loop only.
 *
 * Most are answered at once. One that needs an owner's label, or a view that has not caught up,
 * waits for that, but never so long that the API server gives up. */
#ifndef SF_WEBHOOK_ENDPOINT_H
#define SF_WEBHOOK_ENDPOINT_H

#include "base/http_server.h"
#include "webhook/rings.h"

struct sf_endpoint;

/* `kube` and `rings` outlive the endpoint. */
sf_status sf_endpoint_start(struct sf_kube *kube, const struct sf_rings *rings, const char *address,
                            struct sf_endpoint **endpoint, struct sf_error *err);
/* Answers the reviews that are waiting. Accepts NULL. */
void sf_endpoint_free(struct sf_endpoint *endpoint);

struct sf_http_server *sf_endpoint_server(const struct sf_endpoint *endpoint);
/* The rings or their views changed, so a waiting review may now have its answer. */
void sf_endpoint_retry(struct sf_endpoint *endpoint);

#endif
