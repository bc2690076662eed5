/* An object in protobuf, JSON or YAML that the proxy accepts can be stamped, and loses nothing. */
#include "base/json_scan.h"
#include "fuzz.h"
#include "shard/wrap/proxy/body.h"

static bool has_member(sf_value object, const sf_cursor *wanted)
{
    SF_EACH (member, object) {
        if (sf_json_compare_strings(member.key, wanted->key) == 0)
            return sf_equal(member.value, wanted->value);
    }
    return false;
}

static void check(struct sf_arena *arena, const struct sf_body *body)
{
    struct sf_buf stamped = {0};
    struct sf_body after;
    sf_body_write(body, "renamed", SF_JSON("{\"shard\":\"a\"}"), &stamped);
    sf_arena_keep(arena, stamped.data, free);
    sf_status status = sf_body_read(arena, body->media, stamped.data, stamped.size, &after, NULL);
    assert(status == SF_OK && is_json(after.metadata));

    sf_value labels = sf_member(after.metadata, "labels");
    assert(sf_string_is(sf_member(after.metadata, "name"), "renamed"));
    assert(sf_string_is(sf_member(labels, "shard"), "a"));
    SF_EACH (label, sf_member(body->metadata, "labels"))
        assert(sf_string_is(label.key, "shard") || has_member(labels, &label));
    assert(sf_equal(sf_member(after.metadata, "ownerReferences"),
                    sf_member(body->metadata, "ownerReferences")));
}

void fuzz(const char *text, size_t size)
{
    static const enum sf_media media[] = {SF_MEDIA_PROTOBUF, SF_MEDIA_APPLY};
    for (size_t i = 0; i < SF_COUNT_OF(media); i++) {
        struct sf_arena arena = {0};
        struct sf_body body;
        struct sf_error err;
        if (sf_body_read(&arena, media[i], text, size, &body, &err) == SF_OK)
            check(&arena, &body);
        sf_arena_clear(&arena);
    }
}
