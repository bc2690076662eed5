#include "hook/customize.h"

#include "base/text.h"
#include "hook/reply.h"

#define RULES "relatedResources"

enum {
    MAX_RULES = 1000
};

static sf_status check_shape(sf_value json, bool strict, struct sf_error *err)
{
    static const char *const keys[] = {"apiVersion", "resource",      "namespace",
                                       "names",      "labelSelector", "namespaceSelector"};
    static const sf_type types[] = {SF_STRING, SF_STRING, SF_STRING,
                                    SF_ARRAY,  SF_OBJECT, SF_OBJECT};
    for (size_t i = 0; i < SF_COUNT_OF(keys); i++) {
        if (sf_hook_expect(sf_member(json, keys[i]), types[i], keys[i], err) != SF_OK)
            return SF_EINVAL;
    }
    SF_EACH (name, sf_member(json, "names")) {
        if (!sf_is_string(name.value))
            return sf_fail(err, SF_EINVAL, "names must hold only strings");
    }
    return strict ? sf_hook_expect_keys(json, keys, SF_COUNT_OF(keys), err) : SF_OK;
}

/* `home` is the only namespace that the rule may look in, or "". */
static sf_status read_rule(sf_value json, const char *home, struct sf_arena *arena,
                           struct sf_related_rule *rule, struct sf_error *err)
{
    const char *namespace_name = sf_json_string(arena, sf_member(json, "namespace"));
    *rule = (struct sf_related_rule){
        .resource = {sf_json_string(arena, sf_member(json, "apiVersion")),
                     sf_json_string(arena, sf_member(json, "resource"))},
        .namespace_name = sf_is_empty(namespace_name) ? home : namespace_name,
        .names = sf_member(json, "names"),
        .selector = sf_member(json, "labelSelector"),
        .namespace_selector = sf_member(json, "namespaceSelector"),
    };
    if (sf_is_empty(rule->resource.api_version) || sf_is_empty(rule->resource.resource))
        return sf_fail(err, SF_EINVAL, "must be an object with an apiVersion and a resource");
    if (*home && (!sf_same(rule->namespace_name, home) || sf_is_set(rule->namespace_selector)))
        return sf_fail(err, SF_EINVAL,
                       "only a hook of version v2 may look outside its parent's namespace");
    return SF_OK;
}

sf_status sf_customize_reply_parse(const struct sf_hook_target *hook, const char *parent_namespace,
                                   const struct sf_buf *text, struct sf_arena *arena,
                                   struct sf_related_rules *rules, struct sf_error *err)
{
    static const char *const keys[] = {RULES};
    sf_value json;
    sf_status status = sf_hook_parse_object(text->data, text->size, &json, err);
    if (status != SF_OK)
        return status;
    /* {"error": "..."} must not be taken for "nothing", on which a hook may drop its children. */
    sf_value list = sf_member(json, RULES);
    if (((hook->strict || !list.json) && sf_hook_expect_keys(json, keys, 1, err) != SF_OK) ||
        sf_hook_expect(list, SF_ARRAY, RULES, err) != SF_OK)
        return SF_EINVAL;
    if (sf_count(list) > MAX_RULES)
        return sf_fail(err, SF_ETOOLARGE, RULES " has %zu entries; the limit is %d", sf_count(list),
                       MAX_RULES);

    const char *home = hook->version == SF_HOOK_V1 ? parent_namespace : "";
    *rules = (struct sf_related_rules){sf_arena_alloc(arena, sf_count(list), sizeof *rules->items)};
    SF_EACH (item, list) {
        if (check_shape(item.value, hook->strict, err) != SF_OK ||
            read_rule(item.value, home, arena, &rules->items[rules->count], err) != SF_OK)
            return sf_wrap(err, RULES "[%zu]", rules->count);
        rules->count++;
    }
    return SF_OK;
}
