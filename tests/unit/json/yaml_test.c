#include "base/text.h"
#include "base/yaml.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(yaml, .timeout = 120);

static void expect_json(const char *text, const char *json)
{
    struct sf_yaml *yaml;
    struct sf_error err;
    cr_assert_eq(sf_yaml_parse("f", text, strlen(text), &yaml, &err), SF_OK, "%s", err.message);
    cr_assert_eq(sf_yaml_count(yaml), 1);
    sf_value got = sf_yaml_document(yaml, 0);
    cr_expect(sf_equal(got, sf_parse(json, strlen(json))), "%s gave %.*s", text, (int)got.size,
              got.json);
    sf_yaml_free(yaml);
}

static void expect_refusal(const char *text, sf_status code, const char *start, const char *cause)
{
    struct sf_yaml *yaml;
    struct sf_error err;
    cr_assert_eq(sf_yaml_parse("f", text, strlen(text), &yaml, &err), code, "%.80s", text);
    cr_expect_null(yaml);
    cr_expect(sf_has_prefix(err.message, start) && strstr(err.message, cause), "%s", err.message);
}

Test(yaml, types_scalars_as_kubectl_does)
{
    expect_json("[yes, No, on, OFF, y, true, tRUE, ~, Null, '', 'no', \"1\", !!str 2, !!int '3']",
                "[true,false,true,false,true,true,\"tRUE\",null,null,\"\",\"no\",\"1\",\"2\",3]");
    expect_json("[010, 0o17, 0x1F, -0b11, 1_000, +5, 09, .5, 5., -1.5e3, 9223372036854775807]",
                "[8,15,31,-3,1000,5,9,0.5,5,-1500,9223372036854775807]");
    expect_json("[1.2.3, 10s, 2024-01-02, '1:30', 0x, 1e, ., +, n o]",
                "[\"1.2.3\",\"10s\",\"2024-01-02\",\"1:30\",\"0x\",\"1e\",\".\",\"+\",\"n o\"]");
    expect_json("80: a\nno: b\nempty:\nnul: \"a\\0b\"\ntext: |\n  12\n",
                "{\"80\":\"a\",\"false\":\"b\",\"empty\":null,\"nul\":\"a\\u0000b\","
                "\"text\":\"12\\n\"}");
}

Test(yaml, reads_files_as_people_save_them)
{
    const char *json = "{\"a\":[1,\"\\ud83d\\ude00\"]}";
    expect_json("\xef\xbb\xbf# note\r\n---\r\na:\r\n- 1 # one\r\n- \xf0\x9f\x98\x80\r\n...\r\n",
                json);
    expect_json("\xef\xbb\xbf{\r\n\t\"a\": [1, \"\\ud83d\\ude00\"]\r\n}\r\n", json);

    struct sf_yaml *yaml;
    static const char utf16[] = "\xff\xfe"
                                "a\0:\0 \0"
                                "1\0\r\0\n\0";
    cr_assert_eq(sf_yaml_parse("f", utf16, sizeof utf16 - 1, &yaml, NULL), SF_OK);
    cr_expect(sf_equal(sf_yaml_document(yaml, 0), SF_JSON("{\"a\":1}")));
    sf_yaml_free(yaml);
}

Test(yaml, own_keys_beat_merged_ones_and_earlier_merges_beat_later)
{
    expect_json("a: &a {x: 1, z: 1}\nb: &b {z: 2, w: 2}\nc: {x: 3, <<: [*a, *b]}\nd: *b\n'<<': 1",
                "{\"a\":{\"x\":1,\"z\":1},\"b\":{\"z\":2,\"w\":2},\"c\":{\"x\":3,\"z\":1,\"w\":2},"
                "\"d\":{\"z\":2,\"w\":2},\"<<\":1}");
}

static void expect_line(const char *text, size_t document, const char *path, const char *message)
{
    struct sf_yaml *yaml;
    struct sf_error err;
    cr_assert_eq(sf_yaml_parse("f", text, strlen(text), &yaml, &err), SF_OK);
    cr_assert_eq(sf_yaml_count(yaml), document + 1);
    sf_yaml_fail(yaml, sf_at(sf_yaml_document(yaml, document), path), &err, "here");
    cr_expect_str_eq(err.message, message);
    sf_yaml_free(yaml);
}

Test(yaml, knows_the_line_of_every_value)
{
    const char *text = "a: 1\n---\n---\nb:\n  <<: {m: 1}\n  c:\n  - x\n\n  - z\nd: 2\n";
    expect_line(text, 1, "/b/c/1", "f:9: here");
    expect_line(text, 1, "/b/m", "f:5: here");
    expect_line(text, 1, "/d", "f:10: here");
    expect_line("\n{\n\"a\": [\n\n1,\n2]}", 0, "/a/1", "f:6: here");
}

Test(yaml, names_the_line_and_the_cause_of_a_mistake)
{
    expect_refusal("a: 1\nb:\n\tc: 2\n", SF_EINVAL, "f:3: ", "not tabs");
    expect_refusal("```yaml\na: 1\n```\n", SF_EINVAL, "f:1: ", "remove the Markdown fence");
    expect_refusal("a:\xc2\xa0x\nb: 1\n", SF_EINVAL, "f:2: ", "line 1, replace the non-breaking");
    expect_refusal("// note\n{\n\"a\": 1}", SF_EINVAL, "f:3: ", "line 1, start a comment with #");
    expect_refusal("a: 1\nb: caf\xe9 x\n", SF_EINVAL, "f:2: ", "UTF-8");
    expect_refusal("a: 1\nb: 2\na: 3\n", SF_EINVAL, "f:3: ", "\"a\" appears twice");
    expect_refusal("{\"a\": 1,\n\"a\": 3}", SF_EINVAL, "f:2: ", "\"a\" appears twice");
    expect_refusal("a: &a [*a]\n", SF_EINVAL, "f:1: ", "*a refers to no anchor");
    expect_refusal("a: 1\n<<: 5\n", SF_EINVAL, "f:2: ", "<< takes a mapping");
    expect_refusal("a: {{ .Values.a }}\n", SF_EINVAL, "f:1: ", "template");
    expect_refusal("a: -.inf\n", SF_EINVAL, "f:1: ", "finite");
    expect_refusal("a: \"x\nb: 1\n", SF_EINVAL, "f:3: ", "starts on line 1");
}

Test(yaml, aliases_cannot_blow_up_memory)
{
    /* Forty doublings: a terabyte, if it were expanded. */
    struct sf_buf lists = {0};
    struct sf_buf merges = {0};
    sf_buf_add_text(&lists, "l0: &l0 [x]\n");
    sf_buf_add_text(&merges, "l0: &l0 {x: 1}\n");
    for (int i = 0; i < 40; i++) {
        sf_buf_printf(&lists, "l%d: &l%d [*l%d, *l%d]\n", i + 1, i + 1, i, i);
        sf_buf_printf(&merges, "l%d: &l%d {a: {<<: *l%d}, b: {<<: *l%d}}\n", i + 1, i + 1, i, i);
    }
    expect_refusal(lists.data, SF_ETOOLARGE, "f:", "more than 16 MiB");
    expect_refusal(merges.data, SF_ETOOLARGE, "f:", "more than 16 MiB");
    sf_buf_free(&lists);
    sf_buf_free(&merges);
}

Test(yaml, refuses_depth_and_size_without_reading_on)
{
    struct sf_buf text = {0};
    sf_buf_reserve(&text, SF_YAML_MAX_SIZE + 1);
    memset(text.data, '[', SF_YAML_MAX_SIZE + 1);
    text.data[SF_YAML_MAX_SIZE + 1] = '\0';
    expect_refusal(text.data, SF_ETOOLARGE, "f ", "over the limit");
    /* libyaml takes time quadratic in the depth: reading all of this would take days. */
    expect_refusal(text.data + 1, SF_ETOOLARGE, "f:1: ", "more than 256 deep");
    sf_buf_free(&text);
}
