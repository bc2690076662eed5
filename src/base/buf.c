#include "base/buf.h"

#include "base/alloc.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

enum {
    MIN_CAPACITY = 128
};

void sf_buf_reserve(struct sf_buf *buf, size_t extra)
{
    size_t needed = buf->size + extra + 1;
    if (buf->data && needed <= buf->capacity)
        return;
    size_t grown = buf->capacity ? buf->capacity * 2 : MIN_CAPACITY;
    buf->capacity = needed > grown ? needed : grown;
    buf->data = sf_realloc(buf->data, buf->capacity, 1);
    buf->data[buf->size] = '\0';
}

void sf_buf_add(struct sf_buf *buf, const void *bytes, size_t size)
{
    sf_buf_reserve(buf, size);
    if (size)
        memcpy(buf->data + buf->size, bytes, size);
    buf->size += size;
    buf->data[buf->size] = '\0';
}

void sf_buf_add_char(struct sf_buf *buf, char c)
{
    sf_buf_add(buf, &c, 1);
}

void sf_buf_add_text(struct sf_buf *buf, const char *text)
{
    sf_buf_add(buf, text, strlen(text));
}

void sf_buf_printf(struct sf_buf *buf, const char *format, ...)
{
    size_t wanted = 0;
    do {
        sf_buf_reserve(buf, wanted);
        va_list args;
        va_start(args, format);
        int length = vsnprintf(buf->data + buf->size, buf->capacity - buf->size, format, args);
        va_end(args);
        assert(length >= 0);
        wanted = (size_t)length;
    } while (wanted >= buf->capacity - buf->size);
    buf->size += wanted;
}

const char *sf_buf_text(const struct sf_buf *buf)
{
    return buf->data ? buf->data : "";
}

void sf_buf_truncate(struct sf_buf *buf, size_t size)
{
    assert(size <= buf->size);
    buf->size = size;
    if (buf->data)
        buf->data[size] = '\0';
}

char *sf_buf_take(struct sf_buf *buf)
{
    char *data = buf->data ? buf->data : sf_strdup("");
    *buf = (struct sf_buf){0};
    return data;
}

void sf_buf_free(struct sf_buf *buf)
{
    free(buf->data);
    *buf = (struct sf_buf){0};
}
