/* shardfleet validate: what `run` would say of a config, with no cluster. */
#include "base/json.h"
#include "base/text.h"
#include "cli/needs.h"
#include "cli/operator.h"
#include "controller/manager.h"
#include "hook/hook.h"

struct settings {
    struct sf_strings paths;
    struct sf_strings printed;
    struct sf_strings related;
    struct sf_fleet_names names;
};

#define AT(field) offsetof(struct settings, field)

static const struct sf_flag flags[] = {
    {"config", SF_FLAG_STRINGS, AT(paths), "FILE", .alias = "f",
     .help = "A file to check, beside those given as arguments."},
    {"print", SF_FLAG_STRINGS, AT(printed), "ring|rbac",
     .help = "Print the ShardRing, or the shards' service account and roles, for kubectl apply."},
    {"name", SF_FLAG_STRING, AT(names.name), "NAME", "shardfleet",
     .help = "The name of what is printed."},
    {"namespace", SF_FLAG_STRING, AT(names.namespace_name), "NAMESPACE", "default", .alias = "n",
     .help = "Where the shards and their Leases will be."},
    {"related", SF_FLAG_STRINGS, AT(related), "RESOURCE.GROUP",
     .help = "A resource that a customize hook asks for, which the roles must allow."},
    {0},
};

/* The library has checks of its own, such as on a finalizer's name. */
static sf_status check_declarations(const struct sf_config *config, struct sf_error *err)
{
    sf_status status = SF_OK;
    for (size_t i = 0; status == SF_OK && i < config->hook_count; i++) {
        sf_manager *manager = sf_manager_new("shardfleet");
        struct sf_hook_controller *controller = sf_hook_controller_add(manager, &config->hooks[i]);
        status = sf_manager_tune(manager, &(struct sf_tuning){0}, err);
        sf_manager_free(manager);
        sf_hook_controller_free(controller);
    }
    return status;
}

static sf_status load(struct sf_task *task, struct sf_config *config)
{
    const struct settings *settings = task->settings;
    if (!settings->paths.count && !task->arguments.count)
        return sf_fail(&task->err, SF_EINVAL, "give it a file to check");
    if (!sf_is_dns_label(settings->names.name) || !sf_is_dns_label(settings->names.namespace_name))
        return sf_fail(&task->err, SF_EINVAL,
                       "--name and --namespace must be lower-case letters, digits and dashes");
    if (sf_config_load_all(config, settings->paths, &task->err) != SF_OK ||
        sf_config_load_all(config, task->arguments, &task->err) != SF_OK)
        return task->err.code;
    return check_declarations(config, &task->err);
}

static void note(const char *text)
{
    struct sf_error line;
    sf_fail(&line, SF_EINVAL, "note: %s", text);
    sf_print_error("shardfleet validate", &line);
}

static sf_status print_needs(struct sf_task *task, const struct sf_config *config)
{
    const struct settings *settings = task->settings;
    sf_doc *objects = sf_json_doc(&task->arena);
    for (size_t i = 0; i < settings->printed.count; i++) {
        const char *what = settings->printed.items[i];
        if (sf_same(what, "ring"))
            sf_needs_add_ring(config, settings->names, objects);
        else if (sf_same(what, "rbac"))
            sf_needs_add_rbac(config, settings->names, settings->related, objects);
        else
            return sf_fail(&task->err, SF_EINVAL, "--print takes ring or rbac, not \"%s\"", what);
        for (size_t j = 0; j < config->hook_count && !settings->related.count; j++) {
            if (sf_same(what, "rbac") && sf_hook_exists(&config->hooks[j].customize))
                note(sf_arena_format(
                    &task->arena, "%s has a customize hook; name what it asks for with --related",
                    config->hooks[j].options.name));
        }
    }
    sf_task_add_manifests(task, sf_doc_value(objects));
    return SF_OK;
}

static void list_controllers(struct sf_task *task, const struct sf_config *config)
{
    sf_doc *doc = sf_json_doc(&task->arena);
    for (size_t i = 0; i < config->hook_count; i++)
        sf_set_string(doc, "/controllers/-", config->hooks[i].options.name);
    for (size_t i = 0; i < config->workspace_count; i++)
        sf_set_string(doc, "/controllers/-", config->workspaces[i].tuning.name);
    if (task->json) {
        sf_task_add_json(task, doc);
        return;
    }
    SF_EACH (name, sf_member(sf_doc_value(doc), "controllers"))
        sf_page_line(&task->page, SF_PLAIN, "controller %s is valid",
                     sf_json_string(&task->arena, name.value));
}

static int act(struct sf_task *task)
{
    const struct settings *settings = task->settings;
    struct sf_config config = {0};
    sf_status status = load(task, &config);
    for (size_t i = 0; status == SF_OK && i < config.notes.count; i++)
        note(config.notes.items[i]);
    if (status == SF_OK && settings->printed.count)
        status = print_needs(task, &config);
    else if (status == SF_OK)
        list_controllers(task, &config);
    sf_config_free(&config);
    return status == SF_OK ? 0 : SF_EXIT_USAGE;
}

static int run(int argc, char **argv)
{
    struct settings settings;
    struct sf_operation operation = {&sf_validate_command, .most_arguments = SIZE_MAX,
                                     .offline = true, .settings = &settings, .act = act};
    return sf_operate(&operation, argc, argv);
}

const struct sf_command sf_validate_command = {
    .name = "validate",
    .arguments = "[FILE...]",
    .summary = "Check a config with no cluster, and print what it needs",
    .flags = (const struct sf_flag *const[]){flags, sf_output_flags, sf_cluster_flags, NULL},
    .run = run,
};
