/* The head Secret holds a manifest and, if it fits, the state file. A larger file is cut into parts
 * in one of two slots: a save fills the slot that is not in use, and one write to the head then
 * switches over. Parts are updated rather than created anew, and both slots are kept stocked,
 * because a namespace that is being deleted accepts no new Secret.
 *
 * Every write has a resourceVersion precondition. A failed one does not yet mean a lost race: the
 * write may have landed and lost its reply, or only the metadata may have changed, as it does when
 * the namespace is deleted. So we read again and compare the data.
 *
 * A part is written only by somebody who read it and THEN saw that the head was still theirs. A
 * rival commits to the head before touching any part, so a former owner's late write to a part
 * either comes before the rival's, or fails its precondition. */
#include "workspace/state.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"

#include <inttypes.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

enum {
    FORMAT = 1,
    PART_SIZE = 900 * 1024, /* a Secret holds 1 MiB, and the head needs room for the manifest */
    MAX_ATTEMPTS = 5,
};

struct name {
    char text[256];
};

static struct name head_name(const struct sf_state *state)
{
    struct name name;
    snprintf(name.text, sizeof name.text, SF_STATE_PREFIX ".%s", state->workspace);
    return name;
}

/* Nothing before the dot holds one, so two Workspaces never share a name. */
static struct name part_name(const struct sf_state *state, const char *slot, size_t index)
{
    struct name name;
    snprintf(name.text, sizeof name.text, SF_STATE_PREFIX "-%s-%02zu.%s", slot, index,
             state->workspace);
    return name;
}

static struct name sha256(const char *bytes, size_t size)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)bytes, size, digest);
    struct name hex;
    for (size_t i = 0; i < sizeof digest; i++)
        snprintf(hex.text + 2 * i, 3, "%02x", digest[i]);
    return hex;
}

/* Makes each write unlike any other: ours can be recognised, and is never dropped as a no-op. */
static struct name new_write_id(void)
{
    struct name id;
    snprintf(id.text, sizeof id.text, "%016" PRIx64, sf_random());
    return id;
}

static size_t part_count(size_t size)
{
    return (size + PART_SIZE - 1) / PART_SIZE;
}

static sf_doc *part_data(const char *text, size_t size, size_t index)
{
    size_t offset = index * PART_SIZE;
    sf_doc *data = sf_doc_new();
    sf_set_base64(data, "/part", text + offset,
                  size - offset < PART_SIZE ? size - offset : PART_SIZE);
    return data;
}

sf_value sf_state_note(const struct sf_state *state, const char *path)
{
    return sf_at(sf_doc_value(state->manifest), path);
}

static const char *active_slot(const struct sf_state *state)
{
    return sf_string_is(sf_state_note(state, "/parts/slot"), "a") ? "a" : "b";
}

static const char *spare_slot(const struct sf_state *state)
{
    return sf_same(active_slot(state), "a") ? "b" : "a";
}

/* ---- Reading ---- */

static sf_status damaged(const char *secret, const char *what, struct sf_error *err)
{
    return sf_fail(err, SF_EINVAL, "the state is damaged: Secret %s %s; restore it from a backup",
                   secret, what);
}

/* A view of `text`, which gets the bytes. */
static sf_value stored_manifest(const sf_object *head, struct sf_buf *text)
{
    return sf_secret_read(head, "manifest", text) ? sf_parse(sf_buf_text(text), text->size)
                                                  : (sf_value){0};
}

static sf_status read_manifest(struct sf_state *state, struct sf_error *err)
{
    if (!sf_is_set(sf_get(state->head, "/data/manifest")))
        return sf_is_set(sf_get(state->head, "/data/tfstate"))
                   ? SF_OK
                   : damaged(sf_name(state->head), "has no key tfstate or manifest", err);
    struct sf_buf text = {0};
    sf_value manifest = stored_manifest(state->head, &text);
    int64_t format = sf_to_int(sf_at(manifest, "/format"), 0);
    if (format == FORMAT)
        sf_set_value(state->manifest, "", manifest);
    sf_buf_free(&text);
    if (format > FORMAT)
        return sf_fail(err, SF_EINVAL, "Secret %s has state format %" PRId64 "; upgrade shardfleet",
                       sf_name(state->head), format);
    return format == FORMAT ? SF_OK
                            : damaged(sf_name(state->head), "has an unreadable manifest", err);
}

static sf_status read_part(struct sf_state *state, size_t index, struct sf_error *err)
{
    struct name name = part_name(state, active_slot(state), index);
    const sf_object *part;
    sf_status status = sf_secret_get(state->rc, name.text, false, &part, err);
    if (status != SF_OK)
        return status;
    status = sf_secret_read(part, "part", &state->text) ? sf_secret_hold(state->rc, part, err)
                                                        : damaged(name.text, "is missing", err);
    sf_release(state->rc, part);
    return status;
}

static sf_status read_parts(struct sf_state *state, struct sf_error *err)
{
    int64_t count = sf_to_int(sf_state_note(state, "/parts/count"), 0);
    for (int64_t i = 0; i < count; i++)
        if (read_part(state, (size_t)i, err) != SF_OK)
            return err->code;
    struct name digest = sha256(sf_buf_text(&state->text), state->text.size);
    if (!sf_string_is(sf_state_note(state, "/parts/sha256"), digest.text))
        return damaged(sf_name(state->head), "does not match its parts", err);
    return SF_OK;
}

sf_status sf_state_open(struct sf_state *state, sf_reconcile *rc, const char *workspace,
                        struct sf_error *err)
{
    *state = (struct sf_state){.rc = rc, .workspace = workspace, .manifest = sf_doc_new()};
    sf_set_int(state->manifest, "/format", FORMAT);
    sf_status status = sf_secret_get(rc, head_name(state).text, false, &state->head, err);
    if (status != SF_OK || !state->head)
        return status;
    if (read_manifest(state, err) != SF_OK || sf_secret_hold(rc, state->head, err) != SF_OK)
        return err->code;

    bool is_whole = sf_secret_read(state->head, "tfstate", &state->text);
    if (!is_whole && sf_is_set(sf_state_note(state, "/parts")) && read_parts(state, err) != SF_OK)
        return err->code;
    if (state->text.size > 0 && !sf_is_object(sf_parse(state->text.data, state->text.size)))
        return damaged(sf_name(state->head), "does not hold a state file", err);
    return SF_OK;
}

void sf_state_close(struct sf_state *state)
{
    if (state->head)
        sf_release(state->rc, state->head);
    sf_doc_free(state->manifest);
    sf_buf_free(&state->text);
    *state = (struct sf_state){0};
}

/* ---- The head ---- */

static void replace_head(struct sf_state *state, const sf_object *head)
{
    if (state->head)
        sf_release(state->rc, state->head);
    state->head = head;
}

static bool is_own_manifest(const struct sf_state *state, const sf_object *head)
{
    struct sf_buf text = {0};
    sf_value ours = sf_state_note(state, "/write");
    bool same = sf_is_set(ours) && sf_equal(sf_at(stored_manifest(head, &text), "/write"), ours);
    sf_buf_free(&text);
    return same;
}

static sf_status lose(struct sf_state *state, struct sf_error *err)
{
    state->lost = true;
    return sf_fail(err, SF_ECONFLICT, "Secret %s was changed by somebody else during the run",
                   head_name(state).text);
}

static bool has_same_data(const sf_object *a, const sf_object *b)
{
    return a && b ? sf_equal(sf_get(a, "/data"), sf_get(b, "/data")) : a == b;
}

/* Reads the head again. It is still ours if its data is as we knew it, or as our last write, whose
 * outcome we never learnt, would have left it. */
static sf_status confirm_head(struct sf_state *state, bool final_save, struct sf_error *err)
{
    const sf_object *head;
    if (sf_secret_get(state->rc, head_name(state).text, final_save, &head, err) != SF_OK)
        return err->code;
    bool landed = !is_own_manifest(state, state->head) && is_own_manifest(state, head);
    if (!landed && !has_same_data(head, state->head))
        return lose(state, err);
    replace_head(state, head);
    return SF_OK;
}

static bool is_race(sf_status status)
{
    return status == SF_ECONFLICT || status == SF_EEXISTS || status == SF_ENOTFOUND;
}

/* Prepares a write. The last one may have failed and left open whether it landed, and so which slot
 * is in use. Only the head can tell. */
static sf_status settle(struct sf_state *state, bool final_save, struct sf_error *err)
{
    if (state->lost)
        return lose(state, err);
    if (!sf_is_set(sf_state_note(state, "/write")) || is_own_manifest(state, state->head))
        return SF_OK;
    if (confirm_head(state, final_save, err) != SF_OK)
        return err->code;
    struct sf_buf text = {0};
    sf_set_value(state->manifest, "/parts", sf_at(stored_manifest(state->head, &text), "/parts"));
    sf_buf_free(&text);
    return SF_OK;
}

static sf_status write_head(struct sf_state *state, sf_doc *data, bool final_save,
                            struct sf_error *err)
{
    sf_set_string(state->manifest, "/write", new_write_id().text);
    sf_value manifest = sf_doc_value(state->manifest);
    sf_set_base64(data, "/manifest", manifest.json, manifest.size);
    struct name name = head_name(state);
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        struct sf_secret_write write = {name.text,
                                        state->workspace,
                                        "head",
                                        .current = state->head,
                                        .data = sf_doc_value(data),
                                        .held = true,
                                        .final_save = final_save};
        const sf_object *written = NULL;
        sf_status status = sf_secret_write(state->rc, &write, &written, err);
        if (status == SF_OK)
            replace_head(state, written);
        if (!is_race(status))
            return status;
        if (confirm_head(state, final_save, err) != SF_OK)
            return err->code;
        if (is_own_manifest(state, state->head))
            return SF_OK;
    }
    return sf_fail(err, SF_ESERVER, "Secret %s keeps changing", name.text);
}

sf_status sf_state_commit(struct sf_state *state, bool final_save, struct sf_error *err)
{
    if (settle(state, final_save, err) != SF_OK)
        return err->code;
    sf_doc *data = sf_doc_new();
    sf_status status = write_head(state, data, final_save, err);
    sf_doc_free(data);
    return status;
}

/* ---- Saving ---- */

static sf_status write_part(struct sf_state *state, const char *name, sf_value data,
                            struct sf_error *err)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        struct sf_secret_write write = {name,         state->workspace, "part",
                                        .data = data, .held = true,     .final_save = true};
        sf_status status = sf_secret_get(state->rc, name, true, &write.current, err);
        if (status == SF_OK)
            status = confirm_head(state, true, err);
        if (status == SF_OK)
            status = sf_secret_write(state->rc, &write, NULL, err);
        if (write.current)
            sf_release(state->rc, write.current);
        if (state->lost || !is_race(status))
            return status;
    }
    return sf_fail(err, SF_ESERVER, "Secret %s keeps changing", name);
}

static sf_status write_parts(struct sf_state *state, const char *text, size_t size,
                             struct sf_error *err)
{
    const char *slot = spare_slot(state);
    sf_status status = SF_OK;
    for (size_t i = 0; status == SF_OK && i < part_count(size); i++) {
        sf_doc *data = part_data(text, size, i);
        struct name id = new_write_id();
        sf_set_base64(data, "/write", id.text, strlen(id.text));
        status = write_part(state, part_name(state, slot, i).text, sf_doc_value(data), err);
        sf_doc_free(data);
    }
    if (status == SF_OK) {
        sf_set_string(state->manifest, "/parts/slot", slot);
        sf_set_int(state->manifest, "/parts/count", (int64_t)part_count(size));
        sf_set_string(state->manifest, "/parts/sha256", sha256(text, size).text);
    }
    return status;
}

/* Has both slots hold a part more than the file needs, for a destroy that cannot create any. */
static void stock_slots(struct sf_state *state, size_t size)
{
    if (size < PART_SIZE / 2 || sf_cancelled(state->rc))
        return;
    for (; state->stocked <= part_count(size); state->stocked++) {
        for (const char *const *slot = (const char *const[]){"a", "b", NULL}; *slot; slot++) {
            struct name name = part_name(state, *slot, state->stocked);
            struct sf_secret_write write = {name.text, state->workspace, "part", .held = true,
                                            .final_save = true};
            sf_status status = sf_secret_write(state->rc, &write, NULL, NULL);
            if (status != SF_OK && status != SF_EEXISTS)
                return;
        }
    }
}

static sf_status replace_file(struct sf_state *state, const char *text, size_t size,
                              struct sf_error *err)
{
    /* A write of unknown outcome could still land while we refill its slot. A commit stops it. */
    bool is_settled = !state->lost && is_own_manifest(state, state->head);
    if (!is_settled && sf_state_commit(state, true, err) != SF_OK)
        return err->code;
    if (size > PART_SIZE && write_parts(state, text, size, err) != SF_OK)
        return err->code;
    sf_doc *data = sf_doc_new();
    if (size > PART_SIZE) {
        sf_set_null(data, "/tfstate");
    } else {
        sf_set_base64(data, "/tfstate", text, size);
        sf_set_value(state->manifest, "/parts", (sf_value){0});
    }
    sf_status status = write_head(state, data, true, err);
    sf_doc_free(data);
    return status;
}

/* Named after the content, so that a repeat finds its work done. */
sf_status sf_state_keep_aside(struct sf_state *state, const char *text, size_t size,
                              struct sf_error *err)
{
    char slot[32];
    snprintf(slot, sizeof slot, "aside-%.8s", sha256(text, size).text);
    for (size_t i = 0; i < part_count(size); i++) {
        struct name name = part_name(state, slot, i);
        sf_doc *data = part_data(text, size, i);
        struct sf_secret_write write = {name.text, state->workspace, "aside",
                                        .data = sf_doc_value(data), .final_save = true};
        sf_status status = sf_secret_write(state->rc, &write, NULL, err);
        sf_doc_free(data);
        if (status != SF_OK && status != SF_EEXISTS)
            return sf_fail(err, SF_ESERVER, "keep the state aside: %s", err->message);
    }
    return SF_OK;
}

sf_status sf_state_save(struct sf_state *state, const char *text, size_t size, struct sf_error *err)
{
    sf_value lineage = sf_at(sf_parse(text, size), "/lineage");
    if (!sf_is_string(lineage) || size > SF_STATE_MAX_SIZE)
        return sf_fail(err, SF_EINVAL, "the tool sent no state file, or one above %d MiB",
                       SF_STATE_MAX_SIZE >> 20);
    sf_set_value(state->manifest, "/lineage", lineage);
    if (replace_file(state, text, size, err) != SF_OK) {
        if (state->lost && sf_state_keep_aside(state, text, size, err) == SF_OK)
            return lose(state, err);
        return err->code;
    }
    sf_buf_truncate(&state->text, 0);
    sf_buf_add(&state->text, text, size);
    stock_slots(state, size);
    return SF_OK;
}

sf_status sf_state_let_go(sf_reconcile *rc, const char *workspace, bool remove,
                          struct sf_error *err)
{
    sf_objects found = {0};
    if (sf_secrets_list(rc, workspace, " in (part,inputs)", &found, err) != SF_OK)
        return err->code;
    for (size_t i = 0; i < found.count; i++) {
        /* A copy of credentials is of no use without its Workspace. */
        bool is_copy = sf_string_is(sf_label(found.items[i], SF_STATE_ROLE_LABEL), "inputs");
        if (sf_secret_let_go(rc, found.items[i], remove || is_copy, err) != SF_OK)
            return err->code;
    }
    /* By name: one that a person made has no labels until our first write. */
    const sf_object *head;
    struct name name = head_name(&(struct sf_state){.workspace = workspace});
    if (sf_secret_get(rc, name.text, false, &head, err) != SF_OK)
        return err->code;
    return head ? sf_secret_let_go(rc, head, remove, err) : SF_OK;
}
