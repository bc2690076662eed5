#include "cli/inject/pod.h"

#include "base/alloc.h"
#include "base/duration.h"
#include "base/text.h"
#include "kube/kubeconfig.h"

#include <inttypes.h>
#include <string.h>

#define COPY_DIRECTORY "/shardfleet"
#define REAL_ACCOUNT_DIRECTORY "/var/run/secrets/shardfleet.io/serviceaccount"
#define SHARD_VARIABLE "SHARDFLEET_SHARD"
#define COPY_VOLUME "shardfleet"
#define PROXY_VOLUME "shardfleet-proxy"
#define TOKEN_VOLUME "shardfleet-token"

enum {
    FIRST_PORT = 19080,
    DEFAULT_GRACE_S = 30,
    RELEASE_S = 15, /* after the command's end, for handoffs and to let go of the Lease */
    MIN_TOKEN_LIFETIME_S = 3600,
    USUAL_STARTUP_S = 60,
    DEFAULT_PERIOD_S = 10,
    DEFAULT_FAILURES = 3,
};

struct editor {
    const struct sf_pod_injection *injection;
    struct sf_arena *arena;
    sf_value pod; /* as it was */
    sf_value container;
    sf_doc *new_container;
    sf_doc *command;
};

static SF_PRINTF(3) void append_text(sf_doc *doc, const char *path, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = sf_vformat(format, arguments);
    va_end(arguments);
    sf_set_string(doc, path, text);
    free(text);
}

/* The first item of `list` whose member `key` is that string, or a missing value. */
static sf_value find(sf_value list, const char *key, const char *text)
{
    SF_EACH (item, list) {
        if (sf_string_is(sf_member(item.value, key), text))
            return item.value;
    }
    return (sf_value){0};
}

/* ---- Ports and probes. ---- */

static bool uses_port(sf_value pod, int port)
{
    SF_EACH (container, sf_member(pod, "containers")) {
        SF_EACH (entry, sf_member(container.value, "ports")) {
            if (sf_to_int(sf_member(entry.value, "containerPort"), 0) == port)
                return true;
        }
    }
    return false;
}

/* Returns the port that it took: the first free one from `port`. */
static int serve(struct editor *editor, const char *flag, const char *name, int port)
{
    while (uses_port(editor->pod, port))
        port++;
    sf_doc *entry = sf_json_doc(editor->arena);
    sf_set_string(entry, "/name", name);
    sf_set_int(entry, "/containerPort", port);
    sf_set_value(editor->new_container, "/ports/-", sf_doc_value(entry));
    append_text(editor->command, "/-", "--%s=:%d", flag, port);
    return port;
}

/* NULL if wrap cannot make the same request. */
static const char *url_of(struct editor *editor, sf_value request)
{
    sf_value port = sf_member(request, "port");
    if (sf_is_string(port)) {
        sf_value ports = sf_member(editor->container, "ports");
        port = sf_member(find(ports, "name", sf_json_string(editor->arena, port)), "containerPort");
    }
    if (!sf_is_number(port) || sf_count(sf_member(request, "httpHeaders")))
        return NULL;
    const char *host = sf_json_string(editor->arena, sf_member(request, "host"));
    const char *path = sf_json_string(editor->arena, sf_member(request, "path"));
    return sf_arena_format(editor->arena, "%s://%s:%" PRId64 "/%s",
                           sf_string_is(sf_member(request, "scheme"), "HTTPS") ? "https" : "http",
                           sf_is_empty(host) ? "127.0.0.1" : host, sf_to_int(port, 0),
                           path ? path + (*path == '/') : "");
}

/* The kubelet asks wrap, which passes on a standby, and asks the command while that runs. */
static void relay_probe(struct editor *editor, const char *question, const char *path)
{
    const char *field = sf_arena_format(editor->arena, "/%sProbe", question);
    sf_value old = sf_at(editor->container, field);
    const char *url = url_of(editor, sf_member(old, "httpGet"));
    if (url)
        append_text(editor->command, "/-", "--controller-%s-url=%s", question, url);
    else if (sf_is_set(old))
        append_text(editor->injection->notes, "/-",
                    "the %s is dropped: wrap can pass on only an httpGet with no headers",
                    field + 1);

    sf_doc *probe = sf_json_doc(editor->arena);
    sf_set_string(probe, "/httpGet/path", path);
    sf_set_string(probe, "/httpGet/port", "wrap-probes");
    sf_set_int(probe, "/timeoutSeconds", 5);
    SF_EACH (setting, old) {
        if (sf_is_number(setting.value))
            sf_set_entry_value(probe, "", sf_json_string(editor->arena, setting.key),
                               setting.value);
    }
    sf_set_value(editor->new_container, field, sf_doc_value(probe));
}

/* The kubelet takes 0 to mean the default. */
static int64_t setting_of(sf_value probe, const char *key, int64_t usual)
{
    int64_t number = sf_to_int(sf_member(probe, key), 0);
    return number > 0 ? sf_min(number, INT32_MAX) : usual;
}

/* The kubelet gives this time once, but the command needs it again at each of its starts. */
static void allow_for_startup(struct editor *editor)
{
    sf_value startup = sf_member(editor->container, "startupProbe");
    int64_t seconds =
        sf_max(setting_of(sf_member(editor->container, "livenessProbe"), "initialDelaySeconds", 0),
               setting_of(startup, "initialDelaySeconds", 0) +
                   setting_of(startup, "periodSeconds", DEFAULT_PERIOD_S) *
                       setting_of(startup, "failureThreshold", DEFAULT_FAILURES));
    if (seconds > USUAL_STARTUP_S)
        append_text(editor->command, "/-", "--controller-startup-timeout=%" PRId64 "s",
                    sf_min(seconds, INT32_MAX));
    sf_set_value(editor->new_container, "/startupProbe", (sf_value){0});
}

static void relay_probes(struct editor *editor)
{
    int port = serve(editor, "metrics-bind-address", "wrap-metrics", FIRST_PORT);
    serve(editor, "health-probe-bind-address", "wrap-probes", port + 1);
    relay_probe(editor, "liveness", "/healthz");
    relay_probe(editor, "readiness", "/readyz");
    allow_for_startup(editor);
}

/* ---- Volumes. ---- */

static void mount(struct editor *editor, const char *volume, const char *path, bool read_only)
{
    sf_doc *entry = sf_json_doc(editor->arena);
    sf_set_string(entry, "/name", volume);
    sf_set_string(entry, "/mountPath", path);
    sf_set_bool(entry, "/readOnly", read_only);
    sf_set_value(editor->new_container, "/volumeMounts/-", sf_doc_value(entry));
}

static void add_variable(struct editor *editor, const char *name, const char *path,
                         const char *text)
{
    sf_doc *entry = sf_json_doc(editor->arena);
    sf_set_string(entry, "/name", name);
    sf_set_string(entry, path, text);
    sf_set_value(editor->new_container, "/env/-", sf_doc_value(entry));
}

/* A kubelet renews a token when a fifth of its life is left, and never once the pod is stopping. */
static void add_token_volume(struct editor *editor, sf_doc *pod, int64_t grace_s)
{
    sf_doc *volume = sf_json_doc(editor->arena);
    sf_set_value(volume, "",
                 SF_JSON("{\"name\":\"" TOKEN_VOLUME "\",\"projected\":{\"sources\":["
                         "{\"serviceAccountToken\":{\"path\":\"token\"}},"
                         "{\"configMap\":{\"name\":\"kube-root-ca.crt\"}},"
                         "{\"downwardAPI\":{\"items\":[{\"path\":\"namespace\","
                         "\"fieldRef\":{\"fieldPath\":\"metadata.namespace\"}}]}}]}}"));
    sf_set_int(volume, "/projected/sources/0/serviceAccountToken/expirationSeconds",
               MIN_TOKEN_LIFETIME_S + 5 * grace_s);
    sf_set_value(pod, "/volumes/-", sf_doc_value(volume));
    mount(editor, TOKEN_VOLUME, REAL_ACCOUNT_DIRECTORY, true);
}

/* The proxy takes the service account's usual place: see shard/wrap/proxy/access.h. */
static void move_service_account(struct editor *editor, sf_doc *pod, int64_t grace_s)
{
    bool has_own = false;
    size_t index = 0;
    SF_EACH (entry, sf_member(editor->container, "volumeMounts")) {
        sf_value path = sf_member(entry.value, "mountPath");
        if (sf_string_is(path, SF_SERVICE_ACCOUNT_DIRECTORY) ||
            sf_string_is(path, SF_SERVICE_ACCOUNT_DIRECTORY "/")) {
            has_own = true;
            sf_set_string(editor->new_container,
                          sf_arena_format(editor->arena, "/volumeMounts/%zu/mountPath", index),
                          REAL_ACCOUNT_DIRECTORY);
        }
        index++;
    }
    if (!has_own)
        add_token_volume(editor, pod, grace_s);
    sf_set_value(pod, "/volumes/-", SF_JSON("{\"name\":\"" PROXY_VOLUME "\",\"emptyDir\":{}}"));
    mount(editor, PROXY_VOLUME, SF_SERVICE_ACCOUNT_DIRECTORY, false);
    add_variable(editor, SF_SERVICE_ACCOUNT_VARIABLE, "/value", REAL_ACCOUNT_DIRECTORY);
}

/* With the container's own resources, it changes neither the pod's size nor its QoS class. */
static void add_copier(struct editor *editor, sf_doc *pod)
{
    sf_doc *copier = sf_json_doc(editor->arena);
    sf_set_value(copier, "",
                 SF_JSON("{\"name\":\"shardfleet\",\"image\":\"\","
                         "\"args\":[\"copy-to\",\"" COPY_DIRECTORY "\"],"
                         "\"volumeMounts\":[{\"name\":\"" COPY_VOLUME "\","
                         "\"mountPath\":\"" COPY_DIRECTORY "\"}],"
                         "\"securityContext\":{\"allowPrivilegeEscalation\":false,"
                         "\"readOnlyRootFilesystem\":true,\"capabilities\":{\"drop\":[\"ALL\"]},"
                         "\"seccompProfile\":{\"type\":\"RuntimeDefault\"}}}"));
    sf_set_string(copier, "/image", editor->injection->image);
    sf_set_bool(copier, "/securityContext/runAsNonRoot",
                sf_to_int(sf_at(editor->pod, "/securityContext/runAsUser"), -1) != 0);
    sf_set_value(copier, "/resources", sf_member(editor->container, "resources"));
    sf_set_value(pod, "/initContainers/-", sf_doc_value(copier));
    sf_set_value(pod, "/volumes/-", SF_JSON("{\"name\":\"" COPY_VOLUME "\",\"emptyDir\":{}}"));
    mount(editor, COPY_VOLUME, COPY_DIRECTORY, true);
}

static void note_claims(struct editor *editor)
{
    SF_EACH (volume, sf_member(editor->pod, "volumes")) {
        sf_value claim = sf_at(volume.value, "/persistentVolumeClaim/claimName");
        if (sf_is_string(claim))
            append_text(editor->injection->notes, "/-",
                        "every shard mounts the claim %s; check that they can share it",
                        sf_json_string(editor->arena, claim));
    }
}

/* ---- Nodes. ---- */

/* NULL if there is none. */
static const char *reason_to_keep_apart(sf_value pod)
{
    if (sf_to_bool(sf_member(pod, "hostNetwork"), false))
        return "hostNetwork";
    SF_EACH (container, sf_member(pod, "containers")) {
        SF_EACH (entry, sf_member(container.value, "ports")) {
            if (sf_to_int(sf_member(entry.value, "hostPort"), 0))
                return "a hostPort";
        }
    }
    sf_value terms =
        sf_at(pod, "/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution");
    return sf_count(terms) ? "a required podAntiAffinity" : NULL;
}

static void note_placement(struct editor *editor)
{
    const char *reason = reason_to_keep_apart(editor->pod);
    if (reason)
        append_text(editor->injection->notes, "/-",
                    "the pod has %s; check that there is room for every shard and standby to run "
                    "apart from the others",
                    reason);
}

/* ---- The command. ---- */

static void begin_command(struct editor *editor, int64_t grace_s)
{
    sf_set_value(editor->command, "",
                 SF_JSON("[\"" COPY_DIRECTORY "/" SF_COPIED_LOADER "\","
                         "\"--library-path\",\"" COPY_DIRECTORY "\","
                         "\"" COPY_DIRECTORY "/" SF_COPIED_PROGRAM "\",\"wrap\"]"));
    if (editor->injection->shard_field) {
        append_text(editor->command, "/-", "--shard-label-selector=%s=$(" SHARD_VARIABLE ")",
                    editor->injection->label_key);
        add_variable(editor, SHARD_VARIABLE, "/valueFrom/fieldRef/fieldPath",
                     editor->injection->shard_field);
    } else {
        sf_set_string(editor->command, "/-", "--pool");
    }
    append_text(editor->command, "/-", "--graceful-shutdown-timeout=%" PRId64 "s", grace_s);
}

/* The container's `args` follow it, as they did. */
static void end_command(struct editor *editor)
{
    struct sf_strings given = editor->injection->command;
    SF_EACH (flag, editor->injection->flags)
        sf_set_value(editor->command, "/-", flag.value);
    sf_set_string(editor->command, "/-", "--");
    for (size_t i = 0; i < given.count; i++)
        sf_set_string(editor->command, "/-", given.items[i]);
    SF_EACH (word, given.count ? (sf_value){0} : sf_member(editor->container, "command"))
        sf_set_value(editor->command, "/-", word.value);
    sf_set_value(editor->new_container, "/command", sf_doc_value(editor->command));
}

static sf_status check_words(struct sf_arena *arena, sf_value words, struct sf_error *err)
{
    SF_EACH (word, words) {
        char *rest = sf_json_string(arena, word.value);
        if (!rest)
            return sf_fail(err, SF_EINVAL, "its command and args must be strings");
        const char *flag = strsep(&rest, "=");
        const char *name = flag + strspn(flag, "-");
        if (name != flag && (sf_same(name, "kubeconfig") || sf_same(name, "master")))
            return sf_fail(err, SF_EINVAL,
                           "with %s the program would go round the proxy; remove that, and set "
                           "the variable KUBECONFIG if you need it",
                           flag);
    }
    return SF_OK;
}

static sf_status choose_container(struct editor *editor, struct sf_error *err)
{
    const char *name = editor->injection->container;
    sf_value containers = sf_member(editor->pod, "containers");
    if (!sf_is_array(containers) || !sf_count(containers))
        return sf_fail(err, SF_EINVAL, "its pod has no containers");
    if (!name && sf_count(containers) > 1)
        return sf_fail(err, SF_EINVAL, "its pod has several containers; name one with --container");
    editor->container = name ? find(containers, "name", name) : sf_at(containers, "/0");
    if (!sf_is_object(editor->container))
        return sf_fail(err, SF_EINVAL, "its pod has no container \"%s\"", name ? name : "");
    if (find(sf_member(editor->pod, "volumes"), "name", COPY_VOLUME).json)
        return sf_fail(err, SF_EINVAL, "it is wrapped already; give the original manifest");
    sf_value command = sf_member(editor->container, "command");
    if (!editor->injection->command.count && !sf_count(command))
        return sf_fail(err, SF_EINVAL,
                       "its container has no command, so give the image's entrypoint after --; "
                       "`docker inspect -f '{{.Config.Entrypoint}}' IMAGE` shows it");
    if (check_words(editor->arena, command, err) != SF_OK)
        return SF_EINVAL;
    return check_words(editor->arena, sf_member(editor->container, "args"), err);
}

sf_status sf_inject_pod(struct sf_arena *arena, const struct sf_pod_injection *injection,
                        sf_doc *pod, struct sf_error *err)
{
    struct editor editor = {injection, arena, sf_json_clone(sf_doc_value(pod)),
                            .new_container = sf_json_doc(arena), .command = sf_json_doc(arena)};
    sf_arena_keep(arena, (void *)editor.pod.json, free);
    if (choose_container(&editor, err) != SF_OK)
        return SF_EINVAL;
    sf_value grace = sf_member(editor.pod, "terminationGracePeriodSeconds");
    int64_t grace_s = sf_to_int(grace, DEFAULT_GRACE_S);
    if (grace_s < 0 || grace_s > INT32_MAX)
        return sf_fail(err, SF_EINVAL, "its terminationGracePeriodSeconds is out of range");

    sf_set_value(editor.new_container, "", editor.container);
    begin_command(&editor, grace_s);
    relay_probes(&editor);
    end_command(&editor);
    add_copier(&editor, pod);
    move_service_account(&editor, pod, grace_s);
    note_claims(&editor);
    note_placement(&editor);
    sf_set_int(pod, "/terminationGracePeriodSeconds", grace_s + RELEASE_S);
    sf_set_value(pod, "/containers", SF_JSON("[]"));
    SF_EACH (container, sf_member(editor.pod, "containers")) {
        bool is_wrapped = container.value.json == editor.container.json;
        sf_set_value(pod, "/containers/-",
                     is_wrapped ? sf_doc_value(editor.new_container) : container.value);
    }
    return SF_OK;
}
