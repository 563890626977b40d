/* A whole arm64 program of exactly 2 * ROUNDS + 4 instructions in user mode. */
    .global _start
_start:
    ldr x1, =ROUNDS
1:  subs x1, x1, #1
    b.ne 1b
    mov x0, #0
    mov x8, #93 /* exit */
    svc #0
