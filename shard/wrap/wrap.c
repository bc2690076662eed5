/* A wrapped replica's life: take a seat, learn the kinds, and supervise the command. When the kinds
 * or the seat change, that supervisor is stopped and another takes its place. */
#include "shard/wrap/wrap.h"

#include "base/alloc.h"
#include "base/usage.h"
#include "shard/replica/seating.h"
#include "shard/wrap/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

enum {
    REVIEW_MS = 2000,
    INSTALL_PATIENCE_MS = 30 * 1000,
    EXIT_CANNOT_RUN = 126, /* as a shell has them */
    EXIT_NOT_FOUND = 127,
};

static const int signals[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH};

struct wrap {
    struct sf_wrap_settings *settings;
    struct sf_error *failure;
    int exit_status;

    struct sf_wrapped_command command;
    struct sf_seating seating;
    struct sf_monitor *monitor;
    ev_signal signals[SF_COUNT_OF(signals)];

    const struct sf_seat *seat;
    bool is_leaving; /* that seat */
    struct sf_view_listener listener;
    int64_t seated_ms;

    struct sf_catalog catalog;
    struct sf_timer review;
    struct sf_holdings *holdings;
    struct sf_supervisor *supervisor;
    bool has_ended; /* that supervisor */
};

static void review_soon(void *wrap)
{
    sf_timer_after(&((struct wrap *)wrap)->review, 0);
}

static void stop(struct wrap *wrap, int signal)
{
    sf_seating_stop(&wrap->seating);
    if (wrap->supervisor)
        sf_supervisor_stop(wrap->supervisor, signal);
    review_soon(wrap);
}

static void fail_with(struct wrap *wrap, int exit_status, const struct sf_error *err)
{
    if (wrap->seating.stopping)
        return;
    *wrap->failure = *err;
    wrap->exit_status = exit_status;
    stop(wrap, SIGTERM);
}

static void fail(void *wrap, const struct sf_error *err)
{
    fail_with(wrap, SF_EXIT_FAILURE, err);
}

static void on_signal(struct ev_loop *ev, ev_signal *watcher, int events)
{
    (void)ev, (void)events;
    struct wrap *wrap = watcher->data;
    if (wrap->seating.stopping || (watcher->signum != SIGTERM && watcher->signum != SIGINT)) {
        sf_wrapped_command_signal(&wrap->command, watcher->signum);
        return;
    }
    SF_INFO("shutting down");
    stop(wrap, watcher->signum);
}

/* The supervisor */

static void on_command_ended(void *user, struct sf_command_end end, bool restarts)
{
    struct wrap *wrap = user;
    const char *name = wrap->command.name;
    struct sf_error err;
    switch (end.how) {
    case SF_COMMAND_EXITED:
        SF_INFO("the command has exited", "command", name, "status", sf_decimal(end.number).text);
        if (wrap->failure->code == SF_OK && (wrap->seating.stopping || !restarts))
            wrap->exit_status = end.number;
        if (!restarts)
            stop(wrap, SIGTERM);
        break;
    case SF_COMMAND_OVERDUE:
        SF_WARN("the command was killed, as its Lease was about to expire", "command", name);
        break;
    case SF_COMMAND_UNSTARTED:
        sf_fail(&err, SF_ESYSTEM, "run %s: %s; check what follows --", name, strerror(end.number));
        fail_with(wrap, end.number == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, &err);
        break;
    case SF_COMMAND_UNGUARDED:
        sf_fail(&err, SF_ESYSTEM, "the process sf-warden was killed, and %s with it", name);
        fail(wrap, &err);
        break;
    }
}

static void on_supervisor_ended(void *user)
{
    struct wrap *wrap = user;
    wrap->has_ended = true;
    review_soon(wrap);
}

static void supervise(struct wrap *wrap, struct sf_holdings *holdings)
{
    wrap->holdings = holdings;
    struct sf_supervisor_options options = {
        .settings = wrap->settings,
        .runtime = &wrap->seating.runtime,
        .kube = wrap->seating.kube,
        .budget = wrap->settings->replica.budget.qps > 0 ? wrap->seating.budget : NULL,
        .seat = wrap->seat,
        .holdings = holdings,
        .command = &wrap->command,
        .monitor = wrap->monitor,
        .command_ended = on_command_ended,
        .failed = fail,
        .ended = on_supervisor_ended,
        .user = wrap,
    };
    struct sf_error err;
    if (sf_supervisor_start(&options, &wrap->supervisor, &err) != SF_OK)
        fail(wrap, &err);
}

static void dismiss(struct wrap *wrap)
{
    sf_supervisor_free(wrap->supervisor);
    sf_holdings_free(wrap->holdings);
    wrap->supervisor = NULL;
    wrap->holdings = NULL;
    wrap->has_ended = false;
}

/* The kinds */

static const struct sf_ring *listing(const struct wrap *wrap)
{
    const struct sf_view *view = wrap->seat->territory.view;
    return view ? sf_view_ring(view) : &wrap->settings->listed;
}

/* A ring's kind may be one that the command installs. One of --resource may be misspelt, and the
 * real one would then be shown to every shard. */
static bool knows_kinds(struct wrap *wrap, const struct sf_holdings *holdings)
{
    const char *problem = sf_catalog_problem(&wrap->catalog);
    bool knows = sf_catalog_has_asked(&wrap->catalog) && (wrap->seat->territory.view || !problem);
    for (size_t i = 0; i < holdings->count; i++) {
        struct sf_ring_resource name = {holdings->kinds[i].name.group,
                                        holdings->kinds[i].name.plural};
        knows = knows && !sf_catalog_is_unsure(&wrap->catalog, &name);
    }
    struct sf_error err;
    if (!knows && problem && !wrap->supervisor &&
        sf_now_ms() >= wrap->seated_ms + INSTALL_PATIENCE_MS) {
        sf_fail(&err, SF_ENOTINSTALLED, "%s", problem);
        fail(wrap, &err);
    }
    return knows;
}

static void review(void *user)
{
    struct wrap *wrap = user;
    if (wrap->has_ended)
        dismiss(wrap);
    if (wrap->seating.stopping) {
        if (!wrap->supervisor)
            sf_loop_stop(wrap->seating.runtime.loop);
        return;
    }
    if (wrap->is_leaving) {
        wrap->is_leaving = wrap->supervisor != NULL;
        if (!wrap->supervisor)
            sf_seating_left(&wrap->seating);
        return;
    }
    sf_timer_after(&wrap->review, REVIEW_MS);
    sf_catalog_review(&wrap->catalog);
    struct sf_holdings *holdings = sf_holdings_new(listing(wrap), &wrap->catalog);
    bool knows = knows_kinds(wrap, holdings);
    if (knows && !wrap->supervisor) {
        supervise(wrap, holdings);
        return;
    }
    if (knows && !sf_holdings_have_same_kinds(holdings, wrap->holdings)) {
        SF_INFO("the shard's kinds have changed; starting afresh");
        sf_supervisor_stop(wrap->supervisor, SIGTERM);
    }
    sf_holdings_free(holdings);
}

static void on_view_changed(void *user, enum sf_view_change change)
{
    struct wrap *wrap = user;
    if (change != SF_VIEW_RING)
        return;
    sf_catalog_follow(&wrap->catalog, listing(wrap));
    review_soon(wrap);
}

/* The occupant */

static void sit(void *user, const struct sf_seat *seat)
{
    struct wrap *wrap = user;
    if (!wrap->seat) {
        wrap->catalog = (struct sf_catalog){wrap->seating.kube, review_soon, wrap};
        wrap->listener = (struct sf_view_listener){on_view_changed, wrap};
        if (seat->territory.view)
            sf_view_listen(seat->territory.view, &wrap->listener);
    }
    wrap->seat = seat;
    wrap->seated_ms = sf_now_ms();
    if (seat->is_pooled)
        sf_wrap_settings_name_leases(wrap->settings, seat->territory.self->name);
    on_view_changed(wrap, SF_VIEW_RING);
}

static struct sf_owner *shard_owner(void *user)
{
    const struct wrap *wrap = user;
    return wrap->supervisor ? sf_supervisor_owner(wrap->supervisor) : NULL;
}

static void leave(void *user)
{
    struct wrap *wrap = user;
    wrap->is_leaving = true;
    sf_supervisor_stop(wrap->supervisor, SIGTERM);
}

/* Life */

static const char *why_unhealthy(void *user)
{
    return sf_monitor_why_failing(((const struct wrap *)user)->monitor, SF_ASK_LIVENESS);
}

static const char *why_unready(void *user)
{
    const struct wrap *wrap = user;
    const char *why = sf_seating_why_unready(
        &wrap->seating,
        wrap->supervisor ? sf_supervisor_why_unready(wrap->supervisor) : "starting");
    return why ? why : sf_monitor_why_failing(wrap->monitor, SF_ASK_READINESS);
}

static void watch_signals(struct wrap *wrap, void (*change)(struct ev_loop *, ev_signal *))
{
    for (size_t i = 0; i < SF_COUNT_OF(signals); i++)
        change(sf_loop_ev(wrap->seating.runtime.loop), &wrap->signals[i]);
}

static int run(struct wrap *wrap)
{
    wrap->seating = (struct sf_seating){
        .settings = &wrap->settings->replica,
        .program = {wrap->settings->program},
        .wrapped = true,
        .occupant = {sit, shard_owner, NULL, leave, fail, wrap},
    };
    if (sf_wrapped_command_open(&wrap->command, wrap->settings->command, wrap->failure) != SF_OK)
        return SF_EXIT_FAILURE;
    int exit_status = sf_seating_open(&wrap->seating, "shardfleet", wrap->failure);
    if (exit_status)
        return exit_status;

    struct sf_runtime *runtime = &wrap->seating.runtime;
    wrap->monitor = sf_monitor_new(runtime->loop, wrap->settings->urls, wrap->settings->startup_ms);
    runtime->why_unready = why_unready;
    runtime->why_unhealthy = why_unhealthy;
    runtime->user = wrap;
    sf_timer_init(&wrap->review, runtime->loop, review, wrap);
    for (size_t i = 0; i < SF_COUNT_OF(signals); i++) {
        ev_signal_init(&wrap->signals[i], on_signal, signals[i]);
        wrap->signals[i].data = wrap;
    }
    watch_signals(wrap, ev_signal_start);
    sf_seating_start(&wrap->seating);
    sf_loop_run(runtime->loop);

    /* A late signal must not replace the command's exit status. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    watch_signals(wrap, ev_signal_stop);
    sf_timer_stop(&wrap->review);
    return wrap->exit_status;
}

int sf_wrap_run(struct sf_wrap_settings *settings, struct sf_error *failure)
{
    struct wrap wrap = {settings, failure};
    int exit_status = run(&wrap);
    sf_wrapped_command_close(&wrap.command);
    dismiss(&wrap);
    sf_catalog_clear(&wrap.catalog);
    sf_monitor_free(wrap.monitor);
    sf_seating_close(&wrap.seating);
    return exit_status;
}
