/* Inputs are read from the API server at each run, so that no shard watches or caches Secrets.
 *
 * Deleting a namespace removes them at once, and they cannot be created again. So each run keeps a
 * copy, held like the state. A destroy falls back on it only if the copy is being deleted too: a
 * person who removes just the credentials has withdrawn them. */
#include "workspace/run.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/workspace.h"

static const char *copy_name(struct sf_run *run)
{
    return sf_arena_format(&run->arena, SF_STATE_PREFIX "-inputs.%s", sf_name(run->workspace));
}

static sf_value kept_inputs(struct sf_run *run)
{
    struct sf_buf *text = sf_run_buffer(run);
    sf_secret_read(run->kept_inputs, "inputs", text);
    return sf_parse(sf_buf_text(text), text->size);
}

static sf_value fall_back(struct sf_run *run, const char *id)
{
    if (!sf_is_deleting(run->workspace) || !run->kept_inputs || !sf_is_deleting(run->kept_inputs))
        return (sf_value){0};
    return sf_member(kept_inputs(run), id);
}

/* A missing object is SF_OK and NULL. */
static sf_status get(struct sf_run *run, const char *api_version, const char *resource,
                     const char *name, const sf_object **object)
{
    sf_request request = {.size = sizeof request,
                          .verb = SF_GET,
                          .api_version = api_version,
                          .resource = resource,
                          .name = name};
    sf_status status = sf_call(run->rc, &request, object);
    if (status != SF_OK)
        *object = NULL;
    if (status == SF_ENOTFOUND || status == SF_ENOTINSTALLED)
        return SF_OK;
    return sf_run_blame(run, "InputUnavailable", sf_api_outcome(run->rc, status, &run->err));
}

sf_status sf_run_read_provider_config(struct sf_run *run)
{
    run->inputs = sf_doc_new();
    if (sf_secret_get(run->rc, copy_name(run), false, &run->kept_inputs, &run->err) != SF_OK)
        return sf_run_blame(run, "StateUnavailable", run->err.code);

    const char *given = sf_text(run->rc, sf_get(run->workspace, "/spec/providerConfigRef/name"));
    const char *name = given ? given : "default";
    const sf_object *config;
    if (get(run, SF_WORKSPACE_API_VERSION, "providerconfigs", name, &config) != SF_OK)
        return run->err.code;
    const char *id = sf_arena_format(&run->arena, "providerconfigs/%s", name);
    run->provider_config = config ? sf_get(config, "/spec") : fall_back(run, id);
    if (sf_is_set(run->provider_config)) {
        sf_set_entry_value(run->inputs, "", id, run->provider_config);
        return SF_OK;
    }
    /* The default is optional, but not for destroying what was made with it. */
    if (given || (sf_is_deleting(run->workspace) && sf_is_set(sf_member(kept_inputs(run), id))))
        return sf_run_fail(run, "InputMissing",
                           "there is no ProviderConfig %s in this namespace; create it", name);
    return SF_OK;
}

sf_status sf_run_check_namespace(struct sf_run *run, sf_value reference)
{
    const char *given = sf_text(run->rc, sf_at(reference, "/namespace"));
    if (sf_is_empty(given) || sf_same(given, sf_namespace(run->workspace)))
        return SF_OK;
    return sf_run_fail(run, "InvalidSpec",
                       "a reference names the namespace %s; a Workspace can use only its own",
                       given);
}

/* As base64, or missing. */
static sf_value encoded_key(struct sf_run *run, const sf_object *object, bool is_secret,
                            const char *key)
{
    sf_value data = sf_member(sf_get(object, "/data"), key);
    if (is_secret)
        return data;
    size_t size = 0;
    const char *text = sf_arena_keep(&run->arena, sf_to_string(data, &size), free);
    if (!text)
        return sf_member(sf_get(object, "/binaryData"), key);
    sf_doc *encoded = sf_json_doc(&run->arena);
    sf_set_base64(encoded, "", text, size);
    return sf_doc_value(encoded);
}

sf_status sf_run_read_key(struct sf_run *run, const char *resource, sf_value reference,
                          const struct sf_buf **value)
{
    const char *name = sf_text(run->rc, sf_at(reference, "/name"));
    const char *key = sf_text(run->rc, sf_at(reference, "/key"));
    bool is_secret = sf_same(resource, "secrets");
    const char *kind = is_secret ? "Secret" : "ConfigMap";
    if (sf_is_empty(name) || sf_is_empty(key))
        return sf_run_fail(run, "InvalidSpec", "a reference to a %s needs a name and a key", kind);
    const sf_object *object = NULL;
    if (sf_run_check_namespace(run, reference) != SF_OK ||
        get(run, "v1", resource, name, &object) != SF_OK)
        return run->err.code;

    const char *id = sf_arena_format(&run->arena, "%s/%s/%s", resource, name, key);
    sf_value encoded = object ? encoded_key(run, object, is_secret, key) : fall_back(run, id);
    size_t size = 0;
    const char *base64 = sf_arena_keep(&run->arena, sf_to_string(encoded, &size), free);
    struct sf_buf *bytes = sf_run_buffer(run);
    if (!base64 || !sf_buf_add_unbase64(bytes, base64, size))
        return sf_run_fail(run, "InputMissing",
                           "there is no %s %s with the key %s in this namespace; create it", kind,
                           name, key);
    sf_set_entry_value(run->inputs, "", id, encoded);
    if (is_secret)
        sf_redactor_add(&run->redactor, sf_buf_text(bytes));
    *value = bytes;
    return SF_OK;
}

sf_status sf_run_keep_inputs(struct sf_run *run)
{
    sf_value inputs = sf_doc_value(run->inputs);
    if (run->kept_inputs ? sf_equal(inputs, kept_inputs(run)) : sf_count(inputs) == 0)
        return SF_OK;
    sf_doc *data = sf_json_doc(&run->arena);
    sf_set_base64(data, "/inputs", inputs.json, inputs.size);
    struct sf_secret_write write = {copy_name(run),
                                    sf_name(run->workspace),
                                    "inputs",
                                    .current = run->kept_inputs,
                                    .data = sf_doc_value(data),
                                    .held = true};
    if (sf_secret_write(run->rc, &write, NULL, &run->err) == SF_OK)
        return SF_OK;
    sf_wrap(&run->err, "keep a copy of the inputs, which must fit one Secret");
    return sf_run_blame(run, "StateUnavailable", run->err.code);
}
