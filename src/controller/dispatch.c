#include "controller/dispatch.h"

#include "controller/pool.h"
#include "controller/run.h"
#include "controller/term.h"

/* Timers tick in milliseconds and can be late, so the pace may make up for this much. */
enum {
    PACE_SLACK_US = 5000
};

struct sf_dispatcher {
    sf_manager *manager;
    ev_prepare before_sleep;
    struct sf_timer timer;
    bool wanted;
    size_t turn; /* controllers take turns, so that the rate is shared */
    int64_t next_start_us;
};

static bool may_start(const sf_controller *controller)
{
    return controller->term && controller->term->role == SF_ROLE_LEADING &&
           controller->queue.depth && sf_pool_has_room(controller->pool) &&
           sf_term_is_valid(controller->term);
}

/* Returns false if the controller has nothing that it can start. */
static bool start_one(sf_controller *controller, int64_t now_us)
{
    struct sf_job *job;
    while (may_start(controller) && (job = sf_queue_take(&controller->queue, now_us))) {
        struct sf_item *item = SF_CONTAINER_OF(job, struct sf_item, job);
        const sf_object *object = sf_controller_get(controller, item->key);
        bool open = object && sf_controller_gate_is_open(controller, object);
        if (open) {
            sf_run_start(item, object, now_us);
        } else {
            sf_queue_finish(&controller->queue, job, now_us);
            sf_item_gate(item);
        }
        sf_object_unref(object);
        if (open)
            return true;
    }
    return false;
}

/* Returns when the rate next lets one start, or SF_NEVER if the rate is not what holds it up. */
static int64_t start_all(struct sf_dispatcher *dispatcher, int64_t now_us)
{
    const sf_manager *manager = dispatcher->manager;
    double rate = manager->tuning.max_reconcile_rate;
    for (size_t passed = 0; passed < manager->controller_count;) {
        if (dispatcher->next_start_us > now_us)
            return dispatcher->next_start_us;
        sf_controller *controller =
            manager->controllers[dispatcher->turn++ % manager->controller_count];
        passed = start_one(controller, now_us) ? 0 : passed + 1;
        if (passed == 0 && rate > 0)
            dispatcher->next_start_us =
                sf_max(dispatcher->next_start_us, now_us - PACE_SLACK_US) + (int64_t)(1e6 / rate);
    }
    return SF_NEVER;
}

static void dispatch(struct sf_dispatcher *dispatcher)
{
    const sf_manager *manager = dispatcher->manager;
    int64_t now_us = sf_now_us();
    int64_t wake_us = SF_NEVER;
    for (size_t i = 0; i < manager->controller_count; i++)
        wake_us = sf_min(wake_us, sf_queue_advance(&manager->controllers[i]->queue, now_us));
    wake_us = sf_min(wake_us, start_all(dispatcher, now_us));
    sf_timer_at(&dispatcher->timer, wake_us < SF_NEVER ? (wake_us + 999) / 1000 : SF_NEVER);

    for (struct sf_term *term = manager->terms; term; term = term->next)
        sf_term_review(term);
}

static void on_before_sleep(struct ev_loop *ev, ev_prepare *watcher, int events)
{
    (void)ev, (void)events;
    struct sf_dispatcher *dispatcher = SF_CONTAINER_OF(watcher, struct sf_dispatcher, before_sleep);
    while (dispatcher->wanted) {
        dispatcher->wanted = false;
        dispatch(dispatcher);
    }
}

void sf_dispatch_soon(struct sf_dispatcher *dispatcher)
{
    dispatcher->wanted = true;
}

static void on_timer(void *dispatcher)
{
    sf_dispatch_soon(dispatcher);
}

struct sf_dispatcher *sf_dispatcher_new(sf_manager *manager)
{
    struct sf_dispatcher *dispatcher = SF_NEW(struct sf_dispatcher);
    dispatcher->manager = manager;
    sf_timer_init(&dispatcher->timer, manager->loop, on_timer, dispatcher);
    ev_prepare_init(&dispatcher->before_sleep, on_before_sleep);
    ev_set_priority(&dispatcher->before_sleep, EV_MINPRI);
    ev_prepare_start(sf_loop_ev(manager->loop), &dispatcher->before_sleep);
    return dispatcher;
}

void sf_dispatcher_free(struct sf_dispatcher *dispatcher)
{
    if (!dispatcher)
        return;
    ev_prepare_stop(sf_loop_ev(dispatcher->manager->loop), &dispatcher->before_sleep);
    sf_timer_stop(&dispatcher->timer);
    free(dispatcher);
}
