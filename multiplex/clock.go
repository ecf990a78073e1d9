package multiplex

import "time"

// instant is a reading of the monotonic clock alone, which is cheaper than time.Now.
type instant time.Duration

// epoch lies in the past, so that the zero instant means "long ago".
var epoch = time.Now().Add(-time.Hour)

// Monotonic reads the clock for a hook. Zero lies an hour before the process began.
func Monotonic() time.Duration { return time.Since(epoch) }

func now() instant { return instant(Monotonic()) }

func (t instant) since(earlier instant) time.Duration { return time.Duration(t - earlier) }

func (t instant) time() time.Time { return epoch.Add(time.Duration(t)) }
