/* Reads the meters of a shard's controllers, and keeps the few tenants and objects that are worth
 * publishing. Pure. */
#ifndef SF_CONTROLLER_LOAD_DIGEST_H
#define SF_CONTROLLER_LOAD_DIGEST_H

#include "base/arena.h"
#include "controller/meter.h"

struct sf_metered_controller {
    const char *name;
    const char *resource;
    struct sf_meter *meter;
};

struct sf_digest_options {
    const struct sf_metered_controller *controllers;
    size_t controller_count;
    bool for_moves; /* name enough objects to choose moves from */
    bool (*is_fixed)(void *user, size_t controller, const char *key);
    void *user;
};

/* The arrays belong to `arena`. The strings are lent until a meter or a queue is next used. */
struct sf_load_figures sf_load_digest(const struct sf_digest_options *options,
                                      struct sf_arena *arena, int64_t now_us);

#endif
