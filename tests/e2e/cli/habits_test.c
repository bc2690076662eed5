/* What somebody who knows kubectl types without thinking. */
#include "command.h"

#include "base/yaml.h"

#include <string.h>

E2E_SUITE(habits);

Test(habits, an_object_is_named_as_kubectl_names_it)
{
    const struct widget_ring *ring = widget_ring_create(
        jsonf("{'resources': [{'group': 'test.shardfleet.io', 'resource': 'widgets',"
              " 'owns': [{'resource': 'configmaps'}]}]}"));
    put_widget(ring, "w", "a,,a", NULL);
    api_ok(api_post(textf(CONFIGMAPS, test_namespace()), jsonf("{'metadata': {'name': 'c'}}")));
    const char *expected =
        EXITS(0, "explain", "widgets/w", "-n", test_namespace(), "--ring", ring->name);
    cr_expect_str_eq(
        EXITS(0, "-n", test_namespace(), "--ring", ring->name, "explain", "widget", "w"), expected);
    cr_expect_str_eq(EXITS(0, "--namespace=other", "explain", "widgets.v1.test.shardfleet.io", "w",
                           "-n", test_namespace(), "--ring", ring->name),
                     expected);
    EXITS(0, textf("-n%s", test_namespace()), "explain", "cm", "c", "--ring", ring->name);
    REFUSES(2, "or KIND NAME", "explain", "widgets/w", "w");
    REFUSES(1, "nowhere", "--context", "nowhere", "-n", "ignored", "status");
}

Test(habits, as_acts_as_another_user)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    REFUSES(1, "\"nobody\"", "--as", "nobody", "status", ring->name);
    EXITS(0, "plan", ring->name, "--add=a", "--as=nobody", "--as-group=system:masters");
    REFUSES(1, "--as must name a user", "status", "--as-group=system:masters");
}

Test(habits, yaml_says_what_json_says)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    widget_ring_hold_lease(ring, "a");
    const char *text = EXITS(0, "plan", ring->name, "--add", "b", "-o", "yaml");
    struct sf_yaml *yaml;
    cr_assert_eq(sf_yaml_parse("out", text, strlen(text), &yaml, NULL), SF_OK);
    cr_expect(text_contains(text, "\nshards:\n- "), "%s", text);
    cr_expect(sf_equal(sf_yaml_document(yaml, 0), JSON_OF(0, "plan", ring->name, "--add", "b")));
    sf_yaml_free(yaml);
}

Test(habits, help_takes_a_command)
{
    cr_expect_str_eq(EXITS(0, "help", "drain"), EXITS(0, "drain", "--help"));
    REFUSES(2, "unknown command \"drian\"", "help", "drian");
    cr_expect_str_eq(EXITS(0, "help", "workspace", "logs"), EXITS(0, "workspace", "logs", "-h"));
    expect_text(EXITS(0, "workspace", "state", "--help"), "pull Print the state");
    REFUSES(2, "'shardfleet workspace --help' lists them", "workspace", "aprove");
}
