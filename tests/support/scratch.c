#include "support/scratch.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* Above the ports of scripts/control-plane, and below those of outgoing connections. */
enum {
    FIRST_PORT = 20000,
    PORT_COUNT = 12000
};

char *vtextf(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    return test_keep(text);
}

char *textf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = vtextf(format, arguments);
    va_end(arguments);
    return text;
}

char *jsonf(const char *format, ...)
{
    char *quoted = textf("%s", format);
    for (char *quote = quoted; (quote = strchr(quote, '\''));)
        *quote = '"';

    va_list arguments;
    va_start(arguments, format);
    char *json = vtextf(quoted, arguments);
    va_end(arguments);
    return json;
}

bool text_contains(const char *text, const char *needle)
{
    return strstr(text, needle) != NULL;
}

int text_count(const char *text, const char *needle)
{
    REQUIRE(*needle);
    /* Not strstr, which under AddressSanitizer measures the whole text at each call. */
    const char *end = text + strlen(text);
    size_t length = strlen(needle);
    int count = 0;
    for (const char *at = text; at + length <= end; at++)
        if (*at == *needle && memcmp(at, needle, length) == 0) {
            count++;
            at += length - 1;
        }
    return count;
}

const char *text_replace(const char *text, const char *old, const char *replacement)
{
    REQUIRE(*old);
    const char *done = "";
    for (const char *at; (at = strstr(text, old)); text = at + strlen(old))
        done = textf("%s%.*s%s", done, (int)(at - text), text, replacement);
    return textf("%s%s", done, text);
}

static uint32_t random_number(void)
{
    uint32_t number;
    REQUIRE(getrandom(&number, sizeof number, 0) == sizeof number);
    return number;
}

const char *unique_name(const char *prefix)
{
    return textf("%s-%08x", prefix, random_number());
}

static int bound_socket(int type, int port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);
    REQUIRE(fd >= 0);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    close(fd);
    return -1;
}

int free_port(void)
{
    for (int attempt = 0; attempt < 1000; attempt++) {
        int port = FIRST_PORT + (int)(random_number() % PORT_COUNT);
        /* Holding the UDP port of the same number, until this process exits, is the claim. */
        if (bound_socket(SOCK_DGRAM, port) < 0)
            continue;
        int probe = bound_socket(SOCK_STREAM, port);
        if (probe >= 0) {
            close(probe);
            return port;
        }
    }
    test_fail("found no free port");
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

static void remove_tree(void *path)
{
    if (getenv("KEEP_TEST_FILES"))
        fprintf(stderr, "kept %s\n", (const char *)path);
    else
        nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *temp_dir(void)
{
    const char *parent = getenv("TMPDIR");
    char *path = textf("%s/shardfleet-test.XXXXXX", parent ? parent : "/tmp");
    if (!mkdtemp(path))
        test_fail("create %s: %s", path, strerror(errno));
    test_defer(remove_tree, path);
    return path;
}

const char *temp_file(const char *name, const char *content)
{
    const char *path = textf("%s/%s", temp_dir(), name);
    file_write(path, content);
    return path;
}

void file_write(const char *path, const char *content)
{
    const char *draft = unique_name(path);
    size_t length = strlen(content);
    mode_t mode = strncmp(content, "#!", 2) == 0 ? 0755 : 0644;
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0 || write(fd, content, length) != (ssize_t)length || close(fd) != 0 ||
        rename(draft, path) != 0)
        test_fail("write %s: %s", path, strerror(errno));
}

char *file_read(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return textf("%s", "");

    char *content;
    size_t length;
    char block[8192];
    FILE *copy = open_memstream(&content, &length);
    for (size_t got; (got = fread(block, 1, sizeof block, file));)
        fwrite(block, 1, got, copy);
    fclose(copy);
    fclose(file);
    return test_keep(content);
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

const char *source_path(const char *relative)
{
    return textf("%s/%s", SOURCE_DIR, relative);
}

const char *binary_path(const char *relative)
{
    const char *directory = getenv("SHARDFLEET_BINARY_DIR");
    const char *path = textf("%s/%s", directory ? directory : BUILD_DIR, relative);
    if (!file_exists(path))
        test_fail("%s does not exist; build it first", path);
    return path;
}
