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

static void link_keys(struct sf_references *references, const char *key, const char *from)
{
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

static void unlink_keys(struct sf_references *references, const char *key, const char *from)
{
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

typedef void (*link_function)(struct sf_references *, const char *key, const char *from);

static void with_name(struct sf_references *references, const sf_object *object, sf_value value,
                      link_function act)
{
    /* A cluster-scoped object names a namespaced one as "namespace/name", which is its key. */
    char name[SF_KEY_CAPACITY];
    char key[SF_KEY_CAPACITY];
    if (sf_json_copy_string(value, name, sizeof name) &&
        sf_make_key(key, references->namespaced ? sf_namespace(object) : "", name))
        act(references, key, sf_object_key(object));
}

static void with_each_name(struct sf_references *references, const sf_object *object,
                           sf_value names, link_function act)
{
    if (!sf_is_array(names)) {
        with_name(references, object, names, act);
        return;
    }
    SF_EACH (name, names)
        with_name(references, object, name.value, act);
}

void sf_references_update(struct sf_references *references, const sf_object *before,
                          const sf_object *after)
{
    sf_value had = before ? sf_get(before, references->path) : (sf_value){0};
    sf_value has = after ? sf_get(after, references->path) : (sf_value){0};
    if (sf_equal(had, has))
        return;
    if (before)
        with_each_name(references, before, had, unlink_keys);
    if (after)
        with_each_name(references, after, has, link_keys);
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
