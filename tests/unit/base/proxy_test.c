#include "base/alloc.h"
#include "base/proxy.h"
#include "support/harness.h"

#include <criterion/criterion.h>

static void clear_environment(void)
{
    const char *names[] = {"HTTP_PROXY",  "http_proxy", "HTTPS_PROXY",
                           "https_proxy", "NO_PROXY",   "no_proxy"};
    for (size_t i = 0; i < SF_COUNT_OF(names); i++)
        unsetenv(names[i]);
}

TestSuite(proxy, .init = clear_environment, .fini = test_finish, .timeout = 60);

static const char *proxy_for(const char *url)
{
    char *proxy = sf_proxy_for(url, NULL);
    return proxy ? test_keep(proxy) : "direct";
}

Test(proxy, is_chosen_by_the_scheme_and_from_capitals_first)
{
    setenv("ALL_PROXY", "all", 1);
    cr_expect_str_eq(proxy_for("https://a.test"), "direct");
    setenv("https_proxy", "socks5://lower", 1);
    cr_expect_str_eq(proxy_for("https://a.test"), "socks5h://lower");
    setenv("HTTPS_PROXY", "upper", 1);
    cr_expect_str_eq(proxy_for("https://a.test"), "upper");
    cr_expect_str_eq(proxy_for("http://a.test"), "direct");
    setenv("HTTP_PROXY", "plain", 1);
    cr_expect_str_eq(proxy_for("http://a.test"), "plain");
}

Test(proxy, is_passed_by_for_loopback_and_what_no_proxy_lists)
{
    const struct {
        const char *no_proxy, *url;
        bool direct;
    } cases[] = {
        {"", "https://localhost:1/x", true},
        {"", "https://127.9.9.9", true},
        {"", "https://[::1]:6443", true},
        {"", "https://localhost.test", false},
        {" , ,", "https://a.test.", false},
        {"x, *", "https://a.test", true},
        {"a.test", "https://A.Test/p?q", true},
        {"A.test", "https://user:pw@b.a.test", true},
        {"a.test", "https://ba.test", false},
        {".a.test", "https://a.test", false},
        {".a.test", "https://b.a.test", true},
        {"*.a.test", "https://b.a.test:6443", true},
        {"*.a.test", "https://a.test", false},
        {"a.test:443", "https://a.test", true},
        {"a.test:443", "https://a.test:6443", false},
        {"x,\t*.a.test:6443 ", "https://b.a.test:6443", true},
        {"192.0.2.1", "https://192.0.2.1:6443", true},
        {"192.0.2.1:6443", "https://192.0.2.1", false},
        {"2.1", "https://192.0.2.1", false},
        {"192.0.2.0/25", "https://192.0.2.127", true},
        {"192.0.2.0/25", "https://192.0.2.128", false},
        {"192.0.2.0/33,192.0.2.0/,/8", "https://192.0.2.0", false},
        {"::/0", "https://192.0.2.1", false},
        {"2001:db8::/32", "https://[2001:DB8::7]:6443", true},
        {"2001:db8:0::7", "https://[2001:db8::7]", true},
        {"[2001:db8::7]:6443", "https://[2001:db8::7]:6443", true},
        {"[2001:db8::7]:6443", "https://[2001:db8::7]", false},
    };
    setenv("HTTPS_PROXY", "proxy", 1);
    for (size_t i = 0; i < SF_COUNT_OF(cases); i++) {
        setenv("NO_PROXY", cases[i].no_proxy, 1);
        cr_expect_str_eq(proxy_for(cases[i].url), cases[i].direct ? "direct" : "proxy", "%s by %s",
                         cases[i].url, cases[i].no_proxy);
    }
}
