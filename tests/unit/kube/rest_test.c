#include "base/json.h"
#include "kube/rest.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(rest, .timeout = 60);

#define TARGET(...) target(&(struct sf_kube_request){__VA_ARGS__})

static const char *target(const struct sf_kube_request *request)
{
    struct sf_buf url = {0};
    struct sf_error err;
    sf_status status = sf_rest_target(request, &url, &err);
    const char *text = test_keep(sf_buf_take(&url));
    return status == SF_OK ? text : "refused";
}

Test(rest, spells_urls)
{
    cr_expect_str_eq(TARGET(SF_GET, &sf_secrets), "/api/v1/secrets");
    cr_expect_str_eq(TARGET(SF_CREATE, &sf_secrets, "ns", "a"), "/api/v1/namespaces/ns/secrets");
    cr_expect_str_eq(
        TARGET(SF_APPLY, &sf_namespaces, "ns", "a b?", "status", .field_manager = "m&"),
        "/api/v1/namespaces/a%20b%3F/status?fieldManager=m%26&force=true");
    cr_expect_str_eq(
        TARGET(SF_GET, &sf_leases, "ns", .label_selector = "k in (a)", .watch_from = 7,
               .watch_seconds = 30),
        "/apis/coordination.k8s.io/v1/namespaces/ns/leases?labelSelector=k%20in%20%28a%29"
        "&watch=true&allowWatchBookmarks=true&resourceVersion=7&timeoutSeconds=30");
}

Test(rest, refuses_a_name_that_would_mean_another_url)
{
    const char *names[] = {"", ".", "..", "a/b", "%2e"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        cr_expect_str_eq(TARGET(SF_GET, &sf_secrets, "ns", names[i]), "refused");
        cr_expect_str_eq(TARGET(SF_GET, &sf_secrets, names[i], "a"), "refused");
    }
    cr_expect_str_eq(TARGET(SF_GET, &sf_secrets, "ns", "a", ".."), "refused");
    cr_expect_str_eq(TARGET(SF_DELETE, &sf_secrets, "ns"), "refused");
}

Test(rest, classifies_replies_whatever_their_bodies)
{
    const struct {
        int code;
        sf_status status;
        const char *body;
    } cases[] = {
        {200, SF_OK, "{}"},
        {200, SF_ESERVER, "<html>"},
        {200, SF_ESERVER, ""},
        {302, SF_ESERVER, ""},
        {403, SF_EFORBIDDEN, jsonf("{'message': 'User \\' cannot '}")},
        {403, SF_EFORBIDDEN, jsonf("{'message': ' cannot User \\''}")},
        {404, SF_ENOTFOUND, jsonf("{'details': {'name': 'a'}}")},
        {404, SF_ENOTINSTALLED, "404 page not found"},
        {409, SF_ECONFLICT, "null"},
        {410, SF_EGONE, jsonf("{'message': 'two\\nlines'}")},
        {413, SF_ETOOLARGE, ""},
        {504, SF_EGONE, jsonf("{'message': 'Timeout: Too large resource version: 9, current: 1'}")},
        {504, SF_ESERVER, jsonf("{'message': 3, 'details': {'causes': 4}}")},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct sf_http_result result = {
            .code = cases[i].code, .body = cases[i].body, .body_size = strlen(cases[i].body)};
        struct sf_kube_request request = {SF_GET, &sf_secrets, "ns", "a"};
        struct sf_error err = {0};
        sf_value body;
        cr_expect_eq(sf_rest_judge(&request, "s", &result, &body, &err), cases[i].status, "%zu", i);
        cr_expect(!cases[i].status || strstr(err.message, "get secrets ns/a: ") == err.message);
        cr_expect_null(strchr(err.message, '\n'));
    }
}

#define DELAY(verb, status, tries, ...)                                                            \
    sf_rest_retry_delay_ms((verb), (status), &(struct sf_http_result){__VA_ARGS__}, (tries))

Test(rest, repeats_only_what_is_safe_to_repeat)
{
    cr_expect_eq(DELAY(SF_GET, SF_EUNREACHABLE, 1, .sent = true), 100);
    cr_expect_eq(DELAY(SF_CREATE, SF_EUNREACHABLE, 2, .sent = false), 200);
    cr_expect_eq(DELAY(SF_CREATE, SF_EUNREACHABLE, 1, .sent = true), -1);
    cr_expect_eq(DELAY(SF_CREATE, SF_ESERVER, 1, .sent = true, .code = 500), -1);
    cr_expect_eq(DELAY(SF_GET, SF_EFORBIDDEN, 1, .sent = true, .code = 403), -1);
    cr_expect_eq(DELAY(SF_GET, SF_EUNREACHABLE, 1, .tls_failed = true), -1);
}

Test(rest, honours_retry_after_and_gives_up_in_the_end)
{
    cr_expect_eq(
        DELAY(SF_CREATE, SF_ETHROTTLED, 9, .sent = true, .code = 429, .retry_after_ms = 7000),
        7000);
    cr_expect_eq(
        DELAY(SF_CREATE, SF_ESERVER, 1, .sent = true, .code = 503, .retry_after_ms = 999000),
        60000);
    cr_expect_eq(DELAY(SF_GET, SF_ETHROTTLED, 10, .code = 429), -1);
    cr_expect_eq(DELAY(SF_GET, SF_ESERVER, 4, .code = 500), -1);
    cr_expect_eq(DELAY(SF_GET, SF_ETIMEOUT, 2, .sent = true), -1);
}
