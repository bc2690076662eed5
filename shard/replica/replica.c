/* A replica's life: read the flags, run the controllers in each seat that it is given until a
 * signal or a failure, and free it all. */
#include "shard/replica/replica.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "base/usage.h"
#include "controller/background.h"
#include "controller/engine.h"
#include "shard/replica/seating.h"

struct replica {
    sf_manager *manager;
    struct sf_replica_settings settings;
    struct sf_seating seating;
    struct sf_engine *engine;
    struct sf_error failure;

    const struct sf_seat *seat;
    struct sf_owner **owners; /* the shard's, and one for each singleton */
    size_t owner_count;
    size_t owners_ended;
    struct sf_arena arena; /* holds the names of the singletons' Leases */
    bool is_leaving;       /* the seat */
    struct sf_timer review;
};

static void free_owners(struct replica *replica)
{
    for (size_t i = 0; i < replica->owner_count; i++)
        sf_owner_free(replica->owners[i]);
    free((void *)replica->owners);
    replica->owners = NULL;
    replica->owner_count = replica->owners_ended = 0;
    sf_arena_clear(&replica->arena);
}

/* Background tasks hold up the end of the process, but go on from seat to seat. */
static void review(void *user)
{
    struct replica *replica = user;
    if (replica->owners_ended < replica->owner_count)
        return;
    if (replica->seating.stopping) {
        if (!sf_background_is_busy(replica->manager->background, NULL, NULL))
            sf_loop_stop(replica->seating.runtime.loop);
    } else if (replica->is_leaving) {
        replica->is_leaving = false;
        free_owners(replica);
        sf_seating_left(&replica->seating);
    }
}

static void review_soon(void *replica)
{
    sf_timer_after(&((struct replica *)replica)->review, 0);
}

static void on_owner_ended(void *user)
{
    struct replica *replica = user;
    replica->owners_ended++;
    review_soon(replica);
}

static void stop_owners(struct replica *replica)
{
    for (size_t i = 0; i < replica->owner_count; i++)
        sf_owner_stop(replica->owners[i]);
    review_soon(replica);
}

/* `why` is NULL for a signal, of which a second cancels the work. */
static void stop(void *user, const struct sf_error *why)
{
    struct replica *replica = user;
    bool is_second = replica->seating.stopping;
    if (why && is_second)
        return;
    if (why)
        replica->failure = *why;
    sf_seating_stop(&replica->seating);
    if (replica->engine)
        sf_engine_stop(replica->engine);
    if (is_second || !replica->is_leaving)
        stop_owners(replica);
}

static void on_signal(void *replica)
{
    SF_INFO("shutting down");
    stop(replica, NULL);
}

/* The occupant */

static void on_built(void *user, const sf_controller *singleton, const struct sf_work *work)
{
    struct replica *replica = user;
    struct sf_seat seat = *replica->seat;
    if (singleton)
        seat = (struct sf_seat){
            .lease_namespace = seat.lease_namespace,
            .lease_name = sf_arena_keep(&replica->arena, sf_singleton_lease_name(singleton), free),
            .is_pooled = seat.is_pooled,
        };
    struct sf_owner_options options =
        sf_seat_owner_options(&seat, replica->settings.runtime.lease_timing);
    options.kube = replica->seating.kube;
    options.elections = replica->seating.runtime.elections;
    options.graceful_shutdown_ms = replica->settings.tuning.graceful_shutdown_ms;
    options.work = *work;
    options.failed = stop;
    options.ended = on_owner_ended;
    options.user = replica;
    SF_PUSH(replica->owners, replica->owner_count, sf_owner_start(&options));
}

static void sit(void *user, const struct sf_seat *seat)
{
    struct replica *replica = user;
    replica->seat = seat;
    if (replica->engine) {
        sf_engine_rebuild(replica->engine, seat->selector, !seat->runs_singletons);
        return;
    }
    replica->engine = sf_engine_start(&(struct sf_engine_options){
        .manager = replica->manager,
        .kube = replica->seating.kube,
        .selector = seat->selector,
        .namespaces = replica->settings.namespaces,
        .skip_singletons = !seat->runs_singletons,
        .built = on_built,
        .task_ended = review_soon,
        .failed = stop,
        .user = replica,
    });
}

static struct sf_owner *shard_owner(void *user)
{
    const struct replica *replica = user;
    return replica->owner_count ? replica->owners[0] : NULL;
}

/* Only a leader runs singletons, so that nothing is cut short when a spare moves on or is removed.
 */
static void contend_for_singletons(void *user)
{
    const struct replica *replica = user;
    for (size_t i = 1; i < replica->owner_count; i++)
        sf_owner_contend(replica->owners[i], NULL);
}

static void leave(void *user)
{
    struct replica *replica = user;
    replica->is_leaving = true;
    stop_owners(replica);
}

/* Life */

static const char *why_unready(void *user)
{
    const struct replica *replica = user;
    for (size_t i = 1; i < replica->owner_count && !replica->seating.stopping; i++) {
        if (sf_owner_why_unable(replica->owners[i]))
            return sf_owner_why_unable(replica->owners[i]);
    }
    return sf_seating_why_unready(
        &replica->seating, replica->engine ? sf_engine_why_unready(replica->engine) : "starting");
}

/* Returns the exit status. */
static int run(struct replica *replica)
{
    struct sf_seating *seating = &replica->seating;
    *seating = (struct sf_seating){
        .settings = &replica->settings,
        .program = sf_solo_program_of(replica->manager),
        .occupant = {sit, shard_owner, contend_for_singletons, leave, stop, replica},
    };
    int exit_status = sf_seating_open(seating, replica->manager->name, &replica->failure);
    if (exit_status)
        return exit_status;

    struct sf_runtime *runtime = &seating->runtime;
    runtime->why_unready = why_unready;
    runtime->user = replica;
    sf_timer_init(&replica->review, runtime->loop, review, replica);
    sf_loop_on_termination(runtime->loop, on_signal, replica);
    sf_seating_start(seating);
    sf_loop_run(runtime->loop);
    sf_timer_stop(&replica->review);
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
    free_owners(replica);
    sf_engine_free(replica->engine);
    sf_manager_free(replica->manager);
    sf_seating_close(&replica->seating);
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
