package frames

import (
	"bytes"
	"io"
)

// lookaheadBuffer holds unread input of any length, so that a parser can backtrack after a corrupt length field.
// It blocks only for the bytes that the parser requests, so it does not wait on a pipe for the next frame.
type lookaheadBuffer struct {
	reader io.Reader
	buffer []byte
	unread []byte
	err    error
}

// fill reads until n unread bytes are buffered. If it returns false, w.err holds the cause.
func (w *lookaheadBuffer) fill(n int) bool {
	for len(w.unread) < n && w.err == nil {
		if len(w.unread) == cap(w.unread) {
			if 2*len(w.unread) >= len(w.buffer) {
				w.buffer = make([]byte, max(64<<10, 2*len(w.buffer)))
			}
			w.unread = w.buffer[:copy(w.buffer, w.unread)]
		}
		var actual int
		actual, w.err = w.reader.Read(w.unread[len(w.unread):cap(w.unread)])
		w.unread = w.unread[:len(w.unread)+actual]
	}
	return len(w.unread) >= n
}

// find returns the index of the first b at or after from. At limit or the end of the input it returns
// the number of bytes searched, and false.
func (w *lookaheadBuffer) find(b byte, from, limit int) (int, bool) {
	for from < limit && w.fill(from+1) {
		if i := bytes.IndexByte(w.unread[from:], b); i >= 0 {
			return from + i, true
		}
		from = len(w.unread)
	}
	return min(from, len(w.unread)), false
}

// peek is a peekFunc.
func (w *lookaheadBuffer) peek(n int) ([]byte, error) {
	if w.fill(n) {
		return w.unread[:n], nil
	}
	return w.unread, w.err
}

func (w *lookaheadBuffer) consume(n int) []byte {
	taken := w.unread[:n]
	w.unread = w.unread[n:]
	return taken
}
