/* The controller that is compared with those in peers/. It marks each Widget Ready, and prints a
 * line after every BENCH_REPORT_EVERY reconciles. */
#include <shardfleet/shardfleet.h>

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

struct progress {
    long report_every;
    atomic_long count;
};

static sf_result reconcile(sf_reconcile *rc, const sf_object *widget, void *user)
{
    if (sf_to_int(sf_get(widget, "/status/observedGeneration"), 0) != sf_generation(widget)) {
        sf_doc *status = sf_edit_status(rc);
        sf_set_int(status, "/observedGeneration", sf_generation(widget));
        sf_set_string(status, "/phase", "Ready");
    }

    struct progress *progress = user;
    long count = atomic_fetch_add(&progress->count, 1) + 1;
    if (progress->report_every > 0 && count % progress->report_every == 0)
        printf("reconciled %ld\n", count);
    return sf_done();
}

int main(int argc, char **argv)
{
    const char *every = getenv("BENCH_REPORT_EVERY");
    struct progress progress = {.report_every = every ? strtol(every, NULL, 10) : 0};
    setlinebuf(stdout);

    sf_manager *manager = sf_manager_new("bench-widget");
    sf_controller_add(manager, &(sf_controller_options){.size = sizeof(sf_controller_options),
                                                        .name = "widget",
                                                        .api_version = "bench.example.com/v1",
                                                        .resource = "widgets",
                                                        .predicate = sf_generation_changed,
                                                        .reconcile = reconcile,
                                                        .user = &progress});
    return sf_main(manager, argc, argv);
}
