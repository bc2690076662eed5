/* Metacontroller's CompositeController and DecoratorController manifests. A field that we do not
 * act on is refused, since its author expects something of it. */
#include "base/alloc.h"
#include "base/text.h"
#include "cli/config_formats.h"

#include <string.h>

static const char *read_service_url(struct sf_field webhook)
{
    struct sf_field service = sf_field_need(webhook, "service");
    SF_FIELD_KEYS(service, "name", "namespace", "port", "protocol");
    const char *name = sf_field_text(sf_field_need(service, "name"));
    const char *namespace_name = sf_field_text(sf_field_need(service, "namespace"));
    const char *protocol = sf_field_text(sf_field_at(service, "protocol"));
    int64_t port = sf_field_int(sf_field_at(service, "port"), UINT16_MAX);
    const char *path = sf_field_text(sf_field_need(webhook, "path"));
    if (!sf_is_dns_label(name) || !sf_is_dns_subdomain(namespace_name))
        sf_field_fail(service, "\"%s.%s\" is not a valid host name", name, namespace_name);
    if (*protocol && !sf_same(protocol, "http") && !sf_same(protocol, "https"))
        sf_field_fail(sf_field_at(service, "protocol"), "must be http or https");
    return sf_arena_format(webhook.reader->arena, "%s://%s.%s:%d/%s", *protocol ? protocol : "http",
                           name, namespace_name, port ? (int)port : 80, path + (*path == '/'));
}

static struct sf_hook_target read_hook(struct sf_field hook, struct sf_field endpoints)
{
    struct sf_hook_target target = {0};
    if (!sf_is_set(hook.value))
        return target;
    SF_FIELD_KEYS(hook, "webhook", "version");
    sf_config_read_version(sf_field_at(hook, "version"), &target);

    struct sf_field webhook = sf_field_need(hook, "webhook");
    SF_FIELD_KEYS(webhook, "url", "service", "path", "timeout", "responseUnMarshallMode",
                  SF_ACCESS_KEYS);
    struct sf_field mode = sf_field_at(webhook, "responseUnMarshallMode");
    if (sf_is_set(mode.value))
        target.strict = sf_string_is(mode.value, "strict");
    if (sf_is_set(mode.value) && !target.strict && !sf_string_is(mode.value, "loose"))
        sf_field_fail(mode, "must be loose or strict");
    struct sf_field url = sf_field_at(webhook, "url");
    if (!sf_is_set(url.value) && !sf_is_set(sf_member(webhook.value, "service")))
        sf_field_fail(webhook, "needs a url, or a service and a path");
    target.url = sf_is_set(url.value) ? sf_config_read_url(url) : read_service_url(webhook);
    target.access = sf_config_read_access(webhook, target.url, endpoints);
    int64_t timeout_ms = sf_field_duration_ms(sf_field_at(webhook, "timeout"));
    target.timeout_ms = timeout_ms ? timeout_ms : SF_HOOK_DEFAULT_TIMEOUT_MS;
    return target;
}

/* What the two kinds have in common. `kind` is as it stands in the finalizer's name. */
static struct sf_hook_spec read_common(struct sf_field manifest, const char *kind, const char *name,
                                       const char *children_key)
{
    struct sf_field body = sf_field_at(manifest, "spec");
    struct sf_hook_spec spec = {.manifest = manifest.value};
    spec.options.finalizer =
        sf_arena_format(manifest.reader->arena, "metacontroller.io/%s-%s", kind, name);
    spec.options.resync_period_ms =
        1000 * sf_field_int(sf_field_at(body, "resyncPeriodSeconds"), INT32_MAX);
    spec.owns = sf_config_read_owned(sf_field_at(body, children_key));

    struct sf_field hooks = sf_field_need(body, "hooks");
    struct sf_field endpoints = sf_field_at(body, "endpointConfigs");
    sf_config_check_endpoints(endpoints);
    SF_FIELD_KEYS(hooks, "sync", "finalize", "customize");
    spec.sync = read_hook(sf_field_at(hooks, "sync"), endpoints);
    spec.finalize = read_hook(sf_field_at(hooks, "finalize"), endpoints);
    spec.customize = read_hook(sf_field_at(hooks, "customize"), endpoints);
    if (!sf_hook_exists(&spec.sync) && !sf_hook_exists(&spec.finalize))
        sf_field_fail(hooks, "needs a sync hook or a finalize hook");
    return spec;
}

/* Adds the controller for one parent resource. */
static void add_controller(struct sf_field name, struct sf_hook_spec spec, struct sf_field rule,
                           bool one_of_several)
{
    struct sf_arena *arena = rule.reader->arena;
    struct sf_hook_resource parent = sf_config_read_resource(rule);
    char *label = sf_arena_format(arena, "%s%s%s", sf_field_text(name), one_of_several ? "-" : "",
                                  one_of_several ? parent.resource : "");
    for (char *dot = label; (dot = strchr(dot, '.'));)
        *dot = '-';
    spec.options.name = label;
    spec.options.api_version = parent.api_version;
    spec.options.resource = parent.resource;
    spec.follows_status = !sf_field_bool(sf_field_at(rule, "ignoreStatusChanges"));

    sf_config_read_selectors(rule, &spec);
    sf_config_add_hook(name, &spec);
}

static void read_composite(struct sf_field manifest, struct sf_field name)
{
    struct sf_field body = sf_field_need(manifest, "spec");
    SF_FIELD_KEYS(body, "parentResource", "childResources", "hooks", "resyncPeriodSeconds",
                  "generateSelector", "endpointConfigs");
    struct sf_field parent = sf_field_need(body, "parentResource");
    SF_FIELD_KEYS(parent, "apiVersion", "resource", "labelSelector", "ignoreStatusChanges");
    struct sf_hook_spec spec =
        read_common(manifest, "compositecontroller", sf_field_text(name), "childResources");
    spec.generate_selector = sf_field_bool(sf_field_at(body, "generateSelector"));
    spec.adopts = !spec.generate_selector;
    add_controller(name, spec, parent, false);
}

static void read_decorator(struct sf_field manifest, struct sf_field name)
{
    struct sf_field body = sf_field_need(manifest, "spec");
    SF_FIELD_KEYS(body, "resources", "attachments", "hooks", "resyncPeriodSeconds",
                  "endpointConfigs");
    struct sf_field resources = sf_field_need(body, "resources");
    struct sf_fields rules = sf_field_list(resources);
    if (!rules.count)
        sf_field_fail(resources, "is empty");
    struct sf_hook_spec spec =
        read_common(manifest, "decoratorcontroller", sf_field_text(name), "attachments");
    spec.decorator = sf_field_text(name);
    for (size_t i = 0; i < rules.count; i++) {
        SF_FIELD_KEYS(rules.items[i], "apiVersion", "resource", "labelSelector",
                      "annotationSelector", "ignoreStatusChanges");
        add_controller(name, spec, rules.items[i], rules.count > 1);
    }
}

static void skip(struct sf_field document, struct sf_field kind)
{
    struct sf_config_reader *reader = document.reader;
    const char *name = sf_json_string(reader->arena, sf_at(document.value, "/metadata/name"));
    SF_PUSH(reader->config->notes.items, reader->config->notes.count,
            sf_arena_format(reader->arena, "%s:%zu: skipped %s %s, which is not a controller",
                            reader->path, sf_yaml_line(reader->yaml, kind.where),
                            sf_field_text(kind), name ? name : "with no name"));
}

void sf_config_read_manifest(struct sf_field manifest)
{
    struct sf_field kind = sf_field_need(manifest, "kind");
    struct sf_field api_version = sf_field_need(manifest, "apiVersion");
    bool decorates = sf_string_is(kind.value, "DecoratorController");
    if (!decorates && !sf_string_is(kind.value, "CompositeController")) {
        if (sf_string_is(api_version.value, "metacontroller.k8s.io/v1alpha1"))
            sf_field_unsupported(kind, "%s is not a CompositeController or a DecoratorController",
                                 sf_field_text(kind));
        skip(manifest, kind);
        return;
    }
    if (!sf_string_is(api_version.value, "metacontroller.k8s.io/v1alpha1"))
        sf_field_fail(api_version, "must be metacontroller.k8s.io/v1alpha1");
    SF_FIELD_KEYS(manifest, "apiVersion", "kind", "metadata", "spec", "status");
    struct sf_field name = sf_field_need(sf_field_need(manifest, "metadata"), "name");
    (decorates ? read_decorator : read_composite)(manifest, name);
}
