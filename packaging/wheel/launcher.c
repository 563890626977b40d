/* Stands in for a symbolic link, which a wheel cannot hold: runs PAPI, a path relative to this program's folder, under
 * the same name. A script would change what the measured command inherits: Python ignores SIGPIPE and sets LC_CTYPE,
 * and dash drops exported functions such as `module`. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **arguments) {
    (void)count;
    char path[PATH_MAX + sizeof PAPI] = "/proc/self/exe";
    char self[PATH_MAX];
    ssize_t length = readlink(path, self, sizeof self - 1);
    if (length > 0) {
        self[length] = '\0';
        strcpy(strrchr(strcpy(path, self), '/') + 1, PAPI);
        execv(path, arguments);
    }
    fprintf(stderr, "papi: cannot run %s: %s; do not copy or move this command, and give uv --link-mode=copy\n",
            path, strerror(errno));
    return 127;
}
