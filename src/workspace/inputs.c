/* Inputs often go before their Workspace does: one `kubectl delete -f` takes them all, and a
 * deleted namespace cannot have them back. So a destroy falls back on the copy that the last run
 * kept. */
#include "workspace/inputs.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/digest.h"
#include "workspace/state/store.h"

#include <string.h>

/* Two keys of one Secret must come from one version of it. */
struct fetched {
    const char *resource, *name;
    const sf_object *object;
};

struct reader {
    sf_reconcile *rc;
    const struct sf_workspace_spec *spec;
    struct sf_inputs *inputs;
    struct sf_failure *failure;
    struct fetched *fetched;
    size_t fetched_count;
};

static sf_status read_copy(struct reader *reader)
{
    struct sf_inputs *inputs = reader->inputs;
    struct sf_secrets secrets = {reader->rc, reader->spec->state_namespace, reader->spec->name};
    if (sf_secret_get(&secrets, inputs->copy_name, &inputs->copy, &reader->failure->err) != SF_OK)
        return sf_blame(reader->failure, "StateUnavailable", reader->failure->err.code);
    struct sf_buf text = {0};
    sf_secret_read(inputs->copy, "inputs", &text);
    size_t size = text.size;
    inputs->kept = sf_parse(sf_arena_keep(&inputs->arena, sf_buf_take(&text), free), size);
    return SF_OK;
}

static sf_value fall_back(const struct reader *reader, const char *id)
{
    return reader->spec->deleting ? sf_member(reader->inputs->kept, id) : (sf_value){0};
}

/* A missing object is SF_OK and NULL. */
static sf_status get(struct reader *reader, const char *api_version, const char *resource,
                     const char *name, const sf_object **object)
{
    for (size_t i = 0; i < reader->fetched_count; i++) {
        *object = reader->fetched[i].object;
        if (sf_same(reader->fetched[i].resource, resource) &&
            sf_same(reader->fetched[i].name, name))
            return SF_OK;
    }
    sf_status status = sf_get_tracked(reader->rc, api_version, resource,
                                      reader->spec->namespace_name, name, object);
    if (status != SF_OK && status != SF_ENOTFOUND && status != SF_ENOTINSTALLED)
        return sf_blame(reader->failure, "InputUnavailable",
                        sf_api_outcome(reader->rc, status, &reader->failure->err));
    SF_PUSH(reader->fetched, reader->fetched_count, (struct fetched){resource, name, *object});
    return SF_OK;
}

static sf_status read_provider_config(struct reader *reader)
{
    const struct sf_workspace_spec *spec = reader->spec;
    struct sf_inputs *inputs = reader->inputs;
    const char *name = spec->provider_config ? spec->provider_config : "default";
    const sf_object *object;
    if (get(reader, spec->api_version, "providerconfigs", name, &object) != SF_OK)
        return reader->failure->err.code;
    const char *id = sf_arena_format(&inputs->arena, "providerconfigs/%s", name);
    sf_value config = object ? sf_get(object, "/spec") : fall_back(reader, id);
    sf_provider_config_read(&inputs->arena, config, spec->namespace_name, &inputs->config);
    if (sf_is_set(config))
        sf_set_entry_value(inputs->all, "", id, config);
    else if (spec->provider_config)
        return sf_refuse(reader->failure, "InputMissing",
                         "there is no ProviderConfig %s in this namespace; create it", name);
    /* Without it a provider may look in another region or account, and find nothing there. */
    else if (sf_is_set(sf_member(inputs->kept, id)))
        return sf_refuse(reader->failure, "InputMissing",
                         "there is no ProviderConfig default in this namespace, and the last run "
                         "used one; create it again, with an empty spec if it is no longer needed");
    return SF_OK;
}

sf_status sf_check_reference(const struct sf_workspace_spec *spec, const struct sf_key_ref *ref,
                             struct sf_failure *failure)
{
    if (sf_same(ref->namespace_name, spec->namespace_name))
        return SF_OK;
    return sf_refuse(failure, "InvalidSpec",
                     "a reference names the namespace %s; a Workspace can use only its own",
                     ref->namespace_name);
}

/* As base64, or missing. */
static sf_value encoded_key(struct sf_arena *arena, const sf_object *object, bool is_secret,
                            const char *key)
{
    sf_value data = sf_member(sf_get(object, "/data"), key);
    if (is_secret)
        return data;
    size_t size = 0;
    const char *text = sf_arena_keep(arena, sf_to_string(data, &size), free);
    if (!text)
        return sf_member(sf_get(object, "/binaryData"), key);
    sf_doc *encoded = sf_json_doc(arena);
    sf_set_base64(encoded, "", text, size);
    return sf_doc_value(encoded);
}

static bool is_public_output(struct sf_arena *arena, const sf_object *secret, const char *key,
                             const char *value)
{
    const char *list =
        secret ? sf_json_string(arena, sf_annotation(secret, SF_PUBLIC_OUTPUTS_ANNOTATION)) : NULL;
    return list && sf_string_is(sf_member(sf_parse(list, strlen(list)), key),
                                sf_short_sha256(arena, value, SF_PUBLIC_OUTPUT_DIGITS));
}

static void learn_secret(struct reader *reader, const struct sf_setting *setting,
                         const sf_object *secret, const char *value)
{
    const char *name = setting->name ? setting->name : "", *key = setting->ref.key;
    bool is_public = (sf_name_is_public(name) && !sf_name_tells_of_secret(key)) ||
                     (sf_name_is_public(key) && !sf_name_tells_of_secret(name)) ||
                     is_public_output(&reader->inputs->arena, secret, key, value);
    if (is_public)
        sf_redactor_add_url(&reader->inputs->redactor, value);
    else
        sf_redactor_add(&reader->inputs->redactor, value);
}

static sf_status read_key(struct reader *reader, const struct sf_setting *setting,
                          struct sf_buf *bytes)
{
    const struct sf_key_ref *ref = &setting->ref;
    struct sf_arena *arena = &reader->inputs->arena;
    bool is_secret = sf_same(ref->resource, "secrets");
    const char *kind = is_secret ? "Secret" : "ConfigMap";
    if (!ref->name || !ref->key)
        return sf_refuse(reader->failure, "InvalidSpec",
                         "a reference to a %s needs a name and a key", kind);
    const sf_object *object = NULL;
    if (sf_check_reference(reader->spec, ref, reader->failure) != SF_OK ||
        get(reader, "v1", ref->resource, ref->name, &object) != SF_OK)
        return reader->failure->err.code;

    const char *id = sf_arena_format(arena, "%s/%s/%s", ref->resource, ref->name, ref->key);
    sf_value encoded = object ? encoded_key(arena, object, is_secret, ref->key) : (sf_value){0};
    if (!sf_is_set(encoded))
        encoded = fall_back(reader, id);
    size_t size = 0;
    const char *base64 = sf_arena_keep(arena, sf_to_string(encoded, &size), free);
    if (!base64 || !sf_buf_add_unbase64(bytes, base64, size))
        return sf_refuse(reader->failure, "InputMissing",
                         "there is no %s %s with the key %s in this namespace; create it", kind,
                         ref->name, ref->key);
    sf_set_entry_value(reader->inputs->all, "", id, encoded);
    if (is_secret)
        learn_secret(reader, setting, object, sf_buf_text(bytes));
    return SF_OK;
}

static void free_bytes(void *bytes)
{
    sf_buf_free(bytes);
}

static sf_status read_settings(struct reader *reader, const struct sf_settings *settings,
                               struct sf_buf **contents)
{
    *contents = sf_arena_alloc(&reader->inputs->arena, settings->count, sizeof **contents);
    for (size_t i = 0; i < settings->count; i++) {
        struct sf_buf *bytes = sf_arena_keep(&reader->inputs->arena, &(*contents)[i], free_bytes);
        if (!settings->items[i].ref.resource)
            sf_buf_add_text(bytes, settings->items[i].value);
        else if (read_key(reader, &settings->items[i], bytes) != SF_OK)
            return reader->failure->err.code;
    }
    return SF_OK;
}

/* Whoever can read the status can read these too. */
static void excuse_public_words(const struct sf_workspace_spec *spec, struct sf_redactor *redactor)
{
    sf_redactor_excuse(redactor, spec->namespace_name);
    sf_redactor_excuse(redactor, spec->name);
    if (!spec->is_remote)
        sf_redactor_excuse(redactor, spec->module);
    for (size_t i = 0; i < spec->vars.count; i++)
        sf_redactor_excuse(redactor, spec->vars.items[i].value);
}

sf_status sf_inputs_read(sf_reconcile *rc, const struct sf_workspace_spec *spec,
                         struct sf_inputs *inputs, struct sf_failure *failure)
{
    *inputs = (struct sf_inputs){.all = sf_doc_new()};
    inputs->copy_name = sf_arena_format(&inputs->arena, SF_STATE_PREFIX "-inputs.%s", spec->name);
    struct reader reader = {rc, spec, inputs, failure};
    bool has_all =
        read_copy(&reader) == SF_OK && read_provider_config(&reader) == SF_OK &&
        read_settings(&reader, &spec->env, &inputs->env) == SF_OK &&
        read_settings(&reader, &spec->var_files, &inputs->var_files) == SF_OK &&
        read_settings(&reader, &inputs->config.credentials, &inputs->credentials) == SF_OK;
    free(reader.fetched);
    excuse_public_words(spec, &inputs->redactor);
    return has_all ? SF_OK : failure->err.code;
}

void sf_inputs_free(struct sf_inputs *inputs)
{
    sf_doc_free(inputs->all);
    sf_redactor_free(&inputs->redactor);
    sf_arena_clear(&inputs->arena);
}

bool sf_inputs_have_changed(const struct sf_inputs *inputs)
{
    sf_value all = sf_doc_value(inputs->all);
    return inputs->copy ? !sf_equal(all, inputs->kept) : sf_count(all) > 0;
}

sf_status sf_inputs_keep(sf_reconcile *rc, const struct sf_workspace_spec *spec,
                         const struct sf_inputs *inputs, struct sf_failure *failure)
{
    if (!sf_inputs_have_changed(inputs))
        return SF_OK;
    sf_value all = sf_doc_value(inputs->all);
    sf_doc *data = sf_scratch(rc);
    sf_set_base64(data, "/inputs", all.json, all.size);
    struct sf_secret_write write = {inputs->copy_name, "inputs", .current = inputs->copy,
                                    .data = sf_doc_value(data), .held = true};
    struct sf_secrets secrets = {rc, spec->state_namespace, spec->name};
    if (sf_secret_write(&secrets, &write, NULL, &failure->err) == SF_OK)
        return SF_OK;
    sf_wrap(&failure->err, "keep a copy of the inputs, which must fit one Secret");
    return sf_blame(failure, "StateUnavailable", failure->err.code);
}
