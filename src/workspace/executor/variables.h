/* Variables reach the tool in files that it loads by itself, at every command. So a backend, a
 * module's source and an encryption key see the same values as the plan does, an apply sees those
 * of its plan, and no value has to fit a command line. A later file beats an earlier. */
#ifndef SF_WORKSPACE_VARIABLES_H
#define SF_WORKSPACE_VARIABLES_H

#include "workspace/executor/tool.h"

/* varFiles, then varmap, then vars. The root module must have been read. */
sf_status sf_variables_write(struct sf_executor *executor);
/* Adds the -var and -var-file among a command's arguments. */
sf_status sf_variables_add_arguments(struct sf_executor *executor, struct sf_strings arguments);
/* Refuses a name in `vars` that the module does not declare, as the tool would on a command line.
 */
sf_status sf_variables_check_names(struct sf_executor *executor);

#endif
