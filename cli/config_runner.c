/* A Workspace controller's `executor`, and the `runner` section that describes its pods. */
#include "base/json.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/config_formats.h"

static void check_quantity(struct sf_field field)
{
    if (sf_is_set(field.value) && sf_quantity_of(field.value) < 0)
        sf_field_fail(field, "must be a quantity, such as 500m or 2Gi");
}

static void check_quantities(struct sf_field mapping)
{
    if (sf_is_set(mapping.value) && !sf_is_object(mapping.value)) {
        sf_field_fail(mapping, "must be a mapping, such as {memory: 2Gi}");
        return;
    }
    SF_EACH (entry, mapping.value)
        check_quantity(sf_field_at(mapping, sf_json_string(mapping.reader->arena, entry.key)));
}

static void check_patterns(struct sf_field list)
{
    struct sf_fields patterns = sf_field_list(list);
    for (size_t i = 0; i < patterns.count; i++)
        if (!sf_is_string(patterns.items[i].value))
            sf_field_fail(patterns.items[i], "must be a name or a pattern, such as team-*");
}

static void check_template(struct sf_field template)
{
    SF_FIELD_KEYS(template, "metadata", "spec");
    SF_FIELD_KEYS(sf_field_at(template, "metadata"), "labels", "annotations");
    struct sf_field spec = sf_field_at(template, "spec");
    if (sf_is_set(spec.value) && !sf_is_object(spec.value))
        sf_field_fail(spec, "must be a pod's spec");
    struct sf_field containers = sf_field_at(spec, "containers");
    if (sf_field_list(containers).count > 1)
        sf_field_fail(containers, "has only the runner; give a sidecar in initContainers, with "
                                  "restartPolicy Always");
}

/* The reader takes a quoted boolean for a boolean, and the copy must too. */
static void settle_bool(struct sf_field field, sf_doc *copy, const char *path)
{
    if (sf_is_set(field.value))
        sf_set_bool(copy, path, sf_field_bool(field));
}

static void read_provider_cache(struct sf_field cache, sf_doc *copy)
{
    SF_FIELD_KEYS(cache, "enabled", "size", "storageClassName", "accessMode");
    settle_bool(sf_field_at(cache, "enabled"), copy, "/providerCache/enabled");
    check_quantity(sf_field_at(cache, "size"));
    sf_field_text(sf_field_at(cache, "storageClassName"));
    struct sf_field mode = sf_field_at(cache, "accessMode");
    if (sf_is_set(mode.value) && !sf_string_is(mode.value, "ReadWriteOnce") &&
        !sf_string_is(mode.value, "ReadWriteMany"))
        sf_field_fail(mode, "must be ReadWriteOnce or ReadWriteMany");
}

static sf_value read_runner(struct sf_field settings)
{
    struct sf_field runner = sf_field_need(settings, "runner");
    SF_FIELD_KEYS(runner, "image", "allowedImages", "serviceAccountName", "allowedServiceAccounts",
                  "resources", "maxResources", "providerCache", "podTemplate", "destroyInShard");
    sf_doc *copy = sf_json_doc(settings.reader->arena);
    sf_set_value(copy, "", sf_is_object(runner.value) ? runner.value : SF_JSON("{}"));
    struct sf_field image = sf_field_need(runner, "image");
    if (!*sf_field_text(image))
        sf_field_fail(image, "must name the image of the runs' pods, as a rule the shard's own");
    sf_field_text(sf_field_at(runner, "serviceAccountName"));
    check_patterns(sf_field_at(runner, "allowedImages"));
    check_patterns(sf_field_at(runner, "allowedServiceAccounts"));
    struct sf_field resources = sf_field_at(runner, "resources");
    SF_FIELD_KEYS(resources, "requests", "limits");
    check_quantities(sf_field_at(resources, "requests"));
    check_quantities(sf_field_at(resources, "limits"));
    check_quantities(sf_field_at(runner, "maxResources"));
    read_provider_cache(sf_field_at(runner, "providerCache"), copy);
    check_template(sf_field_at(runner, "podTemplate"));
    settle_bool(sf_field_at(runner, "destroyInShard"), copy, "/destroyInShard");
    sf_set_value(copy, "/binary", sf_field_at(settings, "binary").value);
    return sf_doc_value(copy);
}

sf_value sf_config_read_runner(struct sf_field settings)
{
    struct sf_field executor = sf_field_at(settings, "executor");
    struct sf_field passed = sf_field_at(settings, "passEnv");
    if (sf_string_is(executor.value, "Pod")) {
        if (sf_count(passed.value) > 0)
            sf_field_fail(passed, "does not reach a pod; give the variables in runner.podTemplate");
        return read_runner(settings);
    }
    if (sf_is_set(executor.value) && !sf_string_is(executor.value, "Process"))
        sf_field_fail(executor, "must be Process or Pod");
    if (sf_count(sf_field_at(settings, "runner").value) > 0)
        sf_field_fail(sf_field_at(settings, "runner"), "needs executor: Pod");
    return (sf_value){0};
}
