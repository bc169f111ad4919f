package task_test

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/sparsedge/sparsedge/runtime/builtin"
	"github.com/sparsedge/sparsedge/runtime/input"
	"github.com/sparsedge/sparsedge/runtime/task"
)

const (
	digitsPath = "../../testdata/digits/images-idx3-ubyte.gz"
	photosPath = "../../testdata/photos"
)

// must ends the example on an error.
func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func ExampleClassifier() {
	classifier := must(task.NewClassifier(must(builtin.Open("recogniser")), task.Options{}))
	defer classifier.Close()

	reader := must(input.Open([]string{digitsPath}, input.Options{}))
	defer reader.Close()
	for range 3 {
		frame := must(reader.Next())
		fmt.Println(frame.Index, must(classifier.Classify(frame.Image))[0].Label)
	}
	// Output:
	// 0 7
	// 1 2
	// 2 1
}

// One classifier serves every request of an HTTP service.
func ExampleClassifier_httpService() {
	classifier := must(task.NewClassifier(must(builtin.Open("recogniser")), task.Options{}))
	defer classifier.Close()

	const maxBodyBytes = 10 << 20
	mux := http.NewServeMux()
	mux.HandleFunc("POST /classify", func(w http.ResponseWriter, r *http.Request) {
		img, err := input.DecodeImage(http.MaxBytesReader(w, r.Body, maxBodyBytes))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		predictions, err := classifier.Classify(img)
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(predictions[0]); err != nil {
			log.Print(err)
		}
	})
	server := httptest.NewServer(mux)
	defer server.Close()

	for _, path := range []string{digitsPath, "example_test.go"} {
		// Post closes the file.
		response := must(server.Client().Post(server.URL+"/classify", "application/octet-stream", must(os.Open(path))))
		var prediction task.Prediction
		if response.StatusCode == http.StatusOK && json.NewDecoder(response.Body).Decode(&prediction) == nil {
			fmt.Println("label", prediction.Label)
		} else {
			fmt.Println(response.Status)
		}
		_ = response.Body.Close()
	}
	// Output:
	// label 7
	// 400 Bad Request
}

func ExampleMatcher() {
	matcher := must(task.NewMatcher(must(builtin.Open("natural")), task.Options{}))
	defer matcher.Close()

	index := matcher.NewIndex()
	for _, name := range []string{"camera.png", "chelsea.png"} {
		if err := index.Add(name, must(input.ReadImage(filepath.Join(photosPath, name)))); err != nil {
			fmt.Println(err)
		}
	}
	best := must(index.Match(must(input.ReadImage(filepath.Join(photosPath, "chelsea.png"))), 1))[0]
	fmt.Printf("%s %.2f\n", best.Reference, best.Score)
	// Output: chelsea.png 1.00
}
