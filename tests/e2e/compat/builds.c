#include "builds.h"

#include <stdlib.h>

static const char *released(const char *relative)
{
    if (!file_exists(SOURCE_DIR "/.tools/release/commit"))
        test_fail("the release has not been built; run scripts/build-release");
    return textf(SOURCE_DIR "/.tools/release/%s", relative);
}

void use_build(enum build build)
{
    setenv("SHARDFLEET_BINARY_DIR", build == RELEASED ? released("build") : BUILD_DIR, 1);
}

const char *source_of(enum build build, const char *relative)
{
    return build == RELEASED ? released(textf("source/%s", relative)) : source_path(relative);
}

const char *shardfleet_of(enum build build)
{
    use_build(build);
    return binary_path("shardfleet");
}
