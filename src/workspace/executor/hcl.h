/* The outline of an HCL file: its blocks and attributes, with no expression evaluated. Pure. */
#ifndef SF_WORKSPACE_HCL_H
#define SF_WORKSPACE_HCL_H

#include "base/arena.h"

#include <shardfleet/value.h>

/* Returns the file in the shape of HCL's JSON syntax, so that one reader serves both:
 *
 *     variable "size" { type = number }     [{"variable": {"size": [{"type": "${number}"}]}}]
 *
 * A body is an array with an object for each of its items. A plain string stays a string, and any
 * other expression becomes "${text}". The outline ends where the syntax is wrong, which is for the
 * tool to report. It belongs to the arena. */
sf_value sf_hcl_outline(struct sf_arena *arena, const char *text);

/* How many bytes at the start are the mark that Windows editors put before UTF-8. */
size_t sf_byte_order_mark_size(const char *text);

/* Calls `visit` for each member of a body in either syntax: an object, or an array of them. */
void sf_hcl_each(sf_value body, void (*visit)(sf_value key, sf_value value, void *user),
                 void *user);
/* The body's last member of that name, or a missing value. */
sf_value sf_hcl_member(sf_value body, const char *name);

#endif
