/* Our own format: the entries of `controllers`. */
#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/config_formats.h"
#include "workspace/sandbox/sandbox.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define COMMON_KEYS                                                                                \
    "name", "for", "concurrency", "serial", "singleton", "debounce", "debounceMax",                \
        "resyncPeriod", "timeout"

enum {
    MAX_CONCURRENCY = 256,
    MAX_CA_FILE_SIZE = 1 << 20,
};

static sf_controller_options read_options(struct sf_field entry)
{
    sf_controller_options options = {.size = sizeof options};
    options.name = sf_field_text(sf_field_need(entry, "name"));
    options.concurrency = (int)sf_field_int(sf_field_at(entry, "concurrency"), MAX_CONCURRENCY);
    options.serial = sf_field_bool(sf_field_at(entry, "serial"));
    options.singleton = sf_field_bool(sf_field_at(entry, "singleton"));
    options.debounce_ms = sf_field_duration_ms(sf_field_at(entry, "debounce"));
    options.debounce_max_ms = sf_field_duration_ms(sf_field_at(entry, "debounceMax"));
    options.resync_period_ms = sf_field_duration_ms(sf_field_at(entry, "resyncPeriod"));
    options.timeout_ms = sf_field_duration_ms(sf_field_at(entry, "timeout"));
    if (options.debounce_max_ms && options.debounce_max_ms < options.debounce_ms)
        sf_field_fail(sf_field_at(entry, "debounceMax"), "must not be less than debounce");
    return options;
}

static struct sf_hook_resource read_parent(struct sf_field parent)
{
    SF_FIELD_KEYS(parent, "apiVersion", "resource");
    return sf_config_read_resource(parent);
}

/* A path, or a name to look up in PATH. */
static const char *read_program(struct sf_field field)
{
    const char *name = sf_field_text(field);
    if (!*name)
        sf_field_fail(field, "is empty");
    if (!strchr(name, '/'))
        return name;
    const char *path = sf_field_path(field);
    if (access(path, X_OK) != 0)
        sf_field_fail(field, "cannot run %s: %s%s", path, strerror(errno),
                      errno == EACCES ? "; make it executable" : "");
    return path;
}

static const char *const *read_argv(struct sf_field exec)
{
    if (!sf_is_array(exec.value) || !sf_count(exec.value))
        sf_field_fail(exec, "must list a program and its arguments, like [./sync.py, --verbose]");
    struct sf_fields words = sf_field_list(exec);
    const char **argv = sf_arena_alloc(exec.reader->arena, words.count + 1, sizeof *argv);
    for (size_t i = 0; i < words.count; i++)
        argv[i] = i ? sf_field_text(words.items[i]) : read_program(words.items[i]);
    return argv;
}

static const char *read_ca_file(struct sf_field field)
{
    if (!sf_is_set(field.value))
        return NULL;
    struct sf_buf pem = {0};
    struct sf_error err;
    const char *path = sf_field_path(field);
    if (sf_file_read(path, MAX_CA_FILE_SIZE, &pem, &err) != SF_OK)
        sf_field_fail(field, "%s", err.message);
    else if (!strstr(sf_buf_text(&pem), "-----BEGIN CERTIFICATE-----"))
        sf_field_fail(field, "%s holds no PEM certificate", path);
    return sf_arena_keep(field.reader->arena, sf_buf_take(&pem), free);
}

static struct sf_hook_target read_hook(struct sf_field hook, int64_t controller_timeout_ms)
{
    struct sf_hook_target target = {.directory = hook.reader->directory};
    if (!sf_is_set(hook.value))
        return target;
    SF_FIELD_KEYS(hook, "exec", "url", "timeout", "caFile", "version");
    sf_config_read_version(sf_field_at(hook, "version"), &target);
    struct sf_field exec = sf_field_at(hook, "exec");
    struct sf_field url = sf_field_at(hook, "url");
    struct sf_field ca_file = sf_field_at(hook, "caFile");
    if (sf_is_set(exec.value) == sf_is_set(url.value))
        sf_field_fail(hook, "needs either exec or url");
    else if (sf_is_set(exec.value))
        target.argv = read_argv(exec);
    else
        target.url = sf_config_read_url(url);
    if (sf_is_set(ca_file.value) && !(target.url && sf_has_prefix(target.url, "https:")))
        sf_field_fail(ca_file, "needs a url that starts with https://");
    target.access.sources[SF_HOOK_CA].text = hook.reader->failed ? NULL : read_ca_file(ca_file);
    target.timeout_ms = sf_field_duration_ms(sf_field_at(hook, "timeout"));
    if (!target.timeout_ms)
        target.timeout_ms =
            controller_timeout_ms ? controller_timeout_ms : SF_HOOK_DEFAULT_TIMEOUT_MS;
    return target;
}

/* "spec.secretName" as a JSON Pointer. One that already is, for keys with dots, stays. */
static const char *read_reference(struct sf_field field)
{
    const char *text = sf_field_text(field);
    if (*text == '/')
        return text;
    text += *text == '.';
    if (!*text || strpbrk(text, "[]*${}/~ ") || strstr(text, "..") || text[strlen(text) - 1] == '.')
        sf_field_fail(field, "must be a path like spec.secretName, or a JSON Pointer");
    char *pointer = sf_arena_format(field.reader->arena, "/%s", text);
    for (char *dot = pointer; (dot = strchr(dot, '.'));)
        *dot = '/';
    return pointer;
}

static struct sf_hook_resources read_watches(struct sf_field list)
{
    struct sf_fields rules = sf_field_list(list);
    struct sf_hook_resource *watches =
        sf_arena_alloc(list.reader->arena, rules.count, sizeof *watches);
    for (size_t i = 0; i < rules.count; i++) {
        SF_FIELD_KEYS(rules.items[i], "apiVersion", "resource", "referencedBy");
        watches[i] = sf_config_read_resource(rules.items[i]);
        watches[i].referenced_by = read_reference(sf_field_need(rules.items[i], "referencedBy"));
    }
    return (struct sf_hook_resources){watches, rules.count};
}

/* What a hook finds in `controller`: the nearest CompositeController. */
static sf_value equivalent_manifest(struct sf_field entry)
{
    sf_doc *doc = sf_json_doc(entry.reader->arena);
    sf_set_string(doc, "/apiVersion", "metacontroller.k8s.io/v1alpha1");
    sf_set_string(doc, "/kind", "CompositeController");
    sf_set_value(doc, "/metadata/name", sf_member(entry.value, "name"));
    sf_set_value(doc, "/spec/parentResource", sf_member(entry.value, "for"));
    SF_EACH (owned, sf_member(entry.value, "owns")) {
        sf_doc *rule = sf_doc_from(owned.value);
        sf_value strategy = sf_member(owned.value, "updateStrategy");
        if (sf_is_string(strategy))
            sf_set_value(rule, "/updateStrategy/method", strategy);
        sf_set_value(doc, "/spec/childResources/-", sf_doc_value(rule));
        sf_doc_free(rule);
    }
    return sf_doc_value(doc);
}

static void read_hook_controller(struct sf_field entry)
{
    SF_FIELD_KEYS(entry, COMMON_KEYS, "owns", "watches", "generateSelector", "hooks", "workspace");
    struct sf_hook_spec spec = {.options = read_options(entry)};
    struct sf_field rule = sf_field_need(entry, "for");
    SF_FIELD_KEYS(rule, "apiVersion", "resource", "labelSelector", "annotationSelector");
    struct sf_hook_resource parent = sf_config_read_resource(rule);
    sf_config_read_selectors(rule, &spec);
    spec.options.api_version = parent.api_version;
    spec.options.resource = parent.resource;
    spec.options.finalizer =
        sf_arena_format(entry.reader->arena, "shardfleet.io/%s", spec.options.name);
    spec.owns = sf_config_read_owned(sf_field_at(entry, "owns"));
    spec.watches = read_watches(sf_field_at(entry, "watches"));
    spec.generate_selector = sf_field_bool(sf_field_at(entry, "generateSelector"));

    struct sf_field hooks = sf_field_need(entry, "hooks");
    SF_FIELD_KEYS(hooks, "sync", "finalize", "customize");
    spec.sync = read_hook(sf_field_need(hooks, "sync"), spec.options.timeout_ms);
    spec.finalize = read_hook(sf_field_at(hooks, "finalize"), spec.options.timeout_ms);
    spec.customize = read_hook(sf_field_at(hooks, "customize"), spec.options.timeout_ms);
    if (entry.reader->failed)
        return;
    spec.manifest = equivalent_manifest(entry);
    sf_config_add_hook(sf_field_at(entry, "name"), &spec);
}

static void read_pass_env(struct sf_field list, struct sf_workspace_options *options)
{
    struct sf_fields fields = sf_field_list(list);
    const char **names = sf_arena_alloc(list.reader->arena, fields.count, sizeof *names);
    for (size_t i = 0; i < fields.count; i++) {
        names[i] = sf_field_text(fields.items[i]);
        if (!*names[i] || strpbrk(names[i], "=*, "))
            sf_field_fail(fields.items[i], "must be the name of one variable, with no value");
    }
    options->pass_env = names;
    options->pass_env_count = fields.count;
}

static int64_t read_memory_size(struct sf_field field)
{
    if (!sf_is_set(field.value))
        return 0;
    char *unit;
    double size = strtod(sf_field_text(field), &unit);
    double scale = sf_same(unit, "Gi") ? 1 << 30 : 1 << 20;
    if (size > 0 && size < 1e9 && (sf_same(unit, "Gi") || sf_same(unit, "Mi")))
        return (int64_t)(size * scale);
    sf_field_fail(field, "must be a size in Mi or Gi, such as 2Gi");
    return 0;
}

static const char *read_namespace(struct sf_field field)
{
    const char *name = sf_field_text(field);
    if (*name && !sf_is_dns_label(name))
        sf_field_fail(field, "\"%s\" cannot name a namespace", name);
    return *name ? name : NULL;
}

static const struct sf_workspace_api *read_workspace_api(struct sf_field parent)
{
    if (!sf_is_set(parent.value))
        return sf_workspace_apis;
    struct sf_hook_resource resource = read_parent(parent);
    struct sf_buf known = {0};
    const struct sf_workspace_api *found = NULL;
    for (size_t i = 0; i < SF_WORKSPACE_API_COUNT; i++) {
        sf_buf_printf(&known, "%s%s", i ? ", " : "", sf_workspace_apis[i].api_version);
        if (sf_same(resource.api_version, sf_workspace_apis[i].api_version))
            found = &sf_workspace_apis[i];
    }
    if (!found || !sf_same(resource.resource, SF_WORKSPACE_RESOURCE))
        sf_field_fail(parent, "must be %s when there is a workspace section, in one of %s",
                      SF_WORKSPACE_RESOURCE, known.data);
    sf_buf_free(&known);
    return found ? found : sf_workspace_apis;
}

static struct sf_strings read_namespaces(struct sf_field list)
{
    struct sf_fields fields = sf_field_list(list);
    const char **names = sf_arena_alloc(list.reader->arena, fields.count, sizeof *names);
    for (size_t i = 0; i < fields.count; i++)
        names[i] = read_namespace(fields.items[i]);
    return (struct sf_strings){names, fields.count};
}

static enum sf_sandbox_mode read_sandbox_mode(struct sf_field field)
{
    const char *mode = sf_field_text(field);
    if (sf_same(mode, "Disabled"))
        return SF_SANDBOX_OFF;
    if (!sf_same(mode, "Required")) {
        if (*mode && !sf_same(mode, "Auto"))
            sf_field_fail(field, "must be Auto, Required or Disabled");
        return SF_SANDBOX_AUTO;
    }
    const char *lack = sf_sandbox_lack();
    if (lack)
        sf_field_fail(field, "is Required, and this kernel lacks %s; use other nodes, or set Auto",
                      lack);
    return SF_SANDBOX_REQUIRED;
}

static void read_workspace_controller(struct sf_field entry)
{
    SF_FIELD_KEYS(entry, COMMON_KEYS, "workspace");
    struct sf_workspace_options options = {.tuning = read_options(entry),
                                           .api = read_workspace_api(sf_field_at(entry, "for"))};
    struct sf_field settings = sf_field_at(entry, "workspace");
    SF_FIELD_KEYS(settings, "binary", "passEnv", "memoryLimit", "stateNamespace",
                  "providerNamespace", "trustProviderConfigs", "executor", "runner", "sandbox",
                  "trustedNamespaces");
    options.state_namespace = read_namespace(sf_field_at(settings, "stateNamespace"));
    options.provider_namespace = read_namespace(sf_field_at(settings, "providerNamespace"));
    options.trusts_configs = sf_field_bool(sf_field_at(settings, "trustProviderConfigs"));
    struct sf_field binary = sf_field_at(settings, "binary");
    options.binary = sf_is_set(binary.value) ? read_program(binary) : NULL;
    read_pass_env(sf_field_at(settings, "passEnv"), &options);
    options.memory_limit_bytes = read_memory_size(sf_field_at(settings, "memoryLimit"));
    options.runner = sf_config_read_runner(settings);
    options.isolation.mode = read_sandbox_mode(sf_field_at(settings, "sandbox"));
    options.isolation.trusted_namespaces =
        read_namespaces(sf_field_at(settings, "trustedNamespaces"));
    sf_config_add_workspaces(sf_field_at(entry, "name"), &options);
}

void sf_config_read_controller(struct sf_field entry)
{
    if (sf_type_of(sf_member(entry.value, "workspace")) == SF_MISSING)
        read_hook_controller(entry);
    else
        read_workspace_controller(entry);
}
