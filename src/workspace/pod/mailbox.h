/* The Secret through which a shard and a run's pod talk. It exists from before the pod is made
 * until the run's outcome is in the status, so any shard can take the run up. Each key holds JSON:
 *
 *   ticket   the shard's, written once: which run this is
 *   order    the shard's: the Workspace and its inputs
 *   report   the pod's, as a whole each time: status, Events, a question, the outcome
 *   reply    the shard's: the answer to that question, and whether to cancel or pause
 *
 * Every write has a precondition. The pod begins by taking the order away, and a shard gives up on
 * a pod by doing the same, so a run that was given up can never begin.
 *
 * A module can write here too. A shard therefore takes from a mailbox only what concerns that
 * Workspace's own status and Secrets. */
#ifndef SF_WORKSPACE_POD_MAILBOX_H
#define SF_WORKSPACE_POD_MAILBOX_H

#include "base/arena.h"
#include "workspace/failure.h"
#include "workspace/state/secrets.h"

enum {
    SF_MAILBOX_FORMAT = 1
};

struct sf_pod_ticket {
    int64_t format;
    const char *run_id, *uid;
    const char *digest, *work; /* of the Workspace; and of that with its inputs */
    int64_t generation, timeout_ms;
    bool deleting, is_check;
};

/* Values belong to the arena that it was read with. */
struct sf_mailbox {
    const sf_object *secret; /* NULL if there is none */
    struct sf_pod_ticket ticket;
    sf_value order, report, reply;
};

sf_status sf_mailbox_create(const struct sf_secrets *secrets, const struct sf_pod_ticket *ticket,
                            sf_value order, struct sf_error *err);
/* In a reconcile of the Workspace, a change to the mailbox brings the next. */
sf_status sf_mailbox_read(const struct sf_secrets *secrets, struct sf_arena *arena,
                          struct sf_mailbox *mailbox, struct sf_error *err);
/* Each of these fails with SF_ECONFLICT if the mailbox has changed since it was read. */
sf_status sf_mailbox_report(const struct sf_secrets *secrets, struct sf_mailbox *mailbox,
                            sf_value report, struct sf_error *err);
sf_status sf_mailbox_reply(const struct sf_secrets *secrets, struct sf_mailbox *mailbox,
                           sf_value reply, struct sf_error *err);
sf_status sf_mailbox_remove(const struct sf_secrets *secrets, const struct sf_mailbox *mailbox,
                            struct sf_error *err);

/* How an answer or an outcome tells of success or failure. Strings belong to the arena. */
void sf_failure_write(sf_status status, const struct sf_failure *failure, sf_doc *doc);
sf_status sf_failure_read(struct sf_arena *arena, sf_value json, struct sf_failure *failure);

#endif
