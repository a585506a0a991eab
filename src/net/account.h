/* Which Unix account is at the other end of a loopback connection. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/types.h>

bool account_is_loopback(const struct sockaddr *address);

/* Whether the socket's peer is on this machine, by loopback or as the other half of a pair. */
bool account_is_near(int fd);

/* For a near socket. False if no process holds the other end, which then proves nothing. */
bool account_of_peer(int fd, uid_t *account);

/* Its name, or else its number. It may wait for a directory server, and is false if that fails. */
bool account_name(uid_t account, char *name, size_t size);
