#include "controller/defaults.h"

#include "base/alloc.h"
#include "base/text.h"

#include <string.h>

/* Beside those with no dot in their names. Other groups under k8s.io are served from CRDs. */
static const char *const built_in_groups[] = {
    "admissionregistration.k8s.io/",
    "apiextensions.k8s.io/",
    "apiregistration.k8s.io/",
    "certificates.k8s.io/",
    "coordination.k8s.io/",
    "discovery.k8s.io/",
    "events.k8s.io/",
    "flowcontrol.apiserver.k8s.io/",
    "networking.k8s.io/",
    "node.k8s.io/",
    "rbac.authorization.k8s.io/",
    "resource.k8s.io/",
    "scheduling.k8s.io/",
    "storage.k8s.io/",
};

enum sf_storage sf_storage_of(sf_value document)
{
    char api_version[320];
    sf_json_copy_string(sf_member(document, "apiVersion"), api_version, sizeof api_version);
    bool is_built_in = !strchr(api_version, '.');
    for (size_t i = 0; !is_built_in && i < SF_COUNT_OF(built_in_groups); i++)
        is_built_in = sf_has_prefix(api_version, built_in_groups[i]);
    if (!is_built_in)
        return SF_STORED_AS_SENT;
    return sf_string_is(sf_member(document, "kind"), "Pod") ? SF_STORED_AS_POD : SF_STORED_TYPED;
}

bool sf_is_usual_default(const char *key, sf_value value)
{
    sf_value usual = SF_JSON(
        "{\"protocol\":\"TCP\",\"volumeMode\":\"Filesystem\",\"scope\":\"*\",\"apiVersion\":\"v1\","
        "\"kind\":\"PersistentVolumeClaim\",\"status\":{\"phase\":\"Pending\"},"
        "\"apiGroup\":\"rbac.authorization.k8s.io\"}");
    return sf_equal(value, sf_member(usual, key));
}

static bool changes(const struct sf_versions *object, const char *source)
{
    sf_value wanted = sf_member(object->wanted, source);
    return sf_is_set(wanted) ? !sf_equal(wanted, sf_member(object->live, source))
                             : sf_is_set(sf_member(object->applied, source));
}

static bool comes_or_goes(const struct sf_versions *object, const char *source)
{
    return !sf_count(sf_member(object->wanted, source)) !=
           !sf_count(sf_member(object->live, source));
}

/* Always for the tag "latest", which is implied if there is neither a tag nor a digest. */
static const char *pull_policy_for(sf_value image)
{
    char *text = sf_to_string(image, NULL);
    if (!text)
        return "";
    char *digest = strchr(text, '@');
    if (digest)
        *digest = '\0';
    const char *name = strrchr(text, '/');
    const char *tag = strchr(name ? name : text, ':');
    bool is_latest = tag ? sf_same(tag, ":latest") : !digest;
    free(text);
    return is_latest ? "Always" : "IfNotPresent";
}

/* A policy that is not the image's default is one that somebody chose. */
static bool pull_policy_follows(const struct sf_versions *object, const char *source)
{
    sf_value policy =
        sf_member(object->live, sf_same(source, "image") ? "imagePullPolicy" : "pullPolicy");
    return changes(object, source) &&
           sf_string_is(policy, pull_policy_for(sf_member(object->live, source)));
}

static bool stops_rolling(const struct sf_versions *object, const char *source)
{
    sf_value type = sf_member(object->wanted, source);
    return sf_is_set(type) && !sf_string_is(type, "RollingUpdate") && changes(object, source);
}

static const struct derivation {
    const char *field;
    const char *source;
    bool (*is_stale)(const struct sf_versions *object, const char *source);
} derivations[] = {
    {"imagePullPolicy", "image", pull_policy_follows},
    {"pullPolicy", "reference", pull_policy_follows}, /* of an image volume */
    {"rollingUpdate", "type", stops_rolling},
    {"policyTypes", "egress", comes_or_goes},
    /* The server fills in each of these pairs from the other, so a stale one would undo a change.
     */
    {"serviceAccountName", "serviceAccount", changes},
    {"serviceAccount", "serviceAccountName", changes},
    {"clusterIP", "clusterIPs", changes},
    {"clusterIPs", "clusterIP", changes},
};

bool sf_is_stale_default(enum sf_storage storage, const struct sf_versions *object, sf_value key)
{
    for (size_t i = 0; storage != SF_STORED_AS_SENT && i < SF_COUNT_OF(derivations); i++) {
        const struct derivation *rule = &derivations[i];
        if (storage == SF_STORED_AS_POD && rule->is_stale == pull_policy_follows)
            continue;
        if (sf_string_is(key, rule->field))
            return rule->is_stale(object, rule->source);
    }
    return false;
}
