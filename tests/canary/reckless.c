/* Linked with --wrap into a copy of the probe, to take out the part of the protocol that RECKLESS
 * names: "handoff-wait", "leader-read", "kept-keys" or "resigning". The chaos test must notice
 * each. */
#include "base/text.h"
#include "controller/runner.h"
#include "controller/source.h"
#include "shard/owner/gate.h"

#include <stdlib.h>

static bool takes_out(const char *part)
{
    return sf_same(getenv("RECKLESS"), part);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
__typeof__(sf_runner_is_busy) __real_sf_runner_is_busy, __wrap_sf_runner_is_busy;
__typeof__(sf_sources_confirm) __real_sf_sources_confirm, __wrap_sf_sources_confirm;
__typeof__(sf_gate_set_kept) __real_sf_gate_set_kept, __wrap_sf_gate_set_kept;
__typeof__(sf_source_check) __real_sf_source_check, __wrap_sf_source_check;

bool __wrap_sf_runner_is_busy(const struct sf_runner *runner, const char *key)
{
    return !takes_out("handoff-wait") && __real_sf_runner_is_busy(runner, key);
}

void __wrap_sf_sources_confirm(struct sf_sources *sources, struct sf_source *const *wanted,
                               size_t count, sf_callback confirmed, void *user)
{
    bool skips = takes_out("leader-read") && sf_sources_have_synced(sources);
    __real_sf_sources_confirm(sources, wanted, skips ? 0 : count, confirmed, user);
}

void __wrap_sf_gate_set_kept(struct sf_gate *gate, const char *const *keys, size_t count)
{
    __real_sf_gate_set_kept(gate, keys, takes_out("kept-keys") ? 0 : count);
}

struct sf_cache_health __wrap_sf_source_check(struct sf_source *source)
{
    return takes_out("resigning") ? (struct sf_cache_health){0} : __real_sf_source_check(source);
}
/* NOLINTEND(bugprone-reserved-identifier) */
