package frames

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCanAllocate(t *testing.T) {
	assert.True(t, canAllocate(8<<20))
	assert.False(t, canAllocate(math.MaxInt64))
}
