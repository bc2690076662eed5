/* An sf_reconcile for a command, so that it can use what was written for a reconciler, such as the
 * state store. Its calls go through the console, and its writes are real. Nothing is cached or
 * tracked, and its edits to the status and its Events go nowhere. */
#ifndef SF_CLI_CONSOLE_RECONCILE_H
#define SF_CLI_CONSOLE_RECONCILE_H

#include "cli/console.h"

/* It belongs to the arena, which the console must outlive. */
sf_reconcile *sf_console_reconcile(struct sf_console *console, const struct sf_resource *resource,
                                   const sf_object *object, struct sf_arena *arena);

#endif
