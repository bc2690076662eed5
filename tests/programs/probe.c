/* A controller on the public API that tests steer and observe. It takes the flags of sf_main().
 *
 * Environment:
 *   PROBE_CONTROLLERS  what to run, as "NAME[:OPTION,...] ..."; default "widget". The options:
 *                        gadgets     be for Gadgets, not Widgets
 *                        owns        own ConfigMaps, and apply one named after each object
 *                        nested      own Widgets
 *                        finalize    keep a finalizer
 *                        secret      watch the Secret in spec.secretName
 *                        mapped      watch ConfigMaps, each for the object in its label "for"
 *                        serial, singleton, spare, anything, generation
 *                        workers=N, debounce=MS, resync=MS, timeout=MS
 *   PROBE_CONCURRENCY  a value for sf_manager_set("max-concurrent-reconciles")
 *   PROBE_JOURNAL      a file to append to, which processes may share; default stdout
 *   PROBE_ID           names this process there; default its pid
 *   PROBE_SHARD        what to put in status.shard, for a probe that is not told its shard
 *   PROBE_SLEEP_MS     how long a reconcile takes if its object does not say
 *
 * The journal has a line as each reconcile starts and ends. MICROSECONDS is CLOCK_MONOTONIC, and
 * EVENT is start, finalize (in place of start), end, or cancelled (in place of end):
 *   MICROSECONDS ID EVENT CONTROLLER NAMESPACE/NAME UID GENERATION
 *
 * An object's spec steers its reconcile: sleepMs, stubborn (sleep through cancellation), fail,
 * terminal, requeueAfterMs, event, annotate, flush, status (members to copy there), statusText (the
 * same, as JSON in a string), count (add one to status.count), child (members to lay over the
 * ConfigMap), holdFinalizer, and calls (requests to make; see make_call). Every reconcile sets
 * status.shard and status.observedGeneration, and the condition Ready. */
#include <fcntl.h>
#include <inttypes.h>
#include <shardfleet/shardfleet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define API_VERSION "test.shardfleet.io/v1"

enum {
    MAX_CONTROLLERS = 4
};

struct probe {
    const char *name;
    const char *options;
    bool first;
};

static int journal = STDOUT_FILENO;
static char identity[64];
static int64_t default_sleep_ms;

/* The text after an option's name, or NULL if it is not given. */
static const char *option(const struct probe *probe, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = probe->options; *at; at += strcspn(at, ","), at += *at == ',') {
        if (strncmp(at, name, length) == 0 && strchr(",=", at[length]))
            return at + length;
    }
    return NULL;
}

static int number(const struct probe *probe, const char *name)
{
    const char *rest = option(probe, name);
    return rest && *rest == '=' ? (int)strtol(rest + 1, NULL, 10) : 0;
}

static void record(const struct probe *probe, const char *event, const sf_object *object)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    dprintf(journal, "%" PRId64 " %s %s %s %s/%s %s %" PRId64 "\n",
            (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000, identity, event, probe->name,
            sf_namespace(object), sf_name(object), sf_uid(object), sf_generation(object));
}

static void copy_members(sf_reconcile *rc, sf_doc *doc, const char *path, sf_value members)
{
    SF_EACH (member, members)
        sf_set_entry_value(doc, path, sf_text(rc, member.key), member.value);
}

/* {verb: an sf_verb or "list", apiVersion, resource, subresource, name, body, tie, waitFor (a
 * file), ifUnchanged, finalSave}. With `tie`, the object is read first, and is the write's target.
 */
static sf_status make_call(sf_reconcile *rc, sf_value call)
{
    sf_request request = {.size = sizeof request,
                          .api_version = sf_text(rc, sf_member(call, "apiVersion")),
                          .resource = sf_text(rc, sf_member(call, "resource")),
                          .name = sf_text(rc, sf_member(call, "name"))};
    if (sf_string_is(sf_member(call, "verb"), "list")) {
        sf_objects found;
        sf_status status = sf_list(rc, &request, &found);
        sf_set_int(sf_edit_status(rc), "/listed", (int64_t)found.count);
        return status;
    }
    if (sf_to_bool(sf_member(call, "tie"), false)) {
        const sf_object *target;
        sf_status status = sf_call(rc, &request, &target);
        if (status != SF_OK)
            return status;
        request.target = target;
        sf_log(rc, SF_LOG_INFO, "read the target");
    }
    const char *file = sf_text(rc, sf_member(call, "waitFor"));
    while (file && access(file, F_OK) != 0 && sf_sleep_ms(rc, 10))
        continue;
    request.verb = (sf_verb)sf_to_int(sf_member(call, "verb"), SF_GET);
    request.subresource = sf_text(rc, sf_member(call, "subresource"));
    request.body = sf_member(call, "body");
    request.if_unchanged = sf_to_bool(sf_member(call, "ifUnchanged"), false);
    request.final_save = sf_to_bool(sf_member(call, "finalSave"), false);
    return sf_call(rc, &request, NULL);
}

static void make_calls(sf_reconcile *rc, sf_value calls)
{
    if (sf_is_array(calls))
        sf_set_value(sf_edit_status(rc), "/calls", sf_parse("[]", 2));
    SF_EACH (call, calls) {
        sf_status status = make_call(rc, call.value);
        sf_set_int(sf_edit_status(rc), "/calls/-", status);
        sf_log(rc, SF_LOG_INFO, "call returned %d", status);
    }
}

static sf_status apply_child(sf_reconcile *rc, const sf_object *object)
{
    sf_doc *child = sf_child(rc, "v1", "configmaps", sf_name(object));
    sf_set_string(child, "/data/owner", sf_uid(object));
    copy_members(rc, child, "", sf_get(object, "/spec/child"));
    sf_status status = sf_apply(rc, child);
    sf_set_int(sf_edit_status(rc), "/children", (int64_t)sf_children(rc, "v1", "configmaps").count);
    return status;
}

static void report(sf_reconcile *rc, const struct probe *probe, const sf_object *object)
{
    sf_doc *status = sf_edit_status(rc);
    sf_set_string(status, "/shard", getenv("PROBE_SHARD") ? getenv("PROBE_SHARD") : sf_shard(rc));
    sf_set_int(status, "/observedGeneration", sf_generation(object));
    copy_members(rc, status, "", sf_get(object, "/spec/status"));
    const char *text = sf_text(rc, sf_get(object, "/spec/statusText"));
    if (text)
        copy_members(rc, status, "", sf_parse(text, strlen(text)));
    if (sf_to_bool(sf_get(object, "/spec/count"), false))
        sf_set_int(status, "/count", sf_to_int(sf_get(object, "/status/count"), 0) + 1);
    if (option(probe, "secret")) {
        const char *name = sf_text(rc, sf_get(object, "/spec/secretName"));
        const sf_object *secret = sf_cached(rc, "v1", "secrets", NULL, name);
        sf_set_value(status, "/secret", secret ? sf_get(secret, "/data") : (sf_value){0});
    }
    if (sf_is_string(sf_get(object, "/spec/event")))
        sf_event(rc, SF_EVENT_NORMAL, "Probed", "%s", sf_text(rc, sf_get(object, "/spec/event")));
    if (sf_is_string(sf_get(object, "/spec/annotate")))
        sf_set_annotation(rc, "example.com/probed", sf_text(rc, sf_get(object, "/spec/annotate")));
}

static bool says(const sf_object *object, const char *path)
{
    return sf_to_bool(sf_get(object, path), false);
}

static void take_time(sf_reconcile *rc, const sf_object *object)
{
    int64_t sleep_ms = sf_to_int(sf_get(object, "/spec/sleepMs"), default_sleep_ms);
    if (says(object, "/spec/stubborn"))
        nanosleep(&(struct timespec){sleep_ms / 1000, sleep_ms % 1000 * 1000000}, NULL);
    else
        sf_sleep_ms(rc, sleep_ms);
}

static sf_result act(sf_reconcile *rc, const struct probe *probe, const sf_object *object)
{
    if (says(object, "/spec/flush")) {
        sf_set_int(sf_edit_status(rc), "/flushed", sf_generation(object));
        if (sf_flush(rc) != SF_OK)
            return sf_retry(rc);
    }
    take_time(rc, object);
    make_calls(rc, sf_get(object, "/spec/calls"));
    if (sf_cancelled(rc))
        return sf_retry_because(rc, "cancelled");
    if (option(probe, "owns") && apply_child(rc, object) != SF_OK)
        return sf_retry(rc);

    report(rc, probe, object);
    bool fails = says(object, "/spec/fail") || says(object, "/spec/terminal");
    sf_set_condition(rc, probe->first ? "Ready" : probe->name, !fails, "Probed", "");
    if (says(object, "/spec/terminal"))
        return sf_terminal(rc, "told to give up");
    if (fails)
        return sf_retry_because(rc, "told to fail");
    int64_t again_ms = sf_to_int(sf_get(object, "/spec/requeueAfterMs"), -1);
    return again_ms >= 0 ? sf_requeue_after_ms(again_ms) : sf_done();
}

static sf_result reconcile(sf_reconcile *rc, const sf_object *object, void *probe)
{
    record(probe, "start", object);
    sf_result result = act(rc, probe, object);
    record(probe, sf_cancelled(rc) ? "cancelled" : "end", object);
    return result;
}

static sf_result finalize(sf_reconcile *rc, const sf_object *object, void *probe)
{
    record(probe, "finalize", object);
    take_time(rc, object);
    record(probe, sf_cancelled(rc) ? "cancelled" : "end", object);
    return says(object, "/spec/holdFinalizer") ? sf_requeue() : sf_done();
}

static void map_by_label(sf_mapping *mapping, const sf_object *changed, void *user)
{
    (void)user;
    char *name = sf_to_string(sf_label(changed, "for"), NULL);
    sf_enqueue(mapping, sf_namespace(changed), name);
    free(name);
}

static void add_controller(sf_manager *manager, struct probe *probe)
{
    sf_predicate predicate = option(probe, "anything") ? sf_anything_changed : NULL;
    sf_controller *controller = sf_controller_add(
        manager, &(sf_controller_options){
                     .size = sizeof(sf_controller_options),
                     .name = probe->name,
                     .api_version = API_VERSION,
                     .resource = option(probe, "gadgets") ? "gadgets" : "widgets",
                     .reconcile = reconcile,
                     .user = probe,
                     .finalize = option(probe, "finalize") ? finalize : NULL,
                     .predicate = option(probe, "generation") ? sf_generation_changed : predicate,
                     .concurrency = number(probe, "workers"),
                     .serial = option(probe, "serial") != NULL,
                     .singleton = option(probe, "singleton") != NULL,
                     .spare_worker = option(probe, "spare") != NULL,
                     .debounce_ms = number(probe, "debounce"),
                     .resync_period_ms = number(probe, "resync"),
                     .timeout_ms = number(probe, "timeout"),
                 });
    if (option(probe, "owns"))
        sf_controller_owns(controller, "v1", "configmaps");
    if (option(probe, "nested"))
        sf_controller_owns(controller, API_VERSION, "widgets");
    sf_watch_options watch = {.size = sizeof watch, .api_version = "v1"};
    if (option(probe, "secret")) {
        sf_watch_options secrets = watch;
        secrets.resource = "secrets";
        secrets.referenced_by = "/spec/secretName";
        sf_controller_watches(controller, &secrets);
    }
    if (option(probe, "mapped")) {
        watch.resource = "configmaps";
        watch.label_selector = "for";
        watch.map = map_by_label;
        sf_controller_watches(controller, &watch);
    }
}

static const char *env_or(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value ? value : fallback;
}

int main(int argc, char **argv)
{
    const char *path = env_or("PROBE_JOURNAL", NULL);
    if (path && (journal = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600)) < 0) {
        perror(path);
        return 1;
    }
    const char *given = env_or("PROBE_ID", NULL);
    if (given)
        snprintf(identity, sizeof identity, "%s", given);
    else
        snprintf(identity, sizeof identity, "%d", (int)getpid());
    default_sleep_ms = strtol(env_or("PROBE_SLEEP_MS", "0"), NULL, 10);

    sf_manager *manager = sf_manager_new("probe");
    if (getenv("PROBE_CONCURRENCY"))
        sf_manager_set(manager, "max-concurrent-reconciles", getenv("PROBE_CONCURRENCY"));
    struct probe probes[MAX_CONTROLLERS];
    char *list = strdup(env_or("PROBE_CONTROLLERS", "widget"));
    char *rest = list;
    for (size_t i = 0; rest && i < MAX_CONTROLLERS; i++) {
        char *options = strsep(&rest, " ");
        const char *name = strsep(&options, ":");
        probes[i] = (struct probe){name, options ? options : "", i == 0};
        add_controller(manager, &probes[i]);
    }
    int status = sf_main(manager, argc, argv);
    free(list);
    return status;
}
