/* Writing JSON values for a reader of YAML. Pure. */
#ifndef SF_BASE_YAML_WRITER_H
#define SF_BASE_YAML_WRITER_H

#include "base/json.h"

/* Appends the value as JSON that means the same when it is read as YAML, which not all JSON does:
 * YAML has no "\/" and no surrogate pairs, and takes some raw characters for line breaks. */
void sf_buf_add_as_yaml(struct sf_buf *out, sf_value value);

/* Appends the value as a YAML document in block style, as kubectl prints one. */
void sf_buf_add_block_yaml(struct sf_buf *out, sf_value value);

#endif
