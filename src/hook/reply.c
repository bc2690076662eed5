#include "hook/reply.h"

#include "base/annotations.h"
#include "base/duration.h"
#include "base/json_scan.h"
#include "base/text.h"

#include <math.h>
#include <shardfleet/cache.h>
#include <string.h>

enum {
    MAX_NAME_SIZE = 253,
    MAX_QUOTED_SIZE = 80,
    MAX_RESYNC_SECONDS = 365 * 24 * 3600,
};

struct reading {
    const struct sf_hook_question *question;
    struct sf_hook_reply *reply;
    struct sf_arena *arena;
    struct sf_error *err;
};

/* For "%.*s": enough of a value to recognise it by. */
#define QUOTED(value)                                                                              \
    (int)sf_min((int64_t)(value).size, MAX_QUOTED_SIZE), (value).json ? (value).json : ""

static char *index_key(const struct sf_hook_kind *kind, const char *namespace_name,
                       const char *name)
{
    return sf_format("%s/%s/%s/%s", kind->resource->api_version, kind->kind, namespace_name, name);
}

struct sf_wanted_child *sf_hook_reply_find(const struct sf_hook_reply *reply,
                                           const struct sf_hook_kind *kind,
                                           const char *namespace_name, const char *name)
{
    char *key = index_key(kind, namespace_name, name);
    struct sf_wanted_child *child;
    HASH_FIND_STR(reply->index, key, child);
    free(key);
    return child;
}

static void release_index(void *reply)
{
    HASH_CLEAR(hh, ((struct sf_hook_reply *)reply)->index);
}

sf_status sf_hook_expect(sf_value value, sf_type type, const char *field, struct sf_error *err)
{
    static const char *const wanted[] = {[SF_BOOL] = "true or false",
                                         [SF_NUMBER] = "a number",
                                         [SF_STRING] = "a string",
                                         [SF_ARRAY] = "an array",
                                         [SF_OBJECT] = "an object"};
    if (!sf_is_set(value) || sf_type_of(value) == type)
        return SF_OK;
    return sf_fail(err, SF_EINVAL, "%s must be %s", field, wanted[type]);
}

sf_status sf_hook_expect_keys(sf_value object, const char *const *keys, size_t count,
                              struct sf_error *err)
{
    SF_EACH (member, object) {
        size_t i = 0;
        while (i < count && !sf_string_is(member.key, keys[i]))
            i++;
        if (i == count)
            return sf_fail(err, SF_EINVAL, "it has the unknown key %.*s", QUOTED(member.key));
    }
    return SF_OK;
}

static sf_status expect_string_map(sf_value map, const char *field, struct sf_error *err)
{
    if (sf_hook_expect(map, SF_OBJECT, field, err) != SF_OK)
        return SF_EINVAL;
    SF_EACH (entry, map) {
        if (sf_is_set(entry.value) && !sf_is_string(entry.value))
            return sf_fail(err, SF_EINVAL, "%s: the value of %.*s must be a string", field,
                           QUOTED(entry.key));
    }
    return SF_OK;
}

static sf_status read_kind(struct reading *reading, sf_value json, struct sf_wanted_child *child)
{
    sf_value api_version = sf_member(json, "apiVersion");
    sf_value kind = sf_member(json, "kind");
    if (!sf_is_string(api_version) || !sf_is_string(kind))
        return sf_fail(reading->err, SF_EINVAL, "must be an object with an apiVersion and a kind");
    for (size_t i = 0; i < reading->question->spec->owns.count; i++) {
        child->kind = &reading->question->kinds[i];
        if (sf_string_is(api_version, child->kind->resource->api_version) &&
            sf_string_is(kind, child->kind->kind))
            return SF_OK;
    }
    return sf_fail(reading->err, SF_EINVAL,
                   "the controller does not own kind %.*s in %.*s; add it to the configuration",
                   QUOTED(kind), QUOTED(api_version));
}

static sf_status read_name(struct reading *reading, sf_value json, struct sf_wanted_child *child)
{
    char name[MAX_NAME_SIZE + 1];
    if (!sf_is_set(json))
        return sf_fail(reading->err, SF_EINVAL, "metadata.name is missing");
    /* The rule for every kind. The API server knows each kind's stricter one. */
    if (!sf_json_copy_string(json, name, sizeof name) || !*name || strpbrk(name, "/%") ||
        sf_same(name, ".") || sf_same(name, ".."))
        return sf_fail(reading->err, SF_EINVAL, "%.*s is not a valid name", QUOTED(json));
    child->name = sf_arena_strdup(reading->arena, name);
    return SF_OK;
}

static sf_status read_namespace(struct reading *reading, sf_value json,
                                struct sf_wanted_child *child)
{
    const char *parents = reading->question->parent_namespace;
    if (!child->kind->namespaced) {
        child->namespace_name = "";
        return *parents ? sf_fail(reading->err, SF_EINVAL,
                                  "a %s is cluster-scoped, so it is outside its parent's namespace",
                                  child->kind->kind)
                        : SF_OK;
    }
    if (*parents) {
        child->namespace_name = parents;
        if (!sf_is_set(json) || sf_string_is(json, "") || sf_string_is(json, parents))
            return SF_OK;
        return sf_fail(reading->err, SF_EINVAL, "namespace %.*s is not its parent's, \"%s\"",
                       QUOTED(json), parents);
    }
    char name[MAX_NAME_SIZE + 1];
    if (!sf_json_copy_string(json, name, sizeof name) || !sf_is_dns_label(name))
        return sf_fail(reading->err, SF_EINVAL,
                       "needs a valid metadata.namespace, as its parent has none");
    child->namespace_name = sf_arena_strdup(reading->arena, name);
    return SF_OK;
}

static sf_status check_owners(struct reading *reading, sf_value owners)
{
    SF_EACH (owner, owners) {
        if (sf_to_bool(sf_member(owner.value, "controller"), false) &&
            !sf_string_is(sf_member(owner.value, "uid"), reading->question->parent_uid))
            return sf_fail(reading->err, SF_EINVAL, "names another object as its controller");
    }
    return sf_hook_expect(owners, SF_ARRAY, "metadata.ownerReferences", reading->err);
}

static sf_doc *build_child(struct reading *reading, sf_value json)
{
    const struct sf_hook_spec *spec = reading->question->spec;
    sf_doc *doc = sf_json_doc(reading->arena);
    sf_set_value(doc, "", json);
    if (spec->generate_selector)
        sf_set_entry(doc, "/metadata/labels", "controller-uid", reading->question->parent_uid);
    if (spec->decorator) {
        bool has_room = sf_annotations_room(sf_at(json, "/metadata/annotations")) >=
                        sizeof SF_DECORATOR_ANNOTATION + strlen(spec->decorator);
        sf_set_entry(doc, has_room ? "/metadata/annotations" : "/metadata/labels",
                     SF_DECORATOR_ANNOTATION, spec->decorator);
    }
    return doc;
}

static sf_status read_child(struct reading *reading, sf_value json)
{
    struct sf_hook_reply *reply = reading->reply;
    struct sf_wanted_child *child = &reply->children[reply->child_count];
    struct sf_error *err = reading->err;
    sf_value metadata = sf_member(json, "metadata");
    if (read_kind(reading, json, child) != SF_OK ||
        read_name(reading, sf_member(metadata, "name"), child) != SF_OK ||
        read_namespace(reading, sf_member(metadata, "namespace"), child) != SF_OK ||
        check_owners(reading, sf_member(metadata, "ownerReferences")) != SF_OK ||
        expect_string_map(sf_member(metadata, "labels"), "metadata.labels", err) != SF_OK ||
        expect_string_map(sf_member(metadata, "annotations"), "metadata.annotations", err) != SF_OK)
        return SF_EINVAL;
    if (sf_hook_reply_find(reply, child->kind, child->namespace_name, child->name))
        return sf_fail(err, SF_EINVAL, "%s %s is listed twice", child->kind->kind, child->name);

    char *key = index_key(child->kind, child->namespace_name, child->name);
    sf_arena_keep(reading->arena, key, free);
    HASH_ADD_KEYPTR(hh, reply->index, key, strlen(key), child);
    reply->child_count++;
    child->doc = build_child(reading, json);
    sf_value selector = reading->question->selector;
    if (selector.json && !sf_selects(selector, sf_member(metadata, "labels")))
        return sf_fail(err, SF_EINVAL,
                       "the labels of %s %s do not match its parent's spec.selector; add them, or "
                       "set generateSelector",
                       child->kind->kind, child->name);
    return SF_OK;
}

static sf_status read_children(struct reading *reading, sf_value list, const char *field)
{
    if (sf_hook_expect(list, SF_ARRAY, field, reading->err) != SF_OK)
        return SF_EINVAL;
    size_t count = sf_count(list);
    if (count > SF_HOOK_MAX_CHILDREN)
        return sf_fail(reading->err, SF_ETOOLARGE, "%s has %zu entries; the limit is %d", field,
                       count, SF_HOOK_MAX_CHILDREN);
    reading->reply->children =
        sf_arena_alloc(reading->arena, count, sizeof(struct sf_wanted_child));
    /* The index lives in the children, so it has to be released before them. */
    sf_arena_keep(reading->arena, reading->reply, release_index);
    size_t position = 0;
    SF_EACH (item, list) {
        if (sf_is_set(item.value) && read_child(reading, item.value) != SF_OK)
            return sf_wrap(reading->err, "%s[%zu]", field, position);
        position++;
    }
    return SF_OK;
}

/* A decorator's reply has them all. A composite's has those before LABELS. */
enum field {
    CHILDREN,
    STATUS,
    RESYNC,
    FINALIZED,
    LABELS,
    ANNOTATIONS,
    FIELD_COUNT,
};

/* No list of children means "delete them all", which {"error": "..."} or a misspelt key must not
 * be taken for. Otherwise an unknown key does no harm, and Metacontroller allows it. */
static sf_status check_intent(const struct reading *reading, sf_value json,
                              const char *const *names, size_t count)
{
    if (sf_hook_asked(reading->question)->strict)
        return sf_hook_expect_keys(json, names, count, reading->err);
    sf_value unknown = {0};
    size_t known = 0;
    SF_EACH (member, json) {
        size_t i = 0;
        while (i < count && !sf_string_is(member.key, names[i]))
            i++;
        if (i == CHILDREN)
            return SF_OK;
        known += i < count;
        unknown = i < count ? unknown : member.key;
    }
    if (!unknown.json || (known && !reading->question->has_children))
        return SF_OK;
    return sf_fail(reading->err, SF_EINVAL, "it has the unknown key %.*s and no \"%s\"",
                   QUOTED(unknown), names[CHILDREN]);
}

static sf_status read_fields(struct reading *reading, sf_value json)
{
    bool decorates = reading->question->spec->decorator;
    const char *const names[FIELD_COUNT] = {decorates ? "attachments" : "children",
                                            "status",
                                            "resyncAfterSeconds",
                                            "finalized",
                                            "labels",
                                            "annotations"};
    size_t count = decorates ? FIELD_COUNT : LABELS;
    sf_value fields[FIELD_COUNT] = {0};
    struct sf_error *err = reading->err;
    sf_json_pick(json, count, names, fields);
    if (check_intent(reading, json, names, count) != SF_OK ||
        sf_hook_expect(fields[STATUS], SF_OBJECT, names[STATUS], err) != SF_OK ||
        sf_hook_expect(fields[RESYNC], SF_NUMBER, names[RESYNC], err) != SF_OK ||
        sf_hook_expect(fields[FINALIZED], SF_BOOL, names[FINALIZED], err) != SF_OK ||
        expect_string_map(fields[LABELS], names[LABELS], err) != SF_OK ||
        expect_string_map(fields[ANNOTATIONS], names[ANNOTATIONS], err) != SF_OK)
        return SF_EINVAL;

    double seconds = fmin(fmax(sf_to_double(fields[RESYNC], 0), 0), MAX_RESYNC_SECONDS);
    *reading->reply = (struct sf_hook_reply){.status = fields[STATUS],
                                             .labels = fields[LABELS],
                                             .annotations = fields[ANNOTATIONS],
                                             .resync_after_ms = (int64_t)ceil(seconds * 1000),
                                             .finalized = sf_to_bool(fields[FINALIZED], false)};
    return read_children(reading, fields[CHILDREN], names[CHILDREN]);
}

const struct sf_hook_target *sf_hook_asked(const struct sf_hook_question *question)
{
    return question->finalizing ? &question->spec->finalize : &question->spec->sync;
}

/* JSON sets no bound on a number, but the API server holds it in a double. */
static sf_value find_oversized_number(sf_value json)
{
    const char *end = json.json + json.size;
    for (const char *at = json.json; (at = sf_json_next_token(at, end)) < end;) {
        bool is_bracket = sf_json_opens(*at) || sf_json_closes(*at);
        sf_value token = {at, is_bracket ? 1 : (size_t)(sf_json_skip_value(at, end) - at)};
        if (!is_bracket && sf_is_number(token) && !isfinite(sf_json_number(token).real))
            return token;
        at += token.size;
    }
    return (sf_value){0};
}

sf_status sf_hook_parse_object(const char *text, size_t size, sf_value *json, struct sf_error *err)
{
    sf_status status = sf_json_parse(text, size, json, err);
    if (status != SF_OK)
        return status;
    if (!sf_is_object(*json))
        return sf_fail(err, SF_EINVAL, "it must be a JSON object");
    sf_value repeated = sf_json_repeated_key(*json);
    if (repeated.json)
        return sf_fail(err, SF_EINVAL, "an object has the key %.*s twice", QUOTED(repeated));
    sf_value number = find_oversized_number(*json);
    if (number.json)
        return sf_fail(err, SF_EINVAL,
                       "the number %.*s is too large for Kubernetes; make it a string",
                       QUOTED(number));
    return SF_OK;
}

sf_status sf_hook_reply_parse(const struct sf_hook_question *question, const char *text,
                              size_t size, struct sf_arena *arena, struct sf_hook_reply **reply,
                              struct sf_error *err)
{
    *reply = sf_arena_alloc(arena, 1, sizeof **reply);
    sf_value json;
    sf_status status = sf_hook_parse_object(text, size, &json, err);
    if (status != SF_OK)
        return status;
    return read_fields(&(struct reading){question, *reply, arena, err}, json);
}
