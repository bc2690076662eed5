/* Notices a command that waits to lead on a Lease which has no alias. Shards that elect one leader
 * between them look well, while only one of them works.
 *
 * Replies are not decoded, so it goes by what such a command asks for: it reads one Lease again and
 * again, never writes a Lease, and has written nothing of the shard's. */
#ifndef SF_SHARD_WRAP_PROXY_ELECTION_H
#define SF_SHARD_WRAP_PROXY_ELECTION_H

#include "shard/wrap/proxy/options.h"
#include "shard/wrap/proxy/target.h"

/* It starts zeroed. */
struct sf_election {
    bool has_seen_lease;
    bool has_worked; /* in this session */
    int reads;       /* of `wait.lease`, in a row */
    int64_t last_read_ms;
    struct sf_lease_wait wait;
};

void sf_election_note_read(struct sf_election *election, const struct sf_proxy_session *session,
                           const struct sf_target *target, int64_t now_ms);
void sf_election_note_write(struct sf_election *election, const struct sf_target *target,
                            bool is_sharded);
/* The session has ended. */
void sf_election_forget(struct sf_election *election);

/* NULL unless the command has been waiting for longer than a start takes. */
const struct sf_lease_wait *sf_election_wait(const struct sf_election *election);

#endif
