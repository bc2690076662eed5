#include "workspace/claim.h"

#include "base/alloc.h"
#include "base/text.h"
#include "workspace/notices.h"

#include <shardfleet/client.h>

struct claimant {
    sf_reconcile *rc;
    const struct sf_workspace_spec *spec;
    const struct sf_binding *found;
    struct sf_failure *failure;
    struct sf_arena arena;
    bool is_adopting;  /* it has not shown yet that a state of this lineage is its own */
    bool is_unclaimed; /* it ran under the first release, which recorded only the lineage */
    bool has_neighbours, has_rival;
};

void sf_show_binding(sf_reconcile *rc, const struct sf_binding *binding)
{
    sf_doc *status = sf_edit_status(rc), *shown = sf_scratch(rc);
    sf_value before = sf_at(sf_doc_value(status), "/atProvider");
    if (sf_is_set(before))
        sf_set_value(shown, "", before);
    sf_binding_write(binding, shown);
    sf_set_value(status, "/atProvider", sf_doc_value(shown));
}

static const char *title_of(struct claimant *claimant, const sf_object *other)
{
    const struct sf_workspace_api *api = sf_workspace_api_of(other);
    const char *title = sf_workspace_title(&claimant->arena, other);
    return api == claimant->spec->api
               ? title
               : sf_arena_format(&claimant->arena, "%s of %s", title, api->group);
}

static sf_status judge(struct claimant *claimant, const sf_object *other)
{
    const struct sf_workspace_spec *spec = claimant->spec;
    const struct sf_binding *found = claimant->found;
    struct sf_binding theirs;
    sf_binding_read(&claimant->arena,
                    sf_at(sf_workspace_status(&claimant->arena, other), "/atProvider"), &theirs);
    bool has_same_lineage = found->lineage && sf_same(theirs.lineage, found->lineage);
    /* The first release gave namesakes in two namespaces one state in a shared backend. */
    bool has_same_place =
        found->place && (theirs.backend ? !sf_binding_has_moved(&theirs, found)
                                        : claimant->is_unclaimed && has_same_lineage &&
                                              sf_same(sf_name(other), spec->name));
    const char *place = sf_binding_describe(&claimant->arena, found, spec);
    if (has_same_place && (has_same_lineage || !theirs.lineage))
        return sf_refuse(
            claimant->failure, "StateTaken",
            "%s is used by the Workspace %s, and each would destroy the other's "
            "resources; give this one another place for its state, or delete one of the "
            "two with deletionPolicy Orphan",
            place, title_of(claimant, other));
    if (has_same_lineage && claimant->is_adopting && !sf_same(spec->split_from, found->lineage))
        return sf_refuse(claimant->failure, "StateTaken",
                         "%s holds the state of the Workspace %s, or a copy of it, and each would "
                         "destroy the other's resources; delete one of the two with deletionPolicy "
                         "Orphan. If it is a copy, and no resource is in both, say so with the "
                         "annotation " SF_SPLIT_ANNOTATION "=%s",
                         place, title_of(claimant, other), found->lineage);
    claimant->has_neighbours |= has_same_place;
    return SF_OK;
}

static sf_status judge_other(const sf_object *other, void *user)
{
    struct claimant *claimant = user;
    sf_status status = sf_same(sf_uid(other), claimant->spec->uid) ? SF_OK : judge(claimant, other);
    claimant->has_rival = status != SF_OK;
    return status;
}

/* `selector` becomes NULL if the server cannot select by it, as on Kubernetes 1.30 and with
 * Crossplane's CRDs. Then all have been judged. */
static sf_status check_others(struct claimant *claimant, const struct sf_workspace_api *api,
                              const char **selector)
{
    sf_request request = {.size = sizeof request,
                          .api_version = api->api_version,
                          .resource = SF_WORKSPACE_RESOURCE,
                          .namespace_name = "",
                          .field_selector = *selector};
    sf_status status = sf_workspaces_each(claimant->rc, &request, judge_other, claimant);
    *selector = request.field_selector;
    if (claimant->has_rival)
        return status;
    if (status == SF_ENOTINSTALLED && api != claimant->spec->api)
        return SF_OK;
    return sf_blame(claimant->failure, "SetupFailed",
                    sf_api_outcome(claimant->rc, status, &claimant->failure->err));
}

static sf_status check_rivals_in(struct claimant *claimant, const struct sf_workspace_api *api)
{
    const struct sf_binding *found = claimant->found;
    struct sf_arena *arena = &claimant->arena;
    if (found->place) {
        const char *by_place = sf_arena_format(
            arena, "status.atProvider.backendDigest=%s,status.atProvider.workspace=%s",
            found->place, found->workspace);
        sf_status status = check_others(claimant, api, &by_place);
        if (status != SF_OK || !by_place)
            return status;
    }
    if (!found->lineage)
        return SF_OK;
    const char *by_lineage = sf_arena_format(arena, "status.atProvider.lineage=%s", found->lineage);
    return check_others(claimant, api, &by_lineage);
}

/* Moving a Workspace to another kind, as to a namespaced one, leaves two with one state. */
static sf_status check_rivals(struct claimant *claimant)
{
    const struct sf_workspace_spec *spec = claimant->spec;
    sf_status status = SF_OK;
    for (size_t i = 0; status == SF_OK && i < SF_WORKSPACE_API_COUNT; i++)
        if (&sf_workspace_apis[i] == spec->api || (spec->served && spec->served[i]))
            status = check_rivals_in(claimant, &sf_workspace_apis[i]);
    return status;
}

/* The first look keeps a claim that is bound to fail from troubling the state's owner. */
static sf_status claim(struct claimant *claimant, const struct sf_binding *earlier)
{
    sf_status status = check_rivals(claimant);
    if (status != SF_OK)
        return status;
    sf_show_binding(claimant->rc, claimant->found);
    status = sf_api_outcome(claimant->rc, sf_flush(claimant->rc), &claimant->failure->err);
    if (sf_blame(claimant->failure, "SetupFailed", status) != SF_OK ||
        (status = check_rivals(claimant)) != SF_OK)
        sf_show_binding(claimant->rc, earlier);
    return status;
}

static bool has_succeeded(const sf_object *workspace)
{
    sf_value ready = sf_condition_of(workspace, "Ready");
    return sf_is_set(ready) && !sf_string_is(sf_member(ready, "reason"), "Creating");
}

/* A rival may show its lineage only after we have first looked, so the question stays open until a
 * run has succeeded, unless the state is one that only we could have written. */
static bool is_adopting(const sf_object *workspace, const struct sf_workspace_spec *spec,
                        const struct sf_history *history, const struct sf_binding *found)
{
    if (!sf_same(history->binding.lineage, found->lineage))
        return found->lineage != NULL;
    if (!history->applied)
        return found->lineage && (spec->deleting || !has_succeeded(workspace));
    return found->lineage && history->binding.place && !has_succeeded(workspace);
}

sf_status sf_claim_state(sf_reconcile *rc, const sf_object *workspace,
                         const struct sf_workspace_spec *spec, const struct sf_history *history,
                         const struct sf_binding *found, bool *has_neighbours,
                         struct sf_failure *failure)
{
    const struct sf_binding *known = &history->binding;
    struct claimant claimant = {
        rc,
        spec,
        found,
        failure,
        .is_adopting = is_adopting(workspace, spec, history, found),
        .is_unclaimed = known->lineage && !known->backend,
    };
    struct sf_binding shown;
    sf_binding_read(&claimant.arena, sf_get(workspace, "/status/atProvider"), &shown);
    sf_status status = SF_OK;
    if (claimant.is_adopting ||
        (found->place && (sf_binding_has_moved(known, found) ||
                          !sf_same(shown.lineage, found->lineage) || !has_succeeded(workspace))))
        status = claim(&claimant, &shown);
    else
        sf_show_binding(rc, found);
    *has_neighbours = claimant.has_neighbours;
    sf_arena_clear(&claimant.arena);
    return status;
}
