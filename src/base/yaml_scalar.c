#include "base/yaml_scalar.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

static const char digits[] = "0123456789";

/* `words` starts and ends with a space. */
static bool is_one_of(const char *text, const char *words)
{
    size_t size = strlen(text);
    if (!size || strchr(text, ' '))
        return false;
    for (const char *at = words; (at = strstr(at, text)); at++) {
        if (at[-1] == ' ' && at[size] == ' ')
            return true;
    }
    return false;
}

static const char *keyword(const char *text)
{
    if (!*text || is_one_of(text, " ~ null Null NULL "))
        return "null";
    if (is_one_of(text, " y Y yes Yes YES on On ON true True TRUE "))
        return "true";
    return is_one_of(text, " n N no No NO off Off OFF false False FALSE ") ? "false" : NULL;
}

static bool add_integer(struct sf_buf *json, const char *magnitude, bool negative)
{
    int prefix = *magnitude == '0' ? tolower((unsigned char)magnitude[1]) : 0;
    int base = 0; /* strtoull() knows 0x and a leading 0 */
    if (prefix == 'o' || prefix == 'b') {
        base = prefix == 'o' ? 8 : 2;
        magnitude += 2;
    }
    if (!isdigit((unsigned char)*magnitude))
        return false;
    char *end;
    errno = 0;
    unsigned long long number = strtoull(magnitude, &end, base);
    if (errno || *end)
        return false;
    sf_buf_printf(json, "%s%llu", negative && number ? "-" : "", number);
    return true;
}

/* Keeps the digits, and mends only what JSON spells differently: ".5", "5." and "09". */
static bool add_float(struct sf_buf *json, const char *magnitude, bool negative)
{
    size_t whole = strspn(magnitude, digits);
    const char *fraction = magnitude + whole + (magnitude[whole] == '.');
    size_t decimals = strspn(fraction, digits);
    const char *exponent = fraction + decimals;
    const char *end = exponent;
    if (*end == 'e' || *end == 'E') {
        const char *power = end + 1 + (end[1] == '+' || end[1] == '-');
        end = isdigit((unsigned char)*power) ? power + strspn(power, digits) : end;
    }
    if (*end || whole + decimals == 0)
        return false;
    size_t zeros = strspn(magnitude, "0");
    sf_buf_printf(json, "%s%s%.*s%s%.*s%s", negative ? "-" : "", zeros == whole ? "0" : "",
                  (int)(whole - zeros), magnitude + zeros, decimals ? "." : "", (int)decimals,
                  fraction, exponent);
    return true;
}

static bool add_number(struct sf_buf *json, const char *text)
{
    if (!strchr("+-.0123456789", *text))
        return false;
    bool negative = *text == '-';
    char *magnitude = sf_malloc(strlen(text) + 1);
    char *out = magnitude;
    for (text += negative || *text == '+'; *text; text++) {
        if (*text != '_')
            *out++ = *text;
    }
    *out = '\0';
    bool added = add_integer(json, magnitude, negative) || add_float(json, magnitude, negative);
    free(magnitude);
    return added;
}

bool sf_yaml_add_plain_scalar(struct sf_buf *json, const char *text)
{
    if (is_one_of(text + (*text == '+' || *text == '-'), " .inf .Inf .INF .nan .NaN .NAN "))
        return false;
    const char *word = keyword(text);
    if (word)
        sf_buf_add_text(json, word);
    else if (!add_number(json, text))
        sf_buf_add_json_string(json, text, strlen(text));
    return true;
}
