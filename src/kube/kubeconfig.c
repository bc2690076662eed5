/* Finds and parses the kubeconfig files, where kubectl would. */
#include "kube/kubeconfig.h"

#include "base/alloc.h"
#include "base/text.h"
#include "kube/kubeconfig_context.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The first mistake is kept, and later files are then skipped. */
struct loader {
    struct sf_kubeconfig config;
    struct sf_arena scratch;
    struct sf_error err;
    const char **files; /* those that were read */
    size_t file_count;
};

/* Absolute, since files are read again later, when the working directory may be another. */
static const char *directory_of(struct sf_arena *arena, const char *path)
{
    char working[PATH_MAX];
    if (path[0] != '/')
        path =
            sf_arena_format(arena, "%s/%s", getcwd(working, sizeof working) ? working : ".", path);
    return sf_arena_format(arena, "%.*s", (int)(strrchr(path, '/') - path), path);
}

static void add_documents(struct loader *loader, struct sf_yaml *yaml, const char *path)
{
    sf_yaml_keep(&loader->scratch, yaml);
    const char *directory = directory_of(&loader->scratch, path);
    for (size_t i = 0; i < sf_yaml_count(yaml) && !loader->err.code; i++) {
        struct sf_kubeconfig_document document = {sf_yaml_document(yaml, i), yaml, directory};
        if (!sf_is_object(document.value))
            sf_yaml_fail(yaml, document.value, &loader->err,
                         "a kubeconfig is a map with clusters, users and contexts");
        SF_PUSH(loader->config.documents, loader->config.count, document);
    }
}

static void add_file(struct loader *loader, const char *path)
{
    /* A pipe would keep us waiting. */
    struct stat file;
    if (loader->config.is_reread && (stat(path, &file) != 0 || !S_ISREG(file.st_mode)))
        sf_fail(&loader->err, SF_EINVAL, "%s cannot be read again", path);
    SF_PUSH(loader->files, loader->file_count, path);
    struct sf_yaml *yaml = NULL;
    if (!loader->err.code && sf_yaml_load(path, &yaml, &loader->err) == SF_OK)
        add_documents(loader, yaml, path);
}

static void add_listed_files(struct loader *loader, const char *list)
{
    bool found = false;
    char *rest = sf_arena_strdup(&loader->scratch, list);
    for (const char *path; (path = strsep(&rest, ":"));) {
        if (access(path, F_OK) == 0) {
            add_file(loader, path);
            found = true;
        }
    }
    if (!found)
        sf_fail(&loader->err, SF_ENOTFOUND,
                "no file in KUBECONFIG=%s exists; correct it or pass --kubeconfig", list);
}

static void add_files(struct loader *loader, const char *path)
{
    const char *list = getenv("KUBECONFIG");
    const char *home = getenv("HOME");
    if (!sf_is_empty(path)) {
        add_file(loader, loader->config.source = path);
    } else if (!sf_is_empty(list)) {
        add_listed_files(loader, loader->config.source = list);
    } else {
        loader->config.source =
            sf_arena_format(&loader->scratch, "%s/.kube/config", home ? home : "~");
        if (access(loader->config.source, F_OK) == 0)
            add_file(loader, loader->config.source);
        else
            sf_fail(&loader->err, SF_ENOTFOUND,
                    "no cluster is configured: this is no pod and %s does not exist; pass "
                    "--kubeconfig or set KUBECONFIG",
                    loader->config.source);
    }
}

static void list_credential_files(struct loader *loader, struct sf_cluster *cluster)
{
    SF_PUSH(loader->files, loader->file_count, SF_SERVICE_ACCOUNT_DIRECTORY);
    SF_PUSH(loader->files, loader->file_count, cluster->token_path);
    SF_PUSH(loader->files, loader->file_count, cluster->client_key.path);
    const char **files = sf_arena_alloc(&cluster->arena, loader->file_count + 1, sizeof *files);
    cluster->credential_files = files;
    for (size_t i = 0; i < loader->file_count; i++)
        if (loader->files[i])
            *files++ = sf_arena_strdup(&cluster->arena, loader->files[i]);
}

/* Takes over `made`, and hands it on unless there was a mistake. */
static sf_status finish(struct loader *loader, struct sf_cluster *made, struct sf_cluster **cluster,
                        struct sf_error *err)
{
    list_credential_files(loader, made);
    free((void *)loader->files);
    free(loader->config.documents);
    sf_arena_clear(&loader->scratch);
    *cluster = loader->err.code ? NULL : made;
    if (!loader->err.code)
        return SF_OK;
    sf_cluster_free(made);
    return sf_fail(err, loader->err.code, "%s", loader->err.message);
}

static struct sf_cluster *read_context(struct loader *loader, const char *name)
{
    struct sf_cluster *cluster = SF_NEW(struct sf_cluster);
    if (!loader->err.code)
        sf_kubeconfig_read_context(&loader->config, name, cluster, &loader->err);
    return cluster;
}

static sf_status load_files(struct loader *loader, const char *path, const char *context,
                            struct sf_cluster **cluster, struct sf_error *err)
{
    add_files(loader, path);
    struct sf_cluster *made = read_context(loader, context);
    made->kubeconfig_path = sf_arena_strdup(&made->arena, path);
    return finish(loader, made, cluster, err);
}

sf_status sf_cluster_load(const char *path, const char *context, struct sf_cluster **cluster,
                          struct sf_error *err)
{
    struct loader loader = {0};
    if (sf_is_empty(path) && sf_is_empty(context) && sf_is_empty(getenv("KUBECONFIG")) &&
        !sf_is_empty(getenv("KUBERNETES_SERVICE_HOST"))) {
        struct sf_cluster *own = SF_NEW(struct sf_cluster);
        const char *moved = getenv(SF_SERVICE_ACCOUNT_VARIABLE);
        sf_cluster_read_pod(own, sf_is_empty(moved) ? SF_SERVICE_ACCOUNT_DIRECTORY : moved,
                            &loader.err);
        return finish(&loader, own, cluster, err);
    }
    return load_files(&loader, path, context, cluster, err);
}

struct sf_cluster *sf_cluster_reload(const struct sf_cluster *cluster)
{
    struct loader loader = {.config.is_reread = true};
    struct sf_cluster *now = NULL;
    if (cluster->context_name)
        load_files(&loader, cluster->kubeconfig_path, cluster->context_name, &now, NULL);
    if (now && sf_same(now->server, cluster->server) && !now->ca.text == !cluster->ca.text)
        return now;
    sf_cluster_free(now);
    return NULL;
}

sf_status sf_cluster_parse(const char *path, const char *text, size_t size,
                           struct sf_cluster **cluster, struct sf_error *err)
{
    struct loader loader = {.config.source = path};
    struct sf_yaml *yaml = NULL;
    if (sf_yaml_parse(path, text, size, &yaml, &loader.err) == SF_OK)
        add_documents(&loader, yaml, path);
    struct sf_cluster *made = read_context(&loader, NULL);
    made->context_name = NULL;
    return finish(&loader, made, cluster, err);
}
