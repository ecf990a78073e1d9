//go:build !linux

package testbed

import "time"

// alarm sleeps as exactly as the runtime can.
type alarm struct{}

func newAlarm() (*alarm, error)         { return &alarm{}, nil }
func (*alarm) sleepUntil(due time.Time) { time.Sleep(time.Until(due)) }
func (*alarm) close()                   {}
