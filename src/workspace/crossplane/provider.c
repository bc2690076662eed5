/* The provider elects a leader only if it is told to, so its pod is the main sign. Its Lease also
 * shows one that runs some other way, such as outside the cluster. */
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

/* The label may have whatever name the Provider was installed under. A pod that is being deleted
 * counts, as it may be finishing an apply. */
static bool is_live_pod(const sf_object *pod, const char *provider)
{
    sf_value phase = sf_get(pod, "/status/phase");
    bool is_providers = mentions(sf_label(pod, PACKAGE_LABEL), provider);
    SF_EACH (container, sf_get(pod, "/spec/containers"))
        is_providers |= mentions(sf_at(container.value, "/image"), provider);
    return is_providers && !sf_string_is(phase, "Succeeded") && !sf_string_is(phase, "Failed");
}

static bool is_live_lease(sf_reconcile *rc, const sf_object *lease)
{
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
    sf_request for_pods = {sizeof for_pods,
                           SF_GET,
                           "v1",
                           "pods",
                           .namespace_name = lookout->namespace_name,
                           .label_selector = PACKAGE_LABEL};
    sf_request for_leases = {sizeof for_leases,
                             SF_GET,
                             "coordination.k8s.io/v1",
                             "leases",
                             .namespace_name = lookout->namespace_name,
                             .field_selector = lookout->lease_selector};
    sf_objects pods, leases;
    sf_status status = sf_list(rc, &for_pods, &pods);
    if (status != SF_OK || (status = sf_list(rc, &for_leases, &leases)) != SF_OK)
        return sf_fail(err, status, "cannot tell whether %s is running: %s", lookout->provider,
                       sf_last_error(rc));
    const sf_object *sign = NULL;
    for (size_t i = 0; i < leases.count; i++)
        sign = is_live_lease(rc, leases.items[i]) ? leases.items[i] : sign;
    for (size_t i = 0; i < pods.count; i++)
        sign = is_live_pod(pods.items[i], lookout->provider) ? pods.items[i] : sign;
    if (!sign)
        return SF_OK;
    return sf_fail(err, SF_ECONFLICT,
                   "%s is running, as its %s %s/%s shows; shards leave its Workspaces alone until "
                   "it has stopped",
                   lookout->provider, sf_text(rc, sf_get(sign, "/kind")), sf_namespace(sign),
                   sf_name(sign));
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
