/* Blocking HTTP on plain libcurl, which shares no code with the product's client. */
#ifndef SUPPORT_HTTP_H
#define SUPPORT_HTTP_H

#include <shardfleet/value.h>

#include "support/harness.h"

struct http_call {
    const char *url;
    const char *method;       /* default: GET */
    const char *body;         /* default: none */
    const char *content_type; /* default: application/json */
    const char *accept;
    const char *token;   /* a bearer token */
    const char *ca_file; /* the only root to trust */
    bool insecure;       /* trust any certificate */
};

struct reply {
    int status;          /* 0 if no reply came; the body then says why */
    const char *body;    /* never NULL */
    const char *headers; /* as received */
    sf_value json;       /* missing if the body is not JSON */
};

struct reply http_send(const struct http_call *call);

/* GET http://127.0.0.1:PORT/PATH: local_get(port, "/readyz").status == 200. */
struct reply local_get(int port, const char *path);

/* Scrapes /metrics on that port and sums the series that match, or returns -1 if none does or
 * nothing answers. Labels that the query leaves out match any value:
 *     metric_value(port, "controller_runtime_reconcile_total{result=\"success\"}") */
double metric_value(int port, const char *query);

/* The same, on an exposition that is already at hand. */
double metric_in(const char *exposition, const char *query);

/* The value at a JSON Pointer: a string's content, any other value's JSON, or "" if missing. */
const char *json_text(sf_value root, const char *pointer);

/* Whether json_text() equals `expected`. */
bool json_is(sf_value root, const char *pointer, const char *expected);

#endif
