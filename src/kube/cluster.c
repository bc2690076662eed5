#include "kube/cluster.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <curl/curl.h>
#include <string.h>

void sf_cluster_free(struct sf_cluster *cluster)
{
    if (!cluster)
        return;
    sf_arena_clear(&cluster->arena);
    free((void *)cluster->headers);
    free(cluster);
}

const char *sf_cluster_namespace(const struct sf_cluster *cluster)
{
    return sf_is_empty(cluster->namespace_name) ? "default" : cluster->namespace_name;
}

bool sf_is_header_value(const char *text)
{
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '\x7f')
            return false;
    }
    return true;
}

char *sf_trim_credential(const char *text)
{
    static const char bom[] = "\xef\xbb\xbf";
    text += sf_has_prefix(text, bom) ? strlen(bom) : 0;
    text += strspn(text, " \t\r\n");
    size_t size = strlen(text);
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    return size ? sf_strndup(text, size) : NULL;
}

sf_status sf_credential_file_read(const char *path, char **text, struct sf_error *err)
{
    struct sf_buf file = {0};
    sf_status status = sf_file_read(path, SF_MAX_CREDENTIAL_SIZE, &file, err);
    *text = NULL;
    if (status == SF_OK && strlen(sf_buf_text(&file)) != file.size)
        status = sf_fail(err, SF_EINVAL, "%s is not text; save it as UTF-8", path);
    if (status == SF_OK)
        *text = sf_trim_credential(sf_buf_text(&file));
    if (status == SF_OK && !*text)
        status = sf_fail(err, SF_EINVAL, "%s is empty; write the credential to it", path);
    sf_buf_free(&file);
    return status;
}

static char *url_part(struct sf_arena *arena, CURLU *url, CURLUPart part, unsigned flags)
{
    char *text = NULL;
    curl_url_get(url, part, &text, flags);
    return sf_arena_keep(arena, text, curl_free);
}

static void release_url(void *url)
{
    curl_url_cleanup(url);
}

/* libcurl verifies the URL's host, so a TLS name takes its place there, and the real host is
 * dialled and named in the Host header. */
static sf_status use_tls_name(struct sf_cluster *cluster, CURLU *url, const char *tls_name,
                              struct sf_error *err)
{
    struct sf_arena *arena = &cluster->arena;
    cluster->connect_to = sf_arena_format(arena, "%s:%s", url_part(arena, url, CURLUPART_HOST, 0),
                                          url_part(arena, url, CURLUPART_PORT, CURLU_DEFAULT_PORT));
    SF_PUSH(cluster->headers, cluster->header_count,
            sf_arena_format(arena, "Host: %s", cluster->host));
    const char *host = strchr(tls_name, ':') ? sf_arena_format(arena, "[%s]", tls_name) : tls_name;
    if (curl_url_set(url, CURLUPART_HOST, host, 0) != CURLUE_OK)
        return sf_fail(err, SF_EINVAL, "tls-server-name \"%s\" is not a host name", tls_name);
    return SF_OK;
}

sf_status sf_cluster_set_server(struct sf_cluster *cluster, const char *server,
                                const char *tls_name, struct sf_error *err)
{
    struct sf_arena *arena = &cluster->arena;
    CURLU *url = sf_arena_keep(arena, curl_url(), release_url);
    CURLUcode code = curl_url_set(url, CURLUPART_URL, server, CURLU_DEFAULT_SCHEME);
    const char *scheme = url_part(arena, url, CURLUPART_SCHEME, 0);
    /* The text is not quoted, since it may hold a password. */
    if (code != CURLUE_OK || !(sf_same(scheme, "https") || sf_same(scheme, "http")) ||
        strpbrk(server, "?#") || url_part(arena, url, CURLUPART_USER, 0))
        return sf_fail(err, SF_EINVAL,
                       "the server is not a plain URL; write it as https://HOST[:PORT][/PREFIX]");

    const char *port = url_part(arena, url, CURLUPART_PORT, 0);
    cluster->doubted_ms = sf_arena_alloc(arena, 1, sizeof *cluster->doubted_ms);
    cluster->server = sf_arena_strdup(arena, server);
    cluster->host = sf_arena_format(arena, "%s%s%s", url_part(arena, url, CURLUPART_HOST, 0),
                                    port ? ":" : "", port ? port : "");
    if (tls_name && use_tls_name(cluster, url, tls_name, err) != SF_OK)
        return SF_EINVAL;
    char *base_url = url_part(arena, url, CURLUPART_URL, 0);
    for (size_t size = strlen(base_url); base_url[size - 1] == '/'; size--)
        base_url[size - 1] = '\0';
    cluster->base_url = base_url;
    return SF_OK;
}

static sf_status read_pod_file(struct sf_cluster *cluster, const char *path, const char **text,
                               struct sf_error *err)
{
    char *contents = NULL;
    sf_status status = sf_credential_file_read(path, &contents, err);
    *text = sf_arena_keep(&cluster->arena, contents, free);
    return status;
}

sf_status sf_cluster_read_pod(struct sf_cluster *cluster, const char *directory,
                              struct sf_error *err)
{
    struct sf_arena *arena = &cluster->arena;
    const char *host = getenv("KUBERNETES_SERVICE_HOST");
    const char *port = getenv("KUBERNETES_SERVICE_PORT");
    if (!host || !*host || sf_is_empty(port))
        return sf_fail(err, SF_EINVAL,
                       "set both KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT, or pass "
                       "--kubeconfig");
    bool bare_ipv6 = strchr(host, ':') && host[0] != '[';
    const char *server = bare_ipv6 ? sf_arena_format(arena, "https://[%s]:%s", host, port)
                                   : sf_arena_format(arena, "https://%s:%s", host, port);
    if (sf_cluster_set_server(cluster, server, NULL, err) != SF_OK)
        return sf_fail(err, SF_EINVAL,
                       "KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT make no address: %s",
                       server);

    const char *token = NULL;
    cluster->ca.path = sf_arena_format(arena, "%s/ca.crt", directory);
    cluster->token_path = sf_arena_format(arena, "%s/token", directory);
    if (read_pod_file(cluster, cluster->token_path, &token, err) != SF_OK ||
        read_pod_file(cluster, cluster->ca.path, &cluster->ca.text, err) != SF_OK)
        return sf_fail(err, SF_EINVAL,
                       "the pod has no service account (%s); set automountServiceAccountToken, or "
                       "pass --kubeconfig",
                       err ? err->message : "");
    read_pod_file(cluster, sf_arena_format(arena, "%s/namespace", directory),
                  &cluster->namespace_name, NULL);
    return SF_OK;
}

sf_status sf_cluster_impersonate(struct sf_cluster *cluster, const char *user,
                                 const char *const *groups, size_t group_count,
                                 struct sf_error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < cluster->header_count; i++) {
        if (!sf_has_prefix(cluster->headers[i], "Impersonate-"))
            cluster->headers[kept++] = cluster->headers[i];
    }
    cluster->header_count = kept;
    for (size_t i = 0; i <= group_count; i++) {
        const char *name = i ? groups[i - 1] : user;
        if (sf_is_empty(name) || !sf_is_header_value(name))
            return sf_fail(err, SF_EINVAL, "--as must name a user and each --as-group a group");
        SF_PUSH(cluster->headers, cluster->header_count,
                sf_arena_format(&cluster->arena, "Impersonate-%s: %s", i ? "Group" : "User", name));
    }
    return SF_OK;
}
