#include "webhook/rotation.h"

#include "base/alloc.h"
#include "base/duration.h"
#include "base/text.h"

#include <string.h>

struct sf_retired_authority {
    char *pem;
    int64_t until_s;
};

static void forget_until(struct sf_rotation *rotation, int64_t now_s)
{
    size_t kept = 0;
    for (size_t i = 0; i < rotation->retired_count; i++) {
        if (rotation->retired[i].until_s >= now_s)
            rotation->retired[kept++] = rotation->retired[i];
        else
            free(rotation->retired[i].pem);
    }
    rotation->retired_count = kept;
}

void sf_rotation_free(struct sf_rotation *rotation)
{
    sf_keypair_free(&rotation->serving);
    sf_keypair_free(&rotation->next);
    forget_until(rotation, SF_NEVER);
    free(rotation->retired);
    *rotation = (struct sf_rotation){0};
}

void sf_rotation_offer(struct sf_rotation *rotation, const struct sf_keypair *pair)
{
    sf_keypair_free(&rotation->next);
    rotation->trusted_since_s = 0;
    if (!sf_keypair_equal(pair, &rotation->serving))
        rotation->next = sf_keypair_copy(pair);
}

void sf_rotation_retire(struct sf_rotation *rotation, const char *bundle, int64_t now_s)
{
    for (char *pem = sf_x509_next(&bundle); pem; pem = sf_x509_next(&bundle)) {
        int64_t until_s = sf_min(now_s + SF_ROTATION_OVERLAP_S, sf_x509_validity(pem).until_s);
        SF_PUSH(rotation->retired, rotation->retired_count,
                (struct sf_retired_authority){pem, until_s});
    }
}

static bool may_switch(const struct sf_rotation *rotation, int64_t now_s)
{
    const struct sf_keypair *serving = &rotation->serving;
    if (!serving->chain || now_s >= sf_x509_validity(serving->chain).until_s)
        return true; /* there is nothing to lose */
    if (sf_same(serving->trust, rotation->next.trust))
        return true;
    return rotation->trusted_since_s && now_s >= rotation->trusted_since_s + SF_ROTATION_SETTLE_S;
}

bool sf_rotation_step(struct sf_rotation *rotation, bool next_is_trusted, int64_t now_s)
{
    forget_until(rotation, now_s);
    if (!rotation->next.chain)
        return false;
    if (!next_is_trusted)
        rotation->trusted_since_s = 0;
    else if (!rotation->trusted_since_s)
        rotation->trusted_since_s = now_s;
    if (!may_switch(rotation, now_s))
        return false;

    if (rotation->serving.trust)
        sf_rotation_retire(rotation, rotation->serving.trust, now_s);
    sf_keypair_free(&rotation->serving);
    rotation->serving = rotation->next;
    rotation->next = (struct sf_keypair){0};
    return true;
}

static void add_missing(struct sf_buf *bundle, const char *more)
{
    if (!more)
        return;
    for (char *pem = sf_x509_next(&more); pem; pem = sf_x509_next(&more)) {
        if (!strstr(sf_buf_text(bundle), pem))
            sf_buf_add_text(bundle, pem);
        free(pem);
    }
}

/* Oldest first, so that a switch does not reorder it and cost a write. */
void sf_rotation_bundle(const struct sf_rotation *rotation, struct sf_buf *bundle)
{
    for (size_t i = 0; i < rotation->retired_count; i++)
        add_missing(bundle, rotation->retired[i].pem);
    add_missing(bundle, rotation->serving.trust);
    add_missing(bundle, rotation->next.trust);
}
