/* A growing byte buffer, always NUL-terminated once it holds memory. Zeroed, it is ready to use. */
#ifndef SF_BASE_BUF_H
#define SF_BASE_BUF_H

#include <shardfleet/common.h>

struct sf_buf {
    char *data;
    size_t size;
    size_t capacity;
};

/* Makes room for `extra` more bytes and a NUL. */
void sf_buf_reserve(struct sf_buf *buf, size_t extra);
void sf_buf_add(struct sf_buf *buf, const void *bytes, size_t size);
void sf_buf_add_char(struct sf_buf *buf, char c);
void sf_buf_add_text(struct sf_buf *buf, const char *text);
void sf_buf_printf(struct sf_buf *buf, const char *format, ...) SF_PRINTF(2);

/* The contents; never NULL. */
const char *sf_buf_text(const struct sf_buf *buf);
/* Keeps the first `size` bytes. */
void sf_buf_truncate(struct sf_buf *buf, size_t size);
/* Hands the contents, never NULL, to the caller to free(), and leaves the buffer empty. */
char *sf_buf_take(struct sf_buf *buf);
void sf_buf_free(struct sf_buf *buf);

#endif
