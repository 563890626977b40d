/* The plug-in interface can only watch instructions. To carry some out, the plug-in patches its own QEMU process. */
#include "qemu.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, NEAR_JUMP = 0xe9, NEAR_JUMP_BYTES = 5 };

struct range {
    uintptr_t start, end;
};

/* Where QEMU's executable is loaded. */
struct image {
    uintptr_t base;
    struct range code, constants, data;
};

/* The start of an entry in QEMU's table of helpers, which has no symbol. */
struct helper_entry {
    uint8_t *code;
    const char *name;
};

static bool holds(struct range range, const void *address)
{
    return range.start <= (uintptr_t)address && (uintptr_t)address < range.end;
}

static int describe_first_object(struct dl_phdr_info *object, size_t size, void *result)
{
    (void)size;
    struct image *image = result;
    image->base = object->dlpi_addr;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD)
            continue;
        uintptr_t start = image->base + segment->p_vaddr;
        struct range *kind = segment->p_flags & PF_X ? &image->code : segment->p_flags & PF_W ? &image->data : &image->constants;
        *kind = (struct range){start, start + segment->p_filesz};
    }
    return true;
}

static uint8_t *find_helper(const struct image *image, const char *name)
{
    const uintptr_t step = sizeof(void *);
    for (uintptr_t at = image->data.start / step * step; at + sizeof(struct helper_entry) <= image->data.end; at += step) {
        const struct helper_entry *entry = (const struct helper_entry *)at;
        if (holds(image->code, entry->code) && holds(image->constants, entry->name) && strcmp(entry->name, name) == 0)
            return entry->code;
    }
    return NULL;
}

/* Executable memory that a near jump from QEMU's code can reach. */
static uint8_t *map_page_below(uintptr_t base)
{
    for (uintptr_t at = base - PAGE; at > base - 1024 * PAGE; at -= PAGE) {
        void *page = mmap((void *)at, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        if (page != MAP_FAILED)
            return page;
    }
    return NULL;
}

/* Returns the address after the jump. */
static uint8_t *write_far_jump(uint8_t *at, const void *target)
{
    static const uint8_t jump_through_next_word[] = {0xff, 0x25, 0, 0, 0, 0};
    at = mempcpy(at, jump_through_next_word, sizeof jump_through_next_word);
    return mempcpy(at, &target, sizeof target);
}

static void write_near_jump(uint8_t *at, const uint8_t *target)
{
    int32_t distance = target - (at + NEAR_JUMP_BYTES);
    at[0] = NEAR_JUMP;
    memcpy(at + 1, &distance, sizeof distance);
}

static _Noreturn void give_up(const char *name, const char *why)
{
    fprintf(stderr, "the PMU plug-in cannot replace this QEMU's helper for %s: %s\n", name, why);
    exit(EXIT_FAILURE);
}

helper *replace_helper(const char *name, const char *prologue, size_t length, helper *ours)
{
    struct image image = {0};
    dl_iterate_phdr(describe_first_object, &image);
    uint8_t *code = find_helper(&image, name);
    if (!code || memcmp(code, prologue, length) != 0)
        give_up(name, "it is not that of Debian 12's QEMU 7.2");
    uint8_t *to_ours = map_page_below(image.base);
    if (!to_ours || mprotect((void *)((uintptr_t)code / PAGE * PAGE), 2 * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        give_up(name, "the system allows no writable code");

    uint8_t *original = write_far_jump(to_ours, ours);
    write_far_jump(mempcpy(original, code, length), code + length);
    write_near_jump(code, to_ours);
    return (helper *)original;
}
