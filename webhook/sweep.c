/* A sweep lists the main resources, and then everything that follows an owner. To check a child
 * without a request and without remembering every owner, the first pass puts each (uid, shard) in
 * a Bloom filter of fixed size. Only a child whose pair is not in it gets a planned move. A false
 * match hides a misplaced child until the next sweep, which hashes differently: about 1 in 200,000
 * at 100,000 owners, and 1 in 50 at a million. */
#include "webhook/sweep.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/object.h"
#include "shard/owner/move.h"
#include "shard/owner/relabel.h"
#include "shard/ring/report.h"
#include "webhook/round.h"
#include "webhook/scan.h"

enum {
    RECOUNT_MS = 60000, /* while a shard lacks a controller, and may be given more for it */
    FILTER_BYTES = 1 << 20,
    FILTER_PROBES = 4,
};

enum pass {
    PASS_OWNERS,
    PASS_FOLLOWERS,
};

struct sf_sweep {
    const struct sf_finder_options *options;
    struct sf_rounds rounds;
    struct sf_timer timer;
    struct sf_scan scan;
    enum pass pass;
    unsigned char *filter;
    uint64_t salt;
    bool mains_follow; /* some object of a main resource has an owner in the ring */
    bool outdated;     /* owners may have moved since they went into the filter */
    char *lacking;     /* " shard:resource " for each controller that a live shard lacks; or NULL */
    struct sf_sweep_findings found;
    struct sf_sweep_findings findings;
};

/* Returns whether the pair was in the filter, and with `add` puts it there. */
static bool probe(struct sf_sweep *sweep, const char *uid, const char *shard, bool add)
{
    uint64_t seed = sf_hash_text(shard, sweep->salt);
    uint64_t hash = sf_hash_text(uid, seed);
    uint64_t stride = hash >> 32 | 1;
    bool present = true;
    for (int i = 0; i < FILTER_PROBES; i++, hash += stride) {
        unsigned char *byte = &sweep->filter[hash / 8 % FILTER_BYTES];
        unsigned char bit = 1U << hash % 8;
        present = present && (*byte & bit);
        if (add)
            *byte |= bit;
    }
    return present;
}

/* A handoff cannot be redirected, so one to the wrong shard needs a second move after it. */
static bool is_going_astray(const struct sf_sweep *sweep, const struct sf_resource *resource,
                            const sf_object *object, const struct sf_marks *marks)
{
    struct sf_marks arrived = sf_marks_on_arrival(marks);
    struct sf_verdict verdict;
    return marks->drain[0] &&
           sf_move_queue_judge(sweep->options->queue, resource, object, &arrived, &verdict) &&
           verdict.action != SF_ACTION_NONE;
}

static void clear_findings(struct sf_sweep_findings *findings)
{
    free(findings->given_up_example);
    *findings = (struct sf_sweep_findings){0};
}

static void count_given_up(struct sf_sweep *sweep, const struct sf_resource *resource,
                           const sf_object *object)
{
    struct sf_arena arena = {0};
    struct sf_given_up note;
    if (sf_given_up_of(sf_view_ring(sweep->options->view), object, &arena, &note) &&
        sweep->found.given_up++ == 0)
        sweep->found.given_up_example = sf_format("%s %s to %s: %s", resource->plural,
                                                  sf_object_key(object), note.to, note.error);
    sf_arena_clear(&arena);
}

static bool lacks_controller(const struct sf_sweep *sweep, const char *shard,
                             const struct sf_resource *resource)
{
    if (!sweep->lacking)
        return false;
    struct sf_arena arena = {0};
    const char *name = sf_resource_name(&arena, resource->group, resource->plural);
    bool lacks = strstr(sweep->lacking, sf_arena_format(&arena, " %s:%s ", shard, name)) != NULL;
    sf_arena_clear(&arena);
    return lacks;
}

/* On a live shard; the other strays are counted by strays.c. */
static void count_stray(struct sf_sweep *sweep, const struct sf_resource *resource,
                        const struct sf_marks *marks, const struct sf_verdict *verdict)
{
    struct sf_shard home = sf_roster_find(sf_view_roster(sweep->options->view), marks->shard);
    if (!marks->shard[0] || home.state != SF_SHARD_LIVE ||
        !(verdict->stray || lacks_controller(sweep, home.name, resource)))
        return;
    sweep->found.strays++;
    if (marks->drain[0] || verdict->action == SF_ACTION_RECOVER) /* the count will not last */
        sf_sweep_retry(sweep);
}

static void visit_owner(struct sf_sweep *sweep, const struct sf_resource *resource,
                        const sf_object *object, const struct sf_marks *marks)
{
    struct sf_move_queue *queue = sweep->options->queue;
    struct sf_verdict verdict = {0};
    sweep->mains_follow = sweep->mains_follow || sf_move_queue_owner_of(queue, object);
    if (!sf_move_queue_judge(queue, resource, object, marks, &verdict) ||
        is_going_astray(sweep, resource, object, marks))
        sf_sweep_retry(sweep);

    /* Placements and failovers are the strays' business. */
    bool moves = verdict.action == SF_ACTION_HAND_OFF || verdict.action == SF_ACTION_RECOVER;
    if (moves)
        sf_move_queue_add(queue, SF_FOUND_BY_SWEEP, resource, object);
    probe(sweep, sf_uid(object), verdict.target[0] ? verdict.target : sf_marks_destination(marks),
          true);
    /* Until a handoff or a failover has ended, the children may be on either side. */
    if (verdict.action == SF_ACTION_HAND_OFF || verdict.action == SF_ACTION_FAIL_OVER ||
        marks->drain[0])
        probe(sweep, sf_uid(object), marks->shard, true);

    count_stray(sweep, resource, marks, &verdict);
    /* A load move has the note for a moment as it is declined, and is never asked for again. */
    if (marks->given_up && (moves || (marks->drain[0] && !sf_marks_for_load(marks))))
        count_given_up(sweep, resource, object);
}

static void visit_follower(struct sf_sweep *sweep, const struct sf_resource *resource,
                           const sf_object *object, const struct sf_marks *marks)
{
    const struct sf_roster *roster = sf_view_roster(sweep->options->view);
    const struct sf_resource *owner = sf_move_queue_owner_of(sweep->options->queue, object);
    char uid[SF_UID_CAPACITY];
    if (!owner ||
        !sf_json_copy_string(sf_member(sf_controller_owner(object), "uid"), uid, sizeof uid))
        return;

    bool ours;
    if (sf_ring_main(roster->ring, resource->group, resource->plural))
        ours = sf_roster_find(roster, marks->shard).state == SF_SHARD_LIVE;
    else
        ours = sf_ring_owned(sf_ring_main(roster->ring, owner->group, owner->plural),
                             resource->group, resource->plural);
    if (ours && !probe(sweep, uid, sf_marks_destination(marks), false))
        sf_move_queue_add(sweep->options->queue, SF_FOUND_BY_SWEEP, resource, object);
}

static void on_listed(void *user, const struct sf_resource *resource, const sf_object *object)
{
    struct sf_sweep *sweep = user;
    struct sf_marks marks = sf_object_marks(sf_view_ring(sweep->options->view), object);
    (sweep->pass == PASS_OWNERS ? visit_owner : visit_follower)(sweep, resource, object, &marks);
}

static void add_list(struct sf_sweep *sweep, const struct sf_ring_resource *name)
{
    const struct sf_resource *resource = sf_view_resource(sweep->options->view, name);
    for (size_t i = 0; i < sweep->scan.list_count; i++) {
        if (sweep->scan.lists[i].resource == resource)
            return;
    }
    if (resource)
        sf_scan_add(&sweep->scan, resource, NULL);
}

static void begin_pass(struct sf_sweep *sweep, enum pass pass)
{
    const struct sf_ring *ring = sf_view_ring(sweep->options->view);
    sweep->pass = pass;
    for (size_t i = 0; i < ring->resource_count; i++) {
        const struct sf_ring_resource *main = &ring->resources[i];
        if (pass == PASS_OWNERS || sweep->mains_follow)
            add_list(sweep, main);
        for (size_t j = 0; pass == PASS_FOLLOWERS && j < main->owns_count; j++)
            add_list(sweep, &main->owns[j]);
    }
    sf_sweep_resume(sweep);
}

static void begin(void *user)
{
    struct sf_sweep *sweep = user;
    sf_rounds_begin(&sweep->rounds);
    sweep->filter = sf_calloc(FILTER_BYTES, 1);
    sweep->salt = sf_random();
    sweep->mains_follow = false;
    sweep->outdated = false;
    if (sweep->lacking)
        sf_rounds_want(&sweep->rounds, sf_now_ms() + RECOUNT_MS);
    clear_findings(&sweep->found);
    begin_pass(sweep, PASS_OWNERS);
}

static void end(struct sf_sweep *sweep)
{
    free(sweep->filter);
    sweep->filter = NULL;
    sf_rounds_end(&sweep->rounds, sf_now_ms());
    sf_timer_at(&sweep->timer, sf_rounds_next_ms(&sweep->rounds));
}

static void on_scanned(void *user, const char *error)
{
    struct sf_sweep *sweep = user;
    if (error) {
        SF_WARN("cannot list the ring's objects", "ring", sf_view_ring(sweep->options->view)->name,
                "error", error);
        sf_sweep_retry(sweep);
        end(sweep);
        return;
    }
    if (sweep->pass == PASS_OWNERS) {
        clear_findings(&sweep->findings);
        sweep->findings = sweep->found;
        sweep->found = (struct sf_sweep_findings){0};
        sweep->options->counted(sweep->options->user);
    }
    sf_sweep_resume(sweep);
}

/* Failovers go first. */
static bool has_room(void *user)
{
    const struct sf_sweep *sweep = user;
    return !sf_held_leases_any(sweep->options->held_leases);
}

void sf_sweep_resume(struct sf_sweep *sweep)
{
    sf_scan_resume(&sweep->scan);
    if (!sweep->rounds.running || sf_scan_is_running(&sweep->scan) ||
        sf_move_queue_is_busy(sweep->options->queue, SF_FOUND_BY_SWEEP))
        return;
    if (sweep->pass == PASS_OWNERS && !sweep->outdated)
        begin_pass(sweep, PASS_FOLLOWERS);
    else
        end(sweep);
}

void sf_sweep_look_at(struct sf_sweep *sweep, int64_t due_ms)
{
    sf_rounds_want(&sweep->rounds, due_ms);
    sf_timer_at(&sweep->timer, sf_rounds_next_ms(&sweep->rounds));
}

void sf_sweep_restart(struct sf_sweep *sweep, int64_t delay_ms)
{
    /* A list of owners goes on, so that shards which keep changing cannot starve its last pages. */
    sweep->outdated = true;
    if (sweep->rounds.running &&
        (sweep->pass == PASS_FOLLOWERS || !sf_scan_is_running(&sweep->scan))) {
        sf_scan_stop(&sweep->scan);
        end(sweep);
    }
    sf_sweep_look_at(sweep, sf_now_ms() + delay_ms);
}

void sf_sweep_review(struct sf_sweep *sweep)
{
    const struct sf_view *view = sweep->options->view;
    const struct sf_roster *roster = sf_view_roster(view);
    struct sf_buf lacking = {0};
    for (size_t i = 0; i < roster->count; i++) {
        struct sf_arena arena = {0};
        const sf_object *lease = sf_view_lease(view, roster->shards[i].name);
        struct sf_leader_report report =
            lease ? sf_leader_report_of(lease, &arena) : (struct sf_leader_report){0};
        for (size_t j = 0; j < report.lack_count; j++)
            sf_buf_printf(&lacking, " %s:%s ", roster->shards[i].name, report.lacks[j]);
        sf_object_unref(lease);
        sf_arena_clear(&arena);
    }
    if (!sf_same(sf_buf_text(&lacking), sweep->lacking ? sweep->lacking : "")) {
        free(sweep->lacking);
        sweep->lacking = lacking.size ? sf_strdup(lacking.data) : NULL;
        sf_sweep_look_at(sweep, sf_now_ms());
    }
    sf_buf_free(&lacking);
}

void sf_sweep_retry(struct sf_sweep *sweep)
{
    sf_rounds_retry(&sweep->rounds, sf_now_ms());
    sf_timer_at(&sweep->timer, sf_rounds_next_ms(&sweep->rounds));
}

const struct sf_sweep_findings *sf_sweep_findings(const struct sf_sweep *sweep)
{
    return &sweep->findings;
}

struct sf_sweep *sf_sweep_new(const struct sf_finder_options *options)
{
    struct sf_sweep *sweep = SF_NEW(struct sf_sweep);
    *sweep = (struct sf_sweep){
        .options = options,
        .rounds = SF_ROUNDS_INIT,
        .scan = {options->kube, on_listed, has_room, on_scanned, sweep},
    };
    sf_timer_init(&sweep->timer, sf_kube_loop(options->kube), begin, sweep);
    return sweep;
}

void sf_sweep_free(struct sf_sweep *sweep)
{
    sf_scan_stop(&sweep->scan);
    sf_timer_stop(&sweep->timer);
    clear_findings(&sweep->found);
    clear_findings(&sweep->findings);
    free(sweep->lacking);
    free(sweep->filter);
    free(sweep);
}
