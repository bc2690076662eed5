/* The I/O around term.c: it joins the elector, the work and the gatekeeper. */
#include "shard/owner/owner.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/metrics.h"
#include "shard/owner/reporter.h"
#include "shard/ring/load.h"

#include <stdatomic.h>
#include <unistd.h>

enum {
    KEEP_LESS_DELAY_MS = 20, /* so that keys which end together are given up together */
    REPORT_LEAD_MS = 50,     /* before the renewal that carries it */
};

static const struct sf_metric unable = {
    .name = "shardfleet_replica_unable",
    .type = SF_GAUGE,
    .help = "1 while this replica cannot keep its caches current, and so will not lead.",
    .labels = {"name"},
};

struct sf_owner {
    struct sf_owner_options options;
    char *name;
    struct sf_elector *elector; /* NULL if there is no election, or none yet */
    struct sf_gatekeeper *keeper;

    struct sf_term term;
    enum sf_term_state followed; /* as the gatekeeper knows it */
    struct sf_timer wake;
    struct sf_timer check;
    struct sf_timer keep_less;
    struct sf_timer lead_unelected;
    enum sf_cache_state caches;
    int64_t failing_since_ms;
    struct sf_error failure; /* of a cache */
    struct sf_series *unable;

    /* Copies of the term's, for workers. */
    atomic_bool allows_work;
    _Atomic int64_t cutoff_ms;
};

static void step(struct sf_owner *owner, enum sf_term_event event);
static void contend(struct sf_owner *owner, const struct sf_lease_observer *seen);

static void order(const struct sf_owner *owner, enum sf_work_order what)
{
    owner->options.work.order(owner->options.work.user, what);
}

/* Work ends a little before the Lease does, as timers can be late. */
static int64_t lease_safe_until_ms(const struct sf_owner *owner)
{
    const struct sf_lease_timing *timing = &owner->options.lease.timing;
    int64_t margin_ms = (timing->duration_ms - timing->renew_deadline_ms) / 10;
    return owner->elector ? sf_elector_expiry_ms(owner->elector) - margin_ms : SF_NEVER;
}

/* What the Lease is told */

/* `load` may be NULL. */
static void publish_report(const struct sf_owner *owner, const char *load)
{
    if (!owner->elector)
        return;
    const struct sf_owner_options *options = &owner->options;
    struct sf_arena arena = {0};
    struct sf_leader_report report = {.leader = sf_elections_identity(options->elections),
                                      .unable = sf_owner_why_unable(owner)};
    if (owner->term.state == SF_TERM_LEADING && options->is_indivisible)
        options->report_waits(options->user, &report, &arena);
    else if (owner->term.state == SF_TERM_LEADING)
        sf_report_waits(&report, &options->work, owner->keeper, &arena);
    if (options->territory.view)
        sf_report_lacks(&report, &options->work, sf_view_ring(options->territory.view), &arena);
    struct sf_buf text = {0};
    sf_leader_report_write(&report, &text);
    sf_doc *annotations = sf_json_doc(&arena);
    sf_set_entry(annotations, "", SF_LEASE_REPORT_ANNOTATION, text.size ? text.data : NULL);
    sf_set_entry(annotations, "", SF_LEASE_LOAD_ANNOTATION, load);
    sf_elector_report(owner->elector, sf_doc_value(annotations));
    sf_buf_free(&text);
    sf_arena_clear(&arena);
}

static void publish_keys(const struct sf_owner *owner,
                         void (*publish)(struct sf_elector *elector, sf_value keeps))
{
    struct sf_arena arena = {0};
    if (owner->elector && owner->term.state == SF_TERM_FINISHING)
        publish(owner->elector, owner->options.is_indivisible
                                    ? (sf_value){0}
                                    : sf_keys_to_keep(&owner->options.work, &arena));
    sf_arena_clear(&arena);
}

static void keep_less(void *owner)
{
    publish_keys(owner, sf_elector_keep_less);
}

/* The term */

static void on_confirmed(void *owner)
{
    step(owner, SF_TERM_CONFIRMED);
}

static void on_released(void *owner)
{
    step(owner, SF_TERM_RELEASED);
}

/* Returns the event that follows from it at once. */
static enum sf_term_event carry_out(struct sf_owner *owner, enum sf_term_action action)
{
    const struct sf_work *work = &owner->options.work;
    switch (action) {
    case SF_TERM_WAIT:
        break;
    case SF_TERM_CONFIRM:
        work->confirm(work->user, NULL, on_confirmed, owner);
        break;
    case SF_TERM_START:
        SF_INFO("leading", "lease", owner->name);
        order(owner, SF_WORK_START);
        break;
    case SF_TERM_MAKE_WAY:
        order(owner, SF_WORK_HOLD);
        publish_keys(owner, sf_elector_stop);
        break;
    case SF_TERM_RECLAIM:
        if (!owner->elector)
            return SF_TERM_WON;
        sf_elector_reclaim(owner->elector);
        break;
    case SF_TERM_CANCEL:
        SF_WARN("shutdown cannot wait any longer; cancelling what still runs", "lease",
                owner->name);
        order(owner, SF_WORK_CANCEL);
        break;
    case SF_TERM_ABANDON:
        if (owner->term.cutoff_ms <= sf_now_ms())
            SF_WARN("dropping writes that could not be sent before shutdown", "lease", owner->name);
        order(owner, SF_WORK_ABANDON);
        break;
    case SF_TERM_RELEASE:
        if (owner->elector)
            sf_elector_release(owner->elector, on_released, owner);
        order(owner, SF_WORK_ABANDON);
        return owner->elector ? SF_TERM_TICK : SF_TERM_RELEASED;
    case SF_TERM_CONTEND:
        SF_INFO("standing by", "lease", owner->name);
        if (owner->elector)
            sf_elector_resume(owner->elector);
        else
            contend(owner, NULL);
        break;
    case SF_TERM_EXIT:
        SF_ERROR("a reconcile did not stop when it was cancelled; exiting so that it cannot "
                 "overlap with the next leader's",
                 "lease", owner->name);
        _exit(1);
    case SF_TERM_END:
        owner->options.ended(owner->options.user);
        break;
    }
    return SF_TERM_TICK;
}

static void tell_of_sight(const struct sf_owner *owner)
{
    if (owner->term.blind)
        SF_ERROR("this replica cannot work, and will not lead until it can", "lease", owner->name,
                 "error", owner->failure.message);
    else
        SF_INFO("this replica can work again", "lease", owner->name);
    sf_series_set(owner->unable, owner->term.blind);
    publish_report(owner, NULL);
}

static void step(struct sf_owner *owner, enum sf_term_event event)
{
    const struct sf_work *work = &owner->options.work;
    struct sf_term *term = &owner->term;
    enum sf_term_action action;
    do {
        struct sf_term_facts facts = {work->state(work->user), owner->failing_since_ms,
                                      lease_safe_until_ms(owner)};
        bool was_blind = term->blind;
        action = sf_term_step(term, event, &facts, sf_now_ms());
        atomic_store(&owner->allows_work, sf_term_allows_work(term));
        atomic_store(&owner->cutoff_ms, term->cutoff_ms);
        if (term->blind != was_blind)
            tell_of_sight(owner);
        bool still_moves = term->state == SF_TERM_FINISHING && owner->options.is_indivisible;
        if (term->state != owner->followed && !still_moves) {
            sf_gatekeeper_follow_term(owner->keeper, term->state);
            owner->followed = term->state;
        }
        event = carry_out(owner, action);
    } while (action != SF_TERM_WAIT);
    sf_timer_at(&owner->wake, term->wake_ms);
}

static void look_at_caches(struct sf_owner *owner)
{
    const struct sf_work *work = &owner->options.work;
    struct sf_cache_health health = work->check_caches(work->user);
    struct sf_cache_health gates = sf_gatekeeper_check_caches(owner->keeper);
    if (gates.state > health.state)
        health = gates;
    owner->caches = health.state;
    owner->failing_since_ms = health.state == SF_CACHE_FAILING ? health.since_ms : SF_NEVER;
    if (health.state == SF_CACHE_FAILING)
        owner->failure = *health.why;
}

static void on_wake(void *owner)
{
    step(owner, SF_TERM_TICK);
}

/* Once in each retry period. A leader's falls just before a renewal, which then has fresh news. */
static int64_t next_check_ms(const struct sf_owner *owner)
{
    const struct sf_lease_timing *timing = &owner->options.lease.timing;
    int64_t now_ms = sf_now_ms();
    int64_t period_ms = timing->retry_period_ms;
    if (!owner->elector || owner->term.state != SF_TERM_LEADING)
        return now_ms + period_ms;
    int64_t lead_ms = sf_min(REPORT_LEAD_MS, period_ms / 4);
    int64_t renewed_ms = sf_elector_expiry_ms(owner->elector) - timing->duration_ms;
    int64_t periods = (now_ms + 2 * lead_ms - renewed_ms) / period_ms + 1;
    return renewed_ms + periods * period_ms - lead_ms;
}

static void on_check(void *user)
{
    struct sf_owner *owner = user;
    const struct sf_owner_options *options = &owner->options;
    sf_timer_at(&owner->check, next_check_ms(owner));
    look_at_caches(owner);
    step(owner, SF_TERM_TICK);
    struct sf_arena arena = {0};
    const char *load = NULL;
    if (owner->elector && options->territory.view && owner->term.state == SF_TERM_LEADING)
        load = sf_report_load(&options->work, sf_view_ring(options->territory.view),
                              sf_elections_identity(options->elections), &arena);
    publish_report(owner, load);
    sf_arena_clear(&arena);
}

/* What the elector says */

static void on_won(void *owner)
{
    step(owner, SF_TERM_WON);
}

static void on_lost(void *user, const char *why)
{
    struct sf_owner *owner = user;
    SF_WARN("lease lost; cancelling its work", "lease", owner->name, "reason", why);
    step(owner, SF_TERM_LOST);
}

static void on_kept(void *user, sf_value names)
{
    const struct sf_owner *owner = user;
    sf_gatekeeper_set_kept(owner->keeper, names);
}

static void on_succeeded(void *user, bool succeeded)
{
    const struct sf_owner *owner = user;
    if (owner->term.state != SF_TERM_FINISHING)
        return;
    if (succeeded)
        SF_INFO("a successor leads; finishing what is running", "lease", owner->name);
    order(owner, succeeded ? SF_WORK_YIELD : SF_WORK_HOLD);
}

static void on_lease_failed(void *user, const struct sf_error *err)
{
    const struct sf_owner *owner = user;
    bool mistake =
        err->code == SF_EFORBIDDEN || err->code == SF_EINVAL || err->code == SF_ENOTFOUND;
    if (mistake && !sf_elector_expiry_ms(owner->elector))
        owner->options.failed(owner->options.user, err);
    else
        SF_WARN("lease request failed; trying again", "lease", owner->name, "error", err->message);
}

/* The overseer */

static bool in_term(void *user)
{
    const struct sf_owner *owner = user;
    return atomic_load(&owner->allows_work) &&
           (!owner->elector || sf_elector_in_term(owner->elector));
}

static int64_t safe_until_ms(void *user)
{
    const struct sf_owner *owner = user;
    return sf_min(lease_safe_until_ms(owner), atomic_load(&owner->cutoff_ms));
}

static struct sf_gatekeeper *keeper_of(void *owner)
{
    return ((struct sf_owner *)owner)->keeper;
}

static bool is_open(void *owner, const struct sf_resource *main, const sf_object *object)
{
    return sf_gatekeeper_is_open(keeper_of(owner), main, object);
}

static const char *tenant_of(void *owner, const struct sf_resource *main, const sf_object *object)
{
    return sf_gatekeeper_tenant(keeper_of(owner), main, object);
}

static void on_changed(void *owner, const struct sf_resource *main, const struct sf_change *change)
{
    sf_gatekeeper_changed(keeper_of(owner), main, change);
}

static void on_doubt(void *owner, const struct sf_resource *main, const char *key)
{
    sf_gatekeeper_in_doubt(keeper_of(owner), main, key);
}

static void on_progress(void *user)
{
    struct sf_owner *owner = user;
    sf_gatekeeper_progressed(owner->keeper);
    if (owner->term.state == SF_TERM_FINISHING || owner->term.state == SF_TERM_ABORTING)
        sf_timer_at(&owner->wake, 0);
    if (owner->term.state == SF_TERM_FINISHING && !sf_timer_is_set(&owner->keep_less))
        sf_timer_after(&owner->keep_less, KEEP_LESS_DELAY_MS);
}

/* Life */

static void on_mismatch(void *user, const struct sf_error *err)
{
    const struct sf_owner *owner = user;
    owner->options.failed(owner->options.user, err);
}

static void contend(struct sf_owner *owner, const struct sf_lease_observer *seen)
{
    struct sf_elector_options lease = owner->options.lease;
    if (owner->options.is_held_back)
        return;
    if (!lease.name) {
        sf_timer_after(&owner->lead_unelected, 0);
        return;
    }
    lease.seen = seen;
    lease.kept = owner->options.is_indivisible ? NULL : on_kept;
    lease.succeeded = on_succeeded;
    lease.won = on_won;
    lease.lost = on_lost;
    lease.failed = on_lease_failed;
    lease.user = owner;
    owner->elector = sf_elector_start(owner->options.elections, &lease);
    publish_report(owner, NULL);
}

struct sf_owner *sf_owner_start(const struct sf_owner_options *options)
{
    const struct sf_lease_timing *timing = &options->lease.timing;
    struct sf_loop *loop = sf_kube_loop(options->kube);
    struct sf_owner *owner = SF_NEW(struct sf_owner);
    owner->options = *options;
    owner->name = sf_strdup(options->lease.name);
    owner->term = sf_term_new(options->graceful_shutdown_ms, timing->duration_ms);
    owner->caches = SF_CACHE_LOADING;
    owner->failing_since_ms = SF_NEVER;
    owner->unable = SF_SERIES(&unable, owner->name ? owner->name : "");
    atomic_init(&owner->cutoff_ms, SF_NEVER);
    sf_timer_init(&owner->wake, loop, on_wake, owner);
    sf_timer_init(&owner->check, loop, on_check, owner);
    sf_timer_init(&owner->keep_less, loop, keep_less, owner);
    sf_timer_init(&owner->lead_unelected, loop, on_won, owner);
    sf_timer_after(&owner->check, timing->retry_period_ms);

    owner->keeper = sf_gatekeeper_new(
        &(struct sf_gatekeeper_options){options->kube, &owner->options.work, options->territory,
                                        timing->duration_ms, in_term, on_mismatch, owner});
    options->work.oversee(options->work.user,
                          &(struct sf_overseer){in_term, safe_until_ms, is_open, tenant_of,
                                                on_changed, on_doubt, on_progress, owner});
    contend(owner, NULL);
    return owner;
}

void sf_owner_contend(struct sf_owner *owner, const struct sf_lease_observer *seen)
{
    owner->options.is_held_back = false;
    if (owner->term.state == SF_TERM_STANDBY)
        contend(owner, seen);
}

void sf_owner_stop(struct sf_owner *owner)
{
    step(owner, SF_TERM_STOP);
}

void sf_owner_free(struct sf_owner *owner)
{
    sf_elector_free(owner->elector);
    sf_gatekeeper_free(owner->keeper);
    sf_timer_stop(&owner->wake);
    sf_timer_stop(&owner->check);
    sf_timer_stop(&owner->keep_less);
    sf_timer_stop(&owner->lead_unelected);
    sf_series_remove(owner->unable);
    free(owner->name);
    free(owner);
}

const struct sf_gate *sf_owner_gate(const struct sf_owner *owner, const struct sf_resource *main)
{
    return sf_gatekeeper_gate(owner->keeper, main);
}

struct sf_term_standing sf_owner_standing(struct sf_owner *owner)
{
    if (owner->caches == SF_CACHE_LOADING) /* which should not last until the next check */
        look_at_caches(owner);
    return (struct sf_term_standing){owner->term.state, owner->caches, owner->options.is_held_back};
}

const char *sf_owner_why_unable(const struct sf_owner *owner)
{
    return owner->term.blind ? owner->failure.message : NULL;
}
