#include "shard/coverage.h"

#include "base/log.h"
#include "base/text.h"

static void warn_of_gaps(const sf_manager *manager, const struct sf_ring *ring,
                         const struct sf_resource *main)
{
    const struct sf_ring_resource *listed = sf_ring_main(ring, main->group, main->plural);
    if (!listed) {
        SF_WARN("the ring gives this resource no shard; add it to spec.resources", "ring",
                ring->name, "resource", main->plural);
        return;
    }
    const struct sf_resource *owned;
    for (size_t i = 0; (owned = sf_manager_owned_resource(manager, main, i)); i++) {
        if (!sf_ring_owned(listed, owned->group, owned->plural))
            SF_WARN("a failover would leave these children behind; add them to the ring's owns",
                    "ring", ring->name, "resource", main->plural, "children", owned->plural);
    }
}

sf_status sf_check_coverage(const sf_manager *manager, const struct sf_ring *ring,
                            struct sf_error *err)
{
    const struct sf_resource *main;
    for (size_t i = 0; (main = sf_manager_main_resource(manager, i)); i++) {
        /* Each version has its own cache, and one could lag behind the other's handoff. */
        for (size_t j = 0; j < i; j++) {
            const struct sf_resource *other = sf_manager_main_resource(manager, j);
            if (other != main && sf_same(other->group, main->group) &&
                sf_same(other->plural, main->plural))
                return sf_fail(err, SF_EINVAL,
                               "%s has controllers for both %s and %s; in a ring, use one version",
                               main->plural, other->api_version, main->api_version);
        }
        warn_of_gaps(manager, ring, main);
    }
    return SF_OK;
}
