#include "workspace/digest.h"

#include "base/clock.h"

#include <inttypes.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

char *sf_sha256(struct sf_arena *arena, const void *bytes, size_t size)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256(bytes, size, digest);
    char *hex = sf_arena_alloc(arena, 2 * sizeof digest + 1, 1);
    for (size_t i = 0; i < sizeof digest; i++)
        snprintf(hex + 2 * i, 3, "%02x", digest[i]);
    return hex;
}

char *sf_short_sha256(struct sf_arena *arena, const char *text, size_t digits)
{
    char *hex = sf_sha256(arena, text, strlen(text));
    hex[digits] = '\0';
    return hex;
}

char *sf_unique_id(struct sf_arena *arena)
{
    return sf_arena_format(arena, "r%011" PRIx64, sf_random() >> 20);
}
