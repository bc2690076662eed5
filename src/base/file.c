#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static sf_status fail_with_errno(struct sf_error *err, const char *verb, const char *path)
{
    return sf_fail(err, errno == ENOENT ? SF_ENOTFOUND : SF_ESYSTEM, "cannot %s %s: %s", verb, path,
                   strerror(errno));
}

static sf_status read_all(int fd, const char *path, size_t max_size, struct sf_buf *out,
                          struct sf_error *err)
{
    sf_status status = SF_OK;
    size_t start = out->size;
    char chunk[16384];
    for (ssize_t got; status == SF_OK && (got = read(fd, chunk, sizeof chunk)) != 0;) {
        if (got > 0)
            sf_buf_add(out, chunk, (size_t)got);
        else if (errno != EINTR)
            status = fail_with_errno(err, "read", path);
        if (out->size - start > max_size)
            status =
                sf_fail(err, SF_ETOOLARGE, "%s is over the limit of %zu bytes", path, max_size);
    }
    return status;
}

sf_status sf_file_read(const char *path, size_t max_size, struct sf_buf *out, struct sf_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_with_errno(err, "read", path);
    sf_status status = read_all(fd, path, max_size, out, err);
    close(fd);
    return status;
}

const char *sf_file_argument_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "<stdin>" : path;
}

sf_status sf_file_read_argument(const char *path, size_t max_size, struct sf_buf *out,
                                struct sf_error *err)
{
    if (strcmp(path, "-") == 0)
        return read_all(STDIN_FILENO, sf_file_argument_name(path), max_size, out, err);
    return sf_file_read(path, max_size, out, err);
}

sf_status sf_file_write(const char *path, const void *bytes, size_t size, struct sf_error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0)
        return fail_with_errno(err, "write", path);
    sf_status status = SF_OK;
    for (size_t done = 0; status == SF_OK && done < size;) {
        ssize_t put = write(fd, (const char *)bytes + done, size - done);
        if (put >= 0)
            done += (size_t)put;
        else if (errno != EINTR)
            status = fail_with_errno(err, "write", path);
    }
    if (close(fd) != 0 && status == SF_OK)
        status = fail_with_errno(err, "write", path);
    return status;
}
