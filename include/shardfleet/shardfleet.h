/* shardfleet: run a Kubernetes controller as a fleet. Include this header for the whole API.
 *
 * Conventions: running out of memory aborts. In an options struct, zero means the default, and
 * `size` is set to the struct's sizeof so that later releases can add fields. Strings are copied
 * unless a contract says otherwise. A resource is named by its apiVersion and its plural, as in
 * ("apps/v1", "deployments"). A path is a JSON Pointer (RFC 6901), as in "/spec/ports/0/name". */
#ifndef SHARDFLEET_H
#define SHARDFLEET_H

#include <shardfleet/cache.h>
#include <shardfleet/client.h>
#include <shardfleet/common.h>
#include <shardfleet/controller.h>
#include <shardfleet/doc.h>
#include <shardfleet/object.h>
#include <shardfleet/program.h>
#include <shardfleet/reconcile.h>
#include <shardfleet/testing.h>
#include <shardfleet/value.h>

#endif
