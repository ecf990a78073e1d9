package server

import (
	"cmp"
	"crypto/sha256"
	"io"
	"net"
	"os"
	"reflect"
	"slices"

	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/internal/admin"
	"github.com/hookproxy/hookproxy/internal/config"
	"github.com/hookproxy/hookproxy/internal/php"
	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// table is a table of the config at work.
type table struct {
	config.Table
	files   string // a digest of the files that its settings name
	service *multiplex.Service
}

// change is a config that is being put to work.
type change struct {
	tables    []*table
	endpoints []endpoint
	listeners []*listener // one for each endpoint
	undo      []func()
}

// apply makes next the running config. All that can fail comes first, and is undone if any of it does.
func (s *server) apply(next *config.Config, parent *parent) error {
	var c change
	setup := next.PHPSetup()
	if err := s.prepare(&c, next, setup, parent); err != nil {
		for _, undo := range slices.Backward(c.undo) {
			undo()
		}
		return err
	}

	s.log.Configure(next.LogLevel, next.LogFormat)
	s.runtime.SetSlowCall(next.SlowCall)
	if exposure := cmp.Or(Exposure(setup.StateDir, os.Geteuid()), Exposure(setup.Dir, os.Geteuid())); exposure != "" {
		s.log.Warn(exposure)
	}
	s.scripts.Use(setup)
	previous := s.tables
	s.config, s.tables = next, c.tables
	var services []*multiplex.Service
	for _, t := range c.tables {
		services = append(services, t.service)
	}
	s.admin.SetServices(services)
	for i, l := range c.listeners {
		s.listeners[l.address] = l
		l.serve(c.endpoints[i], s.runtime)
	}
	s.publishListeners()

	for address, l := range s.listeners {
		// A replaced table's listeners outlast it for a while.
		if !slices.Contains(c.listeners, l) && l.endpoint.service == nil {
			s.closeListener(address)
		}
	}
	for _, t := range previous {
		if !slices.Contains(services, t.service) {
			s.retire(t.service)
		}
	}
	return nil
}

// prepare keeps this order: hooks make the CA, the PHP files hold it, and no listener accepts before they exist.
func (s *server) prepare(c *change, next *config.Config, setup *php.Setup, parent *parent) error {
	if err := s.openTables(c, next); err != nil {
		return err
	}
	if s.config != nil {
		c.undo = append(c.undo, func() { _ = s.config.PHPSetup().Install() })
	}
	if err := install(setup); err != nil {
		return next.Locate(multiplex.BadSetting(phpDirSetting(next), "%w", err))
	}
	c.endpoints = s.endpoints(next, setup, c.tables)
	for _, e := range c.endpoints {
		l, err := s.listen(c, e, parent)
		if err != nil {
			return e.locate(multiplex.BadSetting(e.setting, "%w", err))
		}
		c.listeners = append(c.listeners, l)
	}
	return nil
}

func install(setup *php.Setup) error {
	if err := makeSafeDir(setup.Dir); err != nil {
		return err
	}
	return setup.Install()
}

func phpDirSetting(c *config.Config) string {
	if c.PHP.Dir != "" {
		return "php.dir"
	}
	return "state_dir"
}

// openTables keeps the service of each table that is unchanged, with its pools and clients.
func (s *server) openTables(c *change, next *config.Config) error {
	for _, settings := range next.Tables {
		t := &table{Table: settings, files: digestFiles(settings.Table)}
		if i := slices.IndexFunc(s.tables, func(old *table) bool { return old.files == t.files && old.Same(settings) }); i >= 0 {
			t.service = s.tables[i].service
		} else {
			var err error
			if t.service, err = s.runtime.Open(settings.Protocol, settings.Table); err != nil {
				return settings.Locate(err)
			}
			c.undo = append(c.undo, t.service.Close)
		}
		c.tables = append(c.tables, t)
	}
	return nil
}

// endpoints lists all that a config listens on.
func (s *server) endpoints(c *config.Config, setup *php.Setup, tables []*table) []endpoint {
	all := []endpoint{
		s.adminEndpoint(admin.SocketPath(string(c.StateDir)), c),
		{address: socket.Unix(setup.SocketPath()), access: setup.Access, admit: s.scripts.Admit, locate: c.Locate, setting: "state_dir"},
	}
	monitors := multiplex.Settings{Allow: c.MetricsAllow, SocketMode: multiplex.DefaultSettings().SocketMode}
	for _, address := range c.MetricsListen {
		all = append(all, endpoint{address: address, access: monitors.Access(), locate: c.Locate, setting: "metrics_listen",
			admit: func(conn net.Conn) {
				if peer := socket.NewConn(conn).Peer(); !monitors.Admits(peer) {
					s.log.Warn("monitor refused; it is not in metrics_allow", zap.Stringer("client", peer))
					_ = conn.Close()
					return
				}
				s.admin.AdmitMonitor(conn)
			}})
	}
	for _, t := range tables {
		for _, address := range t.Common().Listen {
			all = append(all, endpoint{address: address, access: t.Common().Access(), service: t.service, table: t.Table.Table,
				admit: t.service.Admit, locate: t.Locate, setting: "listen"})
		}
	}
	return all
}

func (s *server) adminEndpoint(path string, c *config.Config) endpoint {
	return endpoint{address: socket.Unix(path), access: socket.Access{Mode: 0o600}, admit: s.admin.AdmitOperator, locate: c.Locate, setting: "state_dir"}
}

// digestFiles sums up the files that a table names, so that a new certificate or password counts as a change.
func digestFiles(settings multiplex.Table) string {
	digest := sha256.New()
	var visit func(reflect.Value)
	visit = func(v reflect.Value) {
		switch {
		case !v.IsValid():
		case v.Type() == reflect.TypeFor[multiplex.Path]():
			content, _ := os.ReadFile(v.String()) // a file that is needed and missing fails the table's Open
			_, _ = digest.Write(content)
			_, _ = io.WriteString(digest, "\x00")
		case v.Kind() == reflect.Pointer:
			visit(v.Elem())
		case v.Kind() == reflect.Slice:
			for _, item := range v.Seq2() {
				visit(item)
			}
		case v.Kind() == reflect.Struct:
			for _, field := range v.Fields() {
				visit(field)
			}
		}
	}
	visit(reflect.ValueOf(settings))
	return string(digest.Sum(nil))
}
