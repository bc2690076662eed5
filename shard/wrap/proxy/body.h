/* The metadata of the object in a request, whichever way that is encoded. Pure. */
#ifndef SF_SHARD_WRAP_PROXY_BODY_H
#define SF_SHARD_WRAP_PROXY_BODY_H

#include "base/json.h"

enum sf_media {
    SF_MEDIA_UNKNOWN,
    SF_MEDIA_JSON,
    SF_MEDIA_YAML,
    SF_MEDIA_PROTOBUF,
    SF_MEDIA_APPLY,         /* YAML */
    SF_MEDIA_UNKNOWN_APPLY, /* such as CBOR */
    SF_MEDIA_MERGE_PATCH,   /* strategic or not */
    SF_MEDIA_JSON_PATCH,
};

/* From a Content-Type, which may be NULL. */
enum sf_media sf_media_of(const char *content_type);
/* False for the unknown ones, and for a JSON Patch, which is no object. */
bool sf_media_is_readable(enum sf_media media);

/* It borrows the bytes that it was read from, and the arena owns the rest. */
struct sf_body {
    enum sf_media media;
    const char *bytes; /* as JSON, unless it is protobuf */
    size_t size;
    bool was_converted; /* from YAML */
    sf_value metadata;  /* at least its name, labels and ownerReferences; may be missing */
};

/* Refuses whatever the server might read in another way, such as a label that is given twice. */
sf_status sf_body_read(struct sf_arena *arena, enum sf_media media, const char *bytes, size_t size,
                       struct sf_body *body, struct sf_error *err);

/* Appends the body, in the same media type, with that name unless it is NULL, and with these labels
 * set among its own. `labels` is an object of strings, or missing. */
void sf_body_write(const struct sf_body *body, const char *name, sf_value labels,
                   struct sf_buf *out);

#endif
