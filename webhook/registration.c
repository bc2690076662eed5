#include "webhook/registration.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"

#include <string.h>

#define GROUP "admissionregistration.k8s.io"

const struct sf_resource sf_registration_resources[SF_REGISTRATION_KINDS] = {
    {GROUP "/v1", GROUP, "mutatingwebhookconfigurations", "MutatingWebhookConfiguration"},
    {GROUP "/v1", GROUP, "validatingadmissionpolicies", "ValidatingAdmissionPolicy"},
    {GROUP "/v1", GROUP, "validatingadmissionpolicybindings", "ValidatingAdmissionPolicyBinding"},
};

/* CEL for the fleet's marks on one object. A mark that is absent reads as ''. */
struct cel_marks {
    const char *shard;
    const char *drain;
    const char *assigned;
    const char *load;
};

struct builder {
    const struct sf_registration_inputs *inputs;
    const struct sf_ring *ring;
    struct sf_arena arena;
    struct cel_marks before;
    struct cel_marks after;
};

/* Label keys hold no quotes, so they go into CEL as they are. */
static struct cel_marks cel_marks(struct builder *builder, const char *object)
{
    static const char entry[] = "%s.metadata.?%s[?'%s'].orValue('')";
    const struct sf_ring *ring = builder->ring;
    return (struct cel_marks){
        sf_arena_format(&builder->arena, entry, object, "labels", ring->label_key),
        sf_arena_format(&builder->arena, entry, object, "labels", ring->drain_key),
        sf_arena_format(&builder->arena, entry, object, "annotations", ring->assigned_key),
        sf_arena_format(&builder->arena, entry, object, "annotations", ring->load_key),
    };
}

static void add_expression(struct builder *builder, sf_doc *doc, const char *path, const char *name,
                           const char *expression)
{
    sf_doc *entry = sf_json_doc(&builder->arena);
    sf_set_string(entry, "/name", name);
    sf_set_string(entry, "/expression", expression);
    sf_set_value(doc, path, sf_doc_value(entry));
}

static void add_condition(struct builder *builder, sf_doc *doc, const char *name,
                          const char *expression)
{
    add_expression(builder, doc, "/matchConditions/-", name, expression);
}

static void exempt_moves(struct builder *builder, sf_doc *doc)
{
    add_condition(builder, doc, "not-a-move-by-the-fleet",
                  "!has(request.options) || !has(request.options.fieldManager) || "
                  "request.options.fieldManager != '" SF_MOVE_MANAGER "'");
}

static sf_value rule(struct builder *builder, const struct sf_ring_resource *resource,
                     sf_value operations)
{
    sf_doc *doc = sf_json_doc(&builder->arena);
    sf_set_value(doc, "/operations", operations);
    sf_set_string(doc, "/apiGroups/-", resource->group);
    sf_set_string(doc, "/apiVersions/-", "*");
    sf_set_string(doc, "/resources/-", resource->plural);
    sf_set_string(doc, "/scope", "*");
    return sf_doc_value(doc);
}

static void add_main_rules(struct builder *builder, sf_doc *doc, const char *path,
                           sf_value operations)
{
    for (size_t i = 0; i < builder->ring->resource_count; i++)
        sf_set_value(doc, path, rule(builder, &builder->ring->resources[i], operations));
}

static void set_client(struct builder *builder, sf_doc *webhook)
{
    const struct sf_webhook_address *address = builder->inputs->address;
    const char *path = sf_arena_format(&builder->arena, SF_MUTATE_PATH "%s", builder->ring->name);
    const char *bundle = builder->inputs->ca_bundle;
    sf_set_base64(webhook, "/clientConfig/caBundle", bundle, strlen(bundle));
    if (address->service_name) {
        sf_set_string(webhook, "/clientConfig/service/namespace", address->service_namespace);
        sf_set_string(webhook, "/clientConfig/service/name", address->service_name);
        sf_set_string(webhook, "/clientConfig/service/path", path);
        sf_set_int(webhook, "/clientConfig/service/port", address->port);
        return;
    }
    const char *format = strchr(address->host, ':') ? "https://[%s]:%d%s" : "https://%s:%d%s";
    sf_set_string(webhook, "/clientConfig/url",
                  sf_arena_format(&builder->arena, format, address->host, address->port, path));
}

static sf_doc *webhook_new(struct builder *builder, const char *job)
{
    sf_doc *webhook = sf_json_doc(&builder->arena);
    sf_set_value(webhook, "",
                 SF_JSON("{\"admissionReviewVersions\":[\"v1\"],\"sideEffects\":\"None\","
                         "\"failurePolicy\":\"Ignore\",\"timeoutSeconds\":2,"
                         "\"matchPolicy\":\"Equivalent\",\"reinvocationPolicy\":\"Never\","
                         "\"namespaceSelector\":{},\"objectSelector\":{}}"));
    sf_set_string(
        webhook, "/name",
        sf_arena_format(&builder->arena, "%s.%s.shardfleet.io", job, builder->ring->name));
    set_client(builder, webhook);
    exempt_moves(builder, webhook);
    return webhook;
}

static sf_value placing_webhook(struct builder *builder)
{
    sf_doc *webhook = webhook_new(builder, "place");
    sf_value selector = sf_get(builder->ring->object, "/spec/namespaceSelector");
    if (!sf_is_set(selector))
        selector = SF_JSON("{\"matchExpressions\":[{\"key\":\"kubernetes.io/metadata.name\","
                           "\"operator\":\"NotIn\",\"values\":[\"kube-system\"]}]}");
    sf_set_value(webhook, "/namespaceSelector", selector);
    if (builder->ring->object_selector)
        sf_set_value(webhook, "/objectSelector",
                     sf_get(builder->ring->object, "/spec/objectSelector"));
    add_main_rules(builder, webhook, "/rules/-", SF_JSON("[\"CREATE\"]"));
    return sf_doc_value(webhook);
}

/* For every namespace: one that has left the selector may still hold objects with a shard. */
static sf_value guarding_webhook(struct builder *builder)
{
    sf_doc *webhook = webhook_new(builder, "guard");
    const struct cel_marks *before = &builder->before;
    const struct cel_marks *after = &builder->after;
    add_main_rules(builder, webhook, "/rules/-", SF_JSON("[\"UPDATE\"]"));
    add_condition(builder, webhook, "changes-the-fleets-marks",
                  sf_arena_format(&builder->arena, "%s != %s || %s != %s || %s != %s || %s != %s",
                                  after->shard, before->shard, after->drain, before->drain,
                                  after->assigned, before->assigned, after->load, before->load));
    return sf_doc_value(webhook);
}

/* By group alone, which needs no discovery. Admission itself looks at the kind. */
static const char *cel_has_owner_in_ring(struct builder *builder)
{
    struct sf_buf cel = {0};
    sf_buf_add_text(&cel, "object.metadata.?ownerReferences.orValue([]).exists(o, "
                          "o.?controller.orValue(false) && (");
    for (size_t i = 0; i < builder->ring->resource_count; i++) {
        const char *group = builder->ring->resources[i].group;
        sf_buf_add_text(&cel, i > 0 ? " || " : "");
        if (group[0])
            sf_buf_printf(&cel, "o.apiVersion.startsWith('%s/')", group);
        else
            sf_buf_add_text(&cel, "o.apiVersion == 'v1'");
    }
    sf_buf_add_text(&cel, "))");
    return sf_arena_keep(&builder->arena, sf_buf_take(&cel), free);
}

/* Missing if the ring has no children. Shards that label their own need only that they stay so. */
static sf_value children_webhook(struct builder *builder)
{
    const struct sf_ring *ring = builder->ring;
    bool only_guards = ring->protocol->labels_children;
    sf_value operations =
        only_guards ? SF_JSON("[\"UPDATE\"]") : SF_JSON("[\"CREATE\",\"UPDATE\"]");
    sf_doc *webhook = webhook_new(builder, "children");
    for (size_t i = 0; i < ring->resource_count; i++) {
        for (size_t j = 0; j < ring->resources[i].owns_count; j++) {
            const struct sf_ring_resource *child = &ring->resources[i].owns[j];
            if (!sf_ring_main(ring, child->group, child->plural))
                sf_set_value(webhook, "/rules/-", rule(builder, child, operations));
        }
    }
    add_condition(builder, webhook, "has-an-owner-in-the-ring", cel_has_owner_in_ring(builder));
    if (only_guards)
        add_condition(builder, webhook, "loses-its-shard",
                      sf_arena_format(&builder->arena, "%s != '' && %s == ''",
                                      builder->before.shard, builder->after.shard));
    else
        add_condition(builder, webhook, "is-new-or-unlabelled",
                      sf_arena_format(&builder->arena, "request.operation == 'CREATE' || %s == ''",
                                      builder->after.shard));
    sf_value value = sf_doc_value(webhook);
    return sf_member(value, "rules").json ? value : (sf_value){0};
}

/* The only one that fails closed, which is how the API server comes to say what went wrong. Nothing
 * but a probe's dry run is sent to it. */
static sf_value probing_webhook(struct builder *builder)
{
    sf_doc *webhook = webhook_new(builder, SF_PROBE_WEBHOOK);
    struct sf_ring_resource status = {sf_shardrings.group, "shardrings/status"};
    sf_set_string(webhook, "/failurePolicy", "Fail");
    sf_set_value(webhook, "/rules/-", rule(builder, &status, SF_JSON("[\"UPDATE\"]")));
    add_condition(
        builder, webhook, "is-a-probe",
        sf_arena_format(&builder->arena,
                        "has(request.dryRun) && request.dryRun && request.name == '%s' && "
                        "has(request.options) && has(request.options.fieldManager) && "
                        "request.options.fieldManager == '" SF_PROBE_MANAGER "'",
                        builder->ring->name));
    return sf_doc_value(webhook);
}

static void add_webhooks(struct builder *builder, sf_doc *doc)
{
    sf_set_value(doc, "/webhooks/-", placing_webhook(builder));
    sf_set_value(doc, "/webhooks/-", guarding_webhook(builder));
    sf_value children = children_webhook(builder);
    if (children.json)
        sf_set_value(doc, "/webhooks/-", children);
    sf_set_value(doc, "/webhooks/-", probing_webhook(builder));

    /* Without this, a term that the ring has dropped would pass for one that somebody added. */
    sf_value selector = sf_at(sf_doc_value(doc), "/webhooks/0/namespaceSelector");
    sf_set_entry(doc, "/metadata/annotations", "shardfleet.io/namespace-selector",
                 sf_arena_format(&builder->arena, "%.*s", (int)selector.size, selector.json));
}

static void add_validation(struct builder *builder, sf_doc *spec, const char *allowed,
                           const char *key, const char *why)
{
    /* A shard of this protocol ends a handoff itself, by removing both labels. */
    static const char acknowledges[] = " || (variables.oldDrain != '' && variables.drain == '' && "
                                       "variables.shard in ['', variables.oldDrain])";
    bool foreign = builder->ring->protocol->acknowledges;
    sf_doc *validation = sf_json_doc(&builder->arena);
    sf_set_string(validation, "/expression",
                  sf_arena_format(&builder->arena, "%s%s", allowed, foreign ? acknowledges : ""));
    sf_set_string(
        validation, "/message",
        sf_arena_format(
            &builder->arena,
            "the label %s cannot be changed or removed while the shardfleet "
            "webhook is unreachable, because %s; keep the label as it is, or "
            "try again when the webhook is back (`shardfleet status %s` says what is wrong)",
            key, why, builder->ring->name));
    sf_set_string(validation, "/reason", "Forbidden");
    sf_set_value(spec, "/validations/-", sf_doc_value(validation));
}

/* The policy sees what admission left, so it allows all that sf_admit() can return. */
static sf_value policy_spec(struct builder *builder)
{
    const struct sf_ring *ring = builder->ring;
    sf_doc *spec = sf_json_doc(&builder->arena);
    sf_set_value(spec, "",
                 SF_JSON("{\"failurePolicy\":\"Fail\",\"matchConstraints\":{"
                         "\"matchPolicy\":\"Equivalent\",\"namespaceSelector\":{},"
                         "\"objectSelector\":{}}}"));
    add_main_rules(builder, spec, "/matchConstraints/resourceRules/-", SF_JSON("[\"UPDATE\"]"));
    exempt_moves(builder, spec);
    add_expression(builder, spec, "/variables/-", "oldShard", builder->before.shard);
    add_expression(builder, spec, "/variables/-", "oldDrain", builder->before.drain);
    add_expression(builder, spec, "/variables/-", "shard", builder->after.shard);
    add_expression(builder, spec, "/variables/-", "drain", builder->after.drain);

    const char *keeps_shard = "variables.oldShard in ['', variables.shard]";
    if (!ring->protocol->hands_over)
        keeps_shard = "variables.oldShard in ['', variables.shard] || "
                      "(variables.shard != '' && variables.oldDrain == '')";
    add_validation(builder, spec, keeps_shard, ring->label_key,
                   "two shards could then work on the object at once");
    add_validation(builder, spec,
                   "variables.oldShard == '' || variables.oldDrain in ['', variables.drain]",
                   ring->drain_key, "a handoff that has begun has to finish");
    return sf_doc_value(spec);
}

static void set_metadata(struct builder *builder, sf_doc *doc, const char *name)
{
    const sf_object *owner = builder->inputs->owner;
    sf_doc *reference = sf_json_doc(&builder->arena);
    sf_set_value(reference, "/apiVersion", sf_get(owner, "/apiVersion"));
    sf_set_value(reference, "/kind", sf_get(owner, "/kind"));
    sf_set_string(reference, "/name", sf_name(owner));
    sf_set_string(reference, "/uid", sf_uid(owner));
    sf_set_string(doc, "/metadata/name", name);
    sf_set_entry(doc, "/metadata/labels", SF_REGISTRATION_LABEL, builder->ring->name);
    sf_set_value(doc, "/metadata/ownerReferences/-", sf_doc_value(reference));
}

sf_doc *sf_registration_make(enum sf_registration_kind kind,
                             const struct sf_registration_inputs *inputs)
{
    struct builder builder = {.inputs = inputs, .ring = inputs->ring};
    builder.before = cel_marks(&builder, "oldObject");
    builder.after = cel_marks(&builder, "object");
    const char *name =
        sf_arena_format(&builder.arena, SF_REGISTRATION_PREFIX "%s", inputs->ring->name);

    sf_doc *doc = sf_doc_new();
    sf_set_string(doc, "/apiVersion", sf_registration_resources[kind].api_version);
    sf_set_string(doc, "/kind", sf_registration_resources[kind].kind);
    set_metadata(&builder, doc, name);
    if (kind == SF_WEBHOOK_CONFIGURATION) {
        add_webhooks(&builder, doc);
    } else if (kind == SF_POLICY) {
        sf_set_value(doc, "/spec", policy_spec(&builder));
    } else {
        sf_set_string(doc, "/spec/policyName", name);
        sf_set_string(doc, "/spec/validationActions/-", "Deny");
    }
    sf_arena_clear(&builder.arena);
    return doc;
}

const char *sf_registration_body(enum sf_registration_kind kind)
{
    return kind == SF_WEBHOOK_CONFIGURATION ? "/webhooks" : "/spec";
}

static bool is_foreign_exclusion(sf_value term, sf_value wanted_terms)
{
    SF_EACH (wanted, wanted_terms) {
        if (sf_equal(term, wanted.value))
            return false;
    }
    sf_value operator= sf_member(term, "operator");
    return sf_string_is(operator, "NotIn") || sf_string_is(operator, "DoesNotExist");
}

sf_doc *sf_registration_own_part(enum sf_registration_kind kind, sf_value stored, sf_value wanted)
{
    sf_value body = sf_at(stored, sf_registration_body(kind));
    sf_doc *own = sf_doc_from(body);
    struct sf_arena arena = {0};
    for (size_t i = 0; kind == SF_WEBHOOK_CONFIGURATION && i < sf_count(body); i++) {
        const char *terms = sf_arena_format(&arena, "/%zu/namespaceSelector/matchExpressions", i);
        const char *end = sf_arena_format(&arena, "%s/-", terms);
        sf_set_value(own, terms, (sf_value){0});
        SF_EACH (term, sf_at(body, terms)) {
            if (!is_foreign_exclusion(term.value, sf_at(sf_member(wanted, "webhooks"), terms)))
                sf_set_value(own, end, term.value);
        }
    }
    sf_arena_clear(&arena);
    return own;
}
