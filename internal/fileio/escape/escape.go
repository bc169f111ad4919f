// Package escape makes file names and labels safe to print and to store as text.
package escape

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Message escapes the control characters and invalid UTF-8 in text, which a terminal would interpret or garble.
func Message(text string) string {
	var escaped strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		character := text[:size]
		if r == utf8.RuneError || IsControl(r) {
			character = strings.Trim(strconv.Quote(character), `"`)
		}
		escaped.WriteString(character)
		text = text[size:]
	}
	return escaped.String()
}

// IsControl reports whether r is a control character, including those that reorder bidirectional text.
func IsControl(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// Name writes each byte of invalid UTF-8 or of a control character as \xNN. It also escapes the
// backslash of a literal \xNN, so that different names stay different and the result can be decoded.
func Name(name string) string { return escapeBytes(name, IsControl) }

// InvalidUTF8 is Name for formats that can hold control characters: it leaves those unchanged.
func InvalidUTF8(name string) string { return escapeBytes(name, func(rune) bool { return false }) }

var escapePattern = regexp.MustCompile(`^\\x[[:xdigit:]]{2}`)

func escapeBytes(name string, isUnsafe func(rune) bool) string {
	var escaped []byte
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		if r == utf8.RuneError && size == 1 || isUnsafe(r) || r == '\\' && escapePattern.MatchString(name) {
			for i := range size {
				escaped = fmt.Appendf(escaped, `\x%02x`, name[i])
			}
		} else {
			escaped = append(escaped, name[:size]...)
		}
		name = name[size:]
	}
	return string(escaped)
}
