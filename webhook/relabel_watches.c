#include "webhook/relabel_watches.h"

#include "base/alloc.h"
#include "kube/informer.h"
#include "kube/selector.h"
#include "shard/owner/relabel.h"

/* A list of watches. With no cache, leaving a selector is the only way to tell a changed label from
 * any other change, so each shard has its own. */
struct sf_relabel_watches {
    const struct sf_finder_options *options;
    const struct sf_resource *resource;
    struct sf_informer *informer;
    struct sf_relabel_watches *next;
};

static void on_shard_event(void *user, const struct sf_change *change)
{
    const struct sf_relabel_watches *watch = user;
    if (!change->after &&
        !sf_held_leases_hold(
            watch->options->held_leases,
            sf_object_marks(sf_view_ring(watch->options->view), change->before).shard))
        sf_move_queue_gather(watch->options->queue, watch->resource, change->before);
}

/* One that has left shows its old labels, so only the planned move's own read can judge it. */
static void on_tenant_event(void *user, const struct sf_change *change)
{
    const struct sf_relabel_watches *watch = user;
    struct sf_move_queue *queue = watch->options->queue;
    if (!change->after) {
        sf_move_queue_gather(queue, watch->resource, change->before);
        return;
    }
    struct sf_marks marks = sf_object_marks(sf_view_ring(watch->options->view), change->after);
    struct sf_verdict verdict;
    if (!change->initial &&
        sf_move_queue_judge(queue, watch->resource, change->after, &marks, &verdict) &&
        verdict.reason == SF_REASON_DEDICATION)
        sf_move_queue_add(queue, SF_FOUND_BY_SWEEP, watch->resource, change->after);
}

/* Takes over `selector`. */
static void add_watch(struct sf_relabel_watches **watches, const struct sf_finder_options *options,
                      const struct sf_resource *resource, char *selector,
                      void (*changed)(void *user, const struct sf_change *change))
{
    struct sf_relabel_watches *watch = SF_NEW(struct sf_relabel_watches);
    struct sf_informer_options informer = {
        .resource = resource,
        .label_selector = selector,
        .metadata_only = true,
        .uncached = true,
        .changed = changed,
        .user = watch,
    };
    *watch = (struct sf_relabel_watches){options, resource,
                                         sf_informer_start(options->kube, &informer), *watches};
    *watches = watch;
    free(selector);
}

static void watch_shards(struct sf_relabel_watches **watches,
                         const struct sf_finder_options *options,
                         const struct sf_resource *resource)
{
    const struct sf_roster *roster = sf_view_roster(options->view);
    /* A person may also relabel the objects of a shard that is down. */
    for (size_t i = 0; i < roster->count; i++)
        add_watch(watches, options, resource,
                  sf_format("%s=%s", roster->ring->label_key, roster->shards[i].name),
                  on_shard_event);
}

static void watch_dedicated_tenants(struct sf_relabel_watches **watches,
                                    const struct sf_finder_options *options,
                                    const struct sf_resource *resource)
{
    const struct sf_ring *ring = sf_view_ring(options->view);
    struct sf_buf tenants = {0};
    for (size_t i = 0; i < ring->shard_count; i++) {
        for (size_t j = 0; j < ring->shards[i].tenant_count; j++) {
            if (sf_is_label_value(ring->shards[i].tenants[j]))
                sf_buf_printf(&tenants, "%s%s", tenants.size ? "," : "",
                              ring->shards[i].tenants[j]);
        }
    }
    if (tenants.size)
        add_watch(watches, options, resource,
                  sf_format("%s in (%s)", ring->tenant_label, tenants.data), on_tenant_event);
    sf_buf_free(&tenants);
}

struct sf_relabel_watches *sf_relabel_watches_start(const struct sf_finder_options *options)
{
    const struct sf_ring *ring = sf_view_ring(options->view);
    struct sf_relabel_watches *watches = NULL;
    for (size_t i = 0; i < ring->resource_count; i++) {
        const struct sf_resource *resource = sf_view_resource(options->view, &ring->resources[i]);
        if (resource && !ring->protocol->hands_over && ring->resources[i].owns_count)
            watch_shards(&watches, options, resource);
        if (resource && !resource->namespaced && ring->tenant_label)
            watch_dedicated_tenants(&watches, options, resource);
    }
    return watches;
}

void sf_relabel_watches_free(struct sf_relabel_watches *watches)
{
    while (watches) {
        struct sf_relabel_watches *next = watches->next;
        sf_informer_free(watches->informer);
        free(watches);
        watches = next;
    }
}
