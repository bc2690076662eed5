/* managedFields names a member as "f:NAME", a list's item as "k:{KEYS}" or "v:VALUE", and a field
 * that is owned whole as {}. */
#include "controller/predecessor.h"

#include "base/alloc.h"
#include "base/json_members.h"
#include "base/text.h"
#include "controller/merge.h"
#include "controller/stamps.h"

#include <string.h>

#define METACONTROLLER_RECORD "metacontroller.k8s.io/last-applied-configuration"

enum {
    MAX_OWNERS = 4,
    MAX_DEPTH = 64,
};

/* One field, in each of the entries of managedFields that count. */
struct claims {
    sf_value trees[MAX_OWNERS];
    size_t count;
};

static void add_claimed(struct sf_buf *out, sf_value live, const struct claims *claims, int depth);

/* A client sends these even when it has nothing to put in them, and is then said to own them. */
static bool is_filled_by_admission(sf_value key)
{
    return sf_string_is(key, "resources") || sf_string_is(key, "securityContext");
}

static void add_claimed_members(struct sf_buf *out, sf_value live, const struct claims *claims,
                                int depth)
{
    struct sf_members trees[MAX_OWNERS];
    for (size_t i = 0; i < claims->count; i++)
        trees[i] = sf_members_of(claims->trees[i]);
    struct sf_buf name = {0};
    sf_buf_add_char(out, '{');
    SF_EACH (member, live) {
        sf_buf_truncate(&name, 0);
        sf_buf_printf(&name, "\"f:%.*s", (int)member.key.size - 1, member.key.json + 1);
        struct claims inner = {0};
        for (size_t i = 0; i < claims->count; i++) {
            inner.trees[inner.count] = sf_members_find(&trees[i], sf_buf_value(&name));
            sf_value claim = inner.trees[inner.count];
            inner.count += claim.json && (sf_count(claim) || !sf_is_object(member.value) ||
                                          !is_filled_by_admission(member.key));
        }
        if (inner.count) {
            sf_buf_begin_entry(out, member.key);
            add_claimed(out, member.value, &inner, depth + 1);
        }
    }
    sf_buf_add_char(out, '}');
    sf_buf_free(&name);
    for (size_t i = 0; i < claims->count; i++)
        sf_members_free(&trees[i]);
}

static sf_value claim_on_item(sf_value tree, sf_value item)
{
    SF_EACH (entry, tree) {
        size_t size;
        char *name = sf_to_string(entry.key, &size);
        bool matches = size > 2 && sf_json_contains(item, sf_parse(name + 2, size - 2));
        free(name);
        if (matches)
            return entry.value;
    }
    return (sf_value){0};
}

static void add_claimed_items(struct sf_buf *out, sf_value live, const struct claims *claims,
                              int depth)
{
    sf_buf_add_char(out, '[');
    SF_EACH (item, live) {
        struct claims inner = {0};
        for (size_t i = 0; i < claims->count; i++) {
            inner.trees[inner.count] = claim_on_item(claims->trees[i], item.value);
            inner.count += inner.trees[inner.count].json != NULL;
        }
        if (inner.count) {
            sf_buf_begin_entry(out, (sf_value){0});
            add_claimed(out, item.value, &inner, depth + 1);
        }
    }
    sf_buf_add_char(out, ']');
}

static void add_claimed(struct sf_buf *out, sf_value live, const struct claims *claims, int depth)
{
    bool has_parts = false;
    for (size_t i = 0; i < claims->count; i++)
        has_parts |= depth < MAX_DEPTH && sf_count(claims->trees[i]);
    if (has_parts && sf_is_object(live))
        add_claimed_members(out, live, claims, depth);
    else if (has_parts && sf_is_array(live))
        add_claimed_items(out, live, claims, depth);
    else
        sf_buf_add_value(out, live);
}

/* The server turns stringData into data, but an apply's entry goes on naming the former. */
static sf_value tree_of(sf_value entry, bool is_ours, struct sf_arena *arena)
{
    sf_doc *tree = sf_json_doc(arena);
    sf_set_value(tree, "", sf_member(entry, "fieldsV1"));
    SF_EACH (key, sf_at(entry, "/fieldsV1/f:stringData"))
        sf_set_entry_value(tree, "/f:data", sf_json_string(arena, key.key), key.value);
    /* Admission adds to a pod's tolerations, and its creator is said to own the whole list. */
    sf_set_value(tree, "/f:spec/f:tolerations", (sf_value){0});
    /* Labels and annotations are often notes for somebody else. */
    if (!is_ours)
        sf_set_value(tree, "/f:metadata", (sf_value){0});
    return sf_doc_value(tree);
}

void sf_buf_add_last_wanted(struct sf_buf *out, sf_value child, const char *parent_uid,
                            const char *field_manager)
{
    struct sf_arena arena = {0};
    struct claims claims = {0};
    bool was_ours = sf_is_set(sf_stamp(sf_member(child, "metadata"), SF_APPLIED_HASH));
    const char *reference = sf_arena_format(&arena, "k:{\"uid\":\"%s\"}", parent_uid);
    SF_EACH (entry, sf_at(child, "/metadata/managedFields")) {
        bool is_ours = sf_string_is(sf_member(entry.value, "manager"), field_manager);
        sf_value owners = sf_at(entry.value, "/fieldsV1/f:metadata/f:ownerReferences");
        if ((is_ours || sf_member(owners, reference).json) && claims.count < MAX_OWNERS &&
            !sf_is_set(sf_member(entry.value, "subresource")))
            claims.trees[claims.count++] = tree_of(entry.value, is_ours, &arena);
    }
    const char *text = sf_json_string(
        &arena, sf_member(sf_at(child, "/metadata/annotations"), METACONTROLLER_RECORD));
    sf_value record = text && !was_ours ? sf_parse(text, strlen(text)) : (sf_value){0};
    if (sf_is_object(record))
        sf_buf_add_compact(out, record);
    else
        add_claimed_members(out, child, &claims, 0);
    sf_arena_clear(&arena);
}
