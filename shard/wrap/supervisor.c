/* The I/O around cycle.c. To the ownership layer it is the work (kube/work.h), and every object is
 * busy except those of the batch. To the proxy it is who says whether a write may be sent. */
#include "shard/wrap/supervisor.h"

#include "base/alloc.h"
#include "base/metrics.h"
#include "base/text.h"
#include "kube/event.h"
#include "kube/object.h"
#include "shard/wrap/clearance.h"
#include "shard/wrap/situation.h"

#include <signal.h>

enum {
    TICK_MS = 100,
    SOON_MS = 10, /* so that a burst of changes is surveyed once */
};

struct sf_supervisor {
    struct sf_supervisor_options options;
    struct sf_arena arena;
    struct sf_owner *owner;
    struct sf_overseer overseer;
    struct sf_api_proxy *proxy;
    struct sf_proxy_session session;
    struct sf_clearance *clearance;
    struct sf_batch batch;

    struct sf_cycle cycle;
    enum sf_work_order order; /* the last */
    bool stopping;
    int stop_signal;
    bool was_asked_to_stop; /* this run of the command */
    bool has_news;          /* `end` is yet to be told */
    struct sf_command_end end;
    int64_t paused_ms;

    struct sf_timer tick;
    ev_io lifeline;
};

static const struct sf_lease_timing *timing_of(const struct sf_supervisor *supervisor)
{
    return &supervisor->options.settings->replica.runtime.lease_timing;
}

static void step_soon(void *user)
{
    struct sf_supervisor *supervisor = user;
    sf_timer_by(&supervisor->tick, sf_now_ms() + SOON_MS);
}

static void fail(void *user, const struct sf_error *err)
{
    const struct sf_supervisor *supervisor = user;
    supervisor->options.failed(supervisor->options.user, err);
}

/* The command */

/* Halfway from the end of the term to the expiry of a Lease. The owner allows nine tenths. */
static int64_t deadline_ms(const struct sf_supervisor *supervisor)
{
    const struct sf_lease_timing *timing = timing_of(supervisor);
    int64_t slack_ms = timing->duration_ms - timing->renew_deadline_ms;
    return sf_min(supervisor->overseer.safe_until_ms(supervisor->overseer.user) - slack_ms * 2 / 5,
                  sf_clearance_expiry_ms(supervisor->clearance) - slack_ms / 2);
}

static void start_command(struct sf_supervisor *supervisor)
{
    struct sf_wrapped_command *command = supervisor->options.command;
    const char *const *environment;
    struct sf_error err;
    if (sf_api_proxy_open(supervisor->proxy, &supervisor->session, &environment, &err) != SF_OK) {
        fail(supervisor, &err);
        return;
    }
    sf_tell_of_start(command->name, supervisor->paused_ms);
    supervisor->paused_ms = SF_NEVER;
    supervisor->was_asked_to_stop = false;
    sf_wrapped_command_start(command, environment, deadline_ms(supervisor));
}

static void take_end(struct sf_supervisor *supervisor)
{
    if (!sf_wrapped_command_take_end(supervisor->options.command, &supervisor->end))
        return;
    supervisor->has_news = true;
    sf_api_proxy_close(supervisor->proxy);
    sf_clearance_command_ended(supervisor->clearance);
    if (supervisor->end.how == SF_COMMAND_UNGUARDED)
        ev_io_stop(sf_loop_ev(supervisor->options.runtime->loop), &supervisor->lifeline);
    step_soon(supervisor);
}

static void on_lifeline(struct ev_loop *ev, ev_io *watcher, int events)
{
    (void)ev, (void)events;
    take_end(watcher->data);
}

static void tell_of_end(struct sf_supervisor *supervisor)
{
    struct sf_command_end end = supervisor->end;
    bool restarts = end.how == SF_COMMAND_OVERDUE ||
                    (end.how == SF_COMMAND_EXITED && supervisor->was_asked_to_stop);
    supervisor->has_news = false;
    supervisor->options.command_ended(supervisor->options.user, end, restarts);
}

/* The cycle */

static enum sf_mandate mandate_of(const struct sf_supervisor *supervisor)
{
    const struct sf_view *view = supervisor->batch.view;
    const struct sf_clearance *clearance = supervisor->clearance;
    bool has_rival;
    if (supervisor->order == SF_WORK_ABANDON ||
        !supervisor->overseer.in_term(supervisor->overseer.user))
        return SF_MANDATE_NONE;
    bool is_unfit = supervisor->options.command->alive &&
                    (!sf_clearance_in_term(clearance) || sf_clearance_has_lapsed(clearance));
    if (supervisor->order != SF_WORK_START && !is_unfit)
        return SF_MANDATE_FINISH;
    if (view && !sf_view_is_ready(view)) /* a move must know whether its ring is wrapped */
        return SF_MANDATE_NONE;
    return is_unfit || sf_clearance_why_not(clearance, &has_rival) ? SF_MANDATE_MOVE
                                                                   : SF_MANDATE_RUN;
}

static int64_t writes_settle_ms(const struct sf_supervisor *supervisor)
{
    struct sf_proxy_writes writes = sf_api_proxy_writes(supervisor->proxy);
    if (writes.in_flight)
        return SF_NEVER;
    return writes.last_doubt_ms ? writes.last_doubt_ms + timing_of(supervisor)->duration_ms : 0;
}

static struct sf_batch_survey survey(struct sf_supervisor *supervisor, enum sf_intake intake)
{
    return supervisor->batch.view ? sf_batch_survey(&supervisor->batch, intake)
                                  : (struct sf_batch_survey){0};
}

static enum sf_intake intake_of(const struct sf_cycle *cycle)
{
    if (cycle->state != SF_CYCLE_MOVING)
        return SF_INTAKE_NONE;
    return cycle->admits ? SF_INTAKE_ALL : SF_INTAKE_CHILDREN;
}

static void carry_out(struct sf_supervisor *supervisor, enum sf_cycle_action action)
{
    const struct sf_wrapped_command *command = supervisor->options.command;
    if (action == SF_CYCLE_START) {
        start_command(supervisor);
    } else if (action == SF_CYCLE_STOP) {
        sf_tell_of_stop(command->name, supervisor->cycle.cause);
        supervisor->was_asked_to_stop = true;
        sf_wrapped_command_signal(command, supervisor->stop_signal);
    } else if (action == SF_CYCLE_KILL) {
        SF_WARN("the command has not exited in time; killing it", "command", command->name);
        sf_wrapped_command_signal(command, SIGKILL);
    }
}

static void follow_state(struct sf_supervisor *supervisor, const struct sf_backlog *backlog)
{
    enum sf_cycle_state state = supervisor->cycle.state;
    struct sf_monitor *monitor = supervisor->options.monitor;
    bool has_rival;
    sf_clearance_why_not(supervisor->clearance, &has_rival);
    if (state == SF_CYCLE_OFF)
        supervisor->paused_ms = SF_NEVER;
    else if (has_rival || (state != SF_CYCLE_RUNNING && supervisor->paused_ms == SF_NEVER))
        supervisor->paused_ms = sf_now_ms();
    if (state != SF_CYCLE_MOVING)
        sf_batch_clear(&supervisor->batch);
    sf_monitor_ask(monitor, SF_ASK_LIVENESS, state == SF_CYCLE_RUNNING);
    sf_monitor_ask(monitor, SF_ASK_READINESS, state == SF_CYCLE_RUNNING);
    sf_monitor_ask(monitor, SF_ASK_METRICS, state == SF_CYCLE_RUNNING && backlog->waiting);
    sf_clearance_seek(supervisor->clearance, state != SF_CYCLE_OFF,
                      backlog->unfinished || backlog->waiting);
    if (state != SF_CYCLE_OFF && supervisor->batch.arrivals)
        sf_arrivals_review(supervisor->batch.arrivals);
}

static void step(void *user)
{
    struct sf_supervisor *supervisor = user;
    const struct sf_wrapped_command *command = supervisor->options.command;
    struct sf_cycle *cycle = &supervisor->cycle;
    sf_timer_after(&supervisor->tick, TICK_MS);
    take_end(supervisor);
    if (supervisor->has_news)
        tell_of_end(supervisor);
    if (command->alive)
        sf_wrapped_command_extend(command, deadline_ms(supervisor));

    enum sf_cycle_state before = cycle->state;
    struct sf_batch_survey handoffs = survey(supervisor, intake_of(cycle));
    struct sf_cycle_facts facts = {
        .mandate = mandate_of(supervisor),
        .alive = command->alive,
        .idle = !sf_monitor_why_busy(supervisor->options.monitor),
        .settle_ms = writes_settle_ms(supervisor),
        .backlog = handoffs.backlog,
    };
    carry_out(supervisor, sf_cycle_step(cycle, &facts, sf_now_ms()));
    follow_state(supervisor, &handoffs.backlog);
    if (cycle->state != before)
        step_soon(supervisor);
    if (cycle->state != before || handoffs.grew)
        supervisor->overseer.progressed(supervisor->overseer.user);
}

/* What it tells */

static struct sf_situation situation_of(struct sf_supervisor *supervisor)
{
    struct sf_situation situation = {&supervisor->cycle, survey(supervisor, SF_INTAKE_NONE),
                                     supervisor->paused_ms};
    situation.obstacle = sf_clearance_why_not(supervisor->clearance, &situation.has_rival);
    situation.why_busy = sf_monitor_why_busy(supervisor->options.monitor);
    situation.lease_wait = sf_api_proxy_lease_wait(supervisor->proxy);
    return situation;
}

static void measure(void *supervisor)
{
    struct sf_situation situation = situation_of(supervisor);
    sf_situation_measure(&situation);
}

static void report_waits(void *user, struct sf_leader_report *report, struct sf_arena *arena)
{
    struct sf_supervisor *supervisor = user;
    struct sf_situation situation = situation_of(supervisor);
    sf_situation_report(&situation, supervisor->options.holdings, report, arena);
}

/* The work */

static void on_changed(void *user, const struct sf_resource *main, const struct sf_change *change)
{
    struct sf_supervisor *supervisor = user;
    supervisor->overseer.changed(supervisor->overseer.user, main, change);
    if (supervisor->cycle.state == SF_CYCLE_MOVING)
        step_soon(supervisor);
}

static void oversee(void *user, const struct sf_overseer *overseer)
{
    ((struct sf_supervisor *)user)->overseer = *overseer;
}

static void take_order(void *user, enum sf_work_order order)
{
    struct sf_supervisor *supervisor = user;
    supervisor->order = order;
    if (order == SF_WORK_ABANDON)
        sf_batch_clear(&supervisor->batch);
    step_soon(supervisor);
}

static void recheck(void *supervisor, const struct sf_resource *main, const char *key)
{
    (void)main, (void)key;
    step_soon(supervisor);
}

/* After a freeze the owner may ask before the loop has heard that the warden killed the command. */
static enum sf_work_state work_state(void *user)
{
    struct sf_supervisor *supervisor = user;
    take_end(supervisor);
    if (supervisor->options.command->alive)
        return SF_WORK_RUNNING;
    bool is_off = supervisor->cycle.state == SF_CYCLE_OFF || supervisor->order == SF_WORK_ABANDON;
    return is_off ? SF_WORK_IDLE : SF_WORK_WRITING;
}

static bool is_busy(void *user, const struct sf_resource *main, const char *key)
{
    return !sf_batch_has(&((const struct sf_supervisor *)user)->batch, main, key);
}

static struct sf_holdings *holdings_of(void *supervisor)
{
    return ((struct sf_supervisor *)supervisor)->options.holdings;
}

static const struct sf_resource *resource(void *user, const struct sf_resource *main, size_t index)
{
    return sf_holdings_resource(holdings_of(user), main, index);
}

static struct sf_informer *cache(void *user, const struct sf_resource *of)
{
    return sf_holdings_find(holdings_of(user), of->group, of->plural)->cache;
}

static void confirm(void *user, const struct sf_resource *main, void (*confirmed)(void *),
                    void *asker)
{
    const struct sf_supervisor *supervisor = user;
    sf_holdings_confirm(holdings_of(user), supervisor->options.runtime->loop, main, confirmed,
                        asker);
}

static struct sf_cache_health check_caches(void *user)
{
    return sf_holdings_check(holdings_of(user));
}

static void on_recorded(void *user, const struct sf_kube_reply *reply)
{
    (void)user;
    if (reply->status != SF_OK)
        SF_WARN("cannot record an Event", "error", reply->message);
}

static void warn(void *user, const struct sf_resource *main, const char *key, const char *reason,
                 const char *message)
{
    const struct sf_supervisor *supervisor = user;
    const sf_object *object = sf_informer_get(cache(user, main), key);
    if (!object)
        return;
    sf_doc *event = sf_event_describe(main, object,
                                      &(struct sf_event_text){true, reason, message, "shardfleet"});
    struct sf_kube_request request = sf_event_request(object, event);
    request.done = on_recorded;
    sf_kube_send(supervisor->options.kube, &request);
    sf_doc_free(event);
    sf_object_unref(object);
}

/* The proxy */

static bool may_write(void *user, const struct sf_proxied_write *write)
{
    const struct sf_supervisor *supervisor = user;
    struct sf_strings namespaces = supervisor->options.settings->replica.namespaces;
    /* Elsewhere the rebalancer takes objects from the shard with no handoff. */
    bool is_watched = !write->kind || !namespaces.count || !*write->namespace_name;
    for (size_t i = 0; i < namespaces.count; i++)
        is_watched = is_watched || sf_same(namespaces.items[i], write->namespace_name);
    return is_watched && supervisor->overseer.in_term(supervisor->overseer.user) &&
           sf_clearance_in_term(supervisor->clearance);
}

static bool is_ours(void *user, const struct sf_proxied_write *write)
{
    const struct sf_holding *kind =
        sf_holdings_find(holdings_of(user), write->kind->group, write->kind->plural);
    char key[SF_KEY_CAPACITY];
    if (!kind || !kind->name.is_main || !kind->cache ||
        !sf_make_key(key, write->namespace_name, write->name))
        return false;
    const sf_object *object = sf_informer_get(kind->cache, key);
    sf_object_unref(object);
    return object != NULL;
}

static void describe_session(struct sf_supervisor *supervisor)
{
    const struct sf_wrap_settings *settings = supervisor->options.settings;
    const struct sf_holdings *holdings = supervisor->options.holdings;
    const struct sf_territory *territory = &supervisor->options.seat->territory;
    struct sf_sharded_kind *kinds =
        sf_arena_alloc(&supervisor->arena, holdings->count + 1, sizeof *kinds);
    for (size_t i = 0; i < holdings->count; i++)
        kinds[i] = holdings->kinds[i].name;
    /* The command may be about to install the ring's resources. Or they are misspelt, and every
     * shard would work on all of the real ones; so until one exists, every kind is filtered. */
    bool has_main = sf_holdings_resource(holdings, NULL, 0) != NULL;
    supervisor->session = (struct sf_proxy_session){
        .selector = supervisor->options.seat->selector,
        .kinds = kinds,
        .kind_count = has_main ? holdings->count : 0,
        .leases = settings->leases,
        .lease_count = settings->lease_names.count,
        .allows_cross_shard_writes = settings->allows_cross_shard_writes,
        .has_ring = territory->view != NULL,
    };
    if (territory->view)
        supervisor->session.hidden =
            sf_arena_format(&supervisor->arena, "%s!=%s", sf_view_ring(territory->view)->drain_key,
                            territory->self->name);
}

/* Life */

static void on_owner_ended(void *user)
{
    const struct sf_supervisor *supervisor = user;
    supervisor->options.ended(supervisor->options.user);
}

static void contend(struct sf_supervisor *supervisor)
{
    const struct sf_supervisor_options *options = &supervisor->options;
    struct sf_owner_options owner = sf_seat_owner_options(options->seat, *timing_of(supervisor));
    owner.kube = options->kube;
    owner.elections = options->runtime->elections;
    owner.graceful_shutdown_ms = supervisor->cycle.graceful_ms;
    owner.work =
        (struct sf_work){oversee,  take_order, recheck, work_state,   is_busy, NULL,      NULL,
                         resource, cache,      confirm, check_caches, warn,    supervisor};
    owner.is_indivisible = true;
    owner.report_waits = report_waits;
    owner.failed = fail;
    owner.ended = on_owner_ended;
    owner.user = supervisor;
    supervisor->owner = sf_owner_start(&owner);
}

static void follow_objects(struct sf_supervisor *supervisor)
{
    const struct sf_supervisor_options *options = &supervisor->options;
    const struct sf_replica_settings *replica = &options->settings->replica;
    const struct sf_territory *territory = &options->seat->territory;
    struct sf_holdings_watch watch = {options->kube, sf_selector_text(options->seat->selector),
                                      .namespaces = replica->namespaces, .changed = on_changed,
                                      .user = supervisor};
    if (territory->view) {
        const char *shard = territory->self->name;
        watch.hidden_selector = sf_arena_format(&supervisor->arena, "%s,%s=%s", watch.selector,
                                                sf_view_ring(territory->view)->drain_key, shard);
        supervisor->batch = (struct sf_batch){
            supervisor->owner, territory->view, options->holdings,
            sf_arrivals_new(options->kube, territory->view, options->holdings, shard)};
    }
    sf_holdings_start_caches(options->holdings, &watch);
}

sf_status sf_supervisor_start(const struct sf_supervisor_options *options,
                              struct sf_supervisor **supervisor, struct sf_error *err)
{
    const struct sf_wrap_settings *settings = options->settings;
    struct sf_loop *loop = options->runtime->loop;
    struct sf_supervisor *made = SF_NEW(struct sf_supervisor);
    *made = (struct sf_supervisor){
        .options = *options,
        .cycle = {settings->replica.tuning.graceful_shutdown_ms, settings->idle_wait_ms},
        .order = SF_WORK_ABANDON,
        .stop_signal = SIGTERM,
        .paused_ms = SF_NEVER,
    };
    struct sf_api_proxy_options proxy = {
        .loop = loop,
        .cluster = options->runtime->cluster,
        .budget = options->budget,
        .may_write = may_write,
        .is_ours = is_ours,
        .settled = step_soon,
        .user = made,
    };
    if (sf_api_proxy_start(&proxy, &made->proxy, err) != SF_OK) {
        free(made);
        return err->code;
    }
    sf_timer_init(&made->tick, loop, step, made);
    ev_io_init(&made->lifeline, on_lifeline, options->command->lifeline, EV_READ);
    made->lifeline.data = made;
    ev_io_start(sf_loop_ev(loop), &made->lifeline);
    made->clearance = sf_clearance_new(
        &(struct sf_clearance_options){options->kube, settings, options->seat->territory,
                                       options->holdings, step_soon, fail, made});
    describe_session(made);
    contend(made);
    follow_objects(made);
    sf_metrics_add_collector(measure, made);
    step_soon(made);
    *supervisor = made;
    return SF_OK;
}

void sf_supervisor_stop(struct sf_supervisor *supervisor, int signal)
{
    if (supervisor->stopping)
        return;
    supervisor->stopping = true;
    supervisor->stop_signal = signal;
    sf_owner_stop(supervisor->owner);
}

void sf_supervisor_free(struct sf_supervisor *supervisor)
{
    if (!supervisor)
        return;
    sf_metrics_remove_collector(measure, supervisor);
    ev_io_stop(sf_loop_ev(supervisor->options.runtime->loop), &supervisor->lifeline);
    sf_owner_free(supervisor->owner);
    sf_batch_clear(&supervisor->batch);
    sf_arrivals_free(supervisor->batch.arrivals);
    sf_clearance_free(supervisor->clearance);
    sf_api_proxy_free(supervisor->proxy);
    sf_timer_stop(&supervisor->tick);
    sf_arena_clear(&supervisor->arena);
    free(supervisor);
}

struct sf_owner *sf_supervisor_owner(const struct sf_supervisor *supervisor)
{
    return supervisor->owner;
}

const char *sf_supervisor_why_unready(const struct sf_supervisor *supervisor)
{
    const struct sf_holdings *holdings = supervisor->options.holdings;
    for (size_t i = 0; i < holdings->count; i++) {
        if (holdings->kinds[i].cache && !sf_informer_has_synced(holdings->kinds[i].cache))
            return "listing the shard's objects";
    }
    return NULL;
}
