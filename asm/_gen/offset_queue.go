package main

// offsetQueue holds the next step offsets of an unrolled K loop in registers. On Zen 3 a loop is slower if it
// loads each offset less than one whole step before its use.
type offsetQueue struct {
	*convEmitter
	registers []reg
}

// newOffsetQueue loads the first offsets of a loop whose iterations read tapCount offsets from step+4.
func (c *convEmitter) newOffsetQueue() offsetQueue {
	q := offsetQueue{c, []reg{c.offset, c.emitter().allocateRegister()}}
	for c.variant.tapCount%len(q.registers) != 0 {
		q.registers = append(q.registers, c.emitter().allocateRegister())
	}
	for i, r := range q.registers {
		c.loadInt32(r, at(c.step, 4+4*i))
	}
	return q
}

// get returns the register that holds the offset of the iteration's step at index.
func (q offsetQueue) get(index int) reg { return q.registers[index%len(q.registers)] }

// refill replaces the offset of the step at index, after its last use.
func (q offsetQueue) refill(index int) {
	q.loadInt32(q.get(index), at(q.step, 4+4*(index+len(q.registers))))
}
