/* A load summary that is accepted can be used without further checks, and survives writing. */
#include "fuzz.h"
#include "kube/object.h"
#include "shard/ring/load.h"

static enum sf_load_status read_summary(const char *text, struct sf_arena *arena,
                                        struct sf_load *load)
{
    sf_doc *doc = sf_json_doc(arena);
    sf_set_value(doc, "",
                 SF_JSON("{\"metadata\":{\"name\":\"r.a\"},\"spec\":{\"holderIdentity\":\"a\","
                         "\"renewTime\":\"2027-01-01T00:00:01Z\",\"leaseDurationSeconds\":15}}"));
    sf_set_entry(doc, "/metadata/annotations", SF_LEASE_LOAD_ANNOTATION, text);
    const sf_object *lease = sf_object_new(sf_doc_value(doc), NULL, NULL);
    enum sf_load_status status = sf_load_of(lease, arena, load);
    sf_object_unref(lease);
    return status;
}

void fuzz(const char *text, size_t size)
{
    struct sf_arena arena = {0};
    struct sf_load load;
    if (read_summary(sf_arena_keep(&arena, sf_strndup(text, size), free), &arena, &load) ==
        SF_LOAD_REPORTED) {
        assert(load.total.workers >= 1 && load.total.load >= 0 && load.age_ms >= 0);
        for (size_t i = 0; i < load.figures.object_count; i++) {
            const struct sf_object_load *object = &load.figures.objects[i];
            assert(object->tenant && strchr(sf_load_object_name(&load, object, &arena), '/'));
        }
        struct sf_buf again = {0};
        sf_load_write(&load, &again);
        assert(is_json(sf_buf_value(&again)));
        sf_buf_free(&again);
    }
    sf_arena_clear(&arena);
}
