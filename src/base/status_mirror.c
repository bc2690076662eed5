#include "base/status_mirror.h"

#include "base/json.h"

#include <string.h>

const char *sf_status_mirror(struct sf_arena *arena, const char *uid, sf_value status,
                             const char *const *kept)
{
    if (!sf_is_object(status))
        return NULL;
    sf_doc *rest = sf_json_doc(arena), *mirror = sf_json_doc(arena);
    sf_set_value(rest, "", status);
    for (; *kept; kept++)
        if (sf_at(status, *kept).json)
            sf_set_value(rest, *kept, (sf_value){0});
    if (sf_count(sf_doc_value(rest)) == 0)
        return NULL;
    sf_set_string(mirror, "/uid", uid);
    sf_set_value(mirror, "/status", sf_doc_value(rest));
    sf_value text = sf_doc_value(mirror);
    return sf_arena_format(arena, "%.*s", (int)text.size, text.json);
}

static sf_value overlay(struct sf_arena *arena, sf_value base, sf_value more, int depth)
{
    if (depth == 0 || !sf_is_object(base) || !sf_is_object(more))
        return more;
    sf_doc *both = sf_json_doc(arena);
    sf_set_value(both, "", base);
    SF_EACH (member, more) {
        const char *key = sf_json_string(arena, member.key);
        sf_set_entry_value(both, "", key,
                           overlay(arena, sf_member(base, key), member.value, depth - 1));
    }
    return sf_doc_value(both);
}

sf_value sf_status_whole(struct sf_arena *arena, sf_value object)
{
    sf_value status = sf_member(object, "status"), metadata = sf_member(object, "metadata");
    const char *text = sf_json_string(
        arena, sf_member(sf_member(metadata, "annotations"), SF_STATUS_MIRROR_ANNOTATION));
    sf_value mirror = text ? sf_parse(text, strlen(text)) : (sf_value){0};
    /* An annotation goes along when an object is copied, and a status must not. */
    if (!sf_is_object(sf_member(mirror, "status")) ||
        !sf_equal(sf_member(mirror, "uid"), sf_member(metadata, "uid")))
        return status;
    return overlay(arena, status, sf_member(mirror, "status"), 2);
}
