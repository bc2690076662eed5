/* Which page of a list to ask for next. Pure. A zeroed sf_pager is at the first page.
 *
 * Labels are not indexed. A server that lists from etcd reads on until a page is full, so a
 * selector that matches almost nothing, as a new shard's does, makes one request of the whole
 * collection. If that times out, the rest is read with no selector and sifted here, which bounds
 * the work of each request.
 *
 * Each page also costs the server time in proportion to all that is left, which makes a long list
 * of equal pages quadratic. So a reader that does not hold a page in memory lets them grow. */
#ifndef SF_KUBE_PAGER_H
#define SF_KUBE_PAGER_H

#include "kube/client.h"

struct sf_pager {
    char *token;
    struct sf_selector *sieve; /* NULL while the server selects */
    int doublings;             /* of the default page size */
};

/* The request for the next page of `list`. It borrows from both. */
struct sf_kube_request sf_pager_request(const struct sf_pager *pager,
                                        const struct sf_kube_request *list);
/* Whether an item of that page, which has these labels, belongs in the list. */
bool sf_pager_keeps(const struct sf_pager *pager, sf_value labels);

enum sf_page_outcome {
    SF_PAGE_HAS_NEXT,
    SF_PAGE_IS_LAST,
    SF_PAGE_REPEATS, /* it names itself as the next, so the list would never end */
};
/* Moves past a page that was read. */
enum sf_page_outcome sf_pager_turn(struct sf_pager *pager, sf_value page);
/* Optional, for a page that took this long: lets the next be larger, if the list names no size. */
void sf_pager_grow(struct sf_pager *pager, int64_t took_ms);
/* For a page that failed. Returns true if it should now be asked for again. */
bool sf_pager_falls_back(struct sf_pager *pager, const struct sf_kube_request *list,
                         const struct sf_kube_reply *reply);

void sf_pager_reset(struct sf_pager *pager);

#endif
