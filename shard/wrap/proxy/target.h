/* What a request's method and URL mean to the API server, and the same URL rewritten. Pure.
 *
 * Where the server's reading of a URL is in any doubt, as with "//" or "..", it is refused: a
 * request that we took for something else would go unfiltered. */
#ifndef SF_SHARD_WRAP_PROXY_TARGET_H
#define SF_SHARD_WRAP_PROXY_TARGET_H

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"

enum {
    SF_MAX_TARGET_SIZE = 24 << 10
};

struct sf_query_pair {
    const char *raw; /* "key=value", as it was sent */
    const char *key;
    const char *value;
};

/* Every string is the arena's, and "" if the URL does not have that part. */
struct sf_target {
    const char *raw_path;
    const char *group;
    const char *version;
    const char *namespace_name;
    const char *plural; /* "" for what is not a resource, such as discovery */
    const char *name;
    const char *subresource;
    bool has_watch_prefix; /* the old form, /watch/... */

    const char *raw_query;
    const struct sf_query_pair *pairs;
    size_t pair_count;
    bool has_bad_pair; /* which the server would silently drop, and is not among `pairs` */
};

sf_status sf_target_parse(struct sf_arena *arena, const char *text, struct sf_target *target,
                          struct sf_error *err);

/* The first value of that parameter, which is the one that the server reads; or NULL. */
const char *sf_target_query(const struct sf_target *target, const char *key);
bool sf_target_is_watch(const struct sf_target *target);

/* Zeroed, it changes nothing. */
struct sf_target_edit {
    const char *name;           /* in place of the object's */
    const char *label_selector; /* to be met as well as the request's own */
    const char *field_selector; /* in place of the request's own */
    bool is_fresh; /* leave out the resourceVersion, so that no stale cache can answer */
};
/* Appends the path and the query. */
void sf_target_write(const struct sf_target *target, const struct sf_target_edit *edit,
                     struct sf_buf *out);
/* Appends the path of the object that it names, with no subresource. */
void sf_target_write_object(const struct sf_target *target, struct sf_buf *out);

#endif
