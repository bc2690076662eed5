/* Names, and the escapes that keep users' text from being read as anything else. */
#ifndef SF_BASE_TEXT_H
#define SF_BASE_TEXT_H

#include "base/buf.h"

#include <stdint.h>

/* String equality in which NULL equals only NULL. */
bool sf_same(const char *a, const char *b);
bool sf_has_prefix(const char *text, const char *prefix);
bool sf_has_suffix(const char *text, const char *suffix);
/* True for NULL and "". */
bool sf_is_empty(const char *text);
/* XXH3. Names of Leases and stored annotations are made from it: never change it. */
uint64_t sf_hash_text(const char *text, uint64_t seed);

/* RFC 1123, as Kubernetes applies it: at most 63 characters, and 253 for a subdomain. */
bool sf_is_dns_label(const char *text);
bool sf_is_dns_subdomain(const char *text);

/* The length of the UTF-8 character that starts `bytes`, or 0 if it is not valid. */
size_t sf_utf8_length(const char *bytes, size_t size);

/* A JSON string with its quotes. Bytes that are not UTF-8 become U+FFFD. */
void sf_buf_add_json_string(struct sf_buf *buf, const char *bytes, size_t size);
/* One segment of a JSON Pointer, without the leading slash. */
void sf_buf_add_pointer_segment(struct sf_buf *buf, const char *key);
/* One segment of a URL's path, or one value of its query. */
void sf_buf_add_url_escaped(struct sf_buf *buf, const char *text);
/* Text for a terminal: control characters and invalid bytes are spelled out as \xNN. */
void sf_buf_add_printable(struct sf_buf *buf, const char *text);

void sf_buf_add_base64(struct sf_buf *buf, const void *bytes, size_t size);
/* Appends the decoded bytes, ignoring white space. Returns false if the text is not base64. */
bool sf_buf_add_unbase64(struct sf_buf *buf, const char *text, size_t size);

#endif
