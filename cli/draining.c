#include "cli/draining.h"

#include "base/json.h"
#include "base/text.h"
#include "cli/snapshot.h"

enum {
    MAX_TRIES = 20
};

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
