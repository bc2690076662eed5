#include "cli/inject/workload.h"

#include "base/text.h"
#include "shard/ring/pool.h"

#define SHARD_LABEL "shardfleet.io/shard"
#define TEMPLATE "/spec/deploymentTemplate"
#define POD "/spec/template/spec"
#define ACCOUNT_TEMPLATE_NAME "/spec/serviceAccountTemplate/metadata/name"
#define POOL "pool" /* in place of a shard's name */
/* A pod stops only once a new one waits as a spare to take its shard. */
#define POOL_STRATEGY                                                                              \
    "{\"type\":\"RollingUpdate\",\"rollingUpdate\":{\"maxSurge\":\"25%\",\"maxUnavailable\":0}}"

static bool is_deployment(sf_value object)
{
    return sf_string_is(sf_member(object, "kind"), "Deployment") &&
           sf_string_is(sf_member(object, "apiVersion"), "apps/v1");
}

static bool is_runtime_config(sf_value object)
{
    return sf_string_is(sf_member(object, "kind"), "DeploymentRuntimeConfig");
}

static const char *text_at(struct sf_arena *arena, sf_value object, const char *path,
                           const char *fallback)
{
    const char *text = sf_json_string(arena, sf_at(object, path));
    return sf_is_empty(text) ? fallback : text;
}

/* ---- Reading. ---- */

static sf_status choose(sf_value objects, const char *name, sf_value *chosen, struct sf_error *err)
{
    SF_EACH (object, objects) {
        if ((!is_deployment(object.value) && !is_runtime_config(object.value)) ||
            (name && !sf_string_is(sf_at(object.value, "/metadata/name"), name)))
            continue;
        if (chosen->json)
            return sf_fail(err, SF_EINVAL, "the manifest has several Deployments%s",
                           name ? " of that name" : "; name one with --deployment");
        *chosen = object.value;
    }
    if (!chosen->json)
        return sf_fail(err, SF_EINVAL,
                       "the manifest has no Deployment or DeploymentRuntimeConfig%s%s",
                       name ? " named " : "", name ? name : "");
    return SF_OK;
}

static sf_status read_deployment(struct sf_arena *arena, struct sf_target_workload *workload,
                                 struct sf_error *err)
{
    sf_value object = workload->original;
    struct sf_account *account = &workload->account;
    const char *own = text_at(arena, object, "/metadata/namespace", account->namespace_name);
    const char *owner = text_at(arena, object, "/metadata/ownerReferences/0/kind", NULL);
    if (owner)
        return sf_fail(err, SF_EINVAL,
                       "%s belongs to a %s, which would undo the change; for a Crossplane "
                       "provider, give its DeploymentRuntimeConfig",
                       workload->name, owner);
    if (account->namespace_name && !sf_same(own, account->namespace_name))
        return sf_fail(err, SF_EINVAL, "%s is in the namespace %s; leave out --namespace",
                       workload->name, own);
    account->namespace_name = own;
    account->name = text_at(arena, object, POD "/serviceAccountName",
                            text_at(arena, object, POD "/serviceAccount", "default"));
    workload->shard_field = "metadata.labels['" SHARD_LABEL "']";
    sf_set_value(workload->pod, "", sf_at(object, POD));
    return SF_OK;
}

/* Crossplane would name the account after each revision, which no binding could follow. */
static void read_runtime_config(struct sf_arena *arena, struct sf_target_workload *workload)
{
    sf_value object = workload->original;
    if (!workload->account.namespace_name)
        workload->account.namespace_name = "crossplane-system";
    workload->account.name = text_at(arena, object, TEMPLATE POD "/serviceAccountName",
                                     text_at(arena, object, ACCOUNT_TEMPLATE_NAME, workload->name));
    workload->shard_field = "metadata.name";
    sf_set_value(workload->pod, "", sf_at(object, TEMPLATE POD));
    if (!sf_count(sf_at(object, TEMPLATE POD "/containers")))
        sf_set_string(workload->pod, "/containers/-/name", "package-runtime");
}

sf_status sf_target_workload_find(struct sf_arena *arena, sf_value objects, const char *name,
                                  const char *namespace_name, struct sf_target_workload *workload,
                                  struct sf_error *err)
{
    *workload = (struct sf_target_workload){.account = {namespace_name}, .pod = sf_json_doc(arena)};
    if (choose(objects, name, &workload->original, err) != SF_OK)
        return SF_EINVAL;
    workload->name = text_at(arena, workload->original, "/metadata/name", "");
    if (!sf_is_dns_subdomain(workload->name))
        return sf_fail(err, SF_EINVAL, "\"%s\" is not a valid metadata.name", workload->name);
    workload->is_runtime_config = is_runtime_config(workload->original);
    if (workload->is_runtime_config)
        read_runtime_config(arena, workload);
    else if (read_deployment(arena, workload, err) != SF_OK)
        return SF_EINVAL;
    if (!workload->account.namespace_name || !sf_is_dns_label(workload->account.namespace_name))
        return sf_fail(err, SF_EINVAL, "%s has no valid namespace; give one with --namespace",
                       workload->name);
    return SF_OK;
}

/* ---- Writing. ---- */

/* Without what the server added, if it came from `kubectl get`. */
static sf_doc *copy_of(struct sf_arena *arena, sf_value object)
{
    static const char *const added[] = {
        "/status",
        "/metadata/uid",
        "/metadata/generation",
        "/metadata/managedFields",
        "/metadata/resourceVersion",
        "/metadata/creationTimestamp",
        "/metadata/annotations/deployment.kubernetes.io~1revision",
        "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration",
        NULL,
    };
    sf_doc *copy = sf_json_doc(arena);
    sf_set_value(copy, "", object);
    for (const char *const *path = added; *path; path++) {
        if (sf_at(object, *path).json)
            sf_set_value(copy, *path, (sf_value){0});
    }
    return copy;
}

static const char *name_for(struct sf_arena *arena, const struct sf_target_workload *workload,
                            const char *shard)
{
    return sf_arena_format(arena, "%s-%s", workload->name, shard);
}

static void add_deployment(struct sf_arena *arena, const struct sf_target_workload *workload,
                           sf_doc *deployment, const char *shard, sf_doc *objects)
{
    sf_set_string(deployment, "/metadata/name", name_for(arena, workload, shard));
    sf_set_entry(deployment, "/metadata/labels", SHARD_LABEL, shard);
    sf_set_entry(deployment, "/spec/selector/matchLabels", SHARD_LABEL, shard);
    sf_set_entry(deployment, "/spec/template/metadata/labels", SHARD_LABEL, shard);
    sf_set_value(objects, "/-", sf_doc_value(deployment));
}

/* The original stays, with no pods, so that applying the result stops it. */
static void add_deployments(struct sf_arena *arena, const struct sf_target_workload *workload,
                            struct sf_fleet_shape shape, sf_doc *objects)
{
    sf_doc *deployment = copy_of(arena, workload->original);
    sf_set_string(deployment, "/metadata/namespace", workload->account.namespace_name);
    sf_set_int(deployment, "/spec/replicas", 0);
    sf_set_value(objects, "/-", sf_doc_value(deployment));

    sf_set_value(deployment, POD, sf_doc_value(workload->pod));
    if (shape.is_pool) {
        sf_set_value(deployment, "/spec/replicas", (sf_value){0}); /* the webhook's to set */
        sf_set_value(deployment, "/spec/strategy", SF_JSON(POOL_STRATEGY));
        add_deployment(arena, workload, deployment, POOL, objects);
        return;
    }
    sf_set_int(deployment, "/spec/replicas", 1 + shape.standbys);
    for (int64_t i = 0; i < shape.shards; i++)
        add_deployment(arena, workload, deployment, sf_pool_shard_name(i).text, objects);
}

static void add_runtime_config(struct sf_arena *arena, const struct sf_target_workload *workload,
                               struct sf_fleet_shape shape, sf_doc *objects)
{
    sf_doc *config = copy_of(arena, workload->original);
    if (!sf_is_set(sf_at(workload->original, TEMPLATE POD "/serviceAccountName")))
        sf_set_string(config, ACCOUNT_TEMPLATE_NAME, workload->account.name);
    /* Its schema wants one, though Crossplane fills it in. */
    if (!sf_is_set(sf_at(workload->original, TEMPLATE "/spec/selector")))
        sf_set_value(config, TEMPLATE "/spec/selector", SF_JSON("{}"));
    sf_set_int(config, TEMPLATE "/spec/replicas",
               shape.shards + (shape.is_pool ? shape.spares : 0));
    if (shape.is_pool)
        sf_set_value(config, TEMPLATE "/spec/strategy", SF_JSON(POOL_STRATEGY));
    sf_set_value(config, TEMPLATE POD, sf_doc_value(workload->pod));
    sf_set_value(objects, "/-", sf_doc_value(config));
}

void sf_target_workload_set_pool(struct sf_arena *arena, const struct sf_target_workload *workload,
                                 struct sf_fleet_shape shape, sf_doc *ring)
{
    sf_set_int(ring, "/spec/pool/shards", shape.shards);
    sf_set_int(ring, "/spec/pool/spares", shape.spares);
    /* Crossplane names its Deployment after each revision, and would put the replicas back. */
    if (workload->is_runtime_config)
        return;
    sf_set_string(ring, "/spec/pool/scaleTargetRef/kind", "Deployment");
    sf_set_string(ring, "/spec/pool/scaleTargetRef/name", name_for(arena, workload, POOL));
}

sf_status sf_target_workload_add_shards(struct sf_arena *arena,
                                        const struct sf_target_workload *workload,
                                        struct sf_fleet_shape shape, sf_doc *objects,
                                        struct sf_error *err)
{
    if (!workload->is_runtime_config)
        add_deployments(arena, workload, shape, objects);
    else if (!shape.standbys)
        add_runtime_config(arena, workload, shape, objects);
    else
        return sf_fail(err, SF_EINVAL,
                       "each pod of a DeploymentRuntimeConfig is a shard; leave out --standbys, or "
                       "use --pool");
    return SF_OK;
}
