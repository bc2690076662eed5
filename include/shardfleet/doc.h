/* Building JSON. A document belongs to one thread at a time.
 *
 * Each setter replaces what is at `path`, creating objects on the way. A path that ends in "/-"
 * appends to an array, creating it if need be, and "" is the whole document. */
#ifndef SHARDFLEET_DOC_H
#define SHARDFLEET_DOC_H

#include <shardfleet/value.h>

/* A new document, {} or a copy of `value`. Release it with sf_doc_free(), which accepts NULL. */
SF_API sf_doc *sf_doc_new(void);
SF_API sf_doc *sf_doc_from(sf_value value);
SF_API void sf_doc_free(sf_doc *doc);

/* The document as compact JSON. Valid until the document is next changed or freed. */
SF_API sf_value sf_doc_value(sf_doc *doc);

/* Bytes that are not UTF-8 become U+FFFD. A NULL `text` sets null. */
SF_API void sf_set_string(sf_doc *doc, const char *path, const char *text);
SF_API void sf_set_int(sf_doc *doc, const char *path, int64_t number);
SF_API void sf_set_bool(sf_doc *doc, const char *path, bool truth);
SF_API void sf_set_null(sf_doc *doc, const char *path);
/* Copies a value exactly. A missing value removes what is at `path`. */
SF_API void sf_set_value(sf_doc *doc, const char *path, sf_value value);
/* Sets the base64 of `data`, as a Secret's data is written. */
SF_API void sf_set_base64(sf_doc *doc, const char *path, const void *data, size_t size);

/* Set one member of the object at `path`, for keys that hold "/" or come from users, such as
 * labels. A NULL `text` sets null, which removes the key in a merge patch. */
SF_API void sf_set_entry(sf_doc *doc, const char *path, const char *key, const char *text);
SF_API void sf_set_entry_value(sf_doc *doc, const char *path, const char *key, sf_value value);

#endif
