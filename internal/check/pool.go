package check

import (
	"cmp"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/hookproxy/hookproxy/internal/php"
)

// neededFunctions are those without which the prepend hooks less, or nothing.
var neededFunctions = []string{"stream_socket_client", "stream_set_timeout", "fwrite", "fgets", "ini_get", "getenv", "putenv"}

// proxyVariables are those that curl prefers to ours, or that the prepend leaves alone.
var proxyVariables = []string{"http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"}

// PoolFile looks for what would break the pages of an FPM pool, or leave them unhooked.
func (r *Report) PoolFile(path string) {
	pools, err := readPools(path)
	if err != nil {
		r.Add(Problem, "cannot read the pool file: %v", err)
		return
	}
	if len(pools) == 0 {
		r.Add(Problem, "%s holds no FPM pool; name a file such as /etc/php/8.2/fpm/pool.d/www.conf", path)
	}
	setup := r.config.PHPSetup()
	for _, p := range pools {
		own := &Report{config: r.config}
		own.prepend(path, p, setup)
		own.confinement(p, setup)
		own.outgoing(p, setup)
		own.trust(p, setup)
		own.permissions(p, setup)
		own.capacity(p)
		if len(own.Findings) == 0 {
			own.Add(OK, "%s: pool [%s] is hooked, and nothing conflicts", path, p.name)
		}
		for _, finding := range own.Findings {
			r.Add(finding.Level, "%s", finding.Text)
		}
	}
}

// usualPools match the pool files of Debian, Alpine, Red Hat and PHP's image.
var usualPools = []string{"/etc/php/*/fpm/pool.d/*.conf", "/etc/php*/php-fpm.d/*.conf", "/etc/php-fpm.d/*.conf", "/usr/local/etc/php-fpm.d/*.conf"}

// Obstacles returns what would clash with php-config's lines in the given pool files or, with none, in this host's.
// It also returns the files that their php.ini names as curl.cainfo.
func Obstacles(setup *php.Setup, paths []string) (found []Finding, iniRoots []string) {
	var r Report
	named := len(paths) > 0
	for i := 0; !named && i < len(usualPools); i++ {
		files, _ := filepath.Glob(usualPools[i])
		paths = append(paths, files...)
	}
	for _, path := range paths {
		pools, err := readPools(path)
		if err != nil && named {
			r.Add(Problem, "cannot read the pool file: %v", err)
		}
		for _, p := range pools {
			r.rivals(p, setup)
			r.confinement(p, setup)
			r.trust(p, setup)
			iniRoots = append(iniRoots, p.phpINI.get("curl.cainfo").value)
		}
	}
	return r.Findings, iniRoots
}

// rivals checks for other prepends, and reports whether the proxy's is named.
func (r *Report) rivals(p *pool, setup *php.Setup) (hooked bool) {
	for _, line := range p.ini("auto_prepend_file") {
		switch {
		case line.value == setup.Prepend():
			hooked = true
		case line.value == "" || strings.EqualFold(line.value, "none"):
			r.Add(Problem, "%s: this empty auto_prepend_file can hide the proxy's; remove the line", line.place)
		default:
			r.Add(Problem, "%s: PHP runs only one auto_prepend_file, so this one and the proxy's conflict; "+
				"replace the line with env[HOOKPROXY_SITE_PREPEND] = %s, and the proxy's runs it", line.place, line.value)
		}
	}
	return hooked
}

func (r *Report) prepend(path string, p *pool, setup *php.Setup) {
	if !r.rivals(p, setup) {
		r.Add(Warning, "%s: pool [%s] is not hooked; add the lines that hookproxy php-config prints", path, p.name)
	} else if !exists(setup.Prepend()) {
		r.Add(Problem, "%s is missing, which fails every page; start the proxy once before you reload FPM", setup.Prepend())
	}
}

// confinement checks the settings that keep PHP from the prepend, or the prepend from its work.
func (r *Report) confinement(p *pool, setup *php.Setup) {
	if root := p.get("chroot"); root.value != "" && !exists(filepath.Join(root.value, setup.Prepend())) {
		r.Add(Problem, "%s: the prepend is missing inside this chroot, which fails every page; mount %s and %s there at the same paths",
			root.place, setup.Dir, setup.StateDir)
	}
	if lines := p.effective("open_basedir"); len(lines) > 0 && lines[0].value != "" {
		inside := func(base string) bool {
			return base != "" && strings.HasPrefix(resolve(setup.Dir)+"/", strings.TrimSuffix(resolve(base), "/")+"/")
		}
		if !slices.ContainsFunc(filepath.SplitList(lines[0].value), inside) {
			r.Add(Problem, "%s: open_basedir shuts out the prepend, which fails every page; add :%s to it, or set [php] dir to a folder inside it",
				lines[0].place, setup.Dir)
		}
	}
	for _, line := range p.effective("disable_functions") {
		for _, name := range strings.Fields(strings.ReplaceAll(line.value, ",", " ")) {
			if slices.Contains(neededFunctions, name) {
				r.Add(Problem, "%s: disable_functions has %s, which the prepend needs to hook a script; allow it", line.place, name)
			}
		}
	}
}

func resolve(path string) string {
	resolved, _ := filepath.EvalSymlinks(path) // a path that does not exist yet stands as it is
	return cmp.Or(resolved, filepath.Clean(path))
}

// outgoing checks the settings that take HTTP calls past the proxy, or past its pools.
func (r *Report) outgoing(p *pool, setup *php.Setup) {
	if setup.Forward.Address == "" {
		return
	}
	for _, name := range proxyVariables {
		if line := p.get("env[" + name + "]"); line.value != "" {
			r.Add(Warning, "%s: curl obeys this %s, and so goes past hookproxy; remove it, or make it the [[http]] table's parent proxy", line.place, name)
		}
	}
}

// trust checks the CA files that keep curl from trusting the proxy.
func (r *Report) trust(p *pool, setup *php.Setup) {
	if len(setup.Forward.Intercept) == 0 {
		return
	}
	for _, line := range p.ini("curl.cainfo") {
		if filepath.Dir(line.value) != setup.Dir {
			r.Add(Problem, "%s: PHP takes only one curl.cainfo, so either no HTTPS is pooled or, if this is a php_value below the proxy's, its roots are lost; "+
				"remove the line, add %q to [php] ca_files, and apply php-config's lines again", line.place, line.value)
		}
	}
	if line := p.phpINI.get("curl.cainfo"); setup.LacksRoots(line.value) {
		r.Add(Problem, "%s: curl cannot trust both this curl.cainfo and the proxy, as pooled HTTPS needs; "+
			"add %q to [php] ca_files, and apply php-config's lines again", line.place, line.value)
	}
	for _, line := range p.effective("openssl.cafile") {
		r.Add(Problem, "%s: openssl.cafile overrides curl.cainfo, so no HTTPS is pooled; remove the line, and add %q to [php] ca_files", line.place, line.value)
	}
}

// permissions checks, by owners and modes, what exists already.
func (r *Report) permissions(p *pool, setup *php.Setup) {
	line := p.get("user")
	account, err := user.Lookup(line.value)
	if err != nil || account.Uid == "0" {
		return
	}
	groups, _ := account.GroupIds() // without them, only the pool's group counts
	if group, err := user.LookupGroup(p.get("group").value); err == nil {
		groups = append(groups, group.Gid)
	}
	who := identity{account.Uid, groups}
	if closed := who.barrier(setup.Prepend(), 4); closed != "" {
		r.Add(Problem, "%s: %s cannot read the prepend, which fails every page: %s is closed to it; open that, or set [php] dir", line.place, line.value, closed)
	}
	for _, table := range r.config.Tables {
		for _, address := range table.Common().Listen {
			if !address.IsUnix() {
				continue
			}
			if closed := who.barrier(address.Target, 2); closed != "" {
				r.Add(Problem, "%s: %s cannot open %s: %s is closed to it; set socket_group to a group of that user", line.place, line.value, address, closed)
			}
		}
	}
}

type identity struct {
	uid    string
	groups []string
}

// barrier returns the file, or a folder on the way to it, that denies the access named by a mode's bit.
func (who identity) barrier(path string, bit fs.FileMode) string {
	for path = resolve(path); path != "/"; path, bit = filepath.Dir(path), 1 {
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		owner, mode := info.Sys().(*syscall.Stat_t), info.Mode()
		if strconv.Itoa(int(owner.Uid)) == who.uid {
			mode >>= 6
		} else if slices.Contains(who.groups, strconv.Itoa(int(owner.Gid))) {
			mode >>= 3
		}
		if mode&bit == 0 {
			return path
		}
	}
	return ""
}

func (r *Report) capacity(p *pool) {
	line := p.get("pm.max_children")
	workers, _ := strconv.Atoi(line.value) // FPM is the judge of a bad number
	for _, table := range r.config.Tables {
		if limit := table.Common().MaxClients; limit > 0 && workers > limit {
			r.Add(Warning, "%s: %d workers are more than [[%s]] admits; raise its max_clients from %d", line.place, workers, table.Protocol, limit)
		}
	}
}
