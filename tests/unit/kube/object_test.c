#include "base/json.h"
#include "kube/object.h"
#include "support/http.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(object, .timeout = 60);

static const sf_object *object_of(const char *json)
{
    sf_value value = sf_parse(json, strlen(json));
    cr_assert(value.json, "%s", json);
    return sf_object_new(value, "v1", "Thing");
}

Test(object, drops_managed_fields_wherever_they_stand)
{
    const char *cases[] = {
        jsonf("{'managedFields': [{'a': 1}] , 'name': 'n', 'labels': {'k': 'v'}}"),
        jsonf("{'name': 'n', 'managedFields': null, 'labels': {'k': 'v'}}"),
        jsonf("{'labels': {'k': 'v'}, 'name': 'n' , 'managedFields': [] }"),
        jsonf("{'labels': {'k': 'v'}, 'name': 'n'}"),
    };
    sf_value expected = SF_JSON("{\"name\":\"n\",\"labels\":{\"k\":\"v\"}}");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const sf_object *object = object_of(
            jsonf("{'spec': {'managedFields': 1}, 'metadata': %s, 'status': {'s': 2}}", cases[i]));
        sf_value whole = sf_get(object, "");
        cr_assert(sf_parse(whole.json, whole.size).json, "%s", whole.json);
        cr_expect(sf_equal(sf_member(whole, "metadata"), expected), "%s", whole.json);
        cr_expect(sf_equal(sf_object_metadata(object), expected));
        cr_expect(sf_string_is(sf_label(object, "k"), "v"));
        cr_expect_eq(sf_to_int(sf_get(object, "/status/s"), 0), 2);
        cr_expect_eq(sf_to_int(sf_get(object, "/spec/managedFields"), 0), 1);
        cr_expect(json_is(whole, "/apiVersion", "v1") && json_is(whole, "/kind", "Thing"));
        sf_object_unref(object);
    }
}

Test(object, offers_its_metadata)
{
    const sf_object *object = object_of(jsonf(
        "{'kind': 'Own', 'statusCode': 7, 'metadata': {'name': 'n', 'namespace': 'ns', 'uid': 'u',"
        " 'resourceVersion': '18446744073709551615', 'generation': 3, 'finalizers': ['f'],"
        " 'deletionTimestamp': '2030-01-01T00:00:00Z', 'annotations': {'a/b': 'c'},"
        " 'ownerReferences': [{'uid': 'x'}, {'uid': 'y', 'controller': true}]}}"));
    cr_expect_str_eq(sf_object_key(object), "ns/n");
    cr_expect_str_eq(sf_name(object), "n");
    cr_expect_str_eq(sf_namespace(object), "ns");
    cr_expect_str_eq(sf_uid(object), "u");
    cr_expect_str_eq(sf_resource_version(object), "18446744073709551615");
    cr_expect_eq(sf_object_version(object), UINT64_MAX);
    cr_expect_eq(sf_generation(object), 3);
    cr_expect(sf_is_deleting(object));
    cr_expect(sf_has_finalizer(object, "f") && !sf_has_finalizer(object, "g"));
    cr_expect(sf_string_is(sf_annotation(object, "a/b"), "c"));
    cr_expect(json_is(sf_controller_owner(object), "/uid", "y"));
    cr_expect(sf_string_is(sf_get(object, "/kind"), "Own"));
    cr_expect_eq(sf_to_int(sf_get(object, "/statusCode"), 0), 7);
    cr_expect_null(sf_object_status(object).json);
    sf_object_unref(object);
}

Test(object, takes_null_for_any_field)
{
    const sf_object *object = object_of(jsonf(
        "{'status': null, 'metadata': {'name': 'n', 'namespace': null, 'uid': null, 'labels': null,"
        " 'resourceVersion': null, 'deletionTimestamp': null, 'ownerReferences': null}}"));
    cr_expect_str_eq(sf_object_key(object), "n");
    cr_expect(!*sf_namespace(object) && !*sf_uid(object) && !*sf_resource_version(object));
    cr_expect(!sf_is_deleting(object) && !sf_label(object, "k").json);
    cr_expect_null(sf_controller_owner(object).json);
    sf_object_unref(object);
}

Test(object, needs_a_name_that_makes_a_key)
{
    cr_expect_null(object_of("[]"));
    cr_expect_null(object_of(jsonf("{'metadata': 3}")));
    cr_expect_null(object_of(jsonf("{'metadata': {'managedFields': []}}")));
    cr_expect_null(object_of(jsonf("{'metadata': {'name': ''}}")));
    cr_expect_null(object_of(jsonf("{'metadata': {'name': 'a/b'}}")));
    cr_expect_null(object_of(jsonf("{'metadata': {'name': 'a\\u0000b'}}")));
    cr_expect_null(
        object_of(jsonf("{'metadata': {'name': '%0600d', 'namespace': '%0600d'}}", 0, 0)));
}

Test(object, reads_only_decimal_versions)
{
    cr_expect_eq(sf_version_of(SF_JSON("\"42\"")), 42);
    cr_expect_eq(sf_version_of(SF_JSON("42")), 0);
    cr_expect_eq(sf_version_of(SF_JSON("\"-1\"")), 0);
    cr_expect_eq(sf_version_of(SF_JSON("\"18446744073709551617\"")), 0);
}
