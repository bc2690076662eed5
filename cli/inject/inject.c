/* shardfleet inject: a controller's manifest, turned into that of a fleet of wrapped shards. */
#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "base/yaml.h"
#include "cli/inject/pod.h"
#include "cli/inject/ring.h"
#include "cli/inject/workload.h"
#include "cli/operator.h"

#include <string.h>

struct settings {
    const char *path;
    const char *image;
    struct sf_strings resources;
    struct sf_strings leases;
    struct sf_fleet_shape shape;
    const char *deployment;
    const char *container;
    const char *namespace_name;
    const char *ring;
    const char *ring_spec;
    struct sf_strings wrap_flags;
    const char *webhook_account;
};

enum {
    USUAL_SPARES = 1
};

#define AT(field) offsetof(struct settings, field)

static const struct sf_flag flags[] = {
    {"filename", SF_FLAG_STRING, AT(path), "FILE", .alias = "f",
     .help = "The controller's manifest, or - for standard input."},
    {"image", SF_FLAG_STRING, AT(image), "IMAGE",
     .help = "shardfleet's image, from which an init container copies the program."},
    {"resource", SF_FLAG_STRINGS, AT(resources), "MAIN[=CHILD,...]",
     .help = "A resource to shard, and those of its children, each as PLURAL.GROUP."},
    {"controller-lease", SF_FLAG_STRINGS, AT(leases), "[NAMESPACE/]NAME",
     .help = "The Lease of the controller's own leader election, or none if it has no election."},
    {"shards", SF_FLAG_INT, AT(shape.shards), "N", "3", "How many shards to make.", .min = 1,
     .max = 1024},
    {"standbys", SF_FLAG_INT, AT(shape.standbys), "N", "0", "How many standbys each shard has.",
     .max = 16},
    {"pool", SF_FLAG_BOOL, AT(shape.is_pool),
     .help = "Make one Deployment, whose pods share the shards out among themselves."},
    {"spares", SF_FLAG_INT, AT(shape.spares), "N", "1",
     "With --pool, how many more pods wait to take over any shard.", .max = SF_MAX_POOL_SHARDS},
    {"deployment", SF_FLAG_STRING, AT(deployment), "NAME",
     .help = "The Deployment to shard, if the manifest has several."},
    {"container", SF_FLAG_STRING, AT(container), "NAME",
     .help = "The container to wrap, if the pod has several."},
    {"namespace", SF_FLAG_STRING, AT(namespace_name), "NAMESPACE", .alias = "n",
     .help = "Where the controller runs, if the manifest does not say."},
    {"ring", SF_FLAG_STRING, AT(ring), "NAME",
     .help = "The ring's name; by default the Deployment's."},
    {"ring-spec", SF_FLAG_STRING, AT(ring_spec), "YAML",
     .help = "More of the ring's spec, as in '{shardsPerTenant: 1}'."},
    {"wrap-flag", SF_FLAG_STRINGS, AT(wrap_flags), "FLAG",
     .help = "One more flag for wrap, as in --wrap-flag=--kube-api-qps=50."},
    {"webhook-account", SF_FLAG_STRING, AT(webhook_account), "NAMESPACE/NAME",
     "shardfleet-system/shardfleet-webhook",
     "The service account of the webhook that will serve the ring."},
    {0},
};

struct injection {
    const struct settings *settings;
    struct sf_arena *arena;
    struct sf_error *err;
    sf_doc *input; /* each of these three is an array */
    sf_doc *output;
    sf_doc *notes;

    struct sf_account webhook;
    struct sf_target_workload workload;
    const struct sf_ring *ring;
    sf_doc *wrap_flags;
    struct sf_wrap_settings wrap; /* what they mean */
};

/* ---- The input. ---- */

static bool has_no_election(const struct settings *settings)
{
    return settings->leases.count == 1 && sf_same(settings->leases.items[0], "none");
}

static sf_status check_settings(struct injection *injection)
{
    const struct settings *settings = injection->settings;
    struct sf_error *err = injection->err;
    if (sf_is_empty(settings->path))
        return sf_fail(err, SF_EINVAL, "give the controller's manifest with -f FILE, or -f -");
    if (sf_is_empty(settings->image))
        return sf_fail(err, SF_EINVAL, "give shardfleet's own image with --image");
    /* A dry run passes such a name, so the original would be stopped for pods that cannot start. */
    if (settings->image[0] == ':' || settings->image[strlen(settings->image) - 1] == ':')
        return sf_fail(err, SF_EINVAL, "--image \"%s\" lacks its name or its tag; give NAME:TAG",
                       settings->image);
    if (!settings->resources.count)
        return sf_fail(err, SF_EINVAL,
                       "say what to shard, as in --resource sites.example.com=configmaps");
    /* Shards that shared one election would have one worker between them. */
    if (!settings->leases.count)
        return sf_fail(err, SF_EINVAL,
                       "name the Lease of the controller's leader election with --controller-lease "
                       "(`kubectl get leases -A` shows it), or say --controller-lease none");
    if (settings->shape.is_pool && settings->shape.standbys)
        return sf_fail(err, SF_EINVAL, "a pool has --spares in place of --standbys");
    if (!settings->shape.is_pool && settings->shape.spares != USUAL_SPARES)
        return sf_fail(err, SF_EINVAL, "--spares needs --pool");
    if (settings->ring && !sf_is_dns_label(settings->ring))
        return sf_fail(err, SF_EINVAL, "--ring must be lower-case letters, digits and dashes");
    char *name = sf_arena_strdup(injection->arena, settings->webhook_account);
    injection->webhook.namespace_name = strsep(&name, "/");
    injection->webhook.name = name;
    if (!name || !sf_is_dns_label(injection->webhook.namespace_name) || !sf_is_dns_subdomain(name))
        return sf_fail(err, SF_EINVAL, "--webhook-account: \"%s\" is not NAMESPACE/NAME",
                       settings->webhook_account);
    return SF_OK;
}

static sf_status read_manifest(struct injection *injection)
{
    const char *path = injection->settings->path;
    struct sf_yaml *yaml = NULL;
    struct sf_buf text = {0};
    sf_status status = sf_file_read_argument(path, SF_YAML_MAX_SIZE, &text, injection->err);
    if (status == SF_OK)
        status =
            sf_yaml_parse(sf_file_argument_name(path), text.data, text.size, &yaml, injection->err);
    sf_buf_free(&text);
    for (size_t i = 0; status == SF_OK && i < sf_yaml_count(yaml); i++) {
        sf_value document = sf_yaml_document(yaml, i);
        if (!sf_is_string(sf_member(document, "kind"))) {
            status = sf_yaml_fail(yaml, document, injection->err, "this document has no kind");
        } else if (sf_string_is(sf_member(document, "kind"), "List")) {
            SF_EACH (item, sf_member(document, "items"))
                sf_set_value(injection->input, "/-", item.value);
        } else {
            sf_set_value(injection->input, "/-", document);
        }
    }
    sf_yaml_free(yaml);
    return status;
}

/* ---- The output. ---- */

static sf_status make_ring(struct injection *injection)
{
    const struct settings *settings = injection->settings;
    const struct sf_target_workload *workload = &injection->workload;
    const char *name = settings->ring ? settings->ring : workload->name;
    if (!sf_is_dns_label(name))
        return sf_fail(injection->err, SF_EINVAL, "%s cannot name a ring; give --ring", name);
    sf_doc *ring =
        sf_manifest_of("shardfleet.io/v1alpha1", "ShardRing", NULL, name, injection->arena);
    sf_set_string(ring, "/spec/leaseNamespace", workload->account.namespace_name);
    /* Longer than a pod takes to be replaced, unless the shard's name ends with its pod. */
    bool ends_with_pod = workload->is_runtime_config && !settings->shape.is_pool;
    sf_set_string(ring, "/spec/failoverAfter", ends_with_pod ? "10s" : "2m");
    if (settings->shape.is_pool)
        sf_target_workload_set_pool(injection->arena, workload, settings->shape, ring);
    return sf_inject_ring(injection->arena, settings->resources, settings->ring_spec, ring,
                          &injection->ring, injection->err);
}

static sf_status check_wrap_flag(const char *flag, struct sf_error *err)
{
    static const char *const ours[] = {"--ring",
                                       "--pool",
                                       "--controller-lease",
                                       "--shard-label-selector",
                                       "--watch-label-selector",
                                       "--metrics-bind-address",
                                       "--health-probe-bind-address",
                                       "--graceful-shutdown-timeout"};
    if (!sf_has_prefix(flag, "--") || !flag[2])
        return sf_fail(err, SF_EINVAL, "\"%s\" is not of the form --NAME=VALUE", flag);
    for (size_t i = 0; i < SF_COUNT_OF(ours); i++) {
        if (sf_has_prefix(flag, ours[i]) && strcspn(flag, "=") == strlen(ours[i]))
            return sf_fail(err, SF_EINVAL, "inject sets %s itself", ours[i]);
    }
    return SF_OK;
}

static sf_status gather_wrap_flags(struct injection *injection)
{
    const struct settings *settings = injection->settings;
    struct sf_arena *arena = injection->arena;
    sf_set_string(injection->wrap_flags, "/-",
                  sf_arena_format(arena, "--ring=%s", injection->ring->name));
    for (size_t i = 0; i < settings->leases.count && !has_no_election(settings); i++) {
        const char *lease = settings->leases.items[i];
        if (!strchr(lease, '/'))
            lease =
                sf_arena_format(arena, "%s/%s", injection->workload.account.namespace_name, lease);
        sf_set_string(injection->wrap_flags, "/-",
                      sf_arena_format(arena, "--controller-lease=%s", lease));
    }
    for (size_t i = 0; i < settings->wrap_flags.count; i++) {
        if (check_wrap_flag(settings->wrap_flags.items[i], injection->err) != SF_OK)
            return sf_wrap(injection->err, "--wrap-flag");
        sf_set_string(injection->wrap_flags, "/-", settings->wrap_flags.items[i]);
    }
    return SF_OK;
}

/* As wrap will, so that a mistake shows now and not in a crashing pod. */
static sf_status read_wrap_flags(struct injection *injection, const struct sf_flag_group *groups)
{
    struct sf_arena *arena = injection->arena;
    sf_value list = sf_doc_value(injection->wrap_flags);
    char **argv = sf_arena_alloc(arena, sf_count(list) + 3, sizeof *argv);
    int argc = 1;
    argv[argc++] =
        sf_arena_format(arena, "--shard-label-selector=%s=shard-0", injection->ring->label_key);
    SF_EACH (flag, list)
        argv[argc++] = sf_json_string(arena, flag.value);
    struct sf_arguments arguments = {0};
    sf_status status = sf_flags_parse(groups, argc, argv, &arguments, injection->err);
    free((void *)arguments.positional.items);
    if (status != SF_OK)
        return sf_wrap(injection->err, "--wrap-flag");
    return sf_wrap_settings_settle(&injection->wrap, (struct sf_strings){&(const char *){""}, 1},
                                   injection->err);
}

static sf_status wrap_pod(struct injection *injection, struct sf_strings command)
{
    const struct settings *settings = injection->settings;
    const struct sf_target_workload *workload = &injection->workload;
    const char *usual = workload->is_runtime_config ? "package-runtime" : NULL;
    struct sf_pod_injection pod = {
        .image = settings->image,
        .container = settings->container ? settings->container : usual,
        .command = command,
        .label_key = injection->ring->label_key,
        .shard_field = settings->shape.is_pool ? NULL : workload->shard_field,
        .flags = sf_doc_value(injection->wrap_flags),
        .notes = injection->notes,
    };
    if (sf_inject_pod(injection->arena, &pod, workload->pod, injection->err) != SF_OK)
        return sf_wrap(injection->err, "%s", workload->name);
    return SF_OK;
}

/* The new objects take the workload's place, and so follow its Namespace. */
static sf_status assemble(struct injection *injection)
{
    const struct settings *settings = injection->settings;
    const struct sf_target_workload *workload = &injection->workload;
    sf_doc *output = injection->output;
    SF_EACH (object, sf_doc_value(injection->input)) {
        if (object.value.json != workload->original.json) {
            sf_set_value(output, "/-", object.value);
            continue;
        }
        sf_inject_shard_roles(injection->ring, &injection->wrap, workload->account, output);
        sf_inject_webhook_roles(injection->ring, injection->webhook, output);
        sf_set_value(output, "/-", sf_get(injection->ring->object, ""));
        if (sf_target_workload_add_shards(injection->arena, workload, settings->shape, output,
                                          injection->err) != SF_OK)
            return SF_EINVAL;
    }
    if (has_no_election(settings))
        sf_set_string(injection->notes, "/-",
                      "with no Lease, nothing keeps the shards from starting while the unsharded "
                      "controller still works; stop it before you first apply this");
    return SF_OK;
}

static void print(struct sf_task *task, const struct injection *injection)
{
    SF_EACH (note, sf_doc_value(injection->notes)) {
        struct sf_error line;
        sf_fail(&line, SF_EINVAL, "note: %s", sf_json_string(&task->arena, note.value));
        sf_print_error("shardfleet inject", &line);
    }
    sf_task_add_manifests(task, sf_doc_value(injection->output));
}

static int act(struct sf_task *task)
{
    const struct settings *settings = task->settings;
    struct sf_arena *arena = &task->arena;
    struct injection injection = {settings,
                                  arena,
                                  &task->err,
                                  sf_json_doc(arena),
                                  sf_json_doc(arena),
                                  sf_json_doc(arena),
                                  .wrap_flags = sf_json_doc(arena)};
    const struct sf_flag_group groups[] = {{sf_wrap_flags, &injection.wrap},
                                           {sf_runtime_flags, &injection.wrap.replica.runtime},
                                           {sf_cluster_flags, &injection.wrap.replica.cluster},
                                           {0}};
    sf_flags_reset(groups);
    bool failed =
        check_settings(&injection) || read_manifest(&injection) ||
        sf_target_workload_find(arena, sf_doc_value(injection.input), settings->deployment,
                                settings->namespace_name, &injection.workload, &task->err) ||
        make_ring(&injection) || gather_wrap_flags(&injection) ||
        read_wrap_flags(&injection, groups) || wrap_pod(&injection, task->arguments) ||
        assemble(&injection);
    if (!failed)
        print(task, &injection);
    sf_flags_free(groups);
    sf_wrap_settings_clear(&injection.wrap);
    return failed ? SF_EXIT_USAGE : 0;
}

static int run(int argc, char **argv)
{
    struct settings settings;
    struct sf_operation operation = {&sf_inject_command, .most_arguments = SIZE_MAX,
                                     .offline = true, .settings = &settings, .act = act};
    return sf_operate(&operation, argc, argv);
}

const struct sf_command sf_inject_command = {
    .name = "inject",
    .arguments = "[-- ENTRYPOINT...]",
    .summary = "Turn a controller's Deployment into wrapped shards, with their ring and RBAC",
    .flags = (const struct sf_flag *const[]){flags, sf_output_flags, sf_cluster_flags, NULL},
    .run = run,
};
