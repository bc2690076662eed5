/* Working out what a write leaves of an object, as an API server would. Pure. */
#ifndef SF_TESTING_PATCH_H
#define SF_TESTING_PATCH_H

#include "base/json.h"

#include <shardfleet/client.h>

/* Changes `object` by the body of an update or a patch. A JSON Patch whose `test` fails gives
 * SF_ECONFLICT; its `move` and `copy` are not supported. */
sf_status sf_patch_apply(sf_doc *object, sf_verb verb, sf_value body, struct sf_error *err);

#endif
