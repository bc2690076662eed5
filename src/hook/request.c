#include "hook/request.h"

#include "base/text.h"

#include <shardfleet/client.h>
#include <string.h>

bool sf_hook_claims(const struct sf_hook_spec *spec, const sf_object *child)
{
    sf_value decorator = sf_annotation(child, SF_DECORATOR_ANNOTATION);
    return spec->decorator ? sf_string_is(decorator, spec->decorator) : !sf_is_set(decorator);
}

static sf_status describe(sf_reconcile *rc, const struct sf_hook_resource *resource,
                          struct sf_hook_kind *kind, struct sf_error *err)
{
    kind->resource = resource;
    sf_status status =
        sf_describe(rc, resource->api_version, resource->resource, &kind->kind, &kind->namespaced);
    return status == SF_OK ? SF_OK : sf_fail(err, status, "%s", sf_last_error(rc));
}

static sf_objects claimed_children(sf_reconcile *rc, const struct sf_hook_spec *spec,
                                   const struct sf_hook_resource *owned, struct sf_arena *arena)
{
    sf_objects all = sf_children(rc, owned->api_version, owned->resource);
    const sf_object **claimed = sf_arena_alloc(arena, all.count, sizeof(const sf_object *));
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++) {
        if (sf_hook_claims(spec, all.items[i]))
            claimed[count++] = all.items[i];
    }
    return (sf_objects){claimed, count};
}

/* Adds a key made of two parts, after a comma unless it is its object's first. */
static void add_key(struct sf_buf *json, const char *first, const char *joint, const char *second)
{
    char *key = sf_format("%s%s%s", first, joint, second);
    if (json->data[json->size - 1] != '{')
        sf_buf_add_char(json, ',');
    sf_buf_add_json_string(json, key, strlen(key));
    sf_buf_add_char(json, ':');
    free(key);
}

/* "Kind.apiVersion": {name: object}. A name has its namespace if that is not the parent's. */
static void add_group(struct sf_buf *json, const struct sf_hook_kind *kind, sf_objects objects,
                      const sf_object *parent)
{
    bool qualified = kind->namespaced && !*sf_namespace(parent);
    add_key(json, kind->kind, ".", kind->resource->api_version);
    sf_buf_add_char(json, '{');
    for (size_t i = 0; i < objects.count; i++) {
        const sf_object *object = objects.items[i];
        add_key(json, qualified ? sf_namespace(object) : "", qualified ? "/" : "", sf_name(object));
        sf_buf_add_value(json, sf_get(object, ""));
    }
    sf_buf_add_char(json, '}');
}

static bool same_resource(const struct sf_hook_resource *a, const struct sf_hook_resource *b)
{
    return sf_same(a->api_version, b->api_version) && sf_same(a->resource, b->resource);
}

struct related {
    const sf_object **items;
    size_t count;
};

static void look_up(sf_reconcile *rc, const struct sf_hook_resource *watch, const sf_object *parent,
                    sf_value reference, struct related *related)
{
    char text[512];
    if (!sf_json_copy_string(reference, text, sizeof text))
        return;
    /* Only a parent with no namespace may name one, as "namespace/name". */
    char *slash = *sf_namespace(parent) ? NULL : strchr(text, '/');
    if (slash)
        *slash = '\0';
    const sf_object *object =
        sf_cached(rc, watch->api_version, watch->resource, slash ? text : sf_namespace(parent),
                  slash ? slash + 1 : text);
    if (object)
        SF_PUSH(related->items, related->count, object);
}

static int compare_names(const void *left, const void *right)
{
    const sf_object *a = *(const sf_object *const *)left;
    const sf_object *b = *(const sf_object *const *)right;
    int order = strcmp(sf_namespace(a), sf_namespace(b));
    return order ? order : strcmp(sf_name(a), sf_name(b));
}

/* The objects that exist of those that the parent names, through any watch of this resource. */
static struct related find_related(sf_reconcile *rc, const struct sf_hook_resources *watches,
                                   const struct sf_hook_resource *resource, const sf_object *parent)
{
    struct related related = {0};
    for (size_t i = 0; i < watches->count; i++) {
        if (!same_resource(&watches->items[i], resource))
            continue;
        sf_value names = sf_get(parent, watches->items[i].referenced_by);
        look_up(rc, resource, parent, names, &related);
        SF_EACH (name, sf_is_array(names) ? names : (sf_value){0})
            look_up(rc, resource, parent, name.value, &related);
    }
    if (related.count < 2)
        return related;
    qsort((void *)related.items, related.count, sizeof(const sf_object *), compare_names);
    size_t distinct = 1;
    for (size_t i = 1; i < related.count; i++) {
        if (compare_names(&related.items[distinct - 1], &related.items[i]) != 0)
            related.items[distinct++] = related.items[i];
    }
    related.count = distinct;
    return related;
}

static sf_status add_related(sf_reconcile *rc, const struct sf_hook_resources *watches,
                             const sf_object *parent, struct sf_buf *json, struct sf_error *err)
{
    for (size_t i = 0; i < watches->count; i++) {
        size_t first = 0;
        while (!same_resource(&watches->items[first], &watches->items[i]))
            first++;
        if (first < i)
            continue;
        struct sf_hook_kind kind;
        sf_status status = describe(rc, &watches->items[i], &kind, err);
        if (status != SF_OK)
            return status;
        struct related related = find_related(rc, watches, kind.resource, parent);
        add_group(json, &kind, (sf_objects){related.items, related.count}, parent);
        free((void *)related.items);
    }
    return SF_OK;
}

sf_status sf_hook_request_build(sf_reconcile *rc, const struct sf_hook_spec *spec,
                                const sf_object *parent, bool finalizing, struct sf_arena *arena,
                                struct sf_hook_request *request, struct sf_error *err)
{
    struct sf_hook_kind *kinds = sf_arena_alloc(arena, spec->owns.count, sizeof *kinds);
    *request = (struct sf_hook_request){
        .question = {spec, kinds, sf_namespace(parent), sf_uid(parent)},
        .children = sf_arena_alloc(arena, spec->owns.count, sizeof(sf_objects)),
    };
    struct sf_buf *json = &request->json;
    sf_buf_add_text(json, "{\"controller\":");
    sf_buf_add_compact(json, spec->manifest);
    sf_buf_add_text(json, spec->decorator ? ",\"object\":" : ",\"parent\":");
    sf_buf_add_value(json, sf_get(parent, ""));
    sf_buf_add_text(json, spec->decorator ? ",\"attachments\":{" : ",\"children\":{");
    for (size_t i = 0; i < spec->owns.count; i++) {
        sf_status status = describe(rc, &spec->owns.items[i], &kinds[i], err);
        if (status != SF_OK)
            return status;
        request->children[i] = claimed_children(rc, spec, &spec->owns.items[i], arena);
        request->question.has_children |= request->children[i].count > 0;
        add_group(json, &kinds[i], request->children[i], parent);
    }
    sf_buf_add_text(json, "},\"related\":{");
    sf_status status = add_related(rc, &spec->watches, parent, json, err);
    sf_buf_printf(json, "},\"finalizing\":%s}\n", finalizing ? "true" : "false");
    return status;
}
