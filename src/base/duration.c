#include "base/duration.h"

#include "base/alloc.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_NS 9.2e18 /* Go's limit, about 292 years */

static const struct {
    const char *name;
    double ns;
} units[] = {
    {"ns", 1},   {"us", 1e3}, {"\xc2\xb5s", 1e3}, {"\xce\xbcs", 1e3},
    {"ms", 1e6}, {"s", 1e9},  {"m", 60e9},        {"h", 3600e9},
};

/* Reads digits with an optional point, whatever the locale. Returns false if there are none. */
static bool take_number(const char **text, double *number)
{
    bool any = false;
    const char *p = *text;
    for (*number = 0; *p >= '0' && *p <= '9'; p++, any = true)
        *number = *number * 10 + (*p - '0');
    if (*p == '.') {
        double scale = 1;
        for (p++; *p >= '0' && *p <= '9'; p++, any = true)
            *number += (*p - '0') * (scale /= 10);
    }
    *text = p;
    return any;
}

/* Returns the unit in nanoseconds, or 0. */
static double take_unit(const char **text)
{
    for (size_t i = 0; i < SF_COUNT_OF(units); i++) {
        if (sf_has_prefix(*text, units[i].name)) {
            *text += strlen(units[i].name);
            return units[i].ns;
        }
    }
    return 0;
}

sf_status sf_duration_parse(const char *text, int64_t *duration_ms, struct sf_error *err)
{
    if (*text == '-')
        return sf_fail(err, SF_EINVAL, "\"%s\" is negative; give 0 or more, such as 30s", text);
    const char *rest = text + (*text == '+');
    double total_ns = 0;
    for (bool more = !sf_same(rest, "0"); more; more = *rest != '\0') {
        double number = 0;
        double unit_ns = take_number(&rest, &number) ? take_unit(&rest) : 0;
        if (unit_ns == 0)
            return sf_fail(err, SF_EINVAL,
                           "\"%s\" is not a duration; give a number and a unit, such as 500ms, "
                           "30s or 1h30m",
                           text);
        total_ns += number * unit_ns;
    }
    if (total_ns > LONGEST_NS)
        return sf_fail(err, SF_EINVAL, "\"%s\" is too long; the most is 290 years", text);
    *duration_ms = total_ns > 0 ? sf_max(1, llround(total_ns / 1e6)) : 0;
    return SF_OK;
}

struct sf_duration_text sf_duration_text(int64_t duration_ms)
{
    struct sf_duration_text out;
    int64_t hours = duration_ms / 3600000;
    int minutes = (int)(duration_ms / 60000 % 60);
    int64_t rest_ms = duration_ms % 60000;
    struct sf_buf text = {0};
    if (hours)
        sf_buf_printf(&text, "%" PRId64 "h", hours);
    if (hours || minutes)
        sf_buf_printf(&text, "%dm", minutes);
    if (duration_ms && duration_ms < 1000)
        sf_buf_printf(&text, "%" PRId64 "ms", duration_ms);
    else
        sf_buf_printf(&text, "%gs", (double)rest_ms / 1000);
    snprintf(out.text, sizeof out.text, "%s", sf_buf_text(&text));
    sf_buf_free(&text);
    return out;
}

int64_t sf_backoff_ms(int64_t first_ms, int64_t most_ms, unsigned earlier_failures)
{
    int64_t delay_ms = first_ms;
    for (unsigned i = 0; i < earlier_failures && delay_ms < most_ms; i++)
        delay_ms *= 2;
    return sf_min(delay_ms, most_ms);
}
