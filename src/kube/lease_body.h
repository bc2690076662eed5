/* The bodies of an elector's requests. The caller frees each. */
#ifndef SF_KUBE_LEASE_BODY_H
#define SF_KUBE_LEASE_BODY_H

#include "kube/elector.h"

#include <shardfleet/doc.h>

/* Who writes, and what its owner has told it since it started. */
struct sf_lease_author {
    const char *identity;
    sf_value keeps;  /* an array, once it makes way */
    sf_value report; /* annotations, which it writes only as the holder */
};

/* For a POST or a PUT. A PUT keeps all of `newest`, which may be NULL, that is not ours to set. */
sf_doc *sf_lease_write_body(const struct sf_elector_options *options,
                            const struct sf_lease_author *author, const sf_object *newest,
                            const struct sf_lease_action *action);
/* Deletes the Lease only if it is still exactly `record`. */
sf_doc *sf_lease_delete_body(const struct sf_lease_record *record);

/* True if the Lease has the annotations that a write of ours would give it. */
bool sf_lease_has_our_annotations(const struct sf_elector_options *options, const sf_object *lease);
/* An array of the keys that stoppers other than `identity` keep. The caller frees it. */
sf_doc *sf_lease_kept_keys(const sf_object *lease, const char *identity);

#endif
