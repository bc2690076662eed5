/* Drives the real steps of a move, as shard/owner/mover.c does. */
#include "sim.h"

static void proceed(struct sim *sim, struct process *process, int index);

static void finish(struct sim *sim, struct process *process, int index, bool succeeded)
{
    struct courier *courier = &process->couriers[index];
    courier->token = 0;
    if (process->shard) {
        sim->outcome.handoffs += succeeded;
        replica_on_moved(sim, process, index, succeeded);
    } else if (courier->object.shard) {
        sim->outcome.failovers += succeeded;
    } else {
        sim->outcome.placements += succeeded;
    }
}

static void on_reply(struct sim *sim, struct event *event)
{
    struct courier *courier = &event->process->couriers[event->index];
    if (courier->token != event->token)
        return;
    if (event->result != RESULT_OK) {
        finish(sim, event->process, event->index, false);
        return;
    }
    if (courier->move.step == SF_MOVE_READ_CHILDREN) {
        courier->child = event->list[STREAM_CHILDREN][event->index];
        struct sf_marks child = marks_of(courier->child);
        if (courier->child.version)
            sf_move_see_child(&courier->move, &child, false);
    }
    if (courier->move.step == SF_MOVE_VERIFY) {
        struct thing object = event->list[STREAM_OBJECTS][event->index];
        struct sf_marks current = marks_of(object);
        sf_move_verify(&courier->move, &current, object.version > courier->object.version);
    } else {
        sf_move_advance(&courier->move);
    }
    proceed(sim, event->process, event->index);
}

static void proceed(struct sim *sim, struct process *process, int index)
{
    const struct courier *courier = &process->couriers[index];
    enum sf_move_step step = courier->move.step;
    bool writes = step == SF_MOVE_WRITE_CHILDREN || step == SF_MOVE_WRITE_OBJECT;
    bool entitled = !courier->object.shard || holds_lease(sim, process, courier->object.shard);
    if (step >= SF_MOVE_DONE || (writes && !entitled)) {
        finish(sim, process, index, step == SF_MOVE_DONE);
        return;
    }

    struct event event = {on_reply, process, .token = courier->token, .index = index,
                          .serve = writes ? serve_relabel : serve_list};
    if (step == SF_MOVE_WRITE_CHILDREN) {
        event.stream = STREAM_CHILDREN;
        event.thing = courier->child;
        event.thing.shard = courier->move.target[0];
    } else if (step == SF_MOVE_WRITE_OBJECT) {
        struct sf_marks result = sf_move_result(&courier->move);
        event.thing = with_marks(courier->object, &result);
        event.unconditional = sim->flaw == FLAW_NO_LAST_PRECONDITION && courier->object.shard;
    }
    request(sim, &event);
}

void courier_start(struct sim *sim, struct process *process, int index, struct thing object,
                   const char *target)
{
    note(sim, process, "moves object %d v%u to %s", index, object.version, target);
    struct sf_marks from = marks_of(object);
    process->couriers[index] = (struct courier){
        .token = ++sim->tokens,
        .move = sf_move_begin(&from, target, true, false),
        .object = object,
    };
    proceed(sim, process, index);
}
