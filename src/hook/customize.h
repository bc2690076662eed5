/* Reading the customize hook's reply, which says what else the other hooks need to see. Pure. */
#ifndef SF_HOOK_CUSTOMIZE_H
#define SF_HOOK_CUSTOMIZE_H

#include "base/json.h"
#include "hook/spec.h"

/* Objects of one resource that meet every condition that is set. */
struct sf_related_rule {
    struct sf_hook_resource resource;
    const char *namespace_name; /* "": any */
    sf_value names;             /* an array of strings */
    sf_value selector;
    sf_value namespace_selector;
};

struct sf_related_rules {
    struct sf_related_rule *items;
    size_t count;
};

/* The rules point into `text` and `arena`. A failure names the field and says what is wrong. */
sf_status sf_customize_reply_parse(const struct sf_hook_target *hook, const char *parent_namespace,
                                   const struct sf_buf *text, struct sf_arena *arena,
                                   struct sf_related_rules *rules, struct sf_error *err);

#endif
