package socket

import (
	"fmt"
	"runtime/debug"
)

// OnSpareStack runs work on a goroutine of its own and waits for it, so that the deep stack which
// cryptography needs does not stay with an idle client. A panic in work goes on in the caller.
func OnSpareStack(work func() error) (err error) {
	panicked := make(chan string)
	go func() {
		defer close(panicked)
		defer func() {
			if cause := recover(); cause != nil {
				panicked <- fmt.Sprintf("%v\n%s", cause, debug.Stack())
			}
		}()
		err = work()
	}()
	if cause, ok := <-panicked; ok {
		panic(cause)
	}
	return err
}
