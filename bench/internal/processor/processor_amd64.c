#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "processor_amd64.h"

// Twelve independent accumulators are enough to hide the latency of two multipliers.
#define PEAK_LOOP(name, instruction, r)                                                   \
	void name(long iteration_count) {                                                               \
		__asm__ volatile("vzeroall\n"                                                     \
			"1:\n.irp i,0,1,2,3,4,5,6,7,8,9,10,11\n"                                      \
			instruction " %%" r "14, %%" r "15, %%" r "\\i\n"                             \
			".endr\ndec %0\njnz 1b\nvzeroupper"                                           \
			: "+r"(iteration_count) : : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5",       \
			"xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"); \
	}

PEAK_LOOP(peak_avx2_float32, "vfmadd231ps", "ymm")
PEAK_LOOP(peak_avx2_int8, "vpmaddubsw", "ymm")
PEAK_LOOP(peak_avx512_float32, "vfmadd231ps", "zmm")
PEAK_LOOP(peak_avx512_int8, "vpdpbusd", "zmm")

// The bits of CPUID leaf 7 that report AVX-512 and AMX. Its subleaf 1 holds AVX-VNNI and later sets.
#define WIDE_EBX (bit_AVX512F | bit_AVX512DQ | bit_AVX512IFMA | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL)
#define WIDE_ECX (bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI | bit_AVX512BITALG | bit_AVX512VPOPCNTDQ)
#define WIDE_EDX (bit_AVX512VP2INTERSECT | bit_AVX512FP16 | bit_AMX_BF16 | bit_AMX_TILE | bit_AMX_INT8)

static struct sigaction go_handler;

static long allow_cpuid(int allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

static void emulate_cpuid(int number, siginfo_t *info, void *context) {
	static const unsigned char opcode[] = {0x0f, 0xa2};
	greg_t *r = ((ucontext_t *)context)->uc_mcontext.gregs;
	if (info->si_code != SI_KERNEL || memcmp((void *)r[REG_RIP], opcode, sizeof opcode) != 0) {
		go_handler.sa_sigaction(number, info, context);
		return;
	}
	unsigned leaf = r[REG_RAX], subleaf = r[REG_RCX], a, b, c, d;
	allow_cpuid(1);
	__cpuid_count(leaf, subleaf, a, b, c, d);
	allow_cpuid(0);
	if (leaf == 7 && subleaf == 0) {
		b &= ~WIDE_EBX, c &= ~WIDE_ECX, d &= ~WIDE_EDX;
	} else if (leaf == 7) {
		a = b = c = d = 0;
	}
	r[REG_RAX] = a, r[REG_RBX] = b, r[REG_RCX] = c, r[REG_RDX] = d;
	r[REG_RIP] += sizeof opcode;
}

int restrict_to_avx2(void) {
	struct sigaction handler = {.sa_sigaction = emulate_cpuid, .sa_flags = SA_SIGINFO | SA_ONSTACK};
	sigfillset(&handler.sa_mask);
	return sigaction(SIGSEGV, &handler, &go_handler) != 0 ? -1 : allow_cpuid(0);
}

int reports_newer_than_avx2(void) {
	unsigned a, b, c, d, subleaf1_eax;
	__cpuid_count(7, 1, subleaf1_eax, b, c, d);
	__cpuid_count(7, 0, a, b, c, d);
	return (b & bit_AVX512F) || (subleaf1_eax & bit_AVXVNNI);
}
