/* Landlock rulesets that allow every file but some. */
#ifndef SF_WORKSPACE_LANDLOCK_H
#define SF_WORKSPACE_LANDLOCK_H

#include "base/flags.h"

/* Each path is absolute and has no symbolic link in it. */
struct sf_file_rules {
    /* With all below them. One that ends in * stands for every name that begins so. */
    struct sf_strings hidden;
    /* Exceptions among those. */
    struct sf_strings readable, writable;
};

bool sf_file_rules_allow_reading(const struct sf_file_rules *rules, const char *path);

/* False if the kernel has no Landlock that the tool can work under. */
bool sf_landlock_is_usable(void);
/* A descriptor for landlock_restrict_self(), or -1 with errno set. It also keeps signals and
 * abstract sockets inside, on a kernel that can. */
int sf_landlock_ruleset(const struct sf_file_rules *rules);

#endif
