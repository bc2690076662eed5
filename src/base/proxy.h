/* Which proxy the environment names for a URL, by the rules of Go's standard library, which are
 * kubectl's. libcurl's own differ: it reads ALL_PROXY, and knows no ports or "*." in NO_PROXY. */
#ifndef SF_BASE_PROXY_H
#define SF_BASE_PROXY_H

/* A URL in libcurl's spelling, to free(), or NULL to connect directly. `connect_to`, unless it is
 * NULL, is the "host:port" that is dialled in place of the URL's. */
char *sf_proxy_for(const char *url, const char *connect_to);

/* A copy to free() of a proxy's URL, with the meaning to libcurl that it has in Go. */
char *sf_proxy_spell(const char *proxy_url);

#endif
