package check

import (
	"slices"
	"strings"
	"testing"
)

func TestPoolFilesAreReadAsFPMReadsThem(t *testing.T) {
	var r poolReader
	includes := r.parse("f", strings.Join([]string{
		"\ufeff[global]", "include = /etc/pools/*.conf", "[www] ; the site", "; user = nobody", "user = old\r", "user=$pool ; last wins",
		`php_value[ 'open_basedir' ] = "/a;b"`, "[other]", "user = other", "[www]", "php_admin_value[open_basedir] = /c",
	}, "\n"))
	if len(r.pools) != 2 || !slices.Equal(includes, []string{"/etc/pools/*.conf"}) {
		t.Fatalf("pools %v, includes %q", r.pools, includes)
	}
	www := r.pools[0]
	want := []poolLine{{"f:11", "php_admin_value[open_basedir]", "/c"}, {"f:7", "php_value[open_basedir]", "/a;b"}}
	if www.get("user").value != "www" || !slices.Equal(www.ini("open_basedir"), want) {
		t.Errorf("read as %+v", www)
	}
}

func FuzzPoolFile(f *testing.F) {
	f.Add("[www]\nuser = 'a' ; b\nphp_value[x] = \"$pool\n[\n=\ninclude=")
	f.Fuzz(func(t *testing.T, text string) {
		var r poolReader
		r.parse("f", text)
		settings := 0
		for _, p := range r.pools {
			settings += len(p.lines)
		}
		if settings > strings.Count(text, "=") {
			t.Errorf("%d settings in %q", settings, text)
		}
	})
}
