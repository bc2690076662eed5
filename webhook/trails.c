#include "webhook/trails.h"

#include "base/alloc.h"
#include "kube/informer.h"
#include "shard/relabel.h"

/* A list of watches. Each shard has its own because, with no cache, leaving a selector is the only
 * way to tell a changed label from any other change. */
struct sf_trails {
    const struct sf_finder_options *options;
    const struct sf_resource *resource;
    struct sf_informer *informer;
    struct sf_trails *next;
};

static void on_event(void *user, const struct sf_change *change)
{
    const struct sf_trails *trail = user;
    const sf_object *object = change->after ? change->after : change->before;
    if (!change->after || sf_object_marks(sf_view_ring(trail->options->view), object).drain[0])
        sf_chores_gather(trail->options->chores, trail->resource, object);
}

static struct sf_trails *add_trail(struct sf_trails *next, const struct sf_finder_options *options,
                                   const struct sf_resource *resource, const char *shard)
{
    struct sf_trails *trail = SF_NEW(struct sf_trails);
    char *selector = sf_format("%s=%s", sf_view_ring(options->view)->label_key, shard);
    struct sf_informer_options watch = {
        .resource = resource,
        .label_selector = selector,
        .metadata_only = true,
        .uncached = true,
        .changed = on_event,
        .user = trail,
    };
    *trail = (struct sf_trails){options, resource, sf_informer_start(options->kube, &watch), next};
    free(selector);
    return trail;
}

struct sf_trails *sf_trails_start(const struct sf_finder_options *options)
{
    const struct sf_roster *roster = sf_view_roster(options->view);
    const struct sf_ring *ring = roster->ring;
    struct sf_trails *trails = NULL;
    for (size_t i = 0; ring->protocol != SF_PROTOCOL_NATIVE && i < ring->resource_count; i++) {
        const struct sf_resource *resource = sf_view_resource(options->view, &ring->resources[i]);
        for (size_t j = 0; resource && ring->resources[i].owns_count && j < roster->count; j++) {
            /* Under LeaderElection a person may also relabel the objects of a shard that is down.
             */
            if (roster->shards[j].state == SF_SHARD_LIVE ||
                ring->protocol == SF_PROTOCOL_LEADER_ELECTION)
                trails = add_trail(trails, options, resource, roster->shards[j].name);
        }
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
