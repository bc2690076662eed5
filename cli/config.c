#include "cli/config.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/config_formats.h"

#include <curl/curl.h>
#include <libgen.h>
#include <string.h>

struct sf_hook_resource sf_config_read_resource(struct sf_field rule)
{
    struct sf_field api_version = sf_field_need(rule, "apiVersion");
    struct sf_field plural = sf_field_need(rule, "resource");
    struct sf_hook_resource resource = {sf_field_text(api_version), sf_field_text(plural)};
    const char *slash = strchr(resource.api_version, '/');
    char *group = sf_strndup(resource.api_version, strcspn(resource.api_version, "/"));
    if (!sf_is_dns_subdomain(group) || !sf_is_dns_label(slash ? slash + 1 : group))
        sf_field_fail(api_version, "must be like v1 or example.com/v1, not \"%s\"",
                      resource.api_version);
    if (!sf_is_dns_label(resource.resource))
        sf_field_fail(plural, "must be a plural in lower case, like configmaps, not \"%s\"",
                      resource.resource);
    free(group);
    return resource;
}

/* Versions of one resource are the same objects. */
static bool same_objects(const struct sf_hook_resource *a, const struct sf_hook_resource *b)
{
    const char *slash = strchr(a->api_version, '/');
    size_t group = slash ? (size_t)(slash - a->api_version) + 1 : 0;
    bool same_group =
        slash ? strncmp(a->api_version, b->api_version, group) == 0 : !strchr(b->api_version, '/');
    return same_group && sf_same(a->resource, b->resource);
}

static bool lists(const struct sf_hook_resources *list, const struct sf_hook_resource *resource)
{
    for (size_t i = 0; i < list->count; i++) {
        if (same_objects(&list->items[i], resource))
            return true;
    }
    return false;
}

static enum sf_update_strategy read_strategy(struct sf_field field)
{
    static const char *const names[] = {[SF_UPDATE_ON_DELETE] = "OnDelete",
                                        [SF_UPDATE_RECREATE] = "Recreate",
                                        [SF_UPDATE_IN_PLACE] = "InPlace"};
    struct sf_field method = sf_is_object(field.value) ? sf_field_at(field, "method") : field;
    const char *name = sf_field_text(method);
    size_t strategy = 0;
    while (*name && strategy < SF_COUNT_OF(names) && !sf_same(name, names[strategy]))
        strategy++;
    if (strategy == SF_COUNT_OF(names))
        sf_field_unsupported(method, "%s is not supported; use OnDelete, Recreate or InPlace",
                             name);
    if (sf_is_object(field.value))
        SF_FIELD_KEYS(field, "method");
    return (enum sf_update_strategy)strategy;
}

struct sf_hook_resources sf_config_read_owned(struct sf_field list)
{
    struct sf_fields rules = sf_field_list(list);
    struct sf_hook_resources owned = {
        sf_arena_alloc(list.reader->arena, rules.count, sizeof *owned.items)};
    for (; owned.count < rules.count; owned.count++) {
        struct sf_field rule = rules.items[owned.count];
        SF_FIELD_KEYS(rule, "apiVersion", "resource", "updateStrategy");
        struct sf_hook_resource resource = sf_config_read_resource(rule);
        resource.strategy = read_strategy(sf_field_at(rule, "updateStrategy"));
        if (lists(&owned, &resource))
            sf_field_fail(rule, "%s is listed twice", resource.resource);
        owned.items[owned.count] = resource;
    }
    return owned;
}

const char *sf_config_read_url(struct sf_field field)
{
    const char *url = sf_field_text(field);
    CURLU *parsed = curl_url();
    bool is_http = sf_has_prefix(url, "http://") || sf_has_prefix(url, "https://");
    /* The message does not quote it, as it may hold a password. */
    if (!is_http || curl_url_set(parsed, CURLUPART_URL, url, 0) != CURLUE_OK)
        sf_field_fail(field, "must be a URL that starts with http:// or https://");
    curl_url_cleanup(parsed);
    return url;
}

void sf_config_read_version(struct sf_field version, struct sf_hook_target *target)
{
    const char *name = sf_field_text(version);
    target->version = sf_same(name, "v2") ? SF_HOOK_V2 : SF_HOOK_V1;
    target->strict = target->version == SF_HOOK_V2;
    if (*name && !sf_same(name, "v1") && !sf_same(name, "v2"))
        sf_field_unsupported(version, "%s is not supported; use v1 or v2", name);
}

static void check_name(struct sf_field field, const char *name)
{
    const struct sf_config *config = field.reader->config;
    bool taken = false;
    for (size_t i = 0; i < config->workspace_count; i++)
        taken = taken || sf_same(config->workspaces[i].tuning.name, name);
    for (size_t i = 0; i < config->hook_count; i++)
        taken = taken || sf_same(config->hooks[i].options.name, name);
    if (!sf_is_dns_label(name))
        sf_field_fail(field, "\"%s\" must be at most 63 lower-case letters, digits and dashes",
                      name);
    if (taken)
        sf_field_fail(field, "there is already a controller named %s", name);
}

void sf_config_add_hook(struct sf_field name, const struct sf_hook_spec *spec)
{
    struct sf_config *config = name.reader->config;
    check_name(name, spec->options.name);
    if (config->hook_count == SF_CONFIG_MAX_ENTRIES)
        sf_field_fail(name, "there are more than %d controllers", SF_CONFIG_MAX_ENTRIES);
    if (!name.reader->failed)
        SF_PUSH(config->hooks, config->hook_count, *spec);
}

void sf_config_add_workspaces(struct sf_field name, const struct sf_workspace_options *options)
{
    struct sf_config *config = name.reader->config;
    check_name(name, options->tuning.name);
    for (size_t i = 0; i < config->workspace_count; i++) {
        const struct sf_workspace_options *other = &config->workspaces[i];
        if (other->api == options->api)
            sf_field_fail(name, "%s already runs the Workspaces of %s", other->tuning.name,
                          other->api->group);
        if (other->memory_limit_bytes != options->memory_limit_bytes)
            sf_field_fail(name, "the process has one memoryLimit; give the same as %s does",
                          other->tuning.name);
    }
    if (!name.reader->failed)
        config->workspaces[config->workspace_count++] = *options;
}

static void read_each(struct sf_field list, void (*read)(struct sf_field item))
{
    struct sf_fields items = sf_field_list(list);
    if (!items.count)
        sf_field_fail(list, "is empty");
    for (size_t i = 0; i < items.count; i++)
        read(items.items[i]);
}

static void read_document(struct sf_field document)
{
    sf_value kind = sf_member(document.value, "kind");
    if (sf_string_is(kind, "List")) { /* as kubectl get prints several */
        read_each(sf_field_need(document, "items"), sf_config_read_manifest);
    } else if (sf_is_set(kind) || sf_is_set(sf_member(document.value, "apiVersion"))) {
        sf_config_read_manifest(document);
    } else {
        SF_FIELD_KEYS(document, "controllers");
        read_each(sf_field_need(document, "controllers"), sf_config_read_controller);
    }
}

/* Where the file is named, not where a symbolic link leads: a mounted ConfigMap's files are links
 * into a directory that is replaced at each update. */
static const char *directory_of(const char *path, struct sf_arena *arena)
{
    const char *directory = dirname(sf_arena_strdup(arena, path));
    const char *absolute = sf_arena_keep(arena, realpath(directory, NULL), free);
    return absolute ? absolute : directory;
}

sf_status sf_config_parse(struct sf_config *config, const char *path, const char *text, size_t size,
                          struct sf_error *err)
{
    struct sf_yaml *yaml;
    sf_status status = sf_yaml_parse(path, text, size, &yaml, err);
    if (status != SF_OK)
        return status;
    sf_yaml_keep(&config->arena, yaml);
    if (!sf_yaml_count(yaml))
        return sf_fail(err, SF_EINVAL, "%s:1: the file is empty; list controllers in it", path);

    struct sf_config_reader reader = {.config = config,
                                      .arena = &config->arena,
                                      .yaml = yaml,
                                      .path = path,
                                      .directory = directory_of(path, &config->arena),
                                      .err = err};
    size_t earlier = config->hook_count + config->workspace_count;
    for (size_t i = 0; i < sf_yaml_count(yaml); i++) {
        sf_value document = sf_yaml_document(yaml, i);
        read_document((struct sf_field){&reader, "", document, document});
    }
    sf_value first = sf_yaml_document(yaml, 0);
    if (config->hook_count + config->workspace_count == earlier)
        sf_field_fail((struct sf_field){&reader, "", first, first},
                      "the file has no list of controllers, CompositeController or "
                      "DecoratorController");
    return sf_config_reader_finish(&reader);
}

sf_status sf_config_load(struct sf_config *config, const char *path, struct sf_error *err)
{
    struct sf_buf text = {0};
    sf_status status = sf_file_read_argument(path, SF_YAML_MAX_SIZE, &text, err);
    if (status == SF_OK)
        status = sf_config_parse(config, sf_file_argument_name(path), text.data, text.size, err);
    sf_buf_free(&text);
    return status;
}

sf_status sf_config_load_all(struct sf_config *config, struct sf_strings paths,
                             struct sf_error *err)
{
    sf_status status = SF_OK;
    for (size_t i = 0; status == SF_OK && i < paths.count; i++)
        status = sf_config_load(config, paths.items[i], err);
    return status;
}

void sf_config_free(struct sf_config *config)
{
    free(config->hooks);
    free((void *)config->notes.items);
    sf_arena_clear(&config->arena);
    *config = (struct sf_config){0};
}
