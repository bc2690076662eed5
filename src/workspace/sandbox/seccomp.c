#include "workspace/sandbox/seccomp.h"

#include "base/alloc.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#if defined(__x86_64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#define OWN_ARCHITECTURE 0
#endif

#define FIRST_X32_CALL 0x40000000U

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define SKIP_IF(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)(value), count, 0)
#define REFUSE_IF(value) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)(value), 0, 1), REFUSE

bool sf_seccomp_is_usable(void)
{
    /* A kernel that has filters gets as far as reading this one. */
    return OWN_ARCHITECTURE && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) < 0 &&
           errno == EFAULT;
}

bool sf_seccomp_enter(pid_t shard)
{
    struct sock_filter steps[] = {
        /* Other calling conventions have other numbers. */
        LOAD(arch),
        SKIP_IF(OWN_ARCHITECTURE, 1),
        REFUSE,
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FIRST_X32_CALL, 0, 1),
        REFUSE,

        REFUSE_IF(SYS_ptrace),
        REFUSE_IF(SYS_process_vm_readv),
        REFUSE_IF(SYS_process_vm_writev),
        REFUSE_IF(SYS_pidfd_getfd),
        REFUSE_IF(SYS_perf_event_open),
        REFUSE_IF(SYS_bpf),
        REFUSE_IF(SYS_open_by_handle_at),
        REFUSE_IF(SYS_keyctl),

        /* The first argument of each of these is a process. */
        SKIP_IF(SYS_kill, 7),
        SKIP_IF(SYS_tkill, 6),
        SKIP_IF(SYS_tgkill, 5),
        SKIP_IF(SYS_rt_sigqueueinfo, 4),
        SKIP_IF(SYS_rt_tgsigqueueinfo, 3),
        SKIP_IF(SYS_pidfd_open, 2),
        SKIP_IF(SYS_prlimit64, 1),
        ALLOW,
        LOAD(args[0]),
        REFUSE_IF(shard),
        REFUSE_IF(-shard),
        REFUSE_IF(1), /* the container's init, which passes signals on */
        REFUSE_IF(-1),
        ALLOW,
    };
    struct sock_fprog filter = {SF_COUNT_OF(steps), steps};
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}
