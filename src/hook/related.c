#include "hook/related.h"

#include "base/text.h"

#include <shardfleet/cache.h>
#include <shardfleet/client.h>
#include <string.h>

/* The group of that resource, added if need be. NULL if the resource cannot be described. */
static struct sf_related_group *group_for(sf_reconcile *rc, struct sf_related *related,
                                          const struct sf_hook_resource *resource)
{
    for (size_t i = 0; i < related->count; i++) {
        const struct sf_hook_resource *other = related->groups[i].kind.resource;
        if (sf_same(other->api_version, resource->api_version) &&
            sf_same(other->resource, resource->resource))
            return &related->groups[i];
    }
    struct sf_related_group group = {.kind.resource = resource};
    if (sf_describe(rc, resource->api_version, resource->resource, &group.kind.kind,
                    &group.kind.namespaced) != SF_OK)
        return NULL;
    SF_PUSH(related->groups, related->count, group);
    return &related->groups[related->count - 1];
}

static sf_status add_found(sf_reconcile *rc, struct sf_related_group *group,
                           const sf_lookup *lookup)
{
    sf_objects found;
    sf_status status = sf_follow(rc, lookup, &found);
    for (size_t i = 0; i < found.count; i++)
        SF_PUSH(group->items, group->count, found.items[i]);
    return status;
}

static sf_status add_named(sf_reconcile *rc, struct sf_related_group *group,
                           const sf_object *parent, sf_value reference)
{
    char text[512];
    if (!sf_json_copy_string(reference, text, sizeof text))
        return SF_OK;
    sf_lookup lookup = {.size = sizeof lookup,
                        .api_version = group->kind.resource->api_version,
                        .resource = group->kind.resource->resource,
                        .name = text};
    /* Only a parent with no namespace may name one, as "namespace/name". */
    char *slash = *sf_namespace(parent) ? NULL : strchr(text, '/');
    if (slash) {
        *slash = '\0';
        lookup.namespace_name = text;
        lookup.name = slash + 1;
    }
    bool lacks_namespace = group->kind.namespaced && !*(slash ? text : sf_namespace(parent));
    return lacks_namespace ? SF_OK : add_found(rc, group, &lookup);
}

static sf_status add_referenced(sf_reconcile *rc, struct sf_related_group *group,
                                const sf_object *parent, const char *path)
{
    sf_value names = sf_get(parent, path);
    if (!sf_is_array(names))
        return add_named(rc, group, parent, names);
    sf_status status = SF_OK;
    for (sf_cursor name = sf_each(names); status == SF_OK && sf_next(&name);)
        status = add_named(rc, group, parent, name.value);
    return status;
}

static sf_status add_matching_in(sf_reconcile *rc, struct sf_related_group *group,
                                 const struct sf_related_rule *rule, const char *namespace_name)
{
    sf_lookup lookup = {.size = sizeof lookup,
                        .api_version = rule->resource.api_version,
                        .resource = rule->resource.resource,
                        .namespace_name = namespace_name,
                        .selector = rule->selector};
    sf_status status = sf_count(rule->names) ? SF_OK : add_found(rc, group, &lookup);
    for (sf_cursor name = sf_each(rule->names); status == SF_OK && sf_next(&name);) {
        lookup.name = sf_text(rc, name.value);
        status = add_found(rc, group, &lookup);
    }
    return status;
}

static sf_status add_matching(sf_reconcile *rc, struct sf_related_group *group,
                              const struct sf_related_rule *rule)
{
    if (!sf_is_set(rule->namespace_selector) || !group->kind.namespaced)
        return add_matching_in(rc, group, rule, rule->namespace_name);
    sf_objects namespaces;
    sf_status status =
        sf_follow(rc,
                  &(sf_lookup){.size = sizeof(sf_lookup),
                               .api_version = "v1",
                               .resource = "namespaces",
                               .name = *rule->namespace_name ? rule->namespace_name : NULL,
                               .selector = rule->namespace_selector},
                  &namespaces);
    for (size_t i = 0; status == SF_OK && i < namespaces.count; i++)
        status = add_matching_in(rc, group, rule, sf_name(namespaces.items[i]));
    return status;
}

static int compare_names(const void *left, const void *right)
{
    const sf_object *a = *(const sf_object *const *)left;
    const sf_object *b = *(const sf_object *const *)right;
    int order = strcmp(sf_namespace(a), sf_namespace(b));
    return order ? order : strcmp(sf_name(a), sf_name(b));
}

static void drop_repeats(struct sf_related_group *group)
{
    if (group->count < 2)
        return;
    qsort((void *)group->items, group->count, sizeof(const sf_object *), compare_names);
    size_t distinct = 1;
    for (size_t i = 1; i < group->count; i++) {
        if (compare_names(&group->items[distinct - 1], &group->items[i]) != 0)
            group->items[distinct++] = group->items[i];
    }
    group->count = distinct;
}

sf_status sf_related_find(sf_reconcile *rc, const struct sf_hook_resources *watches,
                          const struct sf_related_rules *rules, const sf_object *parent,
                          struct sf_related *related, struct sf_error *err)
{
    for (size_t i = 0; i < watches->count; i++) {
        struct sf_related_group *group = group_for(rc, related, &watches->items[i]);
        if (!group || add_referenced(rc, group, parent, watches->items[i].referenced_by) != SF_OK)
            return sf_fail(err, sf_cancelled(rc) ? SF_ECANCELLED : SF_EINVAL, "watches[%zu]: %s", i,
                           sf_last_error(rc));
    }
    for (size_t i = 0; i < rules->count; i++) {
        struct sf_related_group *group = group_for(rc, related, &rules->items[i].resource);
        if (!group || add_matching(rc, group, &rules->items[i]) != SF_OK)
            return sf_fail(err, sf_cancelled(rc) ? SF_ECANCELLED : SF_EINVAL,
                           "customize hook: relatedResources[%zu]: %s", i, sf_last_error(rc));
    }
    for (size_t i = 0; i < related->count; i++)
        drop_repeats(&related->groups[i]);
    return SF_OK;
}

void sf_related_free(struct sf_related *related)
{
    for (size_t i = 0; i < related->count; i++)
        free((void *)related->groups[i].items);
    free(related->groups);
}
