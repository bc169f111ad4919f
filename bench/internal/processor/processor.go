// Package processor measures the processor's peak, and hides its newer instruction sets from the peers.
package processor

// Peak is a loop of only a kernel's multiply instruction.
type Peak struct {
	Instruction string
	// MultiplyAdds is the number of multiply-adds per iteration.
	MultiplyAdds int
	Run          func(iterationCount int)
}
