#include "workspace/outputs.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/digest.h"
#include "workspace/state/secrets.h"

/* All outputs in a status together. More would risk a Workspace that cannot be written. */
enum {
    MAX_STATUS_OUTPUTS = 256 * 1024
};

#define CROSSPLANE_SECRET_TYPE "connection.crossplane.io/v1alpha1"
#define OUTPUTS_OF_ANNOTATION "shardfleet.io/outputs-of"

struct publisher {
    sf_reconcile *rc;
    const sf_object *workspace;
    struct sf_arena arena;
    sf_doc *data;   /* of the connection Secret */
    sf_doc *public; /* its annotation */
};

/* A string as it is, and anything else as JSON. */
static void add_to_secret(struct publisher *publisher, const char *name, sf_value given,
                          bool is_public)
{
    sf_doc *compact = sf_json_doc(&publisher->arena);
    sf_set_value(compact, "", given);
    sf_value value = sf_doc_value(compact);
    size_t size = value.size;
    const char *text =
        sf_is_string(value) ? sf_to_string(value, &size) : sf_strndup(value.json, size);
    sf_arena_keep(&publisher->arena, (void *)text, free);
    /* An output's name holds neither "/" nor "~". */
    sf_set_base64(publisher->data, sf_arena_format(&publisher->arena, "/%s", name), text, size);
    if (is_public)
        sf_set_entry(publisher->public, "", name,
                     sf_short_sha256(&publisher->arena, text, SF_PUBLIC_OUTPUT_DIGITS));
}

static void sort_outputs(struct publisher *publisher, const struct sf_redactor *redactor,
                         sf_value outputs)
{
    sf_doc *status = sf_edit_status(publisher->rc);
    sf_set_value(status, "/atProvider/outputs", (sf_value){0});
    sf_set_value(status, "/atProvider/withheldOutputs", (sf_value){0});
    size_t room = MAX_STATUS_OUTPUTS;
    SF_EACH (output, outputs) {
        const char *name = sf_text(publisher->rc, output.key);
        sf_value value = sf_at(output.value, "/value");
        bool is_public = !sf_to_bool(sf_at(output.value, "/sensitive"), false) &&
                         value.size <= room && !sf_reveals(redactor, value);
        if (is_public) {
            sf_set_entry_value(status, "/atProvider/outputs", name, value);
            room -= value.size;
        } else {
            sf_set_value(status, "/atProvider/withheldOutputs/-", output.key);
        }
        add_to_secret(publisher, name, value, is_public);
    }
}

/* An earlier Workspace of this name counts, as the garbage collector may not have come yet. A tool
 * that restores a backup drops owners, so the Secret also has the name in an annotation. To
 * Crossplane, a connection Secret that nobody controls is free too. */
static bool is_ours(const sf_object *workspace, const sf_object *secret)
{
    sf_value owner = sf_controller_owner(secret);
    if (!sf_is_set(owner))
        return sf_workspace_api_of(workspace)->provider
                   ? sf_string_is(sf_get(secret, "/type"), CROSSPLANE_SECRET_TYPE)
                   : sf_string_is(sf_annotation(secret, OUTPUTS_OF_ANNOTATION), sf_name(workspace));
    return sf_equal(sf_at(owner, "/apiVersion"), sf_get(workspace, "/apiVersion")) &&
           sf_equal(sf_at(owner, "/kind"), sf_get(workspace, "/kind")) &&
           sf_string_is(sf_at(owner, "/name"), sf_name(workspace));
}

static const char *public_list(struct publisher *publisher)
{
    sf_value list = sf_doc_value(publisher->public);
    return sf_arena_format(&publisher->arena, "%.*s", (int)list.size, list.json);
}

static bool is_current(struct publisher *publisher, const sf_object *secret)
{
    sf_value stored = sf_get(secret, "/data"), data = sf_doc_value(publisher->data);
    return sf_string_is(sf_at(sf_controller_owner(secret), "/uid"), sf_uid(publisher->workspace)) &&
           sf_string_is(sf_annotation(secret, SF_PUBLIC_OUTPUTS_ANNOTATION),
                        public_list(publisher)) &&
           (sf_equal(stored, data) || sf_count(stored) + sf_count(data) == 0);
}

static sf_value connection_secret(struct publisher *publisher, const char *name,
                                  const sf_object *existing)
{
    sf_doc *owner = sf_json_doc(&publisher->arena);
    sf_set_value(owner, "/apiVersion", sf_get(publisher->workspace, "/apiVersion"));
    sf_set_value(owner, "/kind", sf_get(publisher->workspace, "/kind"));
    sf_set_string(owner, "/name", sf_name(publisher->workspace));
    sf_set_string(owner, "/uid", sf_uid(publisher->workspace));
    sf_set_bool(owner, "/controller", true);

    sf_value data = sf_doc_value(publisher->data);
    sf_doc *secret = sf_json_doc(&publisher->arena);
    sf_set_string(secret, "/apiVersion", "v1");
    sf_set_string(secret, "/kind", "Secret");
    sf_set_string(secret, "/metadata/name", name);
    if (!existing && sf_workspace_api_of(publisher->workspace)->provider)
        sf_set_string(secret, "/type", CROSSPLANE_SECRET_TYPE);
    sf_set_entry(secret, "/metadata/annotations", SF_PUBLIC_OUTPUTS_ANNOTATION,
                 public_list(publisher));
    sf_set_entry(secret, "/metadata/annotations", OUTPUTS_OF_ANNOTATION,
                 sf_name(publisher->workspace));
    sf_set_value(secret, "/metadata/ownerReferences/-", sf_doc_value(owner));
    sf_set_value(secret, "/data", data);
    SF_EACH (entry, existing ? sf_get(existing, "/data") : (sf_value){0}) {
        const char *key = sf_text(publisher->rc, entry.key);
        if (!sf_is_set(sf_member(data, key)))
            sf_set_entry(secret, "/data", key, NULL);
    }
    return sf_doc_value(secret);
}

/* Not through sf_apply(), which would need a cache of Secrets, and so the right to list them in
 * every namespace. */
static sf_status write_connection_secret(struct publisher *publisher, const struct sf_key_ref *ref,
                                         struct sf_failure *failure)
{
    const sf_object *existing;
    struct sf_secrets secrets = {publisher->rc, ref->namespace_name};
    if (sf_secret_get(&secrets, ref->name, &existing, &failure->err) != SF_OK)
        return sf_blame(failure, "OutputsFailed", failure->err.code);
    if (existing && !is_ours(publisher->workspace, existing))
        return sf_refuse(failure, "OutputsFailed",
                         "Secret %s is not this Workspace's; give writeConnectionSecretToRef "
                         "another name",
                         ref->name);
    if (existing && is_current(publisher, existing))
        return SF_OK;
    sf_request request = {
        .size = sizeof request,
        .verb = existing ? SF_MERGE_PATCH : SF_CREATE,
        .api_version = "v1",
        .resource = "secrets",
        .namespace_name = ref->namespace_name,
        .target = existing,
        .body = connection_secret(publisher, ref->name, existing),
    };
    sf_status status = sf_call(publisher->rc, &request, NULL);
    return sf_blame(failure, "OutputsFailed", sf_api_outcome(publisher->rc, status, &failure->err));
}

sf_status sf_outputs_publish(sf_reconcile *rc, const sf_object *workspace,
                             const struct sf_workspace_spec *spec,
                             const struct sf_redactor *redactor, sf_value outputs,
                             struct sf_failure *failure)
{
    struct publisher publisher = {rc, workspace, .data = sf_scratch(rc), .public = sf_scratch(rc)};
    sort_outputs(&publisher, redactor, outputs);
    const struct sf_key_ref *ref = &spec->connection_secret;
    sf_status status = ref->name ? sf_check_reference(spec, ref, failure) : SF_OK;
    if (status == SF_OK && ref->name)
        status = write_connection_secret(&publisher, ref, failure);
    sf_arena_clear(&publisher.arena);
    return status;
}
