#include "shard/ring/protocol.h"

#include "base/alloc.h"
#include "base/text.h"

const struct sf_protocol sf_protocol_native = {
    .name = "Native",
    .key_domain = "shardfleet.io",
    .lease_ring_label = SF_LEASE_RING_LABEL,
    .lease_shard_label = SF_LEASE_SHARD_LABEL,
    .lease_named_after_ring = true,
    .joinable = true,
    .hands_over = true,
    .labels_children = true,
};

const struct sf_protocol sf_protocol_leader_election = {
    .name = "LeaderElection",
    .key_domain = "shardfleet.io",
    .lists_leases = true,
    .fails_over_directly = true,
};

const struct sf_protocol sf_protocol_controller_ring = {
    .name = "ControllerRing",
    .key_domain = "alpha.sharding.timebertt.dev",
    .lease_ring_label = "alpha.sharding.timebertt.dev/controllerring",
    .holder_is_shard = true,
    .release_is_final = true,
    .hands_over = true,
    .acknowledges = true,
    .fails_over_directly = true,
    .adopts_labels = true,
};

const struct sf_protocol *sf_protocol_named(const char *name)
{
    static const struct sf_protocol *const all[] = {
        &sf_protocol_native, &sf_protocol_leader_election, &sf_protocol_controller_ring};
    for (size_t i = 0; i < SF_COUNT_OF(all); i++) {
        if (sf_same(all[i]->name, name))
            return all[i];
    }
    return NULL;
}
