/* The rebalancer's parts, wired together. Four find work: strays.c, sweep.c, relabel_watches.c and
 * load_moves.c. move_queue.c holds a bounded amount of it, schedule.c paces it, and planned_move.c
 * does it, holding Leases through held_leases.c. ring_health.c sums up what they all know, and
 * pool/keeper.c sizes a pool. */
#include "webhook/rebalancer.h"

#include "base/alloc.h"
#include "base/loop.h"
#include "base/metrics.h"
#include "base/text.h"
#include "webhook/load_moves.h"
#include "webhook/pool/keeper.h"
#include "webhook/relabel_watches.h"
#include "webhook/ring_health.h"

enum {
    REPORT_DELAY_MS = 100,      /* a burst of changes shares one write */
    REPORT_PERIOD_MS = 2000,    /* costs no request unless something has changed */
    SWEEP_DELAY_MS = 100,       /* lets the other replicas' admission learn of a change first */
    SWEEP_AFTER_LOSS_MS = 1000, /* lets a standby take over, or a failover begin */
};

static const struct sf_metric stray_objects = {
    .name = "shardfleet_stray_objects",
    .type = SF_GAUGE,
    .help = "Objects that have no worker.",
    .labels = {"ring"},
};

static const struct sf_metric ring_shards = {
    .name = "shardfleet_ring_shards",
    .type = SF_GAUGE,
    .help = "The ring's shards in each state: Live, Stopping, Waiting, FailingOver or Down.",
    .labels = {"ring", "state"},
};

struct sf_rebalancer {
    struct sf_rebalancer_options options;
    struct sf_finder_options finder;
    struct sf_view_listener listener;
    struct sf_strays *strays;
    struct sf_sweep *sweep;
    struct sf_load_moves *load_moves;
    struct sf_relabel_watches *relabel_watches;
    struct sf_pool_keeper *pool; /* NULL unless the ring has one */
    char *summary;               /* NULL until the view is ready */
    size_t live;                 /* how many shards of the summary are */

    struct sf_admission_probe *probe;
    struct sf_ring_status *status;
    struct sf_timer report;
    struct sf_series *stray_gauge;
    struct sf_series *shard_gauges[SF_SHARD_DOWN + 1];
};

static void report_soon(void *user);

static void keep_pool(struct sf_rebalancer *rebalancer, struct sf_ring_report *report,
                      struct sf_arena *arena)
{
    const struct sf_rebalancer_options *options = &rebalancer->options;
    if (!sf_view_ring(options->view)->pool.shards) {
        sf_pool_keeper_free(rebalancer->pool);
        rebalancer->pool = NULL;
        return;
    }
    if (!rebalancer->pool)
        rebalancer->pool =
            sf_pool_keeper_new(options->kube, options->view, report_soon, rebalancer);
    sf_pool_keeper_step(rebalancer->pool, sf_strays_remnants(rebalancer->strays), report, arena);
}

static void report(void *user)
{
    struct sf_rebalancer *rebalancer = user;
    const struct sf_roster *roster = sf_view_roster(rebalancer->options.view);
    struct sf_health_sources sources = {&rebalancer->options, rebalancer->probe,
                                        rebalancer->finder.queue, rebalancer->strays,
                                        rebalancer->sweep};
    sf_sweep_review(rebalancer->sweep);
    struct sf_arena arena = {0};
    struct sf_ring_report report = sf_ring_health(&sources, &arena);
    keep_pool(rebalancer, &report, &arena);
    sf_ring_status_report(rebalancer->status, roster->ring->object, &report);
    sf_arena_clear(&arena);

    sf_series_set(rebalancer->stray_gauge, (double)sf_max(report.strays, 0));
    double shards[SF_COUNT_OF(rebalancer->shard_gauges)] = {0};
    for (size_t i = 0; i < roster->count; i++)
        shards[roster->shards[i].state] += !sf_shard_is_retired(roster->ring, &roster->shards[i]);
    for (size_t state = 0; state < SF_COUNT_OF(shards); state++)
        sf_series_set(rebalancer->shard_gauges[state], shards[state]);
    sf_timer_after(&rebalancer->report, REPORT_PERIOD_MS);
}

static void report_soon(void *user)
{
    struct sf_rebalancer *rebalancer = user;
    sf_timer_by(&rebalancer->report, sf_now_ms() + REPORT_DELAY_MS);
}

static void on_leases_changed(void *user, bool wanted)
{
    const struct sf_rebalancer *rebalancer = user;
    sf_move_queue_wake(rebalancer->finder.queue);
    sf_sweep_resume(rebalancer->sweep);
    if (wanted)
        sf_strays_look(rebalancer->strays);
}

static void on_sweep_wanted(void *user, int64_t due_ms)
{
    const struct sf_rebalancer *rebalancer = user;
    sf_sweep_look_at(rebalancer->sweep, due_ms);
}

static void on_progress(void *user)
{
    const struct sf_rebalancer *rebalancer = user;
    sf_strays_resume(rebalancer->strays);
    sf_sweep_resume(rebalancer->sweep);
}

static void on_left_undone(void *user, enum sf_finder finder)
{
    const struct sf_rebalancer *rebalancer = user;
    if (finder == SF_FOUND_BY_SWEEP)
        sf_sweep_retry(rebalancer->sweep);
    else if (finder != SF_FOUND_BY_BALANCER) /* which chooses afresh */
        sf_strays_retry(rebalancer->strays);
}

static void on_load_move_ended(void *user, const struct sf_resource *resource,
                               const sf_object *object)
{
    const struct sf_rebalancer *rebalancer = user;
    sf_load_moves_ended(rebalancer->load_moves, resource, object);
}

/* All of the roster that can change a verdict, which a new leader or our own failover does not. */
static char *summarise(const struct sf_roster *roster)
{
    struct sf_buf summary = {0};
    for (size_t i = 0; i < roster->count; i++) {
        const struct sf_shard *shard = &roster->shards[i];
        if (sf_shard_is_running(shard->state))
            sf_buf_printf(&summary, "%s %d %d %s;", shard->name, shard->state == SF_SHARD_LIVE,
                          shard->dedicated, shard->namespaces ? shard->namespaces : "");
    }
    if (roster->unsharded && sf_shard_is_running(roster->unsharded->state))
        sf_buf_printf(&summary, "%d", roster->unsharded->state);
    return sf_buf_take(&summary);
}

static void on_view_changed(void *user, enum sf_view_change change)
{
    struct sf_rebalancer *rebalancer = user;
    const struct sf_view *view = rebalancer->options.view;
    sf_held_leases_review(rebalancer->finder.held_leases);
    if (change == SF_VIEW_NAMESPACE) {
        sf_strays_namespace_seen(rebalancer->strays);
        return;
    }
    if (!sf_view_is_ready(view)) {
        free(rebalancer->summary); /* so that everything is looked at once it is */
        rebalancer->summary = NULL;
        return;
    }
    report_soon(rebalancer);

    char *summary = summarise(sf_view_roster(view));
    bool same_ring = change == SF_VIEW_SHARDS && rebalancer->summary;
    bool unchanged = same_ring && sf_same(summary, rebalancer->summary);
    free(rebalancer->summary);
    rebalancer->summary = summary;
    if (unchanged)
        return;
    sf_handoff_watch_follow(sf_move_queue_handoffs(rebalancer->finder.queue));
    sf_strays_rewatch(rebalancer->strays, same_ring);
    size_t live = sf_roster_count(sf_view_roster(view), SF_SHARD_LIVE);
    sf_sweep_restart(rebalancer->sweep,
                     same_ring && live < rebalancer->live ? SWEEP_AFTER_LOSS_MS : SWEEP_DELAY_MS);
    rebalancer->live = live;
    if (same_ring)
        return;
    sf_relabel_watches_free(rebalancer->relabel_watches);
    rebalancer->relabel_watches = sf_relabel_watches_start(&rebalancer->finder);
}

struct sf_rebalancer *sf_rebalancer_start(const struct sf_rebalancer_options *options)
{
    struct sf_rebalancer *rebalancer = SF_NEW(struct sf_rebalancer);
    rebalancer->options = *options;
    struct sf_held_leases *held_leases =
        sf_held_leases_new(&rebalancer->options, on_leases_changed, rebalancer);
    struct sf_move_queue_options queue = {
        &rebalancer->options, held_leases,        on_progress, on_left_undone,
        on_sweep_wanted,      on_load_move_ended, rebalancer};
    rebalancer->finder = (struct sf_finder_options){options->kube, options->view,
                                                    held_leases,   sf_move_queue_new(&queue),
                                                    report_soon,   rebalancer};
    rebalancer->strays = sf_strays_new(&rebalancer->finder);
    rebalancer->sweep = sf_sweep_new(&rebalancer->finder);
    rebalancer->load_moves = sf_load_moves_start(&rebalancer->finder);
    rebalancer->status = sf_ring_status_new(options->kube);
    sf_timer_init(&rebalancer->report, sf_kube_loop(options->kube), report, rebalancer);

    const char *ring = sf_view_ring(options->view)->name;
    rebalancer->probe = sf_admission_probe_start(options->kube, ring, report_soon, rebalancer);
    rebalancer->stray_gauge = SF_SERIES(&stray_objects, ring);
    for (size_t state = 0; state < SF_COUNT_OF(rebalancer->shard_gauges); state++)
        rebalancer->shard_gauges[state] = SF_SERIES(&ring_shards, ring, sf_shard_state_name(state));

    /* Whatever cost the last rebalancer its role may have kept the shards from their Leases too. */
    sf_view_forgive(options->view);
    rebalancer->listener = (struct sf_view_listener){on_view_changed, rebalancer};
    sf_view_listen(options->view, &rebalancer->listener);
    on_view_changed(rebalancer, SF_VIEW_RING);
    return rebalancer;
}

enum sf_sight sf_rebalancer_sight(const struct sf_rebalancer *rebalancer)
{
    if (sf_strays_error(rebalancer->strays))
        return SF_SIGHT_BLIND;
    return sf_strays_count(rebalancer->strays) < 0 ? SF_SIGHT_UNTRIED : SF_SIGHT_CLEAR;
}

void sf_rebalancer_free(struct sf_rebalancer *rebalancer)
{
    if (!rebalancer)
        return;
    sf_view_unlisten(rebalancer->options.view, &rebalancer->listener);
    sf_relabel_watches_free(rebalancer->relabel_watches);
    sf_load_moves_free(rebalancer->load_moves);
    sf_sweep_free(rebalancer->sweep);
    sf_strays_free(rebalancer->strays);
    sf_move_queue_free(rebalancer->finder.queue);
    sf_held_leases_free(rebalancer->finder.held_leases);
    sf_pool_keeper_free(rebalancer->pool);
    sf_admission_probe_free(rebalancer->probe);
    sf_ring_status_free(rebalancer->status);
    sf_timer_stop(&rebalancer->report);
    sf_series_remove(rebalancer->stray_gauge);
    for (size_t state = 0; state < SF_COUNT_OF(rebalancer->shard_gauges); state++)
        sf_series_remove(rebalancer->shard_gauges[state]);
    free(rebalancer->summary);
    free(rebalancer);
}
