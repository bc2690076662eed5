/* Linked with --wrap into a copy of the probe, to take out the part of the protocol that RECKLESS
 * names: "handoff-wait" or "leader-read". The chaos test must notice either. */
#include "base/text.h"
#include "controller/partition.h"
#include "controller/source.h"

#include <stdlib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
__typeof__(sf_manager_is_busy) __real_sf_manager_is_busy, __wrap_sf_manager_is_busy;
__typeof__(sf_confirmation_add) __real_sf_confirmation_add, __wrap_sf_confirmation_add;

bool __wrap_sf_manager_is_busy(const sf_manager *manager, const struct sf_resource *main,
                               const char *key)
{
    return !sf_same(getenv("RECKLESS"), "handoff-wait") &&
           __real_sf_manager_is_busy(manager, main, key);
}

void __wrap_sf_confirmation_add(struct sf_confirmation *confirmation, struct sf_source *source)
{
    if (!sf_same(getenv("RECKLESS"), "leader-read"))
        __real_sf_confirmation_add(confirmation, source);
}
/* NOLINTEND(bugprone-reserved-identifier) */
