/* A bout begins when a shard has been well over its share for a while, and brings every shard close
 * to its own. The gap between those two limits is what keeps a settled fleet still. A load that
 * wanders cannot be settled, so each bout that runs out of time makes the next wait longer for the
 * excess to prove itself.
 *
 * Within a bout the busiest shard gives up the object that most lowers the sum of the squares of
 * the loads. That sum falls with every move, so objects cannot go round in circles. */
#include "webhook/load/steady.h"

#include "base/duration.h"
#include "base/text.h"

#include <math.h>

enum {
    SETTLE_MS = SF_LOAD_LEAST_SPAN_MS + 1000,
    FIRST_PATIENCE_MS = 15 * 1000,
    LAST_PATIENCE_MS = 8 * 60 * 1000,
    FORGIVEN_MS = 30 * 60 * 1000,
    LONGEST_BOUT_MS = 90 * 1000,
    CALM_MS = 15 * 1000, /* ends a bout */
    /* For so long a bout holds a place for the best object, if it is running whenever it is seen.
     */
    HOLD_MS = 20 * 1000,
};

static const double begins_at = 1.10; /* times its share */
static const double ends_at = 1.03;
static const double least_excess = 0.02; /* workers; less is not worth a write */
static const double fading = 0.75;       /* an excess that shrinks to this part is mending itself */
static const double least_gap = 1.025;   /* of the sender's load over what the receiver will have */
static const double fullest = 0.9;       /* of a receiver's workers, beyond which a queue forms */
static const double usual_part = 0.8;    /* of the load, for usual_period_ms() */

/* A shard whose load is known well enough to compare. */
struct peer {
    struct sf_sheet_row *row;
    double share;
    double least; /* its share, or else the load that it cannot be rid of */
    const struct sf_object_load *dearest;
    bool sheds;
};

struct peers {
    struct sf_sheet *sheet;
    struct peer *items;
    size_t count;
    bool holds_places;
};

/* Who is compared */

static int by_period(const void *a, const void *b)
{
    int64_t first = sf_object_period_ms(*(const struct sf_object_load *const *)a);
    int64_t second = sf_object_period_ms(*(const struct sf_object_load *const *)b);
    return (first > second) - (first < second);
}

/* Most of the ring's load comes from objects that run at least this often. A shard measures an
 * object from its second reconcile, so until then a new leader or a new shard only looks idle. */
static int64_t usual_period_ms(const struct sf_sheet *sheet)
{
    const struct sf_object_load **objects = NULL;
    size_t count = 0;
    double total = 0;
    for (size_t i = 0; i < sheet->roster->count; i++) {
        const struct sf_load *summary = sheet->rows[i].summary;
        for (size_t j = 0; summary && j < summary->figures.object_count; j++) {
            SF_PUSH(objects, count, &summary->figures.objects[j]);
            total += summary->figures.objects[j].load;
        }
    }
    if (count)
        qsort((void *)objects, count, sizeof(struct sf_object_load *), by_period);
    int64_t period_ms = 0;
    double left = total * usual_part;
    for (size_t i = 0; i < count && left > 0; i++) {
        period_ms = sf_object_period_ms(objects[i]);
        left -= objects[i]->load;
    }
    free((void *)objects);
    return period_ms;
}

static bool has_settled(const struct sf_sheet_row *row, int64_t period_ms)
{
    int64_t quiet_ms =
        sf_min(row->summary->figures.span_ms, row->measured_ms - row->history->in_flux_ms);
    return quiet_ms >= SETTLE_MS + period_ms &&
           row->measured_ms >= row->history->backlogged_ms + SETTLE_MS;
}

static bool share_a_tenant(const struct sf_ring_shard *a, const struct sf_ring_shard *b)
{
    for (size_t i = 0; a && b && i < a->tenant_count; i++) {
        for (size_t j = 0; j < b->tenant_count; j++) {
            if (sf_same(a->tenants[i], b->tenants[j]))
                return true;
        }
    }
    return false;
}

static bool is_dedicated(const struct sf_sheet *sheet, const struct sf_sheet_row *row)
{
    return sf_shard_is_dedicated(sheet->roster->ring, &sheet->roster->shards[row - sheet->rows]);
}

/* Of the load of the shared shards, or of those that are dedicated to the same tenants. */
static double share_of(const struct peers *peers, const struct sf_sheet_row *row)
{
    const struct sf_ring *ring = peers->sheet->roster->ring;
    bool dedicated = is_dedicated(peers->sheet, row);
    double load = 0;
    double weight = 0;
    for (size_t i = 0; i < peers->count; i++) {
        const struct sf_sheet_row *other = peers->items[i].row;
        bool alike = dedicated ? other == row || share_a_tenant(sf_ring_shard(ring, row->name),
                                                                sf_ring_shard(ring, other->name))
                               : !is_dedicated(peers->sheet, other);
        load += alike ? other->load : 0;
        weight += alike ? other->weight : 0;
    }
    return load * row->weight / weight;
}

static void find_least(const struct sf_sheet *sheet, struct peer *peer)
{
    const struct sf_load *summary = peer->row->summary;
    double fixed = 0;
    for (size_t i = 0; i < summary->figures.object_count; i++) {
        const struct sf_object_load *object = &summary->figures.objects[i];
        bool is_dearest = !peer->dearest || object->load > peer->dearest->load;
        if (!object->fixed && !is_dearest)
            continue;
        const struct sf_ledger_entry *last =
            sf_ledger_find(sheet->ledger, sf_load_object_name(summary, object, sheet->arena));
        if (last && sf_ledger_entry_counts(last) && sf_same(last->from, peer->row->name))
            continue; /* the sheet has taken it off already */
        fixed += object->fixed ? object->load : 0;
        peer->dearest = is_dearest ? object : peer->dearest;
    }
    peer->least = fmax(peer->share, fmax(fixed, peer->dearest ? peer->dearest->load : 0));
}

static struct peers find_peers(struct sf_sheet *sheet, bool impatient)
{
    struct peers peers = {
        sheet, sf_arena_alloc(sheet->arena, sheet->roster->count + 1, sizeof(struct peer))};
    int64_t period_ms = usual_period_ms(sheet);
    for (struct sf_sheet_row *row = sheet->rows; row < sheet->rows + sheet->roster->count; row++) {
        if (row->summary && (impatient || has_settled(row, period_ms)))
            peers.items[peers.count++].row = row;
        else if (row->summary)
            row->history->over_since_ms = SF_NEVER;
    }
    for (size_t i = 0; i < peers.count; i++) {
        peers.items[i].share = share_of(&peers, peers.items[i].row);
        find_least(sheet, &peers.items[i]);
    }
    return peers;
}

/* Choosing */

struct choice {
    struct sf_candidate *candidate;
    struct sf_sheet_row *to;
    double gain;
};

static double level_of(const struct sf_sheet_row *row)
{
    return row->load / row->weight;
}

static bool is_over(const struct peer *peer, double limit)
{
    return peer->row->load > peer->least * limit;
}

static void consider(const struct peers *peers, const struct peer *from,
                     struct sf_candidate *candidate, struct choice *best)
{
    const struct sf_object_load *object = candidate->reported;
    /* Wherever such an object goes, the rest has to leave. The rest may as well leave here. */
    bool is_giant = object == from->dearest && object->load * 2 > from->share;
    for (const struct peer *to = peers->items; to < peers->items + peers->count; to++) {
        double after = to->row->load + object->load * candidate->charge;
        double gain = object->load * (level_of(from->row) - after / to->row->weight);
        if (gain <= best->gain || after / to->row->weight * least_gap > level_of(from->row) ||
            (is_giant && after > to->share * ends_at))
            continue;
        const struct sf_sheet_queue *queue =
            sf_sheet_destination(peers->sheet, from->row, candidate, to->row);
        if (queue && queue->load + object->load <= fullest * (double)queue->reported->workers)
            *best = (struct choice){candidate, to->row, gain};
    }
}

static struct choice best_from(const struct peers *peers, const struct peer *from)
{
    struct choice best = {0};
    sf_sheet_find_candidates(peers->sheet, from->row);
    for (size_t i = 0; i < from->row->candidate_count; i++) {
        struct sf_candidate *candidate = &from->row->candidates[i];
        const struct sf_object_load *object = candidate->reported;
        bool may_pause = peers->holds_places && object->load < fullest;
        if (!candidate->spent && (object->state != SF_OBJECT_RUNNING || may_pause))
            consider(peers, from, candidate, &best);
    }
    return best;
}

static struct peer *busiest(const struct peers *peers)
{
    struct peer *found = NULL;
    for (struct peer *peer = peers->items; peer < peers->items + peers->count; peer++) {
        if (peer->sheds && is_over(peer, ends_at) && sf_sheet_row_may_send(peer->row) &&
            !peer->row->is_guessed && (!found || level_of(peer->row) > level_of(found->row)))
            found = peer;
    }
    return found;
}

/* Returns false if it found nothing that would help. */
static bool shed(const struct peers *peers)
{
    bool found = false;
    for (struct peer *from; (from = busiest(peers));) {
        struct choice choice = best_from(peers, from);
        if (!choice.candidate)
            from->sheds = false;
        else if (choice.candidate->reported->state == SF_OBJECT_RUNNING)
            sf_sheet_suppose(from->row, choice.candidate, choice.to);
        else
            sf_sheet_move(peers->sheet, from->row, choice.candidate, choice.to, SF_REASON_LOAD);
        found = found || choice.candidate;
    }
    return found;
}

/* Bouts */

static bool has_lasting_excess(const struct peer *peer, const struct sf_bouts *bouts,
                               int64_t now_ms)
{
    struct sf_shard_history *history = peer->row->history;
    double excess = peer->row->load - peer->least;
    if (!is_over(peer, begins_at) || excess < least_excess) {
        history->over_since_ms = SF_NEVER;
        return false;
    }
    if (history->over_since_ms == SF_NEVER || excess < history->over_by * fading) {
        history->over_since_ms = now_ms;
        history->over_by = excess;
    }
    int64_t patience_ms = sf_backoff_ms(FIRST_PATIENCE_MS, LAST_PATIENCE_MS, 2 * bouts->in_vain);
    return bouts->impatient || now_ms >= history->over_since_ms + patience_ms;
}

static void await_bout(struct peers *peers, struct sf_bouts *bouts, int64_t now_ms)
{
    if (now_ms >= bouts->began_ms + FORGIVEN_MS)
        bouts->in_vain = 0;
    for (size_t i = 0; i < peers->count; i++)
        peers->items[i].sheds = has_lasting_excess(&peers->items[i], bouts, now_ms);
    peers->holds_places = true;
    if (shed(peers))
        *bouts = (struct sf_bouts){true, now_ms, now_ms, bouts->in_vain, bouts->impatient};
}

static void continue_bout(struct peers *peers, struct sf_bouts *bouts, int64_t now_ms)
{
    bool is_unsure = false;
    for (size_t i = 0; i < peers->count; i++) {
        peers->items[i].sheds = true;
        peers->items[i].row->history->over_since_ms = SF_NEVER;
        is_unsure = is_unsure || peers->items[i].row->is_guessed;
    }
    peers->holds_places = now_ms < bouts->began_ms + HOLD_MS;
    if (shed(peers) || is_unsure)
        bouts->needed_ms = now_ms;
}

void sf_even_out_load(struct sf_sheet *sheet, struct sf_bouts *bouts)
{
    int64_t now_ms = sheet->now_ms;
    struct peers peers = find_peers(sheet, bouts->impatient);
    bool is_calm = now_ms >= bouts->needed_ms + CALM_MS;
    if (bouts->running && (is_calm || now_ms >= bouts->began_ms + LONGEST_BOUT_MS)) {
        bouts->running = false;
        bouts->in_vain += !is_calm;
    }
    if (!bouts->running)
        await_bout(&peers, bouts, now_ms);
    if (bouts->running)
        continue_bout(&peers, bouts, now_ms);
}
