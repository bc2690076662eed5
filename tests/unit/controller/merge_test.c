#include "controller/merge.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

TestSuite(merge, .timeout = 60);

static sf_value parsed(const char *quoted)
{
    const char *text = jsonf(quoted, "");
    return sf_parse(text, strlen(text));
}

static void assert_merges(const char *before, const char *live, const char *wanted,
                          const char *expected)
{
    struct sf_buf applied = {0};
    struct sf_buf merged = {0};
    sf_buf_add_field_set(&applied, parsed(before));
    sf_buf_add_merged(&merged, parsed(live), parsed(wanted), sf_buf_value(&applied), NULL);
    cr_assert(sf_equal(sf_parse(merged.data, merged.size), parsed(expected)), "got %s",
              merged.data);
    sf_buf_free(&applied);
    sf_buf_free(&merged);
}

Test(merge, keeps_what_others_added_to_maps_and_keyed_lists_in_its_place)
{
    assert_merges("{'s': {'containers': [{'name': 'a'}, {'name': 'b'}], 'labels': {'x': '1'}}}",
                  "{'s': {'containers': [{'name': 'proxy'}, {'name': 'a', 'd': 1}, {'name': 'b'}],"
                  " 'labels': {'x': '1', 'y': '2'}, 'replicas': 7}}",
                  "{'s': {'containers': [{'name': 'c'}, {'name': 'a'}]}}",
                  "{'s': {'containers': [{'name': 'proxy'}, {'name': 'c'}, {'name': 'a', 'd': 1}],"
                  " 'labels': {'y': '2'}, 'replicas': 7}}");
}

Test(merge, removes_what_others_added_to_any_other_list)
{
    const char *wish = "{'subjects': [{'name': 'a'}]}";
    assert_merges(wish, "{'subjects': [{'name': 'a'}, {'name': 'b'}]}", wish, wish);
}

Test(merge, removes_what_others_added_inside_such_a_list_or_to_a_selector_but_not_a_default)
{
    const char *wish = "{'s': {'podSelector': {}, 'ingress': [{'ports': [{'port': 80}]}]}}";
    assert_merges(wish,
                  "{'s': {'podSelector': {'matchLabels': {'a': 'b'}}, 'ingress': [{'ports': "
                  "[{'port': 80}], 'from': [{}]}]}}",
                  wish, wish);
    const char *stored =
        "{'s': {'podSelector': {}, 'ingress': [{'ports': [{'port': 80, 'protocol': 'TCP'}]}]}}";
    assert_merges(wish, stored, wish, stored);
}

Test(merge, lets_no_second_variable_override_the_wanted_one)
{
    const char *wish = "{'s': {'env': [{'name': 'A', 'value': '1'}]}}";
    assert_merges(wish,
                  "{'s': {'env': [{'name': 'A', 'value': '1'}, {'name': 'A', 'value': '2'}]}}",
                  wish, wish);
}

Test(merge, has_the_server_derive_a_policys_types_again)
{
    const char *wish = "{'s': {'egress': [{}]}}";
    assert_merges("{'s': {}}", "{'s': {'policyTypes': ['Ingress']}}", wish, wish);
}

Test(merge, takes_a_missing_list_or_null_for_an_empty_one)
{
    const char *wish = "{'s': {'env': [], 'args': [], 'labels': {}, 'at': null}}";
    assert_merges(wish, "{'s': {}}", wish, "{'s': {}}");
}

Test(merge, keeps_what_is_empty_in_a_custom_resource_but_not_in_its_metadata)
{
    const char *wish = "{'apiVersion': 'gateway.networking.k8s.io/v1', 'metadata': {'finalizers': "
                       "[]}, 's': {'env': [], 'args': [], 'labels': {}}}";
    assert_merges(wish, "{'metadata': {'finalizers': ['f']}, 's': {'env': [{'name': 'A'}]}}", wish,
                  "{'apiVersion': 'gateway.networking.k8s.io/v1', 'metadata': {'finalizers': "
                  "['f']}, 's': {'env': [], 'args': [], 'labels': {}}}");
}

Test(merge, has_a_pull_policy_derived_again_unless_somebody_chose_it)
{
    static const char *const defaults[][2] = {
        {"i", "Always"},         {"i:latest", "Always"},
        {"h:5000/i", "Always"},  {"i:latest@sha256:0", "Always"},
        {"i:1", "IfNotPresent"}, {"i@sha256:0", "IfNotPresent"}};
    static const char *const policies[] = {"Always", "IfNotPresent", "Never"};
    const char *wish = "{'s': {'image': 'new'}}";
    const char *container = "{'s': {'image': '%s', 'imagePullPolicy': '%s'}}";
    for (size_t i = 0; i < 3 * sizeof defaults / sizeof *defaults; i++) {
        const char *policy = policies[i % 3];
        bool is_default = strcmp(policy, defaults[i / 3][1]) == 0;
        assert_merges(wish, textf(container, defaults[i / 3][0], policy), wish,
                      is_default ? wish : textf(container, "new", policy));
    }
    assert_merges("{}", "{'image': {'reference': 'i', 'pullPolicy': 'Always'}}",
                  "{'image': {'reference': 'i:1'}}", "{'image': {'reference': 'i:1'}}");
}

Test(merge, a_field_set_holds_no_values_but_keys)
{
    struct sf_buf fields = {0};
    sf_buf_add_field_set(&fields, parsed("{'data': {'k': 'hush'}, 'args': ['hush'],"
                                         " 'env': [{'name': 'N', 'value': 'hush'}]}"));
    cr_assert(!strstr(fields.data, "hush") && strstr(fields.data, "\"N\""), "%s", fields.data);
    sf_buf_free(&fields);
}

Test(merge, a_dispute_widens_to_the_top_and_then_ends)
{
    sf_value refusal = parsed("{'details': {'causes': [{'field': 'spec.ports[0].name'},"
                              " {'field': 'metadata.labels'}]}}");
    struct sf_disputes disputes = {0};
    const char *const steps[] = {"spec.ports[0].name", "spec.ports[0]", "spec.ports", "spec"};
    for (size_t i = 0; i < 4; i++) {
        cr_assert(sf_disputes_widen(&disputes, refusal) && disputes.count == 1);
        cr_assert_str_eq(disputes.paths[0], steps[i]);
    }
    cr_assert(!sf_disputes_widen(&disputes, refusal));
    sf_disputes_free(&disputes);
}
