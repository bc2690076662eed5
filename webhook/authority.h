/* The webhook's own certificate authority, in a Secret that its replicas share. Whichever replica
 * first finds it missing, damaged or half-way through its life writes a new one. */
#ifndef SF_WEBHOOK_AUTHORITY_H
#define SF_WEBHOOK_AUTHORITY_H

#include "base/x509.h"
#include "kube/client.h"

struct sf_authority;

/* All of it outlives the authority. */
struct sf_authority_options {
    struct sf_kube *kube;
    const char *namespace_name;
    const char *secret;
    int64_t lifetime_ms;
    /* For each authority that the Secret comes to hold. It is lent for the callback. */
    void (*changed)(void *user, const struct sf_keypair *authority);
    /* A request failed, and will be tried again. */
    void (*failed)(void *user, const struct sf_error *err);
    void *user;
};

struct sf_authority *sf_authority_start(const struct sf_authority_options *options);
/* Accepts NULL. */
void sf_authority_free(struct sf_authority *authority);

#endif
