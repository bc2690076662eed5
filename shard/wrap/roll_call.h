/* Gives the shard's label to those children of its objects that have none, as an unsharded
 * installation leaves them. The command could not see such a child, and would make another.
 * For the main loop only. */
#ifndef SF_SHARD_WRAP_ROLL_CALL_H
#define SF_SHARD_WRAP_ROLL_CALL_H

#include "shard/ring/view.h"
#include "shard/wrap/holdings.h"

struct sf_roll_call;

/* What it points to outlives the roll call. */
struct sf_roll_call_options {
    struct sf_kube *kube;
    const struct sf_view *view;
    const struct sf_holdings *holdings;
    const char *shard;
    struct sf_strings namespaces;
    void (*ended)(void *user);
    void *user;
};

/* It lists them again and again, until it finds none. */
struct sf_roll_call *sf_roll_call_start(const struct sf_roll_call_options *options);
/* Accepts NULL. */
void sf_roll_call_free(struct sf_roll_call *roll_call);

/* NULL once it has ended; otherwise what it is doing, or why it cannot. */
const char *sf_roll_call_why_unfinished(const struct sf_roll_call *roll_call);

#endif
