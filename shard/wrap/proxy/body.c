#include "shard/wrap/proxy/body.h"

#include "base/alloc.h"
#include "base/duration.h"
#include "base/json_scan.h"
#include "base/text.h"
#include "base/yaml.h"
#include "base/yaml_writer.h"
#include "shard/wrap/proxy/protobuf.h"

#include <string.h>
#include <strings.h>

static const struct {
    const char *name;
    enum sf_media media;
} media_types[] = {
    {"", SF_MEDIA_JSON},
    {"application/json", SF_MEDIA_JSON},
    {"application/yaml", SF_MEDIA_YAML},
    {"application/vnd.kubernetes.protobuf", SF_MEDIA_PROTOBUF},
    {"application/apply-patch+yaml", SF_MEDIA_APPLY},
    {"application/apply-patch+cbor", SF_MEDIA_UNKNOWN_APPLY},
    {"application/merge-patch+json", SF_MEDIA_MERGE_PATCH},
    {"application/strategic-merge-patch+json", SF_MEDIA_MERGE_PATCH},
    {"application/json-patch+json", SF_MEDIA_JSON_PATCH},
};

enum sf_media sf_media_of(const char *content_type)
{
    const char *name = content_type ? content_type + strspn(content_type, " \t") : "";
    size_t size = strcspn(name, "; \t");
    for (size_t i = 0; i < SF_COUNT_OF(media_types); i++) {
        if (strlen(media_types[i].name) == size && !strncasecmp(name, media_types[i].name, size))
            return media_types[i].media;
    }
    return SF_MEDIA_UNKNOWN;
}

bool sf_media_is_readable(enum sf_media media)
{
    return media != SF_MEDIA_UNKNOWN && media != SF_MEDIA_UNKNOWN_APPLY &&
           media != SF_MEDIA_JSON_PATCH;
}

/* ---- Reading. ---- */

static sf_status read_yaml(struct sf_arena *arena, const struct sf_body *body, sf_value *object,
                           struct sf_error *err)
{
    struct sf_yaml *yaml = NULL;
    if (sf_yaml_parse("body", body->bytes, body->size, &yaml, err) != SF_OK)
        return SF_EINVAL;
    sf_yaml_keep(arena, yaml);
    if (sf_yaml_count(yaml) != 1)
        return sf_fail(err, SF_EINVAL, "it must be one YAML document");
    *object = sf_yaml_document(yaml, 0);
    return SF_OK;
}

static sf_status read_text(struct sf_arena *arena, struct sf_body *body, struct sf_error *err)
{
    sf_value object = {0};
    if (sf_json_parse(body->bytes, body->size, &object, err) != SF_OK) {
        body->was_converted = body->media == SF_MEDIA_YAML || body->media == SF_MEDIA_APPLY;
        if (!body->was_converted || read_yaml(arena, body, &object, err) != SF_OK)
            return SF_EINVAL;
    }
    if (!sf_is_object(object))
        return sf_fail(err, SF_EINVAL, "it is not an object");
    body->bytes = object.json;
    body->size = object.size;
    SF_EACH (member, object) {
        if (!sf_string_is(member.key, "metadata"))
            continue;
        if (body->metadata.json)
            return sf_fail(err, SF_EINVAL, "it has its metadata twice");
        body->metadata = member.value;
    }
    return SF_OK;
}

static sf_status read_protobuf(struct sf_arena *arena, struct sf_body *body, struct sf_error *err)
{
    struct sf_buf json = {0};
    sf_status status = sf_protobuf_read_metadata(body->bytes, body->size, &json, err);
    sf_arena_keep(arena, json.data, free);
    body->metadata = status == SF_OK ? sf_buf_value(&json) : (sf_value){0};
    return status;
}

static bool is_object_or_unset(sf_value value)
{
    return sf_is_object(value) || !sf_is_set(value);
}

sf_status sf_body_read(struct sf_arena *arena, enum sf_media media, const char *bytes, size_t size,
                       struct sf_body *body, struct sf_error *err)
{
    *body = (struct sf_body){media, bytes, size};
    sf_status status =
        media == SF_MEDIA_PROTOBUF ? read_protobuf(arena, body, err) : read_text(arena, body, err);
    if (status != SF_OK)
        return status;
    if (!is_object_or_unset(body->metadata) ||
        !is_object_or_unset(sf_member(body->metadata, "labels")))
        return sf_fail(err, SF_EINVAL, "its metadata and its labels must be objects");
    sf_value repeated = sf_json_repeated_key(body->metadata);
    if (repeated.json)
        return sf_fail(err, SF_EINVAL, "its metadata has the key %.*s twice",
                       (int)sf_min((int64_t)repeated.size, 256), repeated.json);
    return SF_OK;
}

/* ---- Writing. ---- */

static bool has_key(sf_value object, sf_value key)
{
    SF_EACH (member, object) {
        if (sf_json_compare_strings(member.key, key) == 0)
            return true;
    }
    return false;
}

static void add_member(struct sf_buf *out, const sf_cursor *member)
{
    if (out->data[out->size - 1] != '{')
        sf_buf_add_char(out, ',');
    sf_buf_add_value(out, member->key);
    sf_buf_add_char(out, ':');
    sf_buf_add_value(out, member->value);
}

/* Appends the members of `object`, with those of `changes` in place of their namesakes. */
static void add_merged(struct sf_buf *out, sf_value object, sf_value changes)
{
    sf_buf_add_char(out, '{');
    SF_EACH (member, object) {
        if (!has_key(changes, member.key))
            add_member(out, &member);
    }
    SF_EACH (member, changes)
        add_member(out, &member);
    sf_buf_add_char(out, '}');
}

static void write_json(const struct sf_body *body, const char *name, sf_value labels,
                       struct sf_buf *out)
{
    struct sf_buf changes = {0}, metadata = {0};
    sf_buf_add_char(&changes, '{');
    if (name) {
        sf_buf_add_text(&changes, "\"name\":");
        sf_buf_add_json_string(&changes, name, strlen(name));
    }
    if (labels.json) {
        sf_buf_add_text(&changes, name ? ",\"labels\":" : "\"labels\":");
        add_merged(&changes, sf_member(body->metadata, "labels"), labels);
    }
    sf_buf_add_char(&changes, '}');
    sf_buf_add_text(&metadata, "{\"metadata\":");
    add_merged(&metadata, body->metadata, sf_buf_value(&changes));
    sf_buf_add_char(&metadata, '}');
    add_merged(out, (sf_value){body->bytes, body->size}, sf_buf_value(&metadata));
    sf_buf_free(&changes);
    sf_buf_free(&metadata);
}

void sf_body_write(const struct sf_body *body, const char *name, sf_value labels,
                   struct sf_buf *out)
{
    if (body->media == SF_MEDIA_PROTOBUF) {
        sf_protobuf_edit_metadata(body->bytes, body->size, name, labels, out);
    } else if (body->was_converted) {
        struct sf_buf json = {0};
        write_json(body, name, labels, &json);
        sf_buf_add_as_yaml(out, sf_buf_value(&json));
        sf_buf_free(&json);
    } else {
        write_json(body, name, labels, out);
    }
}
