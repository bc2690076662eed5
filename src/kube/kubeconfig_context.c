#include "kube/kubeconfig_context.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"

#include <string.h>

/* A value, and the file that it is in. */
struct node {
    sf_value value;
    const struct sf_yaml *yaml;
    const char *directory;
};

/* The first mistake is kept and later ones are ignored, so most steps need no check. */
struct reader {
    struct sf_cluster *cluster;
    struct sf_arena *arena; /* the cluster's */
    struct sf_arena scratch;
    const struct sf_kubeconfig *config;
    struct sf_error err;
};

#define REFUSE(reader, node, ...)                                                                  \
    ((reader)->err.code                                                                            \
         ? (void)0                                                                                 \
         : (void)sf_yaml_fail((node).yaml, (node).value, &(reader)->err, __VA_ARGS__))

/* ---- Fields. An error never quotes a value, which may be a secret. ---- */

static struct node beside(struct node node, sf_value value)
{
    node.value = value;
    return node;
}

static struct node child(struct node parent, const char *key)
{
    return beside(parent, sf_member(parent.value, key));
}

static struct node child_of_type(struct reader *reader, struct node parent, const char *key,
                                 sf_type type)
{
    struct node node = child(parent, key);
    if (sf_type_of(node.value) == type)
        return node;
    if (sf_is_set(node.value))
        REFUSE(reader, node, "%s must be a %s", key, type == SF_ARRAY ? "list" : "map");
    return beside(node, (sf_value){0});
}

/* Unquoted, YAML has made 0123 into 83 and "no" into false, so what was meant is lost. */
static const char *scalar(struct reader *reader, struct node node, const char *what)
{
    if (sf_is_set(node.value) && !sf_is_string(node.value))
        REFUSE(reader, node, "%s must be a string; put it in quotes", what);
    return sf_json_string(reader->arena, node.value);
}

/* NULL if it is missing or empty. */
static const char *text_field(struct reader *reader, struct node parent, const char *key)
{
    const char *text = scalar(reader, child(parent, key), key);
    return sf_is_empty(text) ? NULL : text;
}

static bool bool_field(struct reader *reader, struct node parent, const char *key)
{
    sf_value value = child(parent, key).value;
    if (!sf_is_set(value) || sf_type_of(value) == SF_BOOL)
        return sf_to_bool(value, false);
    const char *text = sf_json_string(&reader->scratch, value);
    if (!text || (strcasecmp(text, "true") != 0 && strcasecmp(text, "false") != 0))
        REFUSE(reader, child(parent, key), "%s must be true or false", key);
    return text && strcasecmp(text, "true") == 0;
}

static const char *path_field(struct reader *reader, struct node parent, const char *key)
{
    const char *path = text_field(reader, parent, key);
    if (!path || path[0] == '/')
        return path;
    return sf_arena_format(reader->arena, "%s/%s", parent.directory, path);
}

static const char *file_field(struct reader *reader, struct node parent, const char *key)
{
    const char *path = path_field(reader, parent, key);
    char *text = NULL;
    struct sf_error err;
    if (path && sf_credential_file_read(path, &text, &err) != SF_OK)
        REFUSE(reader, child(parent, key), "%s: %s", key, err.message);
    return sf_arena_keep(reader->arena, text, free);
}

/* From "<key>-data", else from the file that `key` names. */
static struct sf_pem_source pem_field(struct reader *reader, struct node parent, const char *key)
{
    const char *data_key = sf_arena_format(&reader->scratch, "%s-data", key);
    const char *encoded = text_field(reader, parent, data_key);
    struct sf_pem_source source = {0};
    if (encoded) {
        struct sf_buf pem = {0};
        if (!sf_buf_add_unbase64(&pem, encoded, strlen(encoded)))
            sf_buf_truncate(&pem, 0);
        source.text = sf_arena_keep(reader->arena, sf_buf_take(&pem), free);
        if (!strstr(source.text, "-----BEGIN "))
            REFUSE(reader, child(parent, data_key), "%s must be the base64 of PEM", data_key);
    } else {
        source.text = file_field(reader, parent, key);
        source.path = path_field(reader, parent, key);
        if (source.text && !strstr(source.text, "-----BEGIN "))
            REFUSE(reader, child(parent, key), "%s: %s must hold PEM", key, source.path);
    }
    return source;
}

/* kubectl ignores these, and a later release may give them a meaning, so they only get a line. */
static void warn_of_unknown_keys(struct reader *reader, struct node node, const char *const *known)
{
    SF_EACH (member, node.value) {
        size_t i = 0;
        while (known[i] && !sf_string_is(member.key, known[i]))
            i++;
        if (known[i] || sf_string_is(member.key, "extensions") || reader->config->is_reread)
            continue;
        struct sf_error line;
        sf_yaml_fail(node.yaml, member.key, &line, "unknown key %s; correct or remove it",
                     sf_json_string(&reader->scratch, member.key));
        SF_WARN("ignoring part of the kubeconfig", "error", line.message);
    }
}

/* ---- The cluster and the user. ---- */

static void read_cluster(struct reader *reader, struct node node)
{
    static const char *const keys[] = {"server",
                                       "tls-server-name",
                                       "insecure-skip-tls-verify",
                                       "certificate-authority",
                                       "certificate-authority-data",
                                       "proxy-url",
                                       "disable-compression",
                                       NULL};
    warn_of_unknown_keys(reader, node, keys);
    struct sf_cluster *cluster = reader->cluster;
    const char *server = text_field(reader, node, "server");
    const char *tls_name = text_field(reader, node, "tls-server-name");
    struct sf_error err;
    if (!server)
        REFUSE(reader, node, "the cluster has no server; add its URL");
    else if (sf_cluster_set_server(cluster, server, tls_name, &err) != SF_OK)
        REFUSE(reader, child(node, "server"), "%s", err.message);

    cluster->ca = pem_field(reader, node, "certificate-authority");
    cluster->insecure = bool_field(reader, node, "insecure-skip-tls-verify");
    if (cluster->ca.text && cluster->insecure)
        REFUSE(reader, child(node, "insecure-skip-tls-verify"),
               "insecure-skip-tls-verify contradicts certificate-authority; remove one");

    const char *proxy = cluster->proxy_url = text_field(reader, node, "proxy-url");
    if (proxy && !sf_has_prefix(proxy, "http://") && !sf_has_prefix(proxy, "https://") &&
        !sf_has_prefix(proxy, "socks5://"))
        REFUSE(reader, child(node, "proxy-url"),
               "proxy-url must start with http://, https:// or socks5://");
}

static sf_value exec_extension(struct node cluster_node)
{
    SF_EACH (entry, sf_member(cluster_node.value, "extensions")) {
        if (sf_string_is(sf_member(entry.value, "name"), "client.authentication.k8s.io/exec"))
            return sf_member(entry.value, "extension");
    }
    return (sf_value){0};
}

/* The variable that tells a plugin what is asked of it. */
static const char *exec_info(struct reader *reader, struct node exec, struct node cluster_node)
{
    const struct sf_cluster *cluster = reader->cluster;
    sf_doc *info = sf_json_doc(&reader->scratch);
    sf_set_string(info, "/apiVersion", cluster->exec.api_version);
    sf_set_string(info, "/kind", "ExecCredential");
    sf_set_bool(info, "/spec/interactive", false);
    if (bool_field(reader, exec, "provideClusterInfo")) {
        sf_set_string(info, "/spec/cluster/server", cluster->server);
        sf_set_value(info, "/spec/cluster/tls-server-name",
                     child(cluster_node, "tls-server-name").value);
        sf_set_value(info, "/spec/cluster/proxy-url", child(cluster_node, "proxy-url").value);
        sf_set_value(info, "/spec/cluster/config", exec_extension(cluster_node));
        if (cluster->insecure)
            sf_set_bool(info, "/spec/cluster/insecure-skip-tls-verify", true);
        if (cluster->ca.text)
            sf_set_base64(info, "/spec/cluster/certificate-authority-data", cluster->ca.text,
                          strlen(cluster->ca.text));
    }
    sf_value json = sf_doc_value(info);
    return sf_arena_format(reader->arena, "KUBERNETES_EXEC_INFO=%.*s", (int)json.size, json.json);
}

static const char **read_exec_argv(struct reader *reader, struct node exec)
{
    sf_value args = child_of_type(reader, exec, "args", SF_ARRAY).value;
    const char **argv = sf_arena_alloc(reader->arena, sf_count(args) + 2, sizeof *argv);
    const char *command = text_field(reader, exec, "command");
    if (!command)
        REFUSE(reader, exec, "exec has no command; name the plugin");
    argv[0] = command && strchr(command, '/') ? path_field(reader, exec, "command") : command;
    size_t count = 1;
    SF_EACH (arg, args) {
        const char *text = scalar(reader, beside(exec, arg.value), "each of args");
        argv[count++] = text ? text : "";
    }
    return argv;
}

static void read_exec(struct reader *reader, struct node exec, struct node cluster_node)
{
    struct sf_exec_plugin *plugin = &reader->cluster->exec;
    plugin->argv = read_exec_argv(reader, exec);
    plugin->install_hint = text_field(reader, exec, "installHint");
    plugin->api_version = text_field(reader, exec, "apiVersion");
    if (!sf_same(plugin->api_version, "client.authentication.k8s.io/v1") &&
        !sf_same(plugin->api_version, "client.authentication.k8s.io/v1beta1"))
        REFUSE(reader, exec, "exec.apiVersion must be client.authentication.k8s.io/v1 or v1beta1");
    if (sf_same(text_field(reader, exec, "interactiveMode"), "Always"))
        REFUSE(reader, child(exec, "interactiveMode"),
               "a plugin gets no terminal here; set interactiveMode to Never or IfAvailable");

    sf_value env = child_of_type(reader, exec, "env", SF_ARRAY).value;
    plugin->env = sf_arena_alloc(reader->arena, sf_count(env) + 2, sizeof *plugin->env);
    size_t count = 0;
    plugin->env[count++] = exec_info(reader, exec, cluster_node);
    SF_EACH (variable, env) {
        struct node node = beside(exec, variable.value);
        const char *name = text_field(reader, node, "name");
        const char *value = text_field(reader, node, "value");
        if (name)
            plugin->env[count++] =
                sf_arena_format(reader->arena, "%s=%s", name, value ? value : "");
        else
            REFUSE(reader, node, "each entry of exec.env needs a name and a value");
    }
}

static void add_header(struct reader *reader, const char *name, struct node node)
{
    struct sf_cluster *cluster = reader->cluster;
    const char *value = scalar(reader, node, "whom to act as");
    if (sf_is_empty(value))
        return;
    if (!sf_is_header_value(value))
        REFUSE(reader, node, "whom to act as must be written on one line");
    SF_PUSH(cluster->headers, cluster->header_count,
            sf_arena_format(reader->arena, "%s: %s", name, value));
}

static void read_impersonation(struct reader *reader, struct node user)
{
    add_header(reader, "Impersonate-User", child(user, "as"));
    add_header(reader, "Impersonate-Uid", child(user, "as-uid"));
    SF_EACH (group, child_of_type(reader, user, "as-groups", SF_ARRAY).value)
        add_header(reader, "Impersonate-Group", beside(user, group.value));
}

static void read_token(struct reader *reader, struct node user)
{
    struct sf_cluster *cluster = reader->cluster;
    const char *token = text_field(reader, user, "token");
    if (token)
        token = sf_arena_keep(reader->arena, sf_trim_credential(token), free);
    if (token && !sf_is_header_value(token))
        REFUSE(reader, child(user, "token"), "the token must be written on one line");
    cluster->token = token;
    cluster->token_path = path_field(reader, user, "tokenFile");
    if (!token)
        file_field(reader, user, "tokenFile");
}

static void read_user(struct reader *reader, struct node user, struct node cluster_node)
{
    static const char *const keys[] = {"token",
                                       "tokenFile",
                                       "client-certificate",
                                       "client-certificate-data",
                                       "client-key",
                                       "client-key-data",
                                       "exec",
                                       "as",
                                       "as-uid",
                                       "as-groups",
                                       "as-user-extra",
                                       "auth-provider",
                                       "username",
                                       "password",
                                       NULL};
    static const char *const unsupported[] = {"auth-provider", "password", "as-user-extra"};
    warn_of_unknown_keys(reader, user, keys);
    for (size_t i = 0; i < SF_COUNT_OF(unsupported); i++) {
        struct node node = child(user, unsupported[i]);
        if (sf_count(node.value) || (sf_is_string(node.value) && !sf_string_is(node.value, "")))
            REFUSE(reader, node,
                   "%s is not supported; use a token, a client certificate or an exec plugin",
                   unsupported[i]);
    }

    struct sf_cluster *cluster = reader->cluster;
    read_token(reader, user);
    read_impersonation(reader, user);
    cluster->client_cert = pem_field(reader, user, "client-certificate");
    cluster->client_key = pem_field(reader, user, "client-key");
    if (!cluster->client_cert.text != !cluster->client_key.text)
        REFUSE(reader, user, "client-certificate and client-key go together; add the other");
    struct node exec = child_of_type(reader, user, "exec", SF_OBJECT);
    if (exec.value.json)
        read_exec(reader, exec, cluster_node);
}

/* ---- Choosing the entries. ---- */

static struct node document_at(const struct reader *reader, size_t index)
{
    const struct sf_kubeconfig_document *document = &reader->config->documents[index];
    return (struct node){document->value, document->yaml, document->directory};
}

/* Two files may define a name, but one may not do so twice, and kubectl refuses all of such a file.
 * Where the name is not the one in use, nothing is in doubt, so that only gets a line. */
static void check_repeats(struct reader *reader, struct node list, const char *kind,
                          const char *name_in_use)
{
    struct seen {
        UT_hash_handle hh;
    } *all = NULL, *seen;
    SF_EACH (item, list.value) {
        sf_value written = sf_member(item.value, "name");
        const char *name = sf_json_string(&reader->scratch, written);
        if (!name)
            continue;
        HASH_FIND_STR(all, name, seen);
        if (!seen) {
            seen = sf_arena_alloc(&reader->scratch, 1, sizeof *seen);
            HASH_ADD_KEYPTR(hh, all, name, strlen(name), seen);
            continue;
        }
        struct sf_error line;
        sf_yaml_fail(list.yaml, written, &line, "the %s \"%s\" is defined twice; remove one", kind,
                     name);
        if (!sf_same(name, name_in_use) && !reader->config->is_reread)
            SF_WARN("ignoring part of the kubeconfig", "error", line.message);
        else if (sf_same(name, name_in_use) && !reader->err.code)
            reader->err = line;
    }
    HASH_CLEAR(hh, all);
}

/* The body of the first entry of "<kind>s" with that name. `asker` is where the name was given,
 * if that was in a file. */
static struct node find_entry(struct reader *reader, const char *kind, const char *name,
                              struct node asker)
{
    const char *list = sf_arena_format(&reader->scratch, "%ss", kind);
    const char *choices = NULL;
    for (size_t i = 0; i < reader->config->count; i++) {
        struct node document = document_at(reader, i);
        struct node entries = child_of_type(reader, document, list, SF_ARRAY);
        check_repeats(reader, entries, kind, name);
        SF_EACH (item, entries.value) {
            struct node entry = beside(document, item.value);
            const char *found = text_field(reader, entry, "name");
            if (sf_same(found, name)) {
                struct node body = child_of_type(reader, entry, kind, SF_OBJECT);
                return body.value.json ? body : beside(entry, sf_member(entry.value, "name"));
            }
            if (found && (!choices || strlen(choices) < sizeof reader->err.message / 2))
                choices =
                    choices ? sf_arena_format(&reader->scratch, "%s, %s", choices, found) : found;
        }
    }
    const char *problem =
        sf_arena_format(&reader->scratch, "there is no %s \"%s\"; %s%s", kind, name,
                        choices ? "choose one of " : "add it under ", choices ? choices : list);
    if (asker.yaml)
        REFUSE(reader, asker, "%s", problem);
    else if (!reader->err.code)
        sf_fail(&reader->err, SF_EINVAL, "%s: %s", reader->config->source, problem);
    return (struct node){0};
}

static struct node find_context(struct reader *reader, const char *name)
{
    struct node asker = {0};
    for (size_t i = 0; sf_is_empty(name) && i < reader->config->count; i++) {
        asker = child(document_at(reader, i), "current-context");
        name = scalar(reader, asker, "current-context");
    }
    reader->cluster->context_name = sf_arena_strdup(reader->arena, name);
    if (!sf_is_empty(name))
        return find_entry(reader, "context", name, asker);
    if (!reader->err.code)
        sf_fail(&reader->err, SF_EINVAL,
                "%s: there is no current-context; set it or pass --context",
                reader->config->source);
    return (struct node){0};
}

static void read_context(struct reader *reader, const char *name)
{
    static const char *const keys[] = {"cluster", "user", "namespace", NULL};
    struct node context = find_context(reader, name);
    if (reader->err.code)
        return;
    warn_of_unknown_keys(reader, context, keys);
    reader->cluster->namespace_name = text_field(reader, context, "namespace");
    const char *user_name = text_field(reader, context, "user");
    const char *cluster_name = text_field(reader, context, "cluster");
    if (!cluster_name) {
        REFUSE(reader, context, "the context names no cluster; add one");
        return;
    }
    struct node cluster = find_entry(reader, "cluster", cluster_name, child(context, "cluster"));
    if (!reader->err.code)
        read_cluster(reader, cluster);
    if (!reader->err.code && user_name)
        read_user(reader, find_entry(reader, "user", user_name, child(context, "user")), cluster);
}

sf_status sf_kubeconfig_read_context(const struct sf_kubeconfig *config, const char *name,
                                     struct sf_cluster *cluster, struct sf_error *err)
{
    struct reader reader = {.cluster = cluster, .arena = &cluster->arena, .config = config};
    read_context(&reader, name);
    sf_arena_clear(&reader.scratch);
    return reader.err.code ? sf_fail(err, reader.err.code, "%s", reader.err.message) : SF_OK;
}
