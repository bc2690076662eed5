/* Metacontroller's CompositeController and DecoratorController manifests. A field that we do not
 * act on is refused, since its author expects something of it. */
#include "base/alloc.h"
#include "base/text.h"
#include "cli/config_formats.h"
#include "kube/selector.h"

#include <string.h>

struct opt_in {
    const struct sf_selector *labels;
    const struct sf_selector *annotations;
};

static bool has_opted_in(const void *selectors, const sf_object *parent)
{
    const struct opt_in *opt_in = selectors;
    return sf_selector_matches(opt_in->labels, sf_get(parent, "/metadata/labels")) &&
           sf_selector_matches(opt_in->annotations, sf_get(parent, "/metadata/annotations"));
}

static void release_selector(void *selector)
{
    sf_selector_free(selector);
}

/* `match_key` is what this selector calls matchLabels. */
static const struct sf_selector *read_selector(struct sf_field field, const char *match_key)
{
    SF_FIELD_KEYS(field, match_key, "matchExpressions");
    struct sf_fields expressions = sf_field_list(sf_field_at(field, "matchExpressions"));
    for (size_t i = 0; i < expressions.count; i++)
        SF_FIELD_KEYS(expressions.items[i], "key", "operator", "values");

    sf_doc *json = sf_json_doc(field.reader->arena);
    sf_set_value(json, "/matchLabels", sf_member(field.value, match_key));
    sf_set_value(json, "/matchExpressions", sf_member(field.value, "matchExpressions"));
    struct sf_selector *selector = NULL;
    struct sf_error err;
    if (sf_selector_from_json(sf_doc_value(json), &selector, &err) != SF_OK)
        sf_field_fail(field, "%s", err.message);
    return sf_arena_keep(field.reader->arena, selector, release_selector);
}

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

static struct sf_hook_target read_hook(struct sf_field hook)
{
    struct sf_hook_target target = {0};
    if (!sf_is_set(hook.value))
        return target;
    SF_FIELD_KEYS(hook, "webhook", "version");
    struct sf_field version = sf_field_at(hook, "version");
    if (sf_is_set(version.value) && !sf_string_is(version.value, "v1"))
        sf_field_fail(version, "%s is not supported; only v1 is", sf_field_text(version));

    struct sf_field webhook = sf_field_need(hook, "webhook");
    SF_FIELD_KEYS(webhook, "url", "service", "path", "timeout");
    struct sf_field url = sf_field_at(webhook, "url");
    if (!sf_is_set(url.value) && !sf_is_set(sf_member(webhook.value, "service")))
        sf_field_fail(webhook, "needs a url, or a service and a path");
    target.url = sf_is_set(url.value) ? sf_config_read_url(url) : read_service_url(webhook);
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
    SF_FIELD_KEYS(hooks, "sync", "finalize");
    spec.sync = read_hook(sf_field_at(hooks, "sync"));
    spec.finalize = read_hook(sf_field_at(hooks, "finalize"));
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

    struct sf_field labels = sf_field_at(rule, "labelSelector");
    struct sf_field annotations = sf_field_at(rule, "annotationSelector");
    if (sf_is_set(labels.value) || sf_is_set(annotations.value)) {
        struct opt_in *opt_in = sf_arena_alloc(arena, 1, sizeof *opt_in);
        opt_in->labels = read_selector(labels, "matchLabels");
        opt_in->annotations = read_selector(annotations, "matchAnnotations");
        spec.selects = has_opted_in;
        spec.selectors = opt_in;
    }
    sf_config_add_hook(name, &spec);
}

static void read_composite(struct sf_field manifest, struct sf_field name)
{
    struct sf_field body = sf_field_need(manifest, "spec");
    SF_FIELD_KEYS(body, "parentResource", "childResources", "hooks", "resyncPeriodSeconds",
                  "generateSelector");
    struct sf_field parent = sf_field_need(body, "parentResource");
    SF_FIELD_KEYS(parent, "apiVersion", "resource", "labelSelector", "ignoreStatusChanges");
    struct sf_hook_spec spec =
        read_common(manifest, "compositecontroller", sf_field_text(name), "childResources");
    spec.generate_selector = sf_field_bool(sf_field_at(body, "generateSelector"));
    add_controller(name, spec, parent, false);
}

static void read_decorator(struct sf_field manifest, struct sf_field name)
{
    struct sf_field body = sf_field_need(manifest, "spec");
    SF_FIELD_KEYS(body, "resources", "attachments", "hooks", "resyncPeriodSeconds");
    struct sf_field resources = sf_field_need(body, "resources");
    struct sf_fields rules = sf_field_list(resources);
    if (!rules.count)
        sf_field_fail(resources, "is empty");
    struct sf_hook_spec spec =
        read_common(manifest, "decoratorcontroller", sf_field_text(name), "attachments");
    spec.decorator = sf_field_text(name);
    for (size_t i = 0; i < rules.count && !manifest.reader->failed; i++) {
        SF_FIELD_KEYS(rules.items[i], "apiVersion", "resource", "labelSelector",
                      "annotationSelector", "ignoreStatusChanges");
        add_controller(name, spec, rules.items[i], rules.count > 1);
    }
}

void sf_config_read_manifest(struct sf_field manifest)
{
    struct sf_field kind = sf_field_need(manifest, "kind");
    bool decorates = sf_string_is(kind.value, "DecoratorController");
    if (!decorates && !sf_string_is(kind.value, "CompositeController"))
        sf_field_fail(kind,
                      "%s is not a CompositeController or a DecoratorController; move it to "
                      "another file",
                      sf_field_text(kind));
    struct sf_field api_version = sf_field_need(manifest, "apiVersion");
    if (!sf_string_is(api_version.value, "metacontroller.k8s.io/v1alpha1"))
        sf_field_fail(api_version, "must be metacontroller.k8s.io/v1alpha1");
    SF_FIELD_KEYS(manifest, "apiVersion", "kind", "metadata", "spec", "status");
    struct sf_field name = sf_field_need(sf_field_need(manifest, "metadata"), "name");
    (decorates ? read_decorator : read_composite)(manifest, name);
}
