#include "workspace/former_secrets.h"

#include "base/json.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_NOTED_SIZE = 64 * 1024 /* so that the copy fits its Secret */
};

/* `id` is a key of the inputs or of their copy, and `public_ids` belongs to the same. */
static bool is_secret(const char *id, sf_value public_ids)
{
    return sf_has_prefix(id, "secrets/") && !sf_is_set(sf_member(public_ids, id));
}

static void add_decoded(struct sf_arena *arena, struct sf_buf *out, sf_value encoded)
{
    const char *base64 = sf_json_string(arena, encoded);
    if (base64)
        sf_buf_add_unbase64(out, base64, strlen(base64));
}

static void add_replaced(struct sf_arena *arena, const struct sf_inputs *inputs,
                         struct sf_redactor *candidates)
{
    SF_EACH (entry, inputs->kept) {
        const char *id = sf_json_string(arena, entry.key);
        if (!is_secret(id, sf_at(inputs->kept_note, "/public")) ||
            sf_equal(entry.value, sf_member(sf_doc_value(inputs->all), id)))
            continue;
        struct sf_buf value = {0};
        add_decoded(arena, &value, entry.value);
        sf_redactor_add(candidates, sf_buf_text(&value));
        sf_buf_free(&value);
    }
}

/* A value that has moved to the spec or to a ConfigMap has been made public on purpose. */
static const char *public_text(struct sf_arena *arena, const struct sf_workspace_spec *spec,
                               const struct sf_inputs *inputs)
{
    struct sf_buf text = {0};
    sf_buf_printf(&text, "%s %s %s ", spec->namespace_name, spec->name,
                  spec->is_remote ? "" : spec->module);
    if (sf_is_set(spec->varmap))
        sf_buf_add_value(&text, spec->varmap);
    for (size_t i = 0; i < spec->vars.count; i++)
        sf_buf_printf(&text, " %s", spec->vars.items[i].value);
    for (size_t i = 0; i < spec->env.count; i++)
        sf_buf_printf(&text, " %s", spec->env.items[i].value);
    SF_EACH (entry, sf_doc_value(inputs->all)) {
        sf_buf_add_char(&text, ' ');
        const char *id = sf_json_string(arena, entry.key);
        if (sf_has_prefix(id, "configmaps/") ||
            sf_is_set(sf_member(sf_doc_value(inputs->public_ids), id)))
            add_decoded(arena, &text, entry.value);
    }
    return sf_arena_keep(arena, sf_buf_take(&text), free);
}

static bool quotes(sf_value value, const char *secret)
{
    struct sf_redactor one = {0};
    sf_redactor_add_exactly(&one, secret);
    bool is_quoted = sf_reveals(&one, value);
    sf_redactor_free(&one);
    return is_quoted;
}

void sf_former_secrets_learn(const struct sf_workspace_spec *spec, struct sf_inputs *inputs)
{
    struct sf_arena arena = {0};
    struct sf_redactor candidates = {0};
    add_replaced(&arena, inputs, &candidates);
    SF_EACH (noted, sf_at(inputs->kept_note, "/former")) {
        if (sf_is_string(noted.value))
            sf_redactor_add_exactly(&candidates, sf_json_string(&arena, noted.value));
    }
    sf_doc *shown = sf_json_doc(&arena);
    if (candidates.count > 0)
        sf_set_string(shown, "", public_text(&arena, spec, inputs));
    for (size_t i = 0; i < candidates.count; i++) {
        const char *secret = sf_redactor_needle(&candidates, i);
        if (!quotes(sf_doc_value(shown), secret) &&
            sf_redactor_add_exactly(&inputs->redactor, secret))
            sf_redactor_add_exactly(&inputs->former, secret);
    }
    sf_redactor_free(&candidates);
    sf_arena_clear(&arena);
}

sf_value sf_former_secrets_note(struct sf_arena *arena, const struct sf_inputs *inputs,
                                sf_value state)
{
    sf_doc *note = sf_json_doc(arena);
    sf_set_value(note, "/public", sf_doc_value(inputs->public_ids));
    size_t room = MAX_NOTED_SIZE;
    for (size_t i = 0; i < inputs->former.count; i++) {
        const char *secret = sf_redactor_needle(&inputs->former, i);
        if (strlen(secret) > room || !(quotes(sf_at(state, "/resources"), secret) ||
                                       quotes(sf_at(state, "/outputs"), secret)))
            continue;
        sf_set_string(note, "/former/-", secret);
        room -= strlen(secret);
    }
    return sf_doc_value(note);
}

bool sf_former_secrets_differ(const struct sf_inputs *inputs, sf_value note)
{
    sf_value kept = sf_at(inputs->kept_note, "/former"), next = sf_at(note, "/former");
    return sf_count(kept) + sf_count(next) > 0 && !sf_equal(kept, next);
}
