/* Raw connections to a port on loopback, for clients that misbehave. */
#ifndef SUPPORT_SOCKET_H
#define SUPPORT_SOCKET_H

#include <stdbool.h>

/* Connects and sends `text`. The descriptor is closed when the test ends. */
int local_connect(int port, const char *text);
/* True if the other side has closed it. Drops whatever it sent. */
bool socket_is_closed(int fd);

#endif
