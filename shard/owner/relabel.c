#include "shard/owner/relabel.h"

#include "base/json.h"
#include "base/text.h"
#include "kube/object.h"

struct sf_marks sf_object_marks(const struct sf_ring *ring, const sf_object *object)
{
    return sf_marks_of(ring, sf_object_metadata(object));
}

struct sf_kube_request sf_reread_request(const struct sf_resource *resource,
                                         const sf_object *object)
{
    return (struct sf_kube_request){
        .verb = SF_GET,
        .resource = resource,
        .namespace_name = sf_namespace(object),
        .name = sf_name(object),
        .metadata_only = true,
    };
}

const sf_object *sf_reread_result(const struct sf_kube_reply *reply, const char *uid)
{
    if (reply->status != SF_OK || !sf_string_is(sf_at(reply->body, "/metadata/uid"), uid))
        return NULL;
    return sf_object_new(reply->body, NULL, NULL);
}

static void change(sf_doc *patch, const char *map, const char *key, const char *from,
                   const char *to)
{
    if (!sf_same(from, to))
        sf_set_entry(patch, map, key, to[0] ? to : NULL);
}

void sf_relabel_patch(struct sf_buf *body, const struct sf_ring *ring, const sf_object *object,
                      const struct sf_marks *marks)
{
    sf_relabel_patch_with_note(body, ring, object, marks, NULL);
}

void sf_relabel_patch_with_note(struct sf_buf *body, const struct sf_ring *ring,
                                const sf_object *object, const struct sf_marks *marks,
                                const struct sf_given_up *note)
{
    struct sf_marks old = sf_object_marks(ring, object);
    sf_doc *patch = sf_doc_new();
    sf_set_string(patch, "/metadata/uid", sf_uid(object));
    sf_set_string(patch, "/metadata/resourceVersion", sf_resource_version(object));
    change(patch, "/metadata/labels", ring->label_key, old.shard, marks->shard);
    change(patch, "/metadata/labels", ring->drain_key, old.drain, marks->drain);
    change(patch, "/metadata/annotations", ring->assigned_key, old.assigned, marks->assigned);
    change(patch, "/metadata/annotations", ring->load_key, old.load, marks->load);
    struct sf_buf text = {0};
    if (note)
        sf_given_up_write(note, sf_resource_version(object), &text);
    if (note || old.given_up)
        sf_set_entry(patch, "/metadata/annotations", ring->given_up_key, text.data);
    sf_buf_free(&text);
    sf_buf_add_value(body, sf_doc_value(patch));
    sf_doc_free(patch);
}

struct sf_kube_request sf_relabel_request(const struct sf_resource *resource,
                                          const sf_object *object, const struct sf_buf *body)
{
    struct sf_kube_request request = sf_reread_request(resource, object);
    request.verb = SF_MERGE_PATCH;
    request.body = sf_buf_value(body);
    request.field_manager = SF_MOVE_MANAGER;
    return request;
}
