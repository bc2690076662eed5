/* After the magic comes a runtime.Unknown, whose field 2 is the object, whose field 1 is the
 * ObjectMeta. An edit rewrites that, and the lengths of the two fields around it. */
#include "shard/wrap/proxy/protobuf.h"

#include "base/alloc.h"
#include "base/json_scan.h"
#include "base/text.h"

#include <string.h>

static const char magic[] = {'k', '8', 's', '\0'};

enum {
    VARINT = 0,
    FIXED_64 = 1,
    DELIMITED = 2,
    FIXED_32 = 5,
    MAX_VARINT_SIZE = 10,
    MAX_FIELD_NUMBER = (1 << 29) - 1,

    UNKNOWN_OBJECT = 2,
    UNKNOWN_CONTENT_ENCODING = 3,
    UNKNOWN_CONTENT_TYPE = 4,
    OBJECT_METADATA = 1,
    METADATA_NAME = 1,
    METADATA_LABEL = 11,
    METADATA_OWNER = 13,
    LABEL_KEY = 1,
    LABEL_VALUE = 2,
    OWNER_KIND = 1,
    OWNER_NAME = 3,
    OWNER_API_VERSION = 5,
    OWNER_CONTROLLER = 6,
};

struct span {
    const char *at;
    size_t size;
};

struct field {
    uint64_t number; /* 0 for one that is not there */
    unsigned type;
    struct span whole;
    struct span payload; /* of a delimited field */
    uint64_t varint;
};

/* ---- The wire format. ---- */

static bool take(struct span *rest, uint64_t size, struct span *taken)
{
    if (size > rest->size)
        return false;
    *taken = (struct span){rest->at, size};
    *rest = (struct span){rest->at + size, rest->size - size};
    return true;
}

static bool take_varint(struct span *rest, uint64_t *value)
{
    *value = 0;
    struct span byte;
    for (unsigned i = 0; i < MAX_VARINT_SIZE && take(rest, 1, &byte); i++) {
        *value |= (uint64_t)(*byte.at & 0x7f) << (7 * i);
        if (!(*byte.at & 0x80))
            return true;
    }
    return false;
}

static bool take_value(struct span *rest, struct field *field)
{
    struct span skipped;
    switch (field->type) {
    case VARINT:
        return take_varint(rest, &field->varint);
    case FIXED_64:
        return take(rest, 8, &skipped);
    case FIXED_32:
        return take(rest, 4, &skipped);
    case DELIMITED: {
        uint64_t size = 0;
        return take_varint(rest, &size) && take(rest, size, &field->payload);
    }
    default:
        return false; /* groups, which Kubernetes never sends */
    }
}

/* False at the end, and at a malformed field, which is then left in `rest`. */
static bool next_field(struct span *rest, struct field *field)
{
    struct span after = *rest;
    uint64_t tag = 0;
    if (!take_varint(&after, &tag) || tag >> 3 == 0 || tag >> 3 > MAX_FIELD_NUMBER)
        return false;
    *field = (struct field){.number = tag >> 3, .type = tag & 7, .payload = {rest->at, 0}};
    return take_value(&after, field) && take(rest, rest->size - after.size, &field->whole);
}

static bool is_message(struct span rest)
{
    for (struct field field; next_field(&rest, &field);)
        continue;
    return rest.size == 0;
}

/* The last such field, as the server reads it. One that is not there is empty, at the start. */
static struct field find(struct span message, uint64_t number)
{
    struct field found = {.type = DELIMITED, .whole = {message.at}, .payload = {message.at}};
    for (struct field field; next_field(&message, &field);) {
        if (field.number == number)
            found = field;
    }
    return found;
}

/* The server merges some repeated fields and replaces others, so we accept neither. */
static bool has_one_message_at_most(struct span message, uint64_t number)
{
    size_t count = 0;
    for (struct field field; next_field(&message, &field);) {
        if (field.number == number &&
            (++count > 1 || field.type != DELIMITED || !is_message(field.payload)))
            return false;
    }
    return message.size == 0;
}

static void add_varint(struct sf_buf *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        sf_buf_add_char(out, (char)(value | 0x80));
    sf_buf_add_char(out, (char)value);
}

static void add_delimited(struct sf_buf *out, uint64_t number, const char *bytes, size_t size)
{
    add_varint(out, number << 3 | DELIMITED);
    add_varint(out, size);
    sf_buf_add(out, bytes, size);
}

/* Appends the message, with `payload` as field `number` in place of `old`. Frees the payload. */
static void add_replacing(struct sf_buf *out, struct span message, const struct field *old,
                          uint64_t number, struct sf_buf *payload)
{
    size_t before = (size_t)(old->whole.at - message.at);
    sf_buf_add(out, message.at, before);
    add_delimited(out, number, sf_buf_text(payload), payload->size);
    sf_buf_add(out, old->whole.at + old->whole.size, message.size - before - old->whole.size);
    sf_buf_free(payload);
}

/* ---- Reading. ---- */

static void add_string(struct sf_buf *json, const char *before, struct span message,
                       uint64_t number)
{
    struct span text = find(message, number).payload;
    sf_buf_add_text(json, before);
    sf_buf_add_json_string(json, text.at, text.size);
}

static void add_label(struct sf_buf *json, struct span label)
{
    add_string(json, "", label, LABEL_KEY);
    add_string(json, ":", label, LABEL_VALUE);
}

static void add_owner(struct sf_buf *json, struct span owner)
{
    add_string(json, "{\"apiVersion\":", owner, OWNER_API_VERSION);
    add_string(json, ",\"kind\":", owner, OWNER_KIND);
    add_string(json, ",\"name\":", owner, OWNER_NAME);
    sf_buf_printf(json, ",\"controller\":%s}",
                  find(owner, OWNER_CONTROLLER).varint ? "true" : "false");
}

static bool add_each(struct sf_buf *json, struct span metadata, uint64_t number,
                     void (*add)(struct sf_buf *json, struct span entry))
{
    const char *separator = "";
    for (struct field field; next_field(&metadata, &field);) {
        if (field.number != number)
            continue;
        if (field.type != DELIMITED || !is_message(field.payload))
            return false;
        sf_buf_add_text(json, separator);
        add(json, field.payload);
        separator = ",";
    }
    return true;
}

static bool is_text(struct span span, const char *text)
{
    return span.size == strlen(text) && memcmp(span.at, text, span.size) == 0;
}

sf_status sf_protobuf_read_metadata(const char *bytes, size_t size, struct sf_buf *json,
                                    struct sf_error *err)
{
    if (size < sizeof magic || memcmp(bytes, magic, sizeof magic) != 0)
        return sf_fail(err, SF_EINVAL, "it does not start as Kubernetes' protobuf does");
    struct span unknown = {bytes + sizeof magic, size - sizeof magic};
    struct span object = find(unknown, UNKNOWN_OBJECT).payload;
    struct span type = find(unknown, UNKNOWN_CONTENT_TYPE).payload;
    if (find(unknown, UNKNOWN_CONTENT_ENCODING).payload.size ||
        (type.size && !is_text(type, "application/vnd.kubernetes.protobuf")))
        return sf_fail(err, SF_EINVAL, "its protobuf envelope holds another encoding");
    if (!has_one_message_at_most(unknown, UNKNOWN_OBJECT) ||
        !has_one_message_at_most(object, OBJECT_METADATA))
        return sf_fail(err, SF_EINVAL,
                       "its protobuf is malformed or cut short, or has its metadata twice");

    struct span metadata = find(object, OBJECT_METADATA).payload;
    add_string(json, "{\"name\":", metadata, METADATA_NAME);
    sf_buf_add_text(json, ",\"labels\":{");
    bool is_sound = add_each(json, metadata, METADATA_LABEL, add_label);
    sf_buf_add_text(json, "},\"ownerReferences\":[");
    is_sound = is_sound && add_each(json, metadata, METADATA_OWNER, add_owner);
    sf_buf_add_text(json, "]}");
    return is_sound ? SF_OK : sf_fail(err, SF_EINVAL, "a label or an owner in it is malformed");
}

/* ---- Writing. ---- */

static bool is_replaced(const struct field *field, const char *name, sf_value labels)
{
    if (field->number != METADATA_LABEL)
        return name && field->number == METADATA_NAME;
    struct span key = find(field->payload, LABEL_KEY).payload;
    SF_EACH (label, labels) {
        if (sf_json_string_equals(label.key, key.at, key.size))
            return true;
    }
    return false;
}

static void add_decoded(struct sf_buf *out, uint64_t number, sf_value string)
{
    size_t size = 0;
    char *text = sf_to_string(string, &size);
    add_delimited(out, number, text, size);
    free(text);
}

static void add_edited(struct sf_buf *out, struct span metadata, const char *name, sf_value labels)
{
    if (name)
        add_delimited(out, METADATA_NAME, name, strlen(name));
    for (struct field field; next_field(&metadata, &field);) {
        if (!is_replaced(&field, name, labels))
            sf_buf_add(out, field.whole.at, field.whole.size);
    }
    SF_EACH (label, labels) {
        struct sf_buf entry = {0};
        add_decoded(&entry, LABEL_KEY, label.key);
        add_decoded(&entry, LABEL_VALUE, label.value);
        add_delimited(out, METADATA_LABEL, entry.data, entry.size);
        sf_buf_free(&entry);
    }
}

void sf_protobuf_edit_metadata(const char *bytes, size_t size, const char *name, sf_value labels,
                               struct sf_buf *out)
{
    struct span unknown = {bytes + sizeof magic, size - sizeof magic};
    struct field object = find(unknown, UNKNOWN_OBJECT);
    struct field metadata = find(object.payload, OBJECT_METADATA);
    struct sf_buf new_metadata = {0}, new_object = {0};
    add_edited(&new_metadata, metadata.payload, name, labels);
    add_replacing(&new_object, object.payload, &metadata, OBJECT_METADATA, &new_metadata);
    sf_buf_add(out, magic, sizeof magic);
    add_replacing(out, unknown, &object, UNKNOWN_OBJECT, &new_object);
}
