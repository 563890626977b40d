/* usage: fleeting unlink|close|memfd|dlmopen
 *
 * Runs the function `work` of ./part.so, which is this file compiled with PART, and then has no such file, or has
 * loaded it where the loader's list does not show it. */
#include "../markers/work.h"

#ifdef PART
__attribute__((noinline)) static void hidden(void) { touch_pages(1000); }

void work(void)
{
    hidden();
    __asm__ volatile("");
}
#else
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>

int main(int argc, char **argv)
{
    char path[64] = "./part.so";
    const char *how = argv[argc - 1];
    if (strcmp(how, "memfd") == 0) {
        int copy = memfd_create("part", 0);
        sendfile(copy, open(path, O_RDONLY), NULL, 1 << 30);
        sprintf(path, "/proc/self/fd/%d", copy);
    }
    int is_apart = strcmp(how, "dlmopen") == 0;
    void *library = is_apart ? dlmopen(LM_ID_NEWLM, path, RTLD_NOW) : dlopen(path, RTLD_NOW);
    if (strcmp(how, "unlink") == 0)
        unlink(path);
    ((void (*)(void))dlsym(library, "work"))();
    if (is_apart)
        return 0;
    dlclose(library);
    unlink("part.so");
    return unlink(argv[0]);
}
#endif
