#include "e2e/hook/fixture.h"

E2E_SUITE(examples);

static void apply_example(const char *file)
{
    apply_yaml("%s", file_read(source_path(textf("examples/%s", file))));
}

Test(examples, the_python_hook_publishes_a_blog)
{
    apply_example("python-hook/crd.yaml");
    EVENTUALLY(api_get("/apis/example.com/v1/blogs").status == 200);
    start_shard(source_path("examples/python-hook/config.yaml"), NULL);
    apply_example("python-hook/blog.yaml");
    const char *blog = textf("/apis/example.com/v1/namespaces/%s/blogs/news", test_namespace());
    EVENTUALLY(api_field_is(blog, "/status/published", "2"));
    REQUIRE(api_field_is(config_map_path("news-hello"), "/data/index.html",
                         "<h1>News</h1><p>Hello &amp; welcome.</p>"));

    api_ok(api_merge_patch(blog, jsonf("{'spec': {'posts': {'hello': null}}}")));
    EVENTUALLY(api_field_is(blog, "/status/published", "1"));
    REQUIRE(!exists(config_map_path("news-hello")));

    api_ok(api_delete("%s", blog));
    EVENTUALLY(!exists(blog));
    REQUIRE(!exists(config_map_path("news-sharding")));
}

Test(examples, the_shell_hook_follows_the_config_map_that_it_refers_to)
{
    apply_example("shell-hook/crd.yaml");
    EVENTUALLY(api_get("/apis/example.com/v1/greetings").status == 200);
    start_shard(source_path("examples/shell-hook/config.yaml"), NULL);
    apply_example("shell-hook/greeting.yaml");
    const char *greeting =
        textf("/apis/example.com/v1/namespaces/%s/greetings/world", test_namespace());
    EVENTUALLY(api_field_is(greeting, "/status/message", "Hello, World!"));
    api_ok(api_merge_patch(config_map_path("phrases"), jsonf("{'data': {'hello': 'Ahoy'}}")));
    EVENTUALLY(api_field_is(greeting, "/status/message", "Ahoy, World!"));
    REQUIRE(api_field_is(config_map_path("world-greeting"), "/data/message", "Ahoy, World!"));
}
