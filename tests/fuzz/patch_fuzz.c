/* A patch that the proxy accepts can be made to set the shard's label, whatever else it does. */
#include "fuzz.h"
#include "shard/wrap/proxy/patch.h"

static void check(struct sf_arena *arena, const struct sf_selector *selector,
                  const struct sf_patch *patch)
{
    struct sf_buf stamped = {0};
    sf_patch_write(arena, patch, SF_JSON("{\"old\":\"o\"}"), SF_JSON("{\"x.io/shard\":\"a\"}"),
                   &stamped);
    sf_arena_keep(arena, stamped.data, free);
    struct sf_body sent = {patch->body.media, stamped.data, stamped.size};
    struct sf_patch after;
    sf_status status = sf_patch_read(arena, selector, sent, &after, NULL);
    assert(status == SF_OK && after.change != SF_LABELS_REMOVED);
    assert(sf_selector_matches(selector, sf_member(after.body.metadata, "labels")));
}

void fuzz(const char *text, size_t size)
{
    static const enum sf_media media[] = {SF_MEDIA_MERGE_PATCH, SF_MEDIA_JSON_PATCH};
    struct sf_selector *selector = NULL;
    sf_status status = sf_selector_parse("x.io/shard=a", &selector, NULL);
    assert(status == SF_OK);
    for (size_t i = 0; i < SF_COUNT_OF(media); i++) {
        struct sf_arena arena = {0};
        struct sf_body sent = {media[i], text, size};
        struct sf_patch patch;
        struct sf_error err;
        if (sf_patch_read(&arena, selector, sent, &patch, &err) == SF_OK)
            check(&arena, selector, &patch);
        sf_arena_clear(&arena);
    }
    sf_selector_free(selector);
}
