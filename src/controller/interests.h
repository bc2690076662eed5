/* Who follows which objects of one resource. An interest is one filter, which all who ask the same
 * share, each through a claim. Pure. */
#ifndef SF_CONTROLLER_INTERESTS_H
#define SF_CONTROLLER_INTERESTS_H

#include "controller/filter.h"

struct sf_interest_claim {
    struct sf_interest *interest;
    const char *follower;
    struct sf_interest_claim *prev, *next;
};

struct sf_interest {
    struct sf_filter filter;
    struct sf_interest_claim *claims;
    /* These start at zero, and are the caller's to use. */
    bool is_cached;
    struct sf_fetch *fetch;
};

/* Zero is empty. */
struct sf_interests {
    struct sf_interest_entry *by_filter;
    struct sf_interest_place *by_place;
};

typedef void sf_interest_visitor(void *user, struct sf_interest *interest);

/* The filter is copied. `follower` must outlive the claim. */
struct sf_interest_claim *sf_interests_claim(struct sf_interests *interests,
                                             const struct sf_filter *filter, const char *follower);
/* Frees it. Its interest stays until it is pruned, since the next reconcile usually asks again. */
void sf_interest_claim_drop(struct sf_interest_claim *claim);

void sf_interests_each(const struct sf_interests *interests, sf_interest_visitor *visit,
                       void *user);
/* Visits those that fit the object's namespace and name, whatever its labels. */
void sf_interests_near(const struct sf_interests *interests, const sf_object *object,
                       sf_interest_visitor *visit, void *user);

/* Removes those that have had no claim since the call before, and have no fetch. Returns whether
 * there were any. */
bool sf_interests_prune(struct sf_interests *interests);
/* No claim may be left. */
void sf_interests_free(struct sf_interests *interests);

#endif
