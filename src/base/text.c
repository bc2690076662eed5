#include "base/text.h"

#include <openssl/evp.h>
#include <string.h>
#include <xxhash.h>

enum {
    DNS_LABEL_MAX = 63,
    DNS_SUBDOMAIN_MAX = 253
};

bool sf_same(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool sf_has_suffix(const char *text, const char *suffix)
{
    size_t size = strlen(text);
    return size >= strlen(suffix) && strcmp(text + size - strlen(suffix), suffix) == 0;
}

bool sf_has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool sf_is_empty(const char *text)
{
    return !text || !*text;
}

uint64_t sf_hash_text(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

/* The length of the DNS label that starts `text`, or 0. */
static size_t label_length(const char *text)
{
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-");
    return length && text[0] != '-' && text[length - 1] != '-' ? length : 0;
}

bool sf_is_dns_label(const char *text)
{
    size_t length = label_length(text);
    return length && length <= DNS_LABEL_MAX && !text[length];
}

bool sf_is_dns_subdomain(const char *text)
{
    if (strlen(text) > DNS_SUBDOMAIN_MAX)
        return false;
    for (size_t length; (length = label_length(text)) > 0; text += length + 1) {
        if (text[length] != '.')
            return !text[length];
    }
    return false;
}

size_t sf_utf8_length(const char *bytes, size_t size)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = size ? (unsigned char)bytes[0] : 0xff;
    if (lead < 0x80)
        return 1;
    size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead > 0xf4 || length > size)
        return 0;
    uint32_t point = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (uint32_t)(bytes[i] & 0x3f);
    }
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point >= smallest[length] && point <= 0x10ffff && !surrogate ? length : 0;
}

/* For a valid character. U+0080 to U+009F count too, since some terminals obey them. */
static bool is_control(const char *character)
{
    unsigned char c = (unsigned char)character[0];
    return c < 0x20 || c == 0x7f || (c == 0xc2 && (unsigned char)character[1] < 0xa0);
}

static void add_json_escape(struct sf_buf *buf, unsigned point)
{
    if (point == '"' || point == '\\')
        sf_buf_printf(buf, "\\%c", (char)point);
    else if (point == '\n')
        sf_buf_add_text(buf, "\\n");
    else
        sf_buf_printf(buf, "\\u%04x", point);
}

void sf_buf_add_json_string(struct sf_buf *buf, const char *bytes, size_t size)
{
    sf_buf_add_char(buf, '"');
    size_t plain = 0;
    for (size_t i = 0; i < size;) {
        unsigned char c = (unsigned char)bytes[i];
        size_t length = c < 0x80 ? 1 : sf_utf8_length(bytes + i, size - i);
        if (length && !is_control(bytes + i) && c != '"' && c != '\\') {
            i += length;
            continue;
        }
        sf_buf_add(buf, bytes + plain, i - plain);
        /* The last byte of each character that gets here is its code point. */
        add_json_escape(buf, length ? (unsigned char)bytes[i + length - 1] : 0xfffdU);
        plain = i += length ? length : 1;
    }
    if (plain < size)
        sf_buf_add(buf, bytes + plain, size - plain);
    sf_buf_add_char(buf, '"');
}

void sf_buf_add_pointer_segment(struct sf_buf *buf, const char *key)
{
    for (; *key; key++) {
        if (*key == '~' || *key == '/')
            sf_buf_add_text(buf, *key == '~' ? "~0" : "~1");
        else
            sf_buf_add_char(buf, *key);
    }
}

void sf_buf_add_url_escaped(struct sf_buf *buf, const char *text)
{
    while (*text) {
        size_t plain =
            strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~");
        sf_buf_add(buf, text, plain);
        text += plain;
        if (*text)
            sf_buf_printf(buf, "%%%02X", (unsigned char)*text++);
    }
}

void sf_buf_add_printable(struct sf_buf *buf, const char *text)
{
    for (size_t left = strlen(text); left > 0;) {
        unsigned char c = (unsigned char)*text;
        size_t length = sf_utf8_length(text, left);
        if (!length || is_control(text)) {
            sf_buf_printf(buf, "\\x%02x", c);
            length = 1;
        } else {
            sf_buf_add(buf, text, length);
        }
        text += length;
        left -= length;
    }
}

void sf_buf_add_base64(struct sf_buf *buf, const void *bytes, size_t size)
{
    sf_buf_reserve(buf, (size + 2) / 3 * 4);
    buf->size += (size_t)EVP_EncodeBlock((unsigned char *)buf->data + buf->size, bytes, (int)size);
}

bool sf_buf_add_unbase64(struct sf_buf *buf, const char *text, size_t size)
{
    /* OpenSSL takes a dash for the start of a PEM trailer and drops the rest in silence. */
    if (size > INT_MAX || (size && memchr(text, '-', size)))
        return false;
    sf_buf_reserve(buf, size);
    unsigned char *out = (unsigned char *)buf->data + buf->size;
    int body = 0;
    int tail = 0;
    EVP_ENCODE_CTX *context = EVP_ENCODE_CTX_new();
    EVP_DecodeInit(context);
    bool valid =
        EVP_DecodeUpdate(context, out, &body, (const unsigned char *)text, (int)size) >= 0 &&
        EVP_DecodeFinal(context, out + body, &tail) >= 0;
    EVP_ENCODE_CTX_free(context);
    if (valid)
        buf->size += (size_t)body + (size_t)tail;
    buf->data[buf->size] = '\0';
    return valid;
}
