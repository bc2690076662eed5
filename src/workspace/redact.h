/* Keeping known sensitive values out of text that people will see. Pure.
 *
 * A tool may quote a value whole, in part, or wrapped over lines, so each of its words is looked
 * for too. A value that was encoded or hashed on the way cannot be recognised. */
#ifndef SF_WORKSPACE_REDACT_H
#define SF_WORKSPACE_REDACT_H

#include "base/buf.h"

#include <shardfleet/value.h>

/* Zeroed, it is ready to use. */
struct sf_redactor {
    struct sf_needle *needles;
    size_t count;
};

/* Learns a value, or a file of them. The names in `name = value` and `"name": value` are not
 * taken for secrets, and nor are the values of public names. */
void sf_redactor_add(struct sf_redactor *redactor, const char *text);
/* Learns that text and none of its parts. False if it was known. */
bool sf_redactor_add_exactly(struct sf_redactor *redactor, const char *text);
/* One of the `count` texts that it has learnt. */
const char *sf_redactor_needle(const struct sf_redactor *redactor, size_t index);
/* Learns every string and number inside a value. */
void sf_redactor_add_json(struct sf_redactor *redactor, sf_value value);
/* Learns the user, the password and the query's values, other than `ref`. */
void sf_redactor_add_url(struct sf_redactor *redactor, const char *url);
/* Forgets each mere word of a value that this text, which anybody may read, has too. */
void sf_redactor_excuse(struct sf_redactor *redactor, const char *public_text);
void sf_redactor_free(struct sf_redactor *redactor);

/* Appends `text`, with "[redacted]" for what was learnt and for the credentials of any URL. */
void sf_redact(const struct sf_redactor *redactor, const char *text, struct sf_buf *out);
/* True if sf_redact() would change any key, string or number inside the value. */
bool sf_reveals(const struct sf_redactor *redactor, sf_value value);

/* True for a name such as DB_PASSWORD or apiKey. */
bool sf_name_tells_of_secret(const char *name);
/* True for a name such as AWS_REGION or project_id, whose value is no secret wherever it is kept.
 */
bool sf_name_is_public(const char *name);

#endif
