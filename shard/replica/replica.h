/* One replica of one shard: sf_main() in two steps, for a program with flags of its own. */
#ifndef SF_SHARD_REPLICA_REPLICA_H
#define SF_SHARD_REPLICA_REPLICA_H

#include "shard/replica/replica_flags.h"

#include <shardfleet/controller.h>

struct sf_replica_program {
    const char *command; /* as a user types it, for --help and errors */
    const char *summary;
    struct sf_flag_group flags; /* more flags; may be zeroed */
    /* Optional. Adds controllers once the flags are parsed. A failure is a usage error. */
    sf_status (*configure)(sf_manager *manager, void *user, struct sf_error *err);
    void *user;
};

/* As sf_main(). */
int sf_replica_main(sf_manager *manager, const struct sf_replica_program *program, int argc,
                    char **argv);

#endif
