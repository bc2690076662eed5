/* shardfleet chart stop: ends shards while they still have the rights to save what they are doing.
 * Helm runs it before it takes those rights away. */
#include "base/json.h"
#include "base/text.h"
#include "cli/chart/grant.h"
#include "cli/operator.h"

enum {
    LOOK_MS = 200
};

static const struct sf_resource deployments = {"apps/v1", "apps", "deployments", "Deployment",
                                               .namespaced = true};
static const struct sf_resource grants = {SF_GRANT_API_VERSION, "rbac.authorization.k8s.io",
                                          SF_GRANT_RESOURCE, "RoleBinding", .namespaced = true};

struct settings {
    const char *ring;
    const char *runs;
};

static const struct sf_flag flags[] = {
    {.name = "release-grants-of",
     .type = SF_FLAG_STRING,
     .offset = offsetof(struct settings, ring),
     .placeholder = "RING",
     .help = "Afterwards, stop keeping this ring's RoleBindings."},
    {.name = "runs",
     .type = SF_FLAG_STRING,
     .offset = offsetof(struct settings, runs),
     .placeholder = "SELECTOR",
     .help = "Then stop these pods of runs too, in any namespace. Each finishes its apply."},
    {0},
};

/* What the arguments select. */
static struct sf_query selected(const struct sf_task *task, const struct sf_resource *resource)
{
    return (struct sf_query){resource, task->arguments.items[0], task->arguments.items[1], true};
}

static sf_status write_to(struct sf_task *task, const sf_object *object,
                          struct sf_kube_request request)
{
    request.namespace_name = sf_namespace(object);
    request.name = sf_name(object);
    sf_value reply; /* a Status, for what is gone at once */
    sf_status status =
        sf_console_call_verbatim(task->console, &request, &task->arena, &reply, &task->err);
    return status == SF_ENOTFOUND ? SF_OK : status;
}

static sf_status delete_all(struct sf_task *task, struct sf_query query)
{
    sf_objects found;
    sf_status status = sf_console_list(task->console, &query, &task->arena, &found, &task->err);
    for (size_t i = 0; status == SF_OK && i < found.count; i++)
        status =
            write_to(task, found.items[i], (struct sf_kube_request){SF_DELETE, query.resource});
    return status;
}

static sf_status await_pods(struct sf_task *task, struct sf_query query)
{
    sf_status status = SF_OK;
    for (size_t left = SIZE_MAX; status == SF_OK && left > 0;) {
        struct sf_arena arena = {0};
        sf_objects found = {0};
        status = sf_console_list(task->console, &query, &arena, &found, &task->err);
        if (found.count > 0 && found.count != left)
            fprintf(stderr, "waiting for %s and %zu more\n", sf_name(found.items[0]),
                    found.count - 1);
        left = found.count;
        sf_arena_clear(&arena);
        if (status == SF_OK && left > 0)
            status = sf_console_pause(task->console, LOOK_MS, &task->err);
    }
    return status;
}

static sf_status release_grants(struct sf_task *task, const char *ring)
{
    struct sf_query query = {&grants, NULL,
                             sf_arena_format(&task->arena, SF_GRANT_LABEL "=%s", ring), true};
    struct sf_kube_request patch = {
        SF_STRATEGIC_PATCH, &grants,
        .body = SF_JSON("{\"metadata\": {\"$deleteFromPrimitiveList/finalizers\": "
                        "[\"" SF_GRANT_FINALIZER "\"]}}")};
    sf_objects found;
    sf_status status = sf_console_list(task->console, &query, &task->arena, &found, &task->err);
    for (size_t i = 0; status == SF_OK && i < found.count; i++) {
        if (sf_has_finalizer(found.items[i], SF_GRANT_FINALIZER))
            status = write_to(task, found.items[i], patch);
    }
    return status;
}

static int act(struct sf_task *task)
{
    const struct settings *settings = task->settings;
    /* Either would mean all. */
    if (sf_is_empty(task->arguments.items[0]) || sf_is_empty(task->arguments.items[1])) {
        sf_fail(&task->err, SF_EINVAL, "the namespace and the selector must not be empty");
        return SF_EXIT_USAGE;
    }
    struct sf_query runs = {&sf_pods, NULL, settings->runs, true};
    if (delete_all(task, selected(task, &deployments)) != SF_OK ||
        await_pods(task, selected(task, &sf_pods)) != SF_OK ||
        (!sf_is_empty(settings->runs) && (delete_all(task, runs) || await_pods(task, runs))) ||
        (settings->ring && release_grants(task, settings->ring) != SF_OK))
        return SF_EXIT_FAILURE;
    sf_page_line(&task->page, SF_GOOD, "Every pod has ended.");
    return 0;
}

static int run(int argc, char **argv)
{
    struct settings settings;
    struct sf_operation operation = {&sf_chart_stop_command, .least_arguments = 2,
                                     .most_arguments = 2, .settings = &settings, .act = act};
    return sf_operate(&operation, argc, argv);
}

const struct sf_command sf_chart_stop_command = {
    .name = "chart stop",
    .arguments = "NAMESPACE SELECTOR",
    .summary = "Delete Deployments, and wait until their pods have ended",
    .flags = (const struct sf_flag *const[]){flags, sf_cluster_flags, NULL},
    .run = run,
};
