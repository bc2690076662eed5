/* Trees of files. */
#ifndef SF_WORKSPACE_FILES_H
#define SF_WORKSPACE_FILES_H

/* Follows no symbolic link. */
void sf_remove_tree(const char *path);
/* Creates the directories that lead to `path`, for their owner's eyes only. */
void sf_make_parents(const char *path);

#endif
