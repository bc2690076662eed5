/* The metadata of an object in Kubernetes' protobuf encoding, read and rewritten with no schema:
 * every kind keeps its ObjectMeta in field 1. Pure, and linear in the input. */
#ifndef SF_SHARD_WRAP_PROXY_PROTOBUF_H
#define SF_SHARD_WRAP_PROXY_PROTOBUF_H

#include "base/json.h"

/* Appends a JSON object with the `name`, `labels` and `ownerReferences` that the bytes have. */
sf_status sf_protobuf_read_metadata(const char *bytes, size_t size, struct sf_buf *json,
                                    struct sf_error *err);

/* Appends the object with that name, unless it is NULL, and with these labels set among its own.
 * `labels` is an object of strings, or missing. The bytes must have been read without an error. */
void sf_protobuf_edit_metadata(const char *bytes, size_t size, const char *name, sf_value labels,
                               struct sf_buf *out);

#endif
