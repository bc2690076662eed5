/* The last act of a leader that has released its Lease. If no other replica takes that, nobody is
 * left to answer admission or to say so, and it marks the rings as not ready. For the main loop
 * only. */
#ifndef SF_WEBHOOK_SIGN_OFF_H
#define SF_WEBHOOK_SIGN_OFF_H

#include "webhook/rings.h"

struct sf_sign_off;

/* All of it outlives the sign-off. */
struct sf_sign_off_options {
    struct sf_kube *kube;
    const struct sf_rings *rings;
    struct sf_lease_name lease;
    void (*done)(void *user); /* within about two seconds, whatever the server does */
    void *user;
};

struct sf_sign_off *sf_sign_off_start(const struct sf_sign_off_options *options);
/* Accepts NULL. */
void sf_sign_off_free(struct sf_sign_off *sign_off);

#endif
