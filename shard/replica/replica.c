/* A replica's life: read the flags, take a seat in a ring or alone, run the controllers until a
 * signal or a failure, and free it all. */
#include "shard/replica/replica.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "base/usage.h"
#include "controller/background.h"
#include "controller/engine.h"
#include "shard/owner/owner.h"
#include "shard/replica/solo.h"

struct replica {
    sf_manager *manager;
    struct sf_replica_settings settings;
    struct sf_runtime runtime;
    struct sf_budget *budget;
    struct sf_kube *kube;
    struct sf_member *member;
    struct sf_solo *solo;

    struct sf_seat seat;
    struct sf_arena arena; /* holds what the seat points to */
    struct sf_engine *engine;
    struct sf_owner **owners; /* the shard's, and one for each singleton */
    size_t owner_count;
    size_t owners_ended;
    bool stopping;
    struct sf_error failure;
};

static void end_if_stopped(void *user)
{
    const struct replica *replica = user;
    if (replica->owners_ended == replica->owner_count &&
        !sf_background_is_busy(replica->manager->background, NULL, NULL))
        sf_loop_stop(replica->runtime.loop);
}

static void on_owner_ended(void *user)
{
    struct replica *replica = user;
    replica->owners_ended++;
    end_if_stopped(replica);
}

/* `why` is NULL for a signal, of which a second cancels the work. */
static void stop(void *user, const struct sf_error *why)
{
    struct replica *replica = user;
    if (why && replica->stopping)
        return;
    if (why)
        replica->failure = *why;
    replica->stopping = true;
    if (replica->engine)
        sf_engine_stop(replica->engine);
    for (size_t i = 0; i < replica->owner_count; i++)
        sf_owner_stop(replica->owners[i]);
    end_if_stopped(replica);
}

static void on_signal(void *replica)
{
    SF_INFO("shutting down");
    stop(replica, NULL);
}

static void on_built(void *user, const sf_controller *singleton, const struct sf_work *work)
{
    struct replica *replica = user;
    const struct sf_replica_settings *settings = &replica->settings;
    const struct sf_seat *seat = &replica->seat;
    struct sf_owner_options options = {
        .kube = replica->kube,
        .elections = replica->runtime.elections,
        .lease = {.namespace_name = seat->lease_namespace,
                  .timing = settings->runtime.lease_timing},
        .graceful_shutdown_ms = settings->tuning.graceful_shutdown_ms,
        .work = *work,
        .failed = stop,
        .ended = on_owner_ended,
        .user = replica,
    };
    if (singleton) {
        options.lease.name =
            sf_arena_keep(&replica->arena, sf_singleton_lease_name(singleton), free);
    } else {
        options.lease.name = settings->leader_elect ? seat->lease_name : NULL;
        options.lease.labels = seat->lease_labels;
        options.lease.annotations = seat->lease_annotations;
        options.territory = seat->territory;
    }
    SF_PUSH(replica->owners, replica->owner_count, sf_owner_start(&options));
}

static void on_joined(void *user, const struct sf_seat *seat)
{
    struct replica *replica = user;
    const struct sf_replica_settings *settings = &replica->settings;
    if (replica->stopping)
        return;
    replica->seat = sf_seat_copy(seat, &replica->arena);
    replica->engine = sf_engine_start(&(struct sf_engine_options){
        .manager = replica->manager,
        .kube = replica->kube,
        .selector = settings->selector,
        .namespaces = settings->namespaces,
        .skip_singletons = settings->dedicated,
        .built = on_built,
        .task_ended = end_if_stopped,
        .failed = stop,
        .user = replica,
    });
}

static const char *why_unready(void *user)
{
    const struct replica *replica = user;
    if (replica->stopping)
        return "shutting down";
    for (size_t i = 0; i < replica->owner_count; i++) {
        if (sf_owner_why_unable(replica->owners[i]))
            return sf_owner_why_unable(replica->owners[i]);
    }
    return replica->engine ? sf_engine_why_unready(replica->engine) : "starting";
}

static void take_seat(struct replica *replica)
{
    const struct sf_replica_settings *settings = &replica->settings;
    struct sf_member_options options =
        sf_member_options_of(settings, replica->kube, replica->budget);
    options.joined = on_joined;
    options.failed = stop;
    options.user = replica;
    if (settings->ring)
        replica->member = sf_member_start(&options);
    else
        replica->solo = sf_solo_start(sf_solo_program_of(replica->manager), &options, settings,
                                      replica->runtime.lease_namespace);
}

/* Returns the exit status. */
static int run(struct replica *replica)
{
    const struct sf_replica_settings *settings = &replica->settings;
    struct sf_runtime *runtime = &replica->runtime;
    const char *name = replica->manager->name;
    if (sf_runtime_open(runtime, name, &settings->cluster, &settings->runtime, &replica->failure))
        return runtime->cluster && replica->failure.code == SF_EINVAL ? SF_EXIT_USAGE
                                                                      : SF_EXIT_FAILURE;
    if (sf_open_budget(runtime->loop, sf_solo_program_of(replica->manager), settings,
                       &replica->budget, &replica->failure) != SF_OK)
        return SF_EXIT_USAGE;

    runtime->why_unready = why_unready;
    runtime->user = replica;
    replica->kube = sf_kube_new(runtime->loop, runtime->cluster, name, replica->budget);
    sf_loop_on_termination(runtime->loop, on_signal, replica);
    take_seat(replica);
    if (!replica->stopping)
        sf_loop_run(runtime->loop);
    const char *loss = sf_background_loss(replica->manager);
    if (loss && replica->failure.code == SF_OK)
        sf_fail(&replica->failure, SF_ESERVER, "the result of the work on %s is not saved", loss);
    return replica->failure.code == SF_OK ? EXIT_SUCCESS : SF_EXIT_FAILURE;
}

static sf_status set_defaults(const sf_manager *manager, const struct sf_flag_group *groups,
                              struct sf_error *err)
{
    sf_flags_reset(groups);
    for (size_t i = 0; i < manager->preset_count; i++) {
        if (sf_flags_set(groups, manager->presets[i].flag, manager->presets[i].value, err) != SF_OK)
            return sf_wrap(err, "sf_manager_set");
    }
    return SF_OK;
}

static sf_status configure(struct replica *replica, const struct sf_replica_program *program)
{
    struct sf_replica_settings *settings = &replica->settings;
    sf_log_configure(settings->runtime.log_level, settings->runtime.log_format);
    sf_status status = sf_replica_settings_settle(settings, &replica->failure);
    if (status == SF_OK && program->configure)
        status = program->configure(replica->manager, program->user, &replica->failure);
    return status ? status
                  : sf_manager_tune(replica->manager, &settings->tuning, &replica->failure);
}

static void free_replica(struct replica *replica)
{
    for (size_t i = 0; i < replica->owner_count; i++)
        sf_owner_free(replica->owners[i]);
    free((void *)replica->owners);
    sf_engine_free(replica->engine);
    sf_arena_clear(&replica->arena);
    sf_member_free(replica->member);
    sf_solo_free(replica->solo);
    sf_manager_free(replica->manager);
    sf_kube_free(replica->kube);
    if (replica->budget)
        sf_budget_free(replica->budget);
    sf_runtime_close(&replica->runtime);
    sf_selector_free(replica->settings.selector);
}

/* The caller frees the list. */
static struct sf_flag_group *list_flags(struct replica *replica,
                                        const struct sf_replica_program *program)
{
    sf_manager *manager = replica->manager;
    struct sf_flag_group *groups = sf_calloc(manager->flag_count + 5, sizeof *groups);
    struct sf_flag_group *next = groups;
    for (size_t i = 0; i < manager->flag_count; i++)
        *next++ = manager->flags[i];
    if (program->flags.flags)
        *next++ = program->flags;
    *next++ = (struct sf_flag_group){sf_replica_flags, &replica->settings};
    *next++ = (struct sf_flag_group){sf_cluster_flags, &replica->settings.cluster};
    *next = (struct sf_flag_group){sf_runtime_flags, &replica->settings.runtime};
    for (size_t i = 0; i < manager->flag_count; i++) {
        const char *name = groups[i].flags->name;
        if (sf_same(name, "help") || sf_flags_have(groups + i + 1, name))
            sf_manager_note_mistake(manager, "there is already a flag --%s; choose another name",
                                    name);
    }
    return groups;
}

int sf_replica_main(sf_manager *manager, const struct sf_replica_program *program, int argc,
                    char **argv)
{
    struct replica replica = {.manager = manager};
    struct sf_flag_group *groups = list_flags(&replica, program);
    int exit_status = SF_EXIT_USAGE;
    const struct sf_usage usage = {program->command, program->summary};
    if (set_defaults(manager, groups, &replica.failure) == SF_OK &&
        sf_usage_parse(&usage, groups, argc, argv, NULL, &exit_status) &&
        configure(&replica, program) == SF_OK)
        exit_status = run(&replica);
    if (exit_status != EXIT_SUCCESS && replica.failure.code != SF_OK)
        sf_print_error(program->command, &replica.failure);
    sf_flags_free(groups); /* some of whose tables are the manager's */
    free_replica(&replica);
    free(groups);
    return exit_status;
}

int sf_main(sf_manager *manager, int argc, char **argv)
{
    struct sf_replica_program program = {.command = manager->name,
                                         .summary = "Runs one replica of one shard."};
    return sf_replica_main(manager, &program, argc, argv);
}
