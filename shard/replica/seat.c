#include "shard/replica/seat.h"

#include "base/json.h"

/* A spare's matches nothing, so that it can try out its watches at no cost. */
static const struct sf_selector *select_shard(const char *key, const char *shard,
                                              struct sf_arena *arena)
{
    struct sf_selector *selector = NULL;
    sf_selector_parse(shard[0] ? sf_arena_format(arena, "%s=%s", key, shard)
                               : sf_arena_format(arena, "%s,!%s", key, key),
                      &selector, NULL);
    return sf_selector_keep(arena, selector);
}

struct sf_seat sf_ring_seat(struct sf_view *view, const struct sf_shard *self,
                            struct sf_arena *arena)
{
    const struct sf_ring *ring = sf_view_ring(view);
    sf_doc *labels = sf_json_doc(arena);
    sf_set_entry(labels, "", SF_LEASE_RING_LABEL, ring->name);
    sf_set_entry(labels, "", SF_LEASE_SHARD_LABEL, self->name);
    /* Null removes what a replica with other flags left there. */
    sf_doc *annotations = sf_json_doc(arena);
    sf_set_entry(annotations, "", SF_LEASE_DEDICATED_ANNOTATION, self->dedicated ? "true" : NULL);
    sf_set_entry(annotations, "", SF_LEASE_NAMESPACES_ANNOTATION, self->namespaces);
    sf_set_entry(annotations, "", SF_LEASE_WRAPPED_ANNOTATION, self->wrapped ? "true" : NULL);

    const struct sf_lease_name *lease;
    bool has_lease = self->name[0] && sf_ring_leases_of(ring, self->name, arena, &lease);
    return (struct sf_seat){
        .selector = select_shard(ring->label_key, self->name, arena),
        .lease_namespace = sf_arena_strdup(arena, ring->lease_namespace),
        .lease_name = has_lease ? lease->name : NULL,
        .lease_labels = sf_doc_value(labels),
        .lease_annotations = sf_doc_value(annotations),
        .territory = {view, self},
        .runs_singletons = has_lease && !self->dedicated,
    };
}

struct sf_owner_options sf_seat_owner_options(const struct sf_seat *seat,
                                              struct sf_lease_timing timing)
{
    return (struct sf_owner_options){
        .lease = {.namespace_name = seat->lease_namespace,
                  .name = seat->lease_name,
                  .timing = timing,
                  .labels = seat->lease_labels,
                  .annotations = seat->lease_annotations},
        .is_held_back = seat->is_pooled,
        .territory = seat->territory,
    };
}
