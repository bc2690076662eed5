/* The controller of the timed scenarios. Each reconcile prints "NAMESPACE NAME NANOSECONDS", its
 * start on CLOCK_MONOTONIC, and then does what BENCH_WORKLOAD names:
 *
 *   idle     nothing
 *   streams  nothing, but four more resources are watched and map to the Widget of their name
 *   call     a 200 ms outside call, then a status write
 *   due      a 200 ms outside call at each time that the annotation "schedule" has under "due"
 *   slow     a 60 s outside call for the first Widget, and nothing for the others
 *   busy     a write that it waits for, over and over
 *   resize   resizes the Pod of its name, then writes a status and an annotation
 *   steady   an outside call of as many microseconds as the label cost-us says, every 8 s. It
 * prints its line afterwards, with the time of its end as a fourth word.
 */
#include <shardfleet/shardfleet.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    CALL_MS = 200,
    STEADY_PERIOD_MS = 8000,
    SLOW_MS = 60 * 1000,
};

struct workload {
    const char *name;
    sf_result (*run)(sf_reconcile *rc, const sf_object *widget);
    bool watches_streams;
    bool prints_itself;
};

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void mark_ready(sf_reconcile *rc, const sf_object *widget)
{
    sf_doc *status = sf_edit_status(rc);
    sf_set_int(status, "/observedGeneration", sf_generation(widget));
    sf_set_string(status, "/phase", "Ready");
}

static sf_result run_call(sf_reconcile *rc, const sf_object *widget)
{
    if (sf_sleep_ms(rc, CALL_MS))
        mark_ready(rc, widget);
    return sf_done();
}

/* Times are in milliseconds. Before "from" it only sets its timer, so the start-up is free. */
static sf_result run_due(sf_reconcile *rc, const sf_object *widget)
{
    const char *text = sf_text(rc, sf_annotation(widget, "schedule"));
    sf_value schedule = sf_parse(text, strlen(text));
    int64_t began_ms = now_ns() / 1000000;
    if (began_ms >= sf_to_int(sf_member(schedule, "from"), 0))
        sf_sleep_ms(rc, CALL_MS);
    SF_EACH (due, sf_member(schedule, "due")) {
        int64_t due_ms = sf_to_int(due.value, 0);
        int64_t delay_ms = due_ms - now_ns() / 1000000;
        if (due_ms >= began_ms)
            return sf_requeue_after_ms(delay_ms > 0 ? delay_ms + 2 : 2);
    }
    return sf_done();
}

static sf_result run_slow(sf_reconcile *rc, const sf_object *widget)
{
    if (strcmp(sf_name(widget), "widget-000000") == 0)
        sf_sleep_ms(rc, SLOW_MS);
    return sf_done();
}

static sf_result run_busy(sf_reconcile *rc, const sf_object *widget)
{
    sf_set_annotation(rc, "bench.example.com/previous", sf_resource_version(widget));
    return sf_flush(rc) == SF_OK ? sf_requeue_after_ms(1) : sf_retry(rc);
}

static sf_result run_resize(sf_reconcile *rc, const sf_object *widget)
{
    sf_doc *patch = sf_scratch(rc);
    sf_doc *container = sf_scratch(rc);
    sf_set_string(container, "/name", "main");
    sf_set_value(container, "/resources/requests/cpu", sf_get(widget, "/spec/cpu"));
    sf_set_value(patch, "/spec/containers/-", sf_doc_value(container));

    sf_request resize = {.size = sizeof resize,
                         .verb = SF_STRATEGIC_PATCH,
                         .api_version = "v1",
                         .resource = "pods",
                         .subresource = "resize",
                         .name = sf_name(widget),
                         .body = sf_doc_value(patch)};
    if (sf_call(rc, &resize, NULL) != SF_OK)
        return sf_retry(rc);

    mark_ready(rc, widget);
    sf_set_annotation(rc, "bench.example.com/resized", "true");
    return sf_done();
}

static sf_result run_steady(sf_reconcile *rc, const sf_object *widget)
{
    long cost_us = strtol(sf_text(rc, sf_label(widget, "cost-us")), NULL, 10);
    long long began_ns = now_ns();
    nanosleep(&(struct timespec){cost_us / 1000000, cost_us % 1000000 * 1000}, NULL);
    printf("%s %s %lld %lld\n", sf_namespace(widget), sf_name(widget), began_ns, now_ns());
    return sf_requeue_after_ms(STEADY_PERIOD_MS - cost_us / 1000);
}

static struct workload workloads[] = {
    {.name = "idle"},
    {.name = "streams", .watches_streams = true},
    {.name = "call", .run = run_call},
    {.name = "due", .run = run_due},
    {.name = "slow", .run = run_slow},
    {.name = "busy", .run = run_busy},
    {.name = "resize", .run = run_resize},
    {.name = "steady", .run = run_steady, .prints_itself = true},
};

static struct workload *find_workload(const char *name)
{
    for (size_t i = 0; name && i < sizeof workloads / sizeof *workloads; i++)
        if (strcmp(workloads[i].name, name) == 0)
            return &workloads[i];
    return NULL;
}

static sf_result reconcile(sf_reconcile *rc, const sf_object *widget, void *user)
{
    const struct workload *workload = user;
    if (!workload->prints_itself)
        printf("%s %s %lld\n", sf_namespace(widget), sf_name(widget), now_ns());
    return workload->run ? workload->run(rc, widget) : sf_done();
}

static void map_by_name(sf_mapping *mapping, const sf_object *changed, void *user)
{
    (void)user;
    sf_enqueue(mapping, sf_namespace(changed), sf_name(changed));
}

static void watch_streams(sf_controller *controller)
{
    const char *resources[] = {"configmaps", "secrets", "serviceaccounts", "endpoints"};
    for (size_t i = 0; i < sizeof resources / sizeof *resources; i++)
        sf_controller_watches(controller, &(sf_watch_options){.size = sizeof(sf_watch_options),
                                                              .api_version = "v1",
                                                              .resource = resources[i],
                                                              .map = map_by_name});
}

int main(int argc, char **argv)
{
    struct workload *workload = find_workload(getenv("BENCH_WORKLOAD"));
    if (!workload) {
        (void)fputs(
            "set BENCH_WORKLOAD to idle, streams, call, due, slow, busy, resize or steady\n",
            stderr);
        return 2;
    }
    setlinebuf(stdout);

    sf_manager *manager = sf_manager_new("bench-workload");
    sf_controller *controller =
        sf_controller_add(manager, &(sf_controller_options){.size = sizeof(sf_controller_options),
                                                            .name = "widget",
                                                            .api_version = "bench.example.com/v1",
                                                            .resource = "widgets",
                                                            .predicate = sf_generation_changed,
                                                            .reconcile = reconcile,
                                                            .user = workload});
    if (workload->watches_streams)
        watch_streams(controller);
    return sf_main(manager, argc, argv);
}
