package testbed

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// alarm sleeps exactly. In an idle process, time.Sleep rounds up to a millisecond; a timerfd does not.
type alarm struct {
	fd   int
	file *os.File // fd, as the netpoller knows it
}

func newAlarm() (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	return &alarm{fd: fd, file: os.NewFile(uintptr(fd), "timerfd")}, err
}

func (a *alarm) sleepUntil(due time.Time) {
	wait := time.Until(due)
	if wait <= 0 {
		return
	}
	if unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(wait.Nanoseconds())}, nil) == nil {
		var expirations [8]byte
		_, _ = a.file.Read(expirations[:])
	}
}

func (a *alarm) close() { _ = a.file.Close() }
