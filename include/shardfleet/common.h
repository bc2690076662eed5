/* What every other public header needs: status codes and the opaque types. */
#ifndef SHARDFLEET_COMMON_H
#define SHARDFLEET_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define SF_API extern "C" __attribute__((visibility("default")))
#else
#define SF_API __attribute__((visibility("default")))
#endif
#define SF_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

typedef enum sf_status {
    SF_OK = 0,
    SF_EINVAL,        /* bad input, or a request that the server found invalid (400, 422) */
    SF_ENOTFOUND,     /* no such object (404) */
    SF_EEXISTS,       /* the name is taken (409) */
    SF_ECONFLICT,     /* a precondition failed: the object changed or was recreated (409) */
    SF_EGONE,         /* a resourceVersion or continue token expired (410) */
    SF_EUNAUTHORIZED, /* the credentials were refused (401) */
    SF_EFORBIDDEN,    /* no permission (403) */
    SF_ETHROTTLED,    /* the server kept asking us to wait (429) */
    SF_ESERVER,       /* the server failed (5xx) or its reply made no sense */
    SF_EUNREACHABLE,  /* no connection, or it broke */
    SF_ETIMEOUT,      /* our deadline passed */
    SF_ECANCELLED,    /* the work was called off; see sf_cancelled() */
    SF_ETOOLARGE,     /* over a documented size limit */
    SF_ENOTINSTALLED, /* the server does not serve that resource */
    SF_ESYSTEM,       /* the operating system refused */
} sf_status;

typedef enum sf_log_level {
    SF_LOG_DEBUG,
    SF_LOG_INFO,
    SF_LOG_WARN,
    SF_LOG_ERROR,
} sf_log_level;

typedef struct sf_manager sf_manager;       /* a program's controllers */
typedef struct sf_controller sf_controller; /* one reconciler and what it watches */
typedef struct sf_reconcile sf_reconcile;   /* one run of a reconciler on one object */
typedef struct sf_object sf_object;         /* an immutable Kubernetes object */
typedef struct sf_doc sf_doc;               /* a JSON document being built */

/* The library's version, as in "0.1.0". */
SF_API const char *sf_version(void);

#endif
