/* What every wrapped program is put through: a join, a drain, a kill and a freeze. */
#ifndef FOREIGN_WRAP_TURMOIL_H
#define FOREIGN_WRAP_TURMOIL_H

#include "support/e2e.h"
#include "support/wrap.h"

struct turmoil {
    struct fleet *fleet; /* with a brief failoverAfter */
    const char *const *command;
    const char *const *flags; /* of `shardfleet wrap` */
    /* Called once the first two shards are live. */
    void (*begin)(void);
    /* Optional. Gives the program more to do, just before each disturbance. */
    void (*add_work)(void);
    bool (*has_settled)(const struct fleet *fleet, const char *namespace,
                        const char *const *shards);
};

/* Returns with everything settled on three shards. */
void turmoil_run(const struct turmoil *turmoil);

#endif
