#include "kube/lease.h"

#include "base/text.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

enum {
    HURRIED_GAP_MS = 50
};

sf_status sf_lease_timing_check(const struct sf_lease_timing *timing, struct sf_error *err)
{
    if (timing->retry_period_ms <= 0)
        return sf_fail(err, SF_EINVAL, "--leader-elect-retry-period must be above zero");
    if (timing->duration_ms > INT32_MAX * 1000LL)
        return sf_fail(err, SF_EINVAL,
                       "--leader-elect-lease-duration is more than a Lease can hold; try 15s");
    if (timing->duration_ms <= timing->renew_deadline_ms)
        return sf_fail(err, SF_EINVAL,
                       "--leader-elect-lease-duration (%s) must be longer than "
                       "--leader-elect-renew-deadline (%s)",
                       sf_duration_text(timing->duration_ms).text,
                       sf_duration_text(timing->renew_deadline_ms).text);
    if (timing->renew_deadline_ms <= timing->retry_period_ms + timing->retry_period_ms / 5)
        return sf_fail(err, SF_EINVAL,
                       "--leader-elect-renew-deadline (%s) must be longer than 1.2 times "
                       "--leader-elect-retry-period (%s)",
                       sf_duration_text(timing->renew_deadline_ms).text,
                       sf_duration_text(timing->retry_period_ms).text);
    return SF_OK;
}

void sf_lease_init(struct sf_lease *lease, const char *identity,
                   const struct sf_lease_timing *timing, const struct sf_lease_observer *seen)
{
    assert(identity[0] && strlen(identity) < sizeof lease->identity);
    *lease = (struct sf_lease){.timing = *timing, .state = SF_LEASE_CONTENDING, .must_read = true};
    snprintf(lease->identity, sizeof lease->identity, "%s", identity);
    if (seen)
        lease->observer = *seen;
}

bool sf_lease_in_term(const struct sf_lease *lease, int64_t now_ms)
{
    return lease->state == SF_LEASE_HOLDING && now_ms < lease->term_end_ms;
}

static bool we_are_holder(const struct sf_lease *lease)
{
    return lease->observer.exists && sf_same(lease->observer.record.holder, lease->identity);
}

static bool we_are_stopper(const struct sf_lease *lease)
{
    return lease->observer.exists && sf_lease_stopper(&lease->observer.record, lease->identity);
}

/* A Lease that shows us as stopping can be taken at any moment, so it is no basis for leading. */
static bool names_us(const struct sf_lease *lease)
{
    return lease->stopping ? we_are_holder(lease) || we_are_stopper(lease)
                           : we_are_holder(lease) && !we_are_stopper(lease);
}

static void lose(struct sf_lease *lease, const char *why, struct sf_lease_action *action)
{
    lease->state = SF_LEASE_PAUSED;
    action->notice = SF_LEASE_LOST;
    action->why = why;
}

/* Events */

static void wait_a_period(struct sf_lease *lease)
{
    lease->not_before_ms = lease->sent_ms + lease->timing.retry_period_ms;
}

/* Whether the Lease has changed since the last request was sent. */
static bool has_news(const struct sf_lease *lease)
{
    return lease->basis.exists != lease->observer.exists ||
           lease->basis.record.version != lease->observer.record.version;
}

static void on_read(struct sf_lease *lease, const struct sf_lease_record *record, int64_t now_ms)
{
    /* A consistent read goes backwards only if etcd was restored from a backup. */
    if (record && record->version < lease->basis.record.version)
        lease->observer = (struct sf_lease_observer){.afterlife_ms = lease->observer.afterlife_ms};

    if (record)
        sf_lease_observe(&lease->observer, record, now_ms);
    else /* The watch may have shown a newer Lease since, of which this says nothing. */
        sf_lease_observe_deletion(&lease->observer, &lease->basis.record, now_ms);

    /* A refusal that the read does not explain would repeat at once, for ever. */
    if (lease->refused && !has_news(lease))
        wait_a_period(lease);
    lease->refused = false;
    lease->must_read = false;
}

static void on_written(struct sf_lease *lease, const struct sf_lease_record *record, int64_t now_ms,
                       struct sf_lease_action *action)
{
    sf_lease_observe(&lease->observer, record, now_ms);
    if (!record->holder[0])
        lease->released_version = record->version;

    bool wanted = lease->state == SF_LEASE_CONTENDING || lease->state == SF_LEASE_HOLDING;
    if (!wanted)
        return;
    wait_a_period(lease);
    /* A reply can be so late that the term is over, or that the watch has overtaken it. */
    int64_t term_end_ms = lease->sent_ms + lease->timing.renew_deadline_ms;
    if (now_ms >= term_end_ms || !names_us(lease))
        return;
    lease->term_end_ms = term_end_ms;
    lease->expiry_ms = lease->sent_ms + lease->timing.duration_ms;
    if (lease->state == SF_LEASE_CONTENDING || (lease->reclaiming && !we_are_stopper(lease))) {
        lease->state = SF_LEASE_HOLDING;
        lease->stopping = lease->makes_way = lease->reclaiming = false;
        action->notice = SF_LEASE_WON;
    }
}

static void on_outcome(struct sf_lease *lease, const struct sf_lease_event *event, int64_t now_ms,
                       struct sf_lease_action *action)
{
    enum sf_lease_request request = lease->pending;
    assert(request != SF_LEASE_NO_REQUEST);
    lease->pending = SF_LEASE_NO_REQUEST;

    if (request == SF_LEASE_DELETE) {
        lease->wants_deletion = false; /* one try: a Lease left behind does no harm */
    } else if (event->type == SF_LEASE_REFUSED) {
        /* Often the watch has already shown why. */
        lease->refused = lease->must_read = !has_news(lease);
    } else if (event->type == SF_LEASE_FAILED) {
        /* A holder just writes again, and is refused if the lost write did land. */
        lease->must_read = lease->must_read || lease->state != SF_LEASE_HOLDING;
        wait_a_period(lease);
    } else if (request == SF_LEASE_GET) {
        on_read(lease, event->record, now_ms);
    } else {
        on_written(lease, event->record, now_ms, action);
    }
}

static void start_releasing(struct sf_lease *lease, bool wants_deletion, int64_t now_ms)
{
    if (lease->state == SF_LEASE_RELEASING || lease->state == SF_LEASE_FINISHED)
        return;
    lease->state = SF_LEASE_RELEASING;
    lease->wants_deletion = wants_deletion;
    lease->not_before_ms = now_ms;
    lease->give_up_ms = now_ms + lease->timing.renew_deadline_ms;
}

static void take_in(struct sf_lease *lease, const struct sf_lease_event *event, int64_t now_ms,
                    struct sf_lease_action *action)
{
    switch (event->type) {
    case SF_LEASE_TICK:
        break;
    case SF_LEASE_SEEN:
        sf_lease_observe(&lease->observer, event->record, now_ms);
        break;
    case SF_LEASE_DELETED:
        sf_lease_observe_deletion(&lease->observer, event->record, now_ms);
        break;
    case SF_LEASE_BLIND:
        lease->must_read = lease->must_read || lease->state == SF_LEASE_CONTENDING;
        break;
    case SF_LEASE_REPLIED:
    case SF_LEASE_REFUSED:
    case SF_LEASE_FAILED:
        on_outcome(lease, event, now_ms, action);
        break;
    case SF_LEASE_STOP:
    case SF_LEASE_MAKE_WAY:
        lease->stopping = lease->hurried = true;
        lease->makes_way = lease->makes_way || event->type == SF_LEASE_MAKE_WAY;
        lease->reclaiming = false;
        break;
    case SF_LEASE_KEEP_LESS:
        if (lease->stopping)
            lease->makes_way = lease->hurried = true;
        break;
    case SF_LEASE_RECLAIM:
        lease->reclaiming = lease->hurried = lease->stopping;
        break;
    case SF_LEASE_RESUME:
        if (lease->state == SF_LEASE_PAUSED || lease->state == SF_LEASE_FINISHED) {
            lease->state = SF_LEASE_CONTENDING;
            lease->stopping = lease->makes_way = lease->reclaiming = false;
        }
        break;
    case SF_LEASE_RELEASE:
    case SF_LEASE_RELEASE_AND_DELETE:
        start_releasing(lease, event->type == SF_LEASE_RELEASE_AND_DELETE, now_ms);
        break;
    }
}

/* Requests */

/* The next request, and the time from which it may go. */
static enum sf_lease_request next_request(const struct sf_lease *lease, int64_t *due_ms)
{
    const struct sf_lease_observer *observer = &lease->observer;
    *due_ms = lease->not_before_ms;
    if (lease->hurried)
        *due_ms = sf_min(*due_ms, lease->sent_ms + HURRIED_GAP_MS);
    if (lease->state == SF_LEASE_PAUSED || lease->state == SF_LEASE_FINISHED)
        return SF_LEASE_NO_REQUEST;
    if (lease->must_read)
        return SF_LEASE_GET;
    if (lease->state == SF_LEASE_RELEASING) {
        if (we_are_holder(lease) || we_are_stopper(lease))
            return SF_LEASE_PUT;
        bool untouched = observer->exists && observer->record.version == lease->released_version;
        return lease->wants_deletion && untouched ? SF_LEASE_DELETE : SF_LEASE_NO_REQUEST;
    }
    if (lease->state == SF_LEASE_CONTENDING && !we_are_holder(lease))
        *due_ms = sf_max(*due_ms, sf_lease_takeable_at_ms(observer));
    return observer->exists ? SF_LEASE_PUT : SF_LEASE_POST;
}

/* The record without us, and without those who have been silent for its whole duration. */
static struct sf_lease_record the_others(const struct sf_lease *lease, int64_t now_ms)
{
    const struct sf_lease_observer *observer = &lease->observer;
    const struct sf_lease_record *seen = &observer->record;
    if (!observer->exists)
        return (struct sf_lease_record){0};
    struct sf_lease_record record = *seen;
    record.stopper_count = 0;
    for (size_t i = 0; i < seen->stopper_count; i++) {
        if (!sf_same(seen->stoppers[i].identity, lease->identity) &&
            now_ms < observer->stopper_heard_ms[i] + seen->duration_ms)
            record.stoppers[record.stopper_count++] = seen->stoppers[i];
    }
    bool holder_stays = sf_lease_stopper(seen, seen->holder)
                            ? sf_lease_stopper(&record, seen->holder) != NULL
                            : now_ms < observer->holder_heard_ms + seen->duration_ms;
    if (!holder_stays || we_are_holder(lease))
        record.holder[0] = '\0';
    return record;
}

static void add_us_as_stopper(const struct sf_lease *lease, struct sf_lease_record *record)
{
    if (record->stopper_count == SF_MAX_STOPPERS)
        return; /* a person has filled it */
    struct sf_lease_stopper *us = &record->stoppers[record->stopper_count++];
    *us = (struct sf_lease_stopper){.renewal = record->version, .makes_way = lease->makes_way};
    snprintf(us->identity, sizeof us->identity, "%.*s", SF_STOPPER_CAPACITY - 1, lease->identity);
}

static struct sf_lease_record record_to_write(const struct sf_lease *lease, int64_t now_ms)
{
    struct sf_lease_record record = the_others(lease, now_ms);
    if (lease->state == SF_LEASE_RELEASING) {
        if (!record.holder[0] && record.stopper_count)
            memcpy(record.holder, record.stoppers[0].identity, SF_STOPPER_CAPACITY);
        return record;
    }
    /* A Lease holds whole seconds. Rounding up makes others wait longer, which is the safe side,
     * and so is the longest duration of those who share it. */
    bool shared = record.stopper_count || (lease->stopping && record.holder[0]);
    record.duration_ms =
        sf_max(shared ? record.duration_ms : 0, (lease->timing.duration_ms + 999) / 1000 * 1000);
    if (lease->stopping && (record.holder[0] || !lease->reclaiming))
        add_us_as_stopper(lease, &record);
    if (lease->stopping && record.holder[0])
        return record;
    if (lease->observer.exists && !we_are_holder(lease))
        record.transitions = sf_min(record.transitions, INT32_MAX - 1) + 1;
    memcpy(record.holder, lease->identity, sizeof record.holder);
    record.renewal = record.version;
    return record;
}

static void send_request(struct sf_lease *lease, enum sf_lease_request request, int64_t now_ms,
                         struct sf_lease_action *action)
{
    lease->pending = request;
    lease->has_written = lease->has_written || request != SF_LEASE_GET;
    lease->sent_ms = now_ms;
    lease->not_before_ms = sf_min(lease->not_before_ms, now_ms);
    lease->hurried = false;
    lease->basis = lease->observer;
    action->request = request;
    action->record = record_to_write(lease, now_ms);
    /* Short enough that a renewal lost on a silent connection leaves time for another. */
    action->timeout_ms = (lease->timing.renew_deadline_ms + 1) / 2;
}

static void plan(struct sf_lease *lease, int64_t now_ms, struct sf_lease_action *action)
{
    int64_t due_ms = SF_NEVER;
    bool busy = lease->pending != SF_LEASE_NO_REQUEST;
    enum sf_lease_request request = busy ? SF_LEASE_NO_REQUEST : next_request(lease, &due_ms);

    bool settled = !lease->has_written || (!busy && request == SF_LEASE_NO_REQUEST);
    if (lease->state == SF_LEASE_RELEASING && (settled || now_ms >= lease->give_up_ms)) {
        lease->state = SF_LEASE_FINISHED;
        action->notice = SF_LEASE_RELEASED;
        return;
    }
    if (request != SF_LEASE_NO_REQUEST && now_ms >= due_ms)
        send_request(lease, request, now_ms, action);
    else if (request != SF_LEASE_NO_REQUEST)
        action->wake_ms = due_ms;

    if (lease->state == SF_LEASE_HOLDING)
        action->wake_ms = sf_min(action->wake_ms, lease->term_end_ms);
    if (lease->state == SF_LEASE_RELEASING)
        action->wake_ms = sf_min(action->wake_ms, lease->give_up_ms);
}

struct sf_lease_action sf_lease_step(struct sf_lease *lease, const struct sf_lease_event *event,
                                     int64_t now_ms)
{
    struct sf_lease_action action = {.wake_ms = SF_NEVER};
    bool releasing = event->type == SF_LEASE_RELEASE || event->type == SF_LEASE_RELEASE_AND_DELETE;

    /* Before the event, so that no late reply can revive a term that somebody saw end. */
    if (lease->state == SF_LEASE_HOLDING && now_ms >= lease->term_end_ms && !releasing)
        lose(lease, "it was not renewed by the renew deadline", &action);
    if (action.notice != SF_LEASE_LOST || event->type != SF_LEASE_RESUME)
        take_in(lease, event, now_ms, &action);
    if (lease->state == SF_LEASE_HOLDING && !names_us(lease))
        lose(lease, lease->observer.exists ? "it was taken" : "it was deleted", &action);

    plan(lease, now_ms, &action);
    return action;
}
