/* The sections of the manual to which `status` and `explain` send a person who has a fault. */
#ifndef SF_CLI_ADVICE_H
#define SF_CLI_ADVICE_H

#define SF_ADVICE_NO_WORKER "docs/troubleshooting.md#an-object-is-not-reconciled"
#define SF_ADVICE_FAILING "docs/troubleshooting.md#a-reconcile-keeps-failing"
#define SF_ADVICE_NOT_READY "docs/troubleshooting.md#the-ring-is-not-ready"
#define SF_ADVICE_NOT_MOVING "docs/troubleshooting.md#objects-do-not-move"
#define SF_ADVICE_NOT_SCALED "docs/troubleshooting.md#the-pool-does-not-reach-its-size"

#endif
