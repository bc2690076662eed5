#include "support/webhook.h"

#include "base/json.h"
#include "base/text.h"
#include "support/scratch.h"

#include <string.h>

static const char *take_json(sf_doc *doc)
{
    sf_value value = sf_doc_value(doc);
    const char *text = textf("%.*s", (int)value.size, value.json);
    sf_doc_free(doc);
    return text;
}

static sf_doc *doc_of(const char *json)
{
    sf_value value = sf_parse(json, strlen(json));
    REQUIRE(sf_is_object(value));
    return sf_doc_from(value);
}

struct reply widget_ring_post(const char *name, const char *spec_json, const char *query)
{
    sf_doc *ring = doc_of(
        jsonf("{'apiVersion':'shardfleet.io/v1alpha1','kind':'ShardRing','metadata':{'name':'%s'},"
              "'spec':{'leaseNamespace':'%s','resources':[{'group':'test.shardfleet.io',"
              "'resource':'widgets','owns':[{'resource':'configmaps'}]}],"
              "'namespaceSelector':{'matchLabels':{'kubernetes.io/metadata.name':'%s'}}}}",
              name, test_namespace(), test_namespace()));
    sf_doc *more = doc_of(spec_json ? spec_json : "{}");
    SF_EACH (member, sf_doc_value(more))
        sf_set_entry_value(ring, "/spec", json_text(member.key, ""), member.value);
    sf_doc_free(more);
    return api_post(textf(SHARDRINGS "%s", query), take_json(ring));
}

const struct widget_ring *widget_ring_create(const char *spec_json)
{
    struct widget_ring *ring = test_alloc(sizeof *ring);
    ring->name = unique_name("ring");
    ring->path = textf(SHARDRINGS "/%s", ring->name);
    sf_value stored = api_ok(widget_ring_post(ring->name, spec_json, ""));
    api_delete_later(ring->path);
    /* The shared control plane has no garbage collector. */
    api_delete_later(registration_path(ring, "mutatingwebhookconfigurations"));
    api_delete_later(registration_path(ring, "validatingadmissionpolicies"));
    api_delete_later(registration_path(ring, "validatingadmissionpolicybindings"));

    const char *domain = json_is(stored, "/spec/protocol", "ControllerRing")
                             ? "alpha.sharding.timebertt.dev"
                             : "shardfleet.io";
    ring->label_key = json_text(stored, "/spec/labelKey");
    if (!ring->label_key[0])
        ring->label_key = textf("shard.%s/%s", domain, ring->name);
    ring->drain_key = textf("drain.%s/%s", domain, ring->name);
    ring->assigned_key = textf("assigned.shardfleet.io/%s", ring->name);
    return ring;
}

void widget_ring_hold_lease(const struct widget_ring *ring, const char *shard)
{
    api_ok(api_post(textf(LEASES, test_namespace()),
                    jsonf("{'metadata':{'name':'%s.%s','labels':{'shardfleet.io/ring':'%s',"
                          "'shardfleet.io/shard':'%s'}},"
                          "'spec':{'holderIdentity':'test','leaseDurationSeconds':3600}}",
                          ring->name, shard, ring->name, shard)));
}

struct webhook_replica webhook_replica_start(const struct widget_ring *ring,
                                             const char *const *flags)
{
    struct webhook_replica replica = {NULL, free_port(), free_port(), free_port()};
    const char *const *argv = ARGV(
        binary_path("shardfleet"), "webhook", "--ring", ring->name, "--leader-election-namespace",
        test_namespace(), textf("--webhook-bind-address=127.0.0.1:%d", replica.port),
        textf("--metrics-bind-address=127.0.0.1:%d", replica.metrics_port),
        textf("--health-probe-bind-address=127.0.0.1:%d", replica.probe_port));
    replica.proc =
        proc_start(&(struct proc_options){.argv = argv_join(argv, flags), .name = "webhook"});
    EVENTUALLY(local_get(replica.probe_port, "/readyz").status == 200);
    return replica;
}

static bool would_place_on(const struct widget_ring *ring, const char *shard)
{
    struct reply reply = api_post(textf(WIDGETS "?dryRun=All", test_namespace()),
                                  marked_widget(ring, unique_name("trial"), ",,"));
    return sf_same(marks_in(ring, reply.json), textf("%s,,%s", shard, shard));
}

void await_placement_on(const struct widget_ring *ring, const char *shard)
{
    EVENTUALLY(would_place_on(ring, shard));
}

static sf_value ring_condition(const struct widget_ring *ring, const char *type)
{
    SF_EACH (condition, sf_at(api_get("%s", ring->path).json, "/status/conditions")) {
        if (json_is(condition.value, "/type", type))
            return condition.value;
    }
    return (sf_value){0};
}

bool ring_condition_is(const struct widget_ring *ring, const char *type, const char *status,
                       const char *reason)
{
    sf_value condition = ring_condition(ring, type);
    return json_is(condition, "/status", status) && json_is(condition, "/reason", reason);
}

const char *ring_condition_message(const struct widget_ring *ring, const char *type)
{
    return json_text(ring_condition(ring, type), "/message");
}

bool ring_has_event(const struct widget_ring *ring, const char *reason)
{
    return api_count(EVENTS "?fieldSelector=involvedObject.name=%s,reason=%s,type=Warning",
                     "default", ring->name, reason) > 0;
}

const char *registration_path(const struct widget_ring *ring, const char *resource)
{
    return textf("/apis/admissionregistration.k8s.io/v1/%s/shardfleet-%s", resource, ring->name);
}

static void set_marks(sf_doc *doc, const struct widget_ring *ring, const char *marks, bool as_patch)
{
    const char *const maps[] = {"/metadata/labels", "/metadata/labels", "/metadata/annotations"};
    const char *const keys[] = {ring->label_key, ring->drain_key, ring->assigned_key};
    char *rest = textf("%s", marks);
    for (size_t i = 0; i < 3; i++) {
        const char *mark = strsep(&rest, ",");
        REQUIRE(mark);
        if (mark[0] || as_patch)
            sf_set_entry(doc, maps[i], keys[i], mark[0] ? mark : NULL);
    }
}

const char *marked_widget(const struct widget_ring *ring, const char *name, const char *marks)
{
    sf_doc *widget = doc_of(jsonf("{'apiVersion':'test.shardfleet.io/v1','kind':'Widget'}"));
    sf_set_string(widget, name ? "/metadata/name" : "/metadata/generateName", name ? name : "w-");
    set_marks(widget, ring, marks, false);
    return take_json(widget);
}

const char *marks_patch(const struct widget_ring *ring, const char *marks)
{
    sf_doc *patch = sf_doc_new();
    set_marks(patch, ring, marks, true);
    return take_json(patch);
}

const char *marks_in(const struct widget_ring *ring, sf_value object)
{
    sf_value labels = sf_at(object, "/metadata/labels");
    sf_value annotations = sf_at(object, "/metadata/annotations");
    return textf("%s,%s,%s", json_text(sf_member(labels, ring->label_key), ""),
                 json_text(sf_member(labels, ring->drain_key), ""),
                 json_text(sf_member(annotations, ring->assigned_key), ""));
}

bool marks_are(const struct widget_ring *ring, const char *path, const char *marks)
{
    return sf_same(marks_in(ring, api_get("%s", path).json), marks);
}
