/* shardfleet chart keep: holds back the deletion of a grant while objects still depend on it.
 *
 * Kubernetes deletes a namespace's RoleBindings along with its Workspaces, and Helm deletes one the
 * moment that its namespace leaves the values. Either would leave a shard with resources to destroy
 * or a state to save, and no right to. A RoleBinding counts until its last finalizer is gone. */
#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/chart/grant.h"
#include "cli/command.h"
#include "shard/replica/replica.h"

#include <shardfleet/client.h>

#include <string.h>

#define SUMMARY "Keep the shards' RoleBindings for as long as objects depend on them"

enum {
    FIRST_LOOK_MS = 1000,
    RAREST_LOOK_MS = 60 * 1000,
};

struct keeper {
    const char *ring;
    const char *default_users;
    struct sf_strings resources;
    struct sf_arena arena;
};

static const struct sf_flag flags[] = {
    {.name = "grants-of",
     .type = SF_FLAG_STRING,
     .offset = offsetof(struct keeper, ring),
     .placeholder = "RING",
     .help = "Keep the RoleBindings whose label " SF_GRANT_LABEL " has this value."},
    {.name = "for",
     .type = SF_FLAG_STRINGS,
     .offset = offsetof(struct keeper, resources),
     .placeholder = "APIVERSION/RESOURCE",
     .help = "A resource whose objects depend on them while they have a finalizer."},
    {.name = "used-by",
     .type = SF_FLAG_STRING,
     .offset = offsetof(struct keeper, default_users),
     .placeholder = "SELECTOR",
     .help = "Which of those objects, unless a RoleBinding's annotation " SF_GRANT_USERS_ANNOTATION
             " says; by default all."},
    {0},
};

/* `user` gets one object of the resource that depends on the grant, if there is any. */
static sf_status find_user(sf_reconcile *rc, const sf_object *grant, const char *resource,
                           const char *selector, const sf_object **user)
{
    const char *slash = strrchr(resource, '/');
    char *api_version = sf_format("%.*s", (int)(slash - resource), resource);
    sf_request request = {.size = sizeof request,
                          .api_version = api_version,
                          .resource = slash + 1,
                          .label_selector = selector};
    sf_objects found = {0};
    sf_status status = sf_list(rc, &request, &found);
    free(api_version);
    for (size_t i = 0; status == SF_OK && i < found.count; i++) {
        if (sf_same(sf_namespace(found.items[i]), sf_namespace(grant)) &&
            sf_count(sf_get(found.items[i], "/metadata/finalizers")) > 0)
            *user = found.items[i];
    }
    return status == SF_ENOTFOUND ? SF_OK : status;
}

/* Most grants are free within seconds, and one that is not may be kept for months. */
static int64_t next_look_ms(sf_reconcile *rc, const sf_object *grant)
{
    int64_t deleted_us = 0;
    sf_timestamp_parse(sf_text(rc, sf_get(grant, "/metadata/deletionTimestamp")), &deleted_us);
    int64_t kept_ms = (sf_wall_us() - deleted_us) / 1000;
    return sf_min(sf_max(kept_ms / 10, FIRST_LOOK_MS), RAREST_LOOK_MS);
}

static sf_result release_when_unused(sf_reconcile *rc, const sf_object *grant, void *data)
{
    const struct keeper *keeper = data;
    const char *selector = sf_text(rc, sf_annotation(grant, SF_GRANT_USERS_ANNOTATION));
    const sf_object *user = NULL;
    for (size_t i = 0; !user && i < keeper->resources.count; i++) {
        if (find_user(rc, grant, keeper->resources.items[i],
                      selector ? selector : keeper->default_users, &user) != SF_OK)
            return sf_retry(rc);
    }
    if (!user)
        return sf_done();
    sf_event(rc, SF_EVENT_WARNING, "GrantInUse",
             "its shards still have the %s %s; delete that, or move it to another shard",
             sf_text(rc, sf_get(user, "/kind")), sf_name(user));
    return sf_requeue_after_ms(next_look_ms(rc, grant));
}

/* The library has added the finalizer, which is all that a living grant needs. */
static sf_result leave_alone(sf_reconcile *rc, const sf_object *grant, void *data)
{
    (void)rc, (void)grant, (void)data;
    return sf_done();
}

static sf_status add_controller(sf_manager *manager, void *data, struct sf_error *err)
{
    struct keeper *keeper = data;
    if (!keeper->ring || !sf_is_dns_label(keeper->ring))
        return sf_fail(err, SF_EINVAL, "--grants-of must be the name of a ring");
    for (size_t i = 0; i < keeper->resources.count; i++) {
        if (!strchr(keeper->resources.items[i], '/'))
            return sf_fail(err, SF_EINVAL,
                           "--for %s has no version; write it as shardfleet.io/v1alpha1/workspaces",
                           keeper->resources.items[i]);
    }
    sf_controller_options options = {
        .size = sizeof options,
        .name = "grant",
        .api_version = SF_GRANT_API_VERSION,
        .resource = SF_GRANT_RESOURCE,
        .label_selector = sf_arena_format(&keeper->arena, SF_GRANT_LABEL "=%s", keeper->ring),
        .reconcile = leave_alone,
        .finalize = release_when_unused,
        .finalizer = SF_GRANT_FINALIZER,
        .user = keeper,
    };
    sf_controller_add(manager, &options);
    return SF_OK;
}

static int run(int argc, char **argv)
{
    struct keeper keeper = {0};
    struct sf_replica_program program = {.command = "shardfleet chart keep",
                                         .summary = SUMMARY,
                                         .flags = {flags, &keeper},
                                         .configure = add_controller,
                                         .user = &keeper};
    sf_manager *manager = sf_manager_new("shardfleet-keeper");
    sf_manager_set(manager, "leader-elect", "false"); /* two at once do no harm */
    int exit_status = sf_replica_main(manager, &program, argc, argv);
    sf_arena_clear(&keeper.arena);
    return exit_status;
}

const struct sf_command sf_chart_keep_command = {
    .name = "chart keep",
    .arguments = "",
    .summary = SUMMARY,
    .flags = (const struct sf_flag *const[]){flags, sf_runtime_flags, sf_cluster_flags, NULL},
    .run = run,
};
