#include "workspace/state/saver.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "workspace/deadline.h"
#include "workspace/state/store.h"

#include <pthread.h>

enum {
    LOOK_MS = 250,        /* at the journal of a run that goes on */
    CHECKPOINT_MS = 2000, /* between two saves of such a run, once it has had a few */
    FIRST_RETRY_MS = 50,
    MAX_RETRY_MS = 5000,
    MAX_RETRY_IN_SHUTDOWN_MS = 500,
    MAX_CLOSING_MS = 30 * 1000, /* for a run with no state to lose */
    AWAIT_MS = 10 * 1000,
    AWAIT_STEP_MS = 50,
};

struct saver {
    struct sf_savers *savers;
    struct sf_arena arena;
    const char *run_id;
    const char *namespace_name, *name, *state_namespace, *state_name;
    struct sf_journal *journal; /* NULL for a run that changed nothing */
    uint64_t first_version;
    bool is_adopted;

    /* Under the mutex. */
    bool has_ended;
    struct sf_error failure; /* of the last try to deliver the ending */
    struct saver *prev, *next;
};

struct sf_savers {
    sf_controller *controller;
    char *directory;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct saver *all;
};

static void wait_for_change(struct sf_savers *savers, int64_t most_ms)
{
    struct timespec until = sf_deadline_after_ms(CLOCK_MONOTONIC, most_ms);
    pthread_cond_clockwait(&savers->changed, &savers->mutex, CLOCK_MONOTONIC, &until);
}

/* ---- The task ---- */

static sf_status deliver_to(struct sf_store *store, const struct sf_run_report *report,
                            const struct sf_buf *state, struct sf_error *err)
{
    const char *aside =
        report->state_sha256 ? sf_store_aside_id(store, report->state_sha256) : NULL;
    enum sf_delivery delivery = sf_phases_receive(&store->manifest, report, store->sha256, aside);
    if (delivery == SF_DELIVER_STATE)
        return sf_store_save(store, state, err);
    if (delivery == SF_DELIVER_ASIDE) {
        if (sf_store_keep_aside(store, aside, state, err) != SF_OK)
            return err->code;
        sf_log(store->secrets.rc, SF_LOG_ERROR, "the state of run %s is kept aside as %s",
               report->id, aside);
    }
    return store->head ? sf_store_commit(store, err) : SF_OK;
}

/* SF_EGONE if the journal was adopted, and the Secret that it is for is not in this cluster. */
static sf_status deliver_report(sf_reconcile *rc, const struct saver *saver,
                                const struct sf_run_report *report, const struct sf_buf *state,
                                struct sf_error *err)
{
    struct sf_store store;
    struct sf_secrets secrets = {rc, saver->state_namespace, saver->state_name, .final_save = true};
    sf_status status = sf_store_open(&store, &secrets, err);
    bool is_damaged = status == SF_EINVAL && store.head;
    const char *uid = saver->is_adopted ? sf_journal_heading(saver->journal)->head_uid : NULL;
    if ((status == SF_OK || is_damaged) && uid && !(store.head && sf_same(sf_uid(store.head), uid)))
        status = sf_fail(err, SF_EGONE, "the Secret that it is for no longer exists");
    else if (status == SF_OK)
        status = deliver_to(&store, report, state, err);
    else if (is_damaged && report->ending != SF_ENDING_NOT_YET && report->state_sha256)
        status = sf_store_keep_aside(&store, sf_store_aside_id(&store, report->state_sha256), state,
                                     err);
    else if (is_damaged)
        status = SF_OK;
    sf_store_close(&store);
    return status;
}

static sf_status deliver(sf_reconcile *rc, const struct saver *saver, struct sf_error *err)
{
    struct sf_arena arena = {0};
    struct sf_buf state = {0};
    struct sf_run_report report = {.id = saver->run_id, .ending = SF_ENDING_FINAL};
    sf_status status =
        saver->journal ? sf_journal_read(saver->journal, &arena, &report, &state, err) : SF_OK;
    if (status == SF_OK)
        status = deliver_report(rc, saver, &report, &state, err);
    sf_buf_free(&state);
    sf_arena_clear(&arena);
    return status;
}

static bool await_ending(struct saver *saver, int64_t most_ms)
{
    struct sf_savers *savers = saver->savers;
    int64_t until_ms = sf_now_ms() + most_ms;
    pthread_mutex_lock(&savers->mutex);
    for (int64_t left_ms; !saver->has_ended && (left_ms = until_ms - sf_now_ms()) > 0;)
        wait_for_change(savers, left_ms);
    bool has_ended = saver->has_ended;
    pthread_mutex_unlock(&savers->mutex);
    return has_ended;
}

static void save_checkpoints(sf_reconcile *rc, struct saver *saver)
{
    uint64_t delivered = saver->first_version;
    unsigned tries = 0;
    for (int64_t pause_ms = LOOK_MS; !await_ending(saver, pause_ms);) {
        uint64_t version = sf_journal_version(saver->journal);
        pause_ms =
            version == delivered ? LOOK_MS : sf_backoff_ms(LOOK_MS, CHECKPOINT_MS, tries++ / 4);
        struct sf_error err;
        if (version != delivered && deliver(rc, saver, &err) == SF_OK)
            delivered = version;
    }
}

static void publish_failure(struct saver *saver, const struct sf_error *err)
{
    pthread_mutex_lock(&saver->savers->mutex);
    saver->failure = *err;
    pthread_cond_broadcast(&saver->savers->changed);
    pthread_mutex_unlock(&saver->savers->mutex);
}

static bool may_pass(sf_status status)
{
    return status == SF_OK || status == SF_ECONFLICT || sf_is_transient(status);
}

static sf_status save_ending(sf_reconcile *rc, struct saver *saver, struct sf_error *err)
{
    int64_t give_up_ms = saver->journal ? SF_NEVER : sf_now_ms() + MAX_CLOSING_MS;
    for (unsigned failures = 0;; failures++) {
        if (saver->journal && sf_journal_version(saver->journal) == 0)
            return SF_OK;
        bool is_last_chance = sf_cancelled(rc);
        sf_status status = deliver(rc, saver, err);
        if (status == SF_OK || status == SF_EGONE || sf_now_ms() > give_up_ms)
            return status;
        if (is_last_chance && (!saver->journal || !may_pass(status) || sf_grace_ms(rc) == 0))
            return status;
        if (saver->journal && status != SF_ECONFLICT && status != saver->failure.code)
            sf_log(rc, SF_LOG_WARN, "the state in %s is not saved yet; trying again: %s",
                   sf_journal_state_path(saver->journal), err->message);
        publish_failure(saver, err);
        int64_t pause_ms = sf_backoff_ms(
            FIRST_RETRY_MS, is_last_chance ? MAX_RETRY_IN_SHUTDOWN_MS : MAX_RETRY_MS, failures);
        if (is_last_chance)
            nanosleep(&(struct timespec){.tv_nsec = pause_ms * 1000000}, NULL);
        else
            sf_sleep_ms(rc, pause_ms);
    }
}

static void free_saver(struct saver *saver, bool is_saved)
{
    struct sf_savers *savers = saver->savers;
    pthread_mutex_lock(&savers->mutex);
    DL_DELETE(savers->all, saver);
    if (saver->journal)
        sf_journal_close(saver->journal, is_saved);
    pthread_cond_broadcast(&savers->changed);
    pthread_mutex_unlock(&savers->mutex);
    sf_arena_clear(&saver->arena);
    free(saver);
}

static bool save(sf_reconcile *rc, void *user)
{
    struct saver *saver = user;
    save_checkpoints(rc, saver);
    struct sf_error err;
    sf_status status = save_ending(rc, saver, &err);
    bool is_left = status != SF_OK && saver->journal;
    if (is_left)
        sf_log(rc, SF_LOG_ERROR, "the state could not be saved, and is in %s: %s",
               sf_journal_state_path(saver->journal), err.message);
    else if (saver->is_adopted || saver->failure.code != SF_OK)
        sf_log(rc, SF_LOG_INFO, "the outcome of run %s is stored at last", saver->run_id);
    free_saver(saver, status == SF_OK);
    return !is_left || status == SF_EGONE;
}

/* ---- Starting and waiting ---- */

static void start(struct sf_savers *savers, const struct sf_journal_heading *heading,
                  struct sf_journal *journal, bool has_ended)
{
    struct saver *saver = SF_NEW(struct saver);
    saver->savers = savers;
    saver->run_id = sf_arena_strdup(&saver->arena, heading->run_id);
    saver->namespace_name = sf_arena_strdup(&saver->arena, heading->namespace_name);
    saver->name = sf_arena_strdup(&saver->arena, heading->name);
    saver->state_namespace = sf_arena_strdup(&saver->arena, heading->state_namespace);
    saver->state_name = sf_arena_strdup(&saver->arena, heading->state_name);
    saver->journal = journal;
    saver->first_version = journal ? sf_journal_version(journal) : 0;
    saver->is_adopted = journal && has_ended;
    saver->has_ended = has_ended;
    pthread_mutex_lock(&savers->mutex);
    DL_APPEND(savers->all, saver);
    pthread_mutex_unlock(&savers->mutex);
    sf_start_background_task(savers->controller, saver->namespace_name, saver->name, save, saver);
}

void sf_savers_start(struct sf_savers *savers, struct sf_journal *journal)
{
    start(savers, sf_journal_heading(journal), journal, false);
}

static void start_adopted(struct sf_journal *journal, void *savers)
{
    start(savers, sf_journal_heading(journal), journal, true);
}

void sf_savers_adopt(struct sf_savers *savers, const struct sf_workspace_spec *spec)
{
    sf_journals_adopt(savers->directory, spec ? spec->namespace_name : "*",
                      spec ? spec->state_name : "*", start_adopted, savers);
}

void sf_savers_end_run(struct sf_savers *savers, const struct sf_workspace_spec *spec,
                       const struct sf_run_report *report)
{
    pthread_mutex_lock(&savers->mutex);
    struct saver *saver = savers->all;
    while (saver && !sf_same(saver->run_id, report->id))
        saver = saver->next;
    pthread_mutex_unlock(&savers->mutex);
    if (!saver) {
        struct sf_journal_heading heading = {report->id, spec->namespace_name, spec->name,
                                             spec->state_namespace, spec->state_name};
        start(savers, &heading, NULL, true);
        return;
    }
    sf_journal_end(saver->journal, report);
    pthread_mutex_lock(&savers->mutex);
    saver->has_ended = true;
    pthread_cond_broadcast(&savers->changed);
    pthread_mutex_unlock(&savers->mutex);
}

/* One with a state comes first. */
static const struct saver *find(const struct sf_savers *savers,
                                const struct sf_workspace_spec *spec)
{
    const struct saver *found = NULL;
    for (const struct saver *saver = savers->all; saver; saver = saver->next)
        if ((!spec || (sf_same(saver->name, spec->name) &&
                       sf_same(saver->namespace_name, spec->namespace_name))) &&
            (!found || saver->journal))
            found = saver;
    return found;
}

sf_status sf_savers_await(struct sf_savers *savers, sf_reconcile *rc,
                          const struct sf_workspace_spec *spec, struct sf_error *err)
{
    int64_t until_ms = sf_now_ms() + AWAIT_MS;
    pthread_mutex_lock(&savers->mutex);
    const struct saver *saver;
    /* A cancelled run waits too, so that its successor does not find the Workspace held. */
    while ((saver = find(savers, spec)) && may_pass(saver->failure.code) &&
           sf_now_ms() < until_ms && sf_grace_ms(rc) > 10 * AWAIT_STEP_MS)
        wait_for_change(savers, AWAIT_STEP_MS);
    sf_status status = SF_OK;
    if (saver && saver->journal)
        status = sf_fail(err, SF_ESERVER, "the state of run %s is not saved yet, and is in %s: %s",
                         saver->run_id, sf_journal_state_path(saver->journal),
                         saver->failure.code ? saver->failure.message
                                             : "the API server has not answered");
    pthread_mutex_unlock(&savers->mutex);
    return status;
}

struct sf_savers *sf_savers_new(sf_controller *controller, const char *directory)
{
    struct sf_savers *savers = SF_NEW(struct sf_savers);
    savers->controller = controller;
    savers->directory = sf_strdup(directory);
    pthread_mutex_init(&savers->mutex, NULL);
    pthread_cond_init(&savers->changed, NULL);
    return savers;
}

void sf_savers_free(struct sf_savers *savers)
{
    /* These never started, since the process ended before it had a client. */
    struct saver *saver, *next;
    DL_FOREACH_SAFE (savers->all, saver, next)
        free_saver(saver, false);
    pthread_cond_destroy(&savers->changed);
    pthread_mutex_destroy(&savers->mutex);
    free(savers->directory);
    free(savers);
}
