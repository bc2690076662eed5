/* The sandbox keeps a command of the tool's from the shard's credentials, from its memory and its
 * environment, and from the files of other runs. */
#ifndef SF_WORKSPACE_SANDBOX_H
#define SF_WORKSPACE_SANDBOX_H

#include "base/process.h"
#include "workspace/sandbox/landlock.h"

/* What this kernel lacks for it, or NULL. */
const char *sf_sandbox_lack(void);

/* As sf_process_run(), in a sandbox of its own. */
sf_status sf_sandbox_run(const struct sf_file_rules *rules, struct sf_process process,
                         struct sf_process_result *result, struct sf_error *err);

/* As sf_file_read(), for a path that a module may have chosen or made a link: it reads only a
 * regular file that the rules allow. */
sf_status sf_sandbox_read(const struct sf_file_rules *rules, const char *path, size_t max_size,
                          struct sf_buf *out);

#endif
