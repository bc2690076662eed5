#include "workspace/executor/transcript.h"

#include "base/json.h"

#include <stdlib.h>
#include <string.h>

void sf_tool_redact(const struct sf_executor *executor, const char *text, struct sf_buf *out)
{
    struct sf_buf draft = {0};
    sf_redact(&executor->setup.inputs->redactor, text, &draft);
    sf_redact(&executor->output_redactor, sf_buf_text(&draft), out);
    sf_buf_free(&draft);
}

static void add_field(struct sf_buf *out, const char *before, sf_value value)
{
    char *text = sf_to_string(value, NULL);
    if (text && *text)
        sf_buf_printf(out, "%s%s", before, text);
    free(text);
}

/* A diagnostic's snippet is never used, since it has the source and the values. */
static void put_into_words(sf_value message, struct sf_buf *out)
{
    sf_value diagnostic = sf_at(message, "/diagnostic");
    add_field(out, "", sf_at(message, "/@message"));
    add_field(out, "\n  with ", sf_at(diagnostic, "/address"));
    add_field(out, "\n  on ", sf_at(diagnostic, "/range/filename"));
    if (sf_is_set(sf_at(diagnostic, "/range/filename")))
        sf_buf_printf(out, " line %d", (int)sf_to_int(sf_at(diagnostic, "/range/start/line"), 0));
    add_field(out, "\n", sf_at(diagnostic, "/detail"));
}

void sf_transcribe(const struct sf_executor *executor, const char *line)
{
    const struct sf_executor_setup *setup = &executor->setup;
    if (!setup->said || sf_diagnostics_is_quotation(line))
        return;
    struct sf_buf words = {0}, redacted = {0};
    sf_value message = sf_parse(line, strlen(line));
    if (sf_is_string(sf_at(message, "/@message")))
        put_into_words(message, &words);
    else
        sf_buf_add_text(&words, line);
    sf_tool_redact(executor, sf_buf_text(&words), &redacted);
    for (char *rest = redacted.data, *part; (part = strsep(&rest, "\n"));)
        if (*part)
            setup->said(part, setup->user);
    sf_buf_free(&words);
    sf_buf_free(&redacted);
}
