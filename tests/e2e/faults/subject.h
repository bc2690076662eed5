/* The controller under test: tests/programs/probe, behind the fault proxy. */
#ifndef FAULTS_SUBJECT_H
#define FAULTS_SUBJECT_H

#include "support/e2e.h"
#include "support/fault_proxy.h"

/* Parts of the request lines that concern the test's Widgets. */
#define ANY_WIDGETS "/widgets"
#define WIDGET_LISTS "/widgets?limit=500"
#define WIDGET_WATCHES "/widgets?watch=true"

struct subject {
    struct fault_proxy *proxy;
    struct proc *proc;
    const char *token_file;
    const char *journal;
    const char *widget; /* the path of one that it has reconciled */
};

/* Starts it at the debug level with the API budget off, so that nothing hides a hot loop, and
 * waits until it has reconciled a Widget and is watching. A NULL `token` is the administrator's. */
struct subject subject_start(const char *token);

/* Changes a Widget's spec. */
void change(const char *widget);
/* True once its status answers its latest spec. */
bool is_reconciled(const char *widget);

/* Shows that the same process still reconciles changes, has used no more CPU than an idle one
 * would, never logged its token, and stops cleanly. */
void subject_must_be_well(const struct subject *subject);

#endif
