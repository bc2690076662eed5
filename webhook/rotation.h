/* Changes a replica's certificate without failing an admission. Pure.
 *
 * Replicas learn of a new certificate at different times, and the API server learns of its
 * authority later still. So a replica goes on serving the old one until the registrations have
 * trusted the new one for a while, and the registrations go on trusting the old one long enough
 * for every replica to change. */
#ifndef SF_WEBHOOK_ROTATION_H
#define SF_WEBHOOK_ROTATION_H

#include "base/buf.h"
#include "base/x509.h"

enum {
    SF_ROTATION_SETTLE_S = 3,    /* for every API server to have seen a registration */
    SF_ROTATION_OVERLAP_S = 600, /* a kubelet takes a minute or two to update a mounted Secret */
};

/* Zeroed, it has no certificate. Times are seconds since 1970. */
struct sf_rotation {
    struct sf_keypair serving;
    struct sf_keypair next;
    int64_t trusted_since_s; /* of `next`; 0 while it is not */
    struct sf_retired_authority *retired;
    size_t retired_count;
};

void sf_rotation_free(struct sf_rotation *rotation);

/* The newest certificate, which is copied. */
void sf_rotation_offer(struct sf_rotation *rotation, const struct sf_keypair *pair);
/* `next_is_trusted` says whether every registration has `next.trust`. Returns true if `serving`
 * has changed. Call it after an offer, and then now and again. */
bool sf_rotation_step(struct sf_rotation *rotation, bool next_is_trusted, int64_t now_s);

/* Trusts these authorities for the overlap: another replica may be serving under them. */
void sf_rotation_retire(struct sf_rotation *rotation, const char *bundle, int64_t now_s);
/* Appends what the registrations should trust. */
void sf_rotation_bundle(const struct sf_rotation *rotation, struct sf_buf *bundle);

#endif
