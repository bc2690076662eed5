#include "workspace/executor/hcl.h"

#include "base/json.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_DEPTH = 200
};

static const char *end_of(const char *at)
{
    return at + strlen(at);
}

static size_t name_length(const char *at)
{
    size_t size = 0;
    while (isalnum((unsigned char)at[size]) || at[size] == '_' || at[size] == '-' ||
           (unsigned char)at[size] >= 0x80)
        size++;
    return size;
}

/* Each skip_ function returns what follows. A comment to the end of a line leaves that end. */
static const char *skip_comment(const char *at)
{
    if (*at == '#' || sf_has_prefix(at, "//"))
        return at + strcspn(at, "\n");
    if (!sf_has_prefix(at, "/*"))
        return at;
    const char *close = strstr(at + 2, "*/");
    return close ? close + 2 : end_of(at);
}

static const char *skip_blanks(const char *at, const char *blanks)
{
    for (const char *after; (after = skip_comment(at + strspn(at, blanks))) > at;)
        at = after;
    return at;
}

static const char *skip_token(const char *at, int depth);

/* `at` is inside brackets of any kind. */
static const char *skip_to_close(const char *at, int depth)
{
    while (*at && !strchr(")]}", *at))
        at = skip_token(at, depth + 1);
    return *at ? at + 1 : at;
}

static const char *skip_string(const char *at, int depth)
{
    for (at++; *at && *at != '"';) {
        if (sf_has_prefix(at, "$${") || sf_has_prefix(at, "%%{"))
            at += 3;
        else if (sf_has_prefix(at, "${") || sf_has_prefix(at, "%{"))
            at = skip_to_close(at + 2, depth);
        else
            at += *at == '\\' && at[1] ? 2 : 1;
    }
    return *at ? at + 1 : at;
}

static const char *skip_heredoc(const char *at)
{
    const char *marker = at + (at[2] == '-' ? 3 : 2);
    size_t size = name_length(marker);
    if (size == 0)
        return marker;
    for (at = strchr(marker, '\n'); at; at = strchr(at, '\n')) {
        at += 1 + strspn(at + 1, " \t");
        if (strncmp(at, marker, size) == 0 && strchr("\n", at[size + strspn(at + size, " \t\r")]))
            return at + size;
    }
    return end_of(marker);
}

static const char *skip_token(const char *at, int depth)
{
    if (depth > MAX_DEPTH)
        return end_of(at);
    if (*at == '"')
        return skip_string(at, depth);
    if (strchr("([{", *at))
        return skip_to_close(at + 1, depth);
    if (sf_has_prefix(at, "<<"))
        return skip_heredoc(at);
    const char *after = skip_comment(at);
    return after > at ? after : at + 1;
}

/* A quoted string with nothing to evaluate is spelled as in JSON, but for a rare escape. */
static void add_literal(struct sf_buf *out, const char *start, size_t size)
{
    if (sf_is_string(sf_parse(start, size)) && !memmem(start, size, "${", 2) &&
        !memmem(start, size, "%{", 2)) {
        sf_buf_add(out, start, size);
        return;
    }
    struct sf_buf text = {0};
    sf_buf_printf(&text, "${%.*s}", (int)size, start);
    sf_buf_add_json_string(out, text.data, text.size);
    sf_buf_free(&text);
}

static const char *read_expression(const char *at, struct sf_buf *out, int depth)
{
    const char *start = skip_blanks(at, " \t"), *end = start;
    for (at = start; *at && !strchr("\n}", *at); at = skip_blanks(end, " \t\r"))
        end = skip_token(at, depth);
    add_literal(out, start, (size_t)(end - start));
    return at;
}

static const char *read_body(const char *at, struct sf_buf *out, int depth);

/* What follows an item's name, or one of its labels. */
static const char *read_rest(const char *at, struct sf_buf *out, int depth)
{
    at = skip_blanks(at, " \t");
    if (*at == '=')
        return read_expression(at + 1, out, depth);
    if (*at == '{')
        return read_body(at + 1, out, depth + 1);
    size_t size = *at == '"' ? (size_t)(skip_string(at, depth) - at) : name_length(at);
    if (size == 0 || depth > MAX_DEPTH) {
        sf_buf_add_text(out, "null");
        return end_of(at);
    }
    sf_buf_add_char(out, '{');
    if (*at == '"')
        add_literal(out, at, size);
    else
        sf_buf_add_json_string(out, at, size);
    sf_buf_add_char(out, ':');
    at = read_rest(at + size, out, depth + 1);
    sf_buf_add_char(out, '}');
    return at;
}

static const char *read_body(const char *at, struct sf_buf *out, int depth)
{
    sf_buf_add_char(out, '[');
    const char *separator = "";
    while (name_length(at = skip_blanks(at, " \t\r\n")) > 0) {
        sf_buf_add_text(out, separator);
        separator = ",";
        at = read_rest(at, out, depth);
    }
    sf_buf_add_char(out, ']');
    return *at == '}' ? at + 1 : end_of(at);
}

size_t sf_byte_order_mark_size(const char *text)
{
    return sf_has_prefix(text, "\xEF\xBB\xBF") ? 3 : 0;
}

sf_value sf_hcl_outline(struct sf_arena *arena, const char *text)
{
    struct sf_buf out = {0};
    read_body(text + sf_byte_order_mark_size(text), &out, 0);
    size_t size = out.size;
    return (sf_value){sf_arena_keep(arena, sf_buf_take(&out), free), size};
}

void sf_hcl_each(sf_value body, void (*visit)(sf_value key, sf_value value, void *user), void *user)
{
    SF_EACH (entry, body) {
        if (sf_is_array(body))
            sf_hcl_each(entry.value, visit, user);
        else if (!sf_string_is(entry.key, "//")) /* a comment, in the JSON syntax */
            visit(entry.key, entry.value, user);
    }
}

sf_value sf_hcl_member(sf_value body, const char *name)
{
    if (!sf_is_array(body))
        return sf_member(body, name);
    sf_value last = {0};
    SF_EACH (entry, body) {
        sf_value member = sf_hcl_member(entry.value, name);
        if (sf_is_set(member))
            last = member;
    }
    return last;
}
