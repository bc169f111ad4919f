package dataset

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// labelList pairs labels with images by position.
type labelList struct {
	name         string
	labels       []string
	previousPath string
}

func (l *labelList) GetLabel(imageIndex int64, path string) (string, error) {
	if order := findConflictingOrder(l.previousPath, path); order != "" {
		return "", fmt.Errorf("%q comes before %q in byte order and after it in %s order, so the order of %s is ambiguous: "+
			"give --labels a CSV file with the columns file,label, or rename the files so that both orders agree", l.previousPath, path, order, l.name)
	}
	l.previousPath = path
	if imageIndex >= int64(len(l.labels)) {
		return "", fmt.Errorf("the %d labels end before image %d, in %q: give one for each image", len(l.labels), imageIndex+1, path)
	}
	return l.labels[imageIndex], nil
}

func (l *labelList) CheckCount(imageCount int64) error {
	if imageCount == int64(len(l.labels)) {
		return nil
	}
	err := fmt.Errorf("%s has %d labels for %d images, so they cannot be paired", l.name, len(l.labels), imageCount)
	if imageCount == int64(len(l.labels))-1 {
		return fmt.Errorf("%w: if its first entry, %q, is a header, remove it", err, l.labels[0])
	}
	return err
}

// findConflictingOrder returns "numeric" or "alphabetical" if first precedes second in byte order and follows it in
// that order, and otherwise "". A sequence in byte order is also in the other two if no adjacent pair conflicts.
func findConflictingOrder(first, second string) string {
	if first >= second {
		return ""
	}
	offset := 0
	for offset < len(first) && first[offset] == second[offset] {
		offset++
	}
	for offset > 0 && !utf8.RuneStart(second[offset]) {
		offset--
	}
	numberOffset := len(strings.TrimRight(first[:offset], digits))
	firstNumber, secondNumber := getLeadingDigits(first[numberOffset:]), getLeadingDigits(second[numberOffset:])
	if firstNumber != "" && secondNumber != "" && compareNumbers(firstNumber, secondNumber) > 0 {
		return "numeric"
	}
	firstRune, _ := utf8.DecodeRuneInString(first[offset:])
	secondRune, _ := utf8.DecodeRuneInString(second[offset:])
	if unicode.IsUpper(firstRune) && unicode.IsLower(secondRune) && strings.ToLower(first) > strings.ToLower(second) {
		return "alphabetical"
	}
	return ""
}

const digits = "0123456789"

func getLeadingDigits(text string) string {
	return text[:len(text)-len(strings.TrimLeft(text, digits))]
}

// compareNumbers compares strings of digits, of any length, by value.
func compareNumbers(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
