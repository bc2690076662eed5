/* The record that is kept beside a Workspace's state: which state is its own, and what is known of
 * its runs. docs/workspace-state.md describes the format, which every later release must open.
 * Pure. A string that is not set is NULL. */
#ifndef SF_WORKSPACE_MANIFEST_H
#define SF_WORKSPACE_MANIFEST_H

#include "base/arena.h"

#include <shardfleet/doc.h>

#define SF_BUILT_IN_BACKEND "secrets"

enum {
    SF_STATE_FORMAT = 1,
    SF_UNKNOWN_COUNT = -1,
    SF_MAX_LISTED_CREATIONS = 100, /* so that the manifest fits its Secret */
};

/* Where a state is, and which one it is. */
struct sf_binding {
    const char *backend;       /* its type, or SF_BUILT_IN_BACKEND */
    const char *place;         /* a digest of the settings that locate the backend */
    const char *workspace;     /* the tool's */
    const char *external_name; /* as it was when `workspace` was chosen */
    const char *lineage;
    int64_t serial;
    const char *resources; /* a digest of their addresses at that serial, if that is known */
    bool is_behind; /* a run may have written a later serial, or the first, that was not read */
};

struct sf_creation {
    const char *address;
    const char *id; /* once the tool has reported it */
};

struct sf_creations {
    int64_t count; /* or SF_UNKNOWN_COUNT, in a record that a release without plan files made */
    struct sf_creation *items;
    size_t listed;
};

/* One run. There is none if `id` is NULL. */
struct sf_run_record {
    const char *id;
    const char *operation; /* "apply" or "destroy" */
    const char *started_at;
    const char *host, *shard, *process;
    int64_t generation;
    struct sf_creations creating;
    const char *cause; /* why it ended with no final state, if anybody saw that */
    const char *aside; /* the ID under which its final state is kept aside */
    int64_t too_large_at;
    bool resumed;
};

struct sf_manifest {
    const char *write; /* a random value, new at each write */
    struct {
        const char *slot; /* NULL if the state is not in parts */
        int64_t count;
        const char *sha256;
    } parts;
    const char *owner; /* NAMESPACE/NAME */
    struct sf_binding binding;
    const char *saved_by, *saved_sha256; /* the run that stored the state, and what it stored */
    const char *rolled_back_with;        /* the consent to an older state that has been used up */
    const char *last_applied;            /* the last run whose apply succeeded */
    const char *provider_lock;
    const char *upgraded_for; /* the last value of the upgrade annotation that was acted on */
    int64_t peak_memory_bytes;

    bool applied;                 /* an apply or a destroy has been started */
    struct sf_run_record attempt; /* the tool is at work, so the death of its shard counts */
    struct sf_run_record run;     /* resources may be changing, and no final state is stored */
    struct sf_run_record cut_off; /* a `run` that was given up */
    struct sf_run_record last_death;
    int64_t deaths; /* attempts in a row that their shard did not outlive */
};

/* Strings belong to the arena. A missing value gives an empty manifest. */
void sf_manifest_read(struct sf_arena *arena, sf_value json, struct sf_manifest *manifest);
/* Members that `doc` already has, and that this release does not know, stay. */
void sf_manifest_write(const struct sf_manifest *manifest, sf_doc *doc);

/* The provider lock that an init starts from. NULL if `upgrade_request`, the upgrade annotation's
 * value or NULL, has yet to be acted on. */
const char *sf_manifest_lock_for(const struct sf_manifest *manifest, const char *upgrade_request);

/* A binding alone, as a Workspace's status has it too. */
void sf_binding_read(struct sf_arena *arena, sf_value json, struct sf_binding *binding);
void sf_binding_write(const struct sf_binding *binding, sf_doc *doc);

/* Sets `path` to a list of {address, id}. */
void sf_creations_write(const struct sf_creations *creations, sf_doc *doc, const char *path);
/* Notes the id of a resource, if it is listed. The strings are not copied. */
void sf_creations_identify(struct sf_creations *creations, const struct sf_creation *made);

#endif
