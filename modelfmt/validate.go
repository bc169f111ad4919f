package modelfmt

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// exportAgain is the remedy for a defect that no choice of the user's can cause.
const exportAgain = "; export the model again"

// Validate reports the first reason why the model could not be written or run.
func (m *Model) Validate() error {
	if err := m.ValidateGraph(); err != nil {
		return err
	}
	return wrapInvalid(m.validateKnownAnswer())
}

// ValidateGraph is Validate for a model that has no known answer yet.
func (m *Model) ValidateGraph() error {
	// Each check relies on the bounds that the earlier ones establish.
	for _, validate := range []func() error{
		m.validateNodes, m.validateTexts, m.ResolvePreprocessing().validate, m.validateStrides, m.validateSizes, m.validateFileSize,
	} {
		if err := validate(); err != nil {
			return wrapInvalid(err)
		}
	}
	return nil
}

func wrapInvalid(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrInvalid, cause)
}

func (m *Model) validateTexts() error {
	if err := validateText(m.Name); err != nil {
		return fmt.Errorf("the name %w", err)
	}
	if channelCount := m.Output().Channels; len(m.Labels) != 0 && len(m.Labels) != channelCount {
		return fmt.Errorf("it has %d labels for %d units; give one label for each unit of the output", len(m.Labels), channelCount)
	}
	for i, label := range m.Labels {
		if err := validateText(label); err != nil {
			return fmt.Errorf("label %d %w", i+1, err)
		}
	}
	if len(m.Metadata) > MaxProperties {
		return fmt.Errorf("it has %d metadata entries; use at most %d", len(m.Metadata), MaxProperties)
	}
	for i, property := range m.Metadata {
		if err := errors.Join(validateText(property.Key), validateText(property.Value)); err != nil {
			return fmt.Errorf("metadata entry %d %w", i+1, err)
		}
	}
	return nil
}

// validateText lets programs print a model's text without escaping it for a terminal.
func validateText(text string) error {
	switch {
	case len(text) > MaxTextBytes:
		return fmt.Errorf("has %d bytes; shorten it to %d", len(text), MaxTextBytes)
	case !utf8.ValidString(text):
		return errors.New("is not UTF-8; save it in that encoding")
	case strings.ContainsFunc(text, unicode.IsControl):
		return fmt.Errorf("%q holds a control character; remove it", text)
	}
	return nil
}

func (m *Model) validateFileSize() error {
	if size := computeFileSize(m); size > MaxFileBytes {
		return fmt.Errorf("it takes %d bytes, over the limit of %d; use int8 or fewer weights", size, MaxFileBytes)
	}
	return nil
}

func validateLength(name string, actual int, expected int64) error {
	if int64(actual) != expected {
		return fmt.Errorf("it has %d %s where its shape needs %d"+exportAgain, actual, name, expected)
	}
	return nil
}

func validateRange(name string, values []float32, low, high float32) error {
	for i, v := range values {
		if !isBetween(v, low, high) {
			return fmt.Errorf("%s %d is %g, outside %g to %g; check that training did not diverge, and that the mean and std are right",
				name, i, v, low, high)
		}
	}
	return nil
}

func validateMagnitudes(name string, values []float32) error {
	return validateRange(name, values, -MaxMagnitude, MaxMagnitude)
}

// validatePerChannel checks values that ChannelValue reads.
func validatePerChannel(name string, values []float32, channelCount int) error {
	if len(values) > 1 && len(values) != channelCount {
		return fmt.Errorf("it has %d %ss for %d channels"+exportAgain, len(values), name, channelCount)
	}
	return validateMagnitudes(name, values)
}

// isBetween is false for NaN.
func isBetween(v, low, high float32) bool { return v >= low && v <= high }

func isBounded(v float32) bool { return isBetween(v, -MaxMagnitude, MaxMagnitude) }
