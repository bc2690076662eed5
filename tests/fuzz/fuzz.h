/* What the fuzz targets share. A target states its promises with assert(). */
#ifndef FUZZ_H
#define FUZZ_H

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"

#include <assert.h>
#include <string.h>

/* Each target defines this. `text` is exactly `size` bytes, with no NUL after them. */
void fuzz(const char *text, size_t size);

bool is_json(sf_value value);

#endif
