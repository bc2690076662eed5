#include "controller/background.h"

#include "base/hash.h"
#include "base/text.h"
#include "controller/run.h"
#include "kube/object.h"

#include <stdatomic.h>

enum {
    TIME_TO_STOP_MS = 30 * 1000 /* as long as cancelled reconciles get */
};

struct task {
    struct sf_background *background;
    struct sf_task_order order;
    sf_reconcile *rc;
    pthread_t thread;
    bool has_succeeded;
    struct task *prev, *next;
};

struct sf_background {
    sf_manager *manager;
    struct sf_context context;
    sf_callback ended;
    void *user;
    struct task *tasks;
    char *loss;
    struct sf_timer graceful;
    _Atomic int64_t cutoff_ms; /* SF_NEVER until the tasks are cancelled */
};

static void finish(void *user)
{
    struct task *task = user;
    struct sf_background *background = task->background;
    pthread_join(task->thread, NULL);
    if (!task->has_succeeded && !background->loss)
        background->loss = sf_strdup(sf_object_key(task->order.object));
    DL_DELETE(background->tasks, task);
    sf_reconcile_free(task->rc);
    free(task);
    background->ended(background->user);
}

static void *work(void *user)
{
    struct task *task = user;
    task->has_succeeded = task->order.task(task->rc, task->order.user);
    sf_loop_post(task->background->context.loop, finish, task);
    return NULL;
}

static void start(void *user)
{
    struct task *task = user;
    struct sf_background *background = task->background;
    task->rc = sf_reconcile_new(&(struct sf_run_options){
        .controller = task->order.controller,
        .context = &background->context,
        .object = task->order.object,
        .tenant = sf_namespace(task->order.object),
        .in_background = true,
    });
    if (atomic_load(&background->cutoff_ms) < SF_NEVER)
        sf_run_cancel(task->rc, SF_CANCEL_SHUTDOWN);
    DL_APPEND(background->tasks, task);
    task->thread = sf_thread_start("background", work, task);
}

static struct task *new_task(struct sf_background *background, const struct sf_task_order *order)
{
    struct task *task = SF_NEW(struct task);
    *task = (struct task){background, *order};
    return task;
}

void sf_start_background_task(sf_controller *controller, const char *namespace_name,
                              const char *name, sf_background_task task, void *user)
{
    sf_doc *stub = sf_doc_new();
    sf_set_string(stub, "/metadata/name", name);
    sf_set_string(stub, "/metadata/namespace", namespace_name ? namespace_name : "");
    struct sf_task_order order = {controller, sf_object_new(sf_doc_value(stub), "", ""), task,
                                  user};
    sf_doc_free(stub);
    sf_manager *manager = controller->manager;
    if (manager->background)
        sf_loop_post(manager->background->context.loop, start,
                     new_task(manager->background, &order));
    else
        SF_PUSH(manager->early_tasks, manager->early_task_count, order);
}

static void cancel(void *user)
{
    struct sf_background *background = user;
    if (atomic_load(&background->cutoff_ms) == SF_NEVER)
        atomic_store(&background->cutoff_ms, sf_now_ms() + TIME_TO_STOP_MS);
    for (const struct task *task = background->tasks; task; task = task->next)
        sf_run_cancel(task->rc, SF_CANCEL_SHUTDOWN);
}

void sf_background_stop(struct sf_background *background)
{
    if (sf_timer_is_set(&background->graceful))
        cancel(background);
    else
        sf_timer_after(&background->graceful, background->manager->tuning.graceful_shutdown_ms);
}

bool sf_background_is_busy(const struct sf_background *background, const sf_controller *controller,
                           const char *key)
{
    const struct task *task = background ? background->tasks : NULL;
    while (
        task && key &&
        !(task->order.controller == controller && sf_same(sf_object_key(task->order.object), key)))
        task = task->next;
    return task != NULL;
}

const char *sf_background_loss(const sf_manager *manager)
{
    if (manager->early_task_count > 0)
        return sf_object_key(manager->early_tasks[0].object);
    return manager->background ? manager->background->loss : NULL;
}

static int64_t safe_until_ms(void *user)
{
    return atomic_load(&((struct sf_background *)user)->cutoff_ms);
}

struct sf_background *sf_background_new(sf_manager *manager, const struct sf_context *context,
                                        sf_callback ended, void *user)
{
    struct sf_background *background = manager->background = SF_NEW(struct sf_background);
    *background = (struct sf_background){manager, *context, ended, user};
    /* A task has no term to lose, and its writes have preconditions. */
    background->context.overseer = sf_no_overseer;
    background->context.overseer.safe_until_ms = safe_until_ms;
    background->context.overseer.user = background;
    atomic_init(&background->cutoff_ms, SF_NEVER);
    sf_timer_init(&background->graceful, context->loop, cancel, background);
    for (size_t i = 0; i < manager->early_task_count; i++)
        start(new_task(background, &manager->early_tasks[i]));
    manager->early_task_count = 0;
    return background;
}

void sf_background_set_sources(struct sf_background *background, struct sf_sources *sources)
{
    background->context.sources = sources;
}

void sf_background_free(struct sf_background *background)
{
    if (!background)
        return;
    sf_timer_stop(&background->graceful);
    free(background->loss);
    free(background);
}
