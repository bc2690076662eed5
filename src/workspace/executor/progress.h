/* What `plan -json` and `apply -json` say, line by line. Pure. */
#ifndef SF_WORKSPACE_PROGRESS_H
#define SF_WORKSPACE_PROGRESS_H

#include "workspace/executor/diagnostics.h"
#include "workspace/state/manifest.h"

struct sf_planned_change {
    const char *address;
    const char *action; /* the tool's word: create, update, replace, delete, read, move, ... */
    struct sf_planned_change *prev, *next;
};

struct sf_plan {
    bool has_changes;
    int64_t add, change, destroy;
    struct sf_creations creating;      /* a replacement counts */
    struct sf_planned_change *changes; /* of resources, in the tool's order */
};

/* Set the first two, and leave the rest zeroed. */
struct sf_progress {
    struct sf_arena *arena;
    struct sf_diagnostics *diagnostics;
    void (*created)(const struct sf_creation *made, void *user); /* optional */
    void *user;

    struct sf_plan plan;
    int64_t started; /* operations on resources */
    int64_t creations_done;
    int64_t creations_undone; /* started, and not known to have succeeded */
    const char *doubt;        /* why the tool's state may lack what it did, or NULL */
};

void sf_progress_add(struct sf_progress *progress, const char *line);

#endif
