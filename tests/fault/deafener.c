/* Stands between one client at a time and an HTTP server on loopback.
 *
 *     deafener SERVER-PORT EVERY
 *
 * It prints its own address. When the server begins its EVERYth answer, and so has carried
 * the request out, it closes both connections and prints a line. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void relay(int client, int server, long every)
{
    static long answers;
    static char bytes[1 << 16];
    struct pollfd ends[] = {{client, POLLIN, 0}, {server, POLLIN, 0}};
    for (bool asked = false; poll(ends, 2, -1) > 0;) {
        bool from_client = ends[0].revents != 0;
        ssize_t size = read(from_client ? client : server, bytes, sizeof bytes);
        if (size > 0 && asked && !from_client && ++answers % every == 0) {
            dprintf(STDOUT_FILENO, "lost\n");
            return;
        }
        asked = from_client;
        if (size <= 0 ||
            send(from_client ? server : client, bytes, (size_t)size, MSG_NOSIGNAL) != size)
            return;
    }
}

static int open_socket(void)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0)
        exit(1);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

int main(int argc, char **argv)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *generic = (struct sockaddr *)&address;
    int listener = open_socket();
    if (argc != 3 || bind(listener, generic, sizeof address) != 0 || listen(listener, 8) != 0 ||
        getsockname(listener, generic, &(socklen_t){sizeof address}) != 0)
        return 1;
    dprintf(STDOUT_FILENO, "127.0.0.1:%d\n", ntohs(address.sin_port));
    address.sin_port = htons((uint16_t)strtol(argv[1], NULL, 10));
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        int server = open_socket();
        if (connect(server, generic, sizeof address) == 0)
            relay(client, server, strtol(argv[2], NULL, 10));
        close(server);
    }
    return 1;
}
