#include "hook/access.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"

#include <shardfleet/client.h>
#include <string.h>

static sf_status read_source(sf_reconcile *rc, const struct sf_hook_source *source,
                             struct sf_arena *arena, char **text, struct sf_error *err)
{
    *text = sf_arena_strdup(arena, source->text);
    if (!source->resource)
        return SF_OK;
    const sf_object *object;
    sf_status status = sf_call(rc,
                               &(sf_request){.size = sizeof(sf_request),
                                             .api_version = "v1",
                                             .resource = source->resource,
                                             .namespace_name = source->namespace_name,
                                             .name = source->name},
                               &object);
    if (status != SF_OK)
        return sf_fail(err, status == SF_ETHROTTLED ? SF_ESERVER : status, "%s", sf_last_error(rc));
    sf_value value = sf_member(sf_get(object, "/data"), source->key);
    *text = sf_same(source->resource, "secrets") ? sf_from_base64(value, NULL)
                                                 : sf_to_string(value, NULL);
    sf_arena_keep(arena, *text, free);
    if (!sf_is_empty(*text))
        return SF_OK;
    return sf_fail(err, SF_EINVAL, "%s %s/%s has nothing under the key %s", source->resource,
                   source->namespace_name, source->name, source->key);
}

/* A value that was read from a file usually ends with a newline. */
static const char *trimmed(char *text)
{
    size_t size = strlen(text);
    while (size && strchr(" \t\r\n", text[size - 1]))
        text[--size] = '\0';
    return text;
}

sf_status sf_hook_credentials_read(sf_reconcile *rc, const struct sf_hook_access *access,
                                   struct sf_hook_credentials *credentials, struct sf_error *err)
{
    struct sf_arena *arena = &credentials->arena;
    char *texts[SF_HOOK_SOURCE_COUNT];
    for (size_t i = 0; i < SF_HOOK_SOURCE_COUNT; i++) {
        sf_status status = read_source(rc, &access->sources[i], arena, &texts[i], err);
        if (status != SF_OK)
            return status;
    }
    credentials->ca_pem = texts[SF_HOOK_CA];
    credentials->certificate_pem = texts[SF_HOOK_CERTIFICATE];
    credentials->key_pem = texts[SF_HOOK_KEY];

    struct sf_buf header = {0};
    if (texts[SF_HOOK_TOKEN]) {
        sf_buf_printf(&header, "Authorization: %s %s", access->scheme,
                      trimmed(texts[SF_HOOK_TOKEN]));
    } else if (texts[SF_HOOK_USERNAME] && texts[SF_HOOK_PASSWORD]) {
        const char *pair = sf_arena_format(arena, "%s:%s", trimmed(texts[SF_HOOK_USERNAME]),
                                           trimmed(texts[SF_HOOK_PASSWORD]));
        sf_buf_add_text(&header, "Authorization: Basic ");
        sf_buf_add_base64(&header, pair, strlen(pair));
    }
    credentials->header = sf_arena_keep(arena, header.data, free);
    if (header.data && strpbrk(header.data, "\r\n"))
        return sf_fail(err, SF_EINVAL, "the token in Secret %s has a line break in it",
                       access->sources[SF_HOOK_TOKEN].name);
    return SF_OK;
}
