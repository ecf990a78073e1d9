package php

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

var errNoMySQLSocket = errors.New(`--mysql-socket needs a [[mysql]] table that listens on "unix:/path"`)

// mysqlSocketSettings name the socket that PHP uses for the host "localhost".
var mysqlSocketSettings = []string{"mysqli.default_socket", "pdo_mysql.default_socket"}

// PoolLines returns the lines that hook an FPM pool. With mysqlSocket, they also point "localhost" at the proxy.
// iniRoots are the files that php.ini is known to name as curl.cainfo.
func (s *Setup) PoolLines(mysqlSocket bool, iniRoots []string) (string, error) {
	if err := s.checkPaths(); err != nil {
		return "", err
	}
	var lines strings.Builder
	set := func(name, value string) { fmt.Fprintf(&lines, "php_admin_value[%s] = \"%s\"\n", name, value) }
	set("auto_prepend_file", s.Prepend())
	if len(s.Forward.Intercept) > 0 {
		// FPM expands ${curl.cainfo} to the value in php.ini. If there is one, the line names no setting, and
		// the site keeps its roots. The prepend then has its HTTPS tunnelled.
		name := "curl.cainfo${curl.cainfo}"
		if len(s.CAFiles) > 0 && !slices.ContainsFunc(iniRoots, s.LacksRoots) {
			name = "curl.cainfo"
		}
		// As a php_value it yields to a site's php_admin_value, wherever that stands, and to an earlier php_value.
		fmt.Fprintf(&lines, "php_value[%s] = \"%s\"\n", name, s.curlTrust())
	}
	if mysqlSocket {
		if s.MySQLSocket == "" {
			return "", errNoMySQLSocket
		}
		for _, name := range mysqlSocketSettings {
			set(name, s.MySQLSocket)
		}
	}
	return lines.String(), nil
}
