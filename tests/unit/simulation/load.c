/* A balancer with no sense, which asks for any load move that is allowed, going by a list that may
 * be stale. What the real one chooses is tested in tests/unit/balance; here it is that whatever it
 * chooses is safe, whether the move is made, declined, given up or overtaken by a failover. */
#include "sim.h"

static void ignore(struct sim *sim, struct event *event)
{
    (void)sim;
    (void)event;
}

void load_ask_for_move(struct sim *sim, struct process *process, const struct sf_roster *roster,
                       const struct thing objects[OBJECTS])
{
    if (!sim->ring.balances_load || !sim->stormy)
        return;
    int index = (int)between(sim, 0, OBJECTS - 1);
    const char target[] = {(char)('a' + between(sim, 0, SHARDS - 1)), '\0'};
    struct sf_marks marks = marks_of(objects[index]);
    struct sf_subject subject = subject_of(index);
    if (!sf_may_move_for_load(roster, &subject, &marks, NULL, marks.shard, target))
        return;
    note(sim, process, "wants object %d on %s for load", index, target);
    marks = sf_marks_moving_for_load(&marks, target);
    request(sim, &(struct event){ignore, process, .index = index, .serve = serve_relabel,
                                 .thing = with_marks(objects[index], &marks)});
}

bool load_keeps_in_place(const struct sf_roster *roster, int index, struct thing object)
{
    struct sf_subject subject = subject_of(index);
    struct sf_shard home = sf_roster_find(roster, (char[]){object.shard, '\0'});
    return roster->ring->balances_load && object.load == object.shard &&
           sf_shard_is_candidate(roster, &home, &subject);
}
