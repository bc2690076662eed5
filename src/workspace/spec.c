#include "workspace/spec.h"

#include "base/alloc.h"
#include "base/duration.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/annotations.h"
#include "workspace/crossplane/fields.h"

struct reader {
    struct sf_arena *arena;
    const char *namespace_name;
};

/* An empty string counts as not given. */
static const char *text_of(const struct reader *reader, sf_value value)
{
    const char *text = sf_json_string(reader->arena, value);
    return sf_is_empty(text) ? NULL : text;
}

/* The definition refuses a duration that cannot be read. */
static int64_t duration_of(const struct reader *reader, sf_value value)
{
    const char *text = text_of(reader, value);
    int64_t duration_ms = 0;
    return text && sf_duration_parse(text, &duration_ms, NULL) == SF_OK ? duration_ms : 0;
}

static struct sf_strings strings_of(const struct reader *reader, sf_value list)
{
    struct sf_strings strings = {sf_arena_alloc(reader->arena, sf_count(list), sizeof(char *))};
    SF_EACH (item, list) {
        if (sf_is_string(item.value))
            strings.items[strings.count++] = sf_json_string(reader->arena, item.value);
    }
    return strings;
}

static struct sf_key_ref ref_of(const struct reader *reader, const char *resource, sf_value ref)
{
    if (!sf_is_set(ref))
        return (struct sf_key_ref){0};
    const char *given = text_of(reader, sf_at(ref, "/namespace"));
    return (struct sf_key_ref){resource, given ? given : reader->namespace_name,
                               text_of(reader, sf_at(ref, "/name")),
                               text_of(reader, sf_at(ref, "/key")), !*reader->namespace_name};
}

/* An entry may have several of these. Its source chooses, and without one a value comes first. */
static void read_origin(const struct reader *reader, sf_value entry, struct sf_setting *setting)
{
    const char *source = text_of(reader, sf_at(entry, "/source"));
    sf_value config_map = sf_at(entry, "/configMapKeyRef");
    if (sf_same(source, "Environment"))
        setting->variable = text_of(reader, sf_at(entry, "/env/name"));
    else if (sf_same(source, "Filesystem"))
        setting->path = text_of(reader, sf_at(entry, "/fs/path"));
    else if (sf_same(source, "Secret"))
        setting->ref = ref_of(reader, "secrets", sf_at(entry, "/secretRef"));
    else if (sf_same(source, "ConfigMapKey") ||
             (!source && !*setting->value && sf_is_set(config_map)))
        setting->ref = ref_of(reader, "configmaps", config_map);
    else if (!*setting->value)
        setting->ref = ref_of(reader, "secrets", sf_at(entry, "/secretKeyRef"));
}

static struct sf_settings settings_of(const struct reader *reader, sf_value list,
                                      const char *name_key)
{
    struct sf_settings settings = {
        sf_arena_alloc(reader->arena, sf_count(list), sizeof(struct sf_setting))};
    SF_EACH (entry, list) {
        const char *value = text_of(reader, sf_at(entry.value, "/value"));
        settings.items[settings.count] = (struct sf_setting){
            .name = text_of(reader, sf_member(entry.value, name_key)),
            .value = value ? value : "",
            .is_json = sf_string_is(sf_at(entry.value, "/format"), "JSON"),
        };
        read_origin(reader, entry.value, &settings.items[settings.count++]);
    }
    return settings;
}

static void read_module(const struct reader *reader, sf_value given, struct sf_workspace_spec *spec)
{
    const char *module = text_of(reader, sf_at(given, "/module"));
    spec->module = module ? module : "";
    spec->is_remote = sf_string_is(sf_at(given, "/source"), "Remote");
    spec->is_json = sf_string_is(sf_at(given, "/inlineFormat"), "JSON");
    spec->entrypoint = text_of(reader, sf_at(given, "/entrypoint"));
    spec->vars = settings_of(reader, sf_at(given, "/vars"), "key");
    spec->varmap = sf_at(given, "/varmap");
    spec->var_files = settings_of(reader, sf_at(given, "/varFiles"), "name");
    spec->env = settings_of(reader, sf_at(given, "/env"), "name");
    spec->init_args = strings_of(reader, sf_at(given, "/initArgs"));
    spec->plan_args = strings_of(reader, sf_at(given, "/planArgs"));
    spec->apply_args = strings_of(reader, sf_at(given, "/applyArgs"));
    spec->destroy_args = strings_of(reader, sf_at(given, "/destroyArgs"));
}

bool sf_apply_policy_parse(const char *name, enum sf_apply_policy *policy)
{
    static const char *const names[] = {[SF_APPLY_AUTOMATIC] = "Automatic",
                                        [SF_APPLY_APPROVE_DESTRUCTIVE] = "ApproveDestructive",
                                        [SF_APPLY_APPROVE] = "Approve",
                                        [SF_APPLY_PLAN_ONLY] = "PlanOnly"};
    for (size_t i = 0; i < SF_COUNT_OF(names); i++) {
        if (sf_same(name, names[i])) {
            *policy = (enum sf_apply_policy)i;
            return true;
        }
    }
    return false;
}

static void read_run_policy(const struct reader *reader, sf_value given,
                            struct sf_workspace_spec *spec)
{
    const char *policy = text_of(reader, sf_at(given, "/applyPolicy"));
    /* One that a later release's definition allows must not mean that anything goes. */
    if (policy && !sf_apply_policy_parse(policy, &spec->apply_policy))
        spec->apply_policy = SF_APPLY_PLAN_ONLY;
    sf_value limit = sf_at(given, "/retryLimit"), list = sf_at(given, "/dependsOn");
    spec->retry_limit = sf_is_set(limit) ? sf_max(sf_to_int(limit, 1), 1) : 0;
    spec->depends_on.items = sf_arena_alloc(reader->arena, sf_count(list), sizeof(char *));
    SF_EACH (entry, list) {
        const char *name = text_of(reader, sf_at(entry.value, "/name"));
        if (name)
            spec->depends_on.items[spec->depends_on.count++] = name;
    }
}

bool sf_workspace_is_paused(const sf_object *workspace)
{
    sf_value policies = sf_get(workspace, "/spec/managementPolicies");
    return (sf_is_array(policies) && sf_count(policies) == 0) ||
           sf_string_is(sf_annotation(workspace, "shardfleet.io/paused"), "true") ||
           sf_string_is(sf_annotation(workspace, "crossplane.io/paused"), "true");
}

/* A cluster-scoped Workspace that has run keeps its place, whatever the settings say now. */
static const char *state_namespace_of(const struct reader *reader, const sf_object *workspace)
{
    if (*reader->namespace_name)
        return reader->namespace_name;
    return text_of(
        reader, sf_at(sf_workspace_status(reader->arena, workspace), "/atProvider/stateNamespace"));
}

/* A Workspace that comes back from a backup has its annotations, and no status. */
static const char *former_lineage_of(const struct reader *reader, const sf_object *workspace)
{
    const char *lineage = text_of(reader, sf_annotation(workspace, SF_LINEAGE_ANNOTATION));
    bool has_its_own = lineage && sf_is_set(sf_at(sf_workspace_status(reader->arena, workspace),
                                                  "/atProvider/lineage"));
    return has_its_own ? NULL : lineage;
}

void sf_workspace_spec_read(struct sf_arena *arena, const sf_object *workspace,
                            struct sf_workspace_spec *spec)
{
    const struct reader *reader = &(struct reader){arena, sf_namespace(workspace)};
    sf_value given = sf_get(workspace, "/spec");
    *spec = (struct sf_workspace_spec){
        .api = sf_workspace_api_of(workspace),
        .namespace_name = sf_namespace(workspace),
        .name = sf_name(workspace),
        .uid = sf_uid(workspace),
        .state_namespace = state_namespace_of(reader, workspace),
        .state_name = sf_state_name(arena, workspace),
        .refusal = sf_find_misplaced_annotation(arena, workspace),
        .generation = sf_generation(workspace),
        .deleting = sf_is_deleting(workspace),
        .provider_config = text_of(reader, sf_at(given, "/providerConfigRef/name")),
        .has_cluster_config =
            sf_string_is(sf_at(given, "/providerConfigRef/kind"), "ClusterProviderConfig"),
        .connection_secret = ref_of(reader, "secrets", sf_at(given, "/writeConnectionSecretToRef")),
        .orphan = sf_string_is(sf_at(given, "/deletionPolicy"), "Orphan"),
        .require_state = sf_to_bool(sf_at(given, "/requireState"), false),
        .continue_after_cut_off = sf_string_is(sf_at(given, "/afterCutOff"), "Continue"),
        .drift_check_ms = duration_of(reader, sf_at(given, "/driftCheckInterval")),
        .timeout_ms = duration_of(reader, sf_at(given, "/timeout")),
        .runner = sf_at(given, "/runner"),
        .paused = sf_workspace_is_paused(workspace),
        .external_name = text_of(reader, sf_annotation(workspace, SF_EXTERNAL_NAME_ANNOTATION)),
        .forget_state = text_of(reader, sf_annotation(workspace, SF_FORGET_ANNOTATION)),
        .resume = text_of(reader, sf_annotation(workspace, SF_RESUME_ANNOTATION)),
        .split_from = text_of(reader, sf_annotation(workspace, SF_SPLIT_ANNOTATION)),
        .upgrade_providers = text_of(reader, sf_annotation(workspace, SF_UPGRADE_ANNOTATION)),
        .former_lineage = former_lineage_of(reader, workspace),
        .approve = text_of(reader, sf_annotation(workspace, SF_APPROVE_ANNOTATION)),
        .cancel = text_of(reader, sf_annotation(workspace, SF_CANCEL_ANNOTATION)),
    };
    read_run_policy(reader, given, spec);
    read_module(reader, sf_at(given, "/forProvider"), spec);
    if (spec->api->provider)
        sf_crossplane_read_workspace(arena, workspace, spec);
}

const char *sf_config_namespace(const struct sf_workspace_spec *spec)
{
    return spec->has_cluster_config ? "" : spec->namespace_name;
}

void sf_provider_config_read(struct sf_arena *arena, sf_value given,
                             const struct sf_workspace_spec *spec,
                             struct sf_provider_config *config)
{
    const struct reader *reader = &(struct reader){arena, sf_config_namespace(spec)};
    *config = (struct sf_provider_config){
        .configuration = text_of(reader, sf_at(given, "/configuration")),
        .backend_file = sf_json_string(arena, sf_at(given, "/backendFile")),
        .plugin_cache = sf_to_bool(sf_at(given, "/pluginCache"), true),
        .credentials = settings_of(reader, sf_at(given, "/credentials"), "filename"),
        .allowed_namespaces = strings_of(reader, sf_at(given, "/allowedNamespaces")),
    };
    if (spec->api->provider)
        sf_crossplane_read_config(arena, given, reader->namespace_name, config);
}
