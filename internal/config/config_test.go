package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

type testTable struct {
	multiplex.Settings
	Upstream socket.Address `toml:"upstream"`
	Overlap  bool           `toml:"overlap"`
	Limit    multiplex.Size `toml:"limit"`
	Users    []struct {
		Name string `toml:"name"`
	} `toml:"users"`
}

func (t *testTable) Open(*multiplex.Service) (multiplex.Hook, error) { return nil, nil }
func (t *testTable) Validate() error {
	if t.Upstream.Target == "" {
		return multiplex.BadSetting("upstream", "is missing")
	}
	return nil
}

var protocols = []multiplex.Protocol{{Name: "mysql", NewTable: func() multiplex.Table {
	return &testTable{Settings: multiplex.DefaultSettings()}
}}}

func load(t testing.TB, folder, text string) (*Config, error) {
	path := filepath.Join(folder, "config.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path, protocols)
}

const clean = `[[mysql]]
listen = ["127.0.0.1:3307"]
upstream = "db:3306"
pool_size = 4
overlap = true
wait_timeout = "2s"
`

func TestAFileAsPeopleSaveItMeansTheSameAsACleanOne(t *testing.T) {
	t.Setenv("DB_HOST", "db")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want, err := load(t, t.TempDir(), clean)
	if err != nil {
		t.Fatal(err)
	}
	if s := want.Tables[0].Common(); s.PoolSize != 4 || s.WaitTimeout != 2*time.Second || s.SocketMode != 0o660 {
		t.Fatalf("%+v", s)
	}
	edit := func(from, to string) string { return strings.Replace(clean, from, to, 1) }
	for name, text := range map[string]string{
		"byte order mark":   "\ufeff" + clean,
		"UTF-16":            utf16,
		"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
		"single brackets":   edit("[[mysql]]", "[mysql]"),
		"no list":           edit(`["127.0.0.1:3307"]`, `"127.0.0.1:3307"`),
		"quoted number":     edit("= 4", `= "4"`),
		"quoted boolean":    edit("true", `"True"`),
		"spaces":            edit(`"db:3306"`, `" db:3306 "`),
		"space before unit": edit("2s", "2 s"),
		"variables":         edit("db:3306", "${DB_HOST}:${DB_PORT_UNSET:-3306}"),
	} {
		if got, err := load(t, t.TempDir(), text); err != nil || !got.Tables[0].Same(want.Tables[0]) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAMistakeIsNamedByLineCauseAndFix(t *testing.T) {
	second := "[[mysql]]\nupstream = 'db:1'\n"
	for added, want := range map[string]string{
		"poolsize = 1":                      `:7: unknown setting "poolsize"; did you mean "pool_size"?`,
		"state_dir = '/x'":                  `:7: unknown setting "state_dir"; it belongs at the top of the file`,
		"[[msyql]]":                         `:7: unknown setting "msyql"; did you mean "mysql"?`,
		"max_clients = 'many'":              `:7: max_clients: must be a whole number`,
		"max_clients = -1":                  `:7: max_clients: must be a whole number`,
		"call_timeout = 30":                 `:7: call_timeout: must be a time with its unit`,
		"socket_mode = 660":                 `:7: socket_mode: a bare number could be octal or decimal`,
		"limit = 'big'":                     `:7: limit: "big" is not a size`,
		"allow = ['lan']":                   `:7: allow: "lan" is not a network`,
		"ca_file = 'gone.pem'":              `:7: ca_file: open `,
		"cert_file = 'a.pem'":               `:7: cert_file: a certificate needs its key`,
		"ca_file = '${UNSET_X}'":            `:7: ca_file: the environment variable UNSET_X is not set`,
		"ca_file = “a”":                     `replace the curly quotes`,
		"pool_size = 5":                     `:7: `,
		"[[mysql.users]]\nnane = 'a'":       `:8: unknown setting "nane"; did you mean "name"?`,
		"[[mysql]]\nlisten = 'localhost:1'": `:7: upstream: is missing`,
		second:                              `:7: listen: no address is given`,
		second + "listen = ['3307']":        `:9: listen: "3307" is not an address`,
		second + "listen = ['a:99999']":     `:9: listen: "a:99999" has a bad port`,
		second + "listen = ['/run/a.sock']": `:9: listen: "/run/a.sock" is a path; write a unix socket as "unix:/run/a.sock"`,
		second + "listen = ':3308'":         `:9: listen: ":3308" can be reached from other hosts`,
		second + "listen='127.0.0.1:3307'":  `:9: listen: "127.0.0.1:3307" is already taken on line 2`,
		second + "listen = 'unix:/" + strings.Repeat("x", 120) + "'": `is too long: 121 bytes`,
	} {
		if _, err := load(t, t.TempDir(), clean+added); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", added, err, want)
		}
	}
}

func TestRelativePathsStartAtTheConfigsFolder(t *testing.T) {
	folder := t.TempDir()
	config, err := load(t, folder, "[[mysql]]\nlisten = 'localhost:1'\nupstream = 'unix:s'")
	if err != nil {
		t.Fatal(err)
	}
	if got := config.Tables[0].Table.(*testTable).Upstream.Target; got != folder+"/s" || string(config.StateDir) != folder+"/config.state" {
		t.Fatalf("upstream %s, state_dir %s", got, config.StateDir)
	}
}

func FuzzAnyFileIsReadOrRefusedByName(f *testing.F) {
	f.Add(clean)
	f.Add("mysql = [{listen = 1, users = [{name = []}]}, 2]\n[a.b]\nc.d = 1")
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "_file") {
			return // it would read the files that it names
		}
		if _, err := load(t, folder, text); err != nil && !strings.Contains(err.Error(), "config.toml") {
			t.Fatal(err)
		}
	})
}
