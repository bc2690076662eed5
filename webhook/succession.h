/* When the leader of the webhook's replicas lets another try. Pure.
 *
 * One that cannot list a ring's objects makes way, as the fault may be its own. But the fault may
 * be everybody's, and each change of leader delays the failovers of every ring. So a replica makes
 * way only once, until it has listed them all again. */
#ifndef SF_WEBHOOK_SUCCESSION_H
#define SF_WEBHOOK_SUCCESSION_H

#include <stdbool.h>
#include <stdint.h>

/* How the last list of a ring's objects went, from best to worst. */
enum sf_sight {
    SF_SIGHT_CLEAR,
    SF_SIGHT_UNTRIED,
    SF_SIGHT_BLIND,
};

struct sf_succession {
    int64_t patience_ms;
    int64_t due_ms; /* when to make way, if still blind */
    bool has_made_way;
};

struct sf_succession sf_succession_new(int64_t patience_ms);
/* Call it now and then while leading. True means: make way now. */
bool sf_succession_review(struct sf_succession *succession, enum sf_sight sight, int64_t now_ms);

#endif
