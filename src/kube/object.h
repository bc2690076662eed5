/* Making the objects of <shardfleet/object.h>. Pure. */
#ifndef SF_KUBE_OBJECT_H
#define SF_KUBE_OBJECT_H

#include "base/arena.h"

#include <shardfleet/object.h>

/* Copies `json` without managedFields, adding `api_version` and `kind` (which may be NULL) where
 * it lacks them. Returns a new reference, or NULL if it is not an object with metadata.name. */
const sf_object *sf_object_new(sf_value json, const char *api_version, const char *kind);
/* Gives the arena this reference. Returns the object, and accepts NULL. */
const sf_object *sf_object_keep(struct sf_arena *arena, const sf_object *object);

/* "namespace/name", or "name" for a cluster-scoped object. */
const char *sf_object_key(const sf_object *object);
/* Room for any key that the server accepts. */
enum {
    SF_KEY_CAPACITY = 1024
};
/* Writes the key of such an object into `key`. Returns false if it does not fit. */
bool sf_make_key(char key[SF_KEY_CAPACITY], const char *namespace_name, const char *name);

/* The resourceVersion as a number, for ordering versions of one resource. */
uint64_t sf_object_version(const sf_object *object);

/* These cost no scan. */
sf_value sf_object_labels(const sf_object *object);
sf_value sf_object_metadata(const sf_object *object);
sf_value sf_object_status(const sf_object *object);

/* Reads a resourceVersion. 0 if it is not a string of digits. */
uint64_t sf_version_of(sf_value resource_version);

/* What one pass over an object's text finds. It lets a cache see whether the object is news
 * before paying for a copy. The values point into that text. */
struct sf_outline {
    sf_value json;
    sf_value api_version, kind, metadata, status;
    sf_value name, namespace_name, uid, resource_version, generation, labels, owners;
    sf_value managed_fields;
    sf_value managed_member; /* its key, its value and one comma */
    bool deleting;
    uint64_t version;
    char key[SF_KEY_CAPACITY];
};

/* Returns false if `json` is not an object with metadata.name. */
bool sf_outline_read(struct sf_outline *outline, sf_value json);
/* As sf_object_new(). */
const sf_object *sf_object_from(const struct sf_outline *outline, const char *api_version,
                                const char *kind);
/* A new object of that apiVersion and kind, with nothing else but the outline's metadata. */
const sf_object *sf_object_from_metadata(const struct sf_outline *outline, const char *api_version,
                                         const char *kind);

#endif
