#include "cli/workspace/operand.h"

#include "base/json.h"
#include "base/text.h"
#include "cli/console_reconcile.h"
#include "workspace/api.h"
#include "workspace/notices.h"

#include <string.h>

const struct sf_flag sf_operand_flags[] = {
    {"namespace", SF_FLAG_STRING, SF_OPERAND_SETTING(namespace_name), "NAMESPACE", .alias = "n",
     .help = "The Workspace's namespace. By default, the context's."},
    {0},
};

static sf_status get(struct sf_operand *operand, const struct sf_resource *resource,
                     const sf_object **object, struct sf_error *err)
{
    struct sf_kube_request request = {SF_GET, resource, operand->namespace_name, operand->name};
    return sf_console_call(operand->task->console, &request, &operand->arena, object, err);
}

static const char *synced_text(struct sf_operand *operand, const char *key)
{
    const char *text =
        sf_json_string(&operand->arena, sf_member(sf_condition_of(operand->object, "Synced"), key));
    return text ? text : "";
}

static void take_in(struct sf_operand *operand)
{
    operand->status = sf_workspace_status(&operand->arena, operand->object);
    operand->reason = synced_text(operand, "reason");
    operand->message = synced_text(operand, "message");
    operand->newest = sf_recent_run_read(&operand->arena, sf_at(operand->status, "/runs/0"));
}

sf_status sf_operand_read(struct sf_operand *operand)
{
    sf_arena_clear(&operand->arena);
    sf_status status = get(operand, operand->resource, &operand->object, &operand->task->err);
    if (status == SF_OK)
        take_in(operand);
    return status;
}

/* ---- Finding it ---- */

/* SF_ENOTFOUND also if the cluster does not serve that API, or it is not the one that was typed. */
static sf_status look_in(struct sf_operand *operand, const struct sf_workspace_api *api,
                         const char *kind, const struct sf_resource **resource,
                         const sf_object **object, struct sf_error *err)
{
    sf_status status = sf_console_discover_version(operand->task->console, api->api_version,
                                                   SF_WORKSPACE_RESOURCE, resource, err);
    if (status == SF_ENOTINSTALLED ||
        (status == SF_OK && kind && !sf_resource_is_called(*resource, kind)))
        return SF_ENOTFOUND;
    return status == SF_OK ? get(operand, *resource, object, err) : status;
}

/* A name that two APIs have is never guessed at, unless one of them is closed to this user. */
static sf_status find(struct sf_operand *operand, const char *kind)
{
    struct sf_error *err = &operand->task->err, refusal = {0};
    for (size_t i = 0; i < SF_WORKSPACE_API_COUNT; i++) {
        const struct sf_resource *resource = NULL;
        const sf_object *object = NULL;
        sf_status status = look_in(operand, &sf_workspace_apis[i], kind, &resource, &object, err);
        if (status == SF_EFORBIDDEN && !refusal.code)
            refusal = *err;
        if (status == SF_EFORBIDDEN || status == SF_ENOTFOUND)
            continue;
        if (status != SF_OK)
            return status;
        if (operand->object)
            return sf_fail(
                err, SF_EINVAL,
                "two Workspaces have that name; say workspaces.%s/%s or workspaces.%s/%s",
                operand->resource->group, operand->name, resource->group, operand->name);
        operand->resource = resource;
        operand->object = object;
    }
    *err = operand->object ? (struct sf_error){0} : refusal;
    if (!operand->object && !refusal.code)
        return sf_fail(err, SF_ENOTFOUND, "there is no %s %s in the namespace %s; check it, and -n",
                       kind ? kind : "Workspace", operand->name, operand->namespace_name);
    return err->code;
}

struct operation {
    struct sf_operand_settings settings; /* first, as the flags' offsets are into it */
    sf_status (*act)(struct sf_operand *operand);
};

static int find_and_act(struct sf_task *task)
{
    const struct operation *operation = task->settings;
    const char *given = operation->settings.namespace_name;
    char *name = sf_arena_strdup(&task->arena, task->arguments.items[0]);
    const char *kind = strchr(name, '/') ? strsep(&name, "/") : NULL;
    if (!sf_is_dns_subdomain(name)) {
        sf_fail(&task->err, SF_EINVAL, "\"%s\" is not the name of a Workspace", name);
        return SF_EXIT_USAGE;
    }
    struct sf_operand operand = {
        task, &operation->settings,
        .namespace_name = sf_is_empty(given) ? sf_console_namespace(task->console) : given,
        .name = name, .argument = task->arguments.count > 1 ? task->arguments.items[1] : NULL};
    sf_status status = find(&operand, kind);
    if (status == SF_OK) {
        operand.title = sf_workspace_title(&task->arena, operand.object);
        take_in(&operand);
        status = operation->act(&operand);
    }
    sf_arena_clear(&operand.arena);
    return status == SF_OK ? 0 : SF_EXIT_FAILURE;
}

int sf_operand_operate(const struct sf_command *command, size_t least_arguments,
                       size_t most_arguments, sf_status (*act)(struct sf_operand *operand),
                       int argc, char **argv)
{
    struct operation own = {.act = act};
    struct sf_operation operation = {command, least_arguments, most_arguments, .settings = &own,
                                     .act = find_and_act};
    return sf_operate(&operation, argc, argv);
}

/* ---- What commands do with it ---- */

sf_status sf_operand_find_run(struct sf_operand *operand, struct sf_recent_run *run)
{
    struct sf_error *err = &operand->task->err;
    *run = operand->newest;
    if (operand->argument)
        *run = sf_recent_run_read(&operand->arena,
                                  sf_recent_runs_find(operand->status, operand->argument));
    if (run->id)
        return SF_OK;
    if (operand->argument)
        return sf_fail(err, SF_ENOTFOUND,
                       "%s has no run %s; `shardfleet workspace runs` lists them", operand->title,
                       operand->argument);
    return sf_fail(err, SF_ENOTFOUND, "%s has no run on record%s%s", operand->title,
                   *operand->message ? ": " : "", operand->message);
}

sf_status sf_operand_secrets(struct sf_operand *operand, struct sf_secrets *secrets)
{
    const char *place =
        sf_json_string(&operand->arena, sf_at(operand->status, "/atProvider/stateNamespace"));
    if (operand->resource->namespaced)
        place = operand->namespace_name;
    *secrets = (struct sf_secrets){sf_console_reconcile(operand->task->console, operand->resource,
                                                        operand->object, &operand->arena),
                                   place ? place : operand->settings->state_namespace,
                                   sf_state_name(&operand->arena, operand->object)};
    if (secrets->namespace_name)
        return SF_OK;
    return sf_fail(&operand->task->err, SF_EINVAL,
                   "no shard has said yet where the Secrets of %s are; give `state pull` or `state "
                   "push` the shards' stateNamespace with --state-namespace",
                   operand->title);
}

sf_status sf_operand_annotate(struct sf_operand *operand, const char *key, const char *value)
{
    sf_doc *patch = sf_json_doc(&operand->arena);
    sf_set_string(patch, "/metadata/uid", sf_uid(operand->object));
    sf_set_entry(patch, "/metadata/annotations", key, value);
    struct sf_kube_request request = {SF_MERGE_PATCH, operand->resource, operand->namespace_name,
                                      operand->name, .body = sf_doc_value(patch)};
    const sf_object *reply;
    return sf_console_call(operand->task->console, &request, &operand->arena, &reply,
                           &operand->task->err);
}

sf_doc *sf_operand_doc(struct sf_operand *operand)
{
    sf_doc *doc = sf_json_doc(&operand->arena);
    sf_set_string(doc, "/group", operand->resource->group);
    sf_set_string(doc, "/namespace",
                  operand->resource->namespaced ? operand->namespace_name : NULL);
    sf_set_string(doc, "/name", operand->name);
    return doc;
}
