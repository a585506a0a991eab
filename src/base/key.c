#include "base/key.h"

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"

#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

#define HEX_BYTES (2 * sizeof(struct secret_key))

bool key_load(const char *path, enum key_use use, struct secret_key *key, struct error *error)
{
    char text[256];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text);
    if (size < 0)
        error_system(error, "cannot read the key in %s", path);
    if (fd >= 0)
        close(fd);
    if (size < 0)
        return false;

    struct slice hex = slice_trim(text_unmarked(slice_make(text, (size_t)size)));
    struct secret_key master;
    bool valid =
        hex.size == HEX_BYTES && sodium_init() >= 0 &&
        sodium_hex2bin(master.bytes, sizeof master, (const char *)hex.data, hex.size, NULL, NULL,
                       NULL) == 0 &&
        crypto_kdf_derive_from_key(key->bytes, sizeof *key, use, "mq-keys1", master.bytes) == 0;
    sodium_memzero(text, sizeof text);
    key_forget(&master);
    return valid ||
           error_set(
               error, ERROR_FAILED,
               "%s is not a key file, which holds %zu hex digits; make one with mq-auth keygen",
               path, HEX_BYTES);
}

bool key_create(const char *path, struct error *error)
{
    if (!file_check_root(path, error))
        return false;
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_system(error, "cannot create %s", path);
    struct secret_key key;
    char text[HEX_BYTES + 1];
    random_fill(&key, sizeof key);
    sodium_bin2hex(text, sizeof text, key.bytes, sizeof key);
    text[HEX_BYTES] = '\n';
    bool written = write(fd, text, sizeof text) == sizeof text && fsync(fd) == 0;
    if (!written) {
        error_system(error, "cannot write %s", path);
        unlink(path);
    }
    close(fd);
    sodium_memzero(text, sizeof text);
    key_forget(&key);
    return written && file_flush_directory(path_parent(path).text, error);
}

void key_forget(struct secret_key *key)
{
    sodium_memzero(key, sizeof *key);
}
