#include <shardfleet/common.h>

const char *sf_version(void)
{
    return SHARDFLEET_VERSION;
}
