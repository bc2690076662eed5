/* Whether a cache is being kept current, and if not, why. */
#ifndef SF_KUBE_CACHE_HEALTH_H
#define SF_KUBE_CACHE_HEALTH_H

#include "base/error.h"

/* From best to worst. */
enum sf_cache_state {
    SF_CACHE_CURRENT, /* a watch is open */
    SF_CACHE_LOADING, /* it is being listed, first or again, and nothing has failed */
    SF_CACHE_FAILING, /* a list or watch has failed, and no watch has held up since */
};

struct sf_cache_health {
    enum sf_cache_state state;
    /* When it was last current, or was started, by sf_now_ms(). Trying again does not move this,
     * so a caller can wait out a brief failure. 0 while it is current. */
    int64_t since_ms;
    /* While failing, the latest failure, with its remedy. Otherwise NULL. Valid until the loop's
     * next turn. */
    const struct sf_error *why;
};

/* The one in the worse state, or else the one that has been in it longer. */
static inline struct sf_cache_health sf_cache_health_worse(struct sf_cache_health a,
                                                           struct sf_cache_health b)
{
    return b.state > a.state || (b.state == a.state && b.since_ms < a.since_ms) ? b : a;
}

#endif
