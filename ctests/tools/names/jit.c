/* usage: jit map|dump|none [kill]
 *
 * Makes a function that touches 1,000 pages and one that calls it, names them as a JIT does, and runs them.
 * It prints the path of the file with the names. */
#include "../markers/work.h"

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAGES = 1000, INNER = 64 };

/* Both keep a frame pointer. The first calls the second, which is at INNER, with its arguments. */
#ifdef __x86_64__
static const uint8_t outer[] = {0x55, 0x48, 0x89, 0xe5, 0xe8, INNER - 9, 0, 0, 0, 0x5d, 0xc3};
static const uint8_t inner[] = {0x55, 0x48, 0x89, 0xe5, 0xc6, 0x07, 0x01, 0x48, 0x01, 0xd7,
                                0x48, 0xff, 0xce, 0x75, 0xf5, 0x5d, 0xc3};
#else
static const uint32_t outer[] = {0xa9bf7bfd, 0x910003fd, 0x94000000 + INNER / 4 - 2, 0xa8c17bfd, 0xd65f03c0};
static const uint32_t inner[] = {0xa9bf7bfd, 0x910003fd, 0x39000001, 0x8b020000,
                                 0xf1000421, 0x54ffffa1, 0xa8c17bfd, 0xd65f03c0};
#endif

static FILE *names;

#define PUT(type, ...) fwrite((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), 1, names)

static void begin_record(uint32_t kind, size_t bytes)
{
    PUT(uint32_t, kind, 16 + bytes);
    PUT(uint64_t, 1);
}

static void dump(const char *name, const char *code, size_t size, uint32_t line)
{
    static const char file[] = "kernel.jit";
    begin_record(2, 32 + sizeof file);
    PUT(uint64_t, (uintptr_t)code, 1, (uintptr_t)code);
    PUT(uint32_t, line, 0);
    fwrite(file, sizeof file, 1, names);
    begin_record(0, 40 + strlen(name) + 1 + size);
    PUT(uint32_t, getpid(), getpid());
    PUT(uint64_t, (uintptr_t)code, (uintptr_t)code, size, line);
    fwrite(name, strlen(name) + 1, 1, names);
    fwrite(code, size, 1, names);
}

static void map(const char *name, const char *code, size_t size, uint32_t line)
{
    (void)line;
    fprintf(names, "%lx %zx %s\n", (long)code, size, name);
}

static char *fresh(size_t bytes, int access)
{
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE | access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    return memory;
}

int main(int argc, char **argv)
{
    char path[64] = "/dev/null", *code = fresh(2 * INNER, PROT_EXEC);
    memcpy(code, outer, sizeof outer);
    memcpy(code + INNER, inner, sizeof inner);
    __builtin___clear_cache(code, code + 2 * INNER);

    int is_dump = strcmp(argv[1], "dump") == 0, is_killed = argc > 2;
    mkdir("cache", 0700);
    if (strcmp(argv[1], "none") != 0)
        sprintf(path, !is_dump ? "/tmp/perf-%d.map" : is_killed ? "jit-%d.dump" : "cache/jit-%d.dump", getpid());
    names = fopen(path, "w+");
    if (is_dump) {
        PUT(uint32_t, 0x4a695444, 1, 40, 0, 0, getpid());
        PUT(uint64_t, 0, 0);
        mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(names), 0);
    }
    (is_dump ? dump : map)("replaced", code, 2 * INNER, 1);
    (is_dump ? dump : map)("_ZN3jit5outerEv", code, sizeof outer, 2);
    (is_dump ? dump : map)("inner kernel", code + INNER, sizeof inner, 3);
    /* A record that claims more than it has. */
    begin_record(2, 16);
    PUT(uint64_t, 0, 1ULL << 50);
    puts(path);
    fflush(NULL);

    long page = sysconf(_SC_PAGESIZE);
    ((void (*)(char *, long, long))code)(fresh(PAGES * page, 0), PAGES, page);
    return is_killed ? raise(SIGKILL) : 0;
}
