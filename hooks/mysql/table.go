package mysql

import (
	"crypto/tls"
	"os"
	"strings"

	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// Protocol wires in the [[mysql]] tables.
var Protocol = multiplex.Protocol{
	Name:     "mysql",
	NewTable: func() multiplex.Table { return &Table{Settings: multiplex.DefaultSettings()} },
}

// Table is a [[mysql]] table. docs/configuration.md describes its settings.
type Table struct {
	multiplex.Settings
	Upstream       []socket.Address `toml:"upstream"`
	Overlap        bool             `toml:"overlap"`
	TLS            bool             `toml:"tls"`
	TLSServerName  string           `toml:"tls_server_name"`
	ListenCertFile multiplex.Path   `toml:"listen_cert_file"`
	ListenKeyFile  multiplex.Path   `toml:"listen_key_file"`
	Users          []User           `toml:"users"`
	LendSocketAuth bool             `toml:"lend_socket_auth"`
}

// User is an account whose clients are too old to hand over their password at the first login.
type User struct {
	Name         string         `toml:"name"`
	PasswordFile multiplex.Path `toml:"password_file"`
}

// Validate checks the settings, and that the files that they name can be read.
func (t *Table) Validate() error {
	if len(t.Upstream) == 0 {
		return multiplex.BadSetting("upstream", `no address is given; add upstream = "host:3306" or "unix:/path"`)
	}
	if _, err := t.listenerTLS(); err != nil {
		return err
	}
	_, err := t.listedPasswords()
	return err
}

func (t *Table) listenerTLS() (*tls.Config, error) {
	certificates, err := multiplex.LoadKeyPair("listen_cert_file", t.ListenCertFile, "listen_key_file", t.ListenKeyFile)
	if len(certificates) == 0 {
		return nil, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, Certificates: certificates}, nil
}

func (t *Table) listedPasswords() (map[string]string, error) {
	passwords := map[string]string{}
	for _, user := range t.Users {
		if user.Name == "" || user.PasswordFile == "" {
			return nil, multiplex.BadSetting("users", `write each user as { name = "app", password_file = "/path" }`)
		}
		content, err := os.ReadFile(string(user.PasswordFile))
		if err != nil {
			return nil, multiplex.BadSetting("users", "the password of %q: %w; name a file that the proxy can read", user.Name, err)
		}
		passwords[user.Name] = strings.TrimRight(string(content), "\r\n")
	}
	return passwords, nil
}
