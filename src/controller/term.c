#include "controller/term.h"

#include "base/log.h"
#include "controller/recorder.h"
#include "controller/run.h"
#include "controller/source.h"

#include <unistd.h>

/* What a shutdown gives cancelled work. The Lease is still being renewed, so it can be generous:
 * a tool that is killed before it has saved loses state. */
enum {
    TIME_TO_STOP_MS = 30 * 1000
};

/* The term's next controller, starting from `*index`; NULL past the last. */
static sf_controller *next_controller(const struct sf_term *term, size_t *index)
{
    while (*index < term->manager->controller_count) {
        sf_controller *controller = term->manager->controllers[(*index)++];
        if (controller->term == term)
            return controller;
    }
    return NULL;
}

static void set_role(struct sf_term *term, enum sf_role role)
{
    sf_confirmation_cancel(term->confirmation);
    term->confirmation = NULL;
    term->awaits_first_lists = false;
    term->role = role;
    const struct sf_partition *partition = &term->manager->setup.partition;
    if (term == term->manager->shard && partition->role_changed)
        partition->role_changed(partition->user, role);
}

static void lead(void *user)
{
    struct sf_term *term = user;
    set_role(term, SF_ROLE_LEADING);
    SF_INFO("leading", "lease", term->name);
    sf_controller *controller;
    for (size_t i = 0; (controller = next_controller(term, &i));) {
        sf_objects objects = sf_informer_list(controller->inputs[0]->source->informer);
        for (size_t j = 0; j < objects.count; j++)
            sf_controller_enqueue(controller, objects.items[j], SF_CAUSE_RESYNC, 0);
        sf_objects_free(&objects);
    }
}

static void on_won(void *user)
{
    struct sf_term *term = user;
    if (term->life != SF_TERM_OPEN)
        return;
    bool lists_follow_the_win = sf_sources_start(term->manager);
    set_role(term, SF_ROLE_CONFIRMING);
    if (lists_follow_the_win) {
        term->awaits_first_lists = true;
        return;
    }
    /* The last leader may have written what our watches have not shown yet. */
    term->confirmation = sf_confirmation_new(term->manager, lead, term);
    sf_controller *controller;
    for (size_t i = 0; (controller = next_controller(term, &i));) {
        for (size_t j = 0; j < controller->input_count; j++)
            sf_confirmation_add(term->confirmation, controller->inputs[j]->source);
    }
}

void sf_term_caches_synced(struct sf_term *term)
{
    if (term->awaits_first_lists)
        lead(term);
}

static void abandon_work(struct sf_term *term)
{
    sf_controller *controller;
    for (size_t i = 0; (controller = next_controller(term, &i));) {
        struct sf_item *item, *after;
        HASH_ITER (hh, controller->items, item, after)
            sf_item_abandon(item);
        sf_recorder_drop(controller->recorder);
    }
}

static void on_lost(void *user, const char *why)
{
    struct sf_term *term = user;
    SF_WARN("lease lost; cancelling its work", "lease", term->name, "reason", why);
    set_role(term, SF_ROLE_ABORTING);
    abandon_work(term);
    sf_timer_at(&term->last_call, sf_term_safe_until_ms(term));
    sf_term_review(term);
}

static void on_lease_failed(void *user, const struct sf_error *err)
{
    struct sf_term *term = user;
    bool mistake =
        err->code == SF_EFORBIDDEN || err->code == SF_EINVAL || err->code == SF_ENOTFOUND;
    if (mistake && !sf_elector_expiry_ms(term->elector))
        sf_manager_stop(term->manager, err);
    else
        SF_WARN("lease request failed; trying again", "lease", term->name, "error", err->message);
}

static bool has_running_reconciles(const struct sf_term *term)
{
    const sf_controller *controller;
    for (size_t i = 0; (controller = next_controller(term, &i));) {
        if (controller->runs)
            return true;
    }
    return false;
}

static void on_last_call(void *user)
{
    struct sf_term *term = user;
    if (has_running_reconciles(term)) {
        SF_ERROR("a reconcile did not stop when it was cancelled; exiting so that it cannot "
                 "overlap with the next leader's",
                 "lease", term->name);
        _exit(1);
    }
    SF_WARN("dropping writes that could not be sent before shutdown", "lease", term->name);
    abandon_work(term);
    sf_term_review(term);
}

static void cancel_for_shutdown(void *user)
{
    struct sf_term *term = user;
    if (term->role != SF_ROLE_DRAINING || sf_timer_is_set(&term->last_call))
        return;
    SF_WARN("shutdown cannot wait any longer; cancelling what still runs", "lease", term->name);
    atomic_store(&term->cutoff_ms, sf_now_ms() + TIME_TO_STOP_MS);
    sf_timer_at(&term->last_call, atomic_load(&term->cutoff_ms));
    const sf_controller *controller;
    for (size_t i = 0; (controller = next_controller(term, &i));) {
        for (sf_reconcile *run = controller->runs; run; run = run->next)
            sf_run_cancel(run, SF_CANCEL_SHUTDOWN);
    }
}

struct sf_term *sf_term_start(sf_manager *manager, const struct sf_elector_options *lease)
{
    struct sf_term *term = SF_NEW(struct sf_term);
    term->manager = manager;
    term->name = sf_arena_strdup(&manager->arena, lease->name);
    term->margin_ms = (lease->timing.duration_ms - lease->timing.renew_deadline_ms) / 10;
    atomic_init(&term->cutoff_ms, SF_NEVER);
    sf_timer_init(&term->graceful, manager->loop, cancel_for_shutdown, term);
    sf_timer_init(&term->last_call, manager->loop, on_last_call, term);
    if (!lease->name) {
        term->confirmation = sf_confirmation_new(manager, on_won, term);
        return term;
    }
    struct sf_elector_options options = *lease;
    options.won = on_won;
    options.lost = on_lost;
    options.failed = on_lease_failed;
    options.user = term;
    term->elector = sf_elector_start(manager->setup.elections, &options);
    return term;
}

static void on_released(void *user)
{
    struct sf_term *term = user;
    term->life = SF_TERM_CLOSED;
    sf_manager_term_closed(term->manager);
}

static bool has_work(const struct sf_term *term)
{
    const sf_controller *controller;
    for (size_t i = 0; (controller = next_controller(term, &i));) {
        if (sf_controller_has_work(controller))
            return true;
    }
    return false;
}

void sf_term_review(struct sf_term *term)
{
    bool waiting = term->life == SF_TERM_CLOSING || term->role == SF_ROLE_ABORTING;
    if (!waiting || has_work(term))
        return;
    sf_timer_stop(&term->graceful);
    sf_timer_stop(&term->last_call);
    set_role(term, SF_ROLE_STANDBY);
    if (term->life == SF_TERM_OPEN) {
        SF_INFO("standing by", "lease", term->name);
        sf_elector_resume(term->elector);
        return;
    }
    term->life = SF_TERM_RELEASING;
    if (term->elector)
        sf_elector_release(term->elector, on_released, term);
    else
        on_released(term);
}

void sf_term_close(struct sf_term *term)
{
    if (term->life != SF_TERM_OPEN) {
        cancel_for_shutdown(term);
        return;
    }
    term->life = SF_TERM_CLOSING;
    if (term->role == SF_ROLE_LEADING) {
        set_role(term, SF_ROLE_DRAINING);
        sf_timer_after(&term->graceful, term->manager->tuning.graceful_shutdown_ms);
    }
    sf_term_review(term);
}

void sf_term_free(struct sf_term *term)
{
    sf_elector_free(term->elector);
    sf_timer_stop(&term->graceful);
    sf_timer_stop(&term->last_call);
    free(term);
}

bool sf_term_is_valid(const struct sf_term *term)
{
    return (term->role == SF_ROLE_LEADING || term->role == SF_ROLE_DRAINING) &&
           (!term->elector || sf_elector_in_term(term->elector));
}

int64_t sf_term_safe_until_ms(const struct sf_term *term)
{
    int64_t expiry_ms =
        term->elector ? sf_elector_expiry_ms(term->elector) - term->margin_ms : SF_NEVER;
    return sf_min(expiry_ms, atomic_load(&term->cutoff_ms));
}
