#include "webhook/review.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "webhook/registration.h"

#include <string.h>

enum request_field {
    UID,
    RESOURCE,
    SUBRESOURCE,
    NAMESPACE,
    OPERATION,
    OBJECT,
    OLD_OBJECT,
    OPTIONS,
    DRY_RUN,
    REQUEST_FIELDS,
};
static const char *const request_keys[REQUEST_FIELDS] = {
    "uid",    "resource",  "subResource", "namespace", "operation",
    "object", "oldObject", "options",     "dryRun",
};

enum metadata_field {
    NAME,
    LABELS,
    ANNOTATIONS,
    OWNERS,
    METADATA_FIELDS,
};
static const char *const metadata_keys[METADATA_FIELDS] = {
    "name",
    "labels",
    "annotations",
    "ownerReferences",
};

static const char probe_patch[] =
    "[{\"op\":\"add\",\"path\":\"/status\",\"value\":" SF_PROBE_ANSWER "}]";

struct review {
    sf_value request[REQUEST_FIELDS];
    sf_value metadata[METADATA_FIELDS];
    char group[SF_NAME_CAPACITY];
    char plural[SF_NAME_CAPACITY];
    char namespace_name[SF_NAME_CAPACITY];
    char name[SF_NAME_CAPACITY];
    sf_value owner_reference;
    const struct sf_resource *owner_resource;

    struct sf_admission_request write;
    struct sf_subject subject;
    struct sf_marks owner_marks;
};

static sf_value controller_reference(sf_value references)
{
    SF_EACH (reference, references) {
        if (sf_to_bool(sf_member(reference.value, "controller"), false))
            return reference.value;
    }
    return (sf_value){0};
}

/* A create or update of the object itself, by anybody but the fleet. */
static bool is_outside_write(const sf_value *request)
{
    return (sf_string_is(request[OPERATION], "CREATE") ||
            sf_string_is(request[OPERATION], "UPDATE")) &&
           (!sf_is_set(request[SUBRESOURCE]) || sf_string_is(request[SUBRESOURCE], "")) &&
           !sf_string_is(sf_member(request[OPTIONS], "fieldManager"), SF_MOVE_MANAGER);
}

static bool is_probe(const sf_value *request)
{
    return sf_to_bool(request[DRY_RUN], false) && sf_string_is(request[SUBRESOURCE], "status") &&
           sf_string_is(sf_member(request[OPTIONS], "fieldManager"), SF_PROBE_MANAGER);
}

static void read_names(struct review *review)
{
    sf_value resource = review->request[RESOURCE];
    sf_json_copy_string(sf_member(resource, "group"), review->group, SF_NAME_CAPACITY);
    sf_json_copy_string(sf_member(resource, "resource"), review->plural, SF_NAME_CAPACITY);
    sf_json_copy_string(review->metadata[NAME], review->name, SF_NAME_CAPACITY);
    /* A Namespace is cluster-scoped, although its reviews carry its name as their namespace. */
    if (review->group[0] || !sf_same(review->plural, "namespaces"))
        sf_json_copy_string(review->request[NAMESPACE], review->namespace_name, SF_NAME_CAPACITY);
    review->subject =
        (struct sf_subject){review->group, review->plural, review->namespace_name, review->name};
}

/* Returns false if the request is none of the ring's business. */
static bool read_write(struct review *review, const struct sf_review_context *context)
{
    sf_value metadata = sf_member(review->request[OBJECT], "metadata");
    if (!context->roster || !is_outside_write(review->request) || !sf_is_object(metadata))
        return false;
    const struct sf_ring *ring = context->roster->ring;
    sf_json_pick(metadata, METADATA_FIELDS, metadata_keys, review->metadata);
    read_names(review);

    review->owner_reference = controller_reference(review->metadata[OWNERS]);
    if (review->owner_reference.json && context->owner_resource)
        review->owner_resource = context->owner_resource(context->user, review->owner_reference);

    struct sf_admission_request *write = &review->write;
    if (sf_ring_main(ring, review->group, review->plural))
        write->relation = review->owner_resource ? SF_OWNED : SF_INDEPENDENT;
    else if (review->owner_resource)
        write->relation = SF_CHILD;
    else
        return false;
    write->create = sf_string_is(review->request[OPERATION], "CREATE");
    write->asked = sf_marks_of(ring, metadata);
    if (!write->create)
        write->before = sf_marks_of(ring, sf_member(review->request[OLD_OBJECT], "metadata"));
    return true;
}

static bool find_tenant(struct review *review, const struct sf_review_context *context)
{
    const struct sf_ring *ring = context->roster->ring;
    sf_value labels = review->metadata[LABELS];
    /* The API server has applied namespaceSelector, so only a tenantLabel needs the Namespace. */
    if (!ring->tenant_label || !review->namespace_name[0])
        sf_subject_classify(&review->subject, ring, labels);
    else if (!context->classify || !context->classify(context->user, &review->subject, labels))
        return false;
    if (context->find_homes)
        context->find_homes(context->user, &review->subject);
    review->write.subject = &review->subject;
    return true;
}

/* Returns false if the owner has yet to be read. */
static bool find_owner(struct review *review, const struct sf_review_context *context)
{
    sf_value reference = review->owner_reference;
    if (context->owner_metadata.json) {
        review->owner_marks = sf_marks_of(context->roster->ring, context->owner_metadata);
        if (sf_equal(sf_member(context->owner_metadata, "uid"), sf_member(reference, "uid")))
            review->write.owner = &review->owner_marks;
        return true;
    }
    struct sf_review_owner *wanted = context->wanted_owner;
    if (!wanted || (review->owner_resource->namespaced && !review->namespace_name[0]))
        return true;
    wanted->resource = review->owner_resource;
    memcpy(wanted->namespace_name, review->namespace_name, SF_NAME_CAPACITY);
    sf_json_copy_string(sf_member(reference, "name"), wanted->name, SF_NAME_CAPACITY);
    return !wanted->name[0];
}

/* One of metadata's two maps, as the patch so far leaves it. */
struct map {
    const char *path;
    bool exists;
};

static void add_text(struct sf_buf *buf, const char *text)
{
    sf_buf_add_json_string(buf, text, strlen(text));
}

/* `key` is a label key, in which JSON has nothing to escape. */
static void patch_entry(struct sf_buf *patch, struct map *map, const char *key, const char *asked,
                        const char *value)
{
    if (sf_same(asked, value))
        return;
    sf_buf_add_char(patch, patch->size ? ',' : '[');
    sf_buf_add_text(patch,
                    value[0] ? "{\"op\":\"add\",\"path\":\"" : "{\"op\":\"remove\",\"path\":\"");
    sf_buf_add_text(patch, map->path);
    if (map->exists) {
        sf_buf_add_char(patch, '/');
        sf_buf_add_pointer_segment(patch, key);
        sf_buf_add_text(patch, value[0] ? "\",\"value\":" : "\"");
        if (value[0])
            add_text(patch, value);
    } else {
        sf_buf_add_text(patch, "\",\"value\":{");
        add_text(patch, key);
        sf_buf_add_char(patch, ':');
        add_text(patch, value);
        sf_buf_add_char(patch, '}');
        map->exists = true;
    }
    sf_buf_add_char(patch, '}');
}

static void add_encoded_patch(struct sf_buf *out, const char *patch, size_t size)
{
    sf_buf_add_text(out, ",\"patchType\":\"JSONPatch\",\"patch\":\"");
    sf_buf_add_base64(out, patch, size);
    sf_buf_add_char(out, '"');
}

static void add_patch(struct sf_buf *out, const struct review *review, const struct sf_ring *ring,
                      const struct sf_marks *marks)
{
    const struct sf_marks *asked = &review->write.asked;
    if (sf_marks_equal(asked, marks))
        return;
    struct map labels = {"/metadata/labels", sf_is_object(review->metadata[LABELS])};
    struct map annotations = {"/metadata/annotations", sf_is_object(review->metadata[ANNOTATIONS])};
    struct sf_buf patch = {0};
    sf_buf_reserve(&patch, 512);
    patch_entry(&patch, &labels, ring->label_key, asked->shard, marks->shard);
    patch_entry(&patch, &labels, ring->drain_key, asked->drain, marks->drain);
    patch_entry(&patch, &annotations, ring->assigned_key, asked->assigned, marks->assigned);
    patch_entry(&patch, &annotations, ring->load_key, asked->load, marks->load);
    sf_buf_add_char(&patch, ']');
    add_encoded_patch(out, patch.data, patch.size);
    sf_buf_free(&patch);
}

static char *warning_text(const struct review *review, const struct sf_ring *ring,
                          enum sf_admission_warning warning)
{
    const struct sf_admission_request *write = &review->write;
    switch (warning) {
    case SF_WARN_HANDOFF:
        return sf_format("%s was not changed: the object is being handed from shard %s to %s; "
                         "try again once it has arrived",
                         ring->label_key, write->before.shard, write->before.drain);
    case SF_WARN_DEDICATION:
        return sf_format("the pin to shard %s was not kept: that shard does not serve tenant "
                         "\"%s\" here; see spec.shards of ShardRing %s",
                         sf_marks_destination(&write->asked), review->subject.tenant, ring->name);
    case SF_WARN_OWNED:
        return sf_format("%s was not changed: the object stays with its owner; pin that instead",
                         ring->label_key);
    case SF_WARN_NONE:
        break;
    }
    return NULL;
}

static void add_verdict(struct sf_buf *out, const struct review *review,
                        const struct sf_roster *roster)
{
    struct sf_admission admission = sf_admit(roster, &review->write);
    add_patch(out, review, roster->ring, &admission.marks);
    char *warning = warning_text(review, roster->ring, admission.warning);
    if (!warning)
        return;
    sf_buf_add_text(out, ",\"warnings\":[");
    add_text(out, warning);
    sf_buf_add_char(out, ']');
    free(warning);
}

enum sf_review_outcome sf_review(const char *body, size_t size,
                                 const struct sf_review_context *context, struct sf_buf *out)
{
    struct review review = {0};
    sf_json_pick_at(sf_parse(body, size), "/request", REQUEST_FIELDS, request_keys, review.request);
    if (!sf_is_string(review.request[UID]))
        return SF_REVIEW_MALFORMED;

    bool ours = read_write(&review, context);
    if (ours && review.write.relation == SF_INDEPENDENT && !find_tenant(&review, context) &&
        context->wanted_owner)
        return SF_REVIEW_NEEDS_TENANT;
    if (ours && sf_admission_needs_owner(context->roster->ring, &review.write) &&
        !find_owner(&review, context))
        return SF_REVIEW_NEEDS_OWNER;

    sf_buf_add_text(out, "{\"apiVersion\":\"admission.k8s.io/v1\",\"kind\":\"AdmissionReview\","
                         "\"response\":{\"allowed\":true,\"uid\":");
    sf_buf_add_value(out, review.request[UID]);
    if (ours)
        add_verdict(out, &review, context->roster);
    bool probed = context->roster && is_probe(review.request);
    if (probed)
        add_encoded_patch(out, probe_patch, sizeof probe_patch - 1);
    sf_buf_add_text(out, "}}");
    return probed ? SF_REVIEW_PROBED : SF_REVIEW_ANSWERED;
}
