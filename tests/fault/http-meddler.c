/* Stands between one client at a time and an HTTP server on loopback.
 *
 *     http-meddler SERVER-PORT lose EVERY | delay MILLISECONDS
 *
 * It prints its own address. It acts when the server begins an answer, and so has carried the
 * request out: it loses every EVERYth with its connection and prints a line, or delays each. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool lets_answer_pass(const char *fault, long amount)
{
    static long answers;
    if (strcmp(fault, "delay") == 0) {
        usleep((useconds_t)amount * 1000);
        return true;
    }
    if (++answers % amount != 0)
        return true;
    dprintf(STDOUT_FILENO, "lost\n");
    return false;
}

static void relay(int client, int server, const char *fault, long amount)
{
    static char bytes[1 << 16];
    struct pollfd ends[] = {{client, POLLIN, 0}, {server, POLLIN, 0}};
    for (bool asked = false; poll(ends, 2, -1) > 0;) {
        bool from_client = ends[0].revents != 0;
        ssize_t size = read(from_client ? client : server, bytes, sizeof bytes);
        if (size > 0 && asked && !from_client && !lets_answer_pass(fault, amount))
            return;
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
    if (argc != 4 || bind(listener, generic, sizeof address) != 0 || listen(listener, 8) != 0 ||
        getsockname(listener, generic, &(socklen_t){sizeof address}) != 0)
        return 1;
    dprintf(STDOUT_FILENO, "127.0.0.1:%d\n", ntohs(address.sin_port));
    address.sin_port = htons((uint16_t)strtol(argv[1], NULL, 10));
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        int server = open_socket();
        if (connect(server, generic, sizeof address) == 0)
            relay(client, server, argv[2], strtol(argv[3], NULL, 10));
        close(server);
    }
    return 1;
}
