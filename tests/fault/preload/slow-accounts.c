/* For LD_PRELOAD: a directory server in trouble. A look-up of an account renames the file
 * $MQ_TEST_ACCOUNTS to that name with ".asked", and fails once that has been removed. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int getpwuid_r(uid_t uid, struct passwd *resultbuf, char *buffer, size_t buflen,
               struct passwd **result)
{
    const char *trigger = getenv("MQ_TEST_ACCOUNTS");
    char asked[PATH_MAX];
    snprintf(asked, sizeof asked, "%s.asked", trigger);
    if (rename(trigger, asked) != 0) {
        __typeof__(getpwuid_r) *real = dlsym(RTLD_NEXT, "getpwuid_r");
        return real(uid, resultbuf, buffer, buflen, result);
    }
    while (access(asked, F_OK) == 0)
        usleep(10000);
    *result = NULL;
    return EIO;
}
