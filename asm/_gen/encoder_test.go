package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestWordEncodingsMatchLLVM(t *testing.T) {
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	text := string(files["neon_arm64.s"]) + string(files["sdot_arm64.s"])
	words := regexp.MustCompile(`WORD \$0x(\w{8}) // (.*)`).FindAllStringSubmatch(text, -1)
	var program strings.Builder
	for _, word := range words {
		program.WriteString(word[2] + "\n")
	}
	llvm := exec.CommandContext(t.Context(), "llvm-mc-19", "-triple=aarch64", "-mattr=+dotprod", "-show-encoding")
	llvm.Stdin = strings.NewReader(program.String())
	listing, err := llvm.CombinedOutput()
	if err != nil {
		t.Fatalf("llvm-mc-19 (Debian's llvm-19): %v\n%s", err, listing)
	}
	encodings := regexp.MustCompile(`encoding: \[0x(..),0x(..),0x(..),0x(..)]`).FindAllStringSubmatch(string(listing), -1)
	if len(words) == 0 || len(words) != strings.Count(text, "WORD") || len(encodings) != len(words) {
		t.Fatalf("%d words with mnemonics of %d, and %d encodings", len(words), strings.Count(text, "WORD"), len(encodings))
	}
	for i, bytes := range encodings {
		if expected := bytes[4] + bytes[3] + bytes[2] + bytes[1]; words[i][1] != expected {
			t.Errorf("%s is encoded as %s; expected %s", words[i][2], words[i][1], expected)
		}
	}
}
