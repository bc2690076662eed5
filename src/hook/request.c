#include "hook/request.h"

#include "base/text.h"

#include <shardfleet/cache.h>
#include <shardfleet/client.h>
#include <string.h>

bool sf_hook_claims(const struct sf_hook_spec *spec, const sf_object *child)
{
    sf_value decorator = sf_annotation(child, SF_DECORATOR_ANNOTATION);
    decorator = decorator.json ? decorator : sf_label(child, SF_DECORATOR_ANNOTATION);
    return spec->decorator ? sf_string_is(decorator, spec->decorator) : !sf_is_set(decorator);
}

/* An empty selector would adopt every orphan in sight, so it counts as none. */
static sf_value selector_of(const struct sf_hook_spec *spec, const sf_object *parent)
{
    sf_value selector = spec->adopts ? sf_get(parent, "/spec/selector") : (sf_value){0};
    bool has_terms = sf_count(sf_member(selector, "matchLabels")) ||
                     sf_count(sf_member(selector, "matchExpressions"));
    return has_terms ? selector : (sf_value){0};
}

static void sort_children(sf_reconcile *rc, struct sf_hook_request *request, size_t index,
                          struct sf_arena *arena)
{
    struct sf_hook_question *question = &request->question;
    const struct sf_hook_resource *owned = &question->spec->owns.items[index];
    sf_objects all = sf_children(rc, owned->api_version, owned->resource);
    const sf_object **claimed = sf_arena_alloc(arena, all.count, sizeof(const sf_object *));
    const sf_object **strayed = sf_arena_alloc(arena, all.count, sizeof(const sf_object *));
    request->children[index].items = claimed;
    request->strayed[index].items = strayed;
    for (size_t i = 0; i < all.count; i++) {
        const sf_object *child = all.items[i];
        if (!sf_hook_claims(question->spec, child))
            continue;
        if (question->selector.json &&
            !sf_selects(question->selector, sf_get(child, "/metadata/labels")))
            strayed[request->strayed[index].count++] = child;
        else
            claimed[request->children[index].count++] = child;
    }
    question->has_children |= request->children[index].count > 0;
}

sf_status sf_hook_request_gather(sf_reconcile *rc, const struct sf_hook_spec *spec,
                                 const sf_object *parent, struct sf_arena *arena,
                                 struct sf_hook_request *request, struct sf_error *err)
{
    struct sf_hook_kind *kinds = sf_arena_alloc(arena, spec->owns.count, sizeof *kinds);
    sf_value selector = selector_of(spec, parent);
    *request = (struct sf_hook_request){
        .question = {spec, kinds, sf_namespace(parent), sf_uid(parent), .selector = selector},
        .children = sf_arena_alloc(arena, spec->owns.count, sizeof(sf_objects)),
        .strayed = sf_arena_alloc(arena, spec->owns.count, sizeof(sf_objects)),
    };
    for (size_t i = 0; i < spec->owns.count; i++) {
        const struct sf_hook_resource *owned = kinds[i].resource = &spec->owns.items[i];
        sf_status status = sf_describe(rc, owned->api_version, owned->resource, &kinds[i].kind,
                                       &kinds[i].namespaced);
        if (status == SF_OK && selector.json)
            status = sf_adopt(rc, owned->api_version, owned->resource, selector);
        if (status != SF_OK)
            return sf_fail(err, status, "%s", sf_last_error(rc));
        sort_children(rc, request, i, arena);
    }
    return SF_OK;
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

/* "Kind.apiVersion": {name: object}. A name has its namespace unless that is `home`. */
static void add_group(struct sf_buf *json, const struct sf_hook_kind *kind, sf_objects objects,
                      const char *home)
{
    add_key(json, kind->kind, ".", kind->resource->api_version);
    sf_buf_add_char(json, '{');
    for (size_t i = 0; i < objects.count; i++) {
        const sf_object *object = objects.items[i];
        bool qualified = kind->namespaced && !sf_same(sf_namespace(object), home);
        add_key(json, qualified ? sf_namespace(object) : "", qualified ? "/" : "", sf_name(object));
        sf_buf_add_value(json, sf_get(object, ""));
    }
    sf_buf_add_char(json, '}');
}

static void add_opening(struct sf_buf *json, const struct sf_hook_spec *spec, const char *key,
                        const sf_object *parent)
{
    sf_buf_add_text(json, "{\"controller\":");
    sf_buf_add_compact(json, spec->manifest);
    sf_buf_printf(json, ",\"%s\":", key);
    sf_buf_add_value(json, sf_get(parent, ""));
}

void sf_buf_add_hook_request(struct sf_buf *json, const struct sf_hook_request *request,
                             const sf_object *parent, const struct sf_related *related)
{
    const struct sf_hook_question *question = &request->question;
    const struct sf_hook_spec *spec = question->spec;
    const char *home = sf_hook_asked(question)->version == SF_HOOK_V1 ? sf_namespace(parent) : "";
    add_opening(json, spec, spec->decorator ? "object" : "parent", parent);
    sf_buf_add_text(json, spec->decorator ? ",\"attachments\":{" : ",\"children\":{");
    for (size_t i = 0; i < spec->owns.count; i++)
        add_group(json, &question->kinds[i], request->children[i], home);
    sf_buf_add_text(json, "},\"related\":{");
    for (size_t i = 0; i < related->count; i++) {
        const struct sf_related_group *group = &related->groups[i];
        add_group(json, &group->kind, (sf_objects){group->items, group->count}, home);
    }
    sf_buf_printf(json, "},\"finalizing\":%s}\n", question->finalizing ? "true" : "false");
}

void sf_buf_add_customize_request(struct sf_buf *json, const struct sf_hook_spec *spec,
                                  const sf_object *parent)
{
    add_opening(json, spec, "parent", parent);
    sf_buf_add_text(json, "}\n");
}
