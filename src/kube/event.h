/* The request that records a Kubernetes Event. */
#ifndef SF_KUBE_EVENT_H
#define SF_KUBE_EVENT_H

#include "kube/client.h"

#include <shardfleet/doc.h>

struct sf_event_text {
    bool is_warning;
    const char *reason;
    const char *message; /* a long one is cut short */
    const char *source;
};

/* A new document: an Event about that object, which happens now. */
sf_doc *sf_event_describe(const struct sf_resource *resource, const sf_object *object,
                          const struct sf_event_text *text);
/* It borrows from both. The caller adds the callbacks. */
struct sf_kube_request sf_event_request(const sf_object *object, sf_doc *event);

#endif
