// conda-forge ships OpenVINO's C library without headers, so this file declares the functions that it resolves.
#include <dlfcn.h>

#include "openvino.h"

typedef struct {
	const char *build_number, *description;
} version_info;

typedef struct {
	int64_t min, max;
} interval;

typedef struct {
	interval rank;
	interval *dimensions;
} partial_shape;

#define FUNCTIONS(X)                                                                                       \
	X(const char *, ov_get_last_err_msg, void)                                                             \
	X(int, ov_get_openvino_version, version_info *)                                                        \
	X(int, ov_core_create, void **)                                                                        \
	X(int, ov_core_read_model, void *, const char *, const char *, void **)                                \
	X(int, ov_model_reshape_single_input, void *, partial_shape)                                           \
	X(void, ov_model_free, void *)                                                                         \
	X(int, ov_core_compile_model, void *, void *, const char *, size_t, void **, ...)                      \
	X(int, ov_compiled_model_create_infer_request, void *, void **)                                        \
	X(int, ov_infer_request_get_input_tensor, void *, void **)                                             \
	X(int, ov_infer_request_get_output_tensor, void *, void **)                                            \
	X(int, ov_infer_request_infer, void *)                                                                 \
	X(int, ov_tensor_data, void *, void **)                                                                \
	X(int, ov_tensor_get_byte_size, void *, size_t *)                                                      \
	X(void, ov_tensor_free, void *)                                                                        \
	X(void, ov_infer_request_free, void *)                                                                 \
	X(void, ov_compiled_model_free, void *)

#define DECLARE(result, name, ...) static result (*name)(__VA_ARGS__);
FUNCTIONS(DECLARE)

#define CHECK(call)                                  \
	if ((call) != 0) {                               \
		const char *message = ov_get_last_err_msg(); \
		return message ? message : #call " failed";  \
	}

static void *core;

const char *openvino_load(const char *library_path, const char **version) {
	void *library = dlopen(library_path, RTLD_NOW | RTLD_LOCAL);
	if (!library) return dlerror();
#define RESOLVE(result, name, ...) \
	name = dlsym(library, #name);  \
	if (!name) return "the library lacks " #name;
	FUNCTIONS(RESOLVE)
	version_info info;
	CHECK(ov_get_openvino_version(&info))
	*version = info.build_number;
	CHECK(ov_core_create(&core))
	return NULL;
}

const char *openvino_open(const char *model_path, const int64_t *input_shape, int rank, openvino_session *s) {
	CHECK(ov_core_read_model(core, model_path, NULL, &s->source))
	// A file with a dynamic batch size would otherwise get an empty input tensor, and compute nothing.
	interval dimensions[rank];
	for (int i = 0; i < rank; i++) dimensions[i] = (interval){input_shape[i], input_shape[i]};
	CHECK(ov_model_reshape_single_input(s->source, (partial_shape){{rank, rank}, dimensions}))
	// The count is that of the keys and values together. Pinning would change the affinity of the Go runtime's threads.
	CHECK(ov_core_compile_model(core, s->source, "CPU", 10, &s->model,
		"PERFORMANCE_HINT", "LATENCY", "NUM_STREAMS", "1", "INFERENCE_NUM_THREADS", "1",
		"ENABLE_CPU_PINNING", "NO", "INFERENCE_PRECISION_HINT", "f32"))
	CHECK(ov_compiled_model_create_infer_request(s->model, &s->request))
	CHECK(ov_infer_request_get_input_tensor(s->request, &s->input_tensor))
	CHECK(ov_tensor_data(s->input_tensor, &s->input))
	CHECK(ov_tensor_get_byte_size(s->input_tensor, &s->input_bytes))
	CHECK(ov_infer_request_get_output_tensor(s->request, &s->output_tensor))
	CHECK(ov_tensor_data(s->output_tensor, &s->output))
	CHECK(ov_tensor_get_byte_size(s->output_tensor, &s->output_bytes))
	return NULL;
}

const char *openvino_run(openvino_session *s, long repeat_count) {
	for (long i = 0; i < repeat_count; i++) CHECK(ov_infer_request_infer(s->request))
	return NULL;
}

void openvino_close(openvino_session *s) {
	ov_tensor_free(s->input_tensor);
	ov_tensor_free(s->output_tensor);
	ov_infer_request_free(s->request);
	ov_compiled_model_free(s->model);
	ov_model_free(s->source);
}
