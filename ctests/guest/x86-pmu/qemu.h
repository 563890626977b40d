/* What the plug-in uses of QEMU 7.2, for which Debian ships no headers. */
#ifndef QEMU_H
#define QEMU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

/* The plug-in interface. */
struct block;
struct instruction;
enum { CALLBACK_READS_NO_REGISTERS = 0 };
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*translated)(uint64_t plugin, struct block *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *, void (*run)(unsigned cpu, void *data), int flags, void *data);
size_t qemu_plugin_tb_n_insns(const struct block *);
struct instruction *qemu_plugin_tb_get_insn(const struct block *, size_t index);
uint64_t qemu_plugin_insn_vaddr(const struct instruction *);

/* The start of a CPU's architectural state, CPUX86State. */
struct x86_state {
    uint64_t rax, rcx, rdx, rbx, other_registers[12], rip, unused_flags[5];
    uint32_t hflags;
    uint8_t unused_segments[0x1c8 - 0xb4];
    uint64_t cr4;
};
_Static_assert(offsetof(struct x86_state, hflags) == 0xb0 && offsetof(struct x86_state, cr4) == 0x1c8, "QEMU's layout");
enum { HFLAGS_PRIVILEGE_LEVEL = 3 };

/* Internals, which QEMU exports for its own modules. */
struct qemu_cpu;
enum { CPU_INTERRUPT_NMI = 0x200 };
extern __thread struct qemu_cpu *current_cpu;
struct qemu_cpu *qemu_get_cpu(int index);
void async_run_on_cpu(struct qemu_cpu *, void (*work)(struct qemu_cpu *, void *data), void *data);
void cpu_interrupt(struct qemu_cpu *, int kind);
void cpu_exit(struct qemu_cpu *);
int cpu_memory_rw_debug(struct qemu_cpu *, uint64_t address, void *bytes, size_t length, bool is_write);
_Noreturn void cpu_loop_exit_noexc(struct qemu_cpu *);
_Noreturn void raise_exception_err(struct x86_state *, int vector, int error_code);

/* A helper is a function of QEMU's that carries out one instruction. */
typedef void helper(struct x86_state *);

/* Sends the calls of a helper to `ours`, and returns a way to call the original. `prologue` must be the helper's first
 * whole instructions: five bytes or more, and independent of their address, if the original is to be called. Ends QEMU
 * if it has no such helper. */
#define REPLACE_HELPER(name, prologue, ours) replace_helper(name, prologue, sizeof prologue - 1, ours)
helper *replace_helper(const char *name, const char *prologue, size_t length, helper *ours);

#endif
