/* What an unquoted YAML scalar means. Pure. */
#ifndef SF_BASE_YAML_SCALAR_H
#define SF_BASE_YAML_SCALAR_H

#include "base/buf.h"

/* Appends the scalar as JSON, typed as kubectl types it: YAML 1.1, in which `no` is a boolean and
 * 010 is eight, less its timestamps and base 60. False for .inf and .nan, which JSON lacks. */
bool sf_yaml_add_plain_scalar(struct sf_buf *json, const char *text);

#endif
