/* Whatever is asked, an answer is valid JSON that allows the request. */
#include "fuzz.h"
#include "kube/object.h"
#include "webhook/review.h"

static const struct sf_resource sites = {.api_version = "example.com/v1",
                                         .group = "example.com",
                                         .plural = "sites",
                                         .kind = "Site",
                                         .namespaced = true};

static struct sf_ring *make_ring(const char *protocol)
{
    char *text = sf_format(
        "{\"metadata\":{\"name\":\"r\"},\"spec\":{\"leaseNamespace\":\"n\",\"labelKey\":\"shard\","
        "%s\"resources\":[{\"group\":\"example.com\",\"resource\":\"sites\","
        "\"owns\":[{\"group\":\"\",\"resource\":\"configmaps\"}]}]}}",
        protocol);
    const sf_object *object = sf_object_new(sf_parse(text, strlen(text)), NULL, NULL);
    struct sf_ring *ring;
    sf_status status = sf_ring_parse(object, &ring, NULL);
    assert(status == SF_OK);
    sf_object_unref(object);
    free(text);
    return ring;
}

static const struct sf_resource *owner_resource(void *user, sf_value reference)
{
    (void)user;
    return sf_string_is(sf_member(reference, "kind"), "Site") ? &sites : NULL;
}

static void check_answer(const struct sf_buf *out)
{
    sf_value response = sf_member(sf_parse(out->data, out->size), "response");
    assert(sf_to_bool(sf_member(response, "allowed"), false));
    char *encoded = sf_to_string(sf_member(response, "patch"), NULL);
    if (!encoded)
        return;
    struct sf_buf patch = {0};
    bool decoded = sf_buf_add_unbase64(&patch, encoded, strlen(encoded));
    assert(decoded && sf_count(sf_parse(patch.data, patch.size)) > 0);
    SF_EACH (operation, sf_buf_value(&patch)) {
        char *path = sf_to_string(sf_member(operation.value, "path"), NULL);
        assert(path && sf_has_prefix(path, "/metadata"));
        free(path);
    }
    sf_buf_free(&patch);
    free(encoded);
}

void fuzz(const char *text, size_t size)
{
    static const struct sf_shard shards[] = {{"a", SF_SHARD_LIVE}, {"b", SF_SHARD_DOWN}};
    static struct sf_ring *rings[3];
    if (!rings[0]) {
        rings[0] = make_ring("");
        rings[1] = make_ring("\"protocol\":\"LeaderElection\",\"shards\":[{\"name\":\"a\","
                             "\"leases\":[{\"namespace\":\"n\",\"name\":\"a\"}]}],");
        rings[2] = make_ring("\"protocol\":\"ControllerRing\",");
    }
    for (size_t i = 0; i < SF_COUNT_OF(rings); i++) {
        struct sf_roster roster = {rings[i], shards, SF_COUNT_OF(shards)};
        struct sf_review_owner owner;
        struct sf_review_context context = {
            .roster = &roster, .owner_resource = owner_resource, .wanted_owner = &owner};
        struct sf_buf out = {0};
        enum sf_review_outcome outcome = sf_review(text, size, &context, &out);
        if (outcome == SF_REVIEW_NEEDS_OWNER || outcome == SF_REVIEW_NEEDS_TENANT) {
            context.wanted_owner = NULL;
            context.owner_metadata = SF_JSON("{\"uid\":\"u\",\"labels\":{\"shard\":\"a\"}}");
            outcome = sf_review(text, size, &context, &out);
        }
        if (outcome != SF_REVIEW_MALFORMED)
            check_answer(&out);
        sf_buf_free(&out);
    }
}
