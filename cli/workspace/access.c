#include "cli/workspace/access.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/crossplane/definition.h"
#include "workspace/crossplane/flux.h"

#include <string.h>

#define LEASE_GROUP "coordination.k8s.io"
#define NEED(...) need(access, &(struct sf_permission){__VA_ARGS__})

/* ---- Asking ---- */

static void name_subject(const struct sf_access *access, sf_doc *review, struct sf_arena *arena)
{
    const char *home = access->account_namespace;
    sf_set_string(review, "/spec/user",
                  sf_arena_format(arena, "system:serviceaccount:%s:%s", home, access->account));
    sf_set_string(review, "/spec/groups/-", "system:authenticated");
    sf_set_string(review, "/spec/groups/-", "system:serviceaccounts");
    sf_set_string(review, "/spec/groups/-",
                  sf_arena_format(arena, "system:serviceaccounts:%s", home));
}

static bool ask(struct sf_access *access, const struct sf_permission *wanted, const char *verb,
                const char *name)
{
    struct sf_arena arena = {0};
    char *subresource = sf_arena_strdup(&arena, wanted->resource);
    const char *resource = strsep(&subresource, "/");
    const char *const attributes[][2] = {
        {"verb", verb}, {"group", wanted->group},     {"resource", resource},
        {"name", name}, {"subresource", subresource}, {"namespace", wanted->namespace_name}};
    sf_doc *review = sf_json_doc(&arena);
    for (size_t i = 0; i < SF_COUNT_OF(attributes); i++)
        sf_set_entry(review, "/spec/resourceAttributes", attributes[i][0], attributes[i][1]);
    if (access->account)
        name_subject(access, review, &arena);

    struct sf_kube_request request = {SF_CREATE, .body = sf_doc_value(review)};
    const char *reviews = access->account ? "subjectaccessreviews" : "selfsubjectaccessreviews";
    sf_value reply = {0};
    if (sf_console_discover_version(access->console, "authorization.k8s.io/v1", reviews,
                                    &request.resource, &access->err) == SF_OK)
        sf_console_call_verbatim(access->console, &request, &arena, &reply, &access->err);
    bool is_allowed = sf_to_bool(sf_at(reply, "/status/allowed"), false);
    sf_arena_clear(&arena);
    return is_allowed;
}

static bool may(struct sf_access *access, const struct sf_permission *wanted, const char *verb,
                const char *name)
{
    if (!access->answers)
        access->answers = sf_json_doc(access->arena);
    char *question = sf_format("%s %s %s %s %s", verb, wanted->group, wanted->resource,
                               wanted->namespace_name, name ? name : "");
    sf_value known = sf_member(sf_doc_value(access->answers), question);
    bool is_allowed = sf_to_bool(known, false);
    if (!sf_is_set(known) && access->err.code == SF_OK) {
        is_allowed = ask(access, wanted, verb, name);
        sf_set_entry_value(access->answers, "", question,
                           is_allowed ? SF_JSON("true") : SF_JSON("false"));
    }
    free(question);
    return is_allowed;
}

static void note_missing(struct sf_access *access, const struct sf_permission *wanted,
                         const char *verb)
{
    for (size_t i = 0; i < access->missing_count; i++) {
        struct sf_permission *known = &access->missing[i];
        if (!sf_same(known->group, wanted->group) || !sf_same(known->resource, wanted->resource) ||
            !sf_same(known->namespace_name, wanted->namespace_name))
            continue;
        if (!strstr(known->verbs, verb))
            known->verbs = sf_arena_format(access->arena, "%s %s", known->verbs, verb);
        if (!strstr(known->purpose, wanted->purpose))
            known->purpose =
                sf_arena_format(access->arena, "%s, %s", known->purpose, wanted->purpose);
        return;
    }
    SF_PUSH(access->missing, access->missing_count,
            (struct sf_permission){
                sf_arena_strdup(access->arena, verb), wanted->group, wanted->resource,
                sf_arena_strdup(access->arena, wanted->namespace_name), wanted->purpose});
}

static void need(struct sf_access *access, const struct sf_permission *wanted)
{
    char *verbs = sf_strdup(wanted->verbs), *rest = verbs;
    for (const char *verb; (verb = strsep(&rest, " "));) {
        bool is_allowed = may(access, wanted, verb, NULL) ||
                          (wanted->name && may(access, wanted, verb, wanted->name));
        if (!is_allowed && access->err.code == SF_OK)
            note_missing(access, wanted, verb);
    }
    free(verbs);
}

/* ---- What is needed ---- */

static void need_configs(struct sf_access *access, const struct sf_workspace_api *api,
                         const char *resource, const char *namespace_name)
{
    NEED("get list watch", api->group, resource, namespace_name, "configs");
    if (!api->provider)
        return;
    NEED("patch", api->group, resource, namespace_name, "configs");
    NEED("patch", api->group, sf_arena_format(access->arena, "%s/status", resource), namespace_name,
         "configs");
}

void sf_access_review_api(struct sf_access *access, const struct sf_workspace_options *options,
                          const char *namespace_name)
{
    const struct sf_workspace_api *api = options->api;
    NEED("get list watch patch", api->group, SF_WORKSPACE_RESOURCE, namespace_name, "runs");
    NEED("patch", api->group, SF_WORKSPACE_RESOURCE "/status", namespace_name, "runs");
    NEED("create patch", "", "events", namespace_name, "Events");
    need_configs(access, api, SF_CONFIG_RESOURCE, namespace_name);
    if (!api->provider)
        return;
    /* A shard that is kept to some namespaces leaves these to the others. */
    if (api->is_namespaced && !*namespace_name)
        need_configs(access, api, SF_CLUSTER_CONFIG_RESOURCE, "");
    const char *home = options->provider_namespace ? options->provider_namespace : "";
    NEED("list", "", "pods", home, "finding the provider");
    NEED("list", "apps", "replicasets", home, "finding the provider");
    NEED("list", LEASE_GROUP, "leases", home, "finding the provider");
    NEED("get", SF_DEFINITION_GROUP, SF_DEFINITION_RESOURCE, "", "destroys",
         sf_arena_format(access->arena, SF_WORKSPACE_RESOURCE ".%s", api->group));
}

static void need_inputs(struct sf_access *access, const struct sf_settings *settings)
{
    for (size_t i = 0; i < settings->count; i++) {
        const struct sf_key_ref *ref = &settings->items[i].ref;
        if (ref->resource)
            NEED("get", "", ref->resource, ref->namespace_name, "inputs", ref->name);
    }
}

void sf_access_review_workspace(struct sf_access *access, const struct sf_preview *preview)
{
    const struct sf_workspace_spec *spec = &preview->spec;
    NEED("get list create patch delete", "", "secrets", spec->state_namespace, "state");
    if (spec->has_cluster_config)
        NEED("get", spec->api->group, SF_CLUSTER_CONFIG_RESOURCE, "", "configs",
             spec->provider_config);
    need_inputs(access, &spec->env);
    need_inputs(access, &spec->var_files);
    need_inputs(access, &preview->inputs.config.credentials);
    struct sf_key_ref source =
        spec->is_from_flux ? sf_flux_source(access->arena, spec->module) : (struct sf_key_ref){0};
    if (source.resource)
        NEED("get", SF_FLUX_GROUP, source.resource, source.namespace_name, "modules", source.name);
    if (spec->connection_secret.name)
        NEED("get create patch", "", "secrets", spec->connection_secret.namespace_name, "outputs");
    const char *backend = preview->layout.in_cluster_namespace;
    if (backend) {
        NEED("get list create update", "", "secrets", backend, "the kubernetes backend");
        NEED("get create update", LEASE_GROUP, "leases", backend, "the kubernetes backend");
    }
    if (backend && spec->api->provider) {
        NEED("delete", "", "secrets", backend, "the kubernetes backend");
        NEED("delete", LEASE_GROUP, "leases", backend, "the kubernetes backend");
    }
}
