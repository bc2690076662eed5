/* Durations survive printing. Timestamps and Redis URLs, which are as short, ride along. */
#include "base/clock.h"
#include "fuzz.h"
#include "kube/redis_url.h"

void fuzz(const char *text, size_t size)
{
    char *terminated = sf_strndup(text, size);
    struct sf_error err;
    int64_t parsed;
    if (sf_duration_parse(terminated, &parsed, &err) == SF_OK) {
        int64_t again = -1;
        sf_duration_parse(sf_duration_text(parsed).text, &again, &err);
        assert(parsed >= 0 && parsed < SF_NEVER && again == parsed);
    }
    sf_timestamp_parse(terminated, &parsed);
    struct sf_redis_url url = {0};
    if (sf_redis_url_parse(terminated, &url, &err) == SF_OK)
        assert(!strchr(url.address, '@'));
    sf_redis_url_free(&url);
    free(terminated);
}
