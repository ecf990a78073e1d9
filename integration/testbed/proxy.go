package testbed

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"syscall"

	"github.com/pelletier/go-toml/v2"
)

// Proxy is a hookproxy process. Its bed's Close fails if its log shows a data race or a panic.
type Proxy struct {
	*Process
	ConfigFile, StateDir string
	// Listen holds the config's listeners by table name, in their order: Listen["mysql"][0].
	Listen map[string][]string
}

// StartProxy runs hookproxy on the given config, and waits until every listener accepts. The check connects to
// each once. A config that has no state_dir gets a new one.
func (b *Bed) StartProxy(config string) (*Proxy, error) {
	p, err := b.NewProxy(config)
	if err != nil {
		return nil, err
	}
	return p, p.Start()
}

// NewProxy is StartProxy without the start, so that the caller can change Command or expect Start to fail.
func (b *Bed) NewProxy(config string) (*Proxy, error) {
	binary, err := Binary()
	if err != nil {
		return nil, err
	}
	p := &Proxy{ConfigFile: b.Path("config.toml"), StateDir: b.Path("state")}
	b.OnClose(p.faults) // runs after the kill that the next line arranges
	p.Process = b.process(Command{
		Args: []string{binary, "run", "--config", p.ConfigFile},
		Env:  []string{"GORACE=atexit_sleep_ms=0"},
	}, p.listening)
	return p, p.Configure(config)
}

// Configure rewrites the config file. A running proxy reads it on SIGHUP.
func (p *Proxy) Configure(config string) error {
	var file map[string]any
	_ = toml.Unmarshal([]byte(config), &file) // the proxy is the judge of a bad file
	if dir, ok := file["state_dir"].(string); ok {
		p.StateDir = dir
	} else {
		config = fmt.Sprintf("state_dir = %q\n%s", p.StateDir, config)
	}
	p.Listen = map[string][]string{}
	for name, value := range file {
		tables, _ := value.([]any)
		for _, table := range tables {
			settings, _ := table.(map[string]any)
			addrs, _ := settings["listen"].([]any)
			for _, addr := range addrs {
				p.Listen[name] = append(p.Listen[name], fmt.Sprint(addr))
			}
		}
	}
	return os.WriteFile(p.ConfigFile, []byte(config), 0o644)
}

func (p *Proxy) listening() error {
	var errs []error
	for _, addrs := range p.Listen {
		for _, addr := range addrs {
			errs = append(errs, Accepts(addr))
		}
	}
	if len(errs) == 0 {
		return errors.New("the config has no listener")
	}
	return errors.Join(errs...)
}

// Signal sends sig to the newest process, which after an upgrade is not the one that Start started.
func (p *Proxy) Signal(sig syscall.Signal) error {
	pids, err := p.PIDs()
	if err != nil {
		return err
	}
	return syscall.Kill(pids[len(pids)-1], sig)
}

// Run runs another command of the binary, such as "status" or "php-config", with this proxy's config file,
// and returns its standard output.
func (p *Proxy) Run(command string, args ...string) (string, error) {
	c := p.Command
	c.Args = append([]string{c.Args[0], command, "--config", p.ConfigFile}, args...)
	return p.bed.Run(c)
}

var fault = regexp.MustCompile(`(?m)WARNING: DATA RACE|^fatal error: |\bpanic(ked)?\b`)

func (p *Proxy) faults() error {
	log := p.Log()
	if at := fault.FindStringIndex(log); at != nil {
		return fmt.Errorf("hookproxy's log shows a fault:\n%.12000s", log[max(0, at[0]-200):])
	}
	return nil
}
