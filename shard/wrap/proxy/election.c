#include "shard/wrap/proxy/election.h"

#include "base/log.h"
#include "base/text.h"
#include "shard/wrap/proxy/rules.h"

#include <stdio.h>

enum {
    LEAST_READS = 3,
    LEAST_WAIT_MS = 10 * 1000,
};

static void warn(const char *lease)
{
    char flag[sizeof(struct sf_lease_wait) + 32];
    snprintf(flag, sizeof flag, "--controller-lease=%s", lease);
    SF_WARN("the command uses a Lease that all the shards share; if it elects a leader there, only "
            "one shard will work until you add this flag",
            "flag", flag);
}

void sf_election_note_read(struct sf_election *election, const struct sf_proxy_session *session,
                           const struct sf_target *target, int64_t now_ms)
{
    if (!*target->name || !sf_target_is_of_leases(target))
        return;
    bool is_first = !election->has_seen_lease;
    election->has_seen_lease = true;
    if (sf_session_alias(session, target, target->name))
        return;
    struct sf_lease_wait wait = {.since_ms = now_ms};
    snprintf(wait.lease, sizeof wait.lease, "%s/%s", target->namespace_name, target->name);
    if (is_first)
        warn(wait.lease);
    if (!election->reads || !sf_same(wait.lease, election->wait.lease)) {
        election->wait = wait;
        election->reads = 0;
    }
    election->reads += election->reads < LEAST_READS;
    election->last_read_ms = now_ms;
}

void sf_election_note_write(struct sf_election *election, const struct sf_target *target,
                            bool is_sharded)
{
    if (sf_target_is_of_leases(target))
        election->reads = 0;
    else if (is_sharded)
        election->has_worked = true;
}

void sf_election_forget(struct sf_election *election)
{
    *election = (struct sf_election){election->has_seen_lease};
}

const struct sf_lease_wait *sf_election_wait(const struct sf_election *election)
{
    bool waits = !election->has_worked && election->reads == LEAST_READS &&
                 election->last_read_ms >= election->wait.since_ms + LEAST_WAIT_MS;
    return waits ? &election->wait : NULL;
}
