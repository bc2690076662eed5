#ifndef SITE_H
#define SITE_H

#include <shardfleet/shardfleet.h>

/* The program's controllers, for main() to run or a test to try. */
sf_manager *site_manager(void);

#endif
