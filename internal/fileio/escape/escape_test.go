package escape

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

func TestMessage(t *testing.T) {
	assert.Equal(t, `é\x1b[2J\n\u202e\xff "猫"`, Message("é\x1b[2J\n\u202e\xff \"猫\""))
}

func FuzzNameIsReversibleText(f *testing.F) {
	for _, name := range []string{"caf\xe9", `caf\xe9`, "\\\x1b", `\x5c`, "a\r\n\u202e\u0085\ufffd", `C:\new\x`} {
		f.Add(name)
	}
	escapes := regexp.MustCompile(`\\x[[:xdigit:]]{2}`)
	f.Fuzz(func(t *testing.T, name string) {
		assert.False(t, strings.ContainsFunc(Name(name), IsControl))
		for _, escaped := range []string{Name(name), InvalidUTF8(name)} {
			assert.True(t, utf8.ValidString(escaped))
			assert.Equal(t, name, escapes.ReplaceAllStringFunc(escaped, func(sequence string) string {
				value, _ := strconv.ParseUint(sequence[2:], 16, 8)
				return string([]byte{byte(value)})
			}))
		}
	})
}
