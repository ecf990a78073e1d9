package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"

	"github.com/hookproxy/hookproxy/internal/config"
)

// initFlags are what a first config is made from.
type initFlags struct {
	mysql, redis, routes, intercept      []string
	mysqlListen, redisListen, httpListen string
	stateDir, socketDir, socketGroup     string
	http, force                          bool
}

func initCommand() *cobra.Command {
	var f initFlags
	command := &cobra.Command{
		Use:   "init",
		Short: "Write a config file from flags",
		Long: `Write a config to the file named by --config, or with "--config -" to standard output.
Without an upstream flag, it has MySQL and Redis on this host and a forward proxy.
A flag that is repeated gives a table for each value, on the ports that follow.`,
		Example: `  hookproxy init --mysql db.internal --redis cache.internal:6379 --http
  hookproxy init --mysql db.internal --socket-dir /run/hookproxy --socket-group www-data
  hookproxy init --route https://api.example.com`,
		Args: cobra.NoArgs,
	}
	flags := command.Flags()
	flags.StringArrayVar(&f.mysql, "mysql", nil, "the MySQL server's `address`: host[:port] or unix:/path")
	flags.StringArrayVar(&f.redis, "redis", nil, "the Redis server's `address`")
	flags.BoolVar(&f.http, "http", false, "add a forward proxy for the scripts' HTTP calls")
	flags.StringSliceVar(&f.intercept, "intercept", nil, "`hosts` whose HTTPS the forward proxy opens and pools; implies --http")
	flags.StringArrayVar(&f.routes, "route", nil, "add a listener, from port 8081 up, that leads to this `URL`")
	flags.StringVar(&f.mysqlListen, "mysql-listen", "127.0.0.1:3307", "the `address` for MySQL clients")
	flags.StringVar(&f.redisListen, "redis-listen", "127.0.0.1:6380", "the `address` for Redis clients")
	flags.StringVar(&f.httpListen, "http-listen", "127.0.0.1:3128", "the forward proxy's `address`")
	flags.StringVar(&f.socketDir, "socket-dir", "", "also listen on unix sockets in this `folder`; trace and overlap need them")
	flags.StringVar(&f.socketGroup, "socket-group", "", "the `group` that may open those sockets, such as www-data")
	flags.StringVar(&f.stateDir, "state-dir", "", "the `folder` for the admin socket, the CA and the PHP files")
	flags.BoolVar(&f.force, "force", false, "replace the file if it exists")
	command.RunE = func(command *cobra.Command, _ []string) error {
		path := configPath(command)
		if exists(path) && !f.force {
			return fmt.Errorf("%s exists; name another file with --config, or replace it with --force", path)
		}
		if path == installedConfig {
			f.useInstalledFolders()
		}
		text := f.text()
		if err := validate(text); err != nil {
			return err
		}
		if path == "-" {
			_, err := fmt.Fprint(command.OutOrStdout(), text)
			return err
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			return err
		}
		_, err := fmt.Fprintf(command.OutOrStdout(), "wrote %s; next: hookproxy check --config %[1]s\n", path)
		return err
	}
	return command
}

// useInstalledFolders names the only folders that the packaged service may write to.
func (f *initFlags) useInstalledFolders() {
	if f.stateDir == "" {
		f.stateDir = "/var/lib/hookproxy"
	}
	if f.socketDir == "" {
		f.socketDir = "/run/hookproxy"
	}
}

func (f *initFlags) text() string {
	f.http = f.http || len(f.intercept) > 0
	if len(f.mysql)+len(f.redis)+len(f.routes) == 0 && !f.http {
		f.mysql, f.redis, f.http = []string{"127.0.0.1"}, []string{"127.0.0.1"}, true
	}
	text := "# hookproxy's settings. docs/configuration.md lists them all.\n"
	if f.stateDir != "" {
		text += setting("state_dir", absolute(f.stateDir))
	}
	for i, upstream := range f.mysql {
		text += "\n# In PHP, use the host 127.0.0.1: with \"localhost\", PHP ignores the port.\n"
		text += f.serverTable("mysql", i, f.mysqlListen, withPort(upstream, "3306"))
	}
	for i, upstream := range f.redis {
		text += "\n" + f.serverTable("redis", i, f.redisListen, withPort(upstream, "6379"))
	}
	if f.http {
		text += "\n# A forward proxy. `hookproxy php-config` points an FPM pool at it.\n[[http]]\n" + setting("listen", []string{nthAddress(f.httpListen, 0)})
		if len(f.intercept) > 0 {
			text += setting("intercept", f.intercept)
		}
	}
	for i, upstream := range f.routes {
		text += "\n# A route. The script changes its base URL to this listener.\n[[http]]\n" +
			setting("listen", []string{nthAddress("127.0.0.1:8081", i)}) + setting("upstream", upstream)
	}
	return text
}

func (f *initFlags) serverTable(protocol string, n int, listen, upstream string) string {
	addresses := []string{nthAddress(listen, n)}
	if f.socketDir != "" {
		addresses = append(addresses, nthAddress("unix:"+filepath.Join(f.socketDir, protocol+".sock"), n))
	}
	text := "[[" + protocol + "]]\n" + setting("listen", addresses) + setting("upstream", upstream)
	if f.socketGroup != "" {
		text += setting("socket_group", f.socketGroup)
	}
	return text
}

func setting(name string, value any) string {
	line, _ := toml.Marshal(map[string]any{name: value}) // texts and lists of them always encode
	return string(line)
}

// nthAddress gives each further table the next port, or a numbered socket file.
func nthAddress(address string, n int) string {
	if path, isUnix := strings.CutPrefix(address, "unix:"); isUnix {
		if n > 0 {
			path = fmt.Sprintf("%s-%d.sock", strings.TrimSuffix(path, ".sock"), n+1)
		}
		return "unix:" + absolute(path)
	}
	host, port, _ := net.SplitHostPort(address)
	if number, err := strconv.Atoi(port); err == nil {
		return net.JoinHostPort(host, strconv.Itoa(number+n))
	}
	return address
}

// withPort completes an upstream that is only a host.
func withPort(address, port string) string {
	if path, isUnix := strings.CutPrefix(address, "unix:"); isUnix || strings.HasPrefix(path, "/") {
		return "unix:" + absolute(path)
	}
	if net.ParseIP(address) != nil || !strings.Contains(address, ":") {
		return net.JoinHostPort(address, port)
	}
	return address
}

// absolute is needed because a flag's path starts in the working directory, and a setting's in the config's folder.
func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil && !strings.HasPrefix(path, "${") {
		return full
	}
	return path
}

// validate reads text as a config, so that a bad flag never replaces a good file.
func validate(text string) error {
	draft, err := os.CreateTemp("", "hookproxy-*.toml")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = draft.WriteString(text)
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	if _, err := config.Load(draft.Name(), protocols); err != nil {
		return errors.New("these flags make a bad config, so nothing was written:\n" + strings.ReplaceAll(err.Error(), draft.Name()+":", "line "))
	}
	return nil
}
