/* The head Secret holds a manifest and, if it fits, the state file. A larger file is cut into parts
 * in one of two slots: a save fills the slot that is not in use, and one write to the head then
 * switches over. Parts are updated rather than created anew, and both slots are kept stocked,
 * because a namespace that is being deleted accepts no new Secret.
 *
 * Every write has a resourceVersion precondition. A failed one does not yet mean a lost race: only
 * the metadata may have changed, as it does when the namespace is deleted. So we read again and
 * compare the data.
 *
 * A part is written only by somebody who read it and THEN saw that the head was still theirs. A
 * rival writes to the head before touching any part, so a former owner's late write to a part
 * either comes before the rival's, or fails its precondition. */
#include "workspace/state/store.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "base/words.h"
#include "workspace/digest.h"

#include <inttypes.h>
#include <string.h>

enum {
    PART_SIZE = 900 * 1024, /* a Secret holds 1 MiB, and the head needs room for the manifest */
    MAX_ATTEMPTS = 5,
    ASIDE_ID_DIGITS = 8,
};

/* Nothing before the dot holds one, so two Workspaces never share a name. */
static const char *part_name(struct sf_store *store, const char *slot, size_t index)
{
    return sf_arena_format(&store->arena, SF_STATE_PREFIX "-%s-%02zu.%s", slot, index,
                           store->secrets.workspace);
}

static size_t part_count(size_t size)
{
    return (size + PART_SIZE - 1) / PART_SIZE;
}

static sf_doc *part_data(const struct sf_buf *text, size_t index)
{
    size_t offset = index * PART_SIZE, left = text->size - offset;
    sf_doc *data = sf_doc_new();
    sf_set_base64(data, "/part", text->data + offset, left < PART_SIZE ? left : PART_SIZE);
    return data;
}

static const char *digest(struct sf_store *store, const struct sf_buf *text)
{
    return text->size ? sf_sha256(&store->arena, text->data, text->size) : NULL;
}

static void release(struct sf_store *store, const sf_object *secret)
{
    if (secret)
        sf_release(store->secrets.rc, secret);
}

/* ---- Reading ---- */

static sf_status damaged(const char *secret, const char *what, struct sf_error *err)
{
    return sf_fail(err, SF_EINVAL, "the state is damaged: Secret %s %s; restore it from a backup",
                   secret, what);
}

static sf_status read_manifest(struct sf_store *store, struct sf_error *err)
{
    struct sf_buf text = {0};
    if (!sf_secret_read(store->head, "manifest", &text)) {
        sf_buf_free(&text);
        return sf_is_set(sf_get(store->head, "/data/tfstate"))
                   ? SF_OK
                   : damaged(store->head_name, "has no key tfstate or manifest", err);
    }
    size_t size = text.size;
    sf_value json = sf_parse(sf_arena_keep(&store->arena, sf_buf_take(&text), free), size);
    int64_t format = sf_to_int(sf_at(json, "/format"), 0);
    if (format > SF_STATE_FORMAT)
        return sf_fail(err, SF_EINVAL, "Secret %s has state format %" PRId64 "; upgrade shardfleet",
                       store->head_name, format);
    if (format != SF_STATE_FORMAT)
        return sf_fail(err, SF_EINVAL,
                       "the state is damaged: Secret %s has an unreadable manifest; restore it "
                       "from a backup or, if it has the key tfstate, remove the key manifest",
                       store->head_name);
    store->stored_manifest = json;
    sf_manifest_read(&store->arena, json, &store->manifest);
    return SF_OK;
}

static bool is_in_parts(const struct sf_store *store)
{
    return store->manifest.parts.slot && !sf_is_set(sf_get(store->head, "/data/tfstate"));
}

sf_status sf_store_open(struct sf_store *store, const struct sf_secrets *secrets,
                        struct sf_error *err)
{
    *store = (struct sf_store){.secrets = *secrets, .stored_manifest = SF_JSON("{\"format\":1}")};
    store->head_name = sf_arena_format(&store->arena, SF_STATE_PREFIX ".%s", secrets->workspace);
    sf_status status = sf_secret_get(secrets, store->head_name, &store->head, err);
    if (status != SF_OK || !store->head)
        return status;
    if (read_manifest(store, err) != SF_OK)
        return err->code;
    sf_secret_read(store->head, "tfstate", &store->text);
    store->sha256 = is_in_parts(store) ? store->manifest.parts.sha256 : digest(store, &store->text);
    return SF_OK;
}

static sf_status read_parts(struct sf_store *store, struct sf_error *err)
{
    for (int64_t i = 0; i < store->manifest.parts.count; i++) {
        const char *name = part_name(store, store->manifest.parts.slot, (size_t)i);
        const sf_object *part;
        if (sf_secret_get(&store->secrets, name, &part, err) != SF_OK)
            return err->code;
        sf_status status = sf_secret_read(part, "part", &store->text)
                               ? sf_secret_hold(&store->secrets, part, err)
                               : damaged(name, "is missing", err);
        release(store, part);
        if (status != SF_OK)
            return status;
    }
    if (!store->sha256 || !sf_same(digest(store, &store->text), store->sha256))
        return damaged(store->head_name, "does not match its parts", err);
    return SF_OK;
}

sf_status sf_store_read(struct sf_store *store, struct sf_error *err)
{
    if (!store->head)
        return SF_OK;
    if (sf_secret_hold(&store->secrets, store->head, err) != SF_OK ||
        (is_in_parts(store) && read_parts(store, err) != SF_OK))
        return err->code;
    sf_value lineage = sf_at(sf_parse(sf_buf_text(&store->text), store->text.size), "/lineage");
    if (store->text.size > 0 && (!sf_is_string(lineage) || sf_string_is(lineage, "")))
        return damaged(store->head_name, "does not hold a state file", err);
    return SF_OK;
}

void sf_store_close(struct sf_store *store)
{
    release(store, store->head);
    sf_buf_free(&store->text);
    sf_arena_clear(&store->arena);
    *store = (struct sf_store){0};
}

/* ---- The head ---- */

static void replace_head(struct sf_store *store, const sf_object *head)
{
    release(store, store->head);
    store->head = head;
}

/* Reads the head again. It is still ours if its data is as we knew it. */
static sf_status confirm_head(struct sf_store *store, struct sf_error *err)
{
    const sf_object *head;
    if (sf_secret_get(&store->secrets, store->head_name, &head, err) != SF_OK)
        return err->code;
    if (head && store->head ? sf_equal(sf_get(head, "/data"), sf_get(store->head, "/data"))
                            : head == store->head) {
        replace_head(store, head);
        return SF_OK;
    }
    release(store, head);
    return sf_fail(err, SF_ECONFLICT, "Secret %s was changed by somebody else during the run",
                   store->head_name);
}

static bool is_race(sf_status status)
{
    return status == SF_ECONFLICT || status == SF_EEXISTS || status == SF_ENOTFOUND;
}

static sf_value encode_manifest(struct sf_store *store, const struct sf_manifest *manifest)
{
    sf_doc *doc = sf_json_doc(&store->arena);
    sf_set_value(doc, "", store->stored_manifest);
    sf_manifest_write(manifest, doc);
    return sf_doc_value(doc);
}

static sf_status write_head(struct sf_store *store, struct sf_manifest *manifest, sf_doc *data,
                            struct sf_error *err)
{
    /* Makes each write unlike any other, so that it is never dropped as a no-op. */
    manifest->write = store->manifest.write = sf_unique_id(&store->arena);
    sf_value json = encode_manifest(store, manifest);
    sf_set_base64(data, "/manifest", json.json, json.size);
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        struct sf_secret_write write = {store->head_name, "head", .current = store->head,
                                        .data = sf_doc_value(data), .held = true};
        const sf_object *written = NULL;
        sf_status status = sf_secret_write(&store->secrets, &write, &written, err);
        if (status == SF_OK) {
            replace_head(store, written);
            store->stored_manifest = json;
        }
        if (!is_race(status))
            return status;
        if (confirm_head(store, err) != SF_OK)
            return err->code;
    }
    return sf_wrap(err, "write Secret %s", store->head_name);
}

sf_status sf_store_commit(struct sf_store *store, struct sf_error *err)
{
    if (sf_equal(encode_manifest(store, &store->manifest), store->stored_manifest))
        return SF_OK;
    return write_head(store, &store->manifest, sf_json_doc(&store->arena), err);
}

/* ---- Saving ---- */

static sf_status write_part(struct sf_store *store, const char *name, sf_value data,
                            struct sf_error *err)
{
    struct sf_secret_write write = {name, "part", .data = data, .held = true};
    sf_status status = sf_secret_get(&store->secrets, name, &write.current, err);
    if (status == SF_OK)
        status = confirm_head(store, err);
    if (status == SF_OK)
        status = sf_secret_write(&store->secrets, &write, NULL, err);
    release(store, write.current);
    return status == SF_EEXISTS ? sf_fail(err, SF_ECONFLICT, "%s", err->message) : status;
}

static sf_status write_parts(struct sf_store *store, const struct sf_buf *text,
                             struct sf_error *err)
{
    /* An earlier write to the head, of unknown outcome, could still switch to the slot that we are
     * about to fill. Writing the head as it is stops that. */
    struct sf_manifest unchanged;
    sf_manifest_read(&store->arena, store->stored_manifest, &unchanged);
    sf_status status = write_head(store, &unchanged, sf_json_doc(&store->arena), err);

    const char *slot = sf_same(store->manifest.parts.slot, "a") ? "b" : "a";
    for (size_t i = 0; status == SF_OK && i < part_count(text->size); i++) {
        sf_doc *data = part_data(text, i);
        const char *id = sf_unique_id(&store->arena);
        sf_set_base64(data, "/write", id, strlen(id));
        status = write_part(store, part_name(store, slot, i), sf_doc_value(data), err);
        sf_doc_free(data);
    }
    store->manifest.parts.slot = slot;
    store->manifest.parts.count = (int64_t)part_count(text->size);
    store->manifest.parts.sha256 = digest(store, text);
    return status;
}

/* Has both slots hold a part more than the file needs, for a destroy that cannot create any. */
static void stock_slots(struct sf_store *store, size_t size)
{
    if (size < PART_SIZE / 2 || sf_cancelled(store->secrets.rc))
        return;
    for (size_t i = 0; i <= part_count(size); i++) {
        for (const char *const *slot = SF_WORDS("a", "b"); *slot; slot++) {
            struct sf_secret_write write = {part_name(store, *slot, i), "part", .held = true};
            sf_status status = sf_secret_write(&store->secrets, &write, NULL, NULL);
            if (status != SF_OK && status != SF_EEXISTS)
                return;
        }
    }
}

sf_status sf_store_save(struct sf_store *store, const struct sf_buf *text, struct sf_error *err)
{
    sf_doc *data = sf_json_doc(&store->arena);
    if (text->size > PART_SIZE) {
        if (write_parts(store, text, err) != SF_OK)
            return err->code;
        sf_set_null(data, "/tfstate");
    } else {
        sf_set_base64(data, "/tfstate", text->data, text->size);
        store->manifest.parts.slot = NULL;
    }
    if (write_head(store, &store->manifest, data, err) != SF_OK)
        return err->code;
    stock_slots(store, text->size);
    return SF_OK;
}

/* ---- Kept aside ---- */

const char *sf_store_aside_id(struct sf_store *store, const char *sha256)
{
    return sf_arena_format(&store->arena, "%.*s", ASIDE_ID_DIGITS, sha256);
}

static const char *aside_name(struct sf_store *store, const char *id, size_t index)
{
    return part_name(store, sf_arena_format(&store->arena, "aside-%s", id), index);
}

sf_status sf_store_keep_aside(struct sf_store *store, const char *id, const struct sf_buf *text,
                              struct sf_error *err)
{
    for (size_t i = 0; i < part_count(text->size); i++) {
        sf_doc *data = part_data(text, i);
        struct sf_secret_write write = {aside_name(store, id, i), "aside",
                                        .data = sf_doc_value(data)};
        sf_status status = sf_secret_write(&store->secrets, &write, NULL, err);
        sf_doc_free(data);
        if (status != SF_OK && status != SF_EEXISTS)
            return sf_wrap(err, "keep the state aside");
    }
    return SF_OK;
}

/* Reads the parts into `text` or, without that, deletes them. */
static sf_status visit_aside(struct sf_store *store, const char *id, struct sf_buf *text,
                             struct sf_error *err)
{
    for (size_t i = 0;; i++) {
        const sf_object *part;
        sf_status status = sf_secret_get(&store->secrets, aside_name(store, id, i), &part, err);
        if (status != SF_OK || !part)
            return status;
        if (text)
            sf_secret_read(part, "part", text);
        else
            status = sf_secret_let_go(&store->secrets, part, true, err);
        release(store, part);
        if (status != SF_OK)
            return status;
    }
}

sf_status sf_store_read_aside(struct sf_store *store, const char *id, struct sf_buf *text,
                              struct sf_error *err)
{
    sf_status status = visit_aside(store, id, text, err);
    if (text->size > 0 && !sf_has_prefix(digest(store, text), id))
        sf_buf_truncate(text, 0);
    return status;
}

sf_status sf_store_drop_aside(struct sf_store *store, const char *id, struct sf_error *err)
{
    return visit_aside(store, id, NULL, err);
}

/* ---- Letting go ---- */

sf_status sf_store_let_go(const struct sf_secrets *secrets, bool remove, struct sf_error *err)
{
    sf_objects found = {0};
    if (sf_secrets_list(secrets, " in (part,inputs,run)", &found, err) != SF_OK)
        return err->code;
    for (size_t i = 0; i < found.count; i++) {
        /* Logs and a copy of credentials are of no use without their Workspace. */
        bool is_state = sf_string_is(sf_label(found.items[i], SF_STATE_ROLE_LABEL), "part");
        if (sf_secret_let_go(secrets, found.items[i], remove || !is_state, err) != SF_OK)
            return err->code;
    }
    /* By name: one that a person made has no labels until our first write. */
    char *name = sf_format(SF_STATE_PREFIX ".%s", secrets->workspace);
    const sf_object *head;
    sf_status status = sf_secret_get(secrets, name, &head, err);
    free(name);
    return status == SF_OK && head ? sf_secret_let_go(secrets, head, remove, err) : status;
}
