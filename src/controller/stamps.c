#include "controller/stamps.h"

#include "base/alloc.h"
#include "base/annotations.h"
#include "base/text.h"
#include "kube/object.h"

#include <inttypes.h>
#include <stdio.h>

#define ANNOTATIONS "/metadata/annotations"
#define LABELS "/metadata/labels"

enum {
    MAX_FIELD_SET_SIZE = 64 << 10,
    OTHER_STAMPS_SIZE = 512, /* at most: the three keys, the hash and the controller */
};

static const char *const keys[] = {SF_APPLIED_HASH, SF_APPLIED_FIELDS, SF_APPLIED_BY};

/* A field manager's name may be too long for a label. */
struct short_name {
    char text[17];
};

static struct short_name shorten(const char *name)
{
    struct short_name digest;
    snprintf(digest.text, sizeof digest.text, "%016" PRIx64, sf_hash_text(name, 0));
    return digest;
}

sf_value sf_stamp(sf_value metadata, const char *key)
{
    sf_value note = sf_member(sf_member(metadata, "annotations"), key);
    return note.json ? note : sf_member(sf_member(metadata, "labels"), key);
}

bool sf_is_stamp_key(sf_value key)
{
    size_t i = 0;
    while (i < SF_COUNT_OF(keys) && !sf_string_is(key, keys[i]))
        i++;
    return i < SF_COUNT_OF(keys);
}

bool sf_is_applied_by(const sf_object *child, const char *field_manager)
{
    sf_value applier = sf_stamp(sf_object_metadata(child), SF_APPLIED_BY);
    return sf_string_is(applier, field_manager) ||
           sf_string_is(applier, shorten(field_manager).text);
}

bool sf_is_applied_by_another(const sf_object *child, const char *field_manager)
{
    return !sf_is_applied_by(child, field_manager) &&
           sf_is_set(sf_stamp(sf_object_metadata(child), SF_APPLIED_BY));
}

void sf_stamps_remove(sf_doc *body)
{
    static const char *const maps[] = {ANNOTATIONS, LABELS};
    for (size_t i = 0; i < SF_COUNT_OF(maps) * SF_COUNT_OF(keys); i++)
        sf_set_entry_value(body, maps[i / SF_COUNT_OF(keys)], keys[i % SF_COUNT_OF(keys)],
                           (sf_value){0});
    for (size_t i = 0; i < SF_COUNT_OF(maps); i++) {
        if (!sf_count(sf_at(sf_doc_value(body), maps[i])))
            sf_set_value(body, maps[i], (sf_value){0});
    }
}

static void set_applier(sf_doc *body, bool has_room, const char *field_manager)
{
    if (has_room)
        sf_set_entry(body, ANNOTATIONS, SF_APPLIED_BY, field_manager);
    else
        sf_set_entry(body, LABELS, SF_APPLIED_BY, shorten(field_manager).text);
}

void sf_stamps_set(sf_doc *body, const char *hash, sf_value fields, const char *field_manager)
{
    sf_stamps_remove(body);
    size_t room = sf_annotations_room(sf_at(sf_doc_value(body), ANNOTATIONS));
    bool has_room = room >= OTHER_STAMPS_SIZE;
    sf_set_entry(body, has_room ? ANNOTATIONS : LABELS, SF_APPLIED_HASH, hash);
    set_applier(body, has_room, field_manager);
    if (fields.size <= MAX_FIELD_SET_SIZE && room >= OTHER_STAMPS_SIZE + fields.size)
        sf_set_entry(body, ANNOTATIONS, SF_APPLIED_FIELDS, fields.json);
}

void sf_stamps_patch_applier(sf_doc *patch, const sf_object *child, const char *field_manager)
{
    if (sf_annotation(child, SF_APPLIED_BY).json)
        sf_set_entry(patch, ANNOTATIONS, SF_APPLIED_BY, NULL);
    if (sf_label(child, SF_APPLIED_BY).json)
        sf_set_entry(patch, LABELS, SF_APPLIED_BY, NULL);
    if (field_manager)
        set_applier(patch, sf_annotations_room(sf_get(child, ANNOTATIONS)) >= OTHER_STAMPS_SIZE,
                    field_manager);
}
