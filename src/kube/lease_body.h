/* The bodies of an elector's requests. The caller frees each. */
#ifndef SF_KUBE_LEASE_BODY_H
#define SF_KUBE_LEASE_BODY_H

#include "kube/elector.h"

#include <shardfleet/doc.h>

/* For a POST or a PUT. A PUT keeps all of `newest`, which may be NULL, that is not ours to set. */
sf_doc *sf_lease_write_body(const struct sf_elector_options *options, const sf_object *newest,
                            const struct sf_lease_action *action);
/* Deletes the Lease only if it is still exactly `record`. */
sf_doc *sf_lease_delete_body(const struct sf_lease_record *record);

#endif
