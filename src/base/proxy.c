#include "base/proxy.h"

#include "base/alloc.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <limits.h>
#include <string.h>

enum {
    MAPPED_PREFIX_BITS = 96 /* an IPv4 address is kept as ::ffff:a.b.c.d */
};

/* Its strings point into the text that it was split from. */
struct endpoint {
    const char *host;
    const char *port; /* NULL if none was given */
    bool is_address;
    struct in6_addr address;
};

static const char *variable(const char *name, const char *alias)
{
    const char *value = getenv(name);
    return sf_is_empty(value) ? getenv(alias) : value;
}

static bool parse_address(const char *text, struct in6_addr *address)
{
    *address = (struct in6_addr){.s6_addr = {[10] = 0xff, [11] = 0xff}};
    return inet_pton(AF_INET, text, &address->s6_addr[MAPPED_PREFIX_BITS / CHAR_BIT]) == 1 ||
           inet_pton(AF_INET6, text, address) == 1;
}

/* From "host", "host:port", "[address]:port" or a bare IPv6 address. */
static struct endpoint split(char *text)
{
    for (char *c = text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    char *bracket = *text == '[' ? strchr(text, ']') : NULL;
    char *colon = strchr(bracket ? bracket : text, ':');
    struct endpoint endpoint = {.host = bracket ? text + 1 : text};
    if (bracket)
        *bracket = '\0';
    if (colon && !strchr(colon + 1, ':')) {
        *colon = '\0';
        endpoint.port = colon[1] ? colon + 1 : NULL;
    }
    endpoint.is_address = parse_address(endpoint.host, &endpoint.address);
    return endpoint;
}

static bool is_in_network(const struct endpoint *target, const char *network, long bits)
{
    struct in6_addr address;
    if (!target->is_address || !parse_address(network, &address) ||
        IN6_IS_ADDR_V4MAPPED(&address) != IN6_IS_ADDR_V4MAPPED(&target->address))
        return false;
    bits += strchr(network, ':') ? 0 : MAPPED_PREFIX_BITS;
    if (bits > (long)sizeof address * CHAR_BIT)
        return false;
    for (long bit = 0; bit < bits; bit++) {
        unsigned difference =
            address.s6_addr[bit / CHAR_BIT] ^ target->address.s6_addr[bit / CHAR_BIT];
        if (difference & (0x80U >> (bit % CHAR_BIT)))
            return false;
    }
    return true;
}

static bool is_loopback(const struct endpoint *target)
{
    return sf_same(target->host, "localhost") || is_in_network(target, "127.0.0.0", 8) ||
           is_in_network(target, "::1", 128);
}

/* "example.com" stands for itself and all below it; ".example.com" and "*.example.com" only for
 * what is below. */
static bool is_in_domain(const char *host, const char *domain)
{
    domain += sf_has_prefix(domain, "*.");
    if (!*domain || !sf_has_suffix(host, domain))
        return false;
    size_t before = strlen(host) - strlen(domain);
    return *domain == '.' || !before || host[before - 1] == '.';
}

static bool entry_matches(char *entry, const struct endpoint *target)
{
    if (sf_same(entry, "*"))
        return true;
    char *slash = strchr(entry, '/');
    if (slash) {
        *slash++ = '\0';
        size_t digits = strspn(slash, "0123456789");
        return digits && digits <= 3 && !slash[digits] &&
               is_in_network(target, entry, strtol(slash, NULL, 10));
    }
    struct endpoint listed = split(entry);
    if (listed.port && !sf_same(listed.port, target->port))
        return false;
    if (listed.is_address || target->is_address)
        return listed.is_address && target->is_address &&
               IN6_ARE_ADDR_EQUAL(&listed.address, &target->address);
    return is_in_domain(target->host, listed.host);
}

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t size = strlen(text); size && isspace((unsigned char)text[size - 1]); size--)
        text[size - 1] = '\0';
    return text;
}

static bool is_exempt(const struct endpoint *target)
{
    char *list = sf_strdup(variable("NO_PROXY", "no_proxy"));
    bool exempt = is_loopback(target);
    for (char *rest = list; rest && !exempt;)
        exempt = entry_matches(trim(strsep(&rest, ",")), target);
    free(list);
    return exempt;
}

char *sf_proxy_spell(const char *proxy_url)
{
    /* In Go, the proxy resolves the name. */
    if (sf_has_prefix(proxy_url, "socks5://"))
        return sf_format("socks5h%s", strchr(proxy_url, ':'));
    return sf_strdup(proxy_url);
}

char *sf_proxy_for(const char *url, const char *connect_to)
{
    bool secure = strncasecmp(url, "https:", strlen("https:")) == 0;
    const char *proxy =
        secure ? variable("HTTPS_PROXY", "https_proxy") : variable("HTTP_PROXY", "http_proxy");
    if (sf_is_empty(proxy))
        return NULL;

    const char *scheme_end = strstr(url, "://");
    const char *start = scheme_end ? scheme_end + strlen("://") : url;
    char *authority = connect_to ? sf_strdup(connect_to) : sf_strndup(start, strcspn(start, "/?#"));
    char *user_end = strrchr(authority, '@');
    struct endpoint target = split(user_end ? user_end + 1 : authority);
    if (!target.port)
        target.port = secure ? "443" : "80";
    bool exempt = is_exempt(&target);
    free(authority);
    return exempt ? NULL : sf_proxy_spell(proxy);
}
