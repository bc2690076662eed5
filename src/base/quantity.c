#include "base/quantity.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *suffix;
    double times, over; /* dividing keeps 100m equal to 0.1 */
} UNITS[] = {
    {"n", 1, 1e9},     {"u", 1, 1e6},     {"m", 1, 1e3},     {"", 1, 1},
    {"k", 1e3, 1},     {"M", 1e6, 1},     {"G", 1e9, 1},     {"T", 1e12, 1},
    {"P", 1e15, 1},    {"E", 1e18, 1},    {"Ki", 0x1p10, 1}, {"Mi", 0x1p20, 1},
    {"Gi", 0x1p30, 1}, {"Ti", 0x1p40, 1}, {"Pi", 0x1p50, 1}, {"Ei", 0x1p60, 1},
};

double sf_quantity_of(sf_value value)
{
    char text[64], *suffix;
    if (!sf_json_copy_string(value, text, sizeof text))
        return sf_to_double(value, -1);
    double number = strtod(text, &suffix);
    bool is_decimal = suffix > text && strspn(text, "+-.0123456789eE") >= (size_t)(suffix - text);
    for (size_t i = 0; is_decimal && isfinite(number) && i < SF_COUNT_OF(UNITS); i++)
        if (sf_same(suffix, UNITS[i].suffix))
            return number * UNITS[i].times / UNITS[i].over;
    return -1;
}
