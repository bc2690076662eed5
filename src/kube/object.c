/* An object is one allocation: this header, its JSON, then the few strings that routing needs. */
#include "kube/object.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"

#include <stdatomic.h>
#include <string.h>

enum {
    MAX_JSON_SIZE = 1 << 30, /* so that offsets fit 32 bits */
    ID_CAPACITY = 128,       /* of a uid or a resourceVersion */
};

/* Part of an object's JSON. A size of 0 means that it is missing. */
struct span {
    uint32_t offset;
    uint32_t size;
};

struct sf_object {
    uint64_t version;
    int64_t generation;
    atomic_uint references;
    uint32_t json_size;
    struct span metadata, status, labels, owners;
    /* Offsets from the key, which follows the JSON. The name is the key's tail. */
    uint16_t name_at, namespace_at, uid_at, resource_version_at;
    bool deleting;
    char text[];
};

/* ---- Reading an object's text. ---- */

uint64_t sf_version_of(sf_value resource_version)
{
    if (!sf_is_string(resource_version))
        return 0;
    uint64_t version = 0;
    for (size_t i = 1; i + 1 < resource_version.size; i++) {
        unsigned digit = (unsigned)(resource_version.json[i] - '0');
        if (digit > 9 || version > (UINT64_MAX - digit) / 10)
            return 0;
        version = version * 10 + digit;
    }
    return version;
}

bool sf_make_key(char key[SF_KEY_CAPACITY], const char *namespace_name, const char *name)
{
    size_t prefix_size = sf_is_empty(namespace_name) ? 0 : strlen(namespace_name) + 1;
    size_t name_size = strlen(name);
    if (prefix_size + name_size >= SF_KEY_CAPACITY) {
        key[0] = '\0';
        return false;
    }
    if (prefix_size)
        *stpcpy(key, namespace_name) = '/';
    memcpy(key + prefix_size, name, name_size + 1);
    return true;
}

static const char *end_of(sf_value value)
{
    return value.json + value.size;
}

/* The server spells these keys without escapes, so their bytes can be compared. */
#define KEY_IS(key, literal)                                                                       \
    ((key).size == sizeof(literal) + 1 && memcmp((key).json + 1, literal, sizeof(literal) - 1) == 0)

static void note_metadata_member(struct sf_outline *outline, sf_value key, sf_value value)
{
    if (KEY_IS(key, "name"))
        outline->name = value;
    else if (KEY_IS(key, "namespace"))
        outline->namespace_name = value;
    else if (KEY_IS(key, "uid"))
        outline->uid = value;
    else if (KEY_IS(key, "resourceVersion"))
        outline->resource_version = value;
    else if (KEY_IS(key, "generation"))
        outline->generation = value;
    else if (KEY_IS(key, "labels"))
        outline->labels = value;
    else if (KEY_IS(key, "ownerReferences"))
        outline->owners = value;
    else if (KEY_IS(key, "deletionTimestamp"))
        outline->deleting = sf_is_set(value);
}

static void read_metadata(struct sf_outline *outline)
{
    const char *previous_end = NULL;
    bool needs_comma = false; /* managedFields came first, so it takes the comma after it */
    SF_EACH (member, outline->metadata) {
        if (needs_comma)
            outline->managed_member.size = (size_t)(member.key.json - outline->managed_member.json);
        needs_comma = false;
        if (KEY_IS(member.key, "managedFields") && !outline->managed_fields.json) {
            const char *start = previous_end ? previous_end : member.key.json;
            outline->managed_fields = member.value;
            outline->managed_member = (sf_value){start, (size_t)(end_of(member.value) - start)};
            needs_comma = !previous_end;
        } else {
            note_metadata_member(outline, member.key, member.value);
        }
        previous_end = end_of(member.value);
    }
}

static bool read_key(struct sf_outline *outline)
{
    char namespace_name[SF_KEY_CAPACITY] = "";
    char name[SF_KEY_CAPACITY];
    if (sf_is_set(outline->namespace_name) &&
        !sf_json_copy_string(outline->namespace_name, namespace_name, sizeof namespace_name))
        return false;
    /* A slash would let two objects share a key. */
    return sf_json_copy_string(outline->name, name, sizeof name) && name[0] && !strchr(name, '/') &&
           !strchr(namespace_name, '/') && sf_make_key(outline->key, namespace_name, name);
}

bool sf_outline_read(struct sf_outline *outline, sf_value json)
{
    memset(outline, 0, offsetof(struct sf_outline, key) + 1);
    if (!sf_is_object(json) || json.size > MAX_JSON_SIZE)
        return false;
    outline->json = json;
    SF_EACH (member, json) {
        if (KEY_IS(member.key, "metadata"))
            outline->metadata = member.value;
        else if (KEY_IS(member.key, "status"))
            outline->status = member.value;
        else if (KEY_IS(member.key, "apiVersion"))
            outline->api_version = member.value;
        else if (KEY_IS(member.key, "kind"))
            outline->kind = member.value;
    }
    if (!sf_is_object(outline->metadata))
        return false;
    read_metadata(outline);
    outline->version = sf_version_of(outline->resource_version);
    return read_key(outline);
}

/* ---- Making one. ---- */

/* The new JSON is `head`, then `kept` without `cut`, then `tail`. */
struct recipe {
    struct sf_buf head;
    sf_value kept;
    sf_value cut;
    const char *tail;
};

static void add_head_member(struct sf_buf *head, const char *key, const char *text)
{
    if (!text)
        return;
    sf_buf_add_json_string(head, key, strlen(key));
    sf_buf_add_char(head, ':');
    sf_buf_add_json_string(head, text, strlen(text));
    sf_buf_add_char(head, ',');
}

/* Where a value of the old text lands in the new. */
static struct span place(const struct recipe *recipe, sf_value value)
{
    if (!value.json || value.json < recipe->kept.json || value.json >= end_of(recipe->kept))
        return (struct span){0};
    size_t offset = recipe->head.size + (size_t)(value.json - recipe->kept.json);
    size_t size = value.size;
    if (recipe->cut.json && recipe->cut.json < value.json)
        offset -= recipe->cut.size;
    else if (recipe->cut.json && recipe->cut.json < end_of(value))
        size -= recipe->cut.size;
    return (struct span){(uint32_t)offset, (uint32_t)size};
}

static char *write_json(char *out, const struct recipe *recipe)
{
    const char *cut_start = recipe->cut.json ? recipe->cut.json : end_of(recipe->kept);
    const char *cut_end = cut_start + recipe->cut.size;
    out = mempcpy(out, recipe->head.data, recipe->head.size);
    out = mempcpy(out, recipe->kept.json, (size_t)(cut_start - recipe->kept.json));
    out = mempcpy(out, cut_end, (size_t)(end_of(recipe->kept) - cut_end));
    return stpcpy(out, recipe->tail) + 1;
}

/* Frees the recipe. */
static const sf_object *assemble(const struct sf_outline *outline, struct recipe *recipe)
{
    char uid[ID_CAPACITY];
    char resource_version[ID_CAPACITY];
    sf_json_copy_string(outline->uid, uid, sizeof uid);
    sf_json_copy_string(outline->resource_version, resource_version, sizeof resource_version);
    const char *slash = strchr(outline->key, '/');
    size_t namespace_size = slash ? (size_t)(slash - outline->key) : 0;
    size_t namespace_at = strlen(outline->key) + 1;
    size_t uid_at = namespace_at + namespace_size + 1;
    size_t resource_version_at = uid_at + strlen(uid) + 1;
    size_t json_size =
        recipe->head.size + recipe->kept.size - recipe->cut.size + strlen(recipe->tail);

    sf_object *object = sf_malloc(sizeof *object + json_size + 1 + resource_version_at +
                                  strlen(resource_version) + 1);
    *object = (sf_object){
        .version = outline->version,
        .generation = sf_to_int(outline->generation, 0),
        .references = 1,
        .json_size = (uint32_t)json_size,
        .metadata = place(recipe, outline->metadata),
        .status = place(recipe, outline->status),
        .labels = place(recipe, outline->labels),
        .owners = place(recipe, outline->owners),
        .name_at = (uint16_t)(slash ? namespace_size + 1 : 0),
        .namespace_at = (uint16_t)namespace_at,
        .uid_at = (uint16_t)uid_at,
        .resource_version_at = (uint16_t)resource_version_at,
        .deleting = outline->deleting,
    };
    char *out = write_json(object->text, recipe);
    out = stpcpy(out, outline->key) + 1;
    out = mempcpy(out, outline->key, namespace_size);
    *out++ = '\0';
    out = stpcpy(out, uid) + 1;
    stpcpy(out, resource_version);
    sf_buf_free(&recipe->head);
    return object;
}

const sf_object *sf_object_from(const struct sf_outline *outline, const char *api_version,
                                const char *kind)
{
    struct recipe recipe = {.kept = {outline->json.json + 1, outline->json.size - 1},
                            .cut = outline->managed_member,
                            .tail = ""};
    sf_buf_add_char(&recipe.head, '{');
    add_head_member(&recipe.head, "apiVersion", outline->api_version.json ? NULL : api_version);
    add_head_member(&recipe.head, "kind", outline->kind.json ? NULL : kind);
    return assemble(outline, &recipe);
}

const sf_object *sf_object_from_metadata(const struct sf_outline *outline, const char *api_version,
                                         const char *kind)
{
    struct recipe recipe = {.kept = outline->metadata, .cut = outline->managed_member, .tail = "}"};
    sf_buf_add_char(&recipe.head, '{');
    add_head_member(&recipe.head, "apiVersion", api_version);
    add_head_member(&recipe.head, "kind", kind);
    sf_buf_add_text(&recipe.head, "\"metadata\":");
    return assemble(outline, &recipe);
}

const sf_object *sf_object_new(sf_value json, const char *api_version, const char *kind)
{
    struct sf_outline outline;
    return sf_outline_read(&outline, json) ? sf_object_from(&outline, api_version, kind) : NULL;
}

const sf_object *sf_object_ref(const sf_object *object)
{
    if (object)
        atomic_fetch_add_explicit(&((sf_object *)object)->references, 1, memory_order_relaxed);
    return object;
}

void sf_object_unref(const sf_object *object)
{
    sf_object *owned = (sf_object *)object;
    if (owned && atomic_fetch_sub_explicit(&owned->references, 1, memory_order_acq_rel) == 1)
        free(owned);
}

static void release_object(void *object)
{
    sf_object_unref(object);
}

const sf_object *sf_object_keep(struct sf_arena *arena, const sf_object *object)
{
    return sf_arena_keep(arena, (void *)object, release_object);
}

/* ---- Reading one. ---- */

static sf_value view(const sf_object *object, struct span span)
{
    return (sf_value){span.size ? object->text + span.offset : NULL, span.size};
}

/* The rest of `path` if it starts with that whole segment; otherwise NULL. */
static const char *below(const char *path, const char *segment)
{
    if (!sf_has_prefix(path, segment))
        return NULL;
    const char *rest = path + strlen(segment);
    return *rest == '/' || *rest == '\0' ? rest : NULL;
}

sf_value sf_get(const sf_object *object, const char *path)
{
    if (!object || !path)
        return (sf_value){0};
    const char *rest = below(path, "/metadata");
    if (rest)
        return sf_at(view(object, object->metadata), rest);
    rest = below(path, "/status");
    if (rest)
        return sf_at(view(object, object->status), rest);
    return sf_at((sf_value){object->text, object->json_size}, path);
}

const char *sf_object_key(const sf_object *object)
{
    return object->text + object->json_size + 1;
}

const char *sf_name(const sf_object *object)
{
    return sf_object_key(object) + object->name_at;
}

const char *sf_namespace(const sf_object *object)
{
    return sf_object_key(object) + object->namespace_at;
}

const char *sf_uid(const sf_object *object)
{
    return sf_object_key(object) + object->uid_at;
}

const char *sf_resource_version(const sf_object *object)
{
    return sf_object_key(object) + object->resource_version_at;
}

uint64_t sf_object_version(const sf_object *object)
{
    return object->version;
}

int64_t sf_generation(const sf_object *object)
{
    return object->generation;
}

bool sf_is_deleting(const sf_object *object)
{
    return object->deleting;
}

sf_value sf_object_metadata(const sf_object *object)
{
    return view(object, object->metadata);
}

sf_value sf_object_status(const sf_object *object)
{
    return view(object, object->status);
}

sf_value sf_object_labels(const sf_object *object)
{
    return view(object, object->labels);
}

sf_value sf_label(const sf_object *object, const char *key)
{
    return sf_member(sf_object_labels(object), key);
}

sf_value sf_annotation(const sf_object *object, const char *key)
{
    return sf_member(sf_member(sf_object_metadata(object), "annotations"), key);
}

bool sf_has_finalizer(const sf_object *object, const char *finalizer)
{
    SF_EACH (entry, sf_member(sf_object_metadata(object), "finalizers")) {
        if (sf_string_is(entry.value, finalizer))
            return true;
    }
    return false;
}

sf_value sf_controller_owner(const sf_object *object)
{
    SF_EACH (owner, view(object, object->owners)) {
        if (sf_to_bool(sf_member(owner.value, "controller"), false))
            return owner.value;
    }
    return (sf_value){0};
}
