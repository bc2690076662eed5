/* The provider elects a leader only if it is told to, so its pod is the main sign. Its ReplicaSet
 * shows one that is between two pods, and its Lease one that runs some other way, such as outside
 * the cluster. */
#include "workspace/crossplane/provider.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"

#include <pthread.h>
#include <string.h>

#define PACKAGE_LABEL "pkg.crossplane.io/provider"

struct sf_provider_lookout {
    const char *provider;
    char *namespace_name, *lease_selector;
    pthread_mutex_t mutex;
    int64_t looked_ms; /* 0 before the first look */
    struct sf_error finding;
};

struct sf_provider_lookout *sf_provider_lookout_new(const struct sf_workspace_api *api,
                                                    const char *namespace_name)
{
    if (!api->provider)
        return NULL;
    struct sf_provider_lookout *lookout = SF_NEW(struct sf_provider_lookout);
    lookout->provider = api->provider;
    lookout->namespace_name = sf_strdup(namespace_name ? namespace_name : "");
    lookout->lease_selector =
        sf_format("metadata.name=crossplane-leader-election-%s", api->provider);
    pthread_mutex_init(&lookout->mutex, NULL);
    return lookout;
}

void sf_provider_lookout_free(struct sf_provider_lookout *lookout)
{
    if (!lookout)
        return;
    pthread_mutex_destroy(&lookout->mutex);
    free(lookout->namespace_name);
    free(lookout->lease_selector);
    free(lookout);
}

static bool mentions(sf_value text, const char *provider)
{
    return text.json && memmem(text.json, text.size, provider, strlen(provider));
}

/* The label may have whatever name the Provider was installed under. */
static bool is_providers(const sf_object *object, sf_value pod_spec, const char *provider)
{
    bool is_mentioned = mentions(sf_label(object, PACKAGE_LABEL), provider);
    SF_EACH (container, sf_at(pod_spec, "/containers"))
        is_mentioned |= mentions(sf_at(container.value, "/image"), provider);
    return is_mentioned;
}

/* One that is being deleted counts, as it may be finishing an apply. */
static bool is_live_pod(sf_reconcile *rc, const sf_object *pod, const char *provider)
{
    const char *phase = sf_text(rc, sf_get(pod, "/status/phase"));
    return is_providers(pod, sf_get(pod, "/spec"), provider) && !sf_same(phase, "Succeeded") &&
           !sf_same(phase, "Failed");
}

static bool is_live_replica_set(sf_reconcile *rc, const sf_object *set, const char *provider)
{
    (void)rc;
    return is_providers(set, sf_get(set, "/spec/template/spec"), provider) &&
           sf_to_int(sf_get(set, "/spec/replicas"), 0) > 0;
}

static bool is_live_lease(sf_reconcile *rc, const sf_object *lease, const char *provider)
{
    (void)provider;
    const char *renewed = sf_text(rc, sf_get(lease, "/spec/renewTime"));
    int64_t duration_s = sf_to_int(sf_get(lease, "/spec/leaseDurationSeconds"), 0), renewed_us;
    return !sf_is_empty(sf_text(rc, sf_get(lease, "/spec/holderIdentity"))) &&
           (!renewed || !sf_timestamp_parse(renewed, &renewed_us) ||
            sf_wall_us() < renewed_us + duration_s * 1000000);
}

/* SF_ECONFLICT if it is running. */
static sf_status look(const struct sf_provider_lookout *lookout, sf_reconcile *rc,
                      struct sf_error *err)
{
    const struct sign {
        const char *api_version, *resource, *labels, *fields;
        bool (*is_live)(sf_reconcile *rc, const sf_object *object, const char *provider);
    } signs[] = {
        {"apps/v1", "replicasets", PACKAGE_LABEL, NULL, is_live_replica_set},
        {"v1", "pods", PACKAGE_LABEL, NULL, is_live_pod},
        {"coordination.k8s.io/v1", "leases", NULL, lookout->lease_selector, is_live_lease},
    };
    for (const struct sign *sign = signs; sign < signs + SF_COUNT_OF(signs); sign++) {
        sf_request request = {sizeof request,
                              SF_GET,
                              sign->api_version,
                              sign->resource,
                              .namespace_name = lookout->namespace_name,
                              .label_selector = sign->labels,
                              .field_selector = sign->fields};
        sf_objects found;
        sf_status status = sf_list(rc, &request, &found);
        if (status != SF_OK)
            return sf_fail(err, status, "cannot tell whether %s is running: %s", lookout->provider,
                           sf_last_error(rc));
        for (size_t i = 0; i < found.count; i++) {
            const sf_object *object = found.items[i];
            if (sign->is_live(rc, object, lookout->provider))
                return sf_fail(err, SF_ECONFLICT,
                               "%s is running, as its %s %s/%s shows; shards leave its Workspaces "
                               "alone until it has stopped",
                               lookout->provider, sf_text(rc, sf_get(object, "/kind")),
                               sf_namespace(object), sf_name(object));
        }
    }
    return SF_OK;
}

sf_status sf_provider_rule_out(struct sf_provider_lookout *lookout, sf_reconcile *rc,
                               int64_t max_age_ms, struct sf_failure *failure)
{
    if (!lookout)
        return SF_OK;
    int64_t now_ms = sf_now_ms();
    pthread_mutex_lock(&lookout->mutex);
    bool is_recent = lookout->looked_ms && now_ms < lookout->looked_ms + max_age_ms;
    struct sf_error finding = is_recent ? lookout->finding : (struct sf_error){0};
    pthread_mutex_unlock(&lookout->mutex);
    if (!is_recent && look(lookout, rc, &finding) != SF_ECANCELLED) {
        pthread_mutex_lock(&lookout->mutex);
        if (now_ms >= lookout->looked_ms) {
            lookout->looked_ms = now_ms;
            lookout->finding = finding;
        }
        pthread_mutex_unlock(&lookout->mutex);
    }
    if (finding.code != SF_OK)
        failure->err = finding;
    return sf_blame(failure, SF_PROVIDER_RUNNING, finding.code);
}
