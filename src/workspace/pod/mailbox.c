#include "workspace/pod/mailbox.h"

#include "base/alloc.h"
#include "base/duration.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/state/store.h"

#define ROLE "pod"

static const char *mailbox_name(struct sf_arena *arena, const struct sf_secrets *secrets)
{
    return sf_arena_format(arena, SF_STATE_PREFIX "-" ROLE ".%s", secrets->workspace);
}

static sf_value encode_ticket(struct sf_arena *arena, const struct sf_pod_ticket *ticket)
{
    sf_doc *doc = sf_json_doc(arena);
    sf_set_int(doc, "/format", SF_MAILBOX_FORMAT);
    sf_set_string(doc, "/run", ticket->run_id);
    sf_set_string(doc, "/uid", ticket->uid);
    sf_set_string(doc, "/digest", ticket->digest);
    sf_set_string(doc, "/work", ticket->work);
    sf_set_int(doc, "/generation", ticket->generation);
    sf_set_int(doc, "/timeoutMs", ticket->timeout_ms);
    sf_set_bool(doc, "/deleting", ticket->deleting);
    sf_set_bool(doc, "/isCheck", ticket->is_check);
    return sf_doc_value(doc);
}

static const char *text_at(struct sf_arena *arena, sf_value json, const char *path)
{
    const char *text = sf_json_string(arena, sf_at(json, path));
    return text ? text : "";
}

static struct sf_pod_ticket decode_ticket(struct sf_arena *arena, sf_value json)
{
    int64_t timeout_ms = sf_to_int(sf_at(json, "/timeoutMs"), 0);
    return (struct sf_pod_ticket){
        .format = sf_to_int(sf_at(json, "/format"), 0),
        .run_id = text_at(arena, json, "/run"),
        .uid = text_at(arena, json, "/uid"),
        .digest = text_at(arena, json, "/digest"),
        .work = text_at(arena, json, "/work"),
        .generation = sf_to_int(sf_at(json, "/generation"), 0),
        .timeout_ms = sf_max(0, sf_min(timeout_ms, INT64_C(1000) * INT32_MAX)),
        .deleting = sf_to_bool(sf_at(json, "/deleting"), false),
        .is_check = sf_to_bool(sf_at(json, "/isCheck"), false),
    };
}

sf_status sf_mailbox_create(const struct sf_secrets *secrets, const struct sf_pod_ticket *ticket,
                            sf_value order, struct sf_error *err)
{
    struct sf_arena arena = {0};
    sf_doc *data = sf_json_doc(&arena);
    sf_value encoded = encode_ticket(&arena, ticket);
    sf_set_base64(data, "/ticket", encoded.json, encoded.size);
    sf_set_base64(data, "/order", order.json, order.size);
    struct sf_secret_write write = {mailbox_name(&arena, secrets), ROLE, .data = sf_doc_value(data),
                                    .held = true};
    sf_status status = sf_secret_write(secrets, &write, NULL, err);
    sf_arena_clear(&arena);
    return status;
}

sf_status sf_mailbox_read(const struct sf_secrets *secrets, struct sf_arena *arena,
                          struct sf_mailbox *mailbox, struct sf_error *err)
{
    const char *name = mailbox_name(arena, secrets);
    const sf_object *secret = NULL;
    sf_status status = secrets->final_save ? sf_secret_get(secrets, name, &secret, err)
                                           : sf_get_tracked(secrets->rc, "v1", "secrets",
                                                            secrets->namespace_name, name, &secret);
    *mailbox = (struct sf_mailbox){
        secret, decode_ticket(arena, sf_secret_json(arena, secret, "ticket")),
        sf_secret_json(arena, secret, "order"), sf_secret_json(arena, secret, "report"),
        sf_secret_json(arena, secret, "reply")};
    return status == SF_ENOTFOUND ? SF_OK : sf_api_outcome(secrets->rc, status, err);
}

static sf_status write_key(const struct sf_secrets *secrets, struct sf_mailbox *mailbox,
                           const char *path, sf_value json, struct sf_error *err)
{
    sf_doc *data = sf_doc_new();
    sf_set_null(data, "/order");
    sf_set_base64(data, path, json.json, json.size);
    struct sf_secret_write write = {sf_name(mailbox->secret), ROLE, mailbox->secret,
                                    sf_doc_value(data)};
    const sf_object *written = NULL;
    sf_status status = sf_secret_write(secrets, &write, &written, err);
    if (written) {
        sf_release(secrets->rc, mailbox->secret);
        mailbox->secret = written;
    }
    sf_doc_free(data);
    return status;
}

sf_status sf_mailbox_report(const struct sf_secrets *secrets, struct sf_mailbox *mailbox,
                            sf_value report, struct sf_error *err)
{
    return write_key(secrets, mailbox, "/report", report, err);
}

sf_status sf_mailbox_reply(const struct sf_secrets *secrets, struct sf_mailbox *mailbox,
                           sf_value reply, struct sf_error *err)
{
    return write_key(secrets, mailbox, "/reply", reply, err);
}

sf_status sf_mailbox_remove(const struct sf_secrets *secrets, const struct sf_mailbox *mailbox,
                            struct sf_error *err)
{
    sf_request request = {
        .size = sizeof request,
        .verb = SF_MERGE_PATCH,
        .api_version = "v1",
        .resource = "secrets",
        .target = mailbox->secret,
        .if_unchanged = true,
        .body = SF_JSON("{\"metadata\": {\"finalizers\": null}, \"data\": {\"order\": null}}")};
    const sf_object *emptied;
    sf_status status = sf_call(secrets->rc, &request, &emptied);
    if (status == SF_OK && emptied)
        return sf_secret_let_go(secrets, emptied, true, err);
    return status == SF_ENOTFOUND ? SF_OK : sf_api_outcome(secrets->rc, status, err);
}

void sf_failure_write(sf_status status, const struct sf_failure *failure, sf_doc *doc)
{
    sf_set_int(doc, "/code", status);
    if (status == SF_OK)
        return;
    sf_set_string(doc, "/reason", failure->reason);
    sf_set_string(doc, "/message", failure->err.message);
}

sf_status sf_failure_read(struct sf_arena *arena, sf_value json, struct sf_failure *failure)
{
    int64_t code = sf_to_int(sf_at(json, "/code"), SF_EINVAL);
    if (code == SF_OK)
        return SF_OK;
    const char *reason = text_at(arena, json, "/reason");
    failure->reason = *reason ? sf_arena_format(arena, "%.64s", reason) : "SetupFailed";
    return sf_fail(&failure->err, code > 0 && code <= SF_ESYSTEM ? (sf_status)code : SF_EINVAL,
                   "%s", text_at(arena, json, "/message"));
}
