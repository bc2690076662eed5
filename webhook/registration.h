/* The three objects that connect a ring to the API server. Pure.
 *
 * The webhook configuration sends admission the few writes that concern the fleet's marks. The
 * policy and its binding deny those of them that would be unsafe if admission was missed. */
#ifndef SF_WEBHOOK_REGISTRATION_H
#define SF_WEBHOOK_REGISTRATION_H

#include "shard/ring/ring.h"

#include <shardfleet/doc.h>

/* Each is called this and the ring's name, and has the ring's name in this label. */
#define SF_REGISTRATION_PREFIX "shardfleet-"
#define SF_REGISTRATION_LABEL "shardfleet.io/ring"
/* Admission is served at this path and the ring's name. */
#define SF_MUTATE_PATH "/mutate/"
/* See admission_probe.h: a probe's field manager, the first word in the name of the webhook that it
 * goes to, and the status that this answers with. */
#define SF_PROBE_MANAGER "shardfleet-probe"
#define SF_PROBE_WEBHOOK "probe"
#define SF_PROBE_ANSWER "{\"observedGeneration\":-1}"

enum sf_registration_kind {
    SF_WEBHOOK_CONFIGURATION,
    SF_POLICY,
    SF_POLICY_BINDING,
    SF_REGISTRATION_KINDS,
};
extern const struct sf_resource sf_registration_resources[SF_REGISTRATION_KINDS];

/* How the API server reaches the webhook: by a Service, or else by a URL. */
struct sf_webhook_address {
    const char *service_namespace;
    const char *service_name;
    const char *host; /* the name in the certificate, either way */
    int port;
};

struct sf_registration_inputs {
    const struct sf_ring *ring;
    const struct sf_webhook_address *address;
    const char *ca_bundle;  /* PEM */
    const sf_object *owner; /* cluster-scoped; the object is collected when this is deleted */
};

/* A new document, with the server's defaults spelled out so that it equals what is stored. */
sf_doc *sf_registration_make(enum sf_registration_kind kind,
                             const struct sf_registration_inputs *inputs);
/* The JSON Pointer of all of it that is not metadata. */
const char *sf_registration_body(enum sf_registration_kind kind);
/* A new document: the body of `stored`, without the terms that others have added to its webhooks'
 * namespaceSelectors to leave namespaces out. Managed clusters protect their own in that way. */
sf_doc *sf_registration_own_part(enum sf_registration_kind kind, sf_value stored, sf_value wanted);

#endif
