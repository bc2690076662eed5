/* An error is a code for programs and one line for people, which names the step and the remedy. */
#ifndef SF_BASE_ERROR_H
#define SF_BASE_ERROR_H

#include <shardfleet/common.h>

struct sf_error {
    sf_status code;
    char message[1024];
};

/* Fills `err`, which may be NULL, and returns `code`. The arguments may include err->message. */
sf_status sf_fail(struct sf_error *err, sf_status code, const char *format, ...) SF_PRINTF(3);
/* Puts "<context>: " before the message, and returns the code. */
sf_status sf_wrap(struct sf_error *err, const char *format, ...) SF_PRINTF(2);
/* True for failures that trying again can mend, with no change by anybody. */
bool sf_is_transient(sf_status code);
/* Prints "<program>: <message>" on stderr as one line of plain text. */
void sf_print_error(const char *program, const struct sf_error *err);

#endif
