#include "kube/redis_url.h"

#include "base/alloc.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(redis_url, .timeout = 60);

static struct sf_redis_url url;
static struct sf_error err;

Test(redis_url, gives_every_part)
{
    cr_assert_eq(
        sf_redis_url_parse("rediss://me:p%40ss@[::1]:7000/2?ca=/a%20b&cert=c&key=k\n", &url, &err),
        SF_OK);
    cr_assert(url.tls);
    cr_assert_str_eq(url.address, "[::1]:7000");
    cr_assert_str_eq(url.user, "me");
    cr_assert_str_eq(url.password, "p@ss");
    cr_assert_str_eq(url.database, "2");
    cr_assert_str_eq(url.ca_file, "/a b");
    cr_assert_str_eq(url.cert_file, "c");
    cr_assert_str_eq(url.key_file, "k");
    sf_redis_url_free(&url);
}

Test(redis_url, a_password_needs_no_user)
{
    static const char *const texts[] = {"redis://:secret@cache", "redis://secret@cache/"};
    for (size_t i = 0; i < SF_COUNT_OF(texts); i++) {
        cr_assert_eq(sf_redis_url_parse(texts[i], &url, &err), SF_OK);
        cr_assert(!url.user && !url.database && !url.tls);
        cr_assert_str_eq(url.password, "secret");
        cr_assert_str_eq(url.address, "cache:6379");
        sf_redis_url_free(&url);
    }
}

Test(redis_url, a_mistyped_one_is_refused_without_being_quoted)
{
    static const char *const texts[] = {
        "secret@cache:6379",          "http://:secret@cache",    "redis://:sec/secret@cache",
        "redis://secret:12/34@cache", "redis://secret#x@cache",  "redis://secret?x@cache",
        "redis://cache?secret=1",     "redis://cache?ca=secret", "redis://:secret@",
    };
    for (size_t i = 0; i < SF_COUNT_OF(texts); i++) {
        cr_assert_eq(sf_redis_url_parse(texts[i], &url, &err), SF_EINVAL, "%s", texts[i]);
        cr_assert(strstr(err.message, "--redis-url") && !strstr(err.message, "secret"));
    }
}
