/* No reply that is accepted has a child of another kind or outside its parent's namespace. */
#include "controller/merge.h"
#include "fuzz.h"
#include "hook/customize.h"
#include "hook/reply.h"

static struct sf_hook_resource owned[] = {{"v1", "configmaps"}, {"v1", "namespaces"}};
static const struct sf_hook_kind kinds[] = {{&owned[0], "ConfigMap", true},
                                            {&owned[1], "Namespace", false}};

/* A child that has been merged into an empty one is then as wanted. */
static void check_merge(sf_value wanted)
{
    struct sf_buf fields = {0};
    struct sf_buf once = {0};
    struct sf_buf twice = {0};
    sf_buf_add_field_set(&fields, wanted);
    sf_buf_add_merged(&once, SF_JSON("{}"), wanted, (sf_value){0}, NULL);
    assert(is_json(sf_buf_value(&fields)) && is_json(sf_buf_value(&once)));
    sf_buf_add_merged(&twice, sf_buf_value(&once), wanted, sf_buf_value(&fields), NULL);
    assert(sf_equal(sf_buf_value(&once), sf_buf_value(&twice)));
    sf_buf_free(&fields);
    sf_buf_free(&once);
    sf_buf_free(&twice);
}

static void try_rules(const char *text, size_t size)
{
    struct sf_arena arena = {0};
    struct sf_related_rules rules;
    struct sf_error err;
    if (sf_customize_reply_parse(&(struct sf_hook_target){0}, "home",
                                 &(struct sf_buf){(char *)text, size}, &arena, &rules,
                                 &err) == SF_OK) {
        for (size_t i = 0; i < rules.count; i++)
            assert(sf_same(rules.items[i].namespace_name, "home"));
    }
    sf_arena_clear(&arena);
}

static void check_child(const struct sf_wanted_child *child, const char *home)
{
    sf_value json = sf_doc_value(child->doc);
    sf_value place = sf_at(json, "/metadata/namespace");
    assert(is_json(json) && !sf_json_repeated_key(json).json);
    assert(sf_string_is(sf_member(json, "kind"), child->kind->kind));
    assert(sf_string_is(sf_at(json, "/metadata/name"), child->name) && !strchr(child->name, '/'));
    check_merge(json);
    if (*home) {
        assert(child->kind->namespaced && sf_same(child->namespace_name, home));
        assert(!sf_is_set(place) || sf_string_is(place, "") || sf_string_is(place, home));
    }
}

static void try_reply(const char *text, size_t size, const char *home, const char *decorator)
{
    struct sf_hook_spec spec = {.owns = {owned, SF_COUNT_OF(owned)},
                                .decorator = decorator,
                                .generate_selector = !decorator};
    struct sf_hook_question question = {&spec, kinds, home, "uid", true};
    struct sf_arena arena = {0};
    struct sf_hook_reply *reply;
    struct sf_error err;
    if (sf_hook_reply_parse(&question, text, size, &arena, &reply, &err) == SF_OK) {
        assert(reply->resync_after_ms >= 0);
        for (size_t i = 0; i < reply->child_count; i++)
            check_child(&reply->children[i], home);
    }
    sf_arena_clear(&arena);
}

void fuzz(const char *text, size_t size)
{
    try_rules(text, size);
    try_reply(text, size, "home", NULL);
    try_reply(text, size, "", NULL);
    try_reply(text, size, "home", "decorator");
}
