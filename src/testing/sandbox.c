#include "testing/sandbox.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "kube/object.h"
#include "testing/kinds.h"
#include "testing/patch.h"

#include <inttypes.h>

struct slot {
    const struct sf_resource *resource;
    const sf_object *object; /* NULL once deleted */
    bool is_touched;         /* it is no longer as the origin has it */
    UT_hash_handle hh;
};

struct sf_sandbox {
    const struct sf_origin *origin;
    struct sf_kinds kinds;
    struct slot *slots;
    uint64_t version;
    struct sf_buf changes;
    struct sf_arena arena;
};

struct sf_sandbox *sf_sandbox_new(const struct sf_origin *origin)
{
    struct sf_sandbox *sandbox = SF_NEW(struct sf_sandbox);
    sandbox->origin = origin;
    return sandbox;
}

void sf_sandbox_free(struct sf_sandbox *sandbox)
{
    HASH_CLEAR(hh, sandbox->slots);
    sf_arena_clear(&sandbox->arena);
    sf_kinds_free(&sandbox->kinds);
    sf_buf_free(&sandbox->changes);
    free(sandbox);
}

static const sf_object *keep(struct sf_sandbox *sandbox, const struct sf_resource *resource,
                             sf_value json)
{
    const sf_object *object = sf_object_new(json, resource->api_version, resource->kind);
    return sf_object_keep(&sandbox->arena, object);
}

static struct slot *slot_for(struct sf_sandbox *sandbox, const struct sf_resource *resource,
                             const char *namespace_name, const char *name)
{
    char *key = sf_format("%s/%s/%s/%s", resource->group, resource->plural,
                          resource->namespaced && namespace_name ? namespace_name : "", name);
    struct slot *slot;
    HASH_FIND_STR(sandbox->slots, key, slot);
    if (slot) {
        free(key);
        return slot;
    }
    slot = sf_arena_alloc(&sandbox->arena, 1, sizeof *slot);
    slot->resource = resource;
    sf_arena_keep(&sandbox->arena, key, free);
    HASH_ADD_KEYPTR(hh, sandbox->slots, key, strlen(key), slot);
    return slot;
}

const struct sf_resource *sf_sandbox_discover(struct sf_sandbox *sandbox, const char *api_version,
                                              const char *plural, struct sf_error *err)
{
    const struct sf_origin *origin = sandbox->origin;
    return origin ? origin->discover(origin->user, api_version, plural, err)
                  : sf_kinds_find(&sandbox->kinds, api_version, plural, err);
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp(sf_object_key(*(const sf_object *const *)left),
                  sf_object_key(*(const sf_object *const *)right));
}

sf_status sf_sandbox_list(struct sf_sandbox *sandbox, const struct sf_resource *resource,
                          const char *namespace_name, sf_objects *found, struct sf_error *err)
{
    const struct sf_origin *origin = sandbox->origin;
    const char *place =
        resource->namespaced && !sf_is_empty(namespace_name) ? namespace_name : NULL;
    sf_objects copies = {0};
    if (origin && origin->list(origin->user, resource, place, &copies, err) != SF_OK)
        return err->code;
    for (size_t i = 0; i < copies.count; i++) {
        const sf_object *copy = copies.items[i];
        struct slot *slot = slot_for(sandbox, resource, sf_namespace(copy), sf_name(copy));
        slot->object = slot->is_touched || slot->object ? slot->object : copy;
    }
    const sf_object **items =
        sf_arena_alloc(&sandbox->arena, HASH_COUNT(sandbox->slots) + 1, sizeof(sf_object *));
    size_t count = 0;
    for (const struct slot *slot = sandbox->slots; slot; slot = slot->hh.next) {
        if (slot->resource == resource && slot->object &&
            (!place || sf_same(sf_namespace(slot->object), place)))
            items[count++] = slot->object;
    }
    qsort((void *)items, count, sizeof(sf_object *), compare_keys);
    *found = (sf_objects){items, count};
    return SF_OK;
}

/* ---- Writes. ---- */

static bool content_differs(const struct sf_resource *resource, sf_value a, sf_value b)
{
    sf_doc *docs[] = {sf_doc_from(a), sf_doc_from(b)};
    for (size_t i = 0; i < 2; i++) {
        sf_set_value(docs[i], "/metadata", (sf_value){0});
        if (resource->has_status)
            sf_set_value(docs[i], "/status", (sf_value){0});
    }
    bool differs = !sf_equal(sf_doc_value(docs[0]), sf_doc_value(docs[1]));
    sf_doc_free(docs[0]);
    sf_doc_free(docs[1]);
    return differs;
}

/* Fills in what is the server's to say. A write that changes nothing keeps its version. */
static const sf_object *settle(struct sf_sandbox *sandbox, const struct slot *slot, sf_doc *doc)
{
    static const char *const fixed[] = {"uid", "creationTimestamp", "deletionTimestamp",
                                        "generation", "resourceVersion"};
    struct sf_arena *arena = &sandbox->arena;
    const sf_object *before = slot->object;
    const char *version = sf_arena_format(arena, "%" PRIu64, ++sandbox->version);
    for (size_t i = 0; before && i < SF_COUNT_OF(fixed); i++) {
        sf_value value = sf_member(sf_object_metadata(before), fixed[i]);
        if (value.json)
            sf_set_entry_value(doc, "/metadata", fixed[i], value);
    }
    if (before && sf_equal(sf_doc_value(doc), sf_get(before, "")))
        return before;
    if (!sf_is_set(sf_at(sf_doc_value(doc), "/metadata/uid")))
        sf_set_string(doc, "/metadata/uid", sf_arena_format(arena, "uid-%s", version));
    if (!sf_is_set(sf_at(sf_doc_value(doc), "/metadata/generation")))
        sf_set_int(doc, "/metadata/generation", 1);
    else if (before && content_differs(slot->resource, sf_get(before, ""), sf_doc_value(doc)))
        sf_set_int(doc, "/metadata/generation", sf_generation(before) + 1);
    sf_set_string(doc, "/metadata/resourceVersion", version);
    return keep(sandbox, slot->resource, sf_doc_value(doc));
}

static void commit(struct sf_sandbox *sandbox, struct slot *slot, const sf_object *after)
{
    if (after && sf_is_deleting(after) && !sf_count(sf_get(after, "/metadata/finalizers")))
        after = NULL;
    if (after == slot->object ||
        (after && slot->object && sf_equal(sf_get(after, ""), sf_get(slot->object, ""))))
        return;
    sf_doc *change = sf_doc_new();
    sf_set_string(change, "/resource", slot->resource->plural);
    sf_set_value(change, "/before", slot->object ? sf_get(slot->object, "") : (sf_value){0});
    sf_set_value(change, "/after", after ? sf_get(after, "") : (sf_value){0});
    sf_buf_add_text(&sandbox->changes, sandbox->changes.size ? "," : "");
    sf_buf_add_value(&sandbox->changes, sf_doc_value(change));
    sf_doc_free(change);
    slot->object = after;
    slot->is_touched = true;
}

sf_value sf_sandbox_take_changes(struct sf_sandbox *sandbox)
{
    const char *json = sf_arena_format(&sandbox->arena, "[%s]", sf_buf_text(&sandbox->changes));
    sf_buf_free(&sandbox->changes);
    return (sf_value){json, strlen(json)};
}

/* A Secret's stringData is only ever written. */
static void fold_string_data(struct sf_sandbox *sandbox, sf_doc *doc, sf_value given)
{
    if (!sf_string_is(sf_member(given, "kind"), "Secret"))
        return;
    sf_set_value(doc, "/stringData", (sf_value){0});
    SF_EACH (entry, sf_member(given, "stringData")) {
        size_t size = 0;
        char *text = sf_to_string(entry.value, &size);
        struct sf_buf path = {0};
        sf_buf_add_text(&path, "/data/");
        sf_buf_add_pointer_segment(&path, sf_json_string(&sandbox->arena, entry.key));
        sf_set_base64(doc, path.data, text ? text : "", size);
        sf_buf_free(&path);
        free(text);
    }
}

sf_status sf_sandbox_put(struct sf_sandbox *sandbox, sf_value json, struct sf_error *err)
{
    const struct sf_resource *resource = sf_kinds_learn(&sandbox->kinds, json);
    const char *name = sf_json_string(&sandbox->arena, sf_at(json, "/metadata/name"));
    const char *place = sf_json_string(&sandbox->arena, sf_at(json, "/metadata/namespace"));
    if (!resource || sf_is_empty(name))
        return sf_fail(err, SF_EINVAL, "an object needs an apiVersion, a kind and metadata.name");
    place = sf_is_empty(place) ? "default" : place;
    sf_doc *doc = sf_json_doc(&sandbox->arena);
    sf_set_value(doc, "", json);
    if (resource->namespaced)
        sf_set_string(doc, "/metadata/namespace", place);
    fold_string_data(sandbox, doc, json);
    struct slot *slot = slot_for(sandbox, resource, place, name);
    slot->object = settle(sandbox, slot, doc);
    return SF_OK;
}

static sf_status check_preconditions(const sf_object *object, sf_value conditions,
                                     struct sf_error *err)
{
    sf_value uid = sf_member(conditions, "uid");
    sf_value version = sf_member(conditions, "resourceVersion");
    if ((sf_is_set(uid) && !sf_string_is(uid, sf_uid(object))) ||
        (sf_is_set(version) && !sf_string_is(version, sf_resource_version(object))))
        return sf_fail(err, SF_ECONFLICT, "%s has changed", sf_object_key(object));
    return SF_OK;
}

/* What the request would leave in the slot. */
static sf_status work_out(struct sf_sandbox *sandbox, const struct sf_kube_request *request,
                          const struct slot *slot, const sf_object **after, struct sf_error *err)
{
    const sf_object *before = slot->object;
    bool deletes = request->verb == SF_DELETE;
    sf_doc *doc = sf_json_doc(&sandbox->arena);
    if (before && request->verb == SF_CREATE)
        return sf_fail(err, SF_EEXISTS, "%s already exists", sf_object_key(before));
    if (!before && request->verb != SF_CREATE && request->verb != SF_APPLY)
        return sf_fail(err, SF_ENOTFOUND, "%s \"%s\" not found", slot->resource->plural,
                       request->name);
    if (before &&
        check_preconditions(before,
                            sf_member(request->body, deletes ? "preconditions" : "metadata"), err))
        return SF_ECONFLICT;

    sf_set_value(doc, "", before ? sf_get(before, "") : SF_JSON("{}"));
    if (deletes)
        sf_set_string(doc, "/metadata/deletionTimestamp", sf_timestamp(sf_wall_us()).text);
    else if (sf_patch_apply(doc, request->verb, request->body, err) != SF_OK)
        return err->code;
    sf_value patched = sf_json_clone(sf_doc_value(doc));
    if (request->subresource && before) {
        sf_set_value(doc, "", sf_get(before, ""));
        sf_set_value(doc, "/status", sf_member(patched, "status"));
    } else if (slot->resource->has_status) {
        sf_set_value(doc, "/status", before ? sf_object_status(before) : (sf_value){0});
    }
    fold_string_data(sandbox, doc, patched);
    sf_json_free(&patched);
    sf_set_string(doc, "/metadata/name", request->name);
    if (slot->resource->namespaced)
        sf_set_string(doc, "/metadata/namespace", request->namespace_name);
    *after = settle(sandbox, slot, doc);
    return SF_OK;
}

static const char *name_to_create(struct sf_sandbox *sandbox, sf_value body)
{
    const char *name = sf_json_string(&sandbox->arena, sf_at(body, "/metadata/name"));
    const char *prefix = sf_json_string(&sandbox->arena, sf_at(body, "/metadata/generateName"));
    if (sf_is_empty(name) && prefix)
        return sf_arena_format(&sandbox->arena, "%s%05" PRIu64, prefix, ++sandbox->version);
    return name;
}

/* The origin knows best what becomes of an object that is still as it has it. */
static sf_status ask_origin(struct sf_sandbox *sandbox, const struct sf_kube_request *request,
                            struct slot *slot, sf_value *body, struct sf_error *err)
{
    struct sf_kube_request harmless = *request;
    harmless.dry_run = request->verb != SF_GET;
    sf_status status = sandbox->origin->send(sandbox->origin->user, &harmless, body, err);
    if (status == SF_OK && request->verb == SF_GET)
        slot->object = keep(sandbox, slot->resource, *body);
    else if (status == SF_OK && !request->dry_run)
        commit(sandbox, slot, keep(sandbox, slot->resource, *body));
    return status;
}

sf_status sf_sandbox_send(struct sf_sandbox *sandbox, const struct sf_kube_request *request,
                          sf_value *body, struct sf_error *err)
{
    struct sf_kube_request named = *request;
    *body = (sf_value){0};
    if (request->verb == SF_CREATE)
        named.name = name_to_create(sandbox, request->body);
    if (sf_is_empty(named.name) ||
        (request->resource->namespaced && sf_is_empty(named.namespace_name)))
        return sf_fail(err, SF_EINVAL, "a %s needs a name and a namespace",
                       request->resource->kind);
    if (request->subresource && !sf_same(request->subresource, "status"))
        return sf_fail(err, SF_EINVAL, "the subresource %s needs a cluster", request->subresource);
    struct slot *slot = slot_for(sandbox, request->resource, named.namespace_name, named.name);
    if (sandbox->origin && !slot->is_touched && request->verb != SF_DELETE)
        return ask_origin(sandbox, request, slot, body, err);

    const sf_object *after = slot->object;
    if (request->verb == SF_GET && !after)
        return sf_fail(err, SF_ENOTFOUND, "%s \"%s\" not found", slot->resource->plural,
                       named.name);
    if (request->verb != SF_GET && work_out(sandbox, &named, slot, &after, err) != SF_OK)
        return err->code;
    *body = sf_get(after, "");
    if (request->verb != SF_GET && !request->dry_run)
        commit(sandbox, slot, after);
    return SF_OK;
}
