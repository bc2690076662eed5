#include "site.h"

int main(int argc, char **argv)
{
    return sf_main(site_manager(), argc, argv); /* flags, signals, sharding, metrics */
}
