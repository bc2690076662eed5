#include "base/yaml_error.h"

#include <string.h>

static bool starts_with(const char *line, size_t size, const char *prefix)
{
    return size >= strlen(prefix) && memcmp(line, prefix, strlen(prefix)) == 0;
}

/* What is wrong with a line that was pasted or typed as if it were something else, or NULL. */
static const char *suspect(const char *line, size_t size)
{
    for (; size && *line == ' '; size--)
        line++;
    if (starts_with(line, size, "\t"))
        return "indent with spaces, not tabs";
    if (starts_with(line, size, "```"))
        return "remove the Markdown fence";
    if (starts_with(line, size, "//"))
        return "start a comment with #, not //";
    return memmem(line, size, "\xc2\xa0", 2) ? "replace the non-breaking space" : NULL;
}

/* libyaml often gives up a line or two after the mistake. */
static void add_remedy(const char *text, size_t size, size_t failed_line, struct sf_error *err)
{
    const char *end = text + size;
    for (size_t line = 1; line <= failed_line && text < end; line++) {
        const char *newline = memchr(text, '\n', (size_t)(end - text));
        const char *next = newline ? newline + 1 : end;
        const char *remedy = line + 2 >= failed_line ? suspect(text, (size_t)(next - text)) : NULL;
        if (remedy) {
            sf_fail(err, SF_EINVAL, "%s; on line %zu, %s", err->message, line, remedy);
            return;
        }
        text = next;
    }
}

size_t sf_yaml_explain(const yaml_parser_t *parser, const char *text, size_t size,
                       struct sf_error *err)
{
    size_t line = parser->problem_mark.line + 1;
    sf_fail(err, SF_EINVAL, "invalid YAML: %s", parser->problem ? parser->problem : "no memory");
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < parser->problem_offset && i < size; i++)
            line += text[i] == '\n';
        sf_fail(err, SF_EINVAL, "%s; save the file as plain UTF-8 text", err->message);
        return line;
    }
    if (parser->context && parser->context_mark.line + 1 < line)
        sf_fail(err, SF_EINVAL, "%s (%s that starts on line %zu)", err->message, parser->context,
                parser->context_mark.line + 1);
    add_remedy(text, size, line, err);
    return line;
}
