#include "base/yaml.h"
#include "base/yaml_writer.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

TestSuite(yaml_writer, .timeout = 120);

static void assert_reads_back(void (*write)(struct sf_buf *, sf_value), const char *json)
{
    sf_value value = sf_parse(json, strlen(json));
    struct sf_buf text = {0};
    struct sf_yaml *yaml;
    struct sf_error err;
    write(&text, value);
    cr_assert_eq(sf_yaml_parse("out", text.data, text.size, &yaml, &err), SF_OK, "%s in\n%s",
                 err.message, text.data);
    cr_assert(sf_equal(sf_yaml_document(yaml, 0), value), "%s", text.data);
    sf_yaml_free(yaml);
    sf_buf_free(&text);
}

Test(yaml_writer, both_styles_read_back_as_the_same_value)
{
    const char *json = jsonf(
        "{'s': ['\\ud83d\\ude80', 'a\\/b', '\x7f\xc2\x85 \xe2\x80\xa8', 'no', '1', '', 'a: b',"
        " 'x\\n', 'k=v'], 'n': [1, 0.5, null, true], 'deep': [[], {}, [[1, 2], {'a': [{'b': 1,"
        " 'c': {'d': 2}}]}]], 'on': {'k': 'v'}}");
    assert_reads_back(sf_buf_add_as_yaml, json);
    assert_reads_back(sf_buf_add_block_yaml, json);
    assert_reads_back(sf_buf_add_block_yaml, jsonf("{'k%02000d': [1], 'b': 2}", 0));
}
