#include "command.h"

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

const char *put_widget(const struct widget_ring *ring, const char *name, const char *marks,
                       const char *owner)
{
    const char *widgets = textf(WIDGETS, test_namespace());
    const char *path = textf("%s/%s", widgets, name);
    api_ok(api_post(widgets, marked_widget(ring, name, marks)));
    if (owner)
        api_ok(api_merge_patch(
            path, jsonf("{'metadata': {'ownerReferences': [{'apiVersion': 'test.shardfleet.io/v1',"
                        " 'kind': 'Widget', 'name': '%s', 'uid': '%s', 'controller': true}]}}",
                        api_field(owner, "/metadata/name"), api_field(owner, "/metadata/uid"))));
    return path;
}

const char *put_old_lease(const char *name, const char *holder, const char *labels_json)
{
    const char *leases = textf(LEASES, test_namespace());
    api_ok(api_post(leases, jsonf("{'metadata': {'name': '%s', 'labels': %s}, 'spec': {"
                                  "'holderIdentity': '%s', 'leaseDurationSeconds': 15,"
                                  " 'renewTime': '2001-01-01T00:00:00.000000Z'}}",
                                  name, labels_json ? labels_json : "{}", holder)));
    return textf("%s/%s", leases, name);
}

const char *put_dead_shard(const struct widget_ring *ring, const char *shard)
{
    return put_old_lease(textf("%s.%s", ring->name, shard), "",
                         jsonf("{'shardfleet.io/ring': '%s'}", ring->name));
}
