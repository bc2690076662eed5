/* The measure is what the providers do, since a takeover must change no resource. That is not
 * always what their manuals say. */
#include "workspace/crossplane/fields.h"

#include "base/clock.h"
#include "base/duration.h"
#include "base/json.h"
#include "base/text.h"
#include "base/words.h"
#include "workspace/executor/address.h"

#include <string.h>

#define CREATE_ANNOTATION "crossplane.io/external-create-"

struct reader {
    struct sf_arena *arena;
    const sf_object *workspace;
    const char **refusal;
};

/* The first reason stands. */
static void refuse(const struct reader *reader, const char *reason)
{
    if (!*reader->refusal)
        *reader->refusal = reason;
}

/* ---- Fields that are not honoured ---- */

static bool asks_for_nothing(sf_value value)
{
    bool is_container = sf_is_object(value) || sf_is_array(value);
    return !sf_is_set(value) || sf_string_is(value, "") || !sf_to_bool(value, true) ||
           (is_container && sf_count(value) == 0);
}

/* The CRD may be of a later release than we know, so this lists what is honoured. */
static void allow_only(const struct reader *reader, sf_value object, const char *path,
                       const char *const *known)
{
    SF_EACH (member, object) {
        if (!sf_string_is_listed(member.key, known) && !asks_for_nothing(member.value))
            refuse(reader, sf_arena_format(reader->arena, "%s.%s is not supported; remove it", path,
                                           sf_json_string(reader->arena, member.key)));
    }
}

/* The value's place among the choices. One that is missing is the first. */
static size_t choose(const struct reader *reader, sf_value value, const char *name,
                     const char *const *choices)
{
    struct sf_buf list = {0};
    size_t at = 0;
    for (; choices[at] && !sf_string_is(value, choices[at]); at++)
        sf_buf_printf(&list, "%s%s", at ? ", " : "", choices[at]);
    if (!choices[at] && !asks_for_nothing(value))
        refuse(reader, sf_arena_format(reader->arena, "%s: %.*s is not supported; use one of: %s",
                                       name, (int)value.size, value.json, list.data));
    sf_buf_free(&list);
    return choices[at] ? at : 0;
}

static void check_fields(const struct reader *reader, sf_value given)
{
    sf_value module = sf_at(given, "/forProvider"), config = sf_at(given, "/providerConfigRef");
    allow_only(reader, given, "spec",
               SF_WORDS("forProvider", "providerConfigRef", "writeConnectionSecretToRef",
                        "deletionPolicy", "managementPolicies"));
    allow_only(reader, module, "spec.forProvider",
               SF_WORDS("source", "module", "inlineFormat", "entrypoint", "env", "vars", "varmap",
                        "varFiles", "initArgs", "planArgs", "applyArgs", "destroyArgs",
                        "enableTerraformCLILogging", "enableTofuCLILogging", "remotePullPolicy"));
    SF_EACH (entry, sf_at(module, "/env"))
        allow_only(reader, entry.value, "spec.forProvider.env[]",
                   SF_WORDS("name", "value", "configMapKeyRef", "secretKeyRef"));
    SF_EACH (entry, sf_at(module, "/varFiles"))
        allow_only(reader, entry.value, "spec.forProvider.varFiles[]",
                   SF_WORDS("source", "format", "configMapKeyRef", "secretKeyRef"));
    allow_only(reader, config, "spec.providerConfigRef", SF_WORDS("name", "kind", "policy"));
    choose(reader, sf_at(config, "/policy/resolution"), "spec.providerConfigRef.policy.resolution",
           SF_WORDS("Required"));
}

/* ---- The module ---- */

/* The providers drop each "../", and take an absolute path from the module's root. */
static const char *entrypoint_of(struct sf_arena *arena, const char *given)
{
    char *path = sf_arena_strdup(arena, given);
    for (char *at = path; (at = strstr(at, "../"));)
        memmove(at, at + 3, strlen(at + 3) + 1);
    path += strspn(path, "/");
    return *path && !sf_same(path, ".") ? path : NULL;
}

/* No copy of a module outlasts its run, so IfNotPresent is kept by fetching the same again. */
static void read_pull_policy(const struct reader *reader, sf_value given,
                             struct sf_workspace_spec *spec)
{
    const char *field = "spec.forProvider.remotePullPolicy";
    spec->keeps_commit =
        choose(reader, given, field, SF_WORDS("Always", "IfNotPresent")) == 1 && spec->is_remote;
    if (!spec->keeps_commit)
        return;
    if (spec->is_from_flux ||
        (sf_is_package_address(spec->module) && !strstr(spec->module, "checksum=")))
        refuse(reader,
               sf_arena_format(reader->arena, "%s: IfNotPresent needs a git address, or a checksum",
                               field));
    sf_value last = sf_at(sf_workspace_status(reader->arena, reader->workspace), "/atProvider");
    if (sf_string_is(sf_at(last, "/remoteSource"), spec->module))
        spec->kept_commit = sf_json_string(reader->arena, sf_at(last, "/remoteCommit"));
    if (spec->kept_commit && spec->kept_commit[strspn(spec->kept_commit, "0123456789abcdef")])
        spec->kept_commit = NULL;
}

static void read_module(const struct reader *reader, sf_value given, struct sf_workspace_spec *spec)
{
    size_t source = choose(reader, sf_at(given, "/source"), "spec.forProvider.source",
                           SF_WORDS("Remote", "Inline", "Flux"));
    spec->is_remote = source != 1;
    spec->is_from_flux = source == 2;
    spec->entrypoint = spec->entrypoint ? entrypoint_of(reader->arena, spec->entrypoint) : NULL;
    if (spec->entrypoint && !spec->is_remote)
        refuse(reader, "spec.forProvider.entrypoint needs the source Remote or Flux");
    read_pull_policy(reader, sf_at(given, "/remotePullPolicy"), spec);
    spec->logs_runs = sf_to_bool(sf_at(given, "/enableTerraformCLILogging"), false) ||
                      sf_to_bool(sf_at(given, "/enableTofuCLILogging"), false);
    /* They pass -var before -var-file, and the tool lets the last one win. */
    spec->files_beat_vars = true;
    for (size_t i = 0; i < spec->env.count; i++)
        if (sf_is_empty(spec->env.items[i].name) || strchr(spec->env.items[i].name, '='))
            refuse(reader, "spec.forProvider.env has a name that is empty, or holds =");
    for (size_t i = 0; i < spec->vars.count; i++)
        if (!spec->vars.items[i].name)
            refuse(reader, "spec.forProvider.vars has an empty key");
    for (size_t i = 0; i < spec->var_files.count; i++)
        if (!spec->var_files.items[i].ref.resource)
            refuse(reader, "spec.forProvider.varFiles: SecretKey needs secretKeyRef, and "
                           "ConfigMapKey needs configMapKeyRef");
}

static void read_config_reference(const struct reader *reader, sf_value given,
                                  struct sf_workspace_spec *spec)
{
    if (!spec->provider_config)
        spec->provider_config = "default";
    const char *const *kinds = spec->api->is_namespaced
                                   ? SF_WORDS("ClusterProviderConfig", "ProviderConfig")
                                   : SF_WORDS("ProviderConfig");
    size_t kind = choose(reader, sf_at(given, "/kind"), "spec.providerConfigRef.kind", kinds);
    spec->has_cluster_config = sf_same(kinds[kind], "ClusterProviderConfig");
}

/* ---- Policies ---- */

static bool lists(sf_value list, const char *word)
{
    SF_EACH (item, list) {
        if (sf_string_is(item.value, word))
            return true;
    }
    return false;
}

/* Of the two fields, the one that is not at its default decides a deletion. */
static void read_policies(const struct reader *reader, sf_value policies,
                          struct sf_workspace_spec *spec)
{
    if (!sf_is_set(policies) || (sf_count(policies) == 1 && lists(policies, "*")))
        return;
    SF_EACH (policy, policies)
        choose(reader, policy.value, "spec.managementPolicies",
               SF_WORDS("Observe", "Create", "Update", "Delete", "LateInitialize"));
    if (sf_count(policies) > 0 && !lists(policies, "Observe"))
        refuse(reader, "spec.managementPolicies needs Observe, since every run begins with a plan");
    spec->orphan = !lists(policies, "Delete") && !lists(policies, "*");
    spec->never_updates = !lists(policies, "Update");
    if (!lists(policies, "Create"))
        spec->state_wanted_because = "spec.managementPolicies has no Create; correct the backend "
                                     "or the external name, or add Create";
}

/* ---- What the provider has done ---- */

/* 0 if there is none. */
static int64_t creation_time_us(const struct reader *reader, const char *outcome)
{
    const char *key = sf_arena_format(reader->arena, CREATE_ANNOTATION "%s", outcome);
    const char *text = sf_json_string(reader->arena, sf_annotation(reader->workspace, key));
    int64_t time_us = 0;
    return !text ? 0 : sf_timestamp_parse(text, &time_us) ? time_us : 1;
}

static bool seems_applied(sf_value status)
{
    SF_EACH (condition, sf_at(status, "/conditions")) {
        if (sf_string_is(sf_at(condition.value, "/type"), "Ready") &&
            sf_string_is(sf_at(condition.value, "/status"), "True"))
            return true;
    }
    return sf_count(sf_at(status, "/atProvider/outputs")) > 0;
}

static void read_past(const struct reader *reader, struct sf_workspace_spec *spec)
{
    sf_value status = sf_workspace_status(reader->arena, reader->workspace);
    int64_t began_us = creation_time_us(reader, "pending");
    int64_t ended_us =
        sf_max(creation_time_us(reader, "succeeded"), creation_time_us(reader, "failed"));
    /* A run of ours shows its backend before it shows any success. */
    spec->is_inherited =
        began_us || ended_us || sf_to_bool(sf_at(status, "/atProvider/inherited"), false) ||
        (seems_applied(status) && !sf_is_set(sf_at(status, "/atProvider/backend")));
    if (began_us > ended_us)
        refuse(reader, "the provider began the first apply and never recorded its end, so "
                       "resources may exist that no state knows; import or delete them, then "
                       "remove the annotation " CREATE_ANNOTATION "pending");
    if (!spec->external_name && (spec->is_inherited || !spec->api->is_namespaced))
        spec->external_name = spec->name;
}

/* ---- Our own fields, which are annotations here ---- */

static size_t annotated_choice(const struct reader *reader, const char *key,
                               const char *const *choices)
{
    return choose(reader, sf_annotation(reader->workspace, key),
                  sf_arena_format(reader->arena, "the annotation %s", key), choices);
}

static int64_t annotated_duration_ms(const struct reader *reader, const char *key)
{
    const char *text = sf_json_string(reader->arena, sf_annotation(reader->workspace, key));
    int64_t duration_ms = 0;
    if (!text || (sf_duration_parse(text, &duration_ms, NULL) == SF_OK && duration_ms >= 1000))
        return duration_ms;
    refuse(reader, sf_arena_format(
                       reader->arena,
                       "the annotation %s must be a duration of at least 1s, such as 30m", key));
    return 0;
}

static void read_state_requirement(const struct reader *reader, struct sf_workspace_spec *spec)
{
    size_t asked =
        annotated_choice(reader, SF_REQUIRE_STATE_ANNOTATION, SF_WORDS("auto", "true", "false"));
    spec->is_inherited &= asked != 2;
    if (spec->is_inherited)
        spec->state_wanted_because =
            "Crossplane's provider has applied this Workspace; correct the backend or the external "
            "name, or, if it has no resources, set the annotation " SF_REQUIRE_STATE_ANNOTATION
            "=false";
    else if (asked == 1)
        spec->state_wanted_because =
            "the annotation " SF_REQUIRE_STATE_ANNOTATION " is set; put the state there, correct "
            "the backend or the external name, or remove the annotation";
    spec->require_state = spec->state_wanted_because != NULL;
}

static int64_t annotated_retry_limit(const struct reader *reader)
{
    const char *key = "shardfleet.io/retry-limit";
    const char *text = sf_json_string(reader->arena, sf_annotation(reader->workspace, key));
    int64_t limit = text ? sf_to_int(sf_parse(text, strlen(text)), -1) : 0;
    if (limit < 0)
        refuse(reader, sf_arena_format(reader->arena,
                                       "the annotation %s must be a whole number, such as 5", key));
    return text ? sf_max(limit, 1) : 0;
}

static struct sf_strings annotated_dependencies(const struct reader *reader)
{
    const char *key = "shardfleet.io/depends-on";
    char *rest = sf_json_string(reader->arena, sf_annotation(reader->workspace, key));
    struct sf_strings names = {
        sf_arena_alloc(reader->arena, rest ? strlen(rest) : 0, sizeof(char *))};
    for (const char *name; (name = strsep(&rest, ", \n"));) {
        if (sf_is_dns_subdomain(name))
            names.items[names.count++] = name;
        else if (*name)
            refuse(reader, sf_arena_format(reader->arena,
                                           "the annotation %s must list names of Workspaces, as in "
                                           "\"network, database\"",
                                           key));
    }
    return names;
}

static sf_value annotated_runner(const struct reader *reader)
{
    const char *key = "shardfleet.io/runner";
    const char *text = sf_json_string(reader->arena, sf_annotation(reader->workspace, key));
    sf_value runner = text ? sf_parse(text, strlen(text)) : (sf_value){0};
    size_t known = sf_is_string(sf_at(runner, "/serviceAccountName")) +
                   sf_is_string(sf_at(runner, "/image")) +
                   sf_is_object(sf_at(runner, "/resources"));
    if (text && (!sf_is_object(runner) || sf_count(runner) != known))
        refuse(reader, sf_arena_format(reader->arena,
                                       "the annotation %s must be a JSON object with any of "
                                       "serviceAccountName, image and resources",
                                       key));
    return runner;
}

static void read_annotations(const struct reader *reader, struct sf_workspace_spec *spec)
{
    read_state_requirement(reader, spec);
    spec->continue_after_cut_off =
        annotated_choice(reader, "shardfleet.io/after-cut-off", SF_WORDS("Hold", "Continue"));
    const char *const *policies =
        SF_WORDS("Automatic", "ApproveDestructive", "Approve", "PlanOnly");
    sf_apply_policy_parse(
        policies[annotated_choice(reader, "shardfleet.io/apply-policy", policies)],
        &spec->apply_policy);
    spec->retry_limit = annotated_retry_limit(reader);
    spec->runner = annotated_runner(reader);
    spec->depends_on = annotated_dependencies(reader);
    spec->timeout_ms = annotated_duration_ms(reader, "shardfleet.io/timeout");
    spec->drift_check_ms = annotated_duration_ms(reader, "shardfleet.io/drift-check-interval");
}

void sf_crossplane_read_workspace(struct sf_arena *arena, const sf_object *workspace,
                                  struct sf_workspace_spec *spec)
{
    const struct reader *reader = &(struct reader){arena, workspace, &spec->refusal};
    sf_value given = sf_get(workspace, "/spec");
    check_fields(reader, given);
    read_module(reader, sf_at(given, "/forProvider"), spec);
    read_config_reference(reader, sf_at(given, "/providerConfigRef"), spec);
    read_policies(reader, sf_at(given, "/managementPolicies"), spec);
    read_past(reader, spec);
    read_annotations(reader, spec);
}

void sf_crossplane_read_config(struct sf_arena *arena, sf_value given, const char *namespace_name,
                               struct sf_provider_config *config)
{
    const struct reader *reader = &(struct reader){arena, NULL, &config->refusal};
    allow_only(reader, given, "spec",
               SF_WORDS("configuration", "backendFile", "pluginCache", "credentials"));
    struct sf_setting *file = config->credentials.items;
    SF_EACH (entry, sf_at(given, "/credentials")) {
        size_t source = choose(reader, sf_at(entry.value, "/source"), "spec.credentials[].source",
                               SF_WORDS("None", "Secret", "Environment", "Filesystem"));
        if (!file->name || (source != 0 && !file->ref.resource && !file->variable && !file->path))
            refuse(reader, "each of spec.credentials needs a filename, and the secretRef, env or "
                           "fs that its source names");
        /* They keep only the last part of a filename, and only a namespace's own Secrets. */
        if (file->name && strchr(file->name, '/'))
            file->name = strrchr(file->name, '/') + 1;
        if (*namespace_name)
            file->ref.namespace_name = namespace_name;
        file++;
    }
}
