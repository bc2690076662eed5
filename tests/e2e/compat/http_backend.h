/* A server for the tool's `http` backend, on a thread of the test, until the test ends. */
#ifndef COMPAT_HTTP_BACKEND_H
#define COMPAT_HTTP_BACKEND_H

/* Returns the address of its one state. */
const char *http_backend_start(void);

#endif
