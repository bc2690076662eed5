#include "base/yaml_writer.h"

#include "base/json_scan.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_BLOCK_DEPTH = 64,      /* what lies deeper is written in flow style */
    MAX_PLAIN_KEY_SIZE = 1000, /* YAML wants a longer key announced by "? " */
};

static unsigned code_point(const char *bytes, size_t length)
{
    unsigned point = (unsigned char)bytes[0] & (length == 1 ? 0x7fU : 0xffU >> (length + 1));
    for (size_t i = 1; i < length; i++)
        point = point << 6 | ((unsigned char)bytes[i] & 0x3fU);
    return point;
}

static void add_quoted(struct sf_buf *out, sf_value string)
{
    size_t size;
    char *text = sf_to_string(string, &size);
    sf_buf_add_char(out, '"');
    for (size_t at = 0, length; at < size; at += length) {
        length = sf_utf8_length(text + at, size - at);
        unsigned point = length ? code_point(text + at, length) : 0xfffd;
        length += !length;
        if (point == '"' || point == '\\' || point == '\n')
            sf_buf_printf(out, "\\%c", point == '\n' ? 'n' : (int)point);
        else if (point < ' ' || (point >= 0x7f && point <= 0x9f) || point == 0x2028 ||
                 point == 0x2029 || point == 0xfeff || (point >= 0xfffd && point <= 0xffff))
            sf_buf_printf(out, "\\u%04x", point);
        else
            sf_buf_add(out, text + at, length);
    }
    sf_buf_add_char(out, '"');
    free(text);
}

void sf_buf_add_as_yaml(struct sf_buf *out, sf_value value)
{
    const char *end = value.json + value.size;
    for (const char *at = value.json, *next; at < end; at = next) {
        next = *at == '"' ? sf_json_skip_string(at, end) : at + 1;
        if (*at == '"')
            add_quoted(out, (sf_value){at, (size_t)(next - at)});
        else if (!sf_json_is_space(*at))
            sf_buf_add_char(out, *at);
    }
}

/* True only for text that every version of YAML reads as that string. */
static bool can_be_plain(const char *text, size_t size)
{
    static const char *const words[] = {"y",   "n",    "yes",   "no",  "on",
                                        "off", "true", "false", "null"};
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (strcasecmp(text, words[i]) == 0)
            return false;
    }
    for (size_t i = 0; i < size; i++) {
        if (!text[i] || !(strchr(letters, text[i]) || (i && strchr("0123456789-_./= ", text[i]))))
            return false;
    }
    return size && text[size - 1] != ' ';
}

static void add_scalar(struct sf_buf *out, sf_value value)
{
    size_t size;
    char *text = sf_to_string(value, &size);
    if (text && can_be_plain(text, size))
        sf_buf_add_text(out, text);
    else
        sf_buf_add_as_yaml(out, value);
    free(text);
}

/* The first line's indentation has been written. */
static void add_block(struct sf_buf *out, sf_value value, int depth)
{
    if (!sf_count(value) || depth > MAX_BLOCK_DEPTH) {
        add_scalar(out, value);
        sf_buf_add_char(out, '\n');
        return;
    }
    int indent = 0;
    SF_EACH (entry, value) {
        sf_buf_printf(out, "%*s", indent, "");
        indent = 2 * depth;
        if (!entry.key.json) {
            sf_buf_add_text(out, "- ");
            add_block(out, entry.value, depth + 1);
            continue;
        }
        bool is_long = entry.key.size > MAX_PLAIN_KEY_SIZE;
        sf_buf_add_text(out, is_long ? "? " : "");
        add_scalar(out, entry.key);
        sf_buf_printf(out, "%s%*s:", is_long ? "\n" : "", is_long ? indent : 0, "");
        int inner = depth + (!sf_is_array(entry.value) || is_long);
        if (sf_count(entry.value) && depth < MAX_BLOCK_DEPTH) {
            sf_buf_printf(out, "\n%*s", 2 * inner, "");
            add_block(out, entry.value, inner);
        } else {
            sf_buf_add_char(out, ' ');
            add_block(out, entry.value, MAX_BLOCK_DEPTH + 1);
        }
    }
}

void sf_buf_add_block_yaml(struct sf_buf *out, sf_value value)
{
    add_block(out, value, 0);
}
