/* Names for content, and for things that must differ from all others. */
#ifndef SF_WORKSPACE_DIGEST_H
#define SF_WORKSPACE_DIGEST_H

#include "base/arena.h"

/* The SHA-256 of the bytes, in hex. */
char *sf_sha256(struct sf_arena *arena, const void *bytes, size_t size);
/* The first `digits` of the SHA-256 of a text. */
char *sf_short_sha256(struct sf_arena *arena, const char *text, size_t digits);
/* Twelve random characters. The first is a letter, so YAML never takes it for a number. */
char *sf_unique_id(struct sf_arena *arena);

#endif
