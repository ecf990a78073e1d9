package pattern

import "math/bits"

// MinHitRate is the rate below which a pattern is switched off.
const MinHitRate = 0.9

// record is how a guess fared the last 32 times.
type record struct {
	outcomes uint32 // the latest in the lowest bit
	tries    uint8
}

func (r *record) add(hit bool) {
	r.outcomes <<= 1
	if hit {
		r.outcomes |= 1
	}
	r.tries = min(r.tries+1, 32)
}

func (r record) hits() int { return bits.OnesCount32(r.outcomes) }

func (r record) rate() float64 { return float64(r.hits()) / float64(max(r.tries, 1)) }

// trusted reports whether a guess may be acted on at a place that has been
// passed so many times. Two hits do for a new page. Where earlier guesses have
// come and gone, luck would soon give two, so it takes up to ten.
func (r record) trusted(visits int) bool {
	return r.hits() >= min(max(visits-1, 2), 10) && r.rate() >= MinHitRate
}

// better orders guesses by their rate, and then by how long they have held it.
func (r record) better(other record) bool {
	return r.rate() > other.rate() || r.rate() == other.rate() && r.hits() > other.hits()
}
