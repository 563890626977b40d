#include "stepping.h"

#include "check.h"

#include <signal.h>

#ifdef __x86_64__
enum { TRAP_FLAG = 1 << 8, TWO_BYTE_OPCODE = 0x0f, SYSCALL = 0x05, RDPMC = 0x33 };

static void (*volatile hook)(enum instruction);

static void step(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const unsigned char *next = (const unsigned char *)registers[REG_RIP];
    registers[REG_EFL] = hook ? registers[REG_EFL] | TRAP_FLAG : registers[REG_EFL] & ~TRAP_FLAG;
    if (hook && next[0] == TWO_BYTE_OPCODE && (next[1] == SYSCALL || next[1] == RDPMC))
        hook(next[1] == SYSCALL ? SYSTEM_CALL : COUNTER_READ);
}

void start_stepping(void (*before)(enum instruction))
{
    if (is_under_valgrind())
        skip("valgrind does not take single steps");
    hook = before;
    CHECK(sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = step, .sa_flags = SA_SIGINFO}, NULL) == 0);
    __asm__ volatile("int3" : : : "memory");
}

void stop_stepping(void)
{
    hook = NULL;
}
#else
void start_stepping(void (*before)(enum instruction))
{
    (void)before;
    skip("only on x86-64 can a program take single steps");
}

void stop_stepping(void)
{
}
#endif
