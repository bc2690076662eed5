#include "shard/owner/load_reporter.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "kube/object.h"
#include "shard/owner/coverage.h"

struct judge {
    const struct sf_work *work;
    const struct sf_ring *ring;
};

static bool is_fixed(void *user, const sf_object *object)
{
    const struct judge *judge = user;
    struct sf_marks marks = sf_marks_of(judge->ring, sf_object_metadata(object));
    return marks.drain[0] || sf_marks_are_pin(judge->ring, &marks) ||
           sf_follows_an_owner(judge->work, object);
}

const char *sf_report_load(const struct sf_work *work, const struct sf_ring *ring,
                           const char *leader, struct sf_arena *arena)
{
    if (!work->measure)
        return NULL;
    struct sf_load_request request = {ring->balances_load, is_fixed, &(struct judge){work, ring}};
    struct sf_load load = {leader, sf_wall_us(), work->measure(work->user, &request, arena)};
    if (!load.figures.controller_count)
        return NULL;
    struct sf_buf text = {0};
    sf_load_write(&load, &text);
    return sf_arena_keep(arena, sf_buf_take(&text), free);
}
