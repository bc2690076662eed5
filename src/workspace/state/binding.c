#include "workspace/state/binding.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/digest.h"
#include "workspace/state/store.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_NAME = 63, /* the kubernetes backend puts the workspace in a label */
    NAME_DIGITS = 12,
};

struct sf_history sf_history_of(const struct sf_manifest *manifest,
                                const struct sf_binding *in_status)
{
    struct sf_history history = {manifest->binding, manifest->applied, manifest->rolled_back_with};
    const struct sf_binding *stored = &manifest->binding;
    bool is_newer =
        sf_same(in_status->lineage, stored->lineage) && in_status->serial > stored->serial;
    if (in_status->lineage && (!stored->lineage || is_newer))
        history.binding = *in_status;
    else if (!stored->backend && in_status->backend && stored->lineage)
        history.binding.workspace = in_status->workspace;
    return history;
}

bool sf_history_has_run(const struct sf_history *history)
{
    return history->applied || history->binding.lineage;
}

static bool is_built_in(const char *backend)
{
    return sf_same(backend, SF_BUILT_IN_BACKEND);
}

/* A namespace has no dot, so no two Workspaces get one name. */
static const char *qualified_name(struct sf_arena *arena, const struct sf_workspace_spec *spec,
                                  const char *backend)
{
    char *name = sf_arena_format(arena, "%s.%s", spec->namespace_name, spec->name);
    if (strlen(name) > MAX_NAME) {
        int kept = MAX_NAME - NAME_DIGITS;
        name =
            sf_arena_format(arena, "%.*s%s", kept, name, sf_short_sha256(arena, name, NAME_DIGITS));
    }
    bool refuses_dots = sf_same(backend, "cloud") || sf_same(backend, "remote");
    for (char *dot; refuses_dots && (dot = strchr(name, '.'));)
        *dot = '_';
    return name;
}

/* The first release recorded no name, so its choice is made again, mistakes and all. */
static const char *first_release_name(const struct sf_workspace_spec *spec,
                                      const struct sf_provider_config *config, const char *backend)
{
    if (is_built_in(backend))
        return SF_DEFAULT_WORKSPACE;
    if (spec->external_name)
        return spec->external_name;
    bool seemed_shared =
        config->backend_file || (config->configuration && strstr(config->configuration, "backend"));
    return seemed_shared ? spec->name : SF_DEFAULT_WORKSPACE;
}

static const char *choose_name(struct sf_arena *arena, const struct sf_history *history,
                               const struct sf_workspace_spec *spec,
                               const struct sf_provider_config *config,
                               const struct sf_backend *backend)
{
    const struct sf_binding *known = &history->binding;
    const char *kept = sf_history_has_run(history) ? known->workspace : NULL;
    if (sf_history_has_run(history) && !kept)
        return first_release_name(spec, config, backend->type);
    /* Here the name finds no state. It is only `terraform.workspace`, which resources depend on. */
    if (kept && is_built_in(backend->type))
        return kept;
    if (spec->external_name)
        return spec->external_name;
    if (kept && sf_same(known->place, backend->place))
        return kept;
    if (sf_same(backend->type, "http")) /* which has no workspaces */
        return SF_DEFAULT_WORKSPACE;
    if (!backend->is_shared)
        return spec->api->provider ? spec->name : SF_DEFAULT_WORKSPACE;
    if (kept && !sf_same(kept, SF_DEFAULT_WORKSPACE))
        return kept;
    return qualified_name(arena, spec, backend->type);
}

struct sf_binding sf_binding_choose(struct sf_arena *arena, const struct sf_history *history,
                                    const struct sf_workspace_spec *spec,
                                    const struct sf_provider_config *config,
                                    const struct sf_backend *backend)
{
    return (struct sf_binding){.backend = backend->type,
                               .place = backend->place,
                               .workspace = choose_name(arena, history, spec, config, backend),
                               .external_name = spec->external_name};
}

size_t sf_state_resource_count(sf_value state)
{
    size_t count = 0;
    SF_EACH (resource, sf_at(state, "/resources")) {
        if (sf_string_is(sf_at(resource.value, "/mode"), "managed"))
            count += sf_count(sf_at(resource.value, "/instances"));
    }
    return count;
}

/* The same however the file is spelled or ordered. */
static const char *digest_of_resources(struct sf_arena *arena, sf_value state)
{
    uint64_t sum = 0;
    SF_EACH (resource, sf_at(state, "/resources")) {
        SF_EACH (instance, sf_at(resource.value, "/instances")) {
            sf_value parts[] = {sf_at(resource.value, "/module"), sf_at(resource.value, "/type"),
                                sf_at(resource.value, "/name"),
                                sf_at(instance.value, "/index_key")};
            uint64_t hash = 0;
            for (size_t i = 0; i < SF_COUNT_OF(parts); i++)
                hash = hash * 31 + (sf_is_set(parts[i]) ? sf_json_hash(parts[i]) : 0);
            sum += hash;
        }
    }
    return sf_arena_format(arena, "%016" PRIx64, sum);
}

void sf_binding_identify(struct sf_arena *arena, struct sf_binding *found,
                         const struct sf_history *history, sf_value state)
{
    const char *lineage = sf_json_string(arena, sf_at(state, "/lineage"));
    bool is_blank = !is_built_in(found->backend) && sf_count(sf_at(state, "/resources")) == 0 &&
                    sf_count(sf_at(state, "/outputs")) == 0;
    bool exists =
        !sf_is_empty(lineage) && (!is_blank || sf_same(lineage, history->binding.lineage));
    found->lineage = exists ? lineage : NULL;
    found->resources = exists ? digest_of_resources(arena, state) : NULL;
    found->serial = exists ? sf_to_int(sf_at(state, "/serial"), 0) : 0;
}

bool sf_binding_has_moved(const struct sf_binding *before, const struct sf_binding *after)
{
    return !sf_same(before->backend, after->backend) || !sf_same(before->place, after->place) ||
           !sf_same(before->workspace, after->workspace);
}

const char *sf_binding_describe(struct sf_arena *arena, const struct sf_binding *binding,
                                const struct sf_workspace_spec *spec)
{
    if (is_built_in(binding->backend))
        return sf_arena_format(arena, "Secret " SF_STATE_PREFIX ".%s", spec->state_name);
    return sf_arena_format(arena, "workspace %s of the %s backend", binding->workspace,
                           binding->backend);
}

/* What is wrong with the state that was found, and what a person may give up to go on. */
struct objection {
    const char *reason;
    const char *finding;
    const char *consent;
};

static struct objection object(struct sf_arena *arena, const struct sf_history *history,
                               const struct sf_binding *found, bool has_moved)
{
    const struct sf_binding *known = &history->binding;
    if (!known->lineage) {
        /* The first apply was interrupted, so all that is known of its state is where it went. */
        if (has_moved && known->is_behind && !is_built_in(known->backend) && !found->lineage)
            return (struct objection){"StateMissing", "holds no state", known->place};
        return (struct objection){0};
    }
    if (!sf_same(found->lineage, known->lineage))
        return (struct objection){"StateMissing",
                                  found->lineage ? "holds another state" : "holds no state",
                                  known->lineage};
    const char *consent = sf_arena_format(arena, "%s@%" PRId64, known->lineage, known->serial);
    if (found->serial < known->serial)
        return (struct objection){"StateOutdated",
                                  sf_arena_format(arena,
                                                  "holds an older state, of serial %" PRId64
                                                  " where %" PRId64 " was last seen",
                                                  found->serial, known->serial),
                                  consent};
    if (found->serial == known->serial && known->resources &&
        !sf_same(found->resources, known->resources))
        return (struct objection){
            "StateOutdated", "holds other resources than were last seen at its serial", consent};
    return (struct objection){0};
}

const char *sf_binding_consent(struct sf_arena *arena, const struct sf_history *history,
                               const struct sf_binding *found)
{
    return object(arena, history, found, false).consent;
}

sf_status sf_binding_check_pushed(struct sf_arena *arena, const struct sf_history *history,
                                  const struct sf_binding *found,
                                  const struct sf_workspace_spec *spec, const struct sf_buf *stored,
                                  struct sf_failure *failure)
{
    if (found->lineage || history->binding.lineage || stored->size == 0)
        return SF_OK;
    sf_value state = sf_parse(stored->data, stored->size);
    const char *lineage = sf_json_string(arena, sf_at(state, "/lineage"));
    if (sf_state_resource_count(state) == 0 || sf_same(lineage, spec->forget_state))
        return SF_OK;
    return sf_refuse(failure, "StateMissing",
                     "a state was pushed to Secret " SF_STATE_PREFIX ".%s, but this Workspace uses "
                     "%s, which holds none; push it there with the tool, remove the backend, or "
                     "give up that state with the annotation " SF_FORGET_ANNOTATION "=%s",
                     spec->state_name, sf_binding_describe(arena, found, spec), lineage);
}

sf_status sf_binding_check_restored(const struct sf_workspace_spec *spec, bool has_secret,
                                    struct sf_failure *failure)
{
    if (has_secret || !spec->former_lineage || spec->deleting ||
        sf_same(spec->former_lineage, spec->forget_state))
        return SF_OK;
    return sf_refuse(failure, "StateMissing",
                     "this Workspace was restored or copied from one that had a state, and there "
                     "is no Secret " SF_STATE_PREFIX ".%s; restore that too, or go on without it "
                     "with the annotation " SF_FORGET_ANNOTATION "=%s",
                     spec->state_name, spec->former_lineage);
}

static const char *notice_of_change(struct sf_arena *arena, const struct sf_binding *known,
                                    const struct sf_binding *found,
                                    const struct sf_workspace_spec *spec)
{
    const char *place = sf_binding_describe(arena, found, spec);
    if (!known->lineage || !known->backend)
        return NULL;
    if (sf_binding_has_moved(known, found))
        return sf_arena_format(arena,
                               "the backend has changed: the state was in %s, and is now "
                               "found, at serial %" PRId64 ", in %s",
                               sf_binding_describe(arena, known, spec), found->serial, place);
    if (found->serial > known->serial && !known->is_behind)
        return sf_arena_format(
            arena, "somebody else changed the state in %s, from serial %" PRId64 " to %" PRId64,
            place, known->serial, found->serial);
    if (!sf_same(known->external_name, found->external_name) &&
        !sf_same(found->external_name, found->workspace))
        return sf_arena_format(arena,
                               "the external name has changed, but the tool's workspace "
                               "stays %s, which this Workspace has run with",
                               found->workspace);
    return NULL;
}

static const char *describe_move(struct sf_arena *arena, const struct sf_binding *known,
                                 const struct sf_binding *found,
                                 const struct sf_workspace_spec *spec)
{
    if (sf_same(known->backend, found->backend) && sf_same(known->workspace, found->workspace))
        return "the settings that say where the backend is have changed: ";
    return sf_arena_format(arena, "the backend has changed since the state was in %s: ",
                           sf_binding_describe(arena, known, spec));
}

sf_status sf_binding_check(struct sf_arena *arena, struct sf_history *history,
                           const struct sf_binding *found, const struct sf_workspace_spec *spec,
                           const char **notice, struct sf_failure *failure)
{
    const struct sf_binding *known = &history->binding;
    const char *place = sf_binding_describe(arena, found, spec);
    bool has_moved = known->backend && sf_binding_has_moved(known, found);
    struct objection objection = object(arena, history, found, has_moved);
    /* A serial comes round again, so an annotation that was left in place must not count twice. */
    if (!sf_same(history->rolled_back_with, spec->forget_state))
        history->rolled_back_with = NULL;
    bool is_rollback = sf_same(objection.reason, "StateOutdated");
    bool is_used_up = is_rollback && history->rolled_back_with;
    bool is_given_up = spec->forget_state && !is_used_up &&
                       (sf_same(spec->forget_state, objection.consent) ||
                        sf_same(spec->forget_state, known->lineage));
    if (objection.reason && !is_given_up)
        return sf_refuse(failure, objection.reason,
                         "%s%s %s; %sput this Workspace's latest state there, or give up what that "
                         "state knows with the annotation%s " SF_FORGET_ANNOTATION "=%s",
                         has_moved ? describe_move(arena, known, found, spec) : "", place,
                         objection.finding, has_moved ? "undo the change, " : "",
                         is_used_up ? " (first remove the one that has been used)" : "",
                         objection.consent);
    if (is_rollback)
        history->rolled_back_with = spec->forget_state;
    /* This is how the slower of two Workspaces that began on one empty backend finds out. */
    bool has_appeared =
        found->lineage && known->place && !known->lineage && !known->is_behind && !has_moved;
    if (has_appeared && !spec->require_state)
        return sf_refuse(
            failure, "StateTaken",
            "%s was empty, and now holds a state that this Workspace did not write; give "
            "it another place for its state, or set requireState to adopt that one",
            place);
    if (spec->require_state && !found->lineage)
        return sf_refuse(failure, "StateMissing", "%s holds no state, and %s", place,
                         spec->state_wanted_because
                             ? spec->state_wanted_because
                             : "requireState is set; put the state there, correct the backend or "
                               "the external name, or remove requireState");
    *notice = objection.reason
                  ? sf_arena_format(arena, "%s %s; carrying on, as " SF_FORGET_ANNOTATION " allows",
                                    place, objection.finding)
                  : notice_of_change(arena, known, found, spec);
    return SF_OK;
}
