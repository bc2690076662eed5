/* Trees of files. */
#ifndef SF_WORKSPACE_FILES_H
#define SF_WORKSPACE_FILES_H

#include <stdbool.h>

/* Follows no symbolic link. */
void sf_remove_tree(const char *path);
/* Creates the directories that lead to `path`, for their owner's eyes only. */
void sf_make_parents(const char *path);
/* Copies directories, files and links to a path that does not exist yet, and waits until they are
 * on disk. After a failure a part may be left. */
bool sf_copy_tree(const char *from, const char *to);

#endif
