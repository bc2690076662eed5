#include "hook/reply.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <string.h>

static struct sf_hook_resource owned[] = {{"v1", "configmaps"}, {"v1", "namespaces"}};
static const struct sf_hook_kind kinds[] = {{&owned[0], "ConfigMap", true},
                                            {&owned[1], "Namespace", false}};
static struct sf_hook_spec spec = {.owns = {owned, 2}};
static struct sf_hook_question question = {&spec, kinds, "home", "parent-uid", true};
static struct sf_arena arena;
static struct sf_hook_reply *reply;
static struct sf_error err;

static void tear_down(void)
{
    sf_arena_clear(&arena);
    test_finish();
}

TestSuite(reply, .fini = tear_down, .timeout = 120);

static sf_status parse(const char *text)
{
    return sf_hook_reply_parse(&question, text, strlen(text), &arena, &reply, &err);
}

static void accept(const char *text)
{
    cr_assert_eq(parse(text), SF_OK, "%s: %s", text, err.message);
}

static void refuse(const char *text, const char *message)
{
    cr_assert_neq(parse(text), SF_OK, "%.200s", text);
    cr_expect(strstr(err.message, message), "%.200s: %s", text, err.message);
}

static const char *with_child(const char *kind, const char *metadata)
{
    return jsonf("{'children': [null, {'apiVersion': 'v1', 'kind': '%s', 'metadata': {%s}}]}", kind,
                 jsonf(metadata, ""));
}

Test(reply, reads_every_field)
{
    accept(jsonf("{'status': {'a': 1}, 'resyncAfterSeconds': 0.0001, 'finalized': true, 'x': 1,"
                 " 'children': null}"));
    cr_expect(sf_equal(reply->status, SF_JSON("{\"a\":1}")));
    cr_expect_eq(reply->resync_after_ms, 1);
    cr_expect(reply->finalized);
    accept(jsonf("{'resyncAfterSeconds': 1e300}"));
    cr_expect_eq(reply->resync_after_ms, 365LL * 24 * 3600 * 1000);
    accept(jsonf("{'resyncAfterSeconds': -1}"));
    cr_expect_eq(reply->resync_after_ms, 0);
}

Test(reply, a_child_is_in_its_parents_namespace_by_default)
{
    spec.generate_selector = true;
    accept(with_child("ConfigMap", "'name': 'a', 'namespace': ''"));
    cr_assert_eq(reply->child_count, 1);
    cr_expect_eq(sf_hook_reply_find(reply, &kinds[0], "home", "a"), &reply->children[0]);
    cr_expect_null(sf_hook_reply_find(reply, &kinds[1], "home", "a"));
    sf_value child = sf_doc_value(reply->children[0].doc);
    cr_expect(sf_string_is(sf_at(child, "/metadata/labels/controller-uid"), "parent-uid"));
}

Test(reply, refuses_a_child_out_of_bounds)
{
    refuse(with_child("Secret", "'name': 'a'"), "children[1]: the controller does not own kind");
    refuse(with_child("Namespace", "'name': 'a'"), "cluster-scoped");
    refuse(with_child("ConfigMap", "'name': 'a', 'namespace': 'away'"), "not its parent's");
    refuse(with_child("ConfigMap", "'name': 'a', 'namespace': 'home\\u0000'"), "not its parent's");
    refuse(with_child("ConfigMap", "'name': 'a', 'namespace': 'home', 'namespace': 'away'"),
           "twice");
    refuse(with_child("ConfigMap", "'name': '../secrets/a'"), "not a valid name");
    refuse(with_child("ConfigMap", "'name': 'a\\u0000b'"), "not a valid name");
    refuse(with_child("ConfigMap", "'generateName': 'a-'"), "metadata.name is missing");
    refuse(with_child("ConfigMap", "'name': 'a', 'labels': {'n': 1}"), "\"n\" must be a string");
    refuse(with_child("ConfigMap",
                      "'name': 'a', 'ownerReferences': [{'uid': 'x', 'controller': true}]"),
           "another object as its controller");
}

Test(reply, a_cluster_scoped_parent_may_use_any_namespace_but_must_name_it)
{
    question.parent_namespace = "";
    accept(with_child("ConfigMap", "'name': 'a', 'namespace': 'away'"));
    cr_expect_not_null(sf_hook_reply_find(reply, &kinds[0], "away", "a"));
    accept(with_child("Namespace", "'name': 'a', 'namespace': 'ignored'"));
    cr_expect_not_null(sf_hook_reply_find(reply, &kinds[1], "", "a"));
    refuse(with_child("ConfigMap", "'name': 'a'"), "needs a valid metadata.namespace");
}

Test(reply, refuses_the_wrong_shape)
{
    const char *child =
        jsonf("{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': 'a'}}");
    refuse("null", "must be a JSON object");
    refuse("{}{}", "more text follows");
    refuse(jsonf("{'children': {}}"), "children must be an array");
    refuse(jsonf("{'children': [7]}"), "children[0]: must be an object");
    refuse(jsonf("{'children': [%s, %s]}", child, child),
           "children[1]: ConfigMap a is listed twice");
    refuse(jsonf("{'status': 'ok'}"), "status must be an object");
    refuse(jsonf("{'finalized': 'true'}"), "finalized must be true or false");
    refuse(jsonf("{'resyncAfterSeconds': '5'}"), "resyncAfterSeconds must be a number");
}

Test(reply, refuses_a_number_that_kubernetes_cannot_hold)
{
    refuse(jsonf("{'status': {'a': [1, {'b': 1e999}]}}"), "the number 1e999 is too large");
    refuse(jsonf("{'resyncAfterSeconds': -2E+308}"), "the number -2E+308 is too large");
    refuse(with_child("ConfigMap", textf("'name': 'a', 'generation': 1%0400d", 0)), "too large");
    accept(jsonf("{'status': {'1e999': '1e999', 'a': 1e308, 'b': 1e-999, 'c': [true, null]}}"));
}

Test(reply, an_unknown_key_is_not_taken_for_an_empty_list)
{
    accept("{}");
    refuse(jsonf("{'status': {}, 'childern': []}"), "unknown key \"childern\" and no \"children\"");
    refuse(jsonf("{'attachments': []}"), "unknown key");
    question.has_children = false;
    accept(jsonf("{'status': {}, 'comment': 'harmless'}"));
    refuse(jsonf("{'error': 'oops'}"), "unknown key \"error\"");
}

Test(reply, a_decorators_attachments_carry_its_name)
{
    spec.decorator = "paint";
    accept(jsonf("{'labels': {'a': null}, 'attachments': [{'apiVersion': 'v1', 'kind': 'ConfigMap',"
                 " 'metadata': {'name': 'a', 'annotations': null}}]}"));
    sf_value annotations = sf_at(sf_doc_value(reply->children[0].doc), "/metadata/annotations");
    cr_expect(sf_string_is(sf_member(annotations, SF_DECORATOR_ANNOTATION), "paint"));
    cr_expect_eq(sf_count(reply->labels), 1);
    refuse(jsonf("{'annotations': {'a': true}}"),
           "annotations: the value of \"a\" must be a string");
}

Test(reply, refuses_too_many_children_before_building_any)
{
    struct sf_buf text = {0};
    sf_buf_add_text(&text, "{\"children\":[");
    for (int i = 0; i < SF_HOOK_MAX_CHILDREN; i++)
        sf_buf_add_text(&text, "{},");
    sf_buf_add_text(&text, "{}]}");
    refuse(text.data, "the limit is 50000");
    sf_buf_free(&text);
}
