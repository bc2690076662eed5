#include "base/json.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(compare, .timeout = 120);

static sf_value json(const char *text)
{
    sf_value value = sf_parse(text, strlen(text));
    cr_assert_not_null(value.json, "%.80s", text);
    return value;
}

static void expect_equal(const char *a, const char *b, bool equal)
{
    cr_expect_eq(sf_equal(json(a), json(b)), equal, "%.80s %.80s", a, b);
    cr_expect_eq(sf_equal(json(b), json(a)), equal, "%.80s %.80s", b, a);
    cr_expect_eq(sf_json_hash(json(a)) == sf_json_hash(json(b)), equal, "%.80s %.80s", a, b);
}

Test(compare, ignores_order_space_and_spelling)
{
    expect_equal("{\"a\":[1,{\"b\":\"<\",\"c\":{}}],\"d\":null}",
                 "{ \"d\":null, \"\\u0061\":[1.0, {\"c\":{ },\"b\":\"\\u003c\"}] }", true);
    expect_equal("1e18", "1000000000000000000", true);
    expect_equal("-0.0", "0", true);
    cr_expect(sf_equal((sf_value){0}, (sf_value){0}));
}

Test(compare, sees_every_real_difference)
{
    expect_equal("9007199254740993", "9007199254740992", false);
    expect_equal("\"a\\u0000b\"", "\"a\\u0000c\"", false);
    expect_equal("{\"a\":1}", "{\"A\":1}", false);
    expect_equal("{\"a\":1,\"b\":2}", "{\"a\":2,\"b\":1}", false);
    expect_equal("{\"a\":null}", "{}", false);
    expect_equal("[1,2]", "[2,1]", false);
    expect_equal("[[1],2]", "[[1,2]]", false);
    expect_equal("[[]]", "[{}]", false);
    expect_equal("[\"1\"]", "[1]", false);
    cr_expect_not(sf_equal(json("null"), (sf_value){0}));
}

Test(compare, hashes_never_change)
{
    cr_expect_eq(sf_json_hash(json("{\"a\":[1,2.5,\"x\",true,null],\"b\":{}}")),
                 0x6d8c04513df1f6a0U);
}

Test(compare, containment_allows_defaults_and_dropped_empties)
{
    sf_value whole =
        json("{\"ports\":[{\"port\":80,\"protocol\":\"TCP\"}],\"n\":null,\"s\":\"x\"}");
    cr_expect(sf_json_contains(whole, json("{\"ports\":[{\"port\":80}]}")));
    cr_expect(sf_json_contains(whole, json("{\"a\":\"\",\"n\":[],\"z\":{\"y\":null}}")));
    cr_expect_not(sf_json_contains(whole, json("{\"ports\":[]}")));
    cr_expect_not(sf_json_contains(whole, json("{\"ports\":[{\"port\":81}]}")));
    cr_expect_not(sf_json_contains(whole, json("{\"s\":\"\"}")));
    cr_expect_not(sf_json_contains(whole, json("{\"z\":{\"y\":0}}")));
    cr_expect_not(sf_json_contains((sf_value){0}, json("{\"a\":1}")));
}

Test(compare, finds_a_repeated_key_at_any_depth)
{
    cr_expect(
        sf_string_is(sf_json_repeated_key(json("[{\"x\":{\"a\":1,\"b\":1,\"\\u0061\":2}}]")), "a"));
    cr_expect_null(sf_json_repeated_key(json("{\"a\":{\"a\":\"a\"},\"b\":[\"a\",\"a\"]}")).json);
}

/* In these two, anything quadratic would run into the suite's timeout. */
Test(compare, copes_with_the_deepest_value)
{
    struct sf_buf a = {0};
    struct sf_buf b = {0};
    for (int i = 0; i < SF_JSON_MAX_DEPTH; i++) {
        sf_buf_printf(&a, "{\"pad\":\"%500s\",\"in\":", "");
        sf_buf_add_text(&b, "{\"in\":");
    }
    sf_buf_add_text(&a, "1");
    sf_buf_add_text(&b, "1");
    for (int i = 0; i < SF_JSON_MAX_DEPTH; i++) {
        sf_buf_add_text(&a, "}");
        sf_buf_printf(&b, ",\"pad\":\"%500s\"}", "");
    }
    expect_equal(a.data, b.data, true);
    *strchr(b.data, '1') = '2';
    cr_expect_not(sf_json_contains(json(a.data), json(b.data)));
    sf_buf_free(&a);
    sf_buf_free(&b);
}

Test(compare, copes_with_a_wide_object_in_another_order)
{
    const int members = 50000;
    struct sf_buf a = {0};
    struct sf_buf b = {0};
    for (int i = 0; i < members; i++) {
        sf_buf_printf(&a, "%c\"%d\":1", i ? ',' : '{', i);
        sf_buf_printf(&b, "%c\"%d\":1", i ? ',' : '{', members - 1 - i);
    }
    sf_buf_add_char(&a, '}');
    sf_buf_add_char(&b, '}');
    cr_expect(sf_equal(json(a.data), json(b.data)));
    sf_buf_free(&a);
    sf_buf_free(&b);
}
