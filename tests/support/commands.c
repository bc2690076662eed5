#include "support/commands.h"

#include <string.h>

const char *expect_exit(int status, struct run_result result)
{
    if (result.status != status)
        test_fail("exit %d, not %d:\n%s%s", result.status, status, result.out, result.err);
    return result.out;
}

sf_value json_of(const char *text)
{
    sf_value value = sf_parse(text, strlen(text));
    if (!sf_is_object(value))
        test_fail("not a JSON object: %s", text);
    return value;
}

void expect_refusal(int status, const char *text, struct run_result result)
{
    REQUIRE(!expect_exit(status, result)[0]);
    expect_text(result.err, text);
    REQUIRE(text_count(result.err, "\n") == 1);
}

void expect_text(const char *text, const char *part)
{
    char *squeezed = textf("%s", text);
    char *end = squeezed;
    for (const char *c = text; *c; c++) {
        if (c[0] != ' ' || c[1] != ' ')
            *end++ = *c;
    }
    *end = '\0';
    if (!text_contains(squeezed, part))
        test_fail("\"%s\" is not in:\n%s", part, text);
}

void expect_json(sf_value root, const char *pointer, const char *expected)
{
    if (!json_is(root, pointer, expected))
        test_fail("%s is not %s in %.*s", pointer, expected, (int)root.size, root.json);
}
