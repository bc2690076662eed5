/* Drives the real steps of a move, as shard/owner/mover.c does. */
#include "sim.h"

static void proceed(struct sim *sim, struct process *process, int index);

static void finish(struct sim *sim, struct process *process, int index)
{
    struct courier *courier = &process->couriers[index];
    enum sf_move_step step = courier->move.step;
    bool succeeded = step == SF_MOVE_DONE;
    courier->token = 0;
    courier->outcome.step = step >= SF_MOVE_DONE ? step : SF_MOVE_FAILED;
    if (sim->flaw == FLAW_NO_OBJECT_FENCE)
        courier->outcome.may_land_later = false;
    if (!process->shard) {
        *(courier->object.shard ? &sim->outcome.failovers : &sim->outcome.placements) += succeeded;
        webhook_on_moved(sim, process, index, succeeded);
        return;
    }
    if (courier->move.declines)
        sim->outcome.declined += succeeded;
    else if (courier->move.gives_up)
        sim->outcome.given_up += succeeded;
    else
        *(sf_marks_for_load(&courier->move.from) ? &sim->outcome.load_moves
                                                 : &sim->outcome.handoffs) += succeeded;
    replica_on_moved(sim, process, index, &courier->outcome);
}

void courier_refresh(struct courier *courier, struct thing object)
{
    struct sf_marks marks = marks_of(object);
    if (object.version > courier->object.version && sf_marks_equal(&marks, &courier->move.from) &&
        marks.given_up == courier->move.from.given_up)
        courier->object = object;
}

static void see_child(struct courier *courier, struct thing child)
{
    struct sf_marks marks = marks_of(child);
    courier->child = child;
    if (child.version)
        courier->duty = sf_move_see_child(&courier->move, &marks, false);
    sf_move_advance(&courier->move);
}

static void take_reply(struct courier *courier, const struct event *event)
{
    struct sf_move *move = &courier->move;
    if (move->step == SF_MOVE_READ_CHILDREN) {
        see_child(courier, event->list[STREAM_CHILDREN][event->index]);
    } else if (move->step == SF_MOVE_VERIFY) {
        struct thing object = event->list[STREAM_OBJECTS][event->index];
        struct sf_marks current = marks_of(object);
        sf_move_verify(move, &current, object.version > courier->object.version);
    } else {
        courier->outcome.moved_children |= move->step == SF_MOVE_WRITE_CHILDREN;
        move->from.given_up |= move->step == SF_MOVE_CLAIM;
        if (move->step == SF_MOVE_CLAIM)
            courier_refresh(courier, event->thing);
        sf_move_advance(move);
    }
}

static void on_reply(struct sim *sim, struct event *event)
{
    struct courier *courier = &event->process->couriers[event->index];
    if (courier->token != event->token)
        return;
    if (event->result == RESULT_OK) {
        take_reply(courier, event);
    } else if (event->result == RESULT_FORBIDDEN) {
        sf_move_refuse(&courier->move, courier->duty);
        if (courier->move.step == SF_MOVE_WRITE_CHILDREN)
            sf_move_advance(&courier->move);
    } else {
        courier->outcome.may_land_later =
            event->result == RESULT_FAILED && event->serve == serve_relabel;
        finish(sim, event->process, event->index);
        return;
    }
    proceed(sim, event->process, event->index);
}

static bool is_entitled(const struct sim *sim, const struct process *process,
                        const struct courier *courier)
{
    char shard = courier->object.shard;
    return !shard || (holds_lease(sim, process, shard) &&
                      process->contenders[shard - 'a'].token == courier->hold);
}

static void proceed(struct sim *sim, struct process *process, int index)
{
    const struct courier *courier = &process->couriers[index];
    enum sf_move_step step = courier->move.step;
    bool writes = step != SF_MOVE_READ_CHILDREN && step != SF_MOVE_VERIFY;
    if (step >= SF_MOVE_DONE || (writes && !is_entitled(sim, process, courier))) {
        finish(sim, process, index);
        return;
    }

    struct event event = {on_reply, process, .token = courier->token, .index = index,
                          .serve = writes ? serve_relabel : serve_list};
    if (step == SF_MOVE_CLAIM) {
        event.thing = courier->object;
        event.thing.given_up = true;
    } else if (step == SF_MOVE_WRITE_CHILDREN) {
        event.stream = STREAM_CHILDREN;
        event.thing = courier->child;
        if (courier->duty == SF_CHILD_RELABEL)
            event.thing.shard = courier->move.target[0];
    } else if (step == SF_MOVE_WRITE_OBJECT) {
        struct sf_marks result = sf_move_result(&courier->move);
        event.thing = with_marks(courier->object, &result);
        event.unconditional = sim->flaw == FLAW_NO_LAST_PRECONDITION && courier->object.shard;
    }
    request(sim, &event);
}

static void set_out(struct sim *sim, struct event *event)
{
    if (event->process->couriers[event->index].token == event->token)
        proceed(sim, event->process, event->index);
}

static struct sf_move begin(const struct sim *sim, const struct sf_marks *from, const char *target,
                            const struct sf_move_order *order)
{
    struct sf_move move;
    if (order->declines) {
        move = sf_move_begin_decline(from, true);
    } else if (order->gives_up) {
        move = sf_move_begin_return(from, true, order->exclusive, order->moved_children);
    } else {
        move = sf_move_begin(from, target, true, false);
        move.exclusive = order->exclusive;
    }
    move.is_quiet = order->is_quiet;
    if (order->gives_up && sim->flaw == FLAW_NO_OBJECT_FENCE)
        sf_move_refuse(&move, SF_CHILD_LEAVE);
    move.fences = move.fences && sim->flaw != FLAW_NO_CHILD_FENCE;
    return move;
}

void courier_start(struct sim *sim, struct process *process, int index, struct thing object,
                   const char *target, const struct sf_move_order *order)
{
    note(sim, process, "%s object %d v%u to %s",
         order->gives_up || order->declines ? "gives up moving" : "moves", index, object.version,
         target);
    struct sf_marks from = marks_of(object);
    struct courier *courier = &process->couriers[index];
    *courier = (struct courier){
        .token = ++sim->tokens,
        .hold = object.shard ? process->contenders[object.shard - 'a'].token : 0,
        .move = begin(sim, &from, target, order),
        .object = object,
    };
    struct thing cached = process->slots[index].cached[STREAM_CHILDREN];
    if (courier->move.step == SF_MOVE_READ_CHILDREN && order->cache_has_children && chance(sim, 70))
        see_child(courier, cached.shard == process->shard ? cached : (struct thing){0});
    schedule(sim, 0, &(struct event){set_out, process, .token = courier->token, .index = index});
}
