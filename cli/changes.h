/* Showing what a reconcile would change, field by field. */
#ifndef SF_CLI_CHANGES_H
#define SF_CLI_CHANGES_H

#include "cli/terminal.h"

#include <shardfleet/value.h>

/* `changes` is as sf_test_changes() gives them. A Secret's values are not shown. */
void sf_page_changes(struct sf_page *page, sf_value changes);
/* The same changes as an array in `doc`, at "/changes", with a Secret's values hidden. */
void sf_set_changes(sf_doc *doc, sf_value changes);

#endif
