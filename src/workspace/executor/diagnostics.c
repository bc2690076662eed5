#include "workspace/executor/diagnostics.h"

#include "base/alloc.h"
#include "base/text.h"

#include <string.h>

/* Far more than a condition shows, so that a secret cut in two here is never among what it does. */
enum {
    MAX_TEXT = 64 * 1024
};

bool sf_diagnostics_is_quotation(const char *line)
{
    line += strspn(line, " \t");
    size_t digits = strspn(line, "0123456789");
    bool is_source = digits > 0 && line[digits] == ':' && strchr(" \t", line[digits + 1]);
    return is_source || sf_has_prefix(line, "│") || sf_has_prefix(line, "├") ||
           sf_has_prefix(line, "╷") || sf_has_prefix(line, "╵");
}

void sf_diagnostics_add(struct sf_diagnostics *diagnostics, const char *line)
{
    struct sf_buf *text = &diagnostics->text;
    if (!diagnostics->has_error && sf_has_prefix(line, "Error: ")) {
        diagnostics->has_error = true;
        sf_buf_truncate(text, 0);
    }
    line += strspn(line, " \t");
    if (*line == '\0' || sf_diagnostics_is_quotation(line) || text->size >= MAX_TEXT)
        return;
    if (text->size > 0)
        sf_buf_add_char(text, ' ');
    sf_buf_add_text(text, line);
}

/* The word after a label, to free(). */
static char *field(const char *text, const char *label)
{
    const char *at = strstr(text, label);
    if (!at)
        return NULL;
    at += strlen(label);
    at += strspn(at, " ");
    return sf_strndup(at, strcspn(at, " "));
}

char *sf_diagnostics_lock_held_by(const struct sf_diagnostics *diagnostics, const char *host)
{
    const char *text = sf_buf_text(&diagnostics->text);
    const char *info = strstr(text, "Lock Info:");
    if (!info || !sf_has_prefix(text, "Error: Error acquiring the state lock"))
        return NULL;
    char *who = field(info, " Who:");
    const char *at_sign = who ? strrchr(who, '@') : NULL;
    bool held = at_sign && sf_same(at_sign + 1, host);
    free(who);
    return held ? field(info, " ID:") : NULL;
}
