#include "kube/credentials.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/process.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    REREAD_PERIOD_MS = 60000,
    PLUGIN_TIMEOUT_MS = 60000,
    PLUGIN_PATIENCE_MS = 200,
    PLUGIN_PAUSE_MS = 1000, /* between runs, so that refusals cannot make it spin */
    RENEW_AHEAD_MS = 60000, /* or half the lifetime, if that is less */
    RENEW_RETRY_MS = 10000,
};

/* The plugin's thread owns this from its start until it is joined. */
struct plugin_run {
    pthread_t thread;
    int cancel_fd;
    struct sf_buf output;
    struct sf_process_result result;
    struct sf_error err;
};

struct sf_credentials {
    struct sf_loop *loop;
    const struct sf_cluster *cluster;
    struct sf_cluster *reloaded; /* the same, if it is ours to free */
    void (*fetched)(void *user, const struct sf_error *err);
    void *user;

    struct sf_identity identity;
    int64_t reread_ms; /* when to read the files again */
    int64_t renew_ms;  /* when to run the plugin again */
    int64_t expiry_ms; /* when what it gave stops being usable */

    struct plugin_run *run;
    ev_async run_ended;
    struct sf_timer run_timer;
    int64_t next_run_ms;
};

static void replace(struct sf_identity *identity, char **field, const char *text)
{
    if (sf_same(*field, text))
        return;
    free(*field);
    *field = sf_strdup(text);
    identity->serial++;
}

static void set_token(struct sf_identity *identity, const char *token)
{
    char *header = sf_is_empty(token) ? NULL : sf_format("Authorization: Bearer %s", token);
    replace(identity, &identity->authorization, header);
    free(header);
}

/* ---- Files. One that cannot be read leaves what it last held in use. ---- */

static char *reread(const char *path)
{
    char *text = NULL;
    struct sf_error err;
    if (path && sf_credential_file_read(path, &text, &err) != SF_OK)
        SF_WARN("cannot read a credential again", "error", err.message);
    return text;
}

static void reread_pem(struct sf_identity *identity, char **field, const char *path)
{
    char *pem = reread(path);
    if (pem && strstr(pem, "-----BEGIN "))
        replace(identity, field, pem);
    free(pem);
}

static void reread_files(struct sf_credentials *credentials)
{
    const struct sf_cluster *cluster = credentials->cluster;
    struct sf_identity *identity = &credentials->identity;
    char *token = reread(cluster->token_path);
    if (token && sf_is_header_value(token))
        set_token(identity, token);
    else if (token)
        SF_WARN("a token file must hold one line", "path", cluster->token_path);
    free(token);
    reread_pem(identity, &identity->cert_pem, cluster->client_cert.path);
    reread_pem(identity, &identity->key_pem, cluster->client_key.path);
    reread_pem(identity, &identity->ca_pem, cluster->ca.path);
    credentials->reread_ms = sf_now_ms() + REREAD_PERIOD_MS;
}

/* ---- The exec plugin. ---- */

/* As in kubectl, it is used only if the user has no other credential. */
static bool uses_plugin(const struct sf_cluster *cluster)
{
    return cluster->exec.argv && !cluster->token && !cluster->token_path &&
           !cluster->client_cert.text;
}

static bool is_set_in(const char *const *env, const char *variable)
{
    size_t prefix_size = strcspn(variable, "=") + 1;
    while (*env && strncmp(*env, variable, prefix_size) != 0)
        env++;
    return *env != NULL;
}

static const char **plugin_environment(const struct sf_exec_plugin *plugin)
{
    const char **env = NULL;
    size_t count = 0;
    for (char **ours = environ; ours && *ours; ours++) {
        if (!is_set_in(plugin->env, *ours))
            SF_PUSH(env, count, *ours);
    }
    for (const char **added = plugin->env; *added; added++)
        SF_PUSH(env, count, *added);
    SF_PUSH(env, count, NULL);
    return env;
}

static void *run_plugin(void *user)
{
    struct sf_credentials *credentials = user;
    struct plugin_run *run = credentials->run;
    const char **env = plugin_environment(&credentials->cluster->exec);
    struct sf_process process = {
        .argv = credentials->cluster->exec.argv,
        .env = env,
        .output = &run->output,
        .max_output = SF_MAX_CREDENTIAL_SIZE,
        .timeout_ms = PLUGIN_TIMEOUT_MS,
        .cancel_fd = run->cancel_fd,
        .patience_ms = PLUGIN_PATIENCE_MS,
    };
    if (run->cancel_fd >= 0)
        sf_process_run(&process, &run->result, &run->err);
    free((void *)env);
    ev_async_send(sf_loop_ev(credentials->loop), &credentials->run_ended);
    return NULL;
}

static void start_plugin(void *user)
{
    struct sf_credentials *credentials = user;
    if (!uses_plugin(credentials->cluster)) { /* the kubeconfig has changed since it was due */
        credentials->fetched(credentials->user, NULL);
        return;
    }
    struct plugin_run *run = credentials->run = SF_NEW(struct plugin_run);
    run->cancel_fd = eventfd(0, EFD_CLOEXEC);
    if (run->cancel_fd < 0)
        sf_fail(&run->err, SF_ESYSTEM, "cannot be started: %s", strerror(errno));
    run->thread = sf_thread_start("exec-plugin", run_plugin, credentials);
}

static void free_run(struct plugin_run *run)
{
    if (run->cancel_fd >= 0)
        close(run->cancel_fd);
    sf_buf_free(&run->output);
    free(run);
}

static sf_status set_lifetime(struct sf_credentials *credentials, const char *expiry,
                              struct sf_error *err)
{
    int64_t expiry_us = 0;
    if (expiry && !sf_timestamp_parse(expiry, &expiry_us))
        return sf_fail(err, SF_EINVAL, "its status.expirationTimestamp is not RFC 3339");
    /* One that has already expired by our clock is still tried: the server is the judge. */
    int64_t lifetime_ms = sf_max(PLUGIN_PAUSE_MS, (expiry_us - sf_wall_us()) / 1000);
    credentials->expiry_ms = expiry ? sf_now_ms() + lifetime_ms : SF_NEVER;
    credentials->renew_ms = credentials->expiry_ms - sf_min(RENEW_AHEAD_MS, lifetime_ms / 2);
    return SF_OK;
}

/* An error never quotes the output, which may hold a secret. */
static sf_status accept_output(struct sf_credentials *credentials, const struct sf_buf *output,
                               struct sf_error *err)
{
    const char *api_version = credentials->cluster->exec.api_version;
    sf_value reply = sf_parse(sf_buf_text(output), output->size);
    if (!sf_string_is(sf_member(reply, "apiVersion"), api_version))
        return sf_fail(err, SF_EINVAL, "it must print an ExecCredential of %s as JSON",
                       api_version);

    struct sf_arena arena = {0};
    const char *token = sf_json_string(&arena, sf_at(reply, "/status/token"));
    const char *cert = sf_json_string(&arena, sf_at(reply, "/status/clientCertificateData"));
    const char *key = sf_json_string(&arena, sf_at(reply, "/status/clientKeyData"));
    const char *expiry = sf_json_string(&arena, sf_at(reply, "/status/expirationTimestamp"));
    bool has_pair = !sf_is_empty(cert) && !sf_is_empty(key);
    bool usable = sf_is_empty(token) ? has_pair : sf_is_header_value(token);
    sf_status status = usable ? set_lifetime(credentials, expiry, err)
                              : sf_fail(err, SF_EINVAL,
                                        "it must print a one-line status.token, or a certificate "
                                        "and its key");
    if (status == SF_OK) {
        struct sf_identity *identity = &credentials->identity;
        set_token(identity, token);
        replace(identity, &identity->cert_pem, has_pair ? cert : NULL);
        replace(identity, &identity->key_pem, has_pair ? key : NULL);
    }
    sf_arena_clear(&arena);
    return status;
}

static void explain_failure(const struct sf_exec_plugin *plugin, struct plugin_run *run)
{
    char *said = run->result.stderr_tail;
    for (size_t size = strlen(said); size && said[size - 1] == '\n'; size--)
        said[size - 1] = '\0';
    const char *last_line = strrchr(said, '\n') ? strrchr(said, '\n') + 1 : said;
    bool has_hint = run->err.code == SF_ENOTFOUND && plugin->install_hint;
    sf_fail(&run->err, SF_EUNAUTHORIZED, "credential plugin %s: %s%s%.300s; %s", plugin->argv[0],
            run->err.message, *last_line ? ": " : "", last_line,
            has_hint ? plugin->install_hint : "check that it works when run by hand");
}

static void on_run_ended(struct ev_loop *ev, ev_async *watcher, int events)
{
    (void)ev, (void)events;
    struct sf_credentials *credentials = watcher->data;
    struct plugin_run *run = credentials->run;
    pthread_join(run->thread, NULL);
    credentials->run = NULL;
    credentials->next_run_ms = sf_now_ms() + PLUGIN_PAUSE_MS;
    if (run->err.code || accept_output(credentials, &run->output, &run->err) != SF_OK) {
        explain_failure(&credentials->cluster->exec, run);
        credentials->renew_ms = sf_now_ms() + RENEW_RETRY_MS;
    }
    credentials->fetched(credentials->user, run->err.code ? &run->err : NULL);
    free_run(run);
}

/* ---- Either kind. ---- */

static void adopt(struct sf_credentials *credentials, const struct sf_cluster *cluster)
{
    struct sf_identity *identity = &credentials->identity;
    credentials->cluster = cluster;
    replace(identity, &identity->ca_pem, cluster->ca.text);
    if (uses_plugin(cluster))
        return;
    if (!cluster->token_path || !identity->authorization)
        set_token(identity, cluster->token);
    replace(identity, &identity->cert_pem, cluster->client_cert.text);
    replace(identity, &identity->key_pem, cluster->client_key.text);
}

/* A kubeconfig that holds its credentials inline is replaced whole when they rotate. */
static void reread_everything(struct sf_credentials *credentials)
{
    /* A running plugin's thread reads the cluster. */
    struct sf_cluster *now = credentials->run ? NULL : sf_cluster_reload(credentials->cluster);
    if (now) {
        adopt(credentials, now);
        sf_cluster_free(credentials->reloaded);
        credentials->reloaded = now;
    }
    reread_files(credentials);
}

struct sf_credentials *sf_credentials_new(struct sf_loop *loop, const struct sf_cluster *cluster,
                                          void (*fetched)(void *user, const struct sf_error *err),
                                          void *user)
{
    struct sf_credentials *credentials = SF_NEW(struct sf_credentials);
    *credentials = (struct sf_credentials){.loop = loop, .fetched = fetched, .user = user};
    adopt(credentials, cluster);
    sf_timer_init(&credentials->run_timer, loop, start_plugin, credentials);
    ev_async_init(&credentials->run_ended, on_run_ended);
    credentials->run_ended.data = credentials;
    ev_async_start(sf_loop_ev(loop), &credentials->run_ended);
    return credentials;
}

void sf_credentials_free(struct sf_credentials *credentials)
{
    if (credentials->run) {
        eventfd_write(credentials->run->cancel_fd, 1);
        pthread_join(credentials->run->thread, NULL);
        free_run(credentials->run);
    }
    ev_async_stop(sf_loop_ev(credentials->loop), &credentials->run_ended);
    sf_timer_stop(&credentials->run_timer);
    free(credentials->identity.authorization);
    free(credentials->identity.cert_pem);
    free(credentials->identity.key_pem);
    free(credentials->identity.ca_pem);
    sf_cluster_free(credentials->reloaded);
    free(credentials);
}

const struct sf_identity *sf_credentials_get(struct sf_credentials *credentials)
{
    /* As in kubectl, no secret is sent in the clear. */
    static const struct sf_identity anonymous;
    if (!sf_has_prefix(credentials->cluster->base_url, "https:"))
        return &anonymous;

    int64_t now_ms = sf_now_ms();
    if (now_ms >= credentials->reread_ms)
        reread_files(credentials);
    if (!uses_plugin(credentials->cluster))
        return &credentials->identity;
    if (now_ms >= sf_min(credentials->renew_ms, credentials->expiry_ms) && !credentials->run)
        sf_timer_at(&credentials->run_timer, credentials->next_run_ms);
    return now_ms < credentials->expiry_ms ? &credentials->identity : NULL;
}

bool sf_credentials_refused(struct sf_credentials *credentials, unsigned serial)
{
    if (serial != credentials->identity.serial)
        return true;
    reread_everything(credentials);
    credentials->expiry_ms = 0;
    return uses_plugin(credentials->cluster) || serial != credentials->identity.serial;
}

bool sf_credentials_mismatched(struct sf_credentials *credentials, unsigned serial)
{
    if (serial == credentials->identity.serial)
        reread_everything(credentials);
    return serial != credentials->identity.serial;
}
