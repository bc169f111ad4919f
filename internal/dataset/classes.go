// Package dataset reads labels, pairs them with images, numbers the classes, and splits and samples data sets.
package dataset

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const maxClassCount = 1000

// decimalPattern matches an integer, or a number such as 7.0, 7.000e+00 or 7E+00. It does not match a hexadecimal ID such as 7e1.
var decimalPattern = regexp.MustCompile(`^[+-]?\d+(\.\d*([eE][+-]?\d+)?|[eE][+-]\d+)?$`)

// missingValuePattern matches what NumPy, R and spreadsheets write for a missing number.
var missingValuePattern = regexp.MustCompile(`(?i)^(nan|-?inf|#?n/?a|#.*[!?])$`)

// parseInteger returns the value of a label that spells an integer of at most 15 digits.
func parseInteger(label string) (value int64, isInteger bool) {
	if !decimalPattern.MatchString(label) {
		return 0, false
	}
	number, err := strconv.ParseFloat(label, 64)
	if err != nil || number != math.Trunc(number) || math.Abs(number) >= 1e15 {
		return 0, false
	}
	return int64(number), true
}

// canonicalize returns the same string for labels that differ only in Unicode normalization form,
// in surrounding space, or in the spelling of an integer.
func canonicalize(label string) string {
	label = norm.NFC.String(strings.TrimSpace(label))
	if value, isInteger := parseInteger(label); isInteger {
		return strconv.FormatInt(value, 10)
	}
	return label
}

// foldCase returns a canonical label in lower case, unless it is one character: A and a are different symbols.
func foldCase(label string) string {
	if utf8.RuneCountInString(label) == 1 {
		return label
	}
	return strings.ToLower(label)
}

// FindClass returns the index in classNames of the class that label names, or -1. Unicode normalization
// and the spelling of integers are ignored. So is case, if that matches exactly one class.
func FindClass(classNames []string, label string) int {
	if index := slices.Index(classNames, label); index >= 0 {
		return index
	}
	label = canonicalize(label)
	var foldedMatches []int
	for index, name := range classNames {
		name = canonicalize(name)
		if name == label {
			return index
		}
		if foldCase(name) == foldCase(label) {
			foldedMatches = append(foldedMatches, index)
		}
	}
	if len(foldedMatches) == 1 {
		return foldedMatches[0]
	}
	return -1
}

// EncodeLabels returns the sorted class names, with integers first and by value, and the class index of each label.
func EncodeLabels(labels []string) (classNames []string, classes []int, err error) {
	spellings := slices.Compact(slices.Sorted(slices.Values(labels)))
	nameByKey := map[string]string{}
	for _, spelling := range simplifyIntegers(spellings) {
		key := canonicalize(spelling)
		if _, exists := nameByKey[key]; !exists {
			nameByKey[key] = norm.NFC.String(strings.TrimSpace(spelling))
			classNames = append(classNames, nameByKey[key])
		}
	}
	if len(classNames) < 2 || len(classNames) > maxClassCount {
		return nil, nil, fmt.Errorf("the class count is %d; expected 2 to %d: put each class in its own directory, or give --labels",
			len(classNames), maxClassCount)
	}
	slices.SortFunc(classNames, compareLabels)
	if err := validateClassNames(classNames); err != nil {
		return nil, nil, err
	}
	classBySpelling := map[string]int{}
	for _, spelling := range spellings {
		classBySpelling[spelling] = slices.Index(classNames, nameByKey[canonicalize(spelling)])
	}
	classes = make([]int, len(labels))
	for index, label := range labels {
		classes[index] = classBySpelling[label]
	}
	return classNames, classes, nil
}

// simplifyIntegers rewrites 7.0 and 7.000e+00 as 7 if every label is an integer. Leading zeros stay.
func simplifyIntegers(labels []string) []string {
	simplified := slices.Clone(labels)
	for index, label := range labels {
		value, isInteger := parseInteger(label)
		if !isInteger {
			return labels
		}
		if strings.ContainsAny(label, ".eE") {
			simplified[index] = strconv.FormatInt(value, 10)
		}
	}
	return simplified
}

func validateClassNames(classNames []string) error {
	missingIndex := slices.IndexFunc(classNames, missingValuePattern.MatchString)
	if missingIndex >= 0 && slices.ContainsFunc(classNames, decimalPattern.MatchString) {
		return fmt.Errorf("the label %q marks a missing value among class numbers: label those images, or remove them", classNames[missingIndex])
	}
	nameByFolded := map[string]string{}
	for _, name := range classNames {
		if name == "" || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
			return fmt.Errorf("the label %q is not printable UTF-8 text: rename it", name)
		}
		if other, exists := nameByFolded[foldCase(name)]; exists {
			return fmt.Errorf("the labels %q and %q differ only in case: use one spelling for one class, or distinct names for two", other, name)
		}
		nameByFolded[foldCase(name)] = name
	}
	return nil
}

func compareLabels(a, b string) int {
	getSortKey := func(label string) int64 {
		if value, isInteger := parseInteger(label); isInteger {
			return value
		}
		return math.MaxInt64
	}
	return cmp.Or(cmp.Compare(getSortKey(a), getSortKey(b)), cmp.Compare(a, b))
}
