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
/* True if it is a directory, and its absolute path has no symbolic link in it. */
bool sf_is_real_directory(const char *path);
/* Makes each large file in the directory one with any equal file that `pool` was given before. */
void sf_pool_files(const char *directory, const char *pool);

#endif
