/* Finding one's way in validated JSON, and copying parts of it. */
#include "base/alloc.h"
#include "base/json_scan.h"

#include <assert.h>
#include <string.h>

sf_type sf_type_of(sf_value value)
{
    if (!value.json || !value.size)
        return SF_MISSING;
    switch (*value.json) {
    case '{':
        return SF_OBJECT;
    case '[':
        return SF_ARRAY;
    case '"':
        return SF_STRING;
    case 'n':
        return SF_NULL;
    case 't':
    case 'f':
        return SF_BOOL;
    default:
        return SF_NUMBER;
    }
}

bool sf_is_set(sf_value value)
{
    return sf_type_of(value) > SF_NULL;
}

bool sf_is_string(sf_value value)
{
    return sf_type_of(value) == SF_STRING;
}

bool sf_is_number(sf_value value)
{
    return sf_type_of(value) == SF_NUMBER;
}

bool sf_is_array(sf_value value)
{
    return sf_type_of(value) == SF_ARRAY;
}

bool sf_is_object(sf_value value)
{
    return sf_type_of(value) == SF_OBJECT;
}

static sf_value span(const char *first, const char *end)
{
    return (sf_value){first, (size_t)(end - first)};
}

sf_cursor sf_each(sf_value container)
{
    if (!sf_is_object(container) && !sf_is_array(container))
        return (sf_cursor){0};
    return (sf_cursor){.rest = {container.json + 1, container.size - 1}};
}

bool sf_next(sf_cursor *cursor)
{
    if (!cursor->rest.size)
        return false;
    const char *end = cursor->rest.json + cursor->rest.size;
    const char *at = sf_json_next_token(cursor->rest.json, end);
    if (at >= end - 1) {
        *cursor = (sf_cursor){0};
        return false;
    }
    /* `rest` still ends with the container's closing bracket, which tells its type. */
    if (end[-1] == '}') {
        cursor->key = span(at, sf_json_skip_string(at, end));
        at = sf_json_next_token(at + cursor->key.size, end - 1);
    }
    cursor->value = span(at, sf_json_skip_value(at, end));
    cursor->rest = span(at + cursor->value.size, end);
    return true;
}

size_t sf_count(sf_value container)
{
    size_t count = 0;
    SF_EACH (entry, container)
        count++;
    return count;
}

/* The first byte of an entry of the container at `at`, or NULL. It does not measure the entry,
 * which lets a path go down without scanning what it goes into. */
static const char *find_member(const char *at, const char *end, const char *key, size_t key_size)
{
    for (at = sf_json_next_token(at + 1, end); at < end && *at == '"';) {
        sf_value name = span(at, sf_json_skip_string(at, end));
        at = sf_json_next_token(at + name.size, end - 1);
        if (sf_json_string_equals(name, key, key_size))
            return at;
        at = sf_json_next_token(sf_json_skip_value(at, end), end);
    }
    return NULL;
}

static const char *find_item(const char *at, const char *end, size_t index)
{
    for (at = sf_json_next_token(at + 1, end); at < end && *at != ']'; index--) {
        if (!index)
            return at;
        at = sf_json_next_token(sf_json_skip_value(at, end), end);
    }
    return NULL;
}

static sf_value value_from(const char *at, const char *end)
{
    return at ? span(at, sf_json_skip_value(at, end)) : (sf_value){0};
}

sf_value sf_member(sf_value object, const char *key)
{
    if (!key || !sf_is_object(object))
        return (sf_value){0};
    const char *end = object.json + object.size;
    return value_from(find_member(object.json, end, key, strlen(key)), end);
}

void sf_json_read_segment(const char **path, struct sf_buf *key)
{
    sf_buf_reserve(key, 0);
    sf_buf_truncate(key, 0);
    for (const char *at = *path;; at++) {
        size_t plain = strcspn(at, "/~");
        sf_buf_add(key, at, plain);
        *path = at += plain;
        if (*at != '~')
            return;
        sf_buf_add_char(key, at[1] == '1' ? '/' : '~');
        at += at[1] == '0' || at[1] == '1';
    }
}

size_t sf_json_index(const char *segment, size_t size)
{
    enum {
        MOST_DIGITS = 9
    };
    if (!size || size > MOST_DIGITS || (size > 1 && *segment == '0'))
        return SIZE_MAX;
    size_t index = 0;
    for (size_t i = 0; i < size; i++) {
        if (!sf_json_is_digit(segment[i]))
            return SIZE_MAX;
        index = index * 10 + (size_t)(segment[i] - '0');
    }
    return index;
}

static const char *find_entry(const char *at, const char *end, const char *segment, size_t size)
{
    if (*at == '{')
        return find_member(at, end, segment, size);
    return *at == '[' ? find_item(at, end, sf_json_index(segment, size)) : NULL;
}

/* The first byte of what a JSON Pointer names, or NULL. */
static const char *find_path(sf_value value, const char *path)
{
    if ((*path && *path != '/') || sf_type_of(value) == SF_MISSING)
        return NULL;
    const char *at = value.json;
    const char *end = at + value.size;
    while (at && *path) {
        size_t plain = strcspn(++path, "/~");
        if (path[plain] != '~') {
            at = find_entry(at, end, path, plain);
            path += plain;
        } else {
            struct sf_buf key = {0};
            sf_json_read_segment(&path, &key);
            at = find_entry(at, end, key.data, key.size);
            sf_buf_free(&key);
        }
    }
    return at;
}

sf_value sf_at(sf_value value, const char *path)
{
    if (!*path)
        return value;
    const char *at = find_path(value, path);
    return at ? value_from(at, value.json + value.size) : (sf_value){0};
}

/* As sf_json_string_equals(), without measuring `text` first: most keys differ at once. */
static bool key_is(sf_value key, const char *text)
{
    assert(key.json);
    bool may_match = key.json[1] == *text || key.json[1] == '\\' || !*text;
    return may_match && sf_json_string_equals(key, text, strlen(text));
}

void sf_json_pick_at(sf_value value, const char *path, size_t count, const char *const *keys,
                     sf_value *values)
{
    for (size_t i = 0; i < count; i++)
        values[i] = (sf_value){0};
    const char *at = find_path(value, path);
    if (!at || *at != '{')
        return;
    const char *end = value.json + value.size;
    at = sf_json_next_token(at + 1, end);
    for (size_t wanted = count; wanted && at < end && *at == '"';) {
        sf_value key = span(at, sf_json_skip_string(at, end));
        sf_value member = value_from(sf_json_next_token(at + key.size, end - 1), end);
        for (size_t i = 0; i < count; i++) {
            if (!values[i].json && key_is(key, keys[i])) {
                values[i] = member;
                wanted--;
            }
        }
        at = sf_json_next_token(member.json + member.size, end);
    }
}

void sf_json_pick(sf_value object, size_t count, const char *const *keys, sf_value *values)
{
    sf_json_pick_at(object, "", count, keys, values);
}

char *sf_json_string(struct sf_arena *arena, sf_value value)
{
    return sf_arena_keep(arena, sf_to_string(value, NULL), free);
}

sf_value sf_json_clone(sf_value value)
{
    return value.json ? (sf_value){sf_strndup(value.json, value.size), value.size} : value;
}

void sf_json_free(sf_value *clone)
{
    free((void *)clone->json);
    *clone = (sf_value){0};
}

void sf_buf_add_value(struct sf_buf *buf, sf_value value)
{
    if (sf_type_of(value) == SF_MISSING)
        value = SF_JSON("null");
    sf_buf_add(buf, value.json, value.size);
}

void sf_buf_add_compact(struct sf_buf *buf, sf_value value)
{
    if (!sf_is_object(value) && !sf_is_array(value)) {
        sf_buf_add_value(buf, value);
        return;
    }
    const char *end = value.json + value.size;
    for (const char *at = value.json; at < end;) {
        const char *run = at;
        while (at < end && !sf_json_is_space(*at))
            at = *at == '"' ? sf_json_skip_string(at, end) : at + 1;
        sf_buf_add(buf, run, (size_t)(at - run));
        while (at < end && sf_json_is_space(*at))
            at++;
    }
}

sf_value sf_buf_value(const struct sf_buf *buf)
{
    sf_value value = {buf->data, buf->size};
    while (value.size && sf_json_is_space(*value.json))
        value = (sf_value){value.json + 1, value.size - 1};
    while (value.size && sf_json_is_space(value.json[value.size - 1]))
        value.size--;
    return value.size ? value : (sf_value){0};
}
