// Each loop runs PEAK_INSTRUCTIONS multiply instructions per iteration.
#define PEAK_INSTRUCTIONS 12
void peak_avx2_float32(long iteration_count);
void peak_avx2_int8(long iteration_count);
void peak_avx512_float32(long iteration_count);
void peak_avx512_int8(long iteration_count);

// Makes CPUID trap on this thread and emulates it without extensions newer than AVX2. Returns 0 or sets errno.
int restrict_to_avx2(void);
int reports_newer_than_avx2(void);
