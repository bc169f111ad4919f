module github.com/sparsedge/sparsedge

go 1.27.0

require (
	codeberg.org/sbinet/npyio v0.14.0
	github.com/google/flatbuffers v26.12.11+incompatible
	github.com/klauspost/cpuid/v2 v2.4.2
	github.com/nlpodyssey/safetensors v0.0.0-20250209183917-bfb01cc25f7c
	github.com/spf13/cobra v1.10.2
	github.com/spf13/pflag v1.1.0
	github.com/stretchr/testify v1.12.1
	github.com/vbauerster/mpb/v8 v8.17.1
	github.com/x448/float16 v0.8.4
	golang.org/x/image v0.49.0
	golang.org/x/sys v0.51.0
	golang.org/x/term v0.49.0
	golang.org/x/text v0.45.0
	gonum.org/v1/gonum v0.18.0
	google.golang.org/protobuf v1.36.12
)

require (
	github.com/VividCortex/ewma v1.2.0 // indirect
	github.com/acarl005/stripansi v0.0.0-20180116102854-5a71ef0e047d // indirect
	github.com/clipperhouse/uax29/v2 v2.7.1 // indirect
	github.com/inconshreveable/mousetrap v1.1.0 // indirect
	github.com/mattn/go-runewidth v0.0.34 // indirect
	github.com/nlpodyssey/gopickle v0.3.0 // indirect
	github.com/vbauerster/cupwriter v0.0.6 // indirect
	go.yaml.in/yaml/v3 v3.0.6 // indirect
)
