/* Walking the headers of a request or a reply. */
#ifndef SF_BASE_HTTP_HEADER_H
#define SF_BASE_HTTP_HEADER_H

/* Gets each header in the order sent. The strings are lent for the call. */
typedef void sf_http_header_visitor(void *user, const char *name, const char *value);

#endif
