package main

import (
	"errors"
	"fmt"
	"log"
	"path/filepath"

	"github.com/sparsedge/sparsedge/bench/internal/job"
	"github.com/sparsedge/sparsedge/bench/internal/network"
	"github.com/sparsedge/sparsedge/modelfmt"
)

var (
	weightTypes  = []modelfmt.DataType{modelfmt.Int8, modelfmt.Float32}
	networkPeers = []network.Peer{network.ONNXRuntime, network.TFLite, network.OpenVINO}
)

const (
	sparsedgeName = "Sparsedge"
	// verificationImageCount is a multiple of every batch size, and at least twice the largest.
	verificationImageCount = 32
)

// A runtimeKey identifies a runtime with one weight type.
type runtimeKey struct {
	name       string
	weightType modelfmt.DataType
}

func (k runtimeKey) String() string {
	if k.name == "" {
		return "-"
	}
	return fmt.Sprint(k.name, " ", k.weightType)
}

// A networkComparison holds one network's durations. A runtime without a verified candidate has none.
type networkComparison struct {
	network      network.Network
	multiplyAdds float64
	durations    map[runtimeKey]seconds
}

func (c networkComparison) getDuration(name string, t modelfmt.DataType) seconds {
	return c.durations[runtimeKey{name: name, weightType: t}]
}

// findFastest returns the fastest of the peers that is a baseline for Sparsedge's weight type t, and its ratio to
// Sparsedge. int8 is compared with both types.
func (c networkComparison) findFastest(t modelfmt.DataType, peers ...network.Peer) (fastest runtimeKey, r ratio) {
	for _, p := range peers {
		for _, peerType := range weightTypes {
			key := runtimeKey{name: p.Name, weightType: peerType}
			isBaseline := c.durations[key] > 0 && (t == modelfmt.Int8 || peerType == t)
			if isBaseline && (c.durations[fastest] == 0 || c.durations[key] < c.durations[fastest]) {
				fastest = key
			}
		}
	}
	return fastest, divideDurations(c.durations[fastest], c.getDuration(sparsedgeName, t))
}

// A verifier checks that a session's outputs follow the reference's from image to image.
type verifier struct {
	network  network.Network
	batches  [][]uint8
	expected [][]float32
}

func newVerifier(n network.Network, referenceFile network.File, imageCount int) (verifier, error) {
	batches, err := n.ReadBatches(network.TestImages, imageCount)
	if err != nil {
		return verifier{}, err
	}
	s, err := n.OpenReference(referenceFile)
	if err != nil {
		return verifier{}, err
	}
	defer s.Close()
	expected, err := s.ComputeOutputs(batches)
	return verifier{network: n, batches: batches, expected: expected}, err
}

// verifySession closes s if it fails.
func (v verifier) verifySession(s network.Session, key runtimeKey) error {
	var minCorrelation float64
	switch {
	case key.weightType == modelfmt.Float32:
		minCorrelation = 0.9999
	case key.name == sparsedgeName:
		minCorrelation = 0.8
	default:
		// A peer with an inaccurate quantizer, or with 16-bit sums that saturate, still does all of the work.
		minCorrelation = 0.1
	}
	actual, err := s.ComputeOutputs(v.batches)
	if err == nil {
		correlation := network.ComputeCorrelation(actual, v.expected)
		log.Printf("  %s: correlation %.4f", key, correlation)
		if !(correlation >= minCorrelation) {
			err = fmt.Errorf("the correlation with the reference is %.4f; expected at least %g", correlation, minCorrelation)
		}
	}
	if err != nil {
		s.Close()
	}
	return err
}

// compareNetwork times Sparsedge and each peer's fastest verified file of each type. If Sparsedge fails, it returns
// the other durations with the error.
func (b *bench) compareNetwork(n network.Network) (networkComparison, error) {
	c := networkComparison{network: n, durations: map[runtimeKey]seconds{}}
	files, err := n.ListFiles()
	if err != nil {
		return c, err
	}
	v, err := newVerifier(n, files[0], verificationImageCount)
	if err != nil {
		return c, err
	}
	var (
		keys         []runtimeKey
		runners      []job.Runner
		sparsedgeErr error
	)
	defer func() { closeRunners(runners) }()
	for _, t := range weightTypes {
		if t == modelfmt.Float32 && n.IsPrequantized {
			continue
		}
		r, multiplyAdds, err := b.openVerifiedExport(v, t)
		sparsedgeErr, c.multiplyAdds = errors.Join(sparsedgeErr, err), max(c.multiplyAdds, multiplyAdds)
		keys, runners = append(keys, runtimeKey{name: sparsedgeName, weightType: t}), append(runners, r)
		for _, p := range networkPeers {
			r, err := b.selectFastest(openVerifiedCandidates(v, p, t, files))
			if err != nil {
				return c, err
			}
			keys, runners = append(keys, runtimeKey{name: p.Name, weightType: t}), append(runners, r)
		}
	}
	durations, err := b.measureInterleaved(runners...)
	for i, duration := range durations {
		c.durations[keys[i]] = duration
	}
	return c, errors.Join(sparsedgeErr, err)
}

func (b *bench) openVerifiedExport(v verifier, t modelfmt.DataType) (r job.Runner, multiplyAdds float64, err error) {
	path, err := b.exporter.Export(v.network, t)
	if err != nil {
		return r, 0, err
	}
	multiplyAdds, err = v.network.CountMultiplyAdds(path)
	if err != nil {
		return r, 0, err
	}
	s, err := v.network.OpenSparsedge(path, b.getOptions())
	if err == nil {
		err = v.verifySession(s, runtimeKey{name: sparsedgeName, weightType: t})
	}
	if err != nil {
		return r, 0, fmt.Errorf("%s: %w", path, err)
	}
	return s.Runner, multiplyAdds, nil
}

// openVerifiedCandidates opens the files of weight type t on a peer, and logs those that it rejects.
func openVerifiedCandidates(v verifier, p network.Peer, t modelfmt.DataType, files []network.File) (runners []job.Runner) {
	key := runtimeKey{name: p.Name, weightType: t}
	for _, file := range files {
		if file.WeightType != t || !p.Accepts(file) {
			continue
		}
		s, err := p.Open(v.network, file)
		if err == nil {
			err = v.verifySession(s, key)
		}
		if err != nil {
			log.Printf("  %s: rejected on %s: %.400s", key, filepath.Base(file.Path), err)
			continue
		}
		runners = append(runners, s.Runner)
	}
	return runners
}

// forEachNetwork calls visit for each network whose name matches b.filter, and continues after an error.
func (b *bench) forEachNetwork(networks []network.Network, visit func(network.Network) error) (joined error) {
	for _, n := range networks {
		if !b.filter.MatchString(n.Name) {
			continue
		}
		log.Print(n.Name)
		if err := visit(n); err != nil {
			joined = errors.Join(joined, fmt.Errorf("%s: %w", n.Name, err))
		}
	}
	return joined
}
