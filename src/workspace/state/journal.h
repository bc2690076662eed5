/* What a run that changes resources keeps on disk until the cluster has it, so that a restart loses
 * nothing. There are two files: the state, which the tool itself writes, and a log of JSON lines.
 * A lock on the log tells other processes that somebody is looking after them.
 *
 * Safe on any thread, except that nothing may overlap with closing it. */
#ifndef SF_WORKSPACE_JOURNAL_H
#define SF_WORKSPACE_JOURNAL_H

#include "base/buf.h"
#include "base/error.h"
#include "workspace/state/phases.h"

#define SF_JOURNAL_PREFIX "unsaved."

struct sf_journal;

struct sf_journal_heading {
    const char *run_id;
    const char *namespace_name, *name; /* of the Workspace */
    const char *state_namespace, *state_name;
    const char *head_uid; /* tells this cluster's Secret from another's of the same name */
    const char *base_sha256;
    bool has_own_backend; /* then the state file is what that backend refused */
};

/* `base` is the state that the run begins from, if the state is ours to store. */
sf_status sf_journal_create(const char *directory, const struct sf_journal_heading *heading,
                            const struct sf_buf *base, struct sf_journal **created,
                            struct sf_error *err);
/* Takes over each journal in the directory that nobody looks after, and ends its run. The namespace
 * and the name are patterns, as in the shell. */
void sf_journals_adopt(const char *directory, const char *namespace_name, const char *name,
                       void (*adopted)(struct sf_journal *, void *user), void *user);
/* With `remove`, the files go too. */
void sf_journal_close(struct sf_journal *journal, bool remove);

const struct sf_journal_heading *sf_journal_heading(const struct sf_journal *journal);
const char *sf_journal_state_path(const struct sf_journal *journal);
/* Differs after any change to the files, and is 0 once a person has removed the state file. */
uint64_t sf_journal_version(const struct sf_journal *journal);

void sf_journal_note_creation(struct sf_journal *journal, const struct sf_creation *made);
/* Takes the report's ending, cause and success, and what it read of the module's own backend. The
 * state file must be complete, and is on disk when this returns. */
void sf_journal_end(struct sf_journal *journal, const struct sf_run_report *report);

/* All that is known so far. `state` stays empty unless the file is a whole state. SF_ETOOLARGE if
 * it could never be stored. */
sf_status sf_journal_read(struct sf_journal *journal, struct sf_arena *arena,
                          struct sf_run_report *report, struct sf_buf *state, struct sf_error *err);

#endif
