#include "workspace/dependencies.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/notices.h"

#include <shardfleet/client.h>

enum {
    MAX_VISITED = 500
};

/* A Workspace that ours depends on, however remotely. The first is ours. */
struct node {
    const char *name;
    size_t reached_from;
    const sf_object *object; /* NULL for ours, and for one that does not exist */
};

struct search {
    sf_reconcile *rc;
    const struct sf_workspace_spec *spec;
    struct sf_failure *failure;
    struct sf_arena arena;
    struct node *nodes;
    size_t count;
};

static sf_status blame_call(struct search *search, sf_status status)
{
    return sf_blame(search->failure, "SetupFailed",
                    sf_api_outcome(search->rc, status, &search->failure->err));
}

/* A missing one is SF_OK and NULL. */
static sf_status follow(struct search *search, const char *name, const sf_object **object)
{
    const struct sf_workspace_spec *spec = search->spec;
    sf_status status = sf_get_tracked(search->rc, spec->api->api_version, SF_WORKSPACE_RESOURCE,
                                      spec->namespace_name, name, object);
    return blame_call(search, status == SF_ENOTFOUND ? SF_OK : status);
}

static struct sf_strings named_by(struct search *search, const sf_object *workspace)
{
    struct sf_workspace_spec spec = {0};
    if (workspace)
        sf_workspace_spec_read(&search->arena, workspace, &spec);
    return spec.depends_on;
}

/* ---- Cycles ---- */

static sf_status refuse_cycle(struct search *search, size_t last)
{
    const char *own = search->spec->name, *path = own;
    for (size_t i = last; i > 0; i = search->nodes[i].reached_from)
        path = sf_arena_format(&search->arena, "%s -> %s", search->nodes[i].name, path);
    return sf_refuse(search->failure, SF_DEPENDENCY_CYCLE,
                     "dependsOn forms a cycle, so none of these can go first; remove one link of "
                     "%s -> %s",
                     own, path);
}

static sf_status visit(struct search *search, const char *name, size_t from)
{
    if (sf_same(name, search->spec->name))
        return refuse_cycle(search, from);
    for (size_t i = 0; i < search->count; i++)
        if (sf_same(search->nodes[i].name, name))
            return SF_OK;
    if (search->count > MAX_VISITED)
        return sf_refuse(search->failure, "InvalidSpec",
                         "dependsOn leads to more than %d Workspaces; shorten the chain",
                         MAX_VISITED);
    struct node node = {name, from};
    sf_status status = follow(search, name, &node.object);
    SF_PUSH(search->nodes, search->count, node);
    return status;
}

/* Breadth first, so the cycle that is named is the shortest. Every member of one may be Ready, if
 * its last link has just been added. */
static sf_status explore(struct search *search)
{
    SF_PUSH(search->nodes, search->count, (struct node){search->spec->name});
    sf_status status = SF_OK;
    for (size_t at = 0; status == SF_OK && at < search->count; at++) {
        struct sf_strings names =
            at == 0 ? search->spec->depends_on : named_by(search, search->nodes[at].object);
        for (size_t i = 0; status == SF_OK && i < names.count; i++)
            status = visit(search, names.items[i], at);
    }
    return status;
}

/* ---- Applying ---- */

static bool is_true(const sf_object *workspace, const char *type)
{
    sf_value condition = sf_condition_of(workspace, type);
    return sf_string_is(sf_member(condition, "status"), "True") &&
           sf_to_int(sf_member(condition, "observedGeneration"), sf_generation(workspace)) ==
               sf_generation(workspace);
}

/* Why a dependency cannot be built on yet, or NULL. One wording covers all its steps on the way,
 * so that they cause no writes here. */
static const char *find_obstacle(struct search *search, const sf_object *dependency)
{
    if (!dependency)
        return "does not exist";
    if (sf_is_deleting(dependency))
        return "is being deleted";
    bool is_running = sf_is_set(sf_at(sf_workspace_status(&search->arena, dependency), "/phase"));
    bool is_settled = is_true(dependency, "Synced") || sf_workspace_is_paused(dependency);
    return is_true(dependency, "Ready") && is_settled && !is_running ? NULL
                                                                     : "is not Ready and Synced";
}

static sf_status check_dependencies(struct search *search)
{
    if (explore(search) != SF_OK)
        return search->failure->err.code;
    for (size_t i = 1; i < search->count && search->nodes[i].reached_from == 0; i++) {
        const char *obstacle = find_obstacle(search, search->nodes[i].object);
        if (obstacle)
            return sf_refuse(search->failure, SF_WAITING_FOR_DEPENDENCY,
                             "waiting for the Workspace %s, which %s", search->nodes[i].name,
                             obstacle);
    }
    return SF_OK;
}

/* ---- Destroying ---- */

/* One that has never planned stands on nothing. Before it applies, it shows its backend and THEN
 * looks at its dependencies again, so it cannot slip in behind this look. */
static bool stands_on_us(struct search *search, const sf_object *other)
{
    struct sf_strings names = named_by(search, other);
    size_t i = 0;
    while (i < names.count && !sf_same(names.items[i], search->spec->name))
        i++;
    if (i == names.count || sf_same(sf_uid(other), search->spec->uid))
        return false;
    sf_value shown = sf_at(sf_workspace_status(&search->arena, other), "/atProvider");
    return sf_is_set(sf_at(shown, "/backend")) || sf_is_set(sf_at(shown, "/lineage")) ||
           sf_string_is(sf_member(sf_condition_of(other, "Ready"), "status"), "True");
}

static sf_status check_dependents(struct search *search)
{
    const struct sf_workspace_spec *spec = search->spec;
    sf_request request = {.size = sizeof request,
                          .api_version = spec->api->api_version,
                          .resource = SF_WORKSPACE_RESOURCE,
                          .namespace_name = spec->namespace_name};
    sf_objects all;
    sf_status status = blame_call(search, sf_list(search->rc, &request, &all));
    for (size_t i = 0; status == SF_OK && i < all.count; i++) {
        if (!stands_on_us(search, all.items[i]))
            continue;
        const sf_object *dependent;
        status = follow(search, sf_name(all.items[i]), &dependent);
        if (status == SF_OK && dependent && stands_on_us(search, dependent) &&
            (status = explore(search)) == SF_OK)
            status = sf_refuse(search->failure, SF_WAITING_FOR_DEPENDENT,
                               "nothing is destroyed while the Workspace %s depends on this one; "
                               "delete it, or take this one out of its dependsOn",
                               sf_name(dependent));
    }
    for (size_t i = 0; i < all.count; i++)
        sf_release(search->rc, all.items[all.count - 1 - i]);
    return status;
}

sf_status sf_dependencies_check(sf_reconcile *rc, const struct sf_workspace_spec *spec,
                                struct sf_failure *failure)
{
    struct search search = {rc, spec, failure};
    sf_status status = spec->deleting ? check_dependents(&search) : check_dependencies(&search);
    free(search.nodes);
    sf_arena_clear(&search.arena);
    return status;
}
