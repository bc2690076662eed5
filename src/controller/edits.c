#include "controller/edits.h"

#include "base/alloc.h"
#include "base/json_members.h"
#include "base/text.h"
#include "kube/object.h"

#include <string.h>

static const sf_value missing;

static void add_member(struct sf_buf *object, sf_value key, sf_value value)
{
    sf_buf_add_char(object, object->size ? ',' : '{');
    sf_buf_add_value(object, key);
    sf_buf_add_char(object, ':');
    sf_buf_add_value(object, value);
}

/* Ends an object that add_member() built, and hands it over; missing if it has no members. */
static sf_value take_object(struct sf_buf *object)
{
    if (!object->size)
        return missing;
    sf_buf_add_char(object, '}');
    sf_value owned = sf_json_clone(sf_buf_value(object));
    sf_buf_free(object);
    return owned;
}

static bool differs(sf_value a, sf_value b)
{
    return (sf_is_set(a) || sf_is_set(b)) && !sf_equal(a, b);
}

/* The members of `after` that differ in `before`, and null for those that only `before` has. */
static sf_value difference(sf_value before, sf_value after, const char *except)
{
    struct sf_members had = sf_members_of(before);
    struct sf_members has = sf_members_of(after);
    struct sf_buf out = {0};
    SF_EACH (entry, after) {
        if (differs(sf_members_find(&had, entry.key), entry.value) &&
            !(except && sf_string_is(entry.key, except)))
            add_member(&out, entry.key, entry.value);
    }
    SF_EACH (entry, before) {
        if (sf_is_set(entry.value) && !sf_members_find(&has, entry.key).json &&
            !(except && sf_string_is(entry.key, except)))
            add_member(&out, entry.key, missing);
    }
    sf_members_free(&had);
    sf_members_free(&has);
    return take_object(&out);
}

enum nulls {
    NULLS_REMOVE,
    NULLS_STAY,
};

/* `base` with the members of `changes` put in, each in its old place if it had one. */
static sf_value overlay(sf_value base, sf_value changes, enum nulls nulls)
{
    struct sf_members old = sf_members_of(base);
    struct sf_members changed = sf_members_of(changes);
    struct sf_buf out = {0};
    SF_EACH (entry, base) {
        sf_value change = sf_members_find(&changed, entry.key);
        if (!change.json || sf_is_set(change) || nulls == NULLS_STAY)
            add_member(&out, entry.key, change.json ? change : entry.value);
    }
    SF_EACH (entry, changes) {
        if (!sf_members_find(&old, entry.key).json &&
            (sf_is_set(entry.value) || nulls == NULLS_STAY))
            add_member(&out, entry.key, entry.value);
    }
    sf_members_free(&old);
    sf_members_free(&changed);
    return take_object(&out);
}

static bool has_namesakes(sf_value object)
{
    struct sf_members members = sf_members_of(object);
    bool found = false;
    SF_EACH (entry, object)
        found = found || sf_members_find(&members, entry.key).json != entry.value.json;
    sf_members_free(&members);
    return found;
}

/* A status's conditions keyed by type, or missing unless each has a type of its own. */
static sf_value conditions_by_type(sf_value status)
{
    sf_value conditions = sf_member(status, "conditions");
    struct sf_buf out = {0};
    SF_EACH (condition, conditions) {
        sf_value type = sf_member(condition.value, "type");
        if (!sf_is_array(conditions) || !sf_is_string(type)) {
            sf_buf_free(&out);
            break;
        }
        add_member(&out, type, condition.value);
    }
    sf_value by_type = take_object(&out);
    if (has_namesakes(by_type))
        sf_json_free(&by_type);
    return by_type;
}

struct sf_edits sf_edits_of_status(sf_value before, sf_value after)
{
    sf_value had = conditions_by_type(before);
    sf_value has = conditions_by_type(after);
    bool by_type = has.json && (had.json || !sf_count(sf_member(before, "conditions")));
    struct sf_edits edits = {
        .status = difference(before, after, by_type ? "conditions" : NULL),
        .conditions = by_type ? difference(had, has, NULL) : missing,
    };
    sf_json_free(&had);
    sf_json_free(&has);
    return edits;
}

void sf_edits_set_annotations(struct sf_edits *edits, sf_value before, sf_value wanted)
{
    sf_value after = overlay(before, wanted, NULLS_REMOVE);
    sf_json_free(&edits->annotations);
    edits->annotations = difference(before, after, NULL);
    sf_json_free(&after);
}

bool sf_edits_touch_status(const struct sf_edits *edits)
{
    return edits->status.json || edits->conditions.json;
}

bool sf_edits_are_empty(const struct sf_edits *edits)
{
    return !sf_edits_touch_status(edits) && !edits->annotations.json;
}

static void merge_member(sf_value *earlier, sf_value *later)
{
    sf_value merged = *later;
    if (earlier->json) {
        merged = overlay(*earlier, *later, NULLS_STAY);
        sf_json_free(earlier);
        sf_json_free(later);
    }
    *earlier = merged;
    *later = missing;
}

void sf_edits_merge(struct sf_edits *edits, struct sf_edits *later)
{
    if (sf_member(later->status, "conditions").json)
        sf_json_free(&edits->conditions);
    merge_member(&edits->status, &later->status);
    merge_member(&edits->conditions, &later->conditions);
    merge_member(&edits->annotations, &later->annotations);
}

void sf_edits_free(struct sf_edits *edits)
{
    sf_json_free(&edits->status);
    sf_json_free(&edits->conditions);
    sf_json_free(&edits->annotations);
}

sf_value sf_edits_apply_to_status(const struct sf_edits *edits, sf_value status)
{
    sf_value edited = overlay(status, edits->status, NULLS_REMOVE);
    if (!edits->conditions.json)
        return edited;

    sf_value had = conditions_by_type(edited);
    sf_value has = overlay(had, edits->conditions, NULLS_REMOVE);
    sf_doc *doc = edited.json ? sf_doc_from(edited) : sf_doc_new();
    sf_set_value(doc, "/conditions", SF_JSON("[]"));
    SF_EACH (condition, has)
        sf_set_value(doc, "/conditions/-", condition.value);
    sf_json_free(&edited);
    edited = sf_json_clone(sf_doc_value(doc));
    sf_doc_free(doc);
    sf_json_free(&had);
    sf_json_free(&has);
    return edited;
}

const sf_object *sf_edits_preview(const struct sf_edits *edits, const sf_object *object)
{
    if (sf_edits_are_empty(edits))
        return sf_object_ref(object);
    sf_doc *doc = sf_doc_from(sf_get(object, ""));
    if (sf_edits_touch_status(edits)) {
        sf_value status = sf_edits_apply_to_status(edits, sf_object_status(object));
        sf_set_value(doc, "/status", status);
        sf_json_free(&status);
    }
    if (edits->annotations.json) {
        sf_value before = sf_member(sf_object_metadata(object), "annotations");
        sf_value annotations = overlay(before, edits->annotations, NULLS_REMOVE);
        sf_set_value(doc, "/metadata/annotations", annotations);
        sf_json_free(&annotations);
    }
    const sf_object *preview = sf_object_new(sf_doc_value(doc), NULL, NULL);
    sf_doc_free(doc);
    return preview;
}

uint64_t sf_edits_fingerprint(const struct sf_edits *edits, sf_value status)
{
    return (sf_json_hash(status) * 31 + sf_json_hash(edits->status)) * 31 +
           sf_json_hash(edits->conditions);
}

/* Adds an operation on the status, or on its member `key`. */
static void add_operation(struct sf_buf *patch, const char *op, sf_value key, sf_value value)
{
    struct sf_buf path = {0};
    sf_buf_add_text(&path, "/status");
    size_t size = 0;
    char *name = sf_to_string(key, &size);
    if (name)
        sf_buf_add_char(&path, '/');
    for (size_t done = 0; name && done < size; done += strlen(name + done) + 1) {
        sf_buf_add_pointer_segment(&path, name + done);
        if (done + strlen(name + done) < size)
            sf_buf_add_char(&path, '\0');
    }
    sf_buf_printf(patch, ",{\"op\":\"%s\",\"path\":", op);
    sf_buf_add_json_string(patch, path.data, path.size);
    sf_buf_add_text(patch, ",\"value\":");
    sf_buf_add_value(patch, value);
    sf_buf_add_char(patch, '}');
    free(name);
    sf_buf_free(&path);
}

static void add_status_operations(struct sf_buf *patch, const struct sf_edits *edits,
                                  sf_value before, sf_value changes)
{
    /* A test against null passes for a missing member. Each test guards a value that is replaced
     * whole and that others may have added to. */
    if (!sf_is_object(before)) {
        add_operation(patch, "test", missing, before);
        add_operation(patch, "add", missing, changes);
        return;
    }
    if (edits->conditions.json)
        add_operation(patch, "test", SF_JSON("\"conditions\""), sf_member(before, "conditions"));
    SF_EACH (change, changes) {
        /* Adding first keeps the removal from failing if the member has already gone. */
        add_operation(patch, "add", change.key, change.value);
        if (!sf_is_set(change.value))
            add_operation(patch, "remove", change.key, missing);
    }
}

static void add_uid(struct sf_buf *patch, const sf_object *object)
{
    sf_buf_add_json_string(patch, sf_uid(object), strlen(sf_uid(object)));
}

bool sf_edits_status_patch(const struct sf_edits *edits, const sf_object *object,
                           struct sf_buf *patch)
{
    sf_value before = sf_object_status(object);
    sf_value after = sf_edits_apply_to_status(edits, before);
    sf_value changes = difference(before, after, NULL);
    bool needed = changes.json != NULL;
    if (needed) {
        /* Not a merge patch: on the status subresource, the server ignores the uid in one. */
        sf_buf_add_text(patch, "[{\"op\":\"test\",\"path\":\"/metadata/uid\",\"value\":");
        add_uid(patch, object);
        sf_buf_add_char(patch, '}');
        add_status_operations(patch, edits, before, changes);
        sf_buf_add_char(patch, ']');
    }
    sf_json_free(&after);
    sf_json_free(&changes);
    return needed;
}

void sf_edits_annotations_patch(const struct sf_edits *edits, const sf_object *object,
                                struct sf_buf *patch)
{
    sf_buf_add_text(patch, "{\"metadata\":{\"uid\":");
    add_uid(patch, object);
    sf_buf_add_text(patch, ",\"annotations\":");
    sf_buf_add_value(patch, edits->annotations);
    sf_buf_add_text(patch, "}}");
}
