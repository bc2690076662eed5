#include "workspace/executor/address.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <curl/curl.h>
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
    for (const char *c = ref; *c; c++)
        if ((unsigned char)*c <= ' ' || strchr(":*?[\\", *c))
            return false;
    return !strchr("-+^", ref[0]);
}

static const char *unescape(struct sf_arena *arena, const char *text)
{
    return sf_arena_keep(arena, curl_easy_unescape(NULL, text, 0, NULL), curl_free);
}

static sf_status parse_query(struct sf_arena *arena, char *query, struct sf_git_address *address,
                             struct sf_error *err)
{
    for (char *value; (value = strsep(&query, "&"));) {
        const char *name = strsep(&value, "=");
        if (sf_same(name, "ref") && !sf_is_empty(value))
            address->ref = unescape(arena, value);
        else if (*name && !sf_same(name, "ref") && !sf_same(name, "depth")) /* we choose that */
            return sf_fail(err, SF_EINVAL,
                           "module: only ?ref= and ?depth= are supported; put credentials in a "
                           "ProviderConfig");
    }
    if (!is_ref(address->ref))
        return sf_fail(err, SF_EINVAL, "module: ref must be a branch, a tag or a commit id");
    return SF_OK;
}

static bool names_an_archive(const char *url)
{
    static const char *const suffixes[] = {".zip",  ".tar",    ".tgz",     ".tbz2",   ".txz",
                                           ".tzst", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst"};
    const char *end = url + strcspn(url, "? \t\r\n");
    const char *slashes = memmem(url, (size_t)(end - url), "//", 2);
    end = slashes ? slashes : end;
    for (size_t i = 0; i < SF_COUNT_OF(suffixes); i++) {
        size_t size = strlen(suffixes[i]);
        if ((size_t)(end - url) > size && sf_has_prefix(end - size, suffixes[i]))
            return true;
    }
    return strstr(url, "?archive=") || strstr(url, "&archive=");
}

bool sf_is_package_address(const char *text)
{
    static const char *const stores[] = {"s3::", "gcs::", "hg::", "oci://", "http::", "https::"};
    static const char *const schemes[] = {"https://", "http://", "file://"};
    text += strspn(text, " \t\r\n");
    size_t scheme = prefix_among(text, schemes, SF_COUNT_OF(schemes));
    bool may_be_archive =
        scheme > 0 || (isalnum((unsigned char)*text) && text[strcspn(text, ":/ ")] == '/');
    return prefix_among(text, stores, SF_COUNT_OF(stores)) > 0 ||
           (may_be_archive && names_an_archive(text + scheme));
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
                       "module: not the address of a git repository or of an archive; write it as "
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
    return parse_query(arena, query, address, err);
}
