/* The limit on open files. */
#ifndef SF_BASE_DESCRIPTORS_H
#define SF_BASE_DESCRIPTORS_H

#include <stddef.h>

/* Raises the soft limit as far as is of use and the hard limit allows, and returns it. The usual
 * 1,024 is only there for programs that call select(). */
size_t sf_descriptors_raise_limit(void);

#endif
