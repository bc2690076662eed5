/* shardfleet copy-to: this program, in a form that starts in any image.
 *
 * The copy has every library that we have loaded, and their loader, which is itself static. Started
 * by that loader, it reads nothing of the image's own C library, and needs no variable that the
 * wrapped command would inherit. */
#include "base/file.h"
#include "cli/inject/pod.h"
#include "cli/operator.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_FILE_SIZE = 1 << 30,
    FOR_ANY_USER = 0555,
};

static sf_status copy(struct sf_task *task, const char *from, const char *name)
{
    const char *to = sf_arena_format(&task->arena, "%s/%s", task->arguments.items[0], name);
    struct sf_buf bytes = {0};
    sf_status status = sf_file_read(from, MAX_FILE_SIZE, &bytes, &task->err);
    if (status == SF_OK) {
        unlink(to); /* an init container may run again */
        status = sf_file_write(to, bytes.data, bytes.size, &task->err);
    }
    if (status == SF_OK && chmod(to, FOR_ANY_USER) != 0)
        status = sf_fail(&task->err, SF_ESYSTEM, "chmod %s: %s", to, strerror(errno));
    sf_buf_free(&bytes);
    return status;
}

static int copy_library(struct dl_phdr_info *library, size_t size, void *task)
{
    (void)size;
    const char *slash = strrchr(library->dlpi_name, '/');
    if (!slash)
        return 0; /* the program itself, or the kernel's */
    bool is_loader = library->dlpi_addr == getauxval(AT_BASE);
    return copy(task, library->dlpi_name, is_loader ? SF_COPIED_LOADER : slash + 1) != SF_OK;
}

static int act(struct sf_task *task)
{
    if (!getauxval(AT_BASE))
        sf_fail(&task->err, SF_EINVAL, "this is a copy already; run it from shardfleet's image");
    else if (copy(task, "/proc/self/exe", SF_COPIED_PROGRAM) == SF_OK)
        dl_iterate_phdr(copy_library, task);
    return task->err.code == SF_OK ? 0 : SF_EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    struct sf_operation operation = {&sf_copy_to_command, 1, 1, .offline = true, .act = act};
    return sf_operate(&operation, argc, argv);
}

const struct sf_command sf_copy_to_command = {
    .name = "copy-to",
    .arguments = "DIRECTORY",
    .summary = "Copy this program and its libraries, for a container of another image",
    .flags = (const struct sf_flag *const[]){sf_cluster_flags, NULL},
    .run = run,
};
