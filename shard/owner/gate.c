#include "shard/owner/gate.h"

#include "base/hash.h"
#include "shard/ring/report.h"

enum {
    /* Each move holds a gate closed, and they share one budget, so more would only pause longer. */
    MAX_MOVES = 8,
    MAX_BATCHED_MOVES = 256,
    MAX_PAUSED_FOR_WORK = 16,
    /* A read lists every child of the shard, so a stream of arrivals is served in batches. */
    READ_GAP_MS = 600,
    READ_BATCH = 32,
    PATIENCE_IN_LEASES = 2,
    STUCK_MS = 10 * 1000,
    STUCK_FAILURES = 3, /* of one that may have been paused under earlier leaders too */
};

/* An object that is arriving or leaving. The others need no record. */
struct entry {
    uint64_t read; /* that it waits for, or 0 */
    struct sf_handoff handoff;
    int64_t paused_ms;
    void *move;
    char *error;
    struct line *line;
    struct entry **list; /* the one of its line that it is in */
    struct entry *prev, *next;
    UT_hash_handle hh;
    char key[];
};

/* One tenant's handoffs that wait. */
struct line {
    struct entry *paused;
    struct entry *queued;
    size_t members; /* those that are moving too */
    struct line *prev, *next;
    UT_hash_handle hh;
    char tenant[];
};

/* A key in a set. */
struct member {
    int64_t until_ms; /* among the doubts */
    UT_hash_handle hh;
    char key[];
};

/* Reads are numbered from 1 and run one at a time, so each serves all who came before it began. */
struct reads {
    uint64_t begun, finished;
    uint64_t announced; /* those who waited for it have been let in */
    uint64_t for_all;   /* every object waits for this one */
    /* A write in doubt may have made a child that the cache lacks. It is whole again after a read
     * that began when that could no longer land. */
    int64_t suspect_until_ms;
    uint64_t clears_suspicion;
    size_t wanted_by; /* how many wait for the next */
    bool all_caches;
    int64_t not_before_ms;
};

struct sf_gate {
    struct sf_gate_options options;
    enum sf_term_state term;
    struct entry *entries;
    struct line *lines;
    struct line *rotation; /* its head is next */
    size_t moves;
    struct member *kept;
    struct member *doubts; /* oldest first */
    struct reads reads;
};

static struct member *find_member(struct member *set, const char *key)
{
    struct member *member;
    HASH_FIND_STR(set, key, member);
    return member;
}

static bool is_kept(const struct sf_gate *gate, const char *key)
{
    return find_member(gate->kept, key) || find_member(gate->kept, SF_EVERY_KEY);
}

static bool is_at_work(const struct sf_gate *gate, const char *key)
{
    return is_kept(gate, key) || gate->options.effects->is_busy(gate->options.user, key);
}

/* Entries and lines */

static struct entry *find_entry(const struct sf_gate *gate, const char *key)
{
    struct entry *entry;
    HASH_FIND_STR(gate->entries, key, entry);
    return entry;
}

static struct entry *entry_for(struct sf_gate *gate, const char *key)
{
    struct entry *entry = find_entry(gate, key);
    if (!entry) {
        entry = SF_NEW_NAMED(struct entry, key, key);
        HASH_ADD_STR(gate->entries, key, entry);
    }
    return entry;
}

static void join_line(struct sf_gate *gate, struct entry *entry)
{
    const char *tenant = gate->options.effects->tenant(gate->options.user, entry->key);
    HASH_FIND_STR(gate->lines, tenant, entry->line);
    if (!entry->line) {
        entry->line = SF_NEW_NAMED(struct line, tenant, tenant);
        HASH_ADD_STR(gate->lines, tenant, entry->line);
        DL_PREPEND(gate->rotation, entry->line);
    }
    entry->line->members++;
}

static void leave_line(struct sf_gate *gate, struct entry *entry)
{
    struct line *line = entry->line;
    entry->line = NULL;
    if (--line->members)
        return;
    HASH_DEL(gate->lines, line);
    DL_DELETE(gate->rotation, line);
    free(line);
}

/* Puts the entry where its handoff's state says, or frees it if there is nothing left of it. */
static void file(struct sf_gate *gate, struct entry *entry)
{
    enum sf_handoff_state state = entry->handoff.state;
    if (entry->move && state != SF_HANDOFF_MOVING) {
        gate->options.effects->call_off(gate->options.user, entry->move);
        entry->move = NULL;
        gate->moves--;
    }
    if (entry->list)
        DL_DELETE(*entry->list, entry);
    entry->list = NULL;
    if (state != SF_HANDOFF_NONE && !entry->line)
        join_line(gate, entry);
    if (state == SF_HANDOFF_QUEUED || state == SF_HANDOFF_PAUSED) {
        entry->list = state == SF_HANDOFF_QUEUED ? &entry->line->queued : &entry->line->paused;
        DL_APPEND(*entry->list, entry);
    }
    if (state == SF_HANDOFF_NONE && entry->line)
        leave_line(gate, entry);
    if (state == SF_HANDOFF_NONE && !entry->read) {
        HASH_DEL(gate->entries, entry);
        free(entry->error);
        free(entry);
    }
}

/* Arrivals */

static bool awaits_read(const struct sf_gate *gate, const struct entry *entry)
{
    return gate->reads.for_all > gate->reads.finished ||
           (entry && entry->read > gate->reads.finished);
}

/* With a NULL `key`, every object waits. A standby's caches will all be confirmed when it wins. */
static void want_read(struct sf_gate *gate, const char *key)
{
    if (gate->term != SF_TERM_CONFIRMING && gate->term != SF_TERM_LEADING)
        return;
    gate->reads.wanted_by++;
    *(key ? &entry_for(gate, key)->read : &gate->reads.for_all) = gate->reads.begun + 1;
}

static void let_arrivals_in(struct sf_gate *gate)
{
    struct reads *reads = &gate->reads;
    if (reads->announced == reads->finished)
        return;
    reads->announced = reads->finished;
    struct entry *entry, *after;
    HASH_ITER (hh, gate->entries, entry, after) {
        if (!entry->read || entry->read > reads->finished)
            continue;
        entry->read = 0;
        gate->options.effects->opened(gate->options.user, entry->key);
        if (entry->handoff.state == SF_HANDOFF_NONE)
            file(gate, entry);
    }
    if (reads->for_all == reads->finished)
        gate->options.effects->opened(gate->options.user, NULL);
}

/* Returns when a read that is wanted may begin, or SF_NEVER. */
static int64_t read_if_wanted(struct sf_gate *gate, int64_t now_ms)
{
    struct reads *reads = &gate->reads;
    if (!reads->wanted_by || reads->finished < reads->begun)
        return SF_NEVER;
    bool pressing = reads->wanted_by >= READ_BATCH || reads->for_all > reads->begun;
    bool is_free = !gate->options.has_children && !reads->all_caches;
    if (!pressing && !is_free && now_ms < reads->not_before_ms)
        return reads->not_before_ms;
    gate->options.effects->read(gate->options.user, reads->all_caches);
    reads->begun++;
    reads->wanted_by = 0;
    reads->all_caches = false;
    reads->not_before_ms = now_ms + READ_GAP_MS;
    return SF_NEVER;
}

/* An object that was created here has no children yet, and must not cost a read. */
static bool may_have_arrived(const struct sf_gate *gate, const struct sf_gate_news *news)
{
    if (!news->before)
        return news->listed || news->moved;
    /* It may have left and come back unseen, but only while another replica held the Lease or
     * after we saw the drain label. */
    return news->before->drain[0] || (news->listed && gate->term == SF_TERM_CONFIRMING);
}

/* Departures */

/* One search for the next handoff to move. */
struct search {
    int64_t now_ms;
    int64_t wake_ms;
    size_t paused_for_work;
};

static bool is_due(const struct sf_gate *gate, const struct entry *entry, struct search *search)
{
    const struct member *doubt = find_member(gate->doubts, entry->key);
    int64_t due_ms = sf_max(entry->handoff.retry_ms, doubt ? doubt->until_ms : 0);
    if (due_ms > search->now_ms)
        search->wake_ms = sf_min(search->wake_ms, due_ms);
    return due_ms <= search->now_ms;
}

static void pause_entry(struct sf_gate *gate, struct entry *entry, int64_t now_ms)
{
    entry->handoff.state = SF_HANDOFF_PAUSED;
    entry->paused_ms = now_ms;
    file(gate, entry);
}

static struct entry *first_paused(struct sf_gate *gate, struct line *line, struct search *search)
{
    struct entry *entry, *after;
    DL_FOREACH_SAFE (line->paused, entry, after) {
        const struct sf_handoff *handoff = &entry->handoff;
        if (is_at_work(gate, entry->key)) {
            search->paused_for_work++;
            entry->paused_ms = search->now_ms;
        } else if (is_due(gate, entry, search)) {
            return entry;
        } else if (handoff->exclusive && !handoff->failures) {
            /* Its last reconcile left a write in doubt, which it can wait out at work. */
            entry->handoff.state = SF_HANDOFF_QUEUED;
            file(gate, entry);
            gate->options.effects->opened(gate->options.user, entry->key);
        }
    }
    return NULL;
}

/* One that is always at work would never be found idle, so its gate closes as its turn comes. */
static struct entry *first_queued(struct sf_gate *gate, struct line *line, struct search *search)
{
    struct entry *entry, *after;
    DL_FOREACH_SAFE (line->queued, entry, after) {
        if (!is_due(gate, entry, search))
            continue;
        bool at_work = is_at_work(gate, entry->key);
        entry->handoff.declined |= at_work && entry->handoff.may_decline;
        if (!at_work || entry->handoff.declined) {
            entry->paused_ms = search->now_ms;
            return entry;
        }
        if (search->paused_for_work < MAX_PAUSED_FOR_WORK) {
            search->paused_for_work++;
            pause_entry(gate, entry, search->now_ms);
        }
    }
    return NULL;
}

/* Those whose gates are closed already go first. */
static struct entry *next_to_move(struct sf_gate *gate, struct search *search)
{
    struct entry *entry = NULL;
    search->paused_for_work = 0;
    for (struct line *line = gate->rotation; line && !entry; line = line->next)
        entry = first_paused(gate, line, search);
    for (struct line *line = gate->rotation; line && !entry; line = line->next)
        entry = first_queued(gate, line, search);
    return entry;
}

static bool cache_is_whole(struct sf_gate *gate, const struct entry *entry, int64_t now_ms)
{
    struct reads *reads = &gate->reads;
    if (reads->suspect_until_ms && now_ms >= reads->suspect_until_ms) {
        reads->suspect_until_ms = 0;
        reads->clears_suspicion = reads->begun + 1;
        reads->wanted_by++;
    }
    return !reads->suspect_until_ms && reads->clears_suspicion <= reads->finished &&
           !awaits_read(gate, entry);
}

static void start_move(struct sf_gate *gate, struct entry *entry, int64_t now_ms)
{
    const struct sf_handoff *handoff = &entry->handoff;
    struct sf_move_order order = {
        .gives_up = handoff->giving_up,
        .declines = handoff->declined,
        .exclusive = handoff->exclusive,
        .moved_children = handoff->moved_children,
        .is_quiet = handoff->exclusive || now_ms >= handoff->quiet_ms,
        .is_retry = handoff->failures > 0,
        .cache_has_children =
            handoff->exclusive && !handoff->failures && cache_is_whole(gate, entry, now_ms),
        .error = entry->error,
    };
    DL_DELETE(gate->rotation, entry->line);
    DL_APPEND(gate->rotation, entry->line);
    entry->handoff.state = SF_HANDOFF_MOVING;
    file(gate, entry);
    gate->moves++;
    entry->move = gate->options.effects->move(gate->options.user, entry->key, &order);
}

static void forget_doubt(struct sf_gate *gate, struct member *doubt)
{
    HASH_DEL(gate->doubts, doubt);
    free(doubt);
}

int64_t sf_gate_advance(struct sf_gate *gate, int64_t now_ms)
{
    let_arrivals_in(gate);
    if (gate->term != SF_TERM_LEADING)
        return SF_NEVER;
    struct search search = {now_ms, read_if_wanted(gate, now_ms)};
    struct entry *entry;
    size_t most = gate->options.in_batches ? MAX_BATCHED_MOVES : MAX_MOVES;
    while (gate->moves < most && (entry = next_to_move(gate, &search)))
        start_move(gate, entry, now_ms);
    return search.wake_ms;
}

/* Events */

void sf_gate_follow_term(struct sf_gate *gate, enum sf_term_state state)
{
    bool stopped_leading = gate->term == SF_TERM_LEADING && state != SF_TERM_LEADING;
    gate->term = state;
    if (!stopped_leading)
        return;
    struct entry *entry, *after;
    HASH_ITER (hh, gate->entries, entry, after) {
        sf_handoff_disown(&entry->handoff);
        file(gate, entry);
    }
}

bool sf_gate_see(struct sf_gate *gate, const char *key, const struct sf_gate_news *news,
                 int64_t now_ms)
{
    const struct sf_marks *before = news->before;
    const struct sf_marks *after = news->after;
    if (after && after->drain[0]) {
        if (before && sf_marks_equal(before, after))
            return false;
        struct entry *entry = entry_for(gate, key);
        entry->handoff =
            sf_handoff_begin(gate->term == SF_TERM_LEADING && before && !before->drain[0], now_ms);
        entry->handoff.may_decline = entry->handoff.exclusive && sf_marks_for_load(after);
        entry->paused_ms = now_ms;
        file(gate, entry);
        return true;
    }
    struct entry *entry = find_entry(gate, key);
    bool never_left = entry && entry->handoff.declined;
    /* With no children the read is free, and a gate that opens is not debounced. A winner's caches
     * are confirmed in no particular order, so what it learns meanwhile needs one more read. */
    bool arrived = after && !never_left && (gate->options.has_children || news->moved) &&
                   may_have_arrived(gate, news);
    if (arrived)
        want_read(gate, gate->term == SF_TERM_CONFIRMING ? NULL : key);
    if (entry) {
        entry->handoff = (struct sf_handoff){0};
        entry->read = after ? entry->read : 0;
        file(gate, entry);
    }
    return arrived || entry;
}

void sf_gate_doubt(struct sf_gate *gate, const char *key, int64_t now_ms)
{
    while (gate->doubts && gate->doubts->until_ms <= now_ms)
        forget_doubt(gate, gate->doubts);
    struct member *doubt = find_member(gate->doubts, key);
    if (doubt)
        forget_doubt(gate, doubt);
    doubt = SF_NEW_NAMED(struct member, key, key);
    doubt->until_ms = now_ms + gate->options.lease_duration_ms;
    gate->reads.suspect_until_ms = doubt->until_ms;
    HASH_ADD_STR(gate->doubts, key, doubt);
}

void sf_gate_set_kept(struct sf_gate *gate, const char *const *keys, size_t count)
{
    struct member *before = gate->kept;
    gate->kept = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!find_member(gate->kept, keys[i])) {
            struct member *member = SF_NEW_NAMED(struct member, key, keys[i]);
            HASH_ADD_STR(gate->kept, key, member);
        }
    }
    for (const struct member *member = before; member; member = member->hh.next) {
        if (find_member(gate->kept, member->key))
            continue;
        want_read(gate, strcmp(member->key, SF_EVERY_KEY) == 0 ? NULL : member->key);
        gate->reads.all_caches = gate->reads.wanted_by > 0;
    }
    SF_HASH_FREE_ALL(before, free);
}

void sf_gate_has_read(struct sf_gate *gate)
{
    gate->reads.finished++;
}

void sf_gate_moved(struct sf_gate *gate, const char *key, const struct sf_move_outcome *outcome,
                   const char *error, int64_t now_ms)
{
    struct entry *entry = find_entry(gate, key);
    entry->move = NULL;
    gate->moves--;
    if (!entry->handoff.giving_up && outcome->step != SF_MOVE_DONE) {
        free(entry->error);
        entry->error = sf_strdup(error);
    }
    sf_handoff_moved(&entry->handoff, outcome, PATIENCE_IN_LEASES * gate->options.lease_duration_ms,
                     now_ms);
    if (entry->handoff.state == SF_HANDOFF_QUEUED && !entry->handoff.declined)
        want_read(gate, key); /* its children have come back */
    file(gate, entry);
}

/* Questions */

bool sf_gate_is_open(const struct sf_gate *gate, const char *key)
{
    const struct entry *entry = find_entry(gate, key);
    return !awaits_read(gate, entry) && !is_kept(gate, key) &&
           (!entry || sf_handoff_allows_work(&entry->handoff));
}

bool sf_gate_has_handoffs(const struct sf_gate *gate)
{
    return gate->lines != NULL;
}

void *sf_gate_move_of(const struct sf_gate *gate, const char *key)
{
    const struct entry *entry = find_entry(gate, key);
    return entry ? entry->move : NULL;
}

void sf_gate_survey(const struct sf_gate *gate, int64_t now_ms,
                    void (*visit)(void *user, const struct sf_departure *departure), void *user)
{
    for (const struct entry *entry = gate->entries; entry; entry = entry->hh.next) {
        enum sf_handoff_state state = entry->handoff.state;
        if (state == SF_HANDOFF_NONE)
            continue;
        bool overdue = now_ms >= entry->paused_ms + STUCK_MS ||
                       (!entry->handoff.exclusive && entry->handoff.failures >= STUCK_FAILURES);
        bool stuck =
            overdue && !sf_handoff_allows_work(&entry->handoff) && !is_at_work(gate, entry->key);
        visit(user, &(struct sf_departure){entry->key, &entry->handoff, stuck, entry->paused_ms,
                                           entry->error});
    }
}

struct sf_gate *sf_gate_new(const struct sf_gate_options *options)
{
    struct sf_gate *gate = SF_NEW(struct sf_gate);
    gate->options = *options;
    return gate;
}

void sf_gate_free(struct sf_gate *gate)
{
    struct entry *entry, *after;
    HASH_ITER (hh, gate->entries, entry, after) {
        entry->handoff = (struct sf_handoff){0};
        entry->read = 0;
        file(gate, entry);
    }
    SF_HASH_FREE_ALL(gate->kept, free);
    SF_HASH_FREE_ALL(gate->doubts, free);
    free(gate);
}
