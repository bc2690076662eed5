/* Whose turn it is for the next token. Pure.
 *
 * The urgent lane goes first, except that the background lane gets every twentieth turn while both
 * wait. Within a lane, tenants take turns, and each tenant's requests keep their order. */
#ifndef SF_KUBE_TURNS_H
#define SF_KUBE_TURNS_H

#include "kube/lane.h"

#include <stdbool.h>
#include <stddef.h>

/* A place in line, to embed in what waits. */
struct sf_waiter {
    struct sf_waiter *prev, *next;
    struct sf_tenant_line *line;
};

/* Zeroed, it is ready to use. It holds no memory while nothing waits. */
struct sf_turns {
    struct sf_turns_lane {
        struct sf_tenant_line *by_name;
        struct sf_tenant_line *rotation; /* its head is next */
        size_t waiting;
    } lanes[SF_LANE_EXEMPT];
    unsigned background_passed_over;
};

/* `tenant` is copied, and NULL is a tenant like any other. The lane may not be the exempt one. */
void sf_turns_join(struct sf_turns *turns, struct sf_waiter *waiter, enum sf_lane lane,
                   const char *tenant);
void sf_turns_leave(struct sf_turns *turns, struct sf_waiter *waiter);
/* Removes and returns the waiter whose turn it is, or NULL. */
struct sf_waiter *sf_turns_next(struct sf_turns *turns);
/* True if no urgent request waits, and the background lane is not owed its turn. */
bool sf_turns_can_wait(const struct sf_turns *turns);
size_t sf_turns_waiting(const struct sf_turns *turns);

#endif
