/* Which of a wrapped shard's handoffs are made during this stop of its command. A handoff that is
 * not in the batch has not begun, so the command may run beside it. For the main loop only. */
#ifndef SF_SHARD_WRAP_BATCH_H
#define SF_SHARD_WRAP_BATCH_H

#include "shard/owner/owner.h"
#include "shard/wrap/arrivals.h"
#include "shard/wrap/cycle.h"

/* To embed in its owner, who sets the first four fields. */
struct sf_batch {
    const struct sf_owner *owner;
    const struct sf_view *view;
    const struct sf_holdings *holdings;
    struct sf_arrivals *arrivals;
    struct sf_batch_member *members;
};

/* Who joins the batch. */
enum sf_intake {
    SF_INTAKE_NONE,
    SF_INTAKE_CHILDREN, /* of members, who wait for them */
    SF_INTAKE_ALL,
};

struct sf_batch_survey {
    struct sf_backlog backlog;
    bool grew;
    size_t leaving;
    size_t arriving;
    int64_t first_arrived_ms;
    const char *error; /* of a member's last move, or NULL; valid until the loop's next turn */
};

struct sf_batch_survey sf_batch_survey(struct sf_batch *batch, enum sf_intake intake);
bool sf_batch_has(const struct sf_batch *batch, const struct sf_resource *main, const char *key);
void sf_batch_clear(struct sf_batch *batch);

#endif
