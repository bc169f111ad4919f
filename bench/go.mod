module github.com/sparsedge/sparsedge/bench

go 1.27.0

require (
	github.com/klauspost/cpuid/v2 v2.4.2
	github.com/sparsedge/sparsedge v0.0.0
	github.com/stretchr/testify v1.12.1
	github.com/yalue/onnxruntime_go v1.38.1
	golang.org/x/image v0.49.0
	gonum.org/v1/gonum v0.18.0
	google.golang.org/protobuf v1.36.12
)

require (
	github.com/nlpodyssey/safetensors v0.0.0-20250209183917-bfb01cc25f7c // indirect
	github.com/x448/float16 v0.8.4 // indirect
	go.yaml.in/yaml/v3 v3.0.6 // indirect
	golang.org/x/sys v0.51.0 // indirect
)

replace github.com/sparsedge/sparsedge => ..
