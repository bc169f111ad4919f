package main

import (
	"errors"
	"fmt"
	"os"
	"text/tabwriter"
)

// listTensors prints the tensors that --output can name, up to the first unsupported operator.
func (c *command) listTensors() error {
	tensors, err := c.Source.ListTensors()
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, tensor := range tensors {
		_, _ = fmt.Fprintf(table, "%s\t%v\t%q\n", tensor.Operator, tensor.Shape, tensor.Name)
	}
	return errors.Join(table.Flush(), asUsageError(err))
}
