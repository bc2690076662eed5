#include "webhook/cert_dir.h"

#include "base/alloc.h"
#include "base/file.h"

enum {
    MAX_FILE_SIZE = 1024 * 1024,
};

/* Sets `text` even on failure. */
static sf_status read_text(const char *directory, const char *name, char **text,
                           struct sf_error *err)
{
    char *path = sf_format("%s/%s", directory, name);
    struct sf_buf content = {0};
    sf_status status = sf_file_read(path, MAX_FILE_SIZE, &content, err);
    *text = sf_buf_take(&content);
    free(path);
    return status;
}

static char *last_certificate(const char *chain)
{
    char *last = sf_strdup("");
    for (char *pem = sf_x509_next(&chain); pem; pem = sf_x509_next(&chain)) {
        free(last);
        last = pem;
    }
    return last;
}

static sf_status read_trust(const char *directory, struct sf_keypair *pair, struct sf_error *err)
{
    sf_status status = read_text(directory, "ca.crt", &pair->trust, err);
    if (status != SF_OK && status != SF_ENOTFOUND)
        return status;
    if (!pair->trust[0]) {
        free(pair->trust);
        pair->trust = last_certificate(pair->chain);
    }
    return SF_OK;
}

sf_status sf_cert_dir_read(const char *directory, struct sf_keypair *pair, struct sf_error *err)
{
    *pair = (struct sf_keypair){0};
    sf_status status = read_text(directory, "tls.crt", &pair->chain, err);
    if (status == SF_OK)
        status = read_text(directory, "tls.key", &pair->key, err);
    if (status == SF_OK)
        status = read_trust(directory, pair, err);
    if (status != SF_OK)
        sf_keypair_free(pair);
    return status;
}
