/* The proxy's own answers, each a Status such as the API server would send. */
#ifndef SF_SHARD_WRAP_PROXY_REFUSAL_H
#define SF_SHARD_WRAP_PROXY_REFUSAL_H

#include "base/http_server.h"

enum sf_refusal {
    SF_REFUSE_MALFORMED,
    SF_REFUSE_STRANGER,
    SF_REFUSE_FOREIGN,
    SF_REFUSE_TOO_LARGE,
    SF_REFUSE_ENCODING,
    SF_REFUSE_NOT_NOW,
    SF_REFUSE_UNVERIFIED, /* the server would not say whose an object is */
    SF_REFUSE_UNSENT,     /* the server was not reached */
    SF_REFUSE_UNANSWERED, /* it may have been */
};

/* Answers the exchange, and counts that. */
void sf_proxy_refuse(struct sf_http_exchange *exchange, enum sf_refusal refusal, const char *why);

#endif
