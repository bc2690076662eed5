/* A TCP relay between two ports on loopback, until the test ends: a balancer, or a network. */
#ifndef FAULTS_RELAY_H
#define FAULTS_RELAY_H

struct relay;

struct relay *relay_start(int target_port);
int relay_port(const struct relay *relay);
/* For new connections. Those that are open stay where they are. */
void relay_steer(struct relay *relay, int target_port);
/* Passes no more bytes, and closes nothing. */
void relay_cut(struct relay *relay);

#endif
