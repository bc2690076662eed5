#include "base/json.h"

#include <criterion/criterion.h>

TestSuite(doc, .timeout = 120);

static void expect_and_free(sf_doc *doc, const char *json)
{
    cr_expect_str_eq(sf_doc_value(doc).json, json);
    sf_doc_free(doc);
}

Test(doc, creates_objects_and_arrays_on_the_way)
{
    sf_doc *doc = sf_doc_new();
    sf_set_int(doc, "/spec/ports/-/port", 80);
    sf_set_string(doc, "/spec/ports/0/name", "http");
    sf_set_null(doc, "/spec/ports/-");
    sf_set_bool(doc, "/a~1b~0", true);
    sf_set_base64(doc, "/data", "\0\xff", 2);
    expect_and_free(doc, "{\"spec\":{\"ports\":[{\"port\":80,\"name\":\"http\"},null]},"
                         "\"a/b~\":true,\"data\":\"AP8=\"}");
}

Test(doc, keeps_values_exact_around_an_edit)
{
    sf_doc *doc = sf_doc_from(SF_JSON("{ \"k\\u0000a\": [9007199254740993, 1.10],\n"
                                      "\"k\": \"x\\u0000 y\", \"n\": 1700000000000000 }"));
    sf_set_int(doc, "/N", INT64_MIN);
    expect_and_free(doc, "{\"k\\u0000a\":[9007199254740993,1.10],\"k\":\"x\\u0000 y\","
                         "\"n\":1700000000000000,\"N\":-9223372036854775808}");
}

Test(doc, takes_any_key_and_text_as_an_entry)
{
    sf_doc *doc = sf_doc_new();
    sf_set_entry(doc, "/labels", "-", "\xff\"");
    sf_set_entry(doc, "/labels", "a/b", NULL);
    sf_set_entry_value(doc, "/labels", "\xc0", SF_JSON("[ 1 ]"));
    expect_and_free(doc, "{\"labels\":{\"-\":\"\\ufffd\\\"\",\"a/b\":null,\"\xef\xbf\xbd\":[1]}}");
}

Test(doc, a_missing_value_removes_and_creates_nothing)
{
    sf_doc *doc = sf_doc_from(SF_JSON("{\"a\":{\"b\":1,\"c\":[1,2]},\"s\":\"x\"}"));
    sf_set_value(doc, "/a/b", (sf_value){0});
    sf_set_value(doc, "/a/c/0", (sf_value){0});
    sf_set_value(doc, "/s/t", (sf_value){0});
    sf_set_entry_value(doc, "/x/y", "z", (sf_value){0});
    expect_and_free(doc, "{\"a\":{\"c\":[2]},\"s\":\"x\"}");
}

Test(doc, can_be_set_from_its_own_text)
{
    sf_doc *doc = sf_doc_from(SF_JSON("{\"a\":{\"b\":1}}"));
    sf_set_value(doc, "", sf_at(sf_doc_value(doc), "/a"));
    sf_set_value(doc, "/b/c", sf_doc_value(doc));
    expect_and_free(doc, "{\"b\":{\"c\":{\"b\":1}}}");
}
