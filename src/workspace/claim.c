#include "workspace/claim.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/digest.h"

#include <shardfleet/client.h>

enum {
    DIGITS = 32
};

struct claimant {
    sf_reconcile *rc;
    const sf_object *workspace;
    const struct sf_workspace_spec *spec;
    const struct sf_binding *found;
    struct sf_failure *failure;
    struct sf_arena arena;
    const char *label;
    const sf_object **listed;
    size_t listed_count;
    bool has_neighbours;
};

static sf_request request_for(const struct claimant *claimant, sf_verb verb)
{
    return (sf_request){.size = sizeof(sf_request),
                        .verb = verb,
                        .api_version = claimant->spec->api_version,
                        .resource = claimant->spec->resource};
}

static sf_status outcome(const struct claimant *claimant, sf_status status)
{
    return sf_blame(claimant->failure, "SetupFailed",
                    sf_api_outcome(claimant->rc, status, &claimant->failure->err));
}

/* NULL removes it. */
static sf_status set_label(struct claimant *claimant, const char *value)
{
    sf_doc *patch = sf_json_doc(&claimant->arena);
    sf_set_entry(patch, "/metadata/labels", SF_CLAIM_LABEL, value);
    sf_request request = request_for(claimant, SF_MERGE_PATCH);
    request.target = claimant->workspace;
    request.body = sf_doc_value(patch);
    return sf_call(claimant->rc, &request, NULL);
}

static sf_status list_in(struct claimant *claimant, sf_request *request, const char *namespace_name)
{
    sf_objects found = {0};
    request->namespace_name = namespace_name;
    sf_status status = sf_list(claimant->rc, request, &found);
    for (size_t i = 0; i < found.count; i++)
        SF_PUSH(claimant->listed, claimant->listed_count, found.items[i]);
    return status;
}

/* A shard that may not list every namespace looks in those that it watches. */
static sf_status list(struct claimant *claimant, sf_request *request, sf_objects *found)
{
    free((void *)claimant->listed);
    claimant->listed = NULL;
    claimant->listed_count = 0;
    sf_status status = list_in(claimant, request, "");
    if (status == SF_EFORBIDDEN && sf_shard_namespace(claimant->rc, 0)) {
        status = SF_OK;
        const char *name;
        for (size_t i = 0; status == SF_OK && (name = sf_shard_namespace(claimant->rc, i)); i++)
            status = list_in(claimant, request, name);
    }
    *found = (sf_objects){claimant->listed, claimant->listed_count};
    return outcome(claimant, status);
}

static sf_status refuse(struct claimant *claimant, const sf_object *rival)
{
    return sf_refuse(claimant->failure, "StateTaken",
                     "%s is used by the Workspace %s/%s, and each would destroy the other's "
                     "resources; give this one another external name or backend, or delete one of "
                     "the two with deletionPolicy Orphan",
                     sf_binding_describe(&claimant->arena, claimant->found, claimant->spec),
                     sf_namespace(rival), sf_name(rival));
}

static sf_status check_claims(struct claimant *claimant)
{
    sf_request request = request_for(claimant, SF_GET);
    request.label_selector =
        sf_arena_format(&claimant->arena, SF_CLAIM_LABEL "=%s", claimant->label);
    sf_objects others;
    if (list(claimant, &request, &others) != SF_OK)
        return claimant->failure->err.code;
    for (size_t i = 0; i < others.count; i++) {
        if (sf_same(sf_uid(others.items[i]), claimant->spec->uid))
            continue;
        const char *lineage =
            sf_text(claimant->rc, sf_get(others.items[i], "/status/atProvider/lineage"));
        if (!lineage || sf_same(lineage, claimant->found->lineage))
            return refuse(claimant, others.items[i]);
        claimant->has_neighbours = true;
    }
    return SF_OK;
}

/* The first release made no claims, and gave Workspaces of one name in two namespaces one state. */
static sf_status check_namesakes(struct claimant *claimant)
{
    sf_request request = request_for(claimant, SF_GET);
    request.label_selector = "!" SF_CLAIM_LABEL;
    request.field_selector =
        sf_arena_format(&claimant->arena, "metadata.name=%s", claimant->spec->name);
    sf_objects others;
    if (list(claimant, &request, &others) != SF_OK)
        return claimant->failure->err.code;
    for (size_t i = 0; i < others.count && claimant->found->lineage; i++)
        if (sf_string_is(sf_get(others.items[i], "/status/atProvider/lineage"),
                         claimant->found->lineage))
            return refuse(claimant, others.items[i]);
    return SF_OK;
}

/* It has as good a right as its rival, so it keeps the label, and both stop. */
static sf_status claim_what_was_used(struct claimant *claimant)
{
    if (outcome(claimant, set_label(claimant, claimant->label)) != SF_OK ||
        check_namesakes(claimant) != SF_OK)
        return claimant->failure->err.code;
    return check_claims(claimant);
}

static sf_status claim_anew(struct claimant *claimant)
{
    bool is_labelled = sf_string_is(sf_label(claimant->workspace, SF_CLAIM_LABEL), claimant->label);
    sf_status status = is_labelled ? SF_OK : check_claims(claimant);
    if (status != SF_OK)
        return status;
    status = outcome(claimant, set_label(claimant, claimant->label));
    if (status == SF_OK && (status = check_claims(claimant)) != SF_OK)
        set_label(claimant, NULL);
    return status;
}

sf_status sf_claim_state(sf_reconcile *rc, const sf_object *workspace,
                         const struct sf_workspace_spec *spec, const struct sf_history *history,
                         const struct sf_binding *found, bool *has_neighbours,
                         struct sf_failure *failure)
{
    struct claimant claimant = {rc, workspace, spec, found, failure};
    sf_value label = sf_label(workspace, SF_CLAIM_LABEL);
    claimant.label =
        sf_short_sha256(&claimant.arena,
                        sf_arena_format(&claimant.arena, "%s/%s", found->place ? found->place : "",
                                        found->workspace),
                        DIGITS);
    const struct sf_binding *known = &history->binding;
    sf_status status = SF_OK;
    if (sf_same(found->backend, SF_BUILT_IN_BACKEND))
        status = sf_is_set(label) ? outcome(&claimant, set_label(&claimant, NULL)) : SF_OK;
    else if (known->lineage && !known->backend)
        status = claim_what_was_used(&claimant);
    else if (!sf_string_is(label, claimant.label) || sf_binding_has_moved(known, found) ||
             !sf_same(known->lineage, found->lineage))
        status = claim_anew(&claimant);
    *has_neighbours = claimant.has_neighbours;
    free((void *)claimant.listed);
    sf_arena_clear(&claimant.arena);
    return status;
}
