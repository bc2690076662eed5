/* Who names whom: for a watch with `referenced_by`, the objects that refer to each watched key.
 * Pure. */
#ifndef SF_CONTROLLER_REFERENCES_H
#define SF_CONTROLLER_REFERENCES_H

#include <shardfleet/object.h>

struct sf_references {
    const char *path;
    bool namespaced; /* the watched resource is */
    struct sf_referent *referents;
};

/* Follows one change to a referring object. Either version may be NULL. */
void sf_references_update(struct sf_references *references, const sf_object *before,
                          const sf_object *after);
/* Calls `visit` with each key that the object names, and its own. It need not have been added. */
void sf_references_of(const struct sf_references *references, const sf_object *object,
                      void (*visit)(void *user, const char *key, const char *referrer), void *user);
/* Calls `visit` with the key of each object that refers to `key`. */
void sf_references_each(const struct sf_references *references, const char *key,
                        void (*visit)(void *user, const char *referrer), void *user);
void sf_references_free(struct sf_references *references);

#endif
