/* Short lists of words that are written where they are used, and end with NULL. Pure. */
#ifndef SF_BASE_WORDS_H
#define SF_BASE_WORDS_H

#include "base/text.h"

#include <shardfleet/value.h>

/* It lives until the end of the enclosing block. */
#define SF_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* `text` may be NULL. */
static inline bool sf_is_listed(const char *text, const char *const *words)
{
    while (*words && !sf_same(text, *words))
        words++;
    return *words != NULL;
}

/* The same for a JSON string. Any other value is not among them. */
static inline bool sf_string_is_listed(sf_value value, const char *const *words)
{
    while (*words && !sf_string_is(value, *words))
        words++;
    return *words != NULL;
}

#endif
