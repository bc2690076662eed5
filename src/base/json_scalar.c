/* Reading strings, numbers and booleans. */
#include "base/alloc.h"
#include "base/json_scan.h"
#include "base/text.h"

#include <locale.h>
#include <math.h>
#include <string.h>

enum {
    UNICODE_ESCAPE_SIZE = 6,
    REPLACEMENT_CHARACTER = 0xfffd,
};

/* Gives a string's decoded bytes one at a time. */
struct reader {
    const char *at;
    const char *end;
    uint32_t point;    /* the escape being given out */
    int bytes_to_come; /* of its UTF-8 */
};

static struct reader reader_of(sf_value string)
{
    return (struct reader){.at = string.json + 1, .end = string.json + string.size - 1};
}

static uint32_t unicode_escape(const char *at)
{
    uint32_t unit = 0;
    for (int i = 2; i < UNICODE_ESCAPE_SIZE; i++)
        unit = unit << 4 | (uint32_t)(at[i] <= '9' ? at[i] - '0' : (at[i] | 0x20) - 'a' + 10);
    return unit;
}

static uint32_t read_escape(struct reader *reader)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    const char *at = reader->at;
    if (at[1] != 'u') {
        reader->at += 2;
        return (uint32_t)meanings[strchr(letters, at[1]) - letters];
    }
    uint32_t high = unicode_escape(at);
    reader->at = at += UNICODE_ESCAPE_SIZE;
    if (high < 0xd800 || high > 0xdfff)
        return high;
    uint32_t low = at < reader->end && at[0] == '\\' && at[1] == 'u' ? unicode_escape(at) : 0;
    if (high > 0xdbff || low < 0xdc00 || low > 0xdfff)
        return REPLACEMENT_CHARACTER;
    reader->at += UNICODE_ESCAPE_SIZE;
    return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
}

static int read_escaped_byte(struct reader *reader)
{
    static const uint32_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    if (reader->bytes_to_come)
        return (int)(0x80 | (reader->point >> 6 * --reader->bytes_to_come & 0x3f));
    uint32_t point = reader->point = read_escape(reader);
    reader->bytes_to_come = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    return (int)(lead[reader->bytes_to_come] | point >> 6 * reader->bytes_to_come);
}

/* -1 at the end. */
static inline int read_byte(struct reader *reader)
{
    if (!reader->bytes_to_come) {
        if (reader->at >= reader->end)
            return -1;
        if (*reader->at != '\\')
            return (unsigned char)*reader->at++;
    }
    return read_escaped_byte(reader);
}

size_t sf_json_decode(sf_value string, char *out)
{
    struct reader reader = reader_of(string);
    size_t size = 0;
    while (reader.at < reader.end) {
        const char *escape = memchr(reader.at, '\\', (size_t)(reader.end - reader.at));
        size_t plain = (size_t)((escape ? escape : reader.end) - reader.at);
        memcpy(out + size, reader.at, plain);
        size += plain;
        reader.at += plain;
        for (bool more = escape; more; more = reader.bytes_to_come)
            out[size++] = (char)read_escaped_byte(&reader);
    }
    return size;
}

int sf_json_compare_strings(sf_value a, sf_value b)
{
    if (a.size == b.size && memcmp(a.json, b.json, a.size) == 0)
        return 0;
    struct reader left = reader_of(a);
    struct reader right = reader_of(b);
    for (;;) {
        int byte = read_byte(&left);
        int order = byte - read_byte(&right);
        if (order || byte < 0)
            return order;
    }
}

bool sf_json_string_equals(sf_value string, const char *bytes, size_t size)
{
    /* An escape is always longer than what it stands for. */
    if (string.size - 2 < size)
        return false;
    struct reader reader = reader_of(string);
    for (size_t i = 0; i < size; i++) {
        if (read_byte(&reader) != (unsigned char)bytes[i])
            return false;
    }
    return read_byte(&reader) < 0;
}

bool sf_string_is(sf_value value, const char *text)
{
    return text && sf_is_string(value) && sf_json_string_equals(value, text, strlen(text));
}

char *sf_to_string(sf_value value, size_t *size)
{
    char *text = sf_is_string(value) ? sf_malloc(value.size) : NULL;
    size_t length = text ? sf_json_decode(value, text) : 0;
    if (text)
        text[length] = '\0';
    if (size)
        *size = length;
    return text;
}

bool sf_json_copy_string(sf_value value, char *out, size_t capacity)
{
    if (!capacity)
        return false;
    size_t size = 0;
    bool whole = sf_is_string(value);
    if (whole && value.size <= capacity) {
        size = sf_json_decode(value, out);
    } else if (whole) {
        struct reader reader = reader_of(value);
        for (int byte; size < capacity && (byte = read_byte(&reader)) >= 0;)
            out[size++] = (char)byte;
    }
    whole = whole && size < capacity && !memchr(out, '\0', size);
    out[whole ? size : 0] = '\0';
    return whole;
}

bool sf_to_bool(sf_value value, bool fallback)
{
    return sf_type_of(value) == SF_BOOL ? *value.json == 't' : fallback;
}

/* False unless the number is written as an integer, and fits. */
static bool read_integer(sf_value number, int64_t *integer)
{
    bool negative = *number.json == '-';
    int64_t sum = 0;
    for (size_t i = negative; i < number.size; i++) {
        int digit = number.json[i] - '0';
        if (!sf_json_is_digit(number.json[i]) || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, negative ? -digit : digit, &sum))
            return false;
    }
    *integer = sum;
    return true;
}

static double read_double(sf_value number)
{
    /* The program that links us may have chosen a locale with a decimal comma. */
    locale_t locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *text = sf_strndup(number.json, number.size);
    double real = strtod_l(text, NULL, locale);
    free(text);
    freelocale(locale);
    return real;
}

struct sf_json_number sf_json_number(sf_value number)
{
    int64_t whole;
    if (read_integer(number, &whole))
        return (struct sf_json_number){true, whole, (double)whole};
    double real = read_double(number);
    if (fabs(real) < 0x1p63 && real == trunc(real))
        return (struct sf_json_number){true, (int64_t)real, (double)(int64_t)real};
    return (struct sf_json_number){.real = real};
}

int64_t sf_to_int(sf_value value, int64_t fallback)
{
    int64_t whole;
    if (!sf_is_number(value))
        return fallback;
    if (read_integer(value, &whole))
        return whole;
    /* 2.0 and 1e3 will do, but not where a double may have rounded. */
    double real = read_double(value);
    return fabs(real) < 0x1p53 && real == trunc(real) ? (int64_t)real : fallback;
}

double sf_to_double(sf_value value, double fallback)
{
    double real = sf_is_number(value) ? sf_json_number(value).real : INFINITY;
    return isfinite(real) ? real : fallback;
}

char *sf_from_base64(sf_value value, size_t *size)
{
    size_t text_size;
    char *text = sf_to_string(value, &text_size);
    struct sf_buf bytes = {0};
    bool is_valid = text && sf_buf_add_unbase64(&bytes, text, text_size);
    free(text);
    if (size)
        *size = is_valid ? bytes.size : 0;
    if (is_valid)
        return sf_buf_take(&bytes);
    sf_buf_free(&bytes);
    return NULL;
}
