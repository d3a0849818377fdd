// The library's prototype may differ from the contract's, so a call is passed on as registers and stack words.
#include "shim.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#define TEXT_OF(value) #value
#define TEXT(value) TEXT_OF(value)

_Static_assert(offsetof(Frame, stack) == 128 && offsetof(Frame, result) == 144 && sizeof(Frame) == 160, "layout");

// Each stub loads its number and goes to `enter`, which saves the arguments in a Frame and calls `route`.
// If that returns an address, `enter` restores the arguments and jumps there. If not, it returns the Frame's result.
#if defined(__x86_64__)
#define STUB "endbr64; movl $number, %r11d; jmp enter"
#define ENTER                                                                                    \
    "subq $168, %rsp; .cfi_def_cfa_offset 176\n"                                                 \
    "movq %rdi, 0(%rsp); movq %rsi, 8(%rsp); movq %rdx, 16(%rsp)\n"                              \
    "movq %rcx, 24(%rsp); movq %r8, 32(%rsp); movq %r9, 40(%rsp); movq %rax, 160(%rsp)\n"        \
    ".irp n,0,1,2,3,4,5,6,7; movq %xmm\\n, 64+8*\\n(%rsp); .endr\n"                              \
    "leaq 176(%rsp), %rax; movq %rax, 128(%rsp); movq 168(%rsp), %rax; movq %rax, 136(%rsp)\n"   \
    "movl %r11d, %edi; movq %rsp, %rsi; call route; movq %rax, %r11\n"                           \
    "movq 0(%rsp), %rdi; movq 8(%rsp), %rsi; movq 16(%rsp), %rdx\n"                              \
    "movq 24(%rsp), %rcx; movq 32(%rsp), %r8; movq 40(%rsp), %r9\n"                              \
    ".irp n,0,1,2,3,4,5,6,7; movq 64+8*\\n(%rsp), %xmm\\n; .endr\n"                              \
    "testq %r11, %r11; movq 160(%rsp), %rax; cmovzq 144(%rsp), %rax\n"                           \
    "leaq 168(%rsp), %rsp; .cfi_def_cfa_offset 8\n"                                              \
    "jz 1f; jmp *%r11; 1: ret\n"
#else
#define STUB "hint 34; mov x9, number; b enter"  // hint 34 is `bti c`
#define ENTER                                                                                    \
    "stp x29, x30, [sp, -192]!; .cfi_def_cfa_offset 192; .cfi_offset 29, -192; .cfi_offset 30, -184\n" \
    "mov x29, sp; str x8, [sp, 176]\n"                                                           \
    ".irp n,0,1,2,3,4,5,6,7; str x\\n, [sp, 16+8*\\n]; str d\\n, [sp, 80+8*\\n]; .endr\n"        \
    "add x10, sp, 192; stp x10, x30, [sp, 144]\n"                                                \
    "mov x0, x9; add x1, sp, 16; bl route; mov x16, x0\n"                                        \
    ".irp n,0,1,2,3,4,5,6,7; ldr x\\n, [sp, 16+8*\\n]; ldr d\\n, [sp, 80+8*\\n]; .endr\n"        \
    "ldr x8, [sp, 176]; ldr x9, [sp, 160]\n"                                                     \
    "ldp x29, x30, [sp], 192; .cfi_def_cfa_offset 0; .cfi_restore 29; .cfi_restore 30\n"         \
    "cbz x16, 1f; br x16; 1: mov x0, x9; ret\n"
#endif

#define EXPORT(number, name) \
    ".globl " #name "; .type " #name ", %function; .set " #name ", stubs + " TEXT(STUB_BYTES) " * " #number "\n"

__asm__(".pushsection .text; .balign " TEXT(STUB_BYTES) "\n"
        "enter: .cfi_startproc; .cfi_personality 0x1b, on_unwind\n" ENTER ".cfi_endproc\n"
        ".balign " TEXT(STUB_BYTES) "; .globl stubs; .hidden stubs; stubs: .set number, 0\n"
        ".rept " TEXT(STUB_COUNT) "\n" STUB "; .balign " TEXT(STUB_BYTES) "; .set number, number + 1\n.endr\n"
        EXPORT(0, dlsym) EXPORTS(EXPORT) ".popsection");

__thread bool is_in_library;

Word integer_argument(const Frame *frame, size_t position) {
    return position < INTEGER_REGISTERS ? frame->integers[position] : frame->stack[position - INTEGER_REGISTERS];
}

// The unwinder calls this when a C++ exception passes `enter`. A cleanup attribute would do the same, but would load
// the system's libgcc_s in place of the program's own.
__attribute__((used)) static _Unwind_Reason_Code on_unwind(int version, _Unwind_Action actions) {
    if (actions & _UA_CLEANUP_PHASE) is_in_library = false, leave_call();
    return _URC_CONTINUE_UNWIND;
}

// The kernel copies the signal set before it rejects the first argument, so this changes nothing.
bool is_readable(Word address) {
    if (address < SMALLEST_PAGE) return false;
    return syscall(SYS_rt_sigprocmask, -1, address & ~(Word)7, NULL, sizeof(Word)) == -1 && errno == EINVAL;
}

#define EIGHT(at, n) at(n), at(n + 1), at(n + 2), at(n + 3), at(n + 4), at(n + 5), at(n + 6), at(n + 7)
#define WORD_TYPE(n) Word
#define FLOAT_TYPE(n) double
#define WORD_AT(n) words[n]
#define FLOAT_AT(n) frame->floats[n].value
#define ALL(word, real)                                                                               \
    EIGHT(real, 0), EIGHT(word, 0), EIGHT(word, 8), EIGHT(word, 16), EIGHT(word, 24), EIGHT(word, 32), \
        EIGHT(word, 40), EIGHT(word, 48), EIGHT(word, 56), EIGHT(word, 64)
_Static_assert(FORWARDED_WORDS == 72, "ALL lists this many");

// Passes every argument register and more stack words than any API has. The target ignores those it does not take.
Word forward(void *target, Frame *frame) {
    Word words[FORWARDED_WORDS] = {0};
    size_t wanted = (FORWARDED_WORDS - INTEGER_REGISTERS) * sizeof(Word);
    size_t in_page = SMALLEST_PAGE - ((Word)frame->stack - 1) % SMALLEST_PAGE - 1;
    // A coroutine's stack may end just above the caller's frame.
    if (in_page < wanted && !is_readable((Word)frame->stack + in_page)) wanted = in_page;
    memcpy(words, frame->integers, INTEGER_REGISTERS * sizeof(Word));
    memcpy(words + INTEGER_REGISTERS, frame->stack, wanted);
    is_in_library = true;
    errno = frame->error_number;
    frame->result = ((Word (*)(ALL(WORD_TYPE, FLOAT_TYPE)))target)(ALL(WORD_AT, FLOAT_AT));
    frame->error_number = errno;
    is_in_library = false;
    return frame->result;
}
