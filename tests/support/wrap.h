/* Replicas of `shardfleet wrap`. */
#ifndef SUPPORT_WRAP_H
#define SUPPORT_WRAP_H

#include "support/fleet.h"

/* The command gets the PROBE_ variables of programs/probe.c. `flags` may be NULL. Any exit status
 * is accepted, as a command that is told to stop just as it starts dies of the signal. */
struct replica wrap_start(struct fleet *fleet, const char *shard, const char *const *flags,
                          const char *const *command);

/* Waits until the replica's command is at work. */
void wrap_await_running(struct replica replica);
/* How often it has started its command. */
int wrap_starts(struct replica replica);
/* Kills the supervisor alone, and tells the journal once its command has died too. */
void wrap_kill(const struct fleet *fleet, struct replica replica);
/* Sends SIGSTOP to the command alone. */
void wrap_freeze_command(struct replica replica);
/* Stops the supervisor and its command, which must be dead by the time of the thaw. */
void wrap_freeze(const struct fleet *fleet, struct replica replica);
void wrap_thaw(struct replica replica);

/* Starts a webhook, and waits until it places Widgets on each of the shards. */
struct webhook_replica wrap_start_webhook(const struct fleet *fleet, const char *const *shards);
/* `shardfleet drain`, which must succeed. */
void wrap_drain(const struct fleet *fleet, const char *shard);

#endif
