/* Structured logs on stderr, one line each. Safe on any thread.
 *
 *     SF_INFO("lease acquired", "lease", name, "after", sf_duration_text(waited_ms).text);
 *
 * The message is followed by pairs of strings. A pair whose value is NULL is left out. */
#ifndef SF_BASE_LOG_H
#define SF_BASE_LOG_H

#include "base/buf.h"

enum sf_log_format {
    SF_LOG_TEXT, /* logfmt */
    SF_LOG_JSON,
};

/* Call before starting threads. */
void sf_log_configure(sf_log_level level, enum sf_log_format format);
bool sf_log_enabled(sf_log_level level);

#define SF_LOG(level, ...)                                                                         \
    (sf_log_enabled(level) ? sf_log_write((level), (const char *const[]){__VA_ARGS__, NULL})       \
                           : (void)0)
#define SF_DEBUG(...) SF_LOG(SF_LOG_DEBUG, __VA_ARGS__)
#define SF_INFO(...) SF_LOG(SF_LOG_INFO, __VA_ARGS__)
#define SF_WARN(...) SF_LOG(SF_LOG_WARN, __VA_ARGS__)
#define SF_ERROR(...) SF_LOG(SF_LOG_ERROR, __VA_ARGS__)

/* `fields` is the message, then keys and values, then NULL. */
void sf_log_write(sf_log_level level, const char *const *fields);
void sf_log_render(struct sf_buf *line, enum sf_log_format format, int64_t wall_us,
                   sf_log_level level, const char *const *fields);

/* A number as a value: SF_INFO("synced", "objects", sf_decimal(count).text). */
struct sf_decimal {
    char text[24];
};
struct sf_decimal sf_decimal(int64_t number);

#endif
