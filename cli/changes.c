#include "cli/changes.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"

#include <string.h>

/* What follows from any write, or is shardfleet's own bookkeeping. */
static bool is_noise(const char *path)
{
    static const char *const paths[] = {"apiVersion",
                                        "kind",
                                        "metadata.name",
                                        "metadata.namespace",
                                        "metadata.uid",
                                        "metadata.generation",
                                        "metadata.resourceVersion",
                                        "metadata.creationTimestamp"};
    for (size_t i = 0; i < SF_COUNT_OF(paths); i++) {
        if (sf_same(path, paths[i]))
            return true;
    }
    return sf_has_prefix(path, "metadata.annotations.shardfleet.io/applied-") ||
           sf_has_prefix(path, "metadata.labels.shardfleet.io/applied-");
}

struct walk {
    struct sf_page *page;
    bool is_secret;
    bool is_new;
};

static void show_value(const struct walk *walk, char sign, const char *path, sf_value value)
{
    if (!value.json)
        return;
    if (walk->is_secret && sf_has_prefix(path, "data."))
        value = SF_JSON("(hidden)");
    sf_page_line(walk->page, sign == '+' ? SF_GOOD : SF_BAD, "  %c %s: %.*s", sign, path,
                 (int)value.size, value.json);
}

static void show_difference(const struct walk *walk, const char *path, sf_value before,
                            sf_value after)
{
    struct sf_arena *arena = &walk->page->arena;
    if (sf_equal(before, after) || is_noise(path) ||
        (walk->is_new && sf_same(path, "metadata.ownerReferences")))
        return;
    sf_value model = after.json ? after : before;
    bool has_parts = (sf_count(before) || sf_count(after)) && strlen(path) < 1000 &&
                     (!before.json || sf_type_of(before) == sf_type_of(model));
    if (!has_parts) {
        show_value(walk, '-', path, before);
        show_value(walk, '+', path, after);
    } else if (sf_is_array(model)) {
        sf_cursor old = sf_each(before);
        sf_cursor new = sf_each(after);
        for (size_t i = 0; i < sf_count(before) || i < sf_count(after); i++) {
            sf_value was = sf_next(&old) ? old.value : (sf_value){0};
            show_difference(walk, sf_arena_format(arena, "%s[%zu]", path, i), was,
                            sf_next(&new) ? new.value : (sf_value){0});
        }
    } else {
        for (int side = 0; side < 2; side++) {
            SF_EACH (member, side ? before : after) {
                const char *key = sf_json_string(arena, member.key);
                if (!side || !sf_member(after, key).json)
                    show_difference(walk,
                                    sf_arena_format(arena, "%s%s%s", path, *path ? "." : "", key),
                                    sf_member(before, key), sf_member(after, key));
            }
        }
    }
}

static bool is_secret(sf_value change)
{
    return sf_string_is(sf_member(change, "resource"), "secrets");
}

void sf_page_changes(struct sf_page *page, sf_value changes)
{
    SF_EACH (change, changes) {
        sf_value before = sf_member(change.value, "before");
        sf_value after = sf_member(change.value, "after");
        sf_value object = after.json ? after : before;
        const char *place = sf_json_string(&page->arena, sf_at(object, "/metadata/namespace"));
        sf_page_line(page, SF_BOLD, "%s %s %s%s%s",
                     !before.json  ? "create"
                     : !after.json ? "delete"
                                   : "update",
                     sf_json_string(&page->arena, sf_member(object, "kind")), place ? place : "",
                     place ? "/" : "",
                     sf_json_string(&page->arena, sf_at(object, "/metadata/name")));
        if (after.json)
            show_difference(&(struct walk){page, is_secret(change.value), !before.json}, "", before,
                            after);
    }
    if (!sf_count(changes))
        sf_page_line(page, SF_PLAIN, "Nothing would change.");
}

void sf_set_changes(sf_doc *doc, sf_value changes)
{
    static const char *const paths[] = {"/before/data", "/after/data"};
    sf_set_value(doc, "/changes", SF_JSON("[]"));
    SF_EACH (change, changes) {
        sf_doc *shown = sf_doc_from(change.value);
        for (size_t i = 0; is_secret(change.value) && i < SF_COUNT_OF(paths); i++) {
            SF_EACH (entry, sf_at(change.value, paths[i])) {
                char *key = sf_to_string(entry.key, NULL);
                sf_set_entry(shown, paths[i], key, "(hidden)");
                free(key);
            }
        }
        sf_set_value(doc, "/changes/-", sf_doc_value(shown));
        sf_doc_free(shown);
    }
}
