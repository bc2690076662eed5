#include "base/edit_distance.h"

#include "base/alloc.h"
#include "base/duration.h"

#include <stdint.h>
#include <string.h>

size_t sf_edit_distance(const char *typed, const char *known)
{
    size_t row[64];
    size_t length = strlen(known);
    if (length >= SF_COUNT_OF(row))
        return SIZE_MAX;
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (*typed != known[j - 1]);
            diagonal = row[j];
            row[j] = (size_t)sf_min((int64_t)replaced, sf_min(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}
