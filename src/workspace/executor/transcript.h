/* What people may see of what the tool prints. For the executor's own files. */
#ifndef SF_WORKSPACE_TRANSCRIPT_H
#define SF_WORKSPACE_TRANSCRIPT_H

#include "workspace/executor/tool.h"

/* Appends the text, less all that the executor knows to be secret. */
void sf_tool_redact(const struct sf_executor *executor, const char *text, struct sf_buf *out);
/* Passes a line that a command printed to the run's log. One of -json is put into words, and one
 * that quotes source or a variable's value is left out. */
void sf_transcribe(const struct sf_executor *executor, const char *line);

#endif
