/* shardfleet workspace check: a preview of every Workspace, and a review of a shard's permissions.
 * This thread makes all calls to the API server, and each plan has a thread of its own. */
#include "base/alloc.h"
#include "base/json.h"
#include "base/loop.h"
#include "base/text.h"
#include "cli/config.h"
#include "cli/console_reconcile.h"
#include "cli/operator.h"
#include "cli/workspace/check_report.h"
#include "workspace/crossplane/definition.h"
#include "workspace/settings.h"

#include <signal.h>
#include <string.h>

enum {
    BAR_WIDTH = 30,
    LOOK_PERIOD_MS = 20,
};

struct settings {
    struct sf_strings configs;
    const char *namespace_name, *selector, *account, *state_namespace;
    int64_t jobs;
};

#define AT(field) offsetof(struct settings, field)

static const struct sf_flag flags[] = {
    {"config", SF_FLAG_STRINGS, AT(configs), "FILE",
     .help = "The shards' config. Without it, every kind of Workspace, with default settings."},
    {"namespace", SF_FLAG_STRING, AT(namespace_name), "NAMESPACE", .alias = "n",
     .help = "Of the Workspaces that have a namespace, check only this one's."},
    {"selector", SF_FLAG_STRING, AT(selector), "SELECTOR", .alias = "l",
     .help = "Check only the Workspaces with these labels."},
    {"service-account", SF_FLAG_STRING, AT(account), "NAMESPACE/NAME",
     .help = "Whose permissions to review. By default, those that this command has."},
    {"state-namespace", SF_FLAG_STRING, AT(state_namespace), "NAMESPACE",
     .help = "The shards' stateNamespace. By default the config's, or else the account's."},
    {"jobs", SF_FLAG_INT, AT(jobs), "N", "4", .min = 1, .max = 256,
     .help = "How many plans to make at once, if memory allows."},
    {0},
};

/* One API that the cluster serves. */
struct kind {
    struct sf_workspace_options options;
    struct sf_run_settings run_settings;
    const struct sf_resource *resource;
};

struct subject {
    const struct kind *kind;
    const sf_object *workspace;
};

struct job {
    bool is_running;
    size_t place; /* among the subjects */
    struct sf_arena arena;
    struct sf_preview preview;
    pthread_t thread;
    _Atomic bool has_ended;
};

struct check {
    struct sf_task *task;
    const struct settings *settings;
    struct sf_config config;
    struct kind kinds[SF_WORKSPACE_API_COUNT];
    size_t kind_count;
    struct subject *subjects;
    size_t count, started, ended;
    struct sf_strings outside_pod;

    struct sf_access access;
    struct sf_check_report report;
    struct sf_page progress; /* on stderr */
};

/* ---- What to check ---- */

static sf_status read_flags(struct check *check)
{
    struct sf_task *task = check->task;
    char *account = sf_arena_strdup(&task->arena, check->settings->account);
    const char *home = strsep(&account, "/");
    if (home && (!account || !sf_is_dns_label(home) || !sf_is_dns_subdomain(account)))
        return sf_fail(&task->err, SF_EINVAL, "--service-account must be NAMESPACE/NAME");
    check->access = (struct sf_access){task->console, &task->arena, home, account};

    struct sf_config *config = &check->config;
    if (sf_config_load_all(config, check->settings->configs, &task->err) != SF_OK)
        return task->err.code;
    for (size_t i = 0; !check->settings->configs.count && i < SF_WORKSPACE_API_COUNT; i++)
        config->workspaces[config->workspace_count++].api = &sf_workspace_apis[i];
    if (config->workspace_count == 0)
        return sf_fail(&task->err, SF_EINVAL, "the config has no controller of Workspaces");
    for (size_t i = 0; getenv("KUBERNETES_SERVICE_HOST") && i < config->workspace_count; i++)
        if (sf_is_set(config->workspaces[i].runner))
            return sf_fail(&task->err, SF_EINVAL,
                           "executor Pod keeps modules out of this pod, and a check would run them "
                           "here; run it outside the cluster");
    return SF_OK;
}

static bool is_named(const struct sf_strings *names, const sf_object *workspace)
{
    for (size_t i = 0; i < names->count; i++)
        if (sf_same(names->items[i], sf_name(workspace)))
            return true;
    return names->count == 0;
}

static struct kind *open_kind(struct check *check, const struct sf_workspace_options *options,
                              const struct sf_resource *resource)
{
    struct kind *kind = &check->kinds[check->kind_count++];
    *kind = (struct kind){*options, .resource = resource};
    const char *const homes[] = {check->settings->state_namespace, options->state_namespace,
                                 check->access.account_namespace,
                                 sf_console_namespace(check->task->console)};
    kind->options.state_namespace = NULL;
    for (size_t i = 0; sf_is_empty(kind->options.state_namespace) && i < SF_COUNT_OF(homes); i++)
        kind->options.state_namespace = homes[i];
    sf_run_settings_open(&kind->run_settings, &check->task->arena, &kind->options,
                         kind == check->kinds ? NULL : &check->kinds[0].run_settings);
    return kind;
}

/* Without a config, a kind counts only if there are such Workspaces. */
static sf_status gather(struct check *check, const struct sf_workspace_options *options)
{
    struct sf_task *task = check->task;
    const struct settings *settings = check->settings;
    bool is_limited = options->api->is_namespaced && !sf_is_empty(settings->namespace_name);
    struct sf_query query = {NULL, is_limited ? settings->namespace_name : NULL,
                             settings->selector};
    sf_objects found = {0};
    sf_status status =
        sf_console_discover_version(task->console, options->api->api_version, SF_WORKSPACE_RESOURCE,
                                    &query.resource, &task->err);
    if (status == SF_ENOTINSTALLED && !settings->configs.count)
        return task->err.code = SF_OK;
    if (status != SF_OK ||
        sf_console_list(task->console, &query, &task->arena, &found, &task->err) != SF_OK)
        return task->err.code;
    if (found.count == 0 && !settings->configs.count)
        return SF_OK;
    const struct kind *kind = open_kind(check, options, query.resource);
    sf_access_review_api(&check->access, &kind->options, is_limited ? query.namespace_name : "");
    for (size_t i = 0; i < found.count; i++)
        if (is_named(&task->arguments, found.items[i]))
            SF_PUSH(check->subjects, check->count, (struct subject){kind, found.items[i]});
    return SF_OK;
}

/* A check of nothing must not pass. */
static sf_status gather_all(struct check *check)
{
    struct sf_task *task = check->task;
    for (size_t i = 0; i < check->config.workspace_count; i++)
        if (gather(check, &check->config.workspaces[i]) != SF_OK)
            return task->err.code;
    for (size_t i = 0; i < task->arguments.count; i++) {
        size_t at = 0;
        while (at < check->count &&
               !sf_same(sf_name(check->subjects[at].workspace), task->arguments.items[i]))
            at++;
        if (at == check->count)
            return sf_fail(&task->err, SF_ENOTFOUND, "there is no Workspace %s",
                           task->arguments.items[i]);
    }
    return check->count ? SF_OK
                        : sf_fail(&task->err, SF_ENOTFOUND, "there is no Workspace to check");
}

/* Outside a pod, `in_cluster_config` can only mean the cluster that this command talks to. */
static void stand_in_for_pod(struct check *check)
{
    struct sf_arena *arena = &check->task->arena;
    struct sf_strings *out = &check->outside_pod;
    const struct sf_cluster_settings *cluster = check->task->cluster;
    const char *given =
        sf_is_empty(cluster->kubeconfig) ? getenv("KUBECONFIG") : cluster->kubeconfig;
    if (sf_is_empty(given) && !sf_is_empty(getenv("KUBERNETES_SERVICE_HOST")))
        return;
    const char *home = getenv("HOME");
    char *rest = sf_is_empty(given) ? sf_arena_format(arena, "%s/.kube/config", home ? home : "")
                                    : sf_arena_strdup(arena, given);
    sf_doc *paths = sf_json_doc(arena);
    for (const char *path; (path = strsep(&rest, ":"));)
        if ((path = sf_arena_keep(arena, realpath(path, NULL), free)))
            sf_set_string(paths, "/-", path);
    sf_value list = sf_doc_value(paths);
    out->items = sf_arena_alloc(arena, 3, sizeof(char *));
    out->items[out->count++] = "in_cluster_config=false";
    out->items[out->count++] =
        sf_arena_format(arena, "config_paths=%.*s", (int)list.size, list.json);
    if (!sf_is_empty(cluster->context))
        out->items[out->count++] = sf_arena_format(arena, "config_context=%s", cluster->context);
}

/* ---- Planning ---- */

static void *plan(void *user)
{
    struct job *job = user;
    if (job->preview.failure.err.code == SF_OK)
        sf_preview_plan(&job->preview);
    job->has_ended = true;
    return NULL;
}

static void start(struct check *check, struct job *job)
{
    const struct subject *subject = &check->subjects[check->started];
    *job = (struct job){.is_running = true, .place = check->started++};
    job->preview = (struct sf_preview){
        &subject->kind->run_settings,
        sf_console_reconcile(check->task->console, subject->kind->resource, subject->workspace,
                             &job->arena),
        subject->workspace, sf_workspace_timeout_ms(&subject->kind->options), check->outside_pod};
    sf_preview_read(&job->preview);
    job->thread = sf_thread_start("sf-preview", plan, job);
}

static void finish(struct check *check, struct job *job)
{
    pthread_join(job->thread, NULL);
    if (!job->preview.is_cancelled) {
        sf_check_report_add(&check->report, job->place, &job->preview);
        sf_access_review_workspace(&check->access, &job->preview);
    }
    sf_preview_close(&job->preview);
    sf_arena_clear(&job->arena);
    job->is_running = false;
    check->ended++;
}

static void show_progress(struct check *check)
{
    struct sf_page *page = &check->progress;
    const struct sf_check_report *report = &check->report;
    sf_page_add(page, SF_PLAIN, "Planning  ");
    sf_page_add(page, SF_ACCENT, "%s",
                sf_page_bar(page, check->ended, check->count, BAR_WIDTH, true));
    sf_page_add(page, SF_PLAIN, "  %zu/%zu", check->ended, check->count);
    if (report->would_change)
        sf_page_add(page, SF_WARNING, "  %zu would change", report->would_change);
    if (report->failed)
        sf_page_add(page, SF_BAD, "  %zu would fail", report->failed);
    sf_page_print_progress(page);
}

static sf_status plan_all(struct check *check)
{
    struct sf_task *task = check->task;
    size_t width = (size_t)check->settings->jobs;
    struct job *jobs = sf_arena_alloc(&task->arena, width, sizeof *jobs);
    while (check->ended < check->count && check->access.err.code == SF_OK &&
           sf_console_pause(task->console, LOOK_PERIOD_MS, &task->err) == SF_OK) {
        for (struct job *job = jobs; job < jobs + width; job++) {
            if (job->is_running && job->has_ended)
                finish(check, job);
            if (!job->is_running && check->started < check->count)
                start(check, job);
        }
        show_progress(check);
    }
    for (size_t i = 0; i < width; i++)
        jobs[i].preview.is_cancelled = true;
    for (size_t i = 0; i < width; i++)
        if (jobs[i].is_running)
            finish(check, &jobs[i]);
    sf_page_end_progress(&check->progress);
    if (task->err.code == SF_OK && check->access.err.code != SF_OK) {
        task->err = check->access.err;
        sf_wrap(&task->err, "review the permissions");
    }
    return task->err.code;
}

/* ---- Reporting ---- */

static void note_provider(struct check *check, const struct subject *subject)
{
    const struct sf_workspace_api *api = subject->kind->options.api;
    sf_reconcile *rc = sf_console_reconcile(check->task->console, subject->kind->resource,
                                            subject->workspace, &check->task->arena);
    struct sf_failure running = {0};
    if (sf_provider_rule_out(subject->kind->run_settings.provider, rc, 0, &running) != SF_OK)
        sf_check_report_note(&check->report, "%s", running.err.message);
    const sf_object *definition;
    if (sf_definition_get(rc, api, &definition) != SF_OK)
        return;
    sf_value owner = sf_get(definition, "/metadata/ownerReferences/0");
    if (sf_is_set(owner))
        sf_check_report_note(
            &check->report,
            "the CRD %s belongs to the %s %s; deleting that without --cascade=orphan "
            "deletes the CRD, and every Workspace with it",
            sf_name(definition), sf_text(rc, sf_at(owner, "/kind")),
            sf_text(rc, sf_at(owner, "/name")));
}

static int conclude(struct check *check)
{
    struct sf_task *task = check->task;
    struct sf_check_report *report = &check->report;
    sf_check_report_compare_states(report);
    for (size_t i = 0; i < check->count; i++) {
        const struct subject *subject = &check->subjects[i];
        if (subject->kind->options.api->provider && (i == 0 || subject->kind != subject[-1].kind))
            note_provider(check, subject);
    }
    if (check->outside_pod.count && !check->access.account && sf_is_empty(task->cluster->as_user))
        sf_check_report_note(report,
                             "the permissions that were reviewed are this kubeconfig's; for a "
                             "shard's, give --service-account");
    if (task->json)
        sf_task_add_json(task, sf_check_report_doc(report, &check->access));
    else
        sf_page_check_report(&task->page, report, &check->access);
    return sf_check_report_is_clean(report, &check->access) ? 0 : SF_EXIT_FAILURE;
}

static int conduct(struct check *check)
{
    if (read_flags(check) != SF_OK)
        return SF_EXIT_USAGE;
    if (gather_all(check) != SF_OK)
        return SF_EXIT_FAILURE;
    signal(SIGPIPE, SIG_IGN);
    stand_in_for_pod(check);
    sf_check_report_open(&check->report, &check->task->arena, check->count);
    return plan_all(check) == SF_OK ? conclude(check) : SF_EXIT_FAILURE;
}

static int act(struct sf_task *task)
{
    struct check check = {task, task->settings, .progress = sf_page_for(stderr)};
    int status = conduct(&check);
    while (check.kind_count > 0)
        sf_run_settings_close(&check.kinds[--check.kind_count].run_settings);
    sf_check_report_close(&check.report);
    free(check.access.missing);
    free(check.subjects);
    sf_config_free(&check.config);
    return status;
}

static int run(int argc, char **argv)
{
    struct settings settings;
    struct sf_operation operation = {&sf_workspace_check_command, .most_arguments = SIZE_MAX,
                                     .settings = &settings, .act = act};
    return sf_operate(&operation, argc, argv);
}

const struct sf_command sf_workspace_check_command = {
    .name = "workspace check",
    .arguments = "[NAME...]",
    .summary = "Plan every Workspace, change nothing, and list what would change or is missing",
    .flags = (const struct sf_flag *const[]){flags, sf_output_flags, sf_cluster_flags, NULL},
    .run = run,
};
