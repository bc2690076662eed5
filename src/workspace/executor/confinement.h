/* What differs for an executor whose run is in the sandbox. For any other, each of these does the
 * plain thing. */
#ifndef SF_WORKSPACE_CONFINEMENT_H
#define SF_WORKSPACE_CONFINEMENT_H

#include "base/process.h"
#include "workspace/executor/tool.h"

/* As sf_process_run(), with the error in the setup's failure. */
sf_status sf_confined_run(struct sf_executor *executor, const struct sf_process *process,
                          struct sf_process_result *result);
/* As sf_file_read(), but only a file that the run could read itself. */
sf_status sf_confined_read(struct sf_executor *executor, const char *path, size_t max_size,
                           struct sf_buf *out);
/* A tenant chooses where its providers come from, so only its own runs may use them. */
const char *sf_confined_provider_store(struct sf_executor *executor);

#endif
