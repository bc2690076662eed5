#include "webhook/authority.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/informer.h"
#include "kube/object.h"

#include <string.h>

enum {
    RETRY_MS = 2000,
    /* Certificates go by the wall clock, which can jump, and timers do not. */
    LONGEST_WAIT_MS = 60 * 1000,
};

struct sf_authority {
    struct sf_authority_options options;
    struct sf_informer *informer;
    struct sf_kube_call *write;
    struct sf_timer timer;
    struct sf_keypair announced;
};

static char *read_entry(const sf_object *secret, const char *key)
{
    char *text = sf_from_base64(sf_member(sf_get(secret, "/data"), key), NULL);
    return text ? text : sf_strdup("");
}

/* Announces what the Secret holds if that is usable, and returns when it is due for renewal. */
static int64_t take_in(struct sf_authority *authority, const sf_object *secret, int64_t now_s)
{
    struct sf_keypair pair = {read_entry(secret, "ca.crt"), read_entry(secret, "ca.key"),
                              read_entry(secret, "ca.crt")};
    struct sf_validity validity = sf_x509_validity(pair.chain);
    bool usable = now_s < validity.until_s && sf_x509_check(&pair, NULL) == SF_OK;
    if (usable && !sf_keypair_equal(&pair, &authority->announced)) {
        sf_keypair_free(&authority->announced);
        authority->announced = sf_keypair_copy(&pair);
        authority->options.changed(authority->options.user, &pair);
    }
    sf_keypair_free(&pair);
    return usable ? (validity.from_s + validity.until_s) / 2 : now_s;
}

static void on_written(void *user, const struct sf_kube_reply *reply)
{
    struct sf_authority *authority = user;
    authority->write = NULL;
    sf_timer_after(&authority->timer, RETRY_MS); /* the watch usually comes sooner */
    if (reply->status == SF_OK) {
        SF_INFO("made a certificate authority", "secret", authority->options.secret);
    } else if (reply->status != SF_EEXISTS && reply->status != SF_ECONFLICT) {
        struct sf_error err;
        sf_fail(&err, reply->status, "%s", reply->message);
        authority->options.failed(authority->options.user, &err);
    }
}

/* Of replicas that do this at once, one wins and the others get a conflict. */
static void renew(struct sf_authority *authority, const sf_object *secret, int64_t now_s)
{
    const struct sf_authority_options *options = &authority->options;
    struct sf_keypair pair = sf_x509_new_authority(now_s, options->lifetime_ms / 1000);
    sf_doc *doc = secret ? sf_doc_from(sf_get(secret, "")) : sf_doc_new();
    sf_set_string(doc, "/apiVersion", "v1");
    sf_set_string(doc, "/kind", "Secret");
    sf_set_string(doc, "/metadata/name", options->secret);
    sf_set_base64(doc, "/data/ca.crt", pair.chain, strlen(pair.chain));
    sf_set_base64(doc, "/data/ca.key", pair.key, strlen(pair.key));
    struct sf_kube_request request = {
        .verb = secret ? SF_UPDATE : SF_CREATE,
        .resource = &sf_secrets,
        .namespace_name = options->namespace_name,
        .name = secret ? options->secret : NULL,
        .body = sf_doc_value(doc),
        .done = on_written,
        .user = authority,
    };
    authority->write = sf_kube_send(options->kube, &request);
    sf_doc_free(doc);
    sf_keypair_free(&pair);
}

static void review(void *user)
{
    struct sf_authority *authority = user;
    if (!sf_informer_has_synced(authority->informer))
        return;
    char key[SF_KEY_CAPACITY];
    sf_make_key(key, authority->options.namespace_name, authority->options.secret);
    const sf_object *secret = sf_informer_get(authority->informer, key);
    int64_t now_s = sf_wall_us() / 1000000;
    int64_t due_s = secret ? take_in(authority, secret, now_s) : now_s;
    if (due_s > now_s)
        sf_timer_after(&authority->timer, sf_min((due_s - now_s) * 1000, LONGEST_WAIT_MS));
    else if (!authority->write)
        renew(authority, secret, now_s);
    sf_object_unref(secret);
}

static void on_changed(void *user, const struct sf_change *change)
{
    (void)change;
    review(user);
}

static void on_failed(void *user, const struct sf_error *err)
{
    struct sf_authority *authority = user;
    authority->options.failed(authority->options.user, err);
}

struct sf_authority *sf_authority_start(const struct sf_authority_options *options)
{
    struct sf_authority *authority = SF_NEW(struct sf_authority);
    authority->options = *options;
    sf_timer_init(&authority->timer, sf_kube_loop(options->kube), review, authority);
    char *by_name = sf_format("metadata.name=%s", options->secret);
    struct sf_informer_options watch = {
        .resource = &sf_secrets,
        .namespaces = &options->namespace_name,
        .namespace_count = 1,
        .field_selector = by_name,
        .changed = on_changed,
        .synced = review,
        .failed = on_failed,
        .user = authority,
    };
    authority->informer = sf_informer_start(options->kube, &watch);
    free(by_name);
    return authority;
}

void sf_authority_free(struct sf_authority *authority)
{
    if (!authority)
        return;
    sf_timer_stop(&authority->timer);
    sf_kube_cancel(authority->write);
    sf_informer_free(authority->informer);
    sf_keypair_free(&authority->announced);
    free(authority);
}
