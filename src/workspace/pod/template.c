#include "workspace/pod/template.h"

#include "base/duration.h"
#include "base/json.h"
#include "base/quantity.h"
#include "base/text.h"

#include <fnmatch.h>

#define CONTAINER "/spec/containers/0"
#define TOKEN_PATH "/var/run/secrets/kubernetes.io/serviceaccount"
#define PROVIDERS_LABEL "shardfleet.io/providers"

#define DEFAULT_ACCOUNT "shardfleet-runner"
#define DEFAULT_RESOURCES                                                                          \
    SF_JSON("{\"requests\": {\"cpu\": \"100m\", \"memory\": \"512Mi\", \"ephemeral-storage\": "    \
            "\"1Gi\"},"                                                                            \
            " \"limits\": {\"memory\": \"2Gi\", \"ephemeral-storage\": \"10Gi\"}}")
#define DEFAULT_MAXIMA SF_JSON("{\"cpu\": 4, \"memory\": \"8Gi\", \"ephemeral-storage\": \"50Gi\"}")

enum {
    NOBODY = 65532, /* the image's user */
    LEAST_TOKEN_LIFE_S = 3600,
};

struct builder {
    struct sf_arena *arena;
    sf_value runner;
    const struct sf_pod_request *request;
    sf_doc *pod;
    struct sf_failure *failure;
};

const char *sf_pod_name(struct sf_arena *arena, const struct sf_workspace_spec *spec)
{
    return sf_arena_format(arena, "tfrun-%s", spec->state_name);
}

static sf_value or_else(sf_value value, sf_value fallback)
{
    return sf_is_set(value) ? value : fallback;
}

static void set_default(sf_doc *doc, const char *path, sf_value value)
{
    if (!sf_is_set(sf_at(sf_doc_value(doc), path)))
        sf_set_value(doc, path, value);
}

/* ---- What a Workspace may choose ---- */

static sf_status choose(const struct builder *builder, const char *key, const char *fallback,
                        const char *bound, const char *path)
{
    const char *usual = sf_json_string(builder->arena, sf_member(builder->runner, key));
    const char *wanted =
        sf_json_string(builder->arena, sf_member(builder->request->spec->runner, key));
    usual = sf_is_empty(usual) ? fallback : usual;
    wanted = sf_is_empty(wanted) ? usual : wanted;
    bool is_allowed = sf_same(wanted, usual);
    SF_EACH (entry, sf_member(builder->runner, bound)) {
        const char *pattern = sf_json_string(builder->arena, entry.value);
        is_allowed |= pattern && fnmatch(pattern, wanted, 0) == 0;
    }
    sf_set_string(builder->pod, path, wanted);
    return is_allowed ? SF_OK
                      : sf_refuse(builder->failure, "InvalidSpec",
                                  "runner.%s: %s is not allowed; leave it out, or have the "
                                  "operator add it to the controller's runner.%s",
                                  key, wanted, bound);
}

static const char *spelled(const struct builder *builder, sf_value amount)
{
    const char *text = sf_json_string(builder->arena, amount);
    return text ? text : sf_arena_format(builder->arena, "%.*s", (int)amount.size, amount.json);
}

static sf_status check_amount(const struct builder *builder, const char *side, const char *name,
                              sf_value amount)
{
    sf_value most = or_else(sf_member(sf_member(builder->runner, "maxResources"), name),
                            sf_member(DEFAULT_MAXIMA, name));
    /* To Kubernetes, a limit of zero is no limit. */
    if (sf_quantity_of(amount) < 0 || (sf_quantity_of(amount) == 0 && sf_same(side, "limits")))
        return sf_refuse(builder->failure, "InvalidSpec",
                         "runner.resources.%s.%s must be a positive quantity, such as 500m or 2Gi",
                         side, name);
    if (sf_is_set(most) && sf_quantity_of(amount) <= sf_quantity_of(most))
        return SF_OK;
    return sf_refuse(builder->failure, "InvalidSpec",
                     "runner.resources.%s.%s is %s, and the controller's runner.maxResources "
                     "allows %s",
                     side, name, spelled(builder, amount),
                     sf_is_set(most) ? spelled(builder, most) : "none");
}

/* A default gives way where it would put a request above its limit. */
static sf_status set_amount(const struct builder *builder, sf_doc *resources, bool is_limit,
                            const char *name, sf_value amount)
{
    const char *side = is_limit ? "limits" : "requests", *other = is_limit ? "requests" : "limits";
    if (check_amount(builder, side, name, amount) != SF_OK)
        return builder->failure->err.code;
    sf_value wanted = sf_member(builder->request->spec->runner, "resources");
    double own = sf_quantity_of(amount);
    double others = sf_quantity_of(sf_member(sf_member(sf_doc_value(resources), other), name));
    bool is_crossed = others >= 0 && (is_limit ? others > own : others < own);
    if (is_crossed && !sf_is_set(sf_member(sf_member(wanted, other), name)))
        sf_set_entry_value(resources, sf_arena_format(builder->arena, "/%s", other), name, amount);
    sf_set_entry_value(resources, sf_arena_format(builder->arena, "/%s", side), name, amount);
    return SF_OK;
}

static sf_status choose_resources(const struct builder *builder)
{
    sf_doc *resources = sf_json_doc(builder->arena);
    sf_set_value(resources, "",
                 or_else(sf_member(builder->runner, "resources"), DEFAULT_RESOURCES));
    sf_value wanted = sf_member(builder->request->spec->runner, "resources");
    for (int is_limit = 0; is_limit <= 1; is_limit++) {
        SF_EACH (entry, sf_member(wanted, is_limit ? "limits" : "requests")) {
            const char *name = sf_json_string(builder->arena, entry.key);
            if (set_amount(builder, resources, is_limit, name, entry.value) != SF_OK)
                return builder->failure->err.code;
        }
    }
    sf_set_value(builder->pod, CONTAINER "/resources", sf_doc_value(resources));
    return SF_OK;
}

/* ---- What is the same for all ---- */

static void add_metadata(const struct builder *builder)
{
    const struct sf_pod_request *request = builder->request;
    sf_doc *pod = builder->pod, *owner = sf_json_doc(builder->arena);
    sf_set_string(pod, "/apiVersion", "v1");
    sf_set_string(pod, "/kind", "Pod");
    sf_set_string(pod, "/metadata/name", sf_pod_name(builder->arena, request->spec));
    sf_set_entry(pod, "/metadata/labels", "shardfleet.io/workspace", request->spec->state_name);
    sf_set_entry(pod, "/metadata/labels", SF_RUN_LABEL, request->run_id);
    sf_set_entry(pod, "/metadata/annotations", "cluster-autoscaler.kubernetes.io/safe-to-evict",
                 "false");
    sf_set_string(owner, "/apiVersion", request->spec->api->api_version);
    sf_set_string(owner, "/kind", "Workspace");
    sf_set_string(owner, "/name", request->spec->name);
    sf_set_string(owner, "/uid", request->spec->uid);
    sf_set_bool(owner, "/controller", true);
    sf_set_value(pod, "/metadata/ownerReferences/-", sf_doc_value(owner));
}

/* A platform such as OpenShift chooses the ids itself, so an operator's context may have none. */
static void restrict_pod(sf_doc *pod)
{
    if (!sf_is_set(sf_at(sf_doc_value(pod), "/spec/securityContext"))) {
        sf_set_int(pod, "/spec/securityContext/runAsUser", NOBODY);
        sf_set_int(pod, "/spec/securityContext/runAsGroup", NOBODY);
        sf_set_int(pod, "/spec/securityContext/fsGroup", NOBODY);
    }
    sf_set_bool(pod, "/spec/securityContext/runAsNonRoot", true);
    set_default(pod, "/spec/securityContext/seccompProfile/type", SF_JSON("\"RuntimeDefault\""));
    set_default(pod, "/spec/securityContext/fsGroupChangePolicy", SF_JSON("\"OnRootMismatch\""));
    sf_set_bool(pod, CONTAINER "/securityContext/allowPrivilegeEscalation", false);
    sf_set_value(pod, CONTAINER "/securityContext/capabilities", SF_JSON("{\"drop\": [\"ALL\"]}"));
    set_default(pod, CONTAINER "/securityContext/readOnlyRootFilesystem", SF_JSON("true"));
    set_default(pod, "/spec/enableServiceLinks", SF_JSON("false"));
}

static void mount(struct sf_arena *arena, sf_doc *pod, const char *name, const char *path,
                  sf_doc *volume)
{
    sf_doc *entry = sf_json_doc(arena);
    sf_set_string(volume, "/name", name);
    sf_set_string(entry, "/name", name);
    sf_set_string(entry, "/mountPath", path);
    sf_set_value(pod, "/spec/volumes/-", sf_doc_value(volume));
    sf_set_value(pod, CONTAINER "/volumeMounts/-", sf_doc_value(entry));
}

/* A kubelet renews a token when a fifth of its life is left, and never once the pod is stopping. */
static void mount_token(const struct builder *builder, int64_t grace_s)
{
    sf_doc *volume = sf_json_doc(builder->arena);
    sf_set_value(volume, "/projected/sources",
                 SF_JSON("[{\"serviceAccountToken\": {\"path\": \"token\"}},"
                         " {\"configMap\": {\"name\": \"kube-root-ca.crt\"}},"
                         " {\"downwardAPI\": {\"items\": [{\"path\": \"namespace\","
                         "   \"fieldRef\": {\"fieldPath\": \"metadata.namespace\"}}]}}]"));
    sf_set_int(volume, "/projected/sources/0/serviceAccountToken/expirationSeconds",
               sf_min(sf_max(5 * grace_s, LEAST_TOKEN_LIFE_S), INT32_MAX));
    mount(builder->arena, builder->pod, "shardfleet-token", TOKEN_PATH, volume);
}

/* An apply outlasts an eviction, as the grace period is longer than any run. A container that is
 * restarted finds the run's journal on its disk, and only saves that. */
static void add_runner(const struct builder *builder)
{
    const struct sf_pod_request *request = builder->request;
    sf_doc *pod = builder->pod, *disk = sf_json_doc(builder->arena);
    int64_t grace_s = request->timeout_ms / 1000 + SF_POD_TIME_TO_SAVE_S;
    sf_set_int(pod, "/spec/terminationGracePeriodSeconds", grace_s);
    sf_set_string(pod, "/spec/restartPolicy", "OnFailure");
    sf_set_string(pod, CONTAINER "/name", SF_RUNNER_CONTAINER);
    sf_set_string(pod, CONTAINER "/terminationMessagePolicy", "FallbackToLogsOnError");
    sf_set_value(pod, CONTAINER "/args", SF_JSON("[\"execute\"]"));
    sf_set_string(pod, CONTAINER "/args/-", request->spec->state_namespace);
    sf_set_string(pod, CONTAINER "/args/-", request->spec->state_name);
    sf_set_string(pod, CONTAINER "/args/-", request->run_id);
    sf_set_value(disk, "/emptyDir", SF_JSON("{}"));
    mount(builder->arena, pod, "shardfleet-work", "/tmp", disk);
    mount_token(builder, grace_s);
}

sf_status sf_pod_build(struct sf_arena *arena, sf_value runner,
                       const struct sf_pod_request *request, sf_doc **pod,
                       struct sf_failure *failure)
{
    struct builder builder = {arena, runner, request, *pod = sf_json_doc(arena), failure};
    sf_set_value(*pod, "", or_else(sf_member(runner, "podTemplate"), SF_JSON("{}")));
    if (sf_count(sf_at(sf_doc_value(*pod), "/spec/containers")) == 0)
        sf_set_value(*pod, "/spec/containers", SF_JSON("[{}]"));
    add_metadata(&builder);
    add_runner(&builder);
    restrict_pod(*pod);
    if (choose(&builder, "image", "", "allowedImages", CONTAINER "/image") != SF_OK ||
        choose(&builder, "serviceAccountName", DEFAULT_ACCOUNT, "allowedServiceAccounts",
               "/spec/serviceAccountName") != SF_OK)
        return failure->err.code;
    return choose_resources(&builder);
}

/* ---- The providers' volume ---- */

sf_value sf_provider_claim_build(struct sf_arena *arena, sf_value runner)
{
    sf_value cache = sf_member(runner, "providerCache");
    if (!sf_to_bool(sf_member(cache, "enabled"), true))
        return (sf_value){0};
    sf_doc *claim = sf_json_doc(arena);
    sf_set_string(claim, "/apiVersion", "v1");
    sf_set_string(claim, "/kind", "PersistentVolumeClaim");
    sf_set_string(claim, "/metadata/name", SF_PROVIDER_CLAIM);
    sf_set_value(claim, "/spec/storageClassName", sf_member(cache, "storageClassName"));
    sf_set_value(claim, "/spec/accessModes/-",
                 or_else(sf_member(cache, "accessMode"), SF_JSON("\"ReadWriteOnce\"")));
    sf_set_value(claim, "/spec/resources/requests/storage",
                 or_else(sf_member(cache, "size"), SF_JSON("\"10Gi\"")));
    return sf_doc_value(claim);
}

static bool spans_nodes(sf_value claim)
{
    SF_EACH (mode, sf_at(claim, "/spec/accessModes")) {
        if (sf_string_is(mode.value, "ReadWriteMany"))
            return true;
    }
    return false;
}

bool sf_pod_mount_providers(struct sf_arena *arena, sf_doc *pod, sf_value claim)
{
    if (sf_is_set(sf_at(claim, "/metadata/deletionTimestamp")) ||
        (!sf_string_is(sf_at(claim, "/status/phase"), "Bound") &&
         sf_is_empty(sf_json_string(arena, sf_at(claim, "/spec/storageClassName")))))
        return false;
    sf_doc *volume = sf_json_doc(arena);
    sf_set_string(volume, "/persistentVolumeClaim/claimName", SF_PROVIDER_CLAIM);
    mount(arena, pod, "shardfleet-providers", SF_PROVIDER_CACHE_PATH, volume);
    if (spans_nodes(claim))
        return true;
    /* Or a pod on a second node would wait for the volume until the first has no run left. */
    sf_set_entry(pod, "/metadata/labels", PROVIDERS_LABEL, "mounted");
    sf_set_value(pod, "/spec/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution/-",
                 SF_JSON("{\"topologyKey\": \"kubernetes.io/hostname\", \"labelSelector\":"
                         " {\"matchLabels\": {\"" PROVIDERS_LABEL "\": \"mounted\"}}}"));
    return true;
}
