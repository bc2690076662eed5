/* Certificates and keys, as PEM text. Times are seconds since 1970. */
#ifndef SF_BASE_X509_H
#define SF_BASE_X509_H

#include "base/error.h"

/* A certificate with its key, and what a client must trust to accept it. Owns its strings. */
struct sf_keypair {
    char *chain;
    char *key;
    char *trust;
};

struct sf_keypair sf_keypair_copy(const struct sf_keypair *pair);
bool sf_keypair_equal(const struct sf_keypair *a, const struct sf_keypair *b);
/* Leaves it zeroed. */
void sf_keypair_free(struct sf_keypair *pair);

/* A new self-signed authority. It is backdated a little, for clients whose clocks are behind. */
struct sf_keypair sf_x509_new_authority(int64_t now_s, int64_t lifetime_s);
/* A server certificate for a DNS name or an IP address, valid for as long as its authority, which
 * must have passed sf_x509_check(). */
struct sf_keypair sf_x509_issue(const struct sf_keypair *authority, const char *host);

/* Fails unless the key is the certificate's and the chain leads to `trust`. Ignores the time. */
sf_status sf_x509_check(const struct sf_keypair *pair, struct sf_error *err);

struct sf_validity {
    int64_t from_s;
    int64_t until_s;
};
/* These read the first certificate. Text that holds none is never valid, for any host. */
struct sf_validity sf_x509_validity(const char *pem);
bool sf_x509_is_for(const char *pem, const char *host);

/* Returns the next certificate in one fixed spelling, for the caller to free(), and moves `*rest`
 * past it. Returns NULL at the end. */
char *sf_x509_next(const char **rest);
/* True if every certificate of `part` is in `bundle`. */
bool sf_x509_bundle_has(const char *bundle, const char *part);

#endif
