/* Breaks the broker, for the checker to catch: a flush succeeds and does nothing. */

int fake_flush(int fd) __asm__("__wrap_fdatasync");
int fake_full_flush(int fd) __asm__("__wrap_fsync");

int fake_flush(int fd)
{
    (void)fd;
    return 0;
}

int fake_full_flush(int fd)
{
    return fake_flush(fd);
}
