#include "webhook/succession.h"

#include "base/duration.h"

struct sf_succession sf_succession_new(int64_t patience_ms)
{
    return (struct sf_succession){patience_ms, SF_NEVER};
}

bool sf_succession_review(struct sf_succession *succession, enum sf_sight sight, int64_t now_ms)
{
    if (sight == SF_SIGHT_CLEAR)
        succession->has_made_way = false;
    if (sight != SF_SIGHT_BLIND || succession->has_made_way) {
        succession->due_ms = SF_NEVER;
        return false;
    }
    succession->due_ms = sf_min(succession->due_ms, now_ms + succession->patience_ms);
    succession->has_made_way = now_ms >= succession->due_ms;
    return succession->has_made_way;
}
