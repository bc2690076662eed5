#include "workspace/pod/courier.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/duration.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/deadline.h"

#include <pthread.h>

enum {
    LOOK_MS = 1000,     /* for a cancel or a pause */
    FIRST_LOOK_MS = 20, /* for an answer, and after a failure */
    LAST_LOOK_MS = 250,
    LOOKS_PER_STEP = 4,
};

enum course {
    COURSE_OPEN,
    COURSE_INTERRUPTED,
    COURSE_APPLYING,
};

struct sf_courier {
    struct sf_secrets secrets;
    char *mailbox_uid;
    int64_t deadline_ms;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    sf_doc *report;
    int64_t edition, delivered; /* of the report */
    int64_t questions;
    sf_value reply;
    enum course course;
    bool is_finished;
    bool is_dismissed; /* the mailbox has gone */
};

struct sf_courier *sf_courier_new(void)
{
    struct sf_courier *courier = SF_NEW(struct sf_courier);
    pthread_mutex_init(&courier->mutex, NULL);
    pthread_cond_init(&courier->changed, NULL);
    courier->report = sf_doc_new();
    return courier;
}

void sf_courier_free(struct sf_courier *courier)
{
    pthread_cond_destroy(&courier->changed);
    pthread_mutex_destroy(&courier->mutex);
    sf_doc_free(courier->report);
    sf_json_free(&courier->reply);
    free(courier->mailbox_uid);
    free(courier);
}

/* ---- Under the mutex ---- */

static void wait_for_change(struct sf_courier *courier, int64_t most_ms)
{
    struct timespec until = sf_deadline_after_ms(CLOCK_MONOTONIC, most_ms);
    pthread_cond_clockwait(&courier->changed, &courier->mutex, CLOCK_MONOTONIC, &until);
}

static void edit(struct sf_courier *courier, const char *path, sf_value value)
{
    sf_set_value(courier->report, path, value);
    sf_set_int(courier->report, "/edition", ++courier->edition);
    pthread_cond_broadcast(&courier->changed);
}

static bool is_answered(const struct sf_courier *courier)
{
    return sf_to_int(sf_at(courier->reply, "/answer/number"), 0) == courier->questions;
}

/* ---- The task ---- */

/* Returns the report if that has news, for sf_json_free(). */
static sf_value take_in(struct sf_courier *courier, const struct sf_mailbox *mailbox)
{
    pthread_mutex_lock(&courier->mutex);
    courier->is_dismissed =
        !mailbox->secret || !sf_same(sf_uid(mailbox->secret), courier->mailbox_uid);
    sf_json_free(&courier->reply);
    courier->reply = sf_json_clone(mailbox->reply);
    bool has_news = !courier->is_dismissed && courier->edition > courier->delivered;
    sf_value news = sf_json_clone(has_news ? sf_doc_value(courier->report) : (sf_value){0});
    pthread_cond_broadcast(&courier->changed);
    pthread_mutex_unlock(&courier->mutex);
    return news;
}

/* `delivered` gets the edition that was written, if one was. */
static sf_status exchange(struct sf_courier *courier, int64_t *delivered, struct sf_error *err)
{
    struct sf_arena arena = {0};
    struct sf_mailbox mailbox;
    sf_status status = sf_mailbox_read(&courier->secrets, &arena, &mailbox, err);
    sf_value news = status == SF_OK ? take_in(courier, &mailbox) : (sf_value){0};
    if (sf_is_set(news) &&
        (status = sf_mailbox_report(&courier->secrets, &mailbox, news, err)) == SF_OK)
        *delivered = sf_to_int(sf_at(news, "/edition"), 0);
    if (mailbox.secret)
        sf_release(courier->secrets.rc, mailbox.secret);
    sf_json_free(&news);
    sf_arena_clear(&arena);
    return status;
}

/* Returns false once there is nothing more to carry. */
static bool rest(struct sf_courier *courier, int64_t delivered, bool has_failed, unsigned *looks)
{
    pthread_mutex_lock(&courier->mutex);
    *looks = delivered > courier->delivered ? 0 : *looks + 1;
    courier->delivered = delivered;
    pthread_cond_broadcast(&courier->changed);
    bool has_news = courier->edition > delivered;
    bool is_done = courier->is_dismissed || (courier->is_finished && !has_news);
    int64_t most_ms = has_failed ? LOOK_MS : LAST_LOOK_MS;
    if (!is_done && (has_failed || !has_news))
        wait_for_change(courier,
                        has_failed || !is_answered(courier)
                            ? sf_backoff_ms(FIRST_LOOK_MS, most_ms, *looks / LOOKS_PER_STEP)
                            : LOOK_MS);
    pthread_mutex_unlock(&courier->mutex);
    return !is_done;
}

static bool carry(sf_reconcile *rc, void *user)
{
    struct sf_courier *courier = user;
    courier->secrets.rc = rc;
    int64_t delivered = courier->delivered;
    sf_status status = SF_OK;
    for (unsigned looks = 0; rest(courier, delivered, status != SF_OK, &looks);) {
        struct sf_error err;
        sf_status earlier = status;
        status = exchange(courier, &delivered, &err);
        if (status != SF_OK && status != SF_ECONFLICT && status != earlier)
            sf_log(rc, SF_LOG_WARN, "cannot report to the shard; trying again: %s", err.message);
    }
    return true;
}

void sf_courier_start(struct sf_courier *courier, sf_controller *controller,
                      const struct sf_secrets *secrets, const struct sf_mailbox *mailbox)
{
    courier->secrets = *secrets;
    courier->secrets.final_save = true;
    courier->mailbox_uid = sf_strdup(sf_uid(mailbox->secret));
    courier->deadline_ms = sf_now_ms() + mailbox->ticket.timeout_ms;
    sf_set_value(courier->report, "", mailbox->report);
    sf_set_value(courier->report, "/question", (sf_value){0});
    courier->edition = courier->delivered = sf_to_int(sf_at(mailbox->report, "/edition"), 0);
    sf_start_background_task(controller, secrets->namespace_name, secrets->workspace, carry,
                             courier);
}

/* ---- For the run ---- */

void sf_courier_report(struct sf_courier *courier, const char *path, sf_value value)
{
    pthread_mutex_lock(&courier->mutex);
    edit(courier, path, value);
    pthread_mutex_unlock(&courier->mutex);
}

void sf_courier_deliver(struct sf_courier *courier)
{
    pthread_mutex_lock(&courier->mutex);
    while (courier->delivered < courier->edition && !courier->is_dismissed)
        wait_for_change(courier, LOOK_MS);
    pthread_mutex_unlock(&courier->mutex);
}

void sf_courier_finish(struct sf_courier *courier)
{
    pthread_mutex_lock(&courier->mutex);
    courier->is_finished = true;
    edit(courier, "/ended", SF_JSON("true"));
    pthread_mutex_unlock(&courier->mutex);
}

static sf_status await_answer(struct sf_courier *courier, struct sf_failure *failure)
{
    while (!is_answered(courier) || courier->is_dismissed) {
        if (courier->is_dismissed || courier->course == COURSE_INTERRUPTED)
            return sf_fail(&failure->err, SF_ECANCELLED, "the pod was told to stop");
        if (sf_now_ms() >= courier->deadline_ms)
            return sf_refuse(failure, "TimedOut", "no shard answered the run's pod in time");
        wait_for_change(courier, LOOK_MS);
    }
    return SF_OK;
}

sf_status sf_courier_ask(struct sf_courier *courier, sf_doc *question, struct sf_arena *arena,
                         sf_value *answer, struct sf_failure *failure)
{
    pthread_mutex_lock(&courier->mutex);
    sf_set_int(question, "/number", ++courier->questions);
    edit(courier, "/question", sf_doc_value(question));
    sf_status status = await_answer(courier, failure);
    sf_doc *copy = sf_json_doc(arena);
    sf_set_value(copy, "/answer", sf_at(courier->reply, "/answer"));
    sf_set_value(courier->report, "/question", (sf_value){0});
    pthread_mutex_unlock(&courier->mutex);
    *answer = sf_at(sf_doc_value(copy), "/answer");
    return status == SF_OK ? sf_failure_read(arena, *answer, failure) : status;
}

struct sf_steering sf_courier_steering(struct sf_courier *courier)
{
    pthread_mutex_lock(&courier->mutex);
    struct sf_steering steering = {sf_to_bool(sf_at(courier->reply, "/cancel"), false),
                                   sf_to_bool(sf_at(courier->reply, "/paused"), false)};
    pthread_mutex_unlock(&courier->mutex);
    return steering;
}

static bool set_course(struct sf_courier *courier, enum course course)
{
    pthread_mutex_lock(&courier->mutex);
    if (courier->course == COURSE_OPEN)
        courier->course = course;
    bool is_set = courier->course == course;
    pthread_cond_broadcast(&courier->changed);
    pthread_mutex_unlock(&courier->mutex);
    return is_set;
}

bool sf_courier_interrupt(struct sf_courier *courier)
{
    return set_course(courier, COURSE_INTERRUPTED);
}

bool sf_courier_begin_apply(struct sf_courier *courier)
{
    return set_course(courier, COURSE_APPLYING);
}
