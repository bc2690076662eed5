/* What the command line of `shardfleet wrap` says. */
#ifndef SF_SHARD_WRAP_WRAP_FLAGS_H
#define SF_SHARD_WRAP_WRAP_FLAGS_H

#include "shard/replica/replica_flags.h"
#include "shard/ring/ring.h"
#include "shard/wrap/monitor.h"
#include "shard/wrap/proxy/proxy.h"

struct sf_wrap_settings {
    struct sf_replica_settings replica; /* the part that a wrapped shard has in common with it */
    struct sf_strings lease_names;
    struct sf_strings resource_names;
    const char *urls[SF_QUESTIONS];
    int64_t startup_ms;
    int64_t idle_wait_ms;
    bool allows_cross_shard_writes;

    /* Once settled. They belong to the arena. */
    char **command;
    const char *program;           /* a name for the command that can be part of a Lease's */
    struct sf_lease_alias *leases; /* one for each of `lease_names` */
    struct sf_ring listed;         /* only its resources, which stand in for those of a ring */
    struct sf_arena arena;
};

/* Those that are not in shard/replica/runtime.h. */
extern const struct sf_flag sf_wrap_flags[];

/* Reads the flags' values, and finds the usage errors that no single flag shows. */
sf_status sf_wrap_settings_settle(struct sf_wrap_settings *settings, struct sf_strings command,
                                  struct sf_error *err);
/* Names the shard's own `leases` anew, for a replica that goes to another shard. */
void sf_wrap_settings_name_leases(struct sf_wrap_settings *settings, const char *suffix);
void sf_wrap_settings_clear(struct sf_wrap_settings *settings);

#endif
