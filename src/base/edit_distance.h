/* How far a name that was typed is from one that is known. */
#ifndef SF_BASE_EDIT_DISTANCE_H
#define SF_BASE_EDIT_DISTANCE_H

#include <stddef.h>

/* Levenshtein's distance, or SIZE_MAX if `known` has more than 63 characters. */
size_t sf_edit_distance(const char *typed, const char *known);

#endif
