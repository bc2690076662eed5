/* One client's share of the rest_client_ metrics. Zeroed and given a host, it is ready to use. */
#ifndef SF_KUBE_CLIENT_METRICS_H
#define SF_KUBE_CLIENT_METRICS_H

#include <shardfleet/client.h>

struct sf_client_metrics {
    const char *host;
    struct sf_verb_series {
        struct sf_series *waits;
        struct sf_series *tries; /* of the code last seen, which is nearly always the next */
        int code;
    } verbs[SF_DELETE + 1];
};

/* A `code` of 0 means that no response came. */
void sf_client_metrics_count(struct sf_client_metrics *metrics, sf_verb verb, int code);
void sf_client_metrics_waited(struct sf_client_metrics *metrics, sf_verb verb, int64_t waited_ms);

#endif
