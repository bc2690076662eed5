/* A reconciler's calls to the API server. The worker builds each request, the main loop sends it,
 * and the worker waits. */
#ifndef SF_CONTROLLER_CALL_H
#define SF_CONTROLLER_CALL_H

#include "kube/resource.h"

#include <shardfleet/client.h>

/* As sf_call(), and `body` gets the answer as it came: with managedFields, or a refusal's causes.
 */
sf_status sf_call_verbatim(sf_reconcile *rc, const sf_request *request, const sf_object **reply,
                           sf_value *body);

/* What discovery says of a resource. NULL, with an error, if it cannot be found. */
const struct sf_resource *sf_run_resource(sf_reconcile *rc, const char *api_version,
                                          const char *plural);

#endif
