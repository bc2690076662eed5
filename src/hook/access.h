/* The certificates and passwords with which a hook's URL is called, as the cluster has them now. */
#ifndef SF_HOOK_ACCESS_H
#define SF_HOOK_ACCESS_H

#include "base/arena.h"
#include "base/error.h"
#include "hook/spec.h"

/* Each may be NULL. The arena owns them. */
struct sf_hook_credentials {
    struct sf_arena arena;
    const char *ca_pem;
    const char *header; /* "Authorization: ..." */
    const char *certificate_pem;
    const char *key_pem;
};

/* Fills zeroed `credentials`. The caller clears their arena even if this fails. */
sf_status sf_hook_credentials_read(sf_reconcile *rc, const struct sf_hook_access *access,
                                   struct sf_hook_credentials *credentials, struct sf_error *err);

#endif
