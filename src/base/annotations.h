/* The API server's limit on the size of an object's annotations. Pure. */
#ifndef SF_BASE_ANNOTATIONS_H
#define SF_BASE_ANNOTATIONS_H

#include <shardfleet/value.h>

/* How many bytes of keys and values we may add to these annotations. It leaves some for those that
 * the server and other controllers add. */
size_t sf_annotations_room(sf_value annotations);

#endif
