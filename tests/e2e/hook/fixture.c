#include "e2e/hook/fixture.h"

#include <string.h>

const char *puppet_file(const char *name)
{
    static const char *directory;
    if (!directory)
        directory = temp_dir();
    return textf("%s/%s", directory, name);
}

const char *puppet_program(void)
{
    return textf("{exec: ['%s', '%s']}", binary_path("tests/puppet"), puppet_file(""));
}

const char *puppet_url(const char *certificate, const char *key)
{
    const char *port = textf("%d", free_port());
    struct proc *server = proc_start(&(struct proc_options){
        .argv = ARGV(binary_path("tests/puppet"), puppet_file(""), port, certificate, key),
        .any_exit = true});
    EVENTUALLY(proc_logged(server, "listening"));
    return textf("http%s://127.0.0.1:%s/sync", certificate ? "s" : "", port);
}

int request_count(void)
{
    return text_count(file_read(puppet_file("requests")), "\n");
}

sf_value last_request(void)
{
    char *lines = file_read(puppet_file("requests"));
    char *end = strrchr(lines, '\n');
    if (!end)
        return (sf_value){0};
    *end = '\0';
    const char *start = strrchr(lines, '\n');
    start = start ? start : lines;
    return sf_parse(start, strlen(start));
}

struct proc *start_shard(const char *config_path, const char *const *flags)
{
    const char *const *command =
        ARGV(binary_path("shardfleet"), "run", "--config", config_path, "--namespace",
             test_namespace(), "--leader-election-namespace", test_namespace());
    return proc_start(&(struct proc_options){.argv = argv_join(command, flags)});
}

const char *widget_config(const char *settings, const char *sync_hook)
{
    return temp_file("config.yaml",
                     textf("controllers:\n"
                           "- {name: puppet, hooks: {sync: %s},\n"
                           "   for: {apiVersion: test.shardfleet.io/v1, resource: widgets}, %s}\n",
                           sync_hook, settings));
}

const char *create_parent(const char *orders_json)
{
    return create_widget(test_namespace(), "parent", NULL, jsonf("{'sync': %s}", orders_json));
}

const char *give_orders(const char *orders_json)
{
    const char *parent = textf(WIDGETS "/parent", test_namespace());
    api_ok(api_json_patch(
        parent, jsonf("[{'op': 'add', 'path': '/spec/sync', 'value': %s}]", orders_json)));
    return parent;
}

const char *wanting(const char *children)
{
    return jsonf("{'reply': {'children': [%s]}}", children);
}

const char *config_map(const char *name, const char *value)
{
    return jsonf("{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': '%s'},"
                 " 'data': {'key': '%s'}}",
                 name, value);
}

const char *config_map_path(const char *name)
{
    return textf(CONFIGMAPS "/%s", test_namespace(), name);
}

bool exists(const char *path)
{
    int status = api_get("%s", path).status;
    REQUIRE(status == 200 || status == 404);
    return status == 200;
}

bool has_warning(const char *text)
{
    SF_EACH (event, sf_member(api_get(EVENTS, test_namespace()).json, "items")) {
        if (json_is(event.value, "/type", "Warning") &&
            text_contains(json_text(event.value, "/message"), text))
            return true;
    }
    return false;
}

void call_again(const char *parent, int times)
{
    for (int i = 0; i < times; i++) {
        const char *mark = unique_name("again");
        api_ok(api_merge_patch(parent, jsonf("{'metadata': {'annotations': {'n': '%s'}}}", mark)));
        EVENTUALLY(text_contains(file_read(puppet_file("requests")), mark));
    }
}
