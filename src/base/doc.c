/* A document is a cJSON tree whose leaves are raw JSON text, because cJSON rounds large integers
 * and cuts strings at \u0000. A copied value stays one leaf until a path goes inside it; then it is
 * split, one level at a time. */
#include "base/alloc.h"
#include "base/json_scan.h"
#include "base/text.h"

#include <cJSON.h>
#include <inttypes.h>
#include <string.h>

/* cJSON's keys are C strings, so a NUL in one is held as this byte, which UTF-8 never uses. */
#define NUL_STAND_IN '\xc0'

struct sf_doc {
    cJSON *holder; /* an array of the root alone, so that the root has a parent like any node */
    struct sf_buf printed;
    bool changed; /* since `printed` was made */
};

/* Takes the text out of the buffer. */
static cJSON *leaf_from(struct sf_buf *json)
{
    cJSON *leaf = sf_allocated(cJSON_CreateRaw(sf_buf_text(json)));
    sf_buf_free(json);
    return leaf;
}

/* NULL for a missing value. */
static cJSON *value_leaf(sf_value value)
{
    if (sf_type_of(value) == SF_MISSING)
        return NULL;
    struct sf_buf json = {0};
    sf_buf_add_compact(&json, value);
    return leaf_from(&json);
}

static cJSON *string_leaf(const char *text)
{
    struct sf_buf json = {0};
    if (text)
        sf_buf_add_json_string(&json, text, strlen(text));
    else
        sf_buf_add_text(&json, "null");
    return leaf_from(&json);
}

static void append(cJSON *container, const char *key, cJSON *node)
{
    bool added = cJSON_IsObject(container) ? cJSON_AddItemToObject(container, key, node)
                                           : cJSON_AddItemToArray(container, node);
    sf_allocated(added ? node : NULL);
}

static cJSON *replace(cJSON *parent, cJSON *old, cJSON *node)
{
    node->string = old->string;
    old->string = NULL;
    cJSON_ReplaceItemViaPointer(parent, old, node);
    return node;
}

/* Makes a leaf that holds an object or an array into a container of leaves. */
static cJSON *split(cJSON *parent, cJSON *node)
{
    if (!cJSON_IsRaw(node) || !sf_json_opens(*node->valuestring))
        return node;
    sf_value value = {node->valuestring, strlen(node->valuestring)};
    cJSON *container =
        sf_allocated(sf_is_object(value) ? cJSON_CreateObject() : cJSON_CreateArray());
    SF_EACH (entry, value) {
        size_t size;
        char *key = sf_to_string(entry.key, &size);
        for (size_t i = 0; i < size; i++) {
            if (!key[i])
                key[i] = NUL_STAND_IN;
        }
        struct sf_buf json = {0};
        sf_buf_add_value(&json, entry.value);
        append(container, key, leaf_from(&json));
        free(key);
    }
    return replace(parent, node, container);
}

/* Replaces the bytes of a key that are not UTF-8. */
static void mend_key(struct sf_buf *key)
{
    const char *at = key->data;
    while (*at && (unsigned char)*at < 0x80)
        at++;
    if (!*at)
        return;
    struct sf_buf json = {0};
    sf_buf_add_json_string(&json, key->data, key->size);
    sf_buf_reserve(key, json.size);
    key->size = sf_json_decode(sf_buf_value(&json), key->data);
    key->data[key->size] = '\0';
    sf_buf_free(&json);
}

/* Where a value is, or would go. */
struct place {
    cJSON *parent;
    cJSON *node; /* NULL if nothing is there yet */
    struct sf_buf key;
};

static void put(struct place *place, cJSON *node)
{
    if (place->node)
        replace(place->parent, place->node, node);
    else
        append(place->parent, place->key.data, node);
    place->node = node;
}

/* Whether a segment of a path means an item of an array, in `node`, rather than a member. */
static bool means_item(const cJSON *node, const struct sf_buf *segment)
{
    if (sf_same(segment->data, "-"))
        return !node || !cJSON_IsObject(node) || !node->child;
    return cJSON_IsArray(node) && sf_json_index(segment->data, segment->size) != SIZE_MAX;
}

/* Moves into the entry named by `segment`, and takes that buffer in exchange for another. Without
 * `create`, returns false where it would have to make a container. */
static bool descend(struct place *place, struct sf_buf *segment, bool is_key, bool create)
{
    mend_key(segment);
    if (place->node)
        place->node = split(place->parent, place->node);
    bool is_item = !is_key && means_item(place->node, segment);
    if (!(is_item ? cJSON_IsArray(place->node) : cJSON_IsObject(place->node))) {
        if (!create)
            return false;
        put(place, sf_allocated(is_item ? cJSON_CreateArray() : cJSON_CreateObject()));
    }
    cJSON *container = place->node;
    size_t index = is_item ? sf_json_index(segment->data, segment->size) : SIZE_MAX;
    cJSON *entry = index == SIZE_MAX ? NULL : cJSON_GetArrayItem(container, (int)index);
    if (!is_item)
        entry = cJSON_GetObjectItemCaseSensitive(container, segment->data);

    struct sf_buf spare = place->key;
    *place = (struct place){container, entry, *segment};
    *segment = spare;
    return true;
}

/* Takes over `leaf`; NULL removes. `key`, if not NULL, is one more step after `path`. */
static void set(sf_doc *doc, const char *path, const char *key, cJSON *leaf)
{
    struct place place = {doc->holder, doc->holder->child};
    struct sf_buf segment = {0};
    bool reached = true;
    while (reached && *path) {
        path += *path == '/';
        sf_json_read_segment(&path, &segment);
        reached = descend(&place, &segment, false, leaf);
    }
    if (reached && key) {
        sf_buf_truncate(&segment, 0);
        sf_buf_add_text(&segment, key);
        reached = descend(&place, &segment, true, leaf);
    }
    if (leaf)
        put(&place, leaf);
    else if (reached && place.parent == doc->holder)
        put(&place, sf_allocated(cJSON_CreateObject()));
    else if (reached && place.node)
        cJSON_Delete(cJSON_DetachItemViaPointer(place.parent, place.node));
    doc->changed = true;
    sf_buf_free(&segment);
    sf_buf_free(&place.key);
}

sf_doc *sf_doc_from(sf_value value)
{
    sf_doc *doc = SF_NEW(sf_doc);
    cJSON *root = value_leaf(value);
    doc->holder = sf_allocated(cJSON_CreateArray());
    append(doc->holder, NULL, root ? root : sf_allocated(cJSON_CreateObject()));
    doc->changed = true;
    return doc;
}

sf_doc *sf_doc_new(void)
{
    return sf_doc_from((sf_value){0});
}

void sf_doc_free(sf_doc *doc)
{
    if (!doc)
        return;
    cJSON_Delete(doc->holder);
    sf_buf_free(&doc->printed);
    free(doc);
}

static void release_doc(void *doc)
{
    sf_doc_free(doc);
}

sf_doc *sf_json_doc(struct sf_arena *arena)
{
    return sf_arena_keep(arena, sf_doc_new(), release_doc);
}

sf_value sf_doc_value(sf_doc *doc)
{
    if (doc->changed) {
        char *text = sf_allocated(cJSON_PrintBuffered(doc->holder->child, 1024, false));
        const char *rest = text;
        sf_buf_truncate(&doc->printed, 0);
        for (const char *nul; (nul = strchr(rest, NUL_STAND_IN)); rest = nul + 1) {
            sf_buf_add(&doc->printed, rest, (size_t)(nul - rest));
            sf_buf_add_text(&doc->printed, "\\u0000");
        }
        sf_buf_add_text(&doc->printed, rest);
        cJSON_free(text);
        doc->changed = false;
    }
    return sf_buf_value(&doc->printed);
}

void sf_set_string(sf_doc *doc, const char *path, const char *text)
{
    set(doc, path, NULL, string_leaf(text));
}

void sf_set_int(sf_doc *doc, const char *path, int64_t number)
{
    struct sf_buf json = {0};
    sf_buf_printf(&json, "%" PRId64, number);
    set(doc, path, NULL, leaf_from(&json));
}

void sf_set_bool(sf_doc *doc, const char *path, bool truth)
{
    sf_set_value(doc, path, truth ? SF_JSON("true") : SF_JSON("false"));
}

void sf_set_null(sf_doc *doc, const char *path)
{
    sf_set_value(doc, path, SF_JSON("null"));
}

void sf_set_value(sf_doc *doc, const char *path, sf_value value)
{
    set(doc, path, NULL, value_leaf(value));
}

void sf_set_base64(sf_doc *doc, const char *path, const void *data, size_t size)
{
    struct sf_buf json = {0};
    sf_buf_add_char(&json, '"');
    sf_buf_add_base64(&json, data, size);
    sf_buf_add_char(&json, '"');
    set(doc, path, NULL, leaf_from(&json));
}

void sf_set_entry(sf_doc *doc, const char *path, const char *key, const char *text)
{
    set(doc, path, key, string_leaf(text));
}

void sf_set_entry_value(sf_doc *doc, const char *path, const char *key, sf_value value)
{
    set(doc, path, key, value_leaf(value));
}
