/* A Redis or Valkey connection for one command at a time. It blocks a thread of its own, never the
 * loop, and connects again by itself. Calls and callbacks are on the loop. */
#ifndef SF_KUBE_REDIS_H
#define SF_KUBE_REDIS_H

#include "kube/redis_url.h"

struct sf_loop;
struct sf_redis;

enum {
    SF_REDIS_MAX_NUMBERS = 8
};

struct sf_redis_reply {
    struct sf_error err; /* its code is SF_OK on success; it never holds the password */
    int64_t numbers[SF_REDIS_MAX_NUMBERS];
    size_t count;
};

struct sf_redis_options {
    const struct sf_redis_url *url; /* outlives the connection */
    int64_t timeout_ms;             /* for each command, once connected */
    void (*done)(void *user, const struct sf_redis_reply *reply);
    void *user;
};

struct sf_redis *sf_redis_new(struct sf_loop *loop, const struct sf_redis_options *options);
/* No callback follows. It may wait a moment for the thread. Accepts NULL. */
void sf_redis_free(struct sf_redis *redis);

/* Sends a command, ending with NULL, whose reply is an array of integers. `done` is called once,
 * later; until then no other command may be sent. */
void sf_redis_send(struct sf_redis *redis, const char *const *words);

#endif
