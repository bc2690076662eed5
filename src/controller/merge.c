/* Objects merge by key. A list merges by item only if the table below says what identifies its
 * items, as with a pod's containers; any other list is one value, and is the reconciler's alone.
 *
 * In a field set an object or a merged list keeps its shape, another list is the hash of its
 * contents, null is null, and any other value is 0. */
#include "controller/merge.h"

#include "base/alloc.h"
#include "base/json_members.h"
#include "base/text.h"
#include "base/words.h"
#include "controller/defaults.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_DEPTH = 64 /* below this, an object is one value */
};

static const struct list_rule {
    const char *field;
    const char *keys[4]; /* none: the items are strings, and are their own keys */
} list_rules[] = {
    {"containers", {"name"}},
    {"initContainers", {"name"}},
    {"env", {"name"}},
    {"volumes", {"name"}},
    {"volumeMounts", {"mountPath"}},
    {"volumeDevices", {"devicePath"}},
    {"ports", {"port", "containerPort", "protocol"}},
    {"imagePullSecrets", {"name"}},
    {"secrets", {"name"}},
    {"hostAliases", {"ip"}},
    {"tolerations", {"key"}},
    {"topologySpreadConstraints", {"topologyKey"}},
    {"resourceClaims", {"name"}},
    {"schedulingGates", {"name"}},
    {"webhooks", {"name"}},
    {"conditions", {"type"}},
    {"ownerReferences", {"uid"}},
    {"finalizers", {NULL}},
};

/* Objects whose entries stand alone. Dropping one of these keeps others' entries in it, whereas
 * dropping a probe, say, takes the server's defaults along. */
static const char *const shared_maps[] = {"metadata",  "labels", "annotations", "nodeSelector",
                                          "resources", "limits", "requests",    NULL};

/* Objects that are one value. A term that somebody adds to a selector changes what it means. */
static const char *const whole_maps[] = {"selector",       "podSelector",   "namespaceSelector",
                                         "objectSelector", "labelSelector", NULL};

/* NULL unless the list at `key` merges by item. */
static const struct list_rule *rule_for(sf_value key, sf_value list)
{
    const struct list_rule *rule = list_rules;
    const struct list_rule *end = list_rules + SF_COUNT_OF(list_rules);
    if (!sf_is_array(list))
        return NULL;
    while (rule < end && !sf_string_is(key, rule->field))
        rule++;
    if (rule == end)
        return NULL;
    SF_EACH (item, list) {
        if (sf_type_of(item.value) != (rule->keys[0] ? SF_OBJECT : SF_STRING))
            return NULL;
    }
    return rule;
}

void sf_buf_begin_entry(struct sf_buf *out, sf_value key)
{
    if (out->size && !strchr("{[", out->data[out->size - 1]))
        sf_buf_add_char(out, ',');
    if (key.json) {
        sf_buf_add_value(out, key);
        sf_buf_add_char(out, ':');
    }
}

/* ---- Field sets. ---- */

struct digest {
    char json[16];
};

static struct digest digest_of(sf_value list)
{
    struct digest digest;
    snprintf(digest.json, sizeof digest.json, "\"%08" PRIx32 "\"", (uint32_t)sf_json_hash(list));
    return digest;
}

static void add_fields(struct sf_buf *out, sf_value key, sf_value value, int depth);

static void add_member_fields(struct sf_buf *out, sf_value object, const char *const *kept,
                              int depth)
{
    sf_buf_add_char(out, '{');
    SF_EACH (member, object) {
        sf_buf_begin_entry(out, member.key);
        if (kept && sf_string_is_listed(member.key, kept))
            sf_buf_add_value(out, member.value);
        else
            add_fields(out, member.key, member.value, depth + 1);
    }
    sf_buf_add_char(out, '}');
}

static void add_fields(struct sf_buf *out, sf_value key, sf_value value, int depth)
{
    const struct list_rule *rule = depth < MAX_DEPTH ? rule_for(key, value) : NULL;
    if (sf_is_object(value) && depth < MAX_DEPTH) {
        add_member_fields(out, value, NULL, depth);
    } else if (rule && rule->keys[0]) {
        sf_buf_add_char(out, '[');
        SF_EACH (item, value) {
            sf_buf_begin_entry(out, (sf_value){0});
            add_member_fields(out, item.value, rule->keys, depth);
        }
        sf_buf_add_char(out, ']');
    } else if (rule || !sf_is_set(value)) {
        sf_buf_add_value(out, value);
    } else {
        sf_buf_add_text(out, sf_is_array(value) ? digest_of(value).json : "0");
    }
}

void sf_buf_add_field_set(struct sf_buf *out, sf_value document)
{
    add_fields(out, (sf_value){0}, document, 0);
}

/* ---- Disputes. ---- */

static bool covers(const char *outer, const char *path)
{
    return sf_has_prefix(path, outer) && strchr(".[", path[strlen(outer)]);
}

/* Cuts the last step off a path, unless it is the only one. */
static bool lift(char *path)
{
    size_t size = strlen(path);
    while (size && !strchr(".[", path[size - 1]))
        size--;
    if (size)
        path[size - 1] = '\0';
    return size > 0;
}

bool sf_disputes_widen(struct sf_disputes *disputes, sf_value refusal)
{
    size_t known = disputes->count;
    bool *blamed = sf_calloc(known + 1, sizeof *blamed);
    SF_EACH (cause, sf_at(refusal, "/details/causes")) {
        char *field = sf_to_string(sf_member(cause.value, "field"), NULL);
        bool is_new = !sf_is_empty(field) && !covers("metadata", field);
        for (size_t i = 0; is_new && i < known; i++) {
            blamed[i] |= covers(disputes->paths[i], field);
            is_new = !covers(disputes->paths[i], field);
        }
        if (is_new)
            SF_PUSH(disputes->paths, disputes->count, field);
        else
            free(field);
    }
    bool widened = disputes->count > known;
    for (size_t i = 0; disputes->count == known && i < known; i++)
        widened |= blamed[i] && lift(disputes->paths[i]);
    free(blamed);
    return widened;
}

void sf_disputes_free(struct sf_disputes *disputes)
{
    for (size_t i = 0; i < disputes->count; i++)
        free(disputes->paths[i]);
    free((void *)disputes->paths);
    *disputes = (struct sf_disputes){0};
}

/* ---- Merging. ---- */

struct merge {
    struct sf_buf *out;
    const struct sf_disputes *disputes; /* NULL if there are none, and then `path` is not kept */
    struct sf_buf path;
    int depth;
    enum sf_storage storage; /* of the part that is being merged */
};

/* The three versions of one field. Any of them may be missing. */
struct field {
    sf_value key; /* missing for a list's item */
    size_t index;
    sf_value live, wanted, applied;
};

/* Extends the path by the field, and says whether that is in dispute. */
static bool enter(struct merge *merge, const struct field *field)
{
    if (!merge->disputes)
        return false;
    char *key = sf_to_string(field->key, NULL);
    if (key)
        sf_buf_printf(&merge->path, "%s%s", merge->path.size ? "." : "", key);
    else
        sf_buf_printf(&merge->path, "[%zu]", field->index);
    free(key);
    size_t i = 0;
    while (i < merge->disputes->count && !sf_same(merge->disputes->paths[i], merge->path.data))
        i++;
    return i < merge->disputes->count;
}

static void merge_field(struct merge *merge, const struct field *field);

static void merge_object(struct merge *merge, const struct field *object)
{
    struct sf_members live = sf_members_of(object->live);
    struct sf_members wanted = sf_members_of(object->wanted);
    struct sf_members applied = sf_members_of(object->applied);
    const struct sf_versions versions = {object->live, object->wanted, object->applied};
    sf_buf_add_char(merge->out, '{');
    SF_EACH (member, live.count ? object->live : (sf_value){0}) {
        struct field field = {member.key, 0, member.value, sf_members_find(&wanted, member.key),
                              sf_members_find(&applied, member.key)};
        if (field.wanted.json || !sf_is_stale_default(merge->storage, &versions, member.key))
            merge_field(merge, &field);
    }
    SF_EACH (member, wanted.count ? object->wanted : (sf_value){0}) {
        if (!sf_members_find(&live, member.key).json)
            merge_field(merge, &(struct field){.key = member.key,
                                               .wanted = member.value,
                                               .applied = sf_members_find(&applied, member.key)});
    }
    sf_buf_add_char(merge->out, '}');
    sf_members_free(&live);
    sf_members_free(&wanted);
    sf_members_free(&applied);
}

struct item {
    sf_value value;
    uint64_t keys;
    uint64_t identity; /* its keys, and how many items before it have the same */
    bool is_ours;      /* of a live item: it is or was wanted */
};

struct items {
    struct item *at;
    size_t count;
};

static struct item *find_item(struct items items, uint64_t identity)
{
    for (size_t i = 0; i < items.count; i++) {
        if (items.at[i].identity == identity)
            return &items.at[i];
    }
    return NULL;
}

static sf_value value_of(const struct item *item)
{
    return item ? item->value : (sf_value){0};
}

/* The caller frees `at`. */
static struct items identify(sf_value list, const struct list_rule *rule)
{
    struct items items = {0};
    SF_EACH (item, sf_is_array(list) ? list : (sf_value){0}) {
        uint64_t identity = rule->keys[0] ? 0 : sf_json_hash(item.value);
        for (const char *const *name = rule->keys; *name; name++) {
            sf_value key = sf_member(item.value, *name);
            bool is_default = !sf_is_set(key) || sf_string_is(key, "") ||
                              (sf_same(*name, "protocol") && sf_string_is(key, "TCP"));
            identity = identity * 31 + (is_default ? 0 : sf_json_hash(key));
        }
        uint64_t keys = identity;
        while (find_item(items, identity))
            identity++;
        SF_PUSH(items.at, items.count, (struct item){item.value, keys, identity, false});
    }
    return items;
}

/* True if `live` could be `wanted` after an edit to its key, as to the number of a port. */
static bool resembles(sf_value live, sf_value wanted, const struct list_rule *rule)
{
    SF_EACH (member, wanted) {
        char *key = sf_to_string(member.key, NULL);
        bool agrees = sf_string_is_listed(member.key, rule->keys) ||
                      sf_json_contains(sf_member(live, key), member.value);
        free(key);
        if (!agrees)
            return false;
    }
    return rule->keys[0] != NULL;
}

static void mark_ours(struct items live, struct items wanted, struct items applied,
                      const struct list_rule *rule)
{
    for (size_t i = 0; i < live.count; i++) {
        /* A second variable of one name would override the wanted one. */
        uint64_t identity = sf_same(rule->field, "env") ? live.at[i].keys : live.at[i].identity;
        live.at[i].is_ours = find_item(wanted, identity) || find_item(applied, identity);
    }
    for (size_t i = 0; i < wanted.count; i++) {
        const struct item *item = &wanted.at[i];
        bool is_lost = find_item(applied, item->identity) && !find_item(live, item->identity);
        for (size_t j = 0; is_lost && j < live.count; j++) {
            if (!live.at[j].is_ours && resembles(live.at[j].value, item->value, rule)) {
                live.at[j].is_ours = true;
                is_lost = false;
            }
        }
    }
}

/* Others' items keep their places, and ours fill the rest in the wanted order. */
static void merge_list(struct merge *merge, const struct field *list, const struct list_rule *rule)
{
    struct items live = identify(list->live, rule);
    struct items wanted = identify(list->wanted, rule);
    struct items applied = identify(list->applied, rule);
    mark_ours(live, wanted, applied, rule);
    size_t index = 0;
    size_t next = 0;
    sf_buf_add_char(merge->out, '[');
    for (size_t i = 0; i < live.count || next < wanted.count; i++) {
        if (i < live.count && !live.at[i].is_ours) {
            merge_field(merge, &(struct field){.index = index++, .live = live.at[i].value});
        } else if (next < wanted.count) {
            const struct item *item = &wanted.at[next++];
            merge_field(merge,
                        &(struct field){.index = index++,
                                        .live = value_of(find_item(live, item->identity)),
                                        .wanted = item->value,
                                        .applied = value_of(find_item(applied, item->identity))});
        }
    }
    sf_buf_add_char(merge->out, ']');
    free(live.at);
    free(wanted.at);
    free(applied.at);
}

/* `live` contains `wanted`. True if it has more than that and the server's usual defaults. */
static bool has_additions(sf_value live, sf_value wanted)
{
    sf_cursor items = sf_each(wanted);
    SF_EACH (entry, live) {
        char *key = sf_to_string(entry.key, NULL);
        sf_value own = key ? sf_member(wanted, key) : sf_next(&items) ? items.value : (sf_value){0};
        bool is_usual = key && sf_is_usual_default(key, entry.value);
        free(key);
        if (sf_is_set(own) ? has_additions(entry.value, own) : sf_is_set(entry.value) && !is_usual)
            return true;
    }
    return false;
}

/* What becomes of a field that is one value. A missing result removes it. */
static sf_value choose(const struct merge *merge, const struct field *field)
{
    if (sf_is_array(field->wanted) && merge->storage != SF_STORED_AS_SENT) {
        /* A list that has not changed keeps the defaults in its items. */
        struct digest digest = digest_of(field->wanted);
        bool is_unchanged = sf_equal(field->applied, (sf_value){digest.json, strlen(digest.json)});
        bool is_empty = !sf_count(field->wanted);
        if ((is_unchanged || is_empty) && sf_json_contains(field->live, field->wanted) &&
            !has_additions(field->live, field->wanted))
            return field->live;
    }
    bool is_new_null = !field->applied.json && !field->live.json;
    if (sf_is_set(field->wanted) || sf_is_set(field->applied) || is_new_null)
        return field->wanted;
    return field->live;
}

/* Merges a field that has parts, or returns false. `*needed` says whether to keep it if empty. */
static bool merge_parts(struct merge *merge, const struct field *field, bool *needed)
{
    bool is_dropped = !sf_is_set(field->wanted);
    sf_value model = is_dropped ? field->applied : field->wanted;
    bool was_one_value =
        sf_is_set(field->applied) && sf_type_of(field->applied) != sf_type_of(model);
    bool is_exact = merge->storage == SF_STORED_AS_SENT;
    bool wants_none = is_exact && sf_is_array(field->wanted) && !sf_count(field->wanted);
    if (merge->depth >= MAX_DEPTH || was_one_value || wants_none ||
        sf_string_is_listed(field->key, whole_maps))
        return false;
    const struct list_rule *rule = rule_for(field->key, model);
    bool is_shared = sf_is_object(model) && sf_string_is_listed(field->key, shared_maps);
    if (rule)
        merge_list(merge, field, rule);
    else if (sf_is_object(model) && (!is_dropped || is_shared || merge->depth == 1))
        merge_object(merge, field);
    else
        return false;
    bool was_empty = sf_type_of(field->live) == sf_type_of(model) && !sf_count(field->live);
    bool says_nothing = (rule || is_shared) && !field->live.json && !is_exact;
    *needed = was_empty || (!is_dropped && !says_nothing);
    return true;
}

static void merge_field(struct merge *merge, const struct field *field)
{
    struct sf_buf *out = merge->out;
    size_t start = out->size;
    size_t path_size = merge->path.size;
    bool is_disputed = enter(merge, field);
    sf_buf_begin_entry(out, field->key);
    size_t value_start = out->size;
    bool keep;
    enum sf_storage storage = merge->storage;
    if (merge->depth++ == 0 && sf_string_is(field->key, "metadata"))
        merge->storage = SF_STORED_TYPED;
    if (!is_disputed && merge_parts(merge, field, &keep)) {
        keep |= out->size - value_start > strlen("{}");
    } else {
        sf_value value = is_disputed ? field->wanted : choose(merge, field);
        keep = value.json != NULL;
        sf_buf_add_value(out, value);
    }
    merge->depth--;
    merge->storage = storage;
    if (!keep)
        sf_buf_truncate(out, start);
    if (merge->disputes)
        sf_buf_truncate(&merge->path, path_size);
}

/* A ConfigMap's key may be in only one of its two maps. So a wanted key counts as applied to the
 * other, from which the merge then removes it, whoever put it there. */
static sf_value claim_both_maps(struct sf_arena *arena, sf_value live, sf_value wanted,
                                sf_value applied)
{
    static const char *const maps[] = {"/data", "/binaryData"};
    sf_doc *claimed = NULL;
    for (size_t i = 0; i < 2; i++) {
        sf_value keys = sf_at(wanted, maps[i]);
        struct sf_members other = sf_members_of(keys.json ? sf_at(live, maps[1 - i]) : keys);
        SF_EACH (entry, other.count ? keys : (sf_value){0}) {
            if (!sf_members_find(&other, entry.key).json)
                continue;
            if (!claimed)
                sf_set_value(claimed = sf_json_doc(arena), "", applied);
            sf_set_entry_value(claimed, maps[1 - i], sf_json_string(arena, entry.key),
                               SF_JSON("0"));
        }
        sf_members_free(&other);
    }
    return claimed ? sf_doc_value(claimed) : applied;
}

void sf_buf_add_merged(struct sf_buf *out, sf_value live, sf_value wanted, sf_value applied,
                       const struct sf_disputes *disputes)
{
    struct sf_arena arena = {0};
    struct merge merge = {out, disputes && disputes->count ? disputes : NULL,
                          .storage = sf_storage_of(wanted)};
    if (merge.storage == SF_STORED_TYPED)
        applied = claim_both_maps(&arena, live, wanted, applied);
    merge_object(&merge, &(struct field){.live = live, .wanted = wanted, .applied = applied});
    sf_buf_free(&merge.path);
    sf_arena_clear(&arena);
}
