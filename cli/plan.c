/* shardfleet plan: what would move now, or if shards were added or removed, or spec.balance were
 * changed. It writes nothing. */
#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/listing.h"
#include "cli/load_table.h"
#include "cli/operator.h"
#include "kube/object.h"
#include "webhook/load/balancer.h"

enum {
    BAR_WIDTH = 20,
    MOST_LISTED = 10,
};

struct settings {
    struct sf_strings added;
    struct sf_strings removed;
    int64_t pool_shards; /* 0: as it is */
    const char *balance;
};

static const struct sf_flag flags[] = {
    {"add", SF_FLAG_STRINGS, offsetof(struct settings, added), "NAME",
     .help = "Suppose that this shard starts, with the weight and tenants that the ring gives it."},
    {"remove", SF_FLAG_STRINGS, offsetof(struct settings, removed), "NAME",
     .help = "Suppose that this shard stops for good."},
    {"pool-shards", SF_FLAG_INT, offsetof(struct settings, pool_shards), "N",
     .help = "Suppose that the ring's pool has this many shards.", .min = 1,
     .max = SF_MAX_POOL_SHARDS},
    {"balance", SF_FLAG_STRING, offsetof(struct settings, balance), "Hash|Load",
     .help = "Suppose that the ring's spec.balance is this."},
    {0},
};

struct tally {
    size_t now;
    size_t leaving;
    size_t arriving;
    bool has_load; /* which is shown only with a preview of load moves */
    double load;
    double load_after;
};

struct plan {
    struct sf_snapshot snapshot;
    struct sf_ring ring;     /* as supposed; it borrows from the snapshot's */
    struct sf_shard *shards; /* likewise */
    struct tally *tallies;   /* one for each */
    size_t count;
    struct sf_listing moves;
    struct sf_listing unserved;
    struct sf_listing held; /* by a shard that cannot hand anything over */
    bool previews_load;
    const char *load_note;
};

/* plan->count if there is none. */
static size_t index_of(const struct plan *plan, const char *name)
{
    size_t index = 0;
    while (index < plan->count && !sf_same(plan->shards[index].name, name))
        index++;
    return index;
}

static sf_status check_settings(const struct settings *settings, struct sf_error *err)
{
    const char *balance = settings->balance;
    if (balance && !sf_same(balance, "Hash") && !sf_same(balance, "Load"))
        return sf_fail(err, SF_EINVAL, "--balance: \"%s\" is not Hash or Load", balance);
    for (size_t i = 0; i < settings->added.count; i++) {
        const char *name = settings->added.items[i];
        if (!sf_is_dns_subdomain(name) || !sf_is_label_value(name))
            return sf_fail(err, SF_EINVAL,
                           "--add: \"%s\" cannot name a shard; use up to 63 of a-z, 0-9, - and .",
                           name);
        for (size_t j = 0; j < settings->removed.count; j++) {
            if (sf_same(name, settings->removed.items[j]))
                return sf_fail(err, SF_EINVAL, "--add and --remove both name %s; drop one", name);
        }
    }
    return SF_OK;
}

static void suppose_live(struct plan *plan, const char *name)
{
    size_t index = index_of(plan, name);
    plan->count += index == plan->count;
    plan->shards[index].name = name;
    plan->shards[index].state = SF_SHARD_LIVE;
}

static sf_status suppose_pool(struct plan *plan, int64_t size, struct sf_arena *arena,
                              struct sf_error *err)
{
    if (!plan->snapshot.roster.ring->pool.shards)
        return sf_fail(err, SF_EINVAL,
                       "--pool-shards: the ring has no pool; use --add or --remove");
    plan->ring.pool.shards = size;
    for (int64_t i = 0; i < size; i++)
        suppose_live(plan, sf_arena_strdup(arena, sf_pool_shard_name(i).text));
    return SF_OK;
}

static sf_status suppose(struct plan *plan, const struct settings *settings, struct sf_arena *arena,
                         struct sf_error *err)
{
    const struct sf_roster *roster = &plan->snapshot.roster;
    plan->ring = *roster->ring;
    if (settings->balance && sf_ring_set_balance(&plan->ring, settings->balance, err) != SF_OK)
        return sf_wrap(err, "--balance");
    /* The last is for "no shard". */
    size_t room = roster->count + settings->added.count + (size_t)settings->pool_shards + 1;
    plan->shards = sf_arena_alloc(arena, room, sizeof *plan->shards);
    plan->tallies = sf_arena_alloc(arena, room, sizeof *plan->tallies);
    for (; plan->count < roster->count; plan->count++)
        plan->shards[plan->count] = roster->shards[plan->count];

    if (settings->pool_shards && suppose_pool(plan, settings->pool_shards, arena, err) != SF_OK)
        return err->code;
    for (size_t i = 0; i < settings->removed.count; i++) {
        if (sf_snapshot_require_shard(&plan->snapshot, settings->removed.items[i], err) != SF_OK)
            return sf_wrap(err, "--remove");
        plan->shards[index_of(plan, settings->removed.items[i])].state = SF_SHARD_DOWN;
    }
    for (size_t i = 0; i < settings->added.count; i++) {
        const char *name = settings->added.items[i];
        if (sf_roster_find(roster, name).state == SF_SHARD_LIVE)
            return sf_fail(err, SF_EEXISTS, "--add: %s is live already; choose another name", name);
        suppose_live(plan, name);
    }
    return SF_OK;
}

static void foresee(struct plan *plan, struct sf_arena *arena)
{
    struct sf_roster roster = {&plan->ring, plan->shards, plan->count,
                               plan->snapshot.roster.unsharded};
    for (size_t i = 0; i < plan->snapshot.count; i++) {
        struct sf_entry *entry = &plan->snapshot.entries[i];
        struct sf_forecast forecast = sf_entry_forecast(entry, &roster);
        struct tally *from = &plan->tallies[index_of(plan, entry->marks.shard)];
        struct sf_listed listed = {entry, NULL, forecast.reason};
        from->now++;
        if (!forecast.served)
            SF_PUSH(plan->unserved.items, plan->unserved.count, listed);
        else if (forecast.reason == SF_REASON_CANNOT_ACKNOWLEDGE)
            SF_PUSH(plan->held.items, plan->held.count, listed);
        if (sf_same(forecast.marks.shard, entry->marks.shard))
            continue;

        from->leaving++;
        plan->tallies[index_of(plan, forecast.marks.shard)].arriving++;
        sf_entry_judge(entry, &roster);
        listed.target = sf_arena_strdup(arena, forecast.marks.shard);
        listed.reason = entry->owner ? SF_REASON_OWNER : entry->verdict.reason;
        SF_PUSH(plan->moves.items, plan->moves.count, listed);
    }
    sf_arena_keep(arena, plan->unserved.items, free);
    sf_arena_keep(arena, plan->held.items, free);
}

/* NULL if it has gone, or is no longer free to move. */
static const struct sf_entry *entry_to_move(const struct plan *plan, const struct sf_roster *roster,
                                            const struct sf_load_move *move)
{
    for (size_t i = 0; i < plan->snapshot.count; i++) {
        const struct sf_entry *entry = &plan->snapshot.entries[i];
        if (!sf_same(sf_key_in(move->object, entry->resource), sf_object_key(entry->object)))
            continue;
        const struct sf_marks *owner = entry->owner ? &entry->owner->marks : NULL;
        bool is_free =
            sf_judge(roster, &entry->subject, &entry->marks, owner).action == SF_ACTION_NONE &&
            sf_may_move_for_load(roster, &entry->subject, &entry->marks, owner, move->from,
                                 move->to);
        return is_free ? entry : NULL;
    }
    return NULL;
}

static struct sf_shard_reading *read_loads(struct plan *plan, struct sf_arena *arena)
{
    struct sf_shard_reading *readings = sf_arena_alloc(arena, plan->count + 1, sizeof *readings);
    for (size_t i = 0; i < plan->count; i++) {
        const struct sf_load *summary = &plan->snapshot.news[i].load;
        if (plan->shards[i].state != SF_SHARD_LIVE ||
            plan->snapshot.news[i].load_status != SF_LOAD_REPORTED)
            continue;
        readings[i].summary = summary;
        plan->tallies[i].has_load = true;
        plan->tallies[i].load = plan->tallies[i].load_after = summary->total.load;
    }
    return readings;
}

static void foresee_load_moves(struct plan *plan, struct sf_arena *arena)
{
    struct sf_roster roster = {&plan->ring, plan->shards, plan->count};
    struct sf_load_plan chosen = sf_balancer_preview(&roster, read_loads(plan, arena), 0, arena);
    plan->previews_load = true;
    for (size_t i = 0; i < chosen.count; i++) {
        const struct sf_load_move *move = &chosen.moves[i];
        const struct sf_entry *entry = entry_to_move(plan, &roster, move);
        if (!entry)
            continue;
        struct tally *from = &plan->tallies[index_of(plan, move->from)];
        struct tally *to = &plan->tallies[index_of(plan, move->to)];
        from->leaving++;
        from->load_after -= move->load;
        to->arriving++;
        to->load_after += move->load;
        SF_PUSH(plan->moves.items, plan->moves.count,
                (struct sf_listed){entry, move->to, move->reason});
    }
    if (plan->ring.never_rebalances)
        plan->load_note = "Nothing moves for load, as the ring's rebalancePolicy is Never.";
    else if (chosen.unreported)
        plan->load_note = sf_arena_format(
            arena, "Nothing moves for load, as shard %s has no usable load summary.",
            chosen.unreported);
    else if (chosen.count)
        plan->load_note = "These are the first moves for load, should it last. More may follow.";
}

static size_t after(const struct tally *tally)
{
    return tally->now - tally->leaving + tally->arriving;
}

/* A shard past the pool's size runs only while it has objects. */
static void retire_empty_shards(struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        if (sf_pool_has_shed(&plan->ring.pool, plan->shards[i].name) &&
            after(&plan->tallies[i]) == 0)
            plan->shards[i].state = SF_SHARD_DOWN;
    }
}

static void show_shards(struct sf_page *page, const struct plan *plan)
{
    size_t busiest = 0;
    for (size_t i = 0; i < plan->count; i++)
        busiest = after(&plan->tallies[i]) > busiest ? after(&plan->tallies[i]) : busiest;
    sf_page_headings(page, (const char *const[]){"SHARD", "WOULD BE", "NOW", "OUT", "IN", "AFTER",
                                                 plan->previews_load ? "LOAD" : NULL, NULL});
    for (size_t i = 0; i < plan->count; i++) {
        const struct tally *tally = &plan->tallies[i];
        enum sf_shard_state state = plan->shards[i].state;
        sf_page_cell(page, SF_BOLD, "%s", plan->shards[i].name);
        sf_page_cell(page, sf_state_style(state), "%s", sf_shard_state_name(state));
        sf_page_number(page, tally->now);
        sf_page_number(page, tally->leaving);
        sf_page_number(page, tally->arriving);
        sf_page_number(page, after(tally));
        if (tally->has_load)
            sf_page_cell(page, SF_PLAIN, "%.2f -> %.2f", tally->load, tally->load_after);
        else if (plan->previews_load)
            sf_page_cell(page, SF_DIM, "-");
        sf_page_cell(page, state == SF_SHARD_LIVE ? SF_ACCENT : SF_BAD, "%s",
                     sf_page_bar(page, after(tally), busiest, BAR_WIDTH, false));
        sf_page_end_row(page);
    }
    sf_page_end_table(page);
}

static void show_listing(struct sf_page *page, const struct sf_listing *listing,
                         enum sf_style style, const char *fate)
{
    if (listing->count == 0)
        return;
    sf_page_end_line(page);
    sf_page_line(page, style, "%s would %s:", sf_page_count(page, listing->count, "object"), fate);
    sf_listing_show(listing, MOST_LISTED, page);
}

static void show(struct sf_page *page, const struct plan *plan)
{
    sf_page_add(page, SF_BOLD, "Ring %s", plan->snapshot.roster.ring->name);
    sf_page_line(page, SF_PLAIN, ": %zu of %s would move. Nothing has been changed.",
                 plan->moves.count, sf_page_count(page, plan->snapshot.count, "object"));
    if (plan->snapshot.problem)
        sf_page_line(page, SF_BAD, "Not ready: %s", plan->snapshot.problem);
    if (plan->load_note)
        sf_page_line(page, SF_PLAIN, "%s", plan->load_note);
    sf_page_end_line(page);
    show_shards(page, plan);
    show_listing(page, &plan->moves, SF_PLAIN, "move");
    show_listing(page, &plan->held, SF_WARNING, "belong elsewhere, but stay");
    show_listing(page, &plan->unserved, SF_BAD, "have no live shard");
}

static sf_doc *plan_json(const struct plan *plan, struct sf_arena *arena)
{
    sf_doc *doc = sf_json_doc(arena);
    sf_set_string(doc, "/ring", plan->snapshot.roster.ring->name);
    sf_set_int(doc, "/objects", (int64_t)plan->snapshot.count);
    sf_set_value(doc, "/shards", SF_JSON("[]"));
    for (size_t i = 0; i < plan->count; i++) {
        sf_doc *shard = sf_json_doc(arena);
        sf_set_string(shard, "/name", plan->shards[i].name);
        sf_set_string(shard, "/state", sf_shard_state_name(plan->shards[i].state));
        sf_set_int(shard, "/now", (int64_t)plan->tallies[i].now);
        sf_set_int(shard, "/after", (int64_t)after(&plan->tallies[i]));
        if (plan->tallies[i].has_load) {
            sf_set_figure(shard, "/load", plan->tallies[i].load);
            sf_set_figure(shard, "/loadAfter", plan->tallies[i].load_after);
        }
        sf_set_value(doc, "/shards/-", sf_doc_value(shard));
    }
    if (plan->load_note)
        sf_set_string(doc, "/note", plan->load_note);
    sf_listing_store(&plan->moves, doc, "/moves");
    sf_listing_store(&plan->held, doc, "/held");
    sf_listing_store(&plan->unserved, doc, "/unserved");
    return doc;
}

static int act(struct sf_task *task)
{
    struct plan plan = {0};
    if (check_settings(task->settings, &task->err) != SF_OK)
        return SF_EXIT_USAGE;
    if (sf_snapshot_named(task->console, task->arguments.items[0], true, &task->arena,
                          &plan.snapshot, &task->err) != SF_OK ||
        suppose(&plan, task->settings, &task->arena, &task->err) != SF_OK)
        return SF_EXIT_FAILURE;
    foresee(&plan, &task->arena);
    retire_empty_shards(&plan);
    /* What the shards would carry after one has come or gone has yet to be measured. */
    const struct settings *settings = task->settings;
    if (plan.ring.balances_load && !settings->added.count && !settings->removed.count &&
        !settings->pool_shards)
        foresee_load_moves(&plan, &task->arena);
    sf_arena_keep(&task->arena, plan.moves.items, free);
    if (task->json)
        sf_task_add_json(task, plan_json(&plan, &task->arena));
    else
        show(&task->page, &plan);
    return 0;
}

static int run(int argc, char **argv)
{
    struct settings settings;
    struct sf_operation operation = {&sf_plan_command, .least_arguments = 1, .most_arguments = 1,
                                     .settings = &settings, .act = act};
    return sf_operate(&operation, argc, argv);
}

const struct sf_command sf_plan_command = {
    .name = "plan",
    .arguments = "RING",
    .summary = "Show what load, or adding or removing shards, would move",
    .flags = (const struct sf_flag *const[]){flags, sf_output_flags, sf_cluster_flags, NULL},
    .run = run,
};
