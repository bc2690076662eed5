#include "workspace/state/secrets.h"

#include "base/alloc.h"
#include "base/text.h"
#include "workspace/failure.h"

static sf_request secret_request(const struct sf_secrets *secrets, sf_verb verb)
{
    return (sf_request){.size = sizeof(sf_request),
                        .verb = verb,
                        .api_version = "v1",
                        .resource = "secrets",
                        .namespace_name = secrets->namespace_name,
                        .final_save = secrets->final_save};
}

sf_status sf_secret_get(const struct sf_secrets *secrets, const char *name,
                        const sf_object **secret, struct sf_error *err)
{
    sf_request request = secret_request(secrets, SF_GET);
    request.name = name;
    sf_status status = sf_call(secrets->rc, &request, secret);
    if (status != SF_OK)
        *secret = NULL;
    return status == SF_ENOTFOUND ? SF_OK : sf_api_outcome(secrets->rc, status, err);
}

bool sf_secret_read(const sf_object *secret, const char *key, struct sf_buf *out)
{
    if (!secret)
        return false;
    size_t size = 0;
    char *base64 = sf_to_string(sf_member(sf_get(secret, "/data"), key), &size);
    bool found = base64 && sf_buf_add_unbase64(out, base64, size);
    free(base64);
    return found;
}

sf_value sf_secret_json(struct sf_arena *arena, const sf_object *secret, const char *key)
{
    struct sf_buf text = {0};
    sf_secret_read(secret, key, &text);
    size_t size = text.size;
    return sf_parse(sf_arena_keep(arena, sf_buf_take(&text), free), size);
}

sf_status sf_secret_write(const struct sf_secrets *secrets, const struct sf_secret_write *write,
                          const sf_object **written, struct sf_error *err)
{
    sf_doc *body = sf_doc_new();
    sf_set_entry(body, "/metadata/labels", SF_STATE_WORKSPACE_LABEL, secrets->workspace);
    sf_set_entry(body, "/metadata/labels", SF_STATE_ROLE_LABEL, write->role);
    SF_EACH (entry, write->data) {
        char *key = sf_to_string(entry.key, NULL);
        if (write->current || sf_is_set(entry.value))
            sf_set_entry_value(body, "/data", key, entry.value);
        free(key);
    }
    if (!write->current) {
        sf_set_string(body, "/apiVersion", "v1");
        sf_set_string(body, "/kind", "Secret");
        sf_set_string(body, "/metadata/name", write->name);
        if (write->held)
            sf_set_string(body, "/metadata/finalizers/-", SF_STATE_FINALIZER);
    }

    sf_request request = secret_request(secrets, write->current ? SF_MERGE_PATCH : SF_CREATE);
    request.target = write->current;
    request.if_unchanged = write->current != NULL;
    request.body = sf_doc_value(body);
    const sf_object *reply = NULL;
    sf_status status = sf_call(secrets->rc, &request, &reply);
    sf_doc_free(body);
    if (written)
        *written = reply;
    else if (reply)
        sf_release(secrets->rc, reply);
    return sf_api_outcome(secrets->rc, status, err);
}

sf_status sf_secrets_list(const struct sf_secrets *secrets, const char *role, sf_objects *found,
                          struct sf_error *err)
{
    char *selector = sf_format(SF_STATE_WORKSPACE_LABEL "=%s," SF_STATE_ROLE_LABEL "%s",
                               secrets->workspace, role);
    sf_request request = secret_request(secrets, SF_GET);
    request.label_selector = selector;
    sf_status status = sf_list(secrets->rc, &request, found);
    free(selector);
    return sf_api_outcome(secrets->rc, status, err);
}

sf_status sf_secret_hold(const struct sf_secrets *secrets, const sf_object *secret,
                         struct sf_error *err)
{
    if (secrets->only_reads || sf_is_deleting(secret) ||
        sf_has_finalizer(secret, SF_STATE_FINALIZER))
        return SF_OK;
    sf_status status = sf_add_finalizer(secrets->rc, "v1", "secrets", secret, SF_STATE_FINALIZER);
    return sf_api_outcome(secrets->rc, status, err);
}

sf_status sf_secret_let_go(const struct sf_secrets *secrets, const sf_object *secret, bool remove,
                           struct sf_error *err)
{
    sf_status status =
        sf_remove_finalizer(secrets->rc, "v1", "secrets", secret, SF_STATE_FINALIZER);
    if (status == SF_OK && remove) {
        sf_request request = secret_request(secrets, SF_DELETE);
        request.target = secret;
        status = sf_call(secrets->rc, &request, NULL);
    }
    return status == SF_ENOTFOUND ? SF_OK : sf_api_outcome(secrets->rc, status, err);
}
