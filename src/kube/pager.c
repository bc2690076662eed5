#include "kube/pager.h"

#include "base/text.h"
#include "kube/selector.h"

#include <stdlib.h>

enum {
    DEFAULT_PAGE_SIZE = 500,
    MAX_DOUBLINGS = 3,
    QUICK_PAGE_MS = 250, /* which also keeps pages of large objects small */
};

struct sf_kube_request sf_pager_request(const struct sf_pager *pager,
                                        const struct sf_kube_request *list)
{
    struct sf_kube_request page = *list;
    page.limit = page.limit ? page.limit : DEFAULT_PAGE_SIZE << pager->doublings;
    page.continue_token = pager->token;
    if (pager->sieve)
        page.label_selector = NULL;
    return page;
}

bool sf_pager_keeps(const struct sf_pager *pager, sf_value labels)
{
    return !pager->sieve || sf_selector_matches(pager->sieve, labels);
}

enum sf_page_outcome sf_pager_turn(struct sf_pager *pager, sf_value page)
{
    char *token = sf_to_string(sf_at(page, "/metadata/continue"), NULL);
    bool repeats = sf_same(token, pager->token);
    free(pager->token);
    pager->token = token;
    if (sf_is_empty(token))
        return SF_PAGE_IS_LAST;
    return repeats ? SF_PAGE_REPEATS : SF_PAGE_HAS_NEXT;
}

void sf_pager_grow(struct sf_pager *pager, int64_t took_ms)
{
    pager->doublings += took_ms < QUICK_PAGE_MS && pager->doublings < MAX_DOUBLINGS;
}

bool sf_pager_falls_back(struct sf_pager *pager, const struct sf_kube_request *list,
                         const struct sf_kube_reply *reply)
{
    /* A page that began to arrive was not held up by its selector, and has given items already. */
    bool too_slow = (reply->status == SF_ETIMEOUT && !reply->http_status) ||
                    (reply->status == SF_ESERVER && reply->http_status == 504);
    struct sf_selector *sieve = NULL;
    if (!too_slow || pager->sieve || list->limit < 0 || sf_is_empty(list->label_selector) ||
        sf_selector_parse(list->label_selector, &sieve, NULL) != SF_OK)
        return false;
    pager->sieve = sieve;
    pager->doublings = 0;
    return true;
}

void sf_pager_reset(struct sf_pager *pager)
{
    free(pager->token);
    sf_selector_free(pager->sieve);
    *pager = (struct sf_pager){0};
}
