#include "controller/edits.h"
#include "controller/references.h"
#include "kube/object.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <shardfleet/controller.h>

TestSuite(edits, .timeout = 60);

static sf_value json(const char *quoted)
{
    const char *text = text_replace(quoted, "'", "\"");
    sf_value value = sf_parse(text, strlen(text));
    cr_assert_not_null(value.json, "not JSON: %s", text);
    return value;
}

static const sf_object *object_with(const char *metadata, const char *rest)
{
    const sf_object *object = sf_object_new(
        json(textf("{'metadata':{'name':'n','namespace':'ns','uid':'u'%s}%s}", metadata, rest)),
        "v1", "Thing");
    sf_object_keep(test_arena(), object);
    return object;
}

static void assert_json(sf_value actual, const char *expected)
{
    cr_assert(sf_equal(actual, json(expected)), "got %.*s", (int)actual.size, actual.json);
}

static void assert_patch(struct sf_edits edits, const char *rest, const char *operations)
{
    struct sf_buf patch = {0};
    cr_assert(sf_edits_status_patch(&edits, object_with("", rest), &patch));
    assert_json(sf_buf_value(&patch),
                textf("[{'op':'test','path':'/metadata/uid','value':'u'},%s]", operations));
    sf_buf_free(&patch);
    sf_edits_free(&edits);
}

Test(edits, an_unchanged_status_makes_none)
{
    struct sf_edits edits =
        sf_edits_of_status(json("{'a':1,'conditions':[{'type':'A'},{'type':'B'}]}"),
                           json("{'conditions':[{'type':'B'},{'type':'A'}],'a':1,'b':null}"));
    cr_assert(sf_edits_are_empty(&edits));
}

Test(edits, a_patch_names_only_what_changed_and_keeps_values_exact)
{
    assert_patch(sf_edits_of_status(json("{'same':1,'gone':2}"),
                                    json("{'same':1,'a/b~\\u0000c':9007199254740993}")),
                 ",'status':{'same':1,'gone':2,'theirs':3}",
                 "{'op':'add','path':'/status/a~1b~0\\u0000c','value':9007199254740993},"
                 "{'op':'add','path':'/status/gone','value':null},"
                 "{'op':'remove','path':'/status/gone','value':null}");
}

Test(edits, a_first_status_does_not_overwrite_one_that_appears)
{
    assert_patch(sf_edits_of_status((sf_value){0}, json("{'a':1}")), "",
                 "{'op':'test','path':'/status','value':null},"
                 "{'op':'add','path':'/status','value':{'a':1}}");
}

Test(edits, a_condition_that_another_wrote_meanwhile_is_kept)
{
    assert_patch(sf_edits_of_status(json("{}"), json("{'conditions':[{'type':'Mine'}]}")),
                 ",'status':{'conditions':[{'type':'Theirs'}]}",
                 "{'op':'test','path':'/status/conditions','value':[{'type':'Theirs'}]},"
                 "{'op':'add','path':'/status/conditions',"
                 "'value':[{'type':'Theirs'},{'type':'Mine'}]}");
}

Test(edits, conditions_without_types_of_their_own_are_replaced_whole)
{
    assert_patch(sf_edits_of_status(json("{}"), json("{'conditions':[{'type':'A'},{'type':'A'}]}")),
                 ",'status':{}",
                 "{'op':'add','path':'/status/conditions','value':[{'type':'A'},{'type':'A'}]}");
}

Test(edits, merged_ones_end_as_the_later_and_can_be_previewed)
{
    struct sf_edits edits = sf_edits_of_status(json("{'old':0}"), json("{'a':1,'b':1}"));
    struct sf_edits later = sf_edits_of_status(json("{'a':1,'b':1}"), json("{'a':2}"));
    sf_edits_set_annotations(&later, json("{'x':'1','y':'1'}"), json("{'x':'1','y':null,'z':'1'}"));
    assert_json(later.annotations, "{'y':null,'z':'1'}");
    sf_edits_merge(&edits, &later);
    cr_assert(sf_edits_are_empty(&later));

    const sf_object *preview = sf_edits_preview(
        &edits, object_with(",'annotations':{'x':'1','y':'1'}", ",'status':{'old':0,'c':1}"));
    assert_json(sf_get(preview, "/status"), "{'a':2,'c':1}");
    assert_json(sf_get(preview, "/metadata/annotations"), "{'x':'1','z':'1'}");
    sf_object_unref(preview);
    sf_edits_free(&edits);
}

Test(edits, one_change_is_found_among_as_many_members_as_an_object_can_hold)
{
    struct sf_buf members = {0};
    for (int i = 0; i < 100 * 1000; i++)
        sf_buf_printf(&members, "\"k%d\":\"\",", i);
    const char *others = test_keep(sf_buf_take(&members));
    const char *had = textf("{%s\"\\u006cast\":\"1\"}", others);
    const char *has = textf("{%s\"last\":\"2\"}", others);
    sf_value before = sf_parse(had, strlen(had));

    struct sf_edits edits = sf_edits_of_status(before, sf_parse(has, strlen(has)));
    sf_edits_set_annotations(&edits, before, json("{'k7':'','k8':null,'last':'1'}"));
    assert_json(edits.status, "{'last':'2'}");
    assert_json(edits.annotations, "{'k8':null}");
    sf_edits_free(&edits);
}

Test(predicates, the_default_ignores_only_status_and_bookkeeping)
{
    const sf_object *before = object_with(",'resourceVersion':'1'", ",'data':{'a':1},'status':{}");
    const sf_object *status = object_with(",'resourceVersion':'2','finalizers':['f']",
                                          ",'status':{'a':1},'data':{'a':1}");
    cr_assert_not(sf_spec_or_metadata_changed(before, status, NULL));
    cr_assert(sf_anything_changed(before, status, NULL));
    cr_assert_not(sf_anything_changed(before, before, NULL));

    const sf_object *changed[] = {
        object_with("", ",'data':{'a':2}"),
        object_with("", ""),
        object_with("", ",'data':{'a':1},'spec':{}"),
        object_with(",'labels':{'a':'b'}", ",'data':{'a':1}"),
    };
    for (size_t i = 0; i < sizeof changed / sizeof changed[0]; i++)
        cr_assert(sf_spec_or_metadata_changed(before, changed[i], NULL), "case %zu", i);
}

Test(predicates, a_handoff_that_comes_to_nothing_is_no_change)
{
    const sf_object *before = object_with(",'labels':{'a':'b'}", "");
    const sf_object *marked =
        object_with(",'labels':{'a':'b','drain.shardfleet.io/r':'s1'},'annotations':"
                    "{'assigned.shardfleet.io/r':'s1',"
                    "'handoff.shardfleet.io/r':'{}','load.shardfleet.io/r':'s1'}",
                    "");
    cr_assert_not(sf_anything_changed(before, marked, NULL));
    cr_assert_not(sf_anything_changed(marked, before, NULL));
    const sf_object *annotated =
        object_with(",'labels':{'a':'b'},'annotations':{'shardfleet.io/other':''}", "");
    cr_assert(sf_spec_or_metadata_changed(marked, annotated, NULL));
}

static void count_referrer(void *count, const char *referrer)
{
    cr_assert_str_eq(referrer, "ns/n");
    ++*(int *)count;
}

static int referrers(const struct sf_references *references, const char *key)
{
    int count = 0;
    sf_references_each(references, key, count_referrer, &count);
    return count;
}

Test(references, follow_an_object_as_it_changes_and_goes)
{
    struct sf_references references = {.path = "/spec/uses", .namespaced = true};
    const sf_object *one = object_with("", ",'spec':{'uses':'a'}");
    const sf_object *many = object_with("", ",'spec':{'uses':['b','b',7,'c']}");
    sf_references_update(&references, NULL, one);
    cr_assert_eq(referrers(&references, "ns/a"), 1);
    cr_assert_eq(referrers(&references, "other/a"), 0);
    sf_references_update(&references, one, many);
    cr_assert_eq(referrers(&references, "ns/a"), 0);
    cr_assert_eq(referrers(&references, "ns/b"), 1);
    sf_references_update(&references, many, NULL);
    cr_assert_null(references.referents);
}
