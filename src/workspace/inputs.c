/* Inputs often go before their Workspace does: one `kubectl delete -f` takes them all, and a
 * deleted namespace cannot have them back. So a destroy falls back on the copy that the last run
 * kept. */
#include "workspace/inputs.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/crossplane/flux.h"
#include "workspace/digest.h"
#include "workspace/former_secrets.h"
#include "workspace/state/store.h"

#include <fnmatch.h>
#include <string.h>

enum {
    MAX_LOCAL_FILE_SIZE = 4 << 20
};

/* Two keys of one Secret must come from one version of it. */
struct fetched {
    const char *resource, *namespace_name, *name;
    const sf_object *object;
};

struct reader {
    sf_reconcile *rc;
    const struct sf_workspace_spec *spec;
    struct sf_inputs *inputs;
    struct sf_failure *failure;
    sf_value packed; /* if it is set, nothing else is read */
    struct fetched *fetched;
    size_t fetched_count;
};

static sf_status read_copy(struct reader *reader)
{
    struct sf_inputs *inputs = reader->inputs;
    struct sf_secrets secrets = {reader->rc, reader->spec->state_namespace,
                                 reader->spec->state_name};
    if (sf_secret_get(&secrets, inputs->copy_name, &inputs->copy, &reader->failure->err) != SF_OK)
        return sf_blame(reader->failure, "StateUnavailable", reader->failure->err.code);
    inputs->kept = sf_secret_json(&inputs->arena, inputs->copy, "inputs");
    inputs->kept_note = sf_secret_json(&inputs->arena, inputs->copy, "redaction");
    return SF_OK;
}

static sf_value fall_back(const struct reader *reader, const char *id)
{
    if (sf_is_set(reader->packed))
        return sf_member(reader->packed, id);
    return reader->spec->deleting ? sf_member(reader->inputs->kept, id) : (sf_value){0};
}

/* A missing object is SF_OK and NULL. */
static sf_status get(struct reader *reader, const char *api_version, const struct sf_key_ref *ref,
                     const sf_object **object)
{
    *object = NULL;
    if (sf_is_set(reader->packed))
        return SF_OK;
    for (size_t i = 0; i < reader->fetched_count; i++) {
        const struct fetched *earlier = &reader->fetched[i];
        *object = earlier->object;
        if (sf_same(earlier->resource, ref->resource) && sf_same(earlier->name, ref->name) &&
            sf_same(earlier->namespace_name, ref->namespace_name))
            return SF_OK;
    }
    sf_status status = sf_get_tracked(reader->rc, api_version, ref->resource, ref->namespace_name,
                                      ref->name, object);
    if (status != SF_OK && status != SF_ENOTFOUND && status != SF_ENOTINSTALLED)
        return sf_blame(reader->failure, "InputUnavailable",
                        sf_api_outcome(reader->rc, status, &reader->failure->err));
    SF_PUSH(reader->fetched, reader->fetched_count,
            (struct fetched){ref->resource, ref->namespace_name, ref->name, *object});
    return SF_OK;
}

/* For a message, after a name. */
static const char *place_of(const struct reader *reader, const char *namespace_name)
{
    if (!*namespace_name)
        return "";
    if (sf_same(namespace_name, reader->spec->namespace_name))
        return " in this namespace";
    return sf_arena_format(&reader->inputs->arena, " in the namespace %s", namespace_name);
}

/* Crossplane's ClusterProviderConfig is for every namespace. */
static bool is_allowed(const struct sf_workspace_spec *spec,
                       const struct sf_provider_config *config)
{
    for (size_t i = 0; i < config->allowed_namespaces.count; i++)
        if (fnmatch(config->allowed_namespaces.items[i], spec->namespace_name, 0) == 0)
            return true;
    return !spec->has_cluster_config || spec->api->provider;
}

static sf_status read_provider_config(struct reader *reader)
{
    const struct sf_workspace_spec *spec = reader->spec;
    struct sf_inputs *inputs = reader->inputs;
    const char *kind = spec->has_cluster_config ? "ClusterProviderConfig" : "ProviderConfig";
    struct sf_key_ref ref = {
        spec->has_cluster_config ? SF_CLUSTER_CONFIG_RESOURCE : SF_CONFIG_RESOURCE,
        sf_config_namespace(spec), spec->provider_config ? spec->provider_config : "default"};
    const sf_object *object;
    if (get(reader, spec->api->api_version, &ref, &object) != SF_OK)
        return reader->failure->err.code;
    const char *id = sf_arena_format(&inputs->arena, "%s/%s", ref.resource, ref.name);
    sf_value config = object ? sf_get(object, "/spec") : fall_back(reader, id);
    sf_provider_config_read(&inputs->arena, config, spec, &inputs->config);
    if (!sf_is_set(config) && spec->provider_config)
        return sf_refuse(reader->failure, "InputMissing", "there is no %s %s%s; create it", kind,
                         ref.name, place_of(reader, ref.namespace_name));
    /* Without it a provider may look in another region or account, and find nothing there. */
    if (!sf_is_set(config) && sf_is_set(sf_member(inputs->kept, id)))
        return sf_refuse(reader->failure, "InputMissing",
                         "there is no ProviderConfig default in this namespace, and the last run "
                         "used one; create it again, with an empty spec if it is no longer needed");
    if (!is_allowed(spec, &inputs->config))
        return sf_refuse(reader->failure, "InputUnavailable",
                         "%s %s is not for the namespace %s; add that to its allowedNamespaces",
                         kind, ref.name, spec->namespace_name);
    if (inputs->config.refusal)
        return sf_refuse(reader->failure, "InvalidSpec", "%s %s: %s", kind, ref.name,
                         inputs->config.refusal);
    if (sf_is_set(config))
        sf_set_entry_value(inputs->all, "", id, config);
    return SF_OK;
}

static sf_status read_address(struct reader *reader)
{
    struct sf_inputs *inputs = reader->inputs;
    inputs->address = reader->spec->module;
    if (!reader->spec->is_from_flux)
        return SF_OK;
    if (sf_is_set(reader->packed))
        inputs->address = sf_json_string(&inputs->arena, sf_member(reader->packed, "artifact"));
    else if (sf_flux_address(reader->rc, &inputs->arena, reader->spec->module, &inputs->address,
                             reader->failure) != SF_OK)
        return reader->failure->err.code;
    sf_set_entry(inputs->all, "", "artifact", inputs->address);
    return SF_OK;
}

sf_status sf_check_reference(const struct sf_workspace_spec *spec, const struct sf_key_ref *ref,
                             struct sf_failure *failure)
{
    if (!*ref->namespace_name)
        return sf_refuse(failure, "InvalidSpec", "the reference to %s needs a namespace",
                         ref->name);
    if (ref->may_be_anywhere || sf_same(ref->namespace_name, spec->namespace_name))
        return SF_OK;
    return sf_refuse(failure, "InvalidSpec",
                     "a reference names the namespace %s; a Workspace can use only its own",
                     ref->namespace_name);
}

static void lend(struct reader *reader, const char *id, const struct sf_buf *bytes)
{
    sf_doc *encoded = sf_json_doc(&reader->inputs->arena);
    sf_set_base64(encoded, "", sf_buf_text(bytes), bytes->size);
    sf_set_entry_value(reader->inputs->lent, "", id, sf_doc_value(encoded));
}

/* The copy of the inputs is in the Workspace's namespace, whose readers must not find there what is
 * kept from them elsewhere. A digest is enough to notice a change. */
static void note_without_content(struct reader *reader, const char *id, const struct sf_buf *bytes)
{
    struct sf_arena *arena = &reader->inputs->arena;
    sf_doc *note = sf_json_doc(arena);
    sf_set_string(note, "/sha256", sf_sha256(arena, sf_buf_text(bytes), bytes->size));
    sf_set_entry_value(reader->inputs->all, "", id, sf_doc_value(note));
    lend(reader, id, bytes);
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
                         const sf_object *secret, const char *id, const char *value)
{
    const char *name = setting->name ? setting->name : "", *key = setting->ref.key;
    const char *mark = sf_arena_format(&reader->inputs->arena, "public/%s", id);
    bool is_output = is_public_output(&reader->inputs->arena, secret, key, value) ||
                     sf_is_set(sf_member(reader->packed, mark));
    if (is_output)
        sf_set_entry_value(reader->inputs->lent, "", mark, SF_JSON("true"));
    bool is_public = (sf_name_is_public(name) && !sf_name_tells_of_secret(key)) ||
                     (sf_name_is_public(key) && !sf_name_tells_of_secret(name)) || is_output;
    if (is_public)
        sf_redactor_add_url(&reader->inputs->redactor, value);
    else
        sf_redactor_add(&reader->inputs->redactor, value);
    if (is_public)
        sf_set_entry_value(reader->inputs->public_ids, "", id, SF_JSON("true"));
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
        get(reader, "v1", ref, &object) != SF_OK)
        return reader->failure->err.code;

    bool is_foreign = !sf_same(ref->namespace_name, reader->spec->namespace_name);
    const char *id = sf_arena_format(arena, "%s/%s/%s%s%s", ref->resource, ref->name, ref->key,
                                     is_foreign ? "@" : "", is_foreign ? ref->namespace_name : "");
    sf_value encoded = object ? encoded_key(arena, object, is_secret, ref->key) : (sf_value){0};
    if (!sf_is_set(encoded))
        encoded = fall_back(reader, id);
    size_t size = 0;
    const char *base64 = sf_arena_keep(arena, sf_to_string(encoded, &size), free);
    if (!base64 || !sf_buf_add_unbase64(bytes, base64, size))
        return sf_refuse(reader->failure, "InputMissing",
                         "there is no %s %s with the key %s%s; create it", kind, ref->name,
                         ref->key, place_of(reader, ref->namespace_name));
    if (is_foreign && *reader->spec->namespace_name)
        note_without_content(reader, id, bytes);
    else
        sf_set_entry_value(reader->inputs->all, "", id, encoded);
    if (is_secret)
        learn_secret(reader, setting, object, id, sf_buf_text(bytes));
    return SF_OK;
}

/* These are no part of `all`: a rotated token, or another shard's, is no reason for a run. */
static sf_status read_from_shard(struct reader *reader, const struct sf_setting *setting,
                                 struct sf_buf *bytes)
{
    struct sf_failure *failure = reader->failure;
    if (*sf_config_namespace(reader->spec) && !reader->spec->trusts_config)
        return sf_refuse(failure, "InvalidSpec",
                         "the credential source %s reads from the shard itself; use a "
                         "ClusterProviderConfig, or set trustProviderConfigs in the controller",
                         setting->path ? "Filesystem" : "Environment");
    const char *value = setting->variable ? getenv(setting->variable) : NULL;
    if (setting->variable && !value)
        return sf_refuse(failure, "InputMissing",
                         "the shard has no environment variable %s for the credentials in %s",
                         setting->variable, setting->name);
    if (value)
        sf_buf_add_text(bytes, value);
    else if (sf_file_read(setting->path, MAX_LOCAL_FILE_SIZE, bytes, &failure->err) != SF_OK)
        return sf_refuse(failure, "InputMissing",
                         "the shard has no file for the credentials in %s: %s", setting->name,
                         failure->err.message);
    return SF_OK;
}

static sf_status read_local(struct reader *reader, const struct sf_setting *setting,
                            struct sf_buf *bytes)
{
    struct sf_arena *arena = &reader->inputs->arena;
    const char *id = sf_arena_format(arena, "%s/%s", setting->path ? "file" : "variable",
                                     setting->path ? setting->path : setting->variable);
    const char *base64 = sf_json_string(arena, sf_member(reader->packed, id));
    if (base64)
        sf_buf_add_unbase64(bytes, base64, strlen(base64));
    else if (read_from_shard(reader, setting, bytes) != SF_OK)
        return reader->failure->err.code;
    lend(reader, id, bytes);
    sf_redactor_add(&reader->inputs->redactor, sf_buf_text(bytes));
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
        const struct sf_setting *setting = &settings->items[i];
        sf_status status = SF_OK;
        if (setting->ref.resource)
            status = read_key(reader, setting, bytes);
        else if (setting->variable || setting->path)
            status = read_local(reader, setting, bytes);
        else
            sf_buf_add_text(bytes, setting->value);
        if (status != SF_OK)
            return status;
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

sf_status sf_inputs_unpack(sf_reconcile *rc, const struct sf_workspace_spec *spec, sf_value packed,
                           struct sf_inputs *inputs, struct sf_failure *failure)
{
    *inputs = (struct sf_inputs){.all = sf_doc_new()};
    inputs->lent = sf_json_doc(&inputs->arena);
    inputs->copy_name =
        sf_arena_format(&inputs->arena, SF_STATE_PREFIX "-inputs.%s", spec->state_name);
    inputs->public_ids = sf_json_doc(&inputs->arena);
    if (spec->refusal)
        return sf_refuse(failure, "InvalidSpec", "%s", spec->refusal);
    struct reader reader = {rc, spec, inputs, failure, packed};
    bool has_all =
        read_copy(&reader) == SF_OK && read_provider_config(&reader) == SF_OK &&
        read_address(&reader) == SF_OK &&
        read_settings(&reader, &spec->env, &inputs->env) == SF_OK &&
        read_settings(&reader, &spec->var_files, &inputs->var_files) == SF_OK &&
        read_settings(&reader, &inputs->config.credentials, &inputs->credentials) == SF_OK;
    free(reader.fetched);
    excuse_public_words(spec, &inputs->redactor);
    sf_former_secrets_learn(spec, inputs);
    return has_all ? SF_OK : failure->err.code;
}

sf_status sf_inputs_read(sf_reconcile *rc, const struct sf_workspace_spec *spec,
                         struct sf_inputs *inputs, struct sf_failure *failure)
{
    return sf_inputs_unpack(rc, spec, (sf_value){0}, inputs, failure);
}

void sf_inputs_pack(const struct sf_inputs *inputs, sf_doc *doc, const char *path)
{
    sf_set_value(doc, path, sf_doc_value(inputs->all));
    SF_EACH (entry, sf_doc_value(inputs->lent)) {
        char *id = sf_to_string(entry.key, NULL);
        sf_set_entry_value(doc, path, id, entry.value);
        free(id);
    }
}

void sf_inputs_free(struct sf_inputs *inputs)
{
    sf_doc_free(inputs->all);
    sf_redactor_free(&inputs->redactor);
    sf_redactor_free(&inputs->former);
    sf_arena_clear(&inputs->arena);
}

bool sf_inputs_have_changed(const struct sf_inputs *inputs)
{
    sf_value all = sf_doc_value(inputs->all);
    return inputs->copy ? !sf_equal(all, inputs->kept) : sf_count(all) > 0;
}

sf_status sf_inputs_keep(sf_reconcile *rc, const struct sf_workspace_spec *spec,
                         struct sf_inputs *inputs, sf_value state, struct sf_failure *failure)
{
    sf_value note = sf_former_secrets_note(&inputs->arena, inputs, state);
    if (!sf_inputs_have_changed(inputs) && !sf_former_secrets_differ(inputs, note))
        return SF_OK;
    sf_value all = sf_doc_value(inputs->all);
    sf_doc *data = sf_scratch(rc);
    sf_set_base64(data, "/inputs", all.json, all.size);
    sf_set_base64(data, "/redaction", note.json, note.size);
    struct sf_secret_write write = {inputs->copy_name, "inputs", .current = inputs->copy,
                                    .data = sf_doc_value(data), .held = true};
    struct sf_secrets secrets = {rc, spec->state_namespace, spec->state_name};
    if (sf_secret_write(&secrets, &write, NULL, &failure->err) == SF_OK)
        return SF_OK;
    sf_wrap(&failure->err, "keep a copy of the inputs, which must fit one Secret");
    return sf_blame(failure, "StateUnavailable", failure->err.code);
}
