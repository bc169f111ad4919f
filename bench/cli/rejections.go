package main

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"regexp"
	"strings"
)

var limitErrorPattern = regexp.MustCompile("limit|outside")

func makeOversizedPNG() string {
	header := []byte("IHDR\x00\x00\xff\xff\x00\x00\xff\xff\x08\x06\x00\x00\x00")
	return "\x89PNG\r\n\x1a\n\x00\x00\x00\x0d" + string(binary.BigEndian.AppendUint32(header, crc32.ChecksumIEEE(header))) +
		"\x00\x00\x00\x00IEND\xae\x42\x60\x82"
}

func makeOversizedNPY() string {
	return fmt.Sprintf("\x93NUMPY\x01\x00\x76\x00%-117s\n", "{'descr': '|u1', 'fortran_order': False, 'shape': (60000, 60000), }")
}

func (b *bench) measureRejections() error {
	for _, c := range []struct{ name, header, command string }{
		{"a model of 4 GiB", "\x89SENC\r\n\x1a\x01\x00\x00\x00\xff\xff\xff\xff", "info"},
		{"a PNG of 65535x65535", makeOversizedPNG(), "encode -o /dev/null"},
		{"a .npy of 60000x60000", makeOversizedNPY(), "encode -o /dev/null"},
		{"an IDX of 60000x60000", "\x00\x00\x08\x03\x00\x00\x00\x01\x00\x00\xea\x60\x00\x00\xea\x60", "encode -o /dev/null"},
		{"a Y4M of 60000x60000", "YUV4MPEG2 W60000 H60000 F30:1 C420\nFRAME\n", "encode -o /dev/null"},
	} {
		if err := os.WriteFile(b.getPath("huge"), []byte(c.header), 0o600); err != nil {
			return err
		}
		usage, err := b.measure(append(append([]string{b.edge}, strings.Fields(c.command)...), b.getPath("huge"))...)
		if err != nil {
			return err
		}
		if usage.exitCode != 1 || !limitErrorPattern.MatchString(usage.stderr) {
			return fmt.Errorf("%s was not rejected for its size: status %d: %s", c.name, usage.exitCode, usage.stderr)
		}
		printRow("rejecting a header that claims "+c.name, "%.1f ms, %.1f MiB", 1e3*usage.wall.Seconds(), usage.peakMebibytes)
	}
	return b.measureFullDisk()
}

// measureFullDisk simulates a full disk with a file size limit, which needs no privileges.
func (b *bench) measureFullDisk() error {
	const previousContent = "earlier"
	out := b.getPath("codes.npy")
	if err := os.WriteFile(out, []byte(previousContent), 0o600); err != nil {
		return err
	}
	c, err := b.measure("sh", "-c", `trap '' XFSZ; ulimit -f 100; exec "$@"`, "sh", b.edge, "encode", "../testdata/photos/camera.png", "-o", out)
	if err != nil {
		return err
	}
	remaining, err := os.ReadFile(out)
	printRow("no disk space for the output (`ulimit -f`)", "exit status %d; earlier output intact: %t", c.exitCode, string(remaining) == previousContent)
	return err
}
