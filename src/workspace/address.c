#include "workspace/address.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

static const char *const SCHEMES[] = {"https://", "http://", "ssh://", "git://", "file://"};
static const char *const FORGES[] = {"github.com/", "gitlab.com/", "bitbucket.org/"};

bool sf_is_inner_path(const char *path)
{
    if (path[0] == '/')
        return false;
    for (const char *at = path; *at; at += strspn(at, "/")) {
        size_t size = strcspn(at, "/");
        if (size == 2 && sf_has_prefix(at, ".."))
            return false;
        at += size;
    }
    return true;
}

bool sf_is_file_name(const char *name)
{
    return !sf_is_empty(name) && !strchr(name, '/') && !sf_same(name, ".") && !sf_same(name, "..");
}

/* The length of the one that `text` starts with, or 0. */
static size_t prefix_among(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (sf_has_prefix(text, prefixes[i]))
            return strlen(prefixes[i]);
    return 0;
}

/* user@host:path */
static bool is_scp_like(const char *url)
{
    size_t user = strcspn(url, "@:/");
    if (!isalnum((unsigned char)url[0]) || url[user] != '@')
        return false;
    const char *host = url + user + 1;
    return isalnum((unsigned char)host[0]) && host[strcspn(host, ":/")] == ':';
}

/* Leaves out what git would read as an option or as a refspec that writes. */
static bool is_ref(const char *ref)
{
    if (!isalnum((unsigned char)ref[0]))
        return false;
    for (const char *c = ref; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("._/+-@", *c))
            return false;
    return true;
}

static sf_status parse_query(char *query, struct sf_git_address *address, struct sf_error *err)
{
    for (char *pair; (pair = strsep(&query, "&"));) {
        if (sf_has_prefix(pair, "ref="))
            address->ref = pair + strlen("ref=");
        else if (!sf_has_prefix(pair, "depth=")) /* every fetch is shallow anyway */
            return sf_fail(err, SF_EINVAL,
                           "module: only ?ref= and ?depth= are supported; put credentials in a "
                           "ProviderConfig");
    }
    if (!is_ref(address->ref))
        return sf_fail(err, SF_EINVAL, "module: ref must be a branch, a tag or a full commit id");
    return SF_OK;
}

sf_status sf_git_address_parse(struct sf_arena *arena, const char *text,
                               struct sf_git_address *address, struct sf_error *err)
{
    text += strspn(text, " \t\r\n");
    if (sf_has_prefix(text, "git::"))
        text += strlen("git::");
    bool is_forge = prefix_among(text, FORGES, SF_COUNT_OF(FORGES)) > 0;
    char *url = sf_arena_format(arena, "%s%s", is_forge ? "https://" : "", text);
    size_t size = strcspn(url, " \t\r\n");
    bool is_one_word = url[size + strspn(url + size, " \t\r\n")] == '\0';
    url[size] = '\0';

    size_t scheme = prefix_among(url, SCHEMES, SF_COUNT_OF(SCHEMES));
    if (!is_one_word || (scheme == 0 && !is_scp_like(url)) || strchr("-", url[scheme]))
        return sf_fail(err, SF_EINVAL,
                       "module: not a git address; write it as "
                       "git::https://HOST/REPOSITORY.git//DIRECTORY?ref=REF, or use source Inline");

    *address = (struct sf_git_address){.url = url, .directory = "", .ref = "HEAD"};
    char *query = strchr(url, '?');
    if (query)
        *query++ = '\0';
    char *slashes = strstr(url + scheme, "//");
    if (slashes) {
        *slashes = '\0';
        address->directory = slashes + 2;
    }
    if (!sf_is_inner_path(address->directory))
        return sf_fail(err, SF_EINVAL, "module: the directory after // leaves the repository");
    return parse_query(query, address, err);
}
