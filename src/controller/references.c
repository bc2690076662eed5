#include "controller/references.h"

#include "base/hash.h"
#include "base/json.h"
#include "kube/object.h"

struct referrer {
    UT_hash_handle hh;
    char key[];
};

struct sf_referent {
    struct referrer *referrers;
    UT_hash_handle hh;
    char key[];
};

static void free_referent(struct sf_referent *referent)
{
    SF_HASH_FREE_ALL(referent->referrers, free);
    free(referent);
}

static void link_keys(void *user, const char *key, const char *from)
{
    struct sf_references *references = user;
    struct sf_referent *referent;
    HASH_FIND_STR(references->referents, key, referent);
    if (!referent) {
        referent = SF_NEW_NAMED(struct sf_referent, key, key);
        HASH_ADD_STR(references->referents, key, referent);
    }
    struct referrer *referrer;
    HASH_FIND_STR(referent->referrers, from, referrer);
    if (!referrer) {
        referrer = SF_NEW_NAMED(struct referrer, key, from);
        HASH_ADD_STR(referent->referrers, key, referrer);
    }
}

static void unlink_keys(void *user, const char *key, const char *from)
{
    struct sf_references *references = user;
    struct sf_referent *referent;
    struct referrer *referrer = NULL;
    HASH_FIND_STR(references->referents, key, referent);
    if (referent)
        HASH_FIND_STR(referent->referrers, from, referrer);
    if (!referrer)
        return;
    HASH_DEL(referent->referrers, referrer);
    free(referrer);
    if (!referent->referrers) {
        HASH_DEL(references->referents, referent);
        free(referent);
    }
}

static bool key_named(const struct sf_references *references, const sf_object *object,
                      sf_value value, char key[SF_KEY_CAPACITY])
{
    /* A cluster-scoped object names a namespaced one as "namespace/name", which is its key. */
    char name[SF_KEY_CAPACITY];
    return sf_json_copy_string(value, name, sizeof name) &&
           sf_make_key(key, references->namespaced ? sf_namespace(object) : "", name);
}

void sf_references_of(const struct sf_references *references, const sf_object *object,
                      void (*visit)(void *user, const char *key, const char *referrer), void *user)
{
    char key[SF_KEY_CAPACITY];
    sf_value names = sf_get(object, references->path);
    if (key_named(references, object, names, key))
        visit(user, key, sf_object_key(object));
    SF_EACH (name, sf_is_array(names) ? names : (sf_value){0}) {
        if (key_named(references, object, name.value, key))
            visit(user, key, sf_object_key(object));
    }
}

void sf_references_update(struct sf_references *references, const sf_object *before,
                          const sf_object *after)
{
    sf_value had = before ? sf_get(before, references->path) : (sf_value){0};
    sf_value has = after ? sf_get(after, references->path) : (sf_value){0};
    if (sf_equal(had, has))
        return;
    if (before)
        sf_references_of(references, before, unlink_keys, references);
    if (after)
        sf_references_of(references, after, link_keys, references);
}

void sf_references_each(const struct sf_references *references, const char *key,
                        void (*visit)(void *user, const char *referrer), void *user)
{
    struct sf_referent *referent;
    HASH_FIND_STR(references->referents, key, referent);
    for (struct referrer *from = referent ? referent->referrers : NULL; from; from = from->hh.next)
        visit(user, from->key);
}

void sf_references_free(struct sf_references *references)
{
    SF_HASH_FREE_ALL(references->referents, free_referent);
}
