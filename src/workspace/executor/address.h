/* The address of a Remote module, and paths inside it. Pure. */
#ifndef SF_WORKSPACE_ADDRESS_H
#define SF_WORKSPACE_ADDRESS_H

#include "base/arena.h"
#include "base/error.h"

struct sf_git_address {
    const char *url;       /* never starts with "-" */
    const char *directory; /* inside the repository; "" for its root */
    const char *ref;       /* whatever `git checkout` takes for a commit; "HEAD" by default */
};

/* True for the address of an archive, or of a store that is not git. The tool fetches those. */
bool sf_is_package_address(const char *text);

/* Reads [git::]URL[//DIRECTORY][?ref=REF], as Terraform spells it. The URL may be scp-like, or
 * start with github.com/, gitlab.com/ or bitbucket.org/. An error never quotes the address. */
sf_status sf_git_address_parse(struct sf_arena *arena, const char *text,
                               struct sf_git_address *address, struct sf_error *err);

/* True for a relative path with no ".." in it, and for "". */
bool sf_is_inner_path(const char *path);
/* True for a name that stands for a file in the directory itself. */
bool sf_is_file_name(const char *name);

#endif
