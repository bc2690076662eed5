/* Crossplane counts a config's users in objects of their own. We ask the server for the Workspaces
 * themselves, and only while a config is being deleted, so that use costs no writes. */
#include "workspace/crossplane/in_use.h"

#include "base/text.h"
#include "workspace/crossplane/takeover.h"

#include <inttypes.h>

enum {
    FIRST_LOOK_MS = 500,
    MS_PER_USER = 100, /* a long list is asked for less often */
    NAME_ROOM = 47,
};

struct census {
    const sf_object *config;
    bool is_cluster_config;
    struct sf_arena arena;
    int64_t seen, users;
    const char *first_user;
};

static sf_status count(const sf_object *workspace, void *user)
{
    struct census *census = user;
    struct sf_arena arena = {0};
    struct sf_workspace_spec spec;
    sf_workspace_spec_read(&arena, workspace, &spec);
    census->seen++;
    if (sf_same(spec.provider_config, sf_name(census->config)) &&
        spec.has_cluster_config == census->is_cluster_config && census->users++ == 0)
        census->first_user = sf_workspace_title(&census->arena, workspace);
    sf_arena_clear(&arena);
    return SF_OK;
}

/* The finalizer is all that it needs. A count that the provider left would only grow stale. */
static sf_result hold(sf_reconcile *rc, const sf_object *config, void *provider)
{
    struct sf_failure failure = {0};
    if (!sf_is_set(sf_get(config, "/status/users")))
        return sf_done();
    if (sf_provider_rule_out(provider, rc, SF_PROVIDER_LOOK_MS, &failure) != SF_OK)
        return sf_takeover_wait(rc, &failure);
    sf_set_value(sf_edit_status(rc), "/users", (sf_value){0});
    return sf_done();
}

static sf_result release(sf_reconcile *rc, const sf_object *config, void *provider)
{
    struct sf_failure failure = {0};
    if (sf_provider_rule_out(provider, rc, SF_PROVIDER_LOOK_MS, &failure) != SF_OK)
        return sf_takeover_wait(rc, &failure);
    struct census census = {config, sf_string_is(sf_get(config, "/kind"), "ClusterProviderConfig")};
    sf_request request = {.size = sizeof request,
                          .api_version = sf_workspace_api_of(config)->api_version,
                          .resource = SF_WORKSPACE_RESOURCE,
                          .namespace_name = sf_namespace(config)};
    sf_result verdict =
        sf_workspaces_each(rc, &request, count, &census) == SF_OK ? sf_done() : sf_retry(rc);
    if (census.users > 0) {
        sf_set_int(sf_edit_status(rc), "/users", census.users);
        sf_set_condition(rc, "Terminating", true, "InUse",
                         sf_arena_format(&census.arena,
                                         "it stays while Workspaces name it: %s, of %" PRId64,
                                         census.first_user, census.users));
        verdict = sf_requeue_after_ms(4 * FIRST_LOOK_MS + census.seen * MS_PER_USER);
    }
    sf_arena_clear(&census.arena);
    return verdict;
}

static void add(sf_manager *manager, const char *name, const char *api_version,
                const char *resource, struct sf_provider_lookout *provider)
{
    sf_controller_add(manager, &(sf_controller_options){.size = sizeof(sf_controller_options),
                                                        .name = name,
                                                        .api_version = api_version,
                                                        .resource = resource,
                                                        .reconcile = hold,
                                                        .finalize = release,
                                                        .finalizer = "in-use.crossplane.io",
                                                        .user = provider,
                                                        .singleton = true,
                                                        .first_retry_ms = FIRST_LOOK_MS});
}

void sf_in_use_controllers_add(sf_manager *manager, const char *name,
                               const struct sf_workspace_api *api,
                               struct sf_provider_lookout *provider)
{
    struct sf_arena arena = {0};
    add(manager, sf_arena_format(&arena, "%.*s-configs", NAME_ROOM, name), api->api_version,
        SF_CONFIG_RESOURCE, provider);
    if (api->is_namespaced)
        add(manager, sf_arena_format(&arena, "%.*s-cluster-configs", NAME_ROOM, name),
            api->api_version, SF_CLUSTER_CONFIG_RESOURCE, provider);
    sf_arena_clear(&arena);
}
