/* A summary only names an object, so each move begins by reading it. It ends with another read, as
 * the watch of handoffs shows that one is over and not whether the object arrived. */
#include "webhook/load_moves.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/object.h"
#include "shard/owner/relabel.h"
#include "shard/ring/report.h"
#include "webhook/load/balancer.h"
#include "webhook/planned_move.h"

#include <stdio.h>

enum {
    STEP_MS = 500,
    WISH_MS = 10 * 1000, /* after which the summaries behind it are too old */
    MAX_READS = 16,
};

/* A summary, parsed once for each version of its Lease. */
struct parsed_lease {
    const sf_object *lease;
    enum sf_load_status status;
    struct sf_load summary;
    struct sf_arena arena;
    UT_hash_handle hh;
    char shard[];
};

struct load_move {
    struct sf_load_moves *moves;
    const struct sf_resource *resource;
    struct sf_load_wish wish;
    int64_t ended_ms; /* SF_NEVER until the move queue is done with it */
    struct sf_kube_call *call;
    struct load_move *prev, *next; /* while it waits to read */
    UT_hash_handle hh;
    char object[];
};

struct sf_load_moves {
    const struct sf_finder_options *options;
    struct sf_balancer *balancer;
    struct parsed_lease *leases;
    struct load_move *by_object;
    struct load_move *to_read;
    size_t reads;
    struct sf_timer step;
};

/* Moves */

static void free_move(struct load_move *move)
{
    sf_kube_cancel(move->call);
    free(move);
}

static void end(struct load_move *move, bool arrived)
{
    struct sf_load_moves *moves = move->moves;
    sf_balancer_moved(moves->balancer, move->object, arrived, sf_min(move->ended_ms, sf_now_ms()));
    HASH_DEL(moves->by_object, move);
    free_move(move);
}

static void start_reads(struct sf_load_moves *moves);

static void on_read(void *user, const struct sf_kube_reply *reply)
{
    struct load_move *move = user;
    struct sf_load_moves *moves = move->moves;
    const struct sf_ring *ring = sf_view_ring(moves->options->view);
    const sf_object *object =
        reply->status == SF_OK ? sf_object_new(reply->body, NULL, NULL) : NULL;
    move->call = NULL;
    moves->reads--;
    if (move->ended_ms != SF_NEVER)
        end(move, !object || sf_same(sf_object_marks(ring, object).shard, move->wish.to));
    else if (!object || !sf_move_queue_add_for_load(moves->options->queue, move->resource, object,
                                                    &move->wish))
        end(move, false);
    sf_object_unref(object);
    start_reads(moves);
}

static void start_reads(struct sf_load_moves *moves)
{
    for (; moves->to_read && moves->reads < MAX_READS; moves->reads++) {
        struct load_move *move = moves->to_read;
        DL_DELETE(moves->to_read, move);
        const char *key = sf_key_in(move->object, move->resource);
        const char *slash = strchr(key, '/');
        char *namespace_name = sf_strndup(key, slash ? (size_t)(slash - key) : 0);
        struct sf_kube_request request = {SF_GET,
                                          move->resource,
                                          namespace_name,
                                          slash ? slash + 1 : key,
                                          .metadata_only = true,
                                          .done = on_read,
                                          .user = move};
        move->call = sf_kube_send(moves->options->kube, &request);
        free(namespace_name);
    }
}

static struct load_move *find_move(const struct sf_load_moves *moves, const char *object)
{
    struct load_move *move;
    HASH_FIND_STR(moves->by_object, object, move);
    return move;
}

/* NULL unless the name is that of an object of one of the ring's main resources. */
static const struct sf_resource *resource_of(const struct sf_view *view, const char *object)
{
    const struct sf_ring *ring = sf_view_ring(view);
    for (size_t i = 0; i < ring->resource_count; i++) {
        const struct sf_resource *resource = sf_view_resource(view, &ring->resources[i]);
        const char *key = resource ? sf_key_in(object, resource) : NULL;
        if (key && (strchr(key, '/') != NULL) == resource->namespaced && !sf_has_suffix(key, "/"))
            return resource;
    }
    return NULL;
}

static void begin(struct sf_load_moves *moves, const struct sf_load_move *chosen)
{
    const struct sf_resource *resource = resource_of(moves->options->view, chosen->object);
    if (find_move(moves, chosen->object)) /* two summaries listed it */
        return;
    if (!resource) {
        sf_balancer_moved(moves->balancer, chosen->object, false, sf_now_ms());
        return;
    }
    struct load_move *move = SF_NEW_NAMED(struct load_move, object, chosen->object);
    move->moves = moves;
    move->resource = resource;
    move->wish = (struct sf_load_wish){.reason = chosen->reason, .until_ms = sf_now_ms() + WISH_MS};
    snprintf(move->wish.from, sizeof move->wish.from, "%s", chosen->from);
    snprintf(move->wish.to, sizeof move->wish.to, "%s", chosen->to);
    move->ended_ms = SF_NEVER;
    HASH_ADD_STR(moves->by_object, object, move);
    DL_APPEND(moves->to_read, move);
}

void sf_load_moves_ended(struct sf_load_moves *moves, const struct sf_resource *resource,
                         const sf_object *object)
{
    struct sf_arena arena = {0};
    struct load_move *move =
        find_move(moves, sf_lease_key(&arena, resource, sf_object_key(object)));
    sf_arena_clear(&arena);
    if (!move)
        return;
    move->ended_ms = sf_now_ms();
    DL_APPEND(moves->to_read, move);
    start_reads(moves);
}

/* Readings */

static void free_parsed(struct parsed_lease *parsed)
{
    sf_object_unref(parsed->lease);
    sf_arena_clear(&parsed->arena);
    free(parsed);
}

/* Takes it from `earlier` if it is there, and leaves it in the table of this step. */
static const struct parsed_lease *parse(struct sf_load_moves *moves, struct parsed_lease **earlier,
                                        const char *shard)
{
    const struct sf_view *view = moves->options->view;
    struct parsed_lease *parsed;
    HASH_FIND_STR(*earlier, shard, parsed);
    if (parsed)
        HASH_DEL(*earlier, parsed);
    else
        parsed = SF_NEW_NAMED(struct parsed_lease, shard, shard);
    HASH_ADD_STR(moves->leases, shard, parsed);

    const sf_object *lease = sf_view_lease(view, shard);
    if (lease != parsed->lease || !lease) {
        bool was_absurd = parsed->status == SF_LOAD_ABSURD;
        sf_arena_clear(&parsed->arena);
        parsed->status = sf_load_of(lease, &parsed->arena, &parsed->summary);
        if (parsed->status == SF_LOAD_ABSURD && !was_absurd)
            SF_WARN("ignoring a shard's load summary, which cannot be true", "ring",
                    sf_view_ring(view)->name, "shard", shard);
    }
    sf_object_unref(parsed->lease);
    parsed->lease = lease;
    return parsed;
}

/* A summary's age at its renewal is by the leader's clock, and the time since then by ours. */
static struct sf_shard_reading reading_of(const struct sf_view *view,
                                          const struct parsed_lease *parsed)
{
    if (parsed->status != SF_LOAD_REPORTED)
        return (struct sf_shard_reading){0};
    struct sf_lease_name name = {sf_namespace(parsed->lease), sf_name(parsed->lease)};
    const struct sf_lease_observer *seen = sf_membership_lease(sf_view_membership(view), name);
    if (!seen)
        return (struct sf_shard_reading){0};
    int64_t measured_ms = seen->holder_heard_ms - parsed->summary.age_ms;
    bool is_fresh = sf_now_ms() < measured_ms + seen->record.duration_ms;
    return (struct sf_shard_reading){is_fresh ? &parsed->summary : NULL, measured_ms};
}

struct flux_search {
    const struct sf_roster *roster;
    struct sf_shard_reading *readings;
};

/* One that waits for a long reconcile is not a change that is going on. */
static void note_flux(void *user, const struct sf_watched_handoff *handoff)
{
    const struct flux_search *search = user;
    if (sf_now_ms() >= handoff->since_ms + WISH_MS)
        return;
    struct sf_marks marks = sf_object_marks(search->roster->ring, handoff->object);
    for (size_t i = 0; !sf_marks_for_load(&marks) && i < search->roster->count; i++) {
        const char *name = search->roster->shards[i].name;
        if (sf_same(name, marks.shard) || sf_same(name, marks.drain))
            search->readings[i].in_flux = true;
    }
}

static struct sf_shard_reading *take_readings(struct sf_load_moves *moves, struct sf_arena *arena)
{
    const struct sf_view *view = moves->options->view;
    const struct sf_roster *roster = sf_view_roster(view);
    struct sf_shard_reading *readings = sf_arena_alloc(arena, roster->count + 1, sizeof *readings);
    struct parsed_lease *earlier = moves->leases;
    moves->leases = NULL;
    for (size_t i = 0; i < roster->count; i++)
        readings[i] = reading_of(view, parse(moves, &earlier, roster->shards[i].name));
    SF_HASH_FREE_ALL(earlier, free_parsed);
    sf_handoff_watch_each(sf_move_queue_handoffs(moves->options->queue), note_flux,
                          &(struct flux_search){roster, readings});
    return readings;
}

static void step(void *user)
{
    struct sf_load_moves *moves = user;
    const struct sf_view *view = moves->options->view;
    sf_timer_after(&moves->step, STEP_MS);
    if (!sf_view_is_ready(view) || !sf_view_ring(view)->balances_load)
        return;
    struct sf_arena arena = {0};
    struct sf_load_plan plan = sf_balancer_step(moves->balancer, sf_view_roster(view),
                                                take_readings(moves, &arena), sf_now_ms(), &arena);
    for (size_t i = 0; i < plan.count; i++)
        begin(moves, &plan.moves[i]);
    sf_arena_clear(&arena);
    start_reads(moves);
}

/* Life */

struct sf_load_moves *sf_load_moves_start(const struct sf_finder_options *options)
{
    struct sf_load_moves *moves = SF_NEW(struct sf_load_moves);
    moves->options = options;
    moves->balancer = sf_balancer_new();
    sf_timer_init(&moves->step, sf_kube_loop(options->kube), step, moves);
    sf_timer_after(&moves->step, STEP_MS);
    return moves;
}

void sf_load_moves_free(struct sf_load_moves *moves)
{
    sf_timer_stop(&moves->step);
    SF_HASH_FREE_ALL(moves->by_object, free_move);
    SF_HASH_FREE_ALL(moves->leases, free_parsed);
    sf_balancer_free(moves->balancer);
    free(moves);
}
