#include "support/http.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/scratch.h"

static void close_handle(void *handle)
{
    curl_easy_cleanup(*(CURL **)handle);
    *(CURL **)handle = NULL;
}

/* One for each thread, so that its calls reuse a connection. */
static CURL *thread_handle(void)
{
    static _Thread_local CURL **handle;
    if (!handle)
        handle = test_alloc(sizeof *handle);
    if (!*handle) {
        *handle = curl_easy_init();
        test_defer(close_handle, handle);
    }
    curl_easy_reset(*handle);
    return *handle;
}

static struct curl_slist *request_headers(const struct http_call *call)
{
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    const char *type = call->content_type ? call->content_type : "application/json";
    if (call->body)
        headers = curl_slist_append(headers, textf("Content-Type: %s", type));
    if (call->accept)
        headers = curl_slist_append(headers, textf("Accept: %s", call->accept));
    if (call->token)
        headers = curl_slist_append(headers, textf("Authorization: Bearer %s", call->token));
    return headers;
}

static void configure(CURL *curl, const struct http_call *call)
{
    curl_easy_setopt(curl, CURLOPT_URL, call->url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method ? call->method : "GET");
    if (call->body)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call->body);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "test");
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, 60L);
    curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(curl, CURLOPT_CAINFO, call->ca_file);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, call->insecure ? 0L : 1L);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, call->insecure ? 0L : 2L);
}

struct reply http_send(const struct http_call *call)
{
    char *body, *headers;
    size_t body_size, headers_size;
    FILE *body_stream = open_memstream(&body, &body_size);
    FILE *headers_stream = open_memstream(&headers, &headers_size);
    struct curl_slist *sent_headers = request_headers(call);

    CURL *curl = thread_handle();
    configure(curl, call);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, sent_headers);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, body_stream);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, headers_stream);
    CURLcode code = curl_easy_perform(curl);
    curl_slist_free_all(sent_headers);
    fclose(body_stream);
    fclose(headers_stream);

    struct reply reply = {.body = test_keep(body), .headers = test_keep(headers)};
    if (code != CURLE_OK) {
        reply.body = textf("%s: %s", call->url, curl_easy_strerror(code));
        return reply;
    }
    long status;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    reply.status = (int)status;
    reply.json = sf_parse(body, body_size);
    return reply;
}

struct reply local_get(int port, const char *path)
{
    return http_send(&(struct http_call){.url = textf("http://127.0.0.1:%d%s", port, path)});
}

/* The length of the name="value" at the start of `pair`. */
static size_t pair_length(const char *pair)
{
    const char *at = strchr(pair, '"');
    REQUIRE(at != NULL);
    for (at++; *at && *at != '"'; at++)
        at += at[0] == '\\' && at[1];
    REQUIRE(*at == '"');
    return (size_t)(at + 1 - pair);
}

/* The pair that follows the brace or comma at `at`, or NULL at the end of the set. */
static const char *pair_at(const char *at)
{
    if (*at != '{' && *at != ',')
        return NULL;
    at += 1 + strspn(at + 1, " ");
    return *at == '}' ? NULL : at;
}

static bool has_pair(const char *labels, const char *wanted)
{
    for (const char *pair = pair_at(labels); pair; pair = pair_at(pair + pair_length(pair)))
        if (strncmp(pair, wanted, pair_length(wanted)) == 0)
            return true;
    return false;
}

static bool series_matches(const char *line, const char *query)
{
    size_t name_length = strcspn(query, "{");
    if (strcspn(line, "{ ") != name_length || strncmp(line, query, name_length) != 0)
        return false;
    for (const char *pair = pair_at(query + name_length); pair;
         pair = pair_at(pair + pair_length(pair)))
        if (!has_pair(line + name_length, pair))
            return false;
    return true;
}

double metric_in(const char *exposition, const char *query)
{
    double sum = 0;
    bool found = false;
    char *rest = textf("%s", exposition);
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *value = strrchr(line, ' ');
        if (value && series_matches(line, query)) {
            sum += strtod(value, NULL);
            found = true;
        }
    }
    return found ? sum : -1;
}

double metric_value(int port, const char *query)
{
    struct reply reply = local_get(port, "/metrics");
    return reply.status == 200 ? metric_in(reply.body, query) : -1;
}

const char *json_text(sf_value root, const char *pointer)
{
    sf_value value = sf_at(root, pointer);
    if (sf_is_string(value))
        return test_keep(sf_to_string(value, NULL));
    return value.json ? test_keep(strndup(value.json, value.size)) : "";
}

bool json_is(sf_value root, const char *pointer, const char *expected)
{
    return strcmp(json_text(root, pointer), expected) == 0;
}
