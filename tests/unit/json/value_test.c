#include "base/alloc.h"
#include "base/json.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(parse, .timeout = 120);
TestSuite(value, .timeout = 120);

static bool is_text(sf_value value, const char *text)
{
    return value.size == strlen(text) && memcmp(value.json, text, value.size) == 0;
}

/* From a block of exactly its size, so that the sanitizer sees a read past the end. */
static bool parses(const char *text, size_t size)
{
    char *exact = memcpy(sf_malloc(size), text, size);
    bool valid = sf_parse(exact, size).json;
    free(exact);
    return valid;
}

Test(parse, accepts_json_and_no_prefix_of_it)
{
    const char *text = "{\"a\" : [ -0, 1.5e+3,true,false ,null,{ },[\n]],\"\":\"\\u00e9\\\\\\\" "
                       "\xf0\x9f\x98\x80 and more than sixteen bytes\"}";
    cr_expect(parses(text, strlen(text)));
    for (size_t size = 0; size < strlen(text); size++)
        cr_expect_not(parses(text, size), "%zu", size);
    cr_expect(is_text(sf_parse(" 12\r\n", 5), "12"));
}

Test(parse, refuses_what_is_nearly_json)
{
    static const char *const bad[] = {" ",
                                      "01",
                                      "-",
                                      "1.",
                                      ".5",
                                      "+1",
                                      "1e",
                                      "NaN",
                                      "nul",
                                      "truex",
                                      "[1,]",
                                      "[,1]",
                                      "[1 2]",
                                      "[1}",
                                      "{]",
                                      "[}",
                                      "]",
                                      "{\"a\"}",
                                      "{\"a\":}",
                                      "{\"a\":1,}",
                                      "{a:1}",
                                      "{1:1}",
                                      "{} {}",
                                      "'a'",
                                      "\"\\x\"",
                                      "\"\\u12g4\"",
                                      "\"\t\"",
                                      "\"\xff\"",
                                      "\"\xc0\x80\"",
                                      "\"\xed\xa0\x80\"",
                                      "\xef\xbb\xbf{}",
                                      "[1]//",
                                      "1,"};
    for (size_t i = 0; i < SF_COUNT_OF(bad); i++)
        cr_expect_not(parses(bad[i], strlen(bad[i])), "%s", bad[i]);
    cr_expect_not(parses("\"\\\0\"", 4));
    cr_expect_null(sf_parse(NULL, 0).json);
}

Test(parse, says_where_and_why)
{
    sf_value value;
    struct sf_error err;
    cr_expect_eq(sf_json_parse("{\"a\":1;}", 8, &value, &err), SF_EINVAL);
    cr_expect_str_eq(err.message, "invalid JSON at byte 6: expected , or }");
}

Test(parse, allows_more_depth_than_kubernetes_and_no_more_than_its_limit)
{
    const size_t most = SF_JSON_MAX_DEPTH;
    char *text = sf_malloc(2 * (most + 1));
    memset(text, '[', most + 1);
    memset(text + most + 1, ']', most + 1);
    sf_value value;
    cr_expect_gt(most, 10000);
    cr_expect_eq(sf_json_parse(text + 1, 2 * most, &value, NULL), SF_OK);
    /* The size is a lie: the sanitizer shows that nothing is read beyond the limit. */
    cr_expect_eq(sf_json_parse(text, (size_t)1 << 30, &value, NULL), SF_ETOOLARGE);
    free(text);
}

Test(value, follows_json_pointers)
{
    sf_value doc = SF_JSON("{ \"a\":{\"b/c\":[10, {\"~\":true} ]}, \"\\u0041\":1,\"\":2,\"0\":3}");
    cr_expect(is_text(sf_at(doc, "/a/b~1c/0"), "10"));
    cr_expect(is_text(sf_at(doc, "/a/b~1c/1"), "{\"~\":true}"));
    cr_expect(sf_to_bool(sf_at(doc, "/a/b~1c/1/~0"), false));
    cr_expect(is_text(sf_at(doc, "/A"), "1"));
    cr_expect(is_text(sf_at(doc, "/"), "2"));
    cr_expect(is_text(sf_at(doc, "/0"), "3"));
    cr_expect_eq(sf_count(sf_member(sf_member(doc, "a"), "b/c")), 2);
    static const char *const absent[] = {"a", "/b", "/a/b~1c/2", "/a/b~1c/01", "/a/b~1c/-", "/A/x"};
    for (size_t i = 0; i < SF_COUNT_OF(absent); i++)
        cr_expect_eq(sf_type_of(sf_at(doc, absent[i])), SF_MISSING, "%s", absent[i]);
}

Test(value, skips_escapes_and_brackets_at_every_alignment)
{
    for (int padding = 0; padding < 140; padding++) {
        char *text =
            sf_format("{\"a\":[\"%*s\\\\\",\"]\\\"}\\\\\\\"[\",{\"%*s\":[]}],\"b\":7,\"%64s\":0}",
                      padding, "", padding / 2, "", "");
        sf_value doc = sf_parse(text, strlen(text));
        cr_expect_eq(sf_to_int(sf_member(doc, "b"), 0), 7, "%s", text);
        cr_expect_eq(sf_count(sf_member(doc, "a")), 3, "%s", text);
        free(text);
    }
}

Test(value, picks_several_members_at_once)
{
    sf_value found[3];
    sf_json_pick(SF_JSON("{\"b\":1,\"\\u0061\":2,\"b\":3}"), 3, (const char *[]){"a", "b", "c"},
                 found);
    cr_expect(is_text(found[0], "2") && is_text(found[1], "1") && !found[2].json);
}

Test(value, picks_from_the_object_at_a_path_and_no_further)
{
    sf_value doc = SF_JSON("{\"in\": { \"a\" : [1] , \"c\":{} } ,\"b\":2,\"list\":[\"a\",3]}");
    const char *keys[] = {"a", "b"};
    sf_value found[2];
    sf_json_pick_at(doc, "/in", 2, keys, found);
    cr_expect(is_text(found[0], "[1]") && !found[1].json);
    const char *barren[] = {"/in/c", "/list", "/b", "/absent", "in"};
    for (size_t i = 0; i < SF_COUNT_OF(barren); i++) {
        sf_json_pick_at(doc, barren[i], 2, keys, found);
        cr_expect(!found[0].json && !found[1].json, "%s", barren[i]);
    }
}

Test(value, reads_every_int64_exactly_and_nothing_else)
{
    cr_expect_eq(sf_to_int(SF_JSON("9223372036854775807"), 0), INT64_MAX);
    cr_expect_eq(sf_to_int(SF_JSON("-9223372036854775808"), 0), INT64_MIN);
    cr_expect_eq(sf_to_int(SF_JSON("9007199254740993"), 0), 9007199254740993);
    cr_expect_eq(sf_to_int(SF_JSON("1.5e3"), 0), 1500);
    cr_expect_eq(sf_to_int(SF_JSON("9223372036854775808"), -1), -1);
    cr_expect_eq(sf_to_int(SF_JSON("9007199254740993.0"), -1), -1);
    cr_expect_eq(sf_to_int(SF_JSON("1.5"), -1), -1);
    cr_expect_eq(sf_to_int(SF_JSON("\"1\""), -1), -1);
    cr_expect_eq(sf_to_double(SF_JSON("-2.5e-1"), 0), -0.25);
    cr_expect_eq(sf_to_double(SF_JSON("1e999"), 7), 7);
}

Test(value, decodes_strings_whole)
{
    static const char wanted[] = "a\0\n/\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80\xef\xbf\xbd!";
    size_t size;
    char *text =
        sf_to_string(SF_JSON("\"a\\u0000\\n\\/\\u00E9\\u20ac\\ud83d\\ude00\\ud83d!\""), &size);
    cr_assert_eq(size, sizeof wanted - 1);
    cr_expect_arr_eq(text, wanted, sizeof wanted);
    free(text);
    cr_expect_not(sf_string_is(SF_JSON("\"a\\u0000b\""), "a"));
    cr_expect_not(sf_string_is(SF_JSON("\"\\n\""), "\\n"));
    cr_expect(sf_string_is(SF_JSON("\"\\u00e9\""), "\xc3\xa9"));
}

Test(value, copies_a_string_only_if_all_of_it_fits)
{
    char out[4];
    cr_expect(sf_json_copy_string(SF_JSON("\"a\\u0062c\""), out, sizeof out));
    cr_expect_str_eq(out, "abc");
    cr_expect_not(sf_json_copy_string(SF_JSON("\"abcd\""), out, sizeof out));
    cr_expect_str_eq(out, "");
    cr_expect_not(sf_json_copy_string(SF_JSON("\"a\\u0000\""), out, sizeof out));
    cr_expect_not(sf_json_copy_string(SF_JSON("1"), out, sizeof out));
}
