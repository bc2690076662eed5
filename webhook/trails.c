#include "webhook/trails.h"

#include "base/alloc.h"
#include "kube/informer.h"
#include "kube/selector.h"
#include "shard/owner/relabel.h"

/* A list of watches. With no cache, leaving a selector is the only way to tell a changed label from
 * any other change, so each shard has its own. */
struct sf_trails {
    const struct sf_finder_options *options;
    const struct sf_resource *resource;
    struct sf_informer *informer;
    struct sf_trails *next;
};

static void on_shard_event(void *user, const struct sf_change *change)
{
    const struct sf_trails *trail = user;
    const sf_object *object = change->after ? change->after : change->before;
    if (!change->after || sf_object_marks(sf_view_ring(trail->options->view), object).drain[0])
        sf_chores_gather(trail->options->chores, trail->resource, object);
}

/* One that has left shows its old labels, so only the chore's own read can judge it. */
static void on_tenant_event(void *user, const struct sf_change *change)
{
    const struct sf_trails *trail = user;
    struct sf_chores *chores = trail->options->chores;
    if (!change->after) {
        sf_chores_gather(chores, trail->resource, change->before);
        return;
    }
    struct sf_marks marks = sf_object_marks(sf_view_ring(trail->options->view), change->after);
    struct sf_verdict verdict;
    if (!change->initial &&
        sf_chores_judge(chores, trail->resource, change->after, &marks, &verdict) &&
        verdict.reason == SF_REASON_DEDICATION)
        sf_chores_add(chores, SF_CHORE_SWEEP, trail->resource, change->after);
}

/* Takes over `selector`. */
static void add_trail(struct sf_trails **trails, const struct sf_finder_options *options,
                      const struct sf_resource *resource, char *selector,
                      void (*changed)(void *user, const struct sf_change *change))
{
    struct sf_trails *trail = SF_NEW(struct sf_trails);
    struct sf_informer_options watch = {
        .resource = resource,
        .label_selector = selector,
        .metadata_only = true,
        .uncached = true,
        .changed = changed,
        .user = trail,
    };
    *trail =
        (struct sf_trails){options, resource, sf_informer_start(options->kube, &watch), *trails};
    *trails = trail;
    free(selector);
}

static void trail_shards(struct sf_trails **trails, const struct sf_finder_options *options,
                         const struct sf_resource *resource)
{
    const struct sf_roster *roster = sf_view_roster(options->view);
    for (size_t i = 0; i < roster->count; i++) {
        /* Under LeaderElection a person may also relabel the objects of a shard that is down. */
        if (roster->shards[i].state == SF_SHARD_LIVE || !roster->ring->protocol->hands_over)
            add_trail(trails, options, resource,
                      sf_format("%s=%s", roster->ring->label_key, roster->shards[i].name),
                      on_shard_event);
    }
}

static void trail_dedicated_tenants(struct sf_trails **trails,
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
        add_trail(trails, options, resource,
                  sf_format("%s in (%s)", ring->tenant_label, tenants.data), on_tenant_event);
    sf_buf_free(&tenants);
}

struct sf_trails *sf_trails_start(const struct sf_finder_options *options)
{
    const struct sf_ring *ring = sf_view_ring(options->view);
    struct sf_trails *trails = NULL;
    for (size_t i = 0; i < ring->resource_count; i++) {
        const struct sf_resource *resource = sf_view_resource(options->view, &ring->resources[i]);
        if (resource && !ring->protocol->labels_children && ring->resources[i].owns_count)
            trail_shards(&trails, options, resource);
        if (resource && !resource->namespaced && ring->tenant_label)
            trail_dedicated_tenants(&trails, options, resource);
    }
    return trails;
}

void sf_trails_free(struct sf_trails *trails)
{
    while (trails) {
        struct sf_trails *next = trails->next;
        sf_informer_free(trails->informer);
        free(trails);
        trails = next;
    }
}
