/* Keeps a listener supplied with a certificate, from a directory or from the webhook's own
 * authority, and says what the registrations must trust. For the main loop only. */
#ifndef SF_WEBHOOK_CERTIFICATES_H
#define SF_WEBHOOK_CERTIFICATES_H

#include "base/http_server.h"
#include "kube/client.h"

struct sf_certificates;

/* All of it outlives the certificates. No callback comes from inside a call. */
struct sf_certificates_options {
    struct sf_kube *kube;
    struct sf_http_server *server;
    const char *host;      /* by which the API server calls */
    const char *directory; /* if NULL, the next three describe the authority */
    const char *namespace_name;
    const char *secret;
    int64_t lifetime_ms;

    /* True if every registration trusts all these authorities. */
    bool (*is_trusted)(void *user, const char *authorities);
    void (*bundle_changed)(void *user);
    /* A request failed, and will be tried again. */
    void (*failed)(void *user, const struct sf_error *err);
    void *user;
};

/* Fails if the directory holds no usable certificate. */
sf_status sf_certificates_start(const struct sf_certificates_options *options,
                                struct sf_certificates **certificates, struct sf_error *err);
/* Accepts NULL. */
void sf_certificates_free(struct sf_certificates *certificates);

/* PEM, valid until the next call or callback. NULL until the listener has a certificate. */
const char *sf_certificates_bundle(const struct sf_certificates *certificates);
/* For a new leader: keeps what the last one registered in the bundle for a while. */
void sf_certificates_inherit(struct sf_certificates *certificates, const char *bundle);

#endif
