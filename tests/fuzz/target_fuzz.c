/* A URL that the proxy has rewritten means what it did, but for the edits. */
#include "fuzz.h"
#include "shard/wrap/proxy/target.h"

static size_t count_pairs(const struct sf_target *target, const char *key)
{
    size_t count = 0;
    for (size_t i = 0; i < target->pair_count; i++)
        count += sf_same(target->pairs[i].key, key);
    return count;
}

static void check(struct sf_arena *arena, const struct sf_target *target)
{
    struct sf_target_edit edit = {*target->name ? "renamed" : NULL, "shard=a", .is_fresh = true};
    struct sf_buf url = {0};
    struct sf_target after;
    sf_target_write(target, &edit, &url);
    sf_status status = sf_target_parse(arena, url.data, &after, NULL);
    sf_buf_free(&url);
    assert(status == SF_OK && !after.has_bad_pair);

    assert(sf_same(after.group, target->group) && sf_same(after.plural, target->plural));
    assert(sf_same(after.namespace_name, target->namespace_name));
    assert(sf_same(after.name, edit.name ? edit.name : ""));
    assert(sf_same(after.subresource, target->subresource));
    assert(sf_target_is_watch(&after) == sf_target_is_watch(target));
    assert(!sf_target_query(&after, "resourceVersion"));

    const char *own = sf_target_query(target, "labelSelector");
    const char *selector = sf_target_query(&after, "labelSelector");
    assert(count_pairs(&after, "labelSelector") == 1);
    if (own && own[strspn(own, " \t\r\n")])
        assert(sf_same(selector, sf_arena_format(arena, "shard=a,%s", own)));
    else
        assert(sf_same(selector, "shard=a"));
}

void fuzz(const char *text, size_t size)
{
    struct sf_arena arena = {0};
    struct sf_target target;
    struct sf_error err;
    const char *terminated = sf_arena_keep(&arena, sf_strndup(text, size), free);
    if (sf_target_parse(&arena, terminated, &target, &err) == SF_OK)
        check(&arena, &target);
    sf_arena_clear(&arena);
}
