/* Pages through the metadata of several lists, no faster than its owner can use it, and keeps
 * nothing. For the main loop only. */
#ifndef SF_WEBHOOK_SCAN_H
#define SF_WEBHOOK_SCAN_H

#include "base/arena.h"
#include "kube/pager.h"

struct sf_scan_list {
    const struct sf_resource *resource;
    const char *selector;
};

/* To embed in its owner, who sets the first five fields. No callback may stop the scan. */
struct sf_scan {
    struct sf_kube *kube;
    void (*each)(void *user, const struct sf_resource *resource, const sf_object *object);
    /* False holds back the next page until sf_scan_resume(). */
    bool (*has_room)(void *user);
    /* `error` is NULL if every list was read to its end. A slow scan can outlast its token. */
    void (*done)(void *user, const char *error);
    void *user;

    struct sf_scan_list *lists;
    size_t list_count;
    size_t current;
    struct sf_pager pager;
    char *error; /* the first */
    struct sf_kube_call *call;
    struct sf_arena arena;
};

/* Adds a list. `selector` is copied, and may be NULL. */
void sf_scan_add(struct sf_scan *scan, const struct sf_resource *resource, const char *selector);
/* Starts on the lists that were added, or goes on with them. Otherwise it does nothing. */
void sf_scan_resume(struct sf_scan *scan);
/* True from the first sf_scan_add() until `done`. */
bool sf_scan_is_running(const struct sf_scan *scan);
/* Ends it with no callback. It can be used again. */
void sf_scan_stop(struct sf_scan *scan);

#endif
