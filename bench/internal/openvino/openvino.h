#include <stddef.h>
#include <stdint.h>

// A session is a model compiled for one CPU thread, with an inference request and that request's own buffers.
typedef struct {
	void *source, *model, *request, *input_tensor, *output_tensor;
	void *input, *output;
	size_t input_bytes, output_bytes;
} openvino_session;

// Each function that returns text returns NULL on success, and otherwise an error message.
const char *openvino_load(const char *library_path, const char **version);
const char *openvino_open(const char *model_path, const int64_t *input_shape, int rank, openvino_session *session);
const char *openvino_run(openvino_session *session, long repeat_count);
void openvino_close(openvino_session *session);
