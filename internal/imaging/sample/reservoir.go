// Package sample draws bounded random samples from streams of images or of their crops.
package sample

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// Reservoir is a bounded random sample of a stream. Each item has an exponentially distributed key, and
// the sample is the items with the lowest keys. An item whose key is too high is never constructed.
type Reservoir[T any] struct {
	random       *rand.Rand
	entries      []reservoirEntry[T]
	cost, budget int64
	minCount     int
	// cutoff is the lowest key evicted. No higher key can enter the sample.
	cutoff float64
}

type reservoirEntry[T any] struct {
	item T
	key  float64
	cost int64
}

// NewReservoir returns an empty sample whose items cost at most budget in total, except that it
// retains minCount items at any cost. With a cost of 1 for each item, budget is the capacity.
func NewReservoir[T any](budget int64, minCount int, random *rand.Rand) *Reservoir[T] {
	return &Reservoir[T]{random: random, budget: budget, minCount: minCount, cutoff: math.Inf(1)}
}

// OfferIndexed offers count items of the given cost, each once. It calls load, in increasing order of
// index, for those that enter the sample. The sample exceeds its budget by at most a quarter meanwhile.
func (r *Reservoir[T]) OfferIndexed(count, cost int64, load func(index int64) T) {
	for index := int64(0); ; index++ {
		// The number of consecutive keys above cutoff is geometrically distributed.
		gap := r.random.ExpFloat64() / r.cutoff
		if gap >= float64(count-index) {
			return
		}
		index += int64(gap)
		key := -math.Log1p(r.random.Float64() * math.Expm1(-r.cutoff))
		r.insert(reservoirEntry[T]{item: load(index), key: key, cost: cost}, r.budget+r.budget/4)
	}
}

// OfferRandom offers count interchangeable items of the given cost. It calls draw, which returns a random
// item, for those that enter the sample. The sample reaches at most twice its budget meanwhile.
func (r *Reservoir[T]) OfferRandom(count, cost int64, draw func() T) {
	key := 0.0
	for remaining := count; remaining > 0; remaining-- {
		key += r.random.ExpFloat64() / float64(remaining) // The next order statistic of the keys.
		if key >= r.cutoff {
			return
		}
		r.insert(reservoirEntry[T]{item: draw(), key: key, cost: cost}, 2*r.budget)
	}
}

// Items returns the sample, in increasing order of key, which is a random order.
func (r *Reservoir[T]) Items() []T {
	r.evict()
	items := make([]T, len(r.entries))
	for i, entry := range r.entries {
		items[i] = entry.item
	}
	return items
}

func (r *Reservoir[T]) insert(entry reservoirEntry[T], maxCost int64) {
	r.entries = append(r.entries, entry)
	r.cost += entry.cost
	if r.cost > maxCost {
		r.evict()
	}
}

// evict sorts the entries, and removes those with the highest keys until the rest fit the budget.
func (r *Reservoir[T]) evict() {
	slices.SortFunc(r.entries, func(a, b reservoirEntry[T]) int { return cmp.Compare(a.key, b.key) })
	for n := len(r.entries); r.cost > r.budget && n > r.minCount; n-- {
		r.cost -= r.entries[n-1].cost
		r.cutoff = r.entries[n-1].key
		r.entries = slices.Delete(r.entries, n-1, n)
	}
}
