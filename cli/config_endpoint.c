/* How a manifest says to authenticate to a hook: on the webhook itself, or for its host in
 * endpointConfigs. */
#include "base/text.h"
#include "cli/config_formats.h"

#include <curl/curl.h>
#include <string.h>
#include <strings.h>

static const char *text_or(struct sf_field field, const char *fallback)
{
    const char *text = sf_field_text(field);
    return *text ? text : fallback;
}

static struct sf_hook_source read_reference(struct sf_field reference, const char *resource,
                                            const char *key)
{
    return (struct sf_hook_source){
        .resource = resource,
        .namespace_name = sf_field_text(sf_field_need(reference, "namespace")),
        .name = sf_field_text(sf_field_need(reference, "name")),
        .key = key,
    };
}

static struct sf_hook_source read_ca_bundle(struct sf_field bundle)
{
    SF_FIELD_KEYS(bundle, "inline", "secretRef", "configMapRef");
    struct sf_field text = sf_field_at(bundle, "inline");
    struct sf_field secret = sf_field_at(bundle, "secretRef");
    struct sf_field config_map = sf_field_at(bundle, "configMapRef");
    if (sf_is_set(text.value) + sf_is_set(secret.value) + sf_is_set(config_map.value) != 1)
        sf_field_fail(bundle, "needs exactly one of inline, secretRef and configMapRef");
    if (sf_is_set(text.value)) {
        if (!strstr(sf_field_text(text), "-----BEGIN CERTIFICATE-----"))
            sf_field_fail(text, "holds no PEM certificate");
        return (struct sf_hook_source){.text = sf_field_text(text)};
    }
    struct sf_field reference = sf_is_set(secret.value) ? secret : config_map;
    SF_FIELD_KEYS(reference, "name", "namespace", "key");
    return read_reference(reference, sf_is_set(secret.value) ? "secrets" : "configmaps",
                          text_or(sf_field_at(reference, "key"), "ca.crt"));
}

static void read_authorization(struct sf_field field, struct sf_hook_access *access)
{
    SF_FIELD_KEYS(field, "type", "secretRef");
    struct sf_field reference = sf_field_need(field, "secretRef");
    SF_FIELD_KEYS(reference, "name", "namespace", "key");
    access->sources[SF_HOOK_TOKEN] =
        read_reference(reference, "secrets", sf_field_text(sf_field_need(reference, "key")));
    access->scheme = text_or(sf_field_at(field, "type"), "Bearer");
    if (strcasecmp(access->scheme, "Basic") == 0 || strpbrk(access->scheme, " \t\r\n"))
        sf_field_fail(sf_field_at(field, "type"),
                      "must be one word, such as Bearer; for Basic, use basicAuth");
}

/* Two values of one Secret. `keys` holds the name of a field and its default, twice. */
static void read_pair(struct sf_field field, const char *const keys[4],
                      struct sf_hook_source pair[2])
{
    SF_FIELD_KEYS(field, "secretRef", keys[0], keys[2]);
    struct sf_field reference = sf_field_need(field, "secretRef");
    SF_FIELD_KEYS(reference, "name", "namespace");
    for (size_t i = 0; i < 2; i++)
        pair[i] = read_reference(reference, "secrets",
                                 text_or(sf_field_at(field, keys[2 * i]), keys[2 * i + 1]));
}

/* Returns false if the mapping says nothing of access. */
static bool read_access(struct sf_field mapping, struct sf_hook_access *access)
{
    struct sf_field bundle = sf_field_at(mapping, "caBundle");
    struct sf_field token = sf_field_at(mapping, "authorization");
    struct sf_field basic = sf_field_at(mapping, "basicAuth");
    struct sf_field tls = sf_field_at(mapping, "clientTLS");
    *access = (struct sf_hook_access){0};
    if (sf_is_set(token.value) && sf_is_set(basic.value))
        sf_field_fail(basic, "cannot go with authorization; keep one");
    if (sf_is_set(bundle.value))
        access->sources[SF_HOOK_CA] = read_ca_bundle(bundle);
    if (sf_is_set(token.value))
        read_authorization(token, access);
    if (sf_is_set(basic.value))
        read_pair(basic,
                  (const char *const[]){"usernameKey", "username", "passwordKey", "password"},
                  &access->sources[SF_HOOK_USERNAME]);
    if (sf_is_set(tls.value))
        read_pair(tls, (const char *const[]){"certKey", "tls.crt", "privateKeyKey", "tls.key"},
                  &access->sources[SF_HOOK_CERTIFICATE]);
    return sf_is_set(bundle.value) || sf_is_set(token.value) || sf_is_set(basic.value) ||
           sf_is_set(tls.value);
}

/* `host` may leave out the port that is the default for the URL's scheme. */
static bool is_host_of(const char *host, const char *url, struct sf_arena *arena)
{
    CURLU *parsed = curl_url();
    char *name = NULL;
    char *port = NULL;
    bool same = curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
                curl_url_get(parsed, CURLUPART_HOST, &name, 0) == CURLUE_OK &&
                curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) == CURLUE_OK;
    bool is_default = sf_same(port, sf_has_prefix(url, "https:") ? "443" : "80");
    same = same && (strcasecmp(host, sf_arena_format(arena, "%s:%s", name, port)) == 0 ||
                    (is_default && strcasecmp(host, name) == 0));
    curl_free(name);
    curl_free(port);
    curl_url_cleanup(parsed);
    return same;
}

void sf_config_check_endpoints(struct sf_field list)
{
    struct sf_fields entries = sf_field_list(list);
    struct sf_hook_access access;
    for (size_t i = 0; i < entries.count; i++) {
        SF_FIELD_KEYS(entries.items[i], "host", SF_ACCESS_KEYS);
        sf_field_text(sf_field_need(entries.items[i], "host"));
        read_access(entries.items[i], &access);
    }
}

struct sf_hook_access sf_config_read_access(struct sf_field webhook, const char *url,
                                            struct sf_field endpoints)
{
    struct sf_hook_access access;
    struct sf_fields entries = sf_field_list(endpoints);
    bool found = read_access(webhook, &access);
    for (size_t i = 0; !found && i < entries.count; i++) {
        const char *host = sf_field_text(sf_field_at(entries.items[i], "host"));
        found =
            is_host_of(host, url, webhook.reader->arena) && read_access(entries.items[i], &access);
    }
    return access;
}
