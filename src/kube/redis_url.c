#include "kube/redis_url.h"

#include "base/text.h"

#include <curl/curl.h>
#include <string.h>

static char *part_of(CURLU *parsed, CURLUPart part, unsigned flags, struct sf_arena *arena)
{
    char *text = NULL;
    if (curl_url_get(parsed, part, &text, flags) != CURLUE_OK)
        return NULL;
    sf_arena_keep(arena, text, curl_free);
    return text[0] ? text : NULL;
}

/* Returns false if the query has anything that we do not know. */
static bool read_query(char *query, struct sf_redis_url *url)
{
    for (char *pair; (pair = strsep(&query, "&"));) {
        const char *name = strsep(&pair, "=");
        if (sf_is_empty(pair))
            return false;
        const char *file =
            sf_arena_keep(&url->arena, curl_easy_unescape(NULL, pair, 0, NULL), curl_free);
        if (sf_same(name, "ca"))
            url->ca_file = file;
        else if (sf_same(name, "cert"))
            url->cert_file = file;
        else if (sf_same(name, "key"))
            url->key_file = file;
        else
            return false;
    }
    return true;
}

/* Returns what is wrong, or NULL. */
static const char *read_parts(const char *text, CURLU *parsed, struct sf_redis_url *url)
{
    struct sf_arena *arena = &url->arena;
    url->tls = sf_has_prefix(text, "rediss://");
    if (!url->tls && !sf_has_prefix(text, "redis://"))
        return "it must start with redis:// or rediss://";
    if (curl_url_set(parsed, CURLUPART_URL, text, CURLU_NON_SUPPORT_SCHEME) != CURLUE_OK ||
        strchr(text, '#'))
        return "write it as redis://:PASSWORD@HOST:PORT, with the password percent-encoded";

    const char *port = part_of(parsed, CURLUPART_PORT, 0, arena);
    const char *host = part_of(parsed, CURLUPART_HOST, 0, arena);
    if (!host)
        return "it names no host";
    url->address = sf_arena_format(arena, "%s:%s", host, port ? port : "6379");
    url->user = part_of(parsed, CURLUPART_USER, CURLU_URLDECODE, arena);
    url->password = part_of(parsed, CURLUPART_PASSWORD, CURLU_URLDECODE, arena);
    if (!url->password) { /* redis-cli reads a lone name as the password */
        url->password = url->user;
        url->user = NULL;
    }

    const char *path = part_of(parsed, CURLUPART_PATH, 0, arena);
    url->database = path && path[1] ? path + 1 : NULL;
    if (url->database && strspn(url->database, "0123456789") != strlen(url->database))
        return "its path must be a database's number, and the password percent-encoded";
    if (!read_query(part_of(parsed, CURLUPART_QUERY, 0, arena), url))
        return "its query may set only ca, cert and key, each to a file";
    if (!url->tls && (url->ca_file || url->cert_file || url->key_file))
        return "ca, cert and key need rediss://";
    return NULL;
}

sf_status sf_redis_url_parse(const char *text, struct sf_redis_url *url, struct sf_error *err)
{
    *url = (struct sf_redis_url){0};
    /* A Secret made from a file usually ends in a newline. */
    char *trimmed = sf_arena_strdup(&url->arena, text);
    for (size_t end = strlen(trimmed); end > 0 && strchr(" \r\n", trimmed[end - 1]);)
        trimmed[--end] = '\0';

    CURLU *parsed = curl_url();
    const char *problem = read_parts(trimmed, parsed, url);
    curl_url_cleanup(parsed);
    if (!problem)
        return SF_OK;
    sf_redis_url_free(url);
    return sf_fail(err, SF_EINVAL, "--redis-url is not a Redis URL: %s", problem);
}

void sf_redis_url_free(struct sf_redis_url *url)
{
    sf_arena_clear(&url->arena);
    *url = (struct sf_redis_url){0};
}
