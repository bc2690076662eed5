/* libyaml's events are written straight out as JSON, every document into one buffer, with a mark
 * wherever the line changes. An alias is a copy of its anchor's JSON. All copies are paid for from
 * one allowance, so a small file cannot become a large document. */
#include "base/yaml.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/yaml_error.h"
#include "base/yaml_scalar.h"

#include <string.h>
#include <yaml.h>

struct mark {
    size_t offset;
    size_t line;
};

struct extent {
    size_t start;
    size_t end;
};

struct sf_yaml {
    char *name;
    struct sf_buf json;
    struct mark *marks;
    size_t mark_count;
    struct extent *documents;
    size_t count;
};

/* An anchor and its JSON, or a key of a mapping and nothing. */
struct entry {
    UT_hash_handle hh;
    sf_value json;
    char name[];
};

struct converter {
    struct sf_yaml *yaml;
    struct sf_buf *out;
    sf_value source;
    yaml_parser_t parser;
    yaml_event_t event;
    struct entry *anchors;
    size_t copied;
    int depth;
    struct sf_error *err;
};

static struct entry *find_entry(struct entry *table, const char *name, size_t size)
{
    struct entry *entry;
    HASH_FIND(hh, table, name, size, entry);
    return entry;
}

static struct entry *add_entry(struct entry **table, const char *name, size_t size)
{
    struct entry *entry = sf_calloc(1, sizeof *entry + size);
    memcpy(entry->name, name, size);
    HASH_ADD_KEYPTR(hh, *table, entry->name, size, entry);
    return entry;
}

static void free_entry(struct entry *entry)
{
    sf_json_free(&entry->json);
    free(entry);
}

static size_t current_line(const struct converter *converter)
{
    return converter->event.start_mark.line + 1;
}

static sf_status locate(const struct sf_yaml *yaml, size_t line, struct sf_error *err)
{
    return sf_wrap(err, "%s:%zu", yaml->name, line);
}

static sf_status refuse(struct converter *converter, sf_status code, const char *message)
{
    sf_fail(converter->err, code, "%s", message);
    return locate(converter->yaml, current_line(converter), converter->err);
}

/* Says that what is written next comes from `line`. */
static void mark(struct sf_yaml *yaml, size_t line)
{
    if (!yaml->mark_count || yaml->marks[yaml->mark_count - 1].line != line)
        SF_PUSH(yaml->marks, yaml->mark_count, (struct mark){yaml->json.size, line});
}

static void erase_from(struct sf_yaml *yaml, size_t offset)
{
    sf_buf_truncate(&yaml->json, offset);
    while (yaml->mark_count && yaml->marks[yaml->mark_count - 1].offset >= offset)
        yaml->mark_count--;
}

static sf_value written_since(const struct converter *converter, size_t start)
{
    return (sf_value){converter->out->data + start, converter->out->size - start};
}

static sf_status advance(struct converter *converter)
{
    yaml_event_delete(&converter->event);
    if (yaml_parser_parse(&converter->parser, &converter->event))
        return SF_OK;
    size_t line = sf_yaml_explain(&converter->parser, converter->source.json,
                                  converter->source.size, converter->err);
    return locate(converter->yaml, line, converter->err);
}

static sf_status pay_for_copy(struct converter *converter, size_t size)
{
    converter->copied += size;
    if (converter->copied <= SF_YAML_MAX_COPIED)
        return SF_OK;
    sf_fail(converter->err, SF_ETOOLARGE, "anchors and aliases expand to more than %d MiB",
            SF_YAML_MAX_COPIED >> 20);
    return locate(converter->yaml, current_line(converter), converter->err);
}

static sf_status convert_alias(struct converter *converter)
{
    const char *name = (const char *)converter->event.data.alias.anchor;
    const struct entry *anchor = find_entry(converter->anchors, name, strlen(name));
    if (!anchor) {
        sf_fail(converter->err, SF_EINVAL, "*%s refers to no anchor that ends before it", name);
        return locate(converter->yaml, current_line(converter), converter->err);
    }
    sf_status status = pay_for_copy(converter, anchor->json.size);
    if (status == SF_OK)
        sf_buf_add_value(converter->out, anchor->json);
    return status;
}

static sf_status convert_scalar(struct converter *converter)
{
    const yaml_event_t *event = &converter->event;
    const char *text = (const char *)event->data.scalar.value;
    const char *tag = (const char *)event->data.scalar.tag;
    size_t size = event->data.scalar.length;
    bool typed = tag ? sf_same(tag, YAML_INT_TAG) || sf_same(tag, YAML_FLOAT_TAG) ||
                           sf_same(tag, YAML_BOOL_TAG) || sf_same(tag, YAML_NULL_TAG)
                     : event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (sf_same(tag, "tag:yaml.org,2002:binary"))
        return refuse(converter, SF_EINVAL, "!!binary is not supported; write a plain string");
    if (!typed)
        sf_buf_add_json_string(converter->out, text, size);
    else if (!sf_yaml_add_plain_scalar(converter->out, text))
        return refuse(converter, SF_EINVAL, "a number must be finite; put text in quotes");
    return SF_OK;
}

static sf_status convert_node(struct converter *converter);

/* Puts a comma unless the container is still empty. */
static void separate(struct sf_buf *out)
{
    if (!strchr("[{", out->data[out->size - 1]))
        sf_buf_add_char(out, ',');
}

static sf_status convert_sequence(struct converter *converter)
{
    sf_buf_add_char(converter->out, '[');
    sf_status status = advance(converter);
    while (status == SF_OK && converter->event.type != YAML_SEQUENCE_END_EVENT) {
        separate(converter->out);
        status = convert_node(converter);
    }
    sf_buf_add_char(converter->out, ']');
    return status;
}

struct mapping {
    struct entry *keys;
    struct sf_buf merged; /* the values of its merge keys, as an array that is not yet closed */
    size_t merge_line;
};

static bool at_merge_key(const yaml_event_t *event)
{
    return event->type == YAML_SCALAR_EVENT && event->data.scalar.plain_implicit &&
           sf_same((const char *)event->data.scalar.value, "<<");
}

static bool add_merge_source(struct mapping *mapping, sf_value source)
{
    sf_buf_add_char(&mapping->merged, mapping->merged.size ? ',' : '[');
    sf_buf_add_value(&mapping->merged, source);
    return sf_is_object(source);
}

/* Sets the merge key's value aside until the mapping's own keys, which beat it, are known. */
static sf_status convert_merge(struct converter *converter, struct mapping *mapping)
{
    size_t start = converter->out->size;
    mapping->merge_line = current_line(converter);
    sf_status status = advance(converter);
    if (status == SF_OK)
        status = convert_node(converter);
    if (status != SF_OK)
        return status;
    sf_value value = written_since(converter, start);
    bool valid = sf_is_array(value) || add_merge_source(mapping, value);
    SF_EACH (item, sf_is_array(value) ? value : (sf_value){0})
        valid = add_merge_source(mapping, item.value) && valid;
    erase_from(converter->yaml, start);
    if (valid)
        return pay_for_copy(converter, value.size);
    sf_fail(converter->err, SF_EINVAL, "<< takes a mapping or a list of mappings");
    return locate(converter->yaml, mapping->merge_line, converter->err);
}

static void add_merged_members(struct converter *converter, struct mapping *mapping)
{
    sf_buf_add_char(&mapping->merged, ']');
    mark(converter->yaml, mapping->merge_line);
    SF_EACH (source, sf_buf_value(&mapping->merged)) {
        SF_EACH (member, source.value) {
            if (find_entry(mapping->keys, member.key.json, member.key.size))
                continue;
            add_entry(&mapping->keys, member.key.json, member.key.size);
            separate(converter->out);
            sf_buf_add_value(converter->out, member.key);
            sf_buf_add_char(converter->out, ':');
            sf_buf_add_value(converter->out, member.value);
        }
    }
}

static sf_status fail_repeated(sf_value key, struct sf_error *err)
{
    return sf_fail(err, SF_EINVAL, "the key %.*s appears twice; keep one", (int)key.size, key.json);
}

static sf_status convert_member(struct converter *converter, struct mapping *mapping)
{
    separate(converter->out);
    size_t start = converter->out->size;
    size_t line = current_line(converter);
    sf_status status = convert_node(converter);
    if (status != SF_OK)
        return status;
    sf_value key = written_since(converter, start);
    if (sf_is_object(key) || sf_is_array(key)) {
        sf_fail(converter->err, SF_EINVAL, "a key must be text; is this an unrendered template?");
        return locate(converter->yaml, line, converter->err);
    }
    if (!sf_is_string(key)) {
        key = sf_json_clone(key);
        sf_buf_truncate(converter->out, start);
        sf_buf_printf(converter->out, "\"%s\"", key.json);
        sf_json_free(&key);
        key = written_since(converter, start);
    }
    if (find_entry(mapping->keys, key.json, key.size)) {
        fail_repeated(key, converter->err);
        return locate(converter->yaml, line, converter->err);
    }
    add_entry(&mapping->keys, key.json, key.size);
    sf_buf_add_char(converter->out, ':');
    return convert_node(converter);
}

static sf_status convert_mapping(struct converter *converter)
{
    struct mapping mapping = {0};
    sf_buf_add_char(converter->out, '{');
    sf_status status = advance(converter);
    while (status == SF_OK && converter->event.type != YAML_MAPPING_END_EVENT) {
        status = at_merge_key(&converter->event) ? convert_merge(converter, &mapping)
                                                 : convert_member(converter, &mapping);
    }
    if (status == SF_OK && mapping.merged.size)
        add_merged_members(converter, &mapping);
    sf_buf_add_char(converter->out, '}');
    SF_HASH_FREE_ALL(mapping.keys, free_entry);
    sf_buf_free(&mapping.merged);
    return status;
}

static const char *anchor_of(const yaml_event_t *event)
{
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return (const char *)event->data.scalar.anchor;
    case YAML_SEQUENCE_START_EVENT:
        return (const char *)event->data.sequence_start.anchor;
    case YAML_MAPPING_START_EVENT:
        return (const char *)event->data.mapping_start.anchor;
    default:
        return NULL;
    }
}

static sf_status remember(struct converter *converter, const char *name, sf_value json)
{
    struct entry *anchor = find_entry(converter->anchors, name, strlen(name));
    if (!anchor)
        anchor = add_entry(&converter->anchors, name, strlen(name));
    sf_json_free(&anchor->json);
    anchor->json = sf_json_clone(json);
    return pay_for_copy(converter, json.size);
}

static sf_status convert_contents(struct converter *converter)
{
    if (converter->event.type == YAML_ALIAS_EVENT)
        return convert_alias(converter);
    if (converter->event.type == YAML_SCALAR_EVENT)
        return convert_scalar(converter);
    if (converter->depth == SF_YAML_MAX_DEPTH) {
        sf_fail(converter->err, SF_ETOOLARGE, "nested more than %d deep", SF_YAML_MAX_DEPTH);
        return locate(converter->yaml, current_line(converter), converter->err);
    }
    converter->depth++;
    bool is_mapping = converter->event.type == YAML_MAPPING_START_EVENT;
    sf_status status = is_mapping ? convert_mapping(converter) : convert_sequence(converter);
    converter->depth--;
    return status;
}

/* Converts the node that starts with the current event, and moves past it. */
static sf_status convert_node(struct converter *converter)
{
    char *anchor = sf_strdup(anchor_of(&converter->event));
    size_t start = converter->out->size;
    mark(converter->yaml, current_line(converter));
    sf_status status = convert_contents(converter);
    if (status == SF_OK && anchor)
        status = remember(converter, anchor, written_since(converter, start));
    free(anchor);
    return status == SF_OK ? advance(converter) : status;
}

static sf_status convert_document(struct converter *converter)
{
    struct sf_yaml *yaml = converter->yaml;
    size_t start = yaml->json.size;
    sf_status status = convert_node(converter);
    if (status != SF_OK)
        return status;
    /* Aliases inside one another can nest deeper than the text does. */
    sf_value document = written_since(converter, start);
    if (sf_json_parse(document.json, document.size, &document, converter->err) != SF_OK)
        return locate(yaml, current_line(converter), converter->err);
    if (sf_is_set(document))
        SF_PUSH(yaml->documents, yaml->count, (struct extent){start, yaml->json.size});
    return SF_OK;
}

static sf_status convert_yaml(struct sf_yaml *yaml, sf_value source, struct sf_error *err)
{
    struct converter converter = {.yaml = yaml, .out = &yaml->json, .source = source, .err = err};
    if (!yaml_parser_initialize(&converter.parser))
        return sf_fail(err, SF_ESYSTEM, "%s: out of memory", yaml->name);
    yaml_parser_set_input_string(&converter.parser, (const unsigned char *)source.json,
                                 source.size);
    sf_status status = SF_OK;
    while (status == SF_OK && converter.event.type != YAML_STREAM_END_EVENT) {
        bool starts = converter.event.type == YAML_DOCUMENT_START_EVENT;
        status = advance(&converter);
        if (status == SF_OK && starts)
            status = convert_document(&converter);
    }
    SF_HASH_FREE_ALL(converter.anchors, free_entry);
    yaml_event_delete(&converter.event);
    yaml_parser_delete(&converter.parser);
    return status;
}

/* JSON is taken as it is: libyaml refuses some of it, such as escaped surrogate pairs. */
static sf_status adopt_json(struct sf_yaml *yaml, sf_value source, sf_value json,
                            struct sf_error *err)
{
    const char *end = source.json + source.size;
    size_t line = 1;
    for (const char *at = source.json; at < end; line++) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        const char *next = newline ? newline + 1 : end;
        if (next - at > 1 || !newline)
            mark(yaml, line);
        sf_buf_add(&yaml->json, at, (size_t)(next - at));
        at = next;
    }
    size_t start = (size_t)(json.json - source.json);
    SF_PUSH(yaml->documents, yaml->count, (struct extent){start, start + json.size});
    sf_value repeated = sf_json_repeated_key(sf_yaml_document(yaml, 0));
    if (!repeated.json)
        return SF_OK;
    fail_repeated(repeated, err);
    return sf_yaml_fail(yaml, repeated, err, "%s", err->message);
}

sf_status sf_yaml_parse(const char *name, const char *text, size_t size, struct sf_yaml **yaml,
                        struct sf_error *err)
{
    static const char bom[] = "\xef\xbb\xbf";
    struct sf_error unwanted;
    err = err ? err : &unwanted;
    *yaml = NULL;
    if (size > SF_YAML_MAX_SIZE)
        return sf_fail(err, SF_ETOOLARGE, "%s is over the limit of %d bytes", name,
                       SF_YAML_MAX_SIZE);
    sf_value source = {size ? text : "", size};
    if (size >= strlen(bom) && memcmp(text, bom, strlen(bom)) == 0)
        source = (sf_value){text + strlen(bom), size - strlen(bom)};

    struct sf_yaml *parsed = SF_NEW(struct sf_yaml);
    parsed->name = sf_strdup(name);
    sf_value json = sf_parse(source.json, source.size);
    sf_status status =
        sf_is_set(json) ? adopt_json(parsed, source, json, err) : convert_yaml(parsed, source, err);
    if (status == SF_OK)
        *yaml = parsed;
    else
        sf_yaml_free(parsed);
    return status;
}

sf_status sf_yaml_load(const char *path, struct sf_yaml **yaml, struct sf_error *err)
{
    struct sf_buf text = {0};
    *yaml = NULL;
    sf_status status = sf_file_read(path, SF_YAML_MAX_SIZE, &text, err);
    if (status == SF_OK)
        status = sf_yaml_parse(path, text.data, text.size, yaml, err);
    sf_buf_free(&text);
    return status;
}

void sf_yaml_free(struct sf_yaml *yaml)
{
    if (!yaml)
        return;
    sf_buf_free(&yaml->json);
    free(yaml->marks);
    free(yaml->documents);
    free(yaml->name);
    free(yaml);
}

static void release_yaml(void *yaml)
{
    sf_yaml_free(yaml);
}

struct sf_yaml *sf_yaml_keep(struct sf_arena *arena, struct sf_yaml *yaml)
{
    return sf_arena_keep(arena, yaml, release_yaml);
}

size_t sf_yaml_count(const struct sf_yaml *yaml)
{
    return yaml->count;
}

sf_value sf_yaml_document(const struct sf_yaml *yaml, size_t index)
{
    if (index >= yaml->count)
        return (sf_value){0};
    struct extent extent = yaml->documents[index];
    return (sf_value){yaml->json.data + extent.start, extent.end - extent.start};
}

size_t sf_yaml_line(const struct sf_yaml *yaml, sf_value where)
{
    size_t offset = (uintptr_t)where.json - (uintptr_t)yaml->json.data;
    size_t line = 1;
    for (size_t i = 0; i < yaml->mark_count && yaml->marks[i].offset <= offset; i++)
        line = yaml->marks[i].line;
    return offset < yaml->json.size ? line : 1;
}

sf_status sf_yaml_fail(const struct sf_yaml *yaml, sf_value where, struct sf_error *err,
                       const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = sf_vformat(format, args);
    va_end(args);
    sf_fail(err, SF_EINVAL, "%s:%zu: %s", yaml->name, sf_yaml_line(yaml, where), message);
    free(message);
    return SF_EINVAL;
}
