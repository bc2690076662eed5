#include "shard/wrap/proxy/access.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CERTIFICATE_LIFETIME_S = 20 * 365 * 24 * 3600, /* its key never leaves this process */
    POD_TOKENS_KEPT = 4, /* a client goes on using one for a while after it is rotated */
};

struct sf_access {
    struct sf_arena arena;
    const struct sf_cluster *cluster;
    int port;
    struct sf_keypair certificate;
    const char **environment;
    size_t variable_count;

    const char *own_directory; /* one that we made, or NULL */
    const char *kubeconfig_path;
    char token[33];
    const char *pod_token_path; /* NULL unless we serve the in-cluster configuration */
    char *pod_tokens[POD_TOKENS_KEPT];
};

/* ---- Files. ---- */

static const char *in_usual_directory(struct sf_access *access, const char *name)
{
    return sf_arena_format(&access->arena, SF_SERVICE_ACCOUNT_DIRECTORY "/%s", name);
}

static sf_status link_to_real(struct sf_access *access, const char *real, const char *name,
                              struct sf_error *err)
{
    const char *path = in_usual_directory(access, name);
    unlink(path); /* from before the container was restarted */
    if (symlink(sf_arena_format(&access->arena, "%s/%s", real, name), path) != 0)
        return sf_fail(err, SF_ESYSTEM, "link %s: %s", path, strerror(errno));
    return SF_OK;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static sf_status fill_usual_directory(struct sf_access *access, const char *real,
                                      struct sf_error *err)
{
    const char *ca = access->certificate.trust;
    if (*real != '/' || is_same_file(real, SF_SERVICE_ACCOUNT_DIRECTORY))
        return sf_fail(err, SF_EINVAL, "$%s must be an absolute path other than %s",
                       SF_SERVICE_ACCOUNT_VARIABLE, SF_SERVICE_ACCOUNT_DIRECTORY);
    if (sf_file_write(in_usual_directory(access, "ca.crt"), ca, strlen(ca), err) != SF_OK ||
        link_to_real(access, real, "token", err) != SF_OK ||
        link_to_real(access, real, "namespace", err) != SF_OK)
        return sf_wrap(err, "$%s is set, so an emptyDir must be mounted at %s",
                       SF_SERVICE_ACCOUNT_VARIABLE, SF_SERVICE_ACCOUNT_DIRECTORY);
    access->pod_token_path = in_usual_directory(access, "token");
    access->kubeconfig_path = in_usual_directory(access, "kubeconfig");
    return SF_OK;
}

static sf_status make_own_directory(struct sf_access *access, struct sf_error *err)
{
    const char *parent = sf_is_empty(getenv("TMPDIR")) ? "/tmp" : getenv("TMPDIR");
    access->own_directory =
        mkdtemp(sf_arena_format(&access->arena, "%s/shardfleet-wrap-XXXXXX", parent));
    if (!access->own_directory)
        return sf_fail(err, SF_ESYSTEM,
                       "make a directory in %s for the command's kubeconfig: %s; set TMPDIR to one "
                       "that is writable",
                       parent, strerror(errno));
    access->kubeconfig_path =
        sf_arena_format(&access->arena, "%s/kubeconfig", access->own_directory);
    return SF_OK;
}

sf_status sf_access_renew(struct sf_access *access, struct sf_error *err)
{
    snprintf(access->token, sizeof access->token, "%016" PRIx64 "%016" PRIx64, sf_random(),
             sf_random());
    const char *namespace_name = sf_cluster_namespace(access->cluster);
    struct sf_buf text = {0};
    sf_buf_printf(&text,
                  "apiVersion: v1\nkind: Config\ncurrent-context: shardfleet\n"
                  "users:\n- name: shardfleet\n  user:\n    token: \"%s\"\n"
                  "clusters:\n- name: shardfleet\n  cluster:\n"
                  "    server: https://" SF_PROXY_HOST ":%d\n    certificate-authority-data: ",
                  access->token, access->port);
    sf_buf_add_base64(&text, access->certificate.trust, strlen(access->certificate.trust));
    sf_buf_add_text(&text, "\ncontexts:\n- name: shardfleet\n  context:\n"
                           "    cluster: shardfleet\n    user: shardfleet\n    namespace: ");
    sf_buf_add_json_string(&text, namespace_name, strlen(namespace_name));
    sf_buf_add_char(&text, '\n');
    sf_status status = sf_file_write(access->kubeconfig_path, text.data, text.size, err);
    sf_buf_free(&text);
    return status;
}

/* ---- The environment. ---- */

static bool is_variable(const char *entry, const char *name)
{
    return sf_has_prefix(entry, name) && entry[strlen(name)] == '=';
}

/* A NULL `value` removes it. */
static void set_variable(struct sf_access *access, const char *name, const char *value)
{
    size_t kept = 0;
    for (size_t i = 0; i < access->variable_count; i++) {
        if (!is_variable(access->environment[i], name))
            access->environment[kept++] = access->environment[i];
    }
    if (value)
        access->environment[kept++] = sf_arena_format(&access->arena, "%s=%s", name, value);
    access->environment[kept] = NULL;
    access->variable_count = kept;
}

/* Go never sends loopback to an HTTP proxy, but other languages do. */
static void exempt_from_http_proxy(struct sf_access *access, const char *name, const char *twin)
{
    const char *list = sf_is_empty(getenv(name)) ? getenv(twin) : getenv(name);
    if (sf_is_empty(list))
        set_variable(access, name, SF_PROXY_HOST);
    else if (!sf_same(list, "*"))
        set_variable(access, name, sf_arena_format(&access->arena, "%s," SF_PROXY_HOST, list));
}

static void make_environment(struct sf_access *access)
{
    enum {
        ROOM_FOR_OURS = 8
    };
    while (environ[access->variable_count])
        access->variable_count++;
    access->environment =
        sf_arena_alloc(&access->arena, access->variable_count + ROOM_FOR_OURS, sizeof(char *));
    for (size_t i = 0; i < access->variable_count; i++)
        access->environment[i] = sf_arena_strdup(&access->arena, environ[i]);

    set_variable(access, "KUBECONFIG", access->kubeconfig_path);
    set_variable(access, "KUBERNETES_MASTER", NULL);
    set_variable(access, SF_SERVICE_ACCOUNT_VARIABLE, NULL);
    /* Outside a pod these would only make the command look for a service account. */
    if (access->pod_token_path || getenv("KUBERNETES_SERVICE_HOST")) {
        const char *port = sf_arena_format(&access->arena, "%d", access->port);
        set_variable(access, "KUBERNETES_SERVICE_HOST", SF_PROXY_HOST);
        set_variable(access, "KUBERNETES_SERVICE_PORT", port);
        set_variable(access, "KUBERNETES_SERVICE_PORT_HTTPS", port);
    }
    if (getenv("HTTPS_PROXY") || getenv("https_proxy") || getenv("ALL_PROXY") ||
        getenv("all_proxy")) {
        exempt_from_http_proxy(access, "NO_PROXY", "no_proxy");
        exempt_from_http_proxy(access, "no_proxy", "NO_PROXY");
    }
}

/* ---- Tokens. ---- */

static bool is_token(const char *shown, const char *token)
{
    return !sf_is_empty(token) && strlen(shown) == strlen(token) &&
           CRYPTO_memcmp(shown, token, strlen(token)) == 0;
}

static void read_pod_token(struct sf_access *access)
{
    char *token = NULL;
    if (!access->pod_token_path ||
        sf_credential_file_read(access->pod_token_path, &token, NULL) != SF_OK ||
        sf_same(token, access->pod_tokens[0])) {
        free(token);
        return;
    }
    free(access->pod_tokens[POD_TOKENS_KEPT - 1]);
    memmove(access->pod_tokens + 1, access->pod_tokens, (POD_TOKENS_KEPT - 1) * sizeof(char *));
    access->pod_tokens[0] = token;
}

bool sf_access_admits(struct sf_access *access, const char *authorization)
{
    static const char scheme[] = "Bearer ";
    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return false;
    const char *shown = authorization + strlen(scheme);
    if (is_token(shown, access->token))
        return true;
    for (size_t i = 0; i < POD_TOKENS_KEPT; i++) {
        if (is_token(shown, access->pod_tokens[i]))
            return true;
    }
    read_pod_token(access);
    return is_token(shown, access->pod_tokens[0]);
}

/* ---- Its life. ---- */

sf_status sf_access_new(const struct sf_cluster *cluster, int port, struct sf_access **access,
                        struct sf_error *err)
{
    struct sf_access *made = SF_NEW(struct sf_access);
    made->cluster = cluster;
    made->port = port;
    struct sf_keypair authority =
        sf_x509_new_authority(sf_wall_us() / 1000000, CERTIFICATE_LIFETIME_S);
    made->certificate = sf_x509_issue(&authority, SF_PROXY_HOST);
    sf_keypair_free(&authority);

    const char *real = getenv(SF_SERVICE_ACCOUNT_VARIABLE);
    sf_status status =
        real && *real ? fill_usual_directory(made, real, err) : make_own_directory(made, err);
    if (status != SF_OK) {
        sf_access_free(made);
        return status;
    }
    read_pod_token(made);
    make_environment(made);
    *access = made;
    return SF_OK;
}

void sf_access_free(struct sf_access *access)
{
    if (!access)
        return;
    if (access->kubeconfig_path)
        unlink(access->kubeconfig_path);
    if (access->own_directory)
        rmdir(access->own_directory);
    for (size_t i = 0; i < POD_TOKENS_KEPT; i++)
        free(access->pod_tokens[i]);
    sf_keypair_free(&access->certificate);
    sf_arena_clear(&access->arena);
    free(access);
}

const struct sf_keypair *sf_access_certificate(const struct sf_access *access)
{
    return &access->certificate;
}

const char *const *sf_access_environment(const struct sf_access *access)
{
    return access->environment;
}
