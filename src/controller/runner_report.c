/* What a runner shows of itself: each key that is busy or in trouble, and its gauges. */
#include "controller/runner.h"
#include "controller/runner_parts.h"
#include "controller/source.h"
#include "controller/writer.h"

struct survey {
    struct sf_activity common;
    sf_activity_visitor *visit;
    void *user;
};

static void show_write(void *user, const char *key)
{
    const struct survey *survey = user;
    struct sf_activity activity = survey->common;
    activity.state = SF_WORK_WRITING;
    activity.key = key;
    survey->visit(survey->user, &activity);
}

void sf_runner_survey(const struct sf_runner *runner, sf_activity_visitor *visit, void *user)
{
    const sf_controller_options *options = &runner->controller->options;
    struct survey survey = {
        {.main = sf_controller_resource(runner->controller), .controller = options->name},
        visit,
        user};
    for (const struct task *task = runner->tasks; task; task = task->next) {
        struct sf_activity activity = survey.common;
        activity.key = task->item->key;
        activity.state = SF_WORK_RUNNING;
        activity.serial = options->serial || options->singleton;
        activity.since_ms = task->started_us / 1000;
        visit(user, &activity);
    }
    for (const struct sf_item *item = runner->items; item; item = item->hh.next) {
        if (item->rc || !item->setback)
            continue;
        struct sf_activity activity = survey.common;
        activity.key = item->key;
        activity.failures = item->setback->failures;
        activity.retry_ms = item->setback->retry_ms;
        activity.error = item->setback->error;
        visit(user, &activity);
    }
    sf_writer_each(runner->writer, show_write, &survey);
}

static void take_census(const struct sf_runner *runner)
{
    const sf_controller *controller = runner->controller;
    sf_objects objects = {0};
    if (runner->duty != DUTY_OFF)
        objects = sf_informer_list(sf_source_cache(controller->inputs[0]->source));
    controller->census(objects, controller->options.user);
    sf_objects_free(&objects);
}

struct sf_controller_gauges sf_runner_read_gauges(void *user, int64_t now_us)
{
    const struct sf_runner *runner = user;
    if (runner->controller->census)
        take_census(runner);
    struct sf_controller_gauges gauges = {&runner->queue, sf_writer_count(runner->writer)};
    gauges.load = sf_meter_read(runner->meter, NULL, now_us);
    for (const struct task *task = runner->tasks; task; task = task->next) {
        gauges.running++;
        gauges.unfinished_us += now_us - task->started_us;
        gauges.longest_us = sf_max(gauges.longest_us, now_us - task->started_us);
    }
    return gauges;
}
