/* shardfleet try: one real reconcile of one object, in a sandbox that keeps its writes. */
#include "base/file.h"
#include "base/text.h"
#include "base/yaml.h"
#include "cli/changes.h"
#include "cli/config.h"
#include "cli/operator.h"
#include "hook/hook.h"
#include "testing/sandbox.h"

#include <signal.h>

struct settings {
    struct sf_strings configs;
    struct sf_strings files;
    const char *namespace_name;
    const char *controller;
};

#define AT(field) offsetof(struct settings, field)

static const struct sf_flag flags[] = {
    {"config", SF_FLAG_STRINGS, AT(configs), "FILE", .help = "The controllers, as for run."},
    {"filename", SF_FLAG_STRINGS, AT(files), "FILE", .alias = "f",
     .help =
         "Take the object, and any children and related objects, from here and use no cluster."},
    {"namespace", SF_FLAG_STRING, AT(namespace_name), "NAMESPACE", .alias = "n",
     .help = "The object's namespace. By default, the context's."},
    {"controller", SF_FLAG_STRING, AT(controller), "NAME",
     .help = "Which controller to try, if several are for that kind."},
    {0},
};

/* ---- The cluster, as the sandbox's origin. ---- */

static const struct sf_resource *discover(void *user, const char *api_version, const char *plural,
                                          struct sf_error *err)
{
    const struct sf_task *task = user;
    const struct sf_resource *resource;
    sf_console_discover_version(task->console, api_version, plural, &resource, err);
    return resource;
}

static sf_status list(void *user, const struct sf_resource *resource, const char *namespace_name,
                      sf_objects *found, struct sf_error *err)
{
    struct sf_task *task = user;
    return sf_console_list(task->console, &(struct sf_query){resource, namespace_name},
                           &task->arena, found, err);
}

static sf_status forward(void *user, const struct sf_kube_request *request, sf_value *body,
                         struct sf_error *err)
{
    struct sf_task *task = user;
    struct sf_kube_request plain = *request;
    plain.may_send = NULL;
    return sf_console_call_verbatim(task->console, &plain, &task->arena, body, err);
}

/* ---- The trial. ---- */

struct trial {
    struct sf_task *task;
    struct sf_config config;
    sf_test *test;
    const char *kind; /* as typed; NULL for the first parent in the files */
    const char *name;
    const struct sf_hook_spec *spec;
    const sf_object *parent;
};

static sf_status load_objects(const struct trial *trial)
{
    const struct settings *settings = trial->task->settings;
    struct sf_error *err = &trial->task->err;
    for (size_t i = 0; err->code == SF_OK && i < settings->files.count; i++) {
        const char *path = settings->files.items[i];
        struct sf_buf text = {0};
        if (sf_file_read_argument(path, SF_YAML_MAX_SIZE, &text, err) == SF_OK &&
            sf_test_put_named(trial->test, sf_file_argument_name(path), sf_buf_text(&text),
                              text.size) != SF_OK)
            sf_fail(err, SF_EINVAL, "%s", sf_test_error(trial->test));
        sf_buf_free(&text);
    }
    return err->code;
}

/* The object that was asked for, if it is one of this controller's. */
static const sf_object *parent_for(const struct trial *trial, const sf_controller_options *options)
{
    struct sf_task *task = trial->task;
    const char *place = ((const struct settings *)task->settings)->namespace_name;
    const struct sf_resource *resource =
        sf_test_resource(trial->test, options->api_version, options->resource, &task->err);
    if (!resource || (trial->kind && !sf_resource_is_called(resource, trial->kind)))
        return NULL;
    if (task->console) {
        const sf_object *object = NULL;
        struct sf_kube_request read = {
            SF_GET, resource, place ? place : sf_console_namespace(task->console), trial->name};
        sf_console_call(task->console, &read, &task->arena, &object, &task->err);
        return object;
    }
    sf_objects all = sf_test_list(trial->test, options->api_version, options->resource);
    for (size_t i = 0; i < all.count; i++) {
        if ((!trial->name || sf_same(sf_name(all.items[i]), trial->name)) &&
            (!place || !resource->namespaced || sf_same(sf_namespace(all.items[i]), place)))
            return all.items[i];
    }
    return NULL;
}

static sf_status find_parent(struct trial *trial)
{
    struct sf_task *task = trial->task;
    const char *wanted = ((const struct settings *)task->settings)->controller;
    for (size_t i = 0; i < trial->config.hook_count; i++) {
        const struct sf_hook_spec *spec = &trial->config.hooks[i];
        const sf_object *parent = wanted && !sf_same(wanted, spec->options.name)
                                      ? NULL
                                      : parent_for(trial, &spec->options);
        if (parent && trial->parent)
            return sf_fail(&task->err, SF_EINVAL,
                           "both %s and %s could be tried; give --controller",
                           trial->spec->options.name, spec->options.name);
        trial->spec = parent ? spec : trial->spec;
        trial->parent = parent ? parent : trial->parent;
    }
    if (trial->parent)
        return task->err.code = SF_OK;
    if (task->console && task->err.code != SF_OK)
        return task->err.code;
    return sf_fail(&task->err, SF_ENOTFOUND, "no hook in the config is for %s",
                   task->console ? trial->kind : "such an object in the files");
}

static int report(const struct trial *trial, sf_outcome outcome)
{
    struct sf_task *task = trial->task;
    const struct sf_hook_spec *spec = trial->spec;
    if (outcome >= SF_OUTCOME_RETRY) {
        sf_fail(&task->err, SF_EINVAL, "%s", sf_test_error(trial->test));
        return SF_EXIT_FAILURE;
    }
    int64_t delay_ms = sf_test_delay_ms(trial->test);
    if (task->json) {
        sf_doc *doc = sf_json_doc(&task->arena);
        sf_set_string(doc, "/controller", spec->options.name);
        sf_set_changes(doc, sf_test_changes(trial->test));
        sf_set_value(doc, "/events", sf_test_events(trial->test));
        sf_set_string(doc, "/resyncAfter", delay_ms ? sf_duration_text(delay_ms).text : NULL);
        sf_task_add_json(task, doc);
        return 0;
    }
    if (spec->selects && !spec->selects(spec->selectors, trial->parent))
        sf_page_line(&task->page, SF_WARNING, "The selector of %s does not match %s.",
                     spec->options.name, sf_name(trial->parent));
    sf_page_changes(&task->page, sf_test_changes(trial->test));
    SF_EACH (event, sf_test_events(trial->test))
        sf_page_line(&task->page, SF_WARNING, "%s",
                     sf_json_string(&task->arena, sf_member(event.value, "message")));
    if (delay_ms)
        sf_page_line(&task->page, SF_DIM, "The hook would be called again in %s.",
                     sf_duration_text(delay_ms).text);
    return 0;
}

static void release_controller(void *controller)
{
    sf_hook_controller_free(controller);
}

static int conduct(struct trial *trial)
{
    struct sf_task *task = trial->task;
    const struct sf_origin origin = {discover, list, forward, task};
    struct sf_arena controllers = {0};
    sf_manager *manager = sf_manager_new("shardfleet");
    for (size_t i = 0; i < trial->config.hook_count; i++)
        sf_arena_keep(&controllers, sf_hook_controller_add(manager, &trial->config.hooks[i]),
                      release_controller);
    trial->test = sf_test_on(manager, task->console ? &origin : NULL);
    int status = load_objects(trial) == SF_OK ? SF_EXIT_FAILURE : SF_EXIT_USAGE;
    if (status != SF_EXIT_USAGE && find_parent(trial) == SF_OK)
        status =
            report(trial, sf_test_reconcile(trial->test, trial->spec->options.name,
                                            sf_namespace(trial->parent), sf_name(trial->parent)));
    sf_test_free(trial->test);
    sf_arena_clear(&controllers);
    return status;
}

static int act(struct sf_task *task)
{
    const struct settings *settings = task->settings;
    struct trial trial = {task};
    int status = SF_EXIT_USAGE;
    if (!settings->configs.count || (!task->arguments.count && !settings->files.count))
        sf_fail(&task->err, SF_EINVAL, "give --config, and either KIND NAME or -f FILE");
    else if ((!task->arguments.count || sf_task_names_object(task, &trial.kind, &trial.name)) &&
             sf_config_load_all(&trial.config, settings->configs, &task->err) == SF_OK)
        status = SF_EXIT_FAILURE;
    if (status != SF_EXIT_USAGE &&
        (settings->files.count ||
         sf_console_open(task->cluster, &task->console, &task->err) == SF_OK)) {
        signal(SIGPIPE, SIG_IGN);
        sf_log_configure(SF_LOG_INFO, SF_LOG_TEXT); /* for what the hook says on stderr */
        status = conduct(&trial);
    }
    sf_config_free(&trial.config);
    return status;
}

static int run(int argc, char **argv)
{
    struct settings settings;
    struct sf_operation operation = {&sf_try_command, .most_arguments = 2, .offline = true,
                                     .settings = &settings, .act = act};
    return sf_operate(&operation, argc, argv);
}

const struct sf_command sf_try_command = {
    .name = "try",
    .arguments = "[KIND NAME]",
    .summary = "Call a hook for one object, and show what would change",
    .flags = (const struct sf_flag *const[]){flags, sf_output_flags, sf_cluster_flags, NULL},
    .run = run,
};
