/* usage: bare-drain FILE
 *
 * The floor for reading: one process sends FILE over loopback with sendfile(), and another
 * receives and checksums it. There are no requests, and no records. */
#include "base/memory.h"
#include "record/checksum.h"

#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#define READ_BYTES (256 * KIB)

static void send_file(int file, const struct sockaddr_in *address)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (const struct sockaddr *)address, sizeof *address) != 0)
        err(1, "cannot connect");
    while (sendfile(fd, file, NULL, GIB) > 0)
        continue;
}

static int64_t receive_bytes(int fd)
{
    static uint8_t bytes[READ_BYTES];
    int64_t total = 0;
    for (ssize_t count; (count = recv(fd, bytes, sizeof bytes, 0)) > 0; total += count)
        checksum_of(slice_make(bytes, (size_t)count));
    return total;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: bare-drain FILE");
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int file = open(argv[1], O_RDONLY);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (file < 0 || listener < 0 ||
        bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0 ||
        listen(listener, 1) != 0)
        err(1, "cannot start");
    pid_t sender = fork();
    if (sender == 0) {
        send_file(file, &address);
        return 0;
    }
    int fd = sender < 0 ? -1 : accept(listener, NULL, NULL);
    if (fd < 0 || receive_bytes(fd) != lseek(file, 0, SEEK_END))
        errx(1, "not all of %s has come", argv[1]);
    return wait(NULL) != sender;
}
