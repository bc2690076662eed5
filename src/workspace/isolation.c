#include "workspace/isolation.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "workspace/api.h"
#include "workspace/executor/workdir.h"
#include "workspace/notices.h"
#include "workspace/sandbox/sandbox.h"
#include "workspace/state/journal.h"

#define CONDITION "Isolated"
#define PREDATES "PredatesSandbox"

struct sf_isolation sf_isolation_settle(struct sf_arena *arena, const struct sf_isolation *wanted)
{
    static bool has_warned;
    struct sf_strings given = wanted->trusted_namespaces;
    struct sf_isolation settled = {
        wanted->mode, {sf_arena_alloc(arena, given.count, sizeof *given.items), given.count}};
    for (size_t i = 0; i < given.count; i++)
        settled.trusted_namespaces.items[i] = sf_arena_strdup(arena, given.items[i]);
    const char *lack = wanted->mode == SF_SANDBOX_AUTO ? sf_sandbox_lack() : NULL;
    if (!lack)
        return settled;
    settled.mode = SF_SANDBOX_OFF;
    if (!has_warned)
        SF_WARN(
            "modules run with no sandbox, and can read this shard's token and each other's files",
            "kernel_lacks", lack);
    has_warned = true;
    return settled;
}

static bool is_trusted(const struct sf_isolation *isolation, const char *namespace_name)
{
    for (size_t i = 0; i < isolation->trusted_namespaces.count; i++)
        if (sf_same(isolation->trusted_namespaces.items[i], namespace_name))
            return true;
    return false;
}

/* Nothing tells which of those rely on the shard's identity. The status is asked and not the
 * state's Secret, which a tenant can write. */
static bool predates_the_sandbox(const sf_object *workspace)
{
    /* Their provider gives each the pod's identity, and its usual backend depends on that. */
    if (sf_workspace_api_of(workspace)->provider)
        return true;
    sf_value condition = sf_condition_of(workspace, CONDITION);
    return sf_is_set(condition) ? sf_string_is(sf_member(condition, "reason"), PREDATES)
                                : sf_is_set(sf_get(workspace, "/status/atProvider"));
}

bool sf_isolation_decide(const struct sf_isolation *isolation, sf_reconcile *rc,
                         const sf_object *workspace, const struct sf_workspace_spec *spec)
{
    if (isolation->has_pods) {
        sf_set_condition(rc, CONDITION, true, "Pod", "");
        return isolation->mode != SF_SANDBOX_OFF && !is_trusted(isolation, spec->state_namespace);
    }
    if (isolation->mode != SF_SANDBOX_REQUIRED && predates_the_sandbox(workspace)) {
        sf_set_condition(rc, CONDITION, false, PREDATES,
                         "it may rely on the shard's identity, and keeps that until the shard's "
                         "workspace.sandbox is Required");
    } else if (isolation->mode == SF_SANDBOX_OFF) {
        sf_set_condition(rc, CONDITION, false, "NoSandbox", "");
    } else if (is_trusted(isolation, spec->state_namespace)) {
        sf_set_condition(rc, CONDITION, false, "Trusted", "");
    } else {
        sf_set_condition(rc, CONDITION, true, "Sandbox", "");
        return true;
    }
    return false;
}

struct sf_strings sf_isolation_hidden_paths(struct sf_arena *arena, sf_reconcile *rc,
                                            const char *temp)
{
    struct sf_strings paths = {0};
    for (const char *const *file = sf_credential_files(rc); *file; file++) {
        const char *real = sf_arena_keep(arena, realpath(*file, NULL), free);
        if (real)
            SF_PUSH(paths.items, paths.count, real);
    }
    SF_PUSH(paths.items, paths.count, sf_arena_format(arena, "%s/" SF_WORKDIRS_PREFIX "*", temp));
    SF_PUSH(paths.items, paths.count,
            sf_arena_format(arena, "%s/" SF_WORKDIRS_DRAFT_PREFIX "*", temp));
    SF_PUSH(paths.items, paths.count, sf_arena_format(arena, "%s/" SF_JOURNAL_PREFIX "*", temp));
    for (size_t i = 0; i < SF_WORKSPACE_API_COUNT; i++) /* the journals of Crossplane's kinds */
        SF_PUSH(paths.items, paths.count,
                sf_arena_format(arena, "%s/%s", temp, sf_workspace_apis[i].group));
    sf_arena_keep(arena, (void *)paths.items, free);
    return paths;
}
