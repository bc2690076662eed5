#include "cli/config_reader.h"

#include "base/alloc.h"
#include "base/duration.h"
#include "base/text.h"

#include <string.h>
#include <strings.h>

enum {
    ROOM_FOR_WORDS = 64
};

void sf_field_fail(struct sf_field field, const char *format, ...)
{
    struct sf_config_reader *reader = field.reader;
    if (reader->failed)
        return;
    va_list args;
    va_start(args, format);
    char *message = sf_vformat(format, args);
    va_end(args);
    sf_yaml_fail(reader->yaml, field.where, reader->err, "%s%s%s", field.path,
                 *field.path ? ": " : "", message);
    reader->failed = true;
    reader->blamed = field.where.json;
    free(message);
}

void sf_field_unsupported(struct sf_field field, const char *format, ...)
{
    struct sf_config_reader *reader = field.reader;
    va_list args;
    va_start(args, format);
    char *message = sf_vformat(format, args);
    va_end(args);
    sf_field_fail(field, "%s", message);
    free(message);
    if (field.where.json == reader->blamed)
        return;
    char *place = sf_format("%s (line %zu)", field.path, sf_yaml_line(reader->yaml, field.where));
    size_t used = strlen(reader->err->message) + reader->unsupported.size + strlen(place);
    if (used + ROOM_FOR_WORDS > sizeof reader->err->message)
        reader->unlisted++;
    else if (!strstr(sf_buf_text(&reader->unsupported), place))
        sf_buf_printf(&reader->unsupported, "%s%s", reader->unsupported.size ? ", " : "", place);
    free(place);
}

sf_status sf_config_reader_finish(struct sf_config_reader *reader)
{
    struct sf_buf *rest = &reader->unsupported;
    if (reader->unlisted)
        sf_buf_printf(rest, "%s%zu more", rest->size ? " and " : "", reader->unlisted);
    if (rest->size)
        sf_fail(reader->err, SF_EINVAL, "%s; also not supported: %s", reader->err->message,
                rest->data);
    sf_buf_free(rest);
    return reader->failed ? SF_EINVAL : SF_OK;
}

struct sf_field sf_field_at(struct sf_field mapping, const char *key)
{
    struct sf_field field = {.reader = mapping.reader, .where = mapping.where};
    field.path = sf_arena_format(mapping.reader->arena, "%s%s%s", mapping.path,
                                 *mapping.path ? "." : "", key);
    SF_EACH (member, mapping.value) {
        if (sf_string_is(member.key, key)) {
            field.value = member.value;
            field.where = member.key;
            break;
        }
    }
    return field;
}

struct sf_field sf_field_need(struct sf_field mapping, const char *key)
{
    struct sf_field field = sf_field_at(mapping, key);
    if (!sf_is_set(field.value))
        sf_field_fail(field, "is required");
    return field;
}

static void refuse_key(struct sf_field mapping, sf_value key, const char *const *known)
{
    struct sf_buf choices = {0};
    for (; *known; known++)
        sf_buf_printf(&choices, "%s%s", choices.size ? ", " : "", *known);
    char *name = sf_to_string(key, NULL);
    struct sf_field field = sf_field_at(mapping, name);
    field.where = key;
    sf_field_unsupported(field, "is not supported; the keys here are %s", sf_buf_text(&choices));
    free(name);
    sf_buf_free(&choices);
}

void sf_field_keys(struct sf_field mapping, const char *const *known)
{
    if (sf_is_set(mapping.value) && !sf_is_object(mapping.value))
        sf_field_fail(mapping, "must be a mapping, with keys such as %s", known[0]);
    size_t refused = 0;
    SF_EACH (member, sf_is_object(mapping.value) ? mapping.value : (sf_value){0}) {
        const char *const *name = known;
        while (*name && !sf_string_is(member.key, *name))
            name++;
        if (!*name && refused++ < SF_CONFIG_MAX_ENTRIES)
            refuse_key(mapping, member.key, known);
    }
}

struct sf_fields sf_field_list(struct sf_field list)
{
    struct sf_config_reader *reader = list.reader;
    size_t count = sf_count(list.value);
    if (sf_is_set(list.value) && !sf_is_array(list.value))
        sf_field_fail(list, "must be a list");
    if (count > SF_CONFIG_MAX_ENTRIES)
        sf_field_fail(list, "has %zu entries; the limit is %d", count, SF_CONFIG_MAX_ENTRIES);
    struct sf_fields fields = {0};
    if (!sf_is_array(list.value) || count > SF_CONFIG_MAX_ENTRIES)
        return fields;
    fields.items = sf_arena_alloc(reader->arena, count, sizeof *fields.items);
    SF_EACH (item, list.value) {
        const char *path = sf_arena_format(reader->arena, "%s[%zu]", list.path, fields.count);
        struct sf_field field = {reader, path, item.value, item.value};
        if (!sf_is_set(item.value))
            sf_field_fail(field, "is empty");
        fields.items[fields.count++] = field;
    }
    return fields;
}

const char *sf_field_text(struct sf_field field)
{
    size_t size;
    char *text = sf_arena_keep(field.reader->arena, sf_to_string(field.value, &size), free);
    if (sf_is_object(field.value) || sf_is_array(field.value))
        sf_field_fail(field, "must be text");
    else if (!text && sf_is_set(field.value))
        sf_field_fail(field, "must be text, but YAML reads it as %.*s; put it in quotes",
                      (int)field.value.size, field.value.json);
    else if (text && strlen(text) != size)
        sf_field_fail(field, "must not hold a NUL");
    return text ? text : "";
}

/* The text of a scalar, whether or not it was quoted. */
static const char *spelling(struct sf_field field)
{
    if (sf_is_string(field.value))
        return sf_field_text(field);
    return sf_arena_format(field.reader->arena, "%.*s", (int)sf_min((int64_t)field.value.size, 64),
                           field.value.json);
}

bool sf_field_bool(struct sf_field field)
{
    const char *text = sf_is_set(field.value) ? spelling(field) : "false";
    if (strcasecmp(text, "true") != 0 && strcasecmp(text, "false") != 0)
        sf_field_fail(field, "must be true or false, not %s", text);
    return strcasecmp(text, "true") == 0;
}

int64_t sf_field_int(struct sf_field field, int64_t most)
{
    const char *text = sf_is_set(field.value) ? spelling(field) : "0";
    int64_t number = sf_to_int(sf_parse(text, strlen(text)), -1);
    if (number >= 0 && number <= most)
        return number;
    sf_field_fail(field, "must be a whole number from 0 to %lld, not %s", (long long)most, text);
    return 0;
}

int64_t sf_field_duration_ms(struct sf_field field)
{
    int64_t duration_ms = 0;
    struct sf_error err;
    if (sf_is_set(field.value) && sf_duration_parse(spelling(field), &duration_ms, &err) != SF_OK)
        sf_field_fail(field, "%s", err.message);
    return duration_ms;
}

const char *sf_field_path(struct sf_field field)
{
    const char *path = sf_field_text(field);
    if (*path == '/')
        return path;
    return sf_arena_format(field.reader->arena, "%s/%s", field.reader->directory,
                           sf_has_prefix(path, "./") ? path + 2 : path);
}
