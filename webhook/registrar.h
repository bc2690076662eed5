/* Watches the rings' registrations and, while this replica leads, creates, repairs and removes
 * them. For the main loop only. */
#ifndef SF_WEBHOOK_REGISTRAR_H
#define SF_WEBHOOK_REGISTRAR_H

#include "kube/client.h"
#include "webhook/registration.h"
#include "webhook/rings.h"

struct sf_registrar;

/* All of it outlives the registrar. */
struct sf_registrar_options {
    struct sf_kube *kube;
    const struct sf_rings *rings;
    const struct sf_webhook_address *address;
    const char *owner_cluster_role; /* NULL: each ring owns its registration */

    struct sf_error *error; /* gets each failure, and is cleared by a write that succeeds */

    /* What the registrations must trust, or NULL while that is not known. In the first call of a
     * term, `inherited` is what they trust so far; after that it is NULL. */
    const char *(*bundle)(void *user, const char *inherited);
    /* A list or watch failed, and will be tried again. */
    void (*failed)(void *user, const struct sf_error *err);
    void *user;
};

struct sf_registrar *sf_registrar_start(const struct sf_registrar_options *options);
/* Leaves the registrations as they are. Accepts NULL. */
void sf_registrar_free(struct sf_registrar *registrar);

void sf_registrar_set_leading(struct sf_registrar *registrar, bool leading);
/* The rings or the bundle changed. */
void sf_registrar_refresh(struct sf_registrar *registrar);

/* True if every webhook of the rings that this process serves trusts all these authorities. */
bool sf_registrar_trusts(const struct sf_registrar *registrar, const char *authorities);

#endif
