#include "workspace/run.h"

#include "base/alloc.h"

sf_status sf_run_fail(struct sf_run *run, const char *reason, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = sf_vformat(format, arguments);
    va_end(arguments);
    run->reason = reason;
    sf_fail(&run->err, SF_EINVAL, "%s", message);
    free(message);
    return SF_EINVAL;
}

sf_status sf_run_blame(struct sf_run *run, const char *reason, sf_status status)
{
    if (status != SF_OK)
        run->reason = reason;
    return status;
}

static void free_buffer(void *buffer)
{
    sf_buf_free(buffer);
    free(buffer);
}

struct sf_buf *sf_run_buffer(struct sf_run *run)
{
    return sf_arena_keep(&run->arena, SF_NEW(struct sf_buf), free_buffer);
}

void sf_run_free(struct sf_run *run)
{
    sf_backend_stop(run->backend);
    sf_workdir_release(run->settings->workdirs, &run->workdir);
    sf_state_close(&run->state);
    sf_doc_free(run->inputs);
    sf_buf_free(&run->diagnostics.text);
    sf_redactor_free(&run->redactor);
    sf_redactor_free(&run->output_redactor);
    free(run->env.items);
    free(run->variable_arguments.items);
    sf_arena_clear(&run->arena);
}
