#include "shard/owner/coverage.h"

#include "base/log.h"
#include "base/text.h"

static bool is_same(const struct sf_resource *a, const struct sf_resource *b)
{
    return sf_same(a->group, b->group) && sf_same(a->plural, b->plural);
}

bool sf_works_on(const struct sf_work *work, const char *group, const char *plural)
{
    const struct sf_resource *main;
    for (size_t i = 0; (main = work->resource(work->user, NULL, i)); i++) {
        if (sf_same(main->group, group) && sf_same(main->plural, plural))
            return true;
    }
    return false;
}

static void warn_of_gaps(const struct sf_work *work, const struct sf_ring *ring,
                         const struct sf_resource *main)
{
    const struct sf_ring_resource *listed = sf_ring_main(ring, main->group, main->plural);
    if (!listed) {
        SF_WARN("the ring gives this resource no shard; add it to spec.resources", "ring",
                ring->name, "resource", main->plural);
        return;
    }
    const struct sf_resource *owned;
    for (size_t i = 0; (owned = work->resource(work->user, main, i)); i++) {
        if (!sf_ring_owned(listed, owned->group, owned->plural))
            SF_WARN("a failover would leave these children behind; add them to the ring's owns",
                    "ring", ring->name, "resource", main->plural, "children", owned->plural);
    }
}

static bool is_owned(const struct sf_work *work, const struct sf_ring *ring,
                     const struct sf_resource *resource)
{
    if (sf_ring_owns(ring, resource->group, resource->plural))
        return true;
    const struct sf_resource *main, *owned;
    for (size_t i = 0; (main = work->resource(work->user, NULL, i)); i++) {
        for (size_t j = 0; (owned = work->resource(work->user, main, j)); j++) {
            if (is_same(owned, resource))
                return true;
        }
    }
    return false;
}

sf_status sf_check_coverage(const struct sf_work *work, const struct sf_ring *ring,
                            struct sf_error *err)
{
    const struct sf_resource *main;
    for (size_t i = 0; (main = work->resource(work->user, NULL, i)); i++) {
        /* Each version has its own cache, and one could lag behind the other's handoff. */
        for (size_t j = 0; j < i; j++) {
            const struct sf_resource *other = work->resource(work->user, NULL, j);
            if (other != main && is_same(other, main))
                return sf_fail(err, SF_EINVAL,
                               "%s has controllers for both %s and %s; in a ring, use one version",
                               main->plural, other->api_version, main->api_version);
        }
        /* A mere child is relabelled with no handoff, whoever is working on it. */
        if (!sf_ring_main(ring, main->group, main->plural) && is_owned(work, ring, main))
            return sf_fail(
                err, SF_EINVAL,
                "%s has a controller and is also a child; add it to spec.resources of the ring %s",
                main->plural, ring->name);
        warn_of_gaps(work, ring, main);
    }
    return SF_OK;
}

bool sf_follows_an_owner(const struct sf_work *work, const sf_object *object)
{
    const struct sf_resource *main;
    for (size_t i = 0; (main = work->resource(work->user, NULL, i)); i++) {
        if (sf_reference_is_to(sf_controller_owner(object), main))
            return true;
    }
    return false;
}
