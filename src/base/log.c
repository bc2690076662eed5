#include "base/log.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static sf_log_level lowest_level = SF_LOG_INFO;
static enum sf_log_format line_format = SF_LOG_TEXT;

void sf_log_configure(sf_log_level level, enum sf_log_format format)
{
    lowest_level = level;
    line_format = format;
}

bool sf_log_enabled(sf_log_level level)
{
    return level >= lowest_level;
}

static bool needs_quotes(const char *value)
{
    for (const char *p = value; *p; p++) {
        if ((unsigned char)*p <= ' ' || (unsigned char)*p >= 0x7f || strchr("\"\\=", *p))
            return true;
    }
    return !*value;
}

static void add_field(struct sf_buf *line, enum sf_log_format format, const char *key,
                      const char *value)
{
    if (format == SF_LOG_JSON)
        sf_buf_printf(line, "%c\"%s\":", line->size ? ',' : '{', key);
    else
        sf_buf_printf(line, "%s%s=", line->size ? " " : "", key);

    if (format == SF_LOG_JSON || needs_quotes(value))
        sf_buf_add_json_string(line, value, strlen(value));
    else
        sf_buf_add_text(line, value);
}

void sf_log_render(struct sf_buf *line, enum sf_log_format format, int64_t wall_us,
                   sf_log_level level, const char *const *fields)
{
    static const char *const level_names[] = {"debug", "info", "warn", "error"};
    add_field(line, format, "ts", sf_micro_timestamp(wall_us).text);
    add_field(line, format, "level", level_names[level > SF_LOG_ERROR ? SF_LOG_ERROR : level]);
    add_field(line, format, "msg", fields[0]);
    for (const char *const *pair = fields + 1; pair[0]; pair += 2) {
        if (pair[1])
            add_field(line, format, pair[0], pair[1]);
    }
    sf_buf_add_text(line, format == SF_LOG_JSON ? "}\n" : "\n");
}

void sf_log_write(sf_log_level level, const char *const *fields)
{
    struct sf_buf line = {0};
    sf_log_render(&line, line_format, sf_wall_us(), level, fields);
    fwrite(line.data, 1, line.size, stderr);
    sf_buf_free(&line);
}

struct sf_decimal sf_decimal(int64_t number)
{
    struct sf_decimal out;
    snprintf(out.text, sizeof out.text, "%" PRId64, number);
    return out;
}
