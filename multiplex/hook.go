package multiplex

import (
	"context"

	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// Protocol is what a hook's package exports to be wired in.
type Protocol struct {
	// Name names its tables in the config file: [[name]].
	Name string
	// NewTable returns a table with every setting at its default.
	NewTable func() Table
}

// Table is one table of the config file: a pointer to a struct that embeds
// [Settings], and tags its own fields with `toml:"name"`.
//
// A field may be a string, bool, int, time.Duration, [Size], [Path], any
// encoding.TextUnmarshaler such as socket.Address, a struct of those, or a list
// of any of them. A single value is taken for a list of one.
type Table interface {
	// Common returns the embedded Settings.
	Common() *Settings
	// Validate checks the hook's own settings, without touching the network.
	// An error from [BadSetting] is shown with its setting's line.
	Validate() error
	// Open builds the hook. It must succeed while the upstream is down.
	Open(service *Service) (Hook, error)
}

// Hook serves the clients of one table.
type Hook interface {
	// Serve runs one client, as blocking code, until it leaves. The service
	// then closes the client's connection. Serve gives back what it has borrowed
	// in deferred calls, since a panic ends only this client.
	Serve(co *Coroutine)
	// Refuse writes the protocol's own error for a client that is not admitted.
	Refuse(client *socket.Conn, cause error)
	// Describe renders the text given to [Coroutine.Begin], which may have been
	// cut short, without literals, passwords or tokens.
	Describe(call []byte) string
	// Check reaches the upstream as far as is possible without a client's
	// credentials, and says what it found there.
	Check(ctx context.Context) (string, error)
	// Close stops background work and closes pools. The last client has left.
	Close()
}

// ScriptProxy is a [Table] through which PHP's outgoing calls may be sent.
type ScriptProxy interface {
	// ScriptRoute describes the way in, or returns false if this table has none.
	ScriptRoute() (ScriptRoute, bool)
}

// ScriptRoute is what the PHP prepend needs to know of a forward proxy.
type ScriptRoute struct {
	Listen      []socket.Address
	Intercept   []string // hosts and wildcards whose HTTPS is opened with the proxy's CA
	HookStreams bool     // PHP's streams are hooked too
}
