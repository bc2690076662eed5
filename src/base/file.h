/* Whole files. An error names the path. */
#ifndef SF_BASE_FILE_H
#define SF_BASE_FILE_H

#include "base/buf.h"
#include "base/error.h"

/* Appends the file to `out`. SF_ENOTFOUND if it is missing, SF_ETOOLARGE above `max_size`. */
sf_status sf_file_read(const char *path, size_t max_size, struct sf_buf *out, struct sf_error *err);
/* The same for a file that a command line names, where "-" is standard input. */
sf_status sf_file_read_argument(const char *path, size_t max_size, struct sf_buf *out,
                                struct sf_error *err);
/* What to call such a file in a message. */
const char *sf_file_argument_name(const char *path);
/* Creates or replaces a file that only its owner can read. Does not follow a symbolic link. */
sf_status sf_file_write(const char *path, const void *bytes, size_t size, struct sf_error *err);

#endif
