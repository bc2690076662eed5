#include "shard/wrap/proxy/patch.h"

#include "base/text.h"

#include <string.h>

#define LABELS "/metadata/labels"
#define OWNERS "/metadata/ownerReferences"

static const char *path_of_label(struct sf_arena *arena, const char *key)
{
    const char *slash = strchr(key, '/'); /* a label's key has at most one, and no "~" */
    return slash ? sf_arena_format(arena, LABELS "/%.*s~1%s", (int)(slash - key), key, slash + 1)
                 : sf_arena_format(arena, LABELS "/%s", key);
}

/* ---- Reading. ---- */

static enum sf_label_change change_by_merging(const struct sf_selector *selector, sf_value labels)
{
    if (labels.json && !sf_is_set(labels))
        return SF_LABELS_REMOVED;
    if (sf_member(labels, "$patch").json)
        return SF_LABELS_REPLACED;
    for (size_t i = 0; sf_selector_key(selector, i); i++) {
        if (sf_member(labels, sf_selector_key(selector, i)).json)
            return SF_LABELS_EDITED;
    }
    return SF_LABELS_KEPT;
}

/* What is left of `inner` after `outer`, or NULL if the one does not hold the other. */
static const char *below(const char *outer, const char *inner)
{
    const char *rest = sf_has_prefix(inner, outer) ? inner + strlen(outer) : NULL;
    return rest && (!*rest || *rest == '/') ? rest : NULL;
}

struct reader {
    struct sf_arena *arena;
    const struct sf_selector *selector;
    enum sf_label_change change;
    sf_doc *labels;
    sf_doc *owners;
};

/* `value` is missing for a removal. */
static void note_write(struct reader *reader, const char *path, sf_value value)
{
    const char *rest = below(path, LABELS);
    if (rest) {
        sf_value labels = sf_at(value, rest);
        reader->change = sf_is_object(labels) ? SF_LABELS_REPLACED : SF_LABELS_REMOVED;
        sf_set_value(reader->labels, "", sf_is_object(labels) ? labels : SF_JSON("{}"));
    }
    for (size_t i = 0; sf_selector_key(reader->selector, i); i++) {
        const char *key = sf_selector_key(reader->selector, i);
        if (!sf_same(path, path_of_label(reader->arena, key)))
            continue;
        sf_set_entry(reader->labels, "", key, sf_json_string(reader->arena, value));
        if (reader->change == SF_LABELS_KEPT)
            reader->change = SF_LABELS_EDITED;
    }
    rest = below(path, OWNERS);
    if (rest && sf_is_array(sf_at(value, rest)))
        sf_set_value(reader->owners, "", sf_at(value, rest));
    else if (below(OWNERS, path) && sf_is_object(value))
        sf_set_value(reader->owners, "/-", value);
}

static void note_operation(struct reader *reader, sf_value operation)
{
    sf_value name = sf_member(operation, "op");
    const char *path = sf_json_string(reader->arena, sf_member(operation, "path"));
    const char *from = sf_json_string(reader->arena, sf_member(operation, "from"));
    if (from && sf_string_is(name, "move"))
        note_write(reader, from, (sf_value){0});
    if (!path || sf_string_is(name, "test"))
        return;
    if (sf_string_is(name, "remove"))
        note_write(reader, path, (sf_value){0});
    else if (sf_string_is(name, "move") || sf_string_is(name, "copy"))
        note_write(reader, path, SF_JSON("{}")); /* the value is in the stored object */
    else
        note_write(reader, path, sf_member(operation, "value"));
}

static sf_status read_operations(struct sf_arena *arena, const struct sf_selector *selector,
                                 struct sf_patch *patch, struct sf_error *err)
{
    sf_value operations = {0};
    if (sf_json_parse(patch->body.bytes, patch->body.size, &operations, err) != SF_OK)
        return SF_EINVAL;
    if (!sf_is_array(operations))
        return sf_fail(err, SF_EINVAL, "a JSON Patch must be an array");
    struct reader reader = {arena, selector, .labels = sf_json_doc(arena),
                            .owners = sf_json_doc(arena)};
    sf_set_value(reader.owners, "", SF_JSON("[]"));
    SF_EACH (operation, operations)
        note_operation(&reader, operation.value);
    sf_doc *metadata = sf_json_doc(arena);
    sf_set_value(metadata, "/labels", sf_doc_value(reader.labels));
    sf_set_value(metadata, "/ownerReferences", sf_doc_value(reader.owners));
    patch->body = (struct sf_body){SF_MEDIA_JSON_PATCH, operations.json, operations.size,
                                   .metadata = sf_doc_value(metadata)};
    patch->change = reader.change;
    return SF_OK;
}

sf_status sf_patch_read(struct sf_arena *arena, const struct sf_selector *selector,
                        struct sf_body sent, struct sf_patch *patch, struct sf_error *err)
{
    *patch = (struct sf_patch){sent};
    if (sent.media == SF_MEDIA_JSON_PATCH)
        return read_operations(arena, selector, patch, err);
    if (sf_body_read(arena, sent.media, sent.bytes, sent.size, &patch->body, err) != SF_OK)
        return SF_EINVAL;
    patch->change = change_by_merging(selector, sf_member(patch->body.metadata, "labels"));
    return SF_OK;
}

/* ---- Writing. ---- */

static void append_addition(struct sf_buf *out, const char *path, sf_value value)
{
    sf_buf_add_text(out, "{\"op\":\"add\",\"path\":");
    sf_buf_add_json_string(out, path, strlen(path));
    sf_buf_add_text(out, ",\"value\":");
    sf_buf_add_value(out, value);
    sf_buf_add_char(out, '}');
}

static void write_operations(struct sf_arena *arena, const struct sf_patch *patch, sf_value stored,
                             sf_value labels, struct sf_buf *out)
{
    sf_buf_add_char(out, '[');
    SF_EACH (operation, ((sf_value){patch->body.bytes, patch->body.size})) {
        sf_buf_add_value(out, operation.value);
        sf_buf_add_char(out, ',');
    }
    bool has_labels =
        patch->change == SF_LABELS_KEPT ? sf_is_object(stored) : patch->change != SF_LABELS_REMOVED;
    if (!has_labels) {
        append_addition(out, LABELS, SF_JSON("{}"));
        sf_buf_add_char(out, ',');
    }
    SF_EACH (label, labels) {
        append_addition(out, path_of_label(arena, sf_json_string(arena, label.key)), label.value);
        sf_buf_add_char(out, ',');
    }
    out->data[out->size - 1] = ']';
}

void sf_patch_write(struct sf_arena *arena, const struct sf_patch *patch, sf_value stored,
                    sf_value labels, struct sf_buf *out)
{
    if (patch->body.media == SF_MEDIA_JSON_PATCH) {
        write_operations(arena, patch, stored, labels, out);
        return;
    }
    /* A merge patch cannot remove them all and set one, so it removes the others by name. */
    sf_doc *changes = sf_json_doc(arena);
    SF_EACH (label, patch->change == SF_LABELS_REMOVED ? stored : (sf_value){0})
        sf_set_entry(changes, "", sf_json_string(arena, label.key), NULL);
    SF_EACH (label, labels)
        sf_set_entry_value(changes, "", sf_json_string(arena, label.key), label.value);
    sf_body_write(&patch->body, NULL, sf_doc_value(changes), out);
}
