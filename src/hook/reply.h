/* Reading a hook's reply. All of it is checked here, before anything is written. Pure. */
#ifndef SF_HOOK_REPLY_H
#define SF_HOOK_REPLY_H

#include "base/hash.h"
#include "base/json.h"
#include "hook/spec.h"

enum {
    SF_HOOK_MAX_REPLY_SIZE = 32 << 20,
    SF_HOOK_MAX_CHILDREN = 50000,
};

/* What discovery says of an owned or watched resource. */
struct sf_hook_kind {
    const struct sf_hook_resource *resource;
    const char *kind;
    bool namespaced;
};

/* What a reply is an answer to. */
struct sf_hook_question {
    const struct sf_hook_spec *spec;
    const struct sf_hook_kind *kinds; /* one for each of spec->owns */
    const char *parent_namespace;     /* "" if it is cluster-scoped */
    const char *parent_uid;
    bool has_children;
    bool finalizing;
    sf_value selector; /* that every child must match; missing if there is none */
};

struct sf_wanted_child {
    const struct sf_hook_kind *kind;
    const char *namespace_name; /* "" if it is cluster-scoped */
    const char *name;
    sf_doc *doc;           /* ready to apply */
    const sf_object *live; /* for the caller to fill in */
    UT_hash_handle hh;
};

struct sf_hook_reply {
    struct sf_wanted_child *children; /* in the hook's order */
    size_t child_count;
    sf_value status;      /* an object, or not set */
    sf_value labels;      /* a decorator's: an object of strings and nulls, or not set */
    sf_value annotations; /* likewise */
    int64_t resync_after_ms;
    bool finalized;
    struct sf_wanted_child *index; /* private */
};

/* The reply points into `text` and `arena`. A failure names the field and says what is wrong. */
sf_status sf_hook_reply_parse(const struct sf_hook_question *question, const char *text,
                              size_t size, struct sf_arena *arena, struct sf_hook_reply **reply,
                              struct sf_error *err);

/* Checks that every hook's reply goes through. A value that is not set is of any type. */
sf_status sf_hook_parse_object(const char *text, size_t size, sf_value *json, struct sf_error *err);
sf_status sf_hook_expect(sf_value value, sf_type type, const char *field, struct sf_error *err);
sf_status sf_hook_expect_keys(sf_value object, const char *const *keys, size_t count,
                              struct sf_error *err);

/* The hook that the question is for. */
const struct sf_hook_target *sf_hook_asked(const struct sf_hook_question *question);

/* NULL if the hook does not want that child. */
struct sf_wanted_child *sf_hook_reply_find(const struct sf_hook_reply *reply,
                                           const struct sf_hook_kind *kind,
                                           const char *namespace_name, const char *name);

#endif
