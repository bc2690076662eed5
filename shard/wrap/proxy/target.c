#include "shard/wrap/proxy/target.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum {
    /* As in /apis/GROUP/VERSION/watch/namespaces/NAMESPACE/PLURAL/NAME/SUBRESOURCE. */
    MAX_SEGMENTS = 9,
};

static int hex_value(char digit)
{
    return isdigit((unsigned char)digit) ? digit - '0' : tolower((unsigned char)digit) - 'a' + 10;
}

/* Decodes in place. False for a broken escape, or one of a NUL. */
static bool unescape(char *text, bool plus_is_space)
{
    char *out = text;
    for (; *text; text++) {
        if (*text != '%') {
            *out++ = *text == '+' && plus_is_space ? ' ' : *text;
            continue;
        }
        if (!isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
            return false;
        *out = (char)(hex_value(text[1]) * 16 + hex_value(text[2]));
        if (!*out++)
            return false;
        text += 2;
    }
    *out = '\0';
    return true;
}

static void read_query(struct sf_arena *arena, struct sf_target *target)
{
    struct sf_query_pair *pairs = NULL;
    char *raws = sf_arena_strdup(arena, target->raw_query);
    char *decoded = sf_arena_strdup(arena, target->raw_query);
    for (const char *raw; (raw = strsep(&raws, "&"));) {
        char *value = strsep(&decoded, "&");
        char *key = strsep(&value, "=");
        if (strchr(raw, ';') || !unescape(key, true) || (value && !unescape(value, true)))
            target->has_bad_pair = true;
        else if (*raw)
            SF_PUSH(pairs, target->pair_count,
                    (struct sf_query_pair){raw, key, value ? value : ""});
    }
    target->pairs = sf_arena_keep(arena, pairs, free);
}

/* Those past the last are "". What follows a subresource is its own affair, and is not split. */
static bool split(char *path, const char **segments)
{
    char *rest = path + 1;
    for (size_t i = 0; i < MAX_SEGMENTS; i++) {
        bool is_opaque = i > 5 && sf_same(segments[i - 1], "proxy");
        segments[i] = rest ? strsep(&rest, "/") : "";
        if (sf_same(segments[i], ".") || sf_same(segments[i], "..") ||
            (rest && !*segments[i] && !is_opaque))
            return false;
    }
    return true;
}

static void read_resource(const char *const *part, struct sf_target *target)
{
    bool is_core = sf_same(part[0], "api");
    if (!is_core && !sf_same(part[0], "apis"))
        return;
    target->group = is_core ? "" : part[1];
    part += is_core ? 1 : 2;
    target->version = *part++;
    target->has_watch_prefix = sf_same(*part, "watch");
    part += target->has_watch_prefix;
    bool is_of_namespace = sf_same(part[2], "status") || sf_same(part[2], "finalize");
    if (sf_same(*part, "namespaces") && *part[2] && !is_of_namespace) {
        target->namespace_name = part[1];
        part += 2;
    }
    target->plural = part[0];
    target->name = part[1];
    target->subresource = part[2];
}

sf_status sf_target_parse(struct sf_arena *arena, const char *text, struct sf_target *target,
                          struct sf_error *err)
{
    *target = (struct sf_target){"", "", "", "", "", "", "", .raw_query = ""};
    if (strlen(text) > SF_MAX_TARGET_SIZE)
        return sf_fail(err, SF_ETOOLARGE, "the URL is longer than %d bytes", SF_MAX_TARGET_SIZE);
    if (*text != '/')
        return sf_fail(err, SF_EINVAL, "the URL must be a path that starts with a slash");
    for (const char *at = text; *at; at++) {
        if ((unsigned char)*at <= ' ' || *at == '\x7f' || *at == '#')
            return sf_fail(err, SF_EINVAL, "the URL has a space, a control character or a \"#\"");
    }
    char *query = sf_arena_strdup(arena, text);
    target->raw_path = strsep(&query, "?");
    target->raw_query = query ? query : "";
    read_query(arena, target);

    /* The server decodes before it splits, so "%2F" is a slash. */
    char *path = sf_arena_strdup(arena, target->raw_path);
    const char *segments[MAX_SEGMENTS];
    if (!unescape(path, false))
        return sf_fail(err, SF_EINVAL, "the path has a broken %% escape");
    if (!split(path, segments))
        return sf_fail(err, SF_EINVAL, "the path has a segment that is empty, \".\" or \"..\"");
    read_resource(segments, target);
    return SF_OK;
}

const char *sf_target_query(const struct sf_target *target, const char *key)
{
    for (size_t i = 0; i < target->pair_count; i++) {
        if (sf_same(target->pairs[i].key, key))
            return target->pairs[i].value;
    }
    return NULL;
}

bool sf_target_is_watch(const struct sf_target *target)
{
    const char *watch = sf_target_query(target, "watch");
    bool is_asked = watch && !sf_same(watch, "0") && strcasecmp(watch, "false") != 0;
    return target->has_watch_prefix || (is_asked && !*target->name);
}

static void add_segment(struct sf_buf *out, const char *prefix, const char *segment)
{
    if (!*segment)
        return;
    sf_buf_add_text(out, prefix);
    sf_buf_add_url_escaped(out, segment);
}

static void write_path(const struct sf_target *target, const char *name, struct sf_buf *out)
{
    add_segment(out, "/apis/", target->group);
    add_segment(out, *target->group ? "/" : "/api/", target->version);
    sf_buf_add_text(out, target->has_watch_prefix ? "/watch" : "");
    add_segment(out, "/namespaces/", target->namespace_name);
    add_segment(out, "/", target->plural);
    add_segment(out, "/", name);
}

void sf_target_write_object(const struct sf_target *target, struct sf_buf *out)
{
    write_path(target, target->name, out);
}

static void write_query(const struct sf_target *target, const struct sf_target_edit *edit,
                        struct sf_buf *out)
{
    const char *separator = "?";
    if (edit->label_selector) {
        /* Ours goes first, where nothing in the other can change how it is read. */
        const char *own = sf_target_query(target, "labelSelector");
        add_segment(out, "?labelSelector=", edit->label_selector);
        if (own && own[strspn(own, " \t\r\n")])
            add_segment(out, "%2C", own);
        separator = "&";
    }
    if (edit->field_selector) {
        sf_buf_printf(out, "%sfieldSelector=", separator);
        sf_buf_add_url_escaped(out, edit->field_selector);
        separator = "&";
    }
    for (size_t i = 0; i < target->pair_count; i++) {
        const struct sf_query_pair *pair = &target->pairs[i];
        bool is_version =
            sf_same(pair->key, "resourceVersion") ||
            (sf_same(pair->key, "resourceVersionMatch") && !sf_target_is_watch(target));
        if ((edit->is_fresh && is_version) ||
            (edit->label_selector && sf_same(pair->key, "labelSelector")) ||
            (edit->field_selector && sf_same(pair->key, "fieldSelector")))
            continue;
        sf_buf_add_text(out, separator);
        sf_buf_add_text(out, pair->raw);
        separator = "&";
    }
}

void sf_target_write(const struct sf_target *target, const struct sf_target_edit *edit,
                     struct sf_buf *out)
{
    if (edit->name) {
        write_path(target, edit->name, out);
        add_segment(out, "/", target->subresource);
    } else {
        sf_buf_add_text(out, target->raw_path);
    }
    if (edit->label_selector || edit->field_selector) {
        write_query(target, edit, out);
    } else if (*target->raw_query) {
        sf_buf_add_char(out, '?');
        sf_buf_add_text(out, target->raw_query);
    }
}
