package frames

import (
	"bytes"
	"compress/zlib"
	"encoding/hex"
	"io"
	"regexp"
	"sync"
)

var getXMPOrientationPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`tiff:Orientation(?:=["']|>)([1-8])`) })

// parseTextOrientation returns the orientation in a PNG text chunk that holds EXIF or XMP, or 0.
func parseTextOrientation(kind string, payload []byte) int {
	keyword, rest, _ := bytes.Cut(payload, []byte{0})
	switch string(keyword) {
	case "Raw profile type exif", "Raw profile type APP1":
		// The text is the profile's name, its length, and lines of hexadecimal digits.
		fields := bytes.Fields(readPNGText(kind, rest))
		block, _ := hex.AppendDecode(nil, bytes.Join(fields[min(2, len(fields)):], nil)) // A valid prefix is enough.
		return readTIFFField(bytes.TrimPrefix(block, []byte(exifPrefix)), orientationTag)
	case "XML:com.adobe.xmp":
		if match := getXMPOrientationPattern().FindSubmatch(readPNGText(kind, rest)); match != nil {
			return int(match[1][0] - '0')
		}
	}
	return 0
}

// readPNGText returns the text in data, the bytes after a text chunk's keyword. It inflates at most 1 MiB.
func readPNGText(kind string, data []byte) []byte {
	const maxTextBytes = 1 << 20
	switch {
	case kind == "tEXt" || len(data) < 2:
		return data
	case kind == "zTXt":
		data = data[1:]
	default:
		// iTXt has a compression flag and method, a language tag and a translated keyword.
		isCompressed, fields := data[0] != 0, bytes.SplitN(data[2:], []byte{0}, 3)
		data = fields[len(fields)-1]
		if !isCompressed {
			return data
		}
	}
	reader, err := zlib.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(reader, maxTextBytes)) // The text before an error is usable.
	return text
}
