#include "workspace/redact.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum {
    MIN_WORD = 4,      /* shorter parts of a value say nothing about it */
    MIN_SUBSTRING = 6, /* shorter needles turn up by chance, so they must stand alone */
};

struct sf_needle {
    char *text;
    bool is_word; /* of a longer value */
};

static const char SEPARATORS[] = " \t\r\n\"'=,:;@&?\\[]{}()<>";

/* Words that files of credentials are full of, and that give nothing away. */
static bool is_commonplace(const char *text, size_t size)
{
    static const char *const words[] = {"", "true", "false", "null", "http", "https", "default"};
    for (size_t i = 0; i < SF_COUNT_OF(words); i++)
        if (size == strlen(words[i]) && memcmp(text, words[i], size) == 0)
            return true;
    return false;
}

static void add(struct sf_redactor *redactor, const char *text, size_t size, bool is_word)
{
    if (!is_commonplace(text, size))
        SF_PUSH(redactor->needles, redactor->count,
                (struct sf_needle){sf_strndup(text, size), is_word});
}

static void add_needle(struct sf_redactor *redactor, const char *text, size_t size)
{
    add(redactor, text, size, false);
}

bool sf_name_tells_of_secret(const char *name)
{
    static const char *const words[] = {"secret", "token", "pass", "key", "credential", "private"};
    for (size_t i = 0; i < SF_COUNT_OF(words); i++)
        if (strcasestr(name, words[i]))
            return true;
    return false;
}

bool sf_name_is_public(const char *name)
{
    static const char *const endings[] = {
        "region",    "zone",        "location",    "project",        "projectid", "type",
        "port",      "host",        "hostname",    "domain",         "endpoint",  "accountid",
        "tenantid",  "clientid",    "clientemail", "subscriptionid", "profile",   "output",
        "namespace", "environment", "bucket",      "authuri",        "certurl",   "rolearn",
    };
    char letters[256];
    bool starts_word[sizeof letters];
    size_t size = 0;
    for (const char *c = name; *c && size < sizeof letters - 1; c++) {
        if (!isalnum((unsigned char)*c))
            continue;
        starts_word[size] = c == name || !isalnum((unsigned char)c[-1]) ||
                            (isupper((unsigned char)*c) && islower((unsigned char)c[-1]));
        letters[size++] = (char)tolower((unsigned char)*c);
    }
    letters[size] = '\0';
    for (size_t i = 0; i < SF_COUNT_OF(endings) && !sf_name_tells_of_secret(name); i++) {
        size_t length = strlen(endings[i]);
        if (length <= size && starts_word[size - length] &&
            sf_same(letters + size - length, endings[i]))
            return true;
    }
    return false;
}

/* `after` follows a word. The "=" that pads base64 assigns nothing, and nor does a ":" in a URL. */
static bool is_assigned_to(const char *after, bool starts_line)
{
    if (after[0] == '"' && after[1 + strspn(after + 1, " ")] == ':')
        return true;
    after += strspn(after, " \t");
    return starts_line && after[0] == '=' && !strchr("=\r\n", after[1]);
}

/* As it is written, and as it reads once its escapes are undone. */
static void add_quoted(struct sf_redactor *redactor, const char *quoted, size_t size)
{
    if (size - 2 < MIN_WORD)
        return;
    add_needle(redactor, quoted + 1, size - 2);
    char *decoded = memchr(quoted, '\\', size) ? sf_to_string(sf_parse(quoted, size), NULL) : NULL;
    if (decoded)
        add_needle(redactor, decoded, strlen(decoded));
    free(decoded);
}

/* The quote that ends the string which starts at `open`, if its line has one; otherwise NULL. */
static const char *closing_quote(const char *open)
{
    const char *at = open + 1;
    while (*at && *at != '\n' && *at != *open)
        at += *at == '\\' && at[1] ? 2 : 1;
    return *at == *open ? at : NULL;
}

/* A password may be all punctuation and short words. So each quoted string is a needle too, and so
 * is whatever follows a line's first "=" or ": " unquoted. */
static void add_whole_values(struct sf_redactor *redactor, const char *text)
{
    bool assigned = false; /* on this line */
    for (const char *at = text; *at; at++) {
        const char *close = *at == '"' || *at == '\'' ? closing_quote(at) : NULL;
        if (close) {
            if (!is_assigned_to(close, false))
                add_quoted(redactor, at, (size_t)(close - at) + 1);
            at = close;
        } else if (!assigned && (*at == '=' || sf_has_prefix(at, ": "))) {
            const char *value = at + 1 + strspn(at + 1, " \t");
            size_t size = strcspn(value, "\r\n");
            while (size > 0 && strchr(", \t", value[size - 1]))
                size--;
            if (size >= MIN_WORD && !strchr("\"'[{", *value))
                add_needle(redactor, value, size);
            assigned = true;
        }
        assigned = assigned && *at != '\n';
    }
}

/* A copy, to free(), with blanks in place of each `name = value` or `"name": value` whose name is
 * public. A value that could hold a password, as a URL can, stays. */
static char *without_public_values(const char *text)
{
    char *copy = sf_strdup(text);
    for (char *at = copy; *at; at += strcspn(at, "\n,")) {
        at += strspn(at, " \t\r\n,{");
        size_t size = strcspn(at, "=:\n,");
        if (!at[size] || !strchr("=:", at[size]))
            continue;
        char *name = sf_strndup(at, size), *value = at + size + 1;
        size_t length = strcspn(value, "\n,");
        bool is_plain = strcspn(value, "=?;{[") >= length &&
                        !(memmem(value, length, "://", 3) && memchr(value, '@', length));
        if (is_plain && sf_name_is_public(name))
            memset(at, ' ', size + 1 + length);
        free(name);
    }
    return copy;
}

static void add_parts(struct sf_redactor *redactor, const char *text, size_t size)
{
    add_whole_values(redactor, text);

    bool starts_line = true;
    for (const char *at = text; *at;) {
        size_t length = strcspn(at, SEPARATORS);
        if (length >= MIN_WORD && length < size && !is_assigned_to(at + length, starts_line))
            add(redactor, at, length, true);
        starts_line = *at == '\n' || (starts_line && isspace((unsigned char)*at));
        at += length > 0 ? length : 1;
    }
}

void sf_redactor_add(struct sf_redactor *redactor, const char *text)
{
    text += strspn(text, " \t\r\n");
    size_t size = strlen(text);
    while (size > 0 && isspace((unsigned char)text[size - 1]))
        size--;
    add_needle(redactor, text, size);
    char *rest = without_public_values(text);
    add_parts(redactor, rest, size);
    free(rest);
}

bool sf_redactor_add_exactly(struct sf_redactor *redactor, const char *text)
{
    for (size_t i = 0; i < redactor->count; i++)
        if (sf_same(redactor->needles[i].text, text))
            return false;
    add_needle(redactor, text, strlen(text));
    return true;
}

const char *sf_redactor_needle(const struct sf_redactor *redactor, size_t index)
{
    return redactor->needles[index].text;
}

void sf_redactor_excuse(struct sf_redactor *redactor, const char *public_text)
{
    size_t kept = 0;
    for (size_t i = 0; i < redactor->count; i++) {
        if (redactor->needles[i].is_word && strstr(public_text, redactor->needles[i].text))
            free(redactor->needles[i].text);
        else
            redactor->needles[kept++] = redactor->needles[i];
    }
    redactor->count = kept;
}

/* A string's content or a number's digits, to free(); otherwise NULL. */
static char *leaf_text(sf_value value)
{
    return sf_is_number(value) ? sf_strndup(value.json, value.size) : sf_to_string(value, NULL);
}

void sf_redactor_add_json(struct sf_redactor *redactor, sf_value value)
{
    char *text = leaf_text(value);
    if (text)
        sf_redactor_add(redactor, text);
    free(text);
    SF_EACH (entry, value)
        sf_redactor_add_json(redactor, entry.value);
}

/* The length of the "user:password" that starts an authority, or 0. */
static size_t userinfo_length(const char *authority)
{
    const char *at_sign = memrchr(authority, '@', strcspn(authority, "/ \t\n\"'"));
    return at_sign ? (size_t)(at_sign - authority) : 0;
}

void sf_redactor_add_url(struct sf_redactor *redactor, const char *url)
{
    const char *scheme_end = strstr(url, "://");
    if (scheme_end) {
        const char *userinfo = scheme_end + 3;
        size_t size = userinfo_length(userinfo);
        const char *colon = memchr(userinfo, ':', size);
        const char *secret = colon ? colon + 1 : userinfo;
        size -= (size_t)(secret - userinfo);
        if (size >= MIN_WORD)
            add_needle(redactor, secret, size);
    }
    for (const char *at = strchr(url, '?'); at; at = strchr(at + 1, '&')) {
        const char *value = at + strcspn(at + 1, "=&") + 1;
        if (*value == '=' && !sf_has_prefix(at + 1, "ref=") && strcspn(value + 1, "&") >= MIN_WORD)
            add_needle(redactor, value + 1, strcspn(value + 1, "&"));
    }
}

void sf_redactor_free(struct sf_redactor *redactor)
{
    for (size_t i = 0; i < redactor->count; i++)
        free(redactor->needles[i].text);
    free(redactor->needles);
    *redactor = (struct sf_redactor){0};
}

static void mark_needle(const char *text, const char *needle, bool *hidden)
{
    size_t size = strlen(needle);
    for (const char *at = strstr(text, needle); at; at = strstr(at + 1, needle)) {
        bool alone =
            (at == text || !isalnum((unsigned char)at[-1])) && !isalnum((unsigned char)at[size]);
        if (alone || size >= MIN_SUBSTRING)
            memset(hidden + (at - text), true, size);
    }
}

/* "ssh://git@host" names a user and nothing more. */
static void mark_url_credentials(const char *text, bool *hidden)
{
    for (const char *at = strstr(text, "://"); at; at = strstr(at + 3, "://")) {
        size_t size = userinfo_length(at + 3);
        if (memchr(at + 3, ':', size))
            memset(hidden + (at + 3 - text), true, size);
    }
}

void sf_redact(const struct sf_redactor *redactor, const char *text, struct sf_buf *out)
{
    /* Marking first lets needles overlap, and keeps one from matching inside a replacement. */
    size_t size = strlen(text);
    bool *hidden = sf_calloc(size + 1, sizeof *hidden);
    for (size_t i = 0; i < redactor->count; i++)
        mark_needle(text, redactor->needles[i].text, hidden);
    mark_url_credentials(text, hidden);
    for (size_t i = 0; i < size; i++) {
        if (!hidden[i])
            sf_buf_add_char(out, text[i]);
        else if (!hidden[i + 1])
            sf_buf_add_text(out, "[redacted]");
    }
    free(hidden);
}

bool sf_reveals(const struct sf_redactor *redactor, sf_value value)
{
    SF_EACH (entry, value) {
        if (sf_reveals(redactor, entry.key) || sf_reveals(redactor, entry.value))
            return true;
    }
    char *text = leaf_text(value);
    if (!text)
        return false;
    struct sf_buf redacted = {0};
    sf_redact(redactor, text, &redacted);
    bool changed = !sf_same(text, sf_buf_text(&redacted));
    sf_buf_free(&redacted);
    free(text);
    return changed;
}
