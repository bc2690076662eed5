/* No reply that is accepted has a child of another kind or outside its parent's namespace. */
#include "fuzz.h"
#include "hook/reply.h"

static struct sf_hook_resource owned[] = {{"v1", "configmaps"}, {"v1", "namespaces"}};
static const struct sf_hook_kind kinds[] = {{&owned[0], "ConfigMap", true},
                                            {&owned[1], "Namespace", false}};

static void check_child(const struct sf_wanted_child *child, const char *home)
{
    sf_value json = sf_doc_value(child->doc);
    sf_value place = sf_at(json, "/metadata/namespace");
    assert(is_json(json) && !sf_json_repeated_key(json).json);
    assert(sf_string_is(sf_member(json, "kind"), child->kind->kind));
    assert(sf_string_is(sf_at(json, "/metadata/name"), child->name) && !strchr(child->name, '/'));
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
    try_reply(text, size, "home", NULL);
    try_reply(text, size, "", NULL);
    try_reply(text, size, "home", "decorator");
}
