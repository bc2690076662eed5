#include "cli/draining.h"

#include "base/json.h"
#include "base/text.h"

#include <stdio.h>

enum {
    MAX_TRIES = 20
};

/* True if the subject has the shard to go to, and without it would have none. */
static bool needs_shard(const struct sf_roster *with, const struct sf_roster *without,
                        const struct sf_subject *subject)
{
    const struct sf_shard *now = sf_place(with, subject);
    const struct sf_shard *then = sf_place(without, subject);
    return now && !sf_ring_is_draining(with->ring, now->name) &&
           (!then || sf_ring_is_draining(with->ring, then->name));
}

/* A tenant that needs the shard, which is "" for those that have no object yet; or NULL. */
static const char *dependent_tenant(const struct sf_snapshot *snapshot, const char *shard,
                                    const struct sf_roster *without)
{
    for (size_t i = 0; i < snapshot->count; i++) {
        if (needs_shard(&snapshot->roster, without, &snapshot->entries[i].subject))
            return snapshot->entries[i].subject.tenant;
    }
    struct sf_subject newcomer = {"", "", "", ""};
    if (needs_shard(&snapshot->roster, without, &newcomer))
        return "";
    const struct sf_ring_shard *listed = sf_ring_shard(without->ring, shard);
    for (size_t i = 0; listed && i < listed->tenant_count; i++) {
        snprintf(newcomer.tenant, sizeof newcomer.tenant, "%s", listed->tenants[i]);
        if (needs_shard(&snapshot->roster, without, &newcomer))
            return listed->tenants[i];
    }
    return NULL;
}

sf_status sf_check_drainable(const struct sf_snapshot *snapshot, const char *shard,
                             struct sf_arena *arena, struct sf_error *err)
{
    const struct sf_roster *roster = &snapshot->roster;
    struct sf_shard *others = sf_arena_alloc(arena, roster->count + 1, sizeof *others);
    struct sf_roster without = {roster->ring, others};
    for (size_t i = 0; i < roster->count; i++) {
        if (!sf_same(roster->shards[i].name, shard))
            others[without.count++] = roster->shards[i];
    }
    const char *tenant = dependent_tenant(snapshot, shard, &without);
    if (!tenant)
        return SF_OK;
    return sf_fail(err, SF_EINVAL,
                   "%s is the last live shard that can take %s%s; start or undrain another first",
                   shard, tenant[0] ? "the objects of tenant " : "new objects", tenant);
}

static sf_value patch_for(const struct sf_ring *ring, const char *shard, bool draining,
                          struct sf_arena *arena)
{
    struct sf_buf list = {0};
    for (size_t i = 0; i < ring->draining_count; i++) {
        if (!sf_same(ring->draining[i], shard))
            sf_buf_printf(&list, ",%s", ring->draining[i]);
    }
    if (draining)
        sf_buf_printf(&list, ",%s", shard);

    sf_doc *patch = sf_json_doc(arena);
    sf_set_string(patch, "/metadata/resourceVersion", sf_resource_version(ring->object));
    sf_set_entry(patch, "/metadata/annotations", SF_DRAINING_ANNOTATION,
                 list.size > 0 ? list.data + 1 : NULL);
    sf_buf_free(&list);
    return sf_doc_value(patch);
}

sf_status sf_set_draining(struct sf_console *console, const char *ring, const char *shard,
                          bool draining, bool *changed, struct sf_error *err)
{
    struct sf_arena arena = {0};
    sf_status status = SF_ECONFLICT;
    for (int tries = 0; status == SF_ECONFLICT && tries < MAX_TRIES; tries++) {
        struct sf_kube_request request = {SF_GET, &sf_shardrings, .name = ring};
        const sf_object *object;
        const struct sf_ring *current = NULL;
        status = sf_console_call(console, &request, &arena, &object, err);
        if (status == SF_OK)
            status = sf_snapshot_parse(object, &arena, &current, err);
        if (status == SF_OK && !draining && sf_pool_has_shed(&current->pool, shard))
            status = sf_fail(err, SF_EINVAL,
                             "%s is past the size of the pool; enlarge that with `kubectl scale`",
                             shard);
        *changed = status == SF_OK && sf_ring_is_draining(current, shard) != draining;
        if (*changed) {
            request.verb = SF_MERGE_PATCH;
            request.body = patch_for(current, shard, draining, &arena);
            status = sf_console_call(console, &request, &arena, &object, err);
        }
    }
    sf_arena_clear(&arena);
    return status;
}
