/* Repeats a ring's conditions where people and alerts look: as a metric and, when one turns bad, as
 * an Event and in the log. For the main loop only. */
#ifndef SF_WEBHOOK_RING_ALARMS_H
#define SF_WEBHOOK_RING_ALARMS_H

#include "kube/client.h"

struct sf_ring_alarms;

struct sf_ring_alarms *sf_ring_alarms_new(struct sf_kube *kube);
/* Removes its series. */
void sf_ring_alarms_free(struct sf_ring_alarms *alarms);

/* `conditions` is the array of the ring's status. Nothing is borrowed past the call. */
void sf_ring_alarms_update(struct sf_ring_alarms *alarms, const sf_object *ring,
                           sf_value conditions);

#endif
