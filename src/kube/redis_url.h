/* Where Redis is. Pure.
 *
 *     redis[s]://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE][?ca=FILE&cert=FILE&key=FILE] */
#ifndef SF_KUBE_REDIS_URL_H
#define SF_KUBE_REDIS_URL_H

#include "base/arena.h"
#include "base/error.h"

/* What the URL leaves out is NULL. */
struct sf_redis_url {
    bool tls;
    const char *address; /* "host:port": the only part that may be logged */
    const char *user;
    const char *password;
    const char *database;
    const char *ca_file; /* default: the system's roots */
    const char *cert_file;
    const char *key_file;
    struct sf_arena arena;
};

/* An error never quotes the text, since any part of a mistyped URL may be the password. */
sf_status sf_redis_url_parse(const char *text, struct sf_redis_url *url, struct sf_error *err);
void sf_redis_url_free(struct sf_redis_url *url);

#endif
