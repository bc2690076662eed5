#include "kube/turns.h"

#include "base/hash.h"

#include <assert.h>

enum {
    TURNS_PER_BACKGROUND_TURN = 20
};

/* One tenant's waiters in one lane. It exists only while it has any. */
struct sf_tenant_line {
    UT_hash_handle hh;
    struct sf_tenant_line *prev, *next;
    enum sf_lane lane;
    struct sf_waiter *waiters;
    char tenant[];
};

void sf_turns_join(struct sf_turns *turns, struct sf_waiter *waiter, enum sf_lane lane,
                   const char *tenant)
{
    assert(lane < SF_LANE_EXEMPT);
    struct sf_turns_lane *queue = &turns->lanes[lane];
    tenant = tenant ? tenant : "";
    struct sf_tenant_line *line;
    HASH_FIND_STR(queue->by_name, tenant, line);
    if (!line) {
        line = SF_NEW_NAMED(struct sf_tenant_line, tenant, tenant);
        line->lane = lane;
        HASH_ADD_STR(queue->by_name, tenant, line);
        DL_APPEND(queue->rotation, line);
    }
    waiter->line = line;
    DL_APPEND(line->waiters, waiter);
    queue->waiting++;
}

void sf_turns_leave(struct sf_turns *turns, struct sf_waiter *waiter)
{
    struct sf_tenant_line *line = waiter->line;
    struct sf_turns_lane *queue = &turns->lanes[line->lane];
    DL_DELETE(line->waiters, waiter);
    queue->waiting--;
    if (!line->waiters) {
        DL_DELETE(queue->rotation, line);
        HASH_DEL(queue->by_name, line);
        free(line);
    }
}

static struct sf_turns_lane *choose_lane(struct sf_turns *turns)
{
    struct sf_turns_lane *urgent = &turns->lanes[SF_LANE_URGENT];
    struct sf_turns_lane *background = &turns->lanes[SF_LANE_BACKGROUND];
    if (!background->waiting)
        return urgent;
    if (urgent->waiting && ++turns->background_passed_over < TURNS_PER_BACKGROUND_TURN)
        return urgent;
    turns->background_passed_over = 0;
    return background;
}

struct sf_waiter *sf_turns_next(struct sf_turns *turns)
{
    struct sf_turns_lane *queue = choose_lane(turns);
    struct sf_tenant_line *line = queue->rotation;
    if (!line)
        return NULL;
    DL_DELETE(queue->rotation, line);
    DL_APPEND(queue->rotation, line);
    struct sf_waiter *waiter = line->waiters;
    sf_turns_leave(turns, waiter);
    return waiter;
}

bool sf_turns_can_wait(const struct sf_turns *turns)
{
    return turns->lanes[SF_LANE_URGENT].waiting == 0 &&
           turns->background_passed_over + 1 < TURNS_PER_BACKGROUND_TURN;
}

size_t sf_turns_waiting(const struct sf_turns *turns)
{
    return turns->lanes[SF_LANE_URGENT].waiting + turns->lanes[SF_LANE_BACKGROUND].waiting;
}
