package mysql_test

import (
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

const goDriver = "github.com/go-sql-driver/mysql"

// driverSuite is the Go driver's own test program, built from the module cache.
type driverSuite struct {
	binary, dir string
	// tests are those in the files that use a server. The others need none, and one dials the internet.
	tests []string
}

func buildDriverSuite(t *testing.T) *driverSuite {
	return testbed.Once(t, goDriver, func(tb *testbed.T) *driverSuite {
		root, err := testbed.ModuleRoot()
		tb.Check(err)
		s := &driverSuite{binary: tb.Path("driver.test")}
		_, err = tb.Run(testbed.Command{Args: []string{"go", "test", "-c", "-vet=off", "-o", s.binary, goDriver}, Dir: root})
		tb.Check(err)
		s.dir, err = tb.Run(testbed.Command{Args: []string{"go", "list", "-f", "{{.Dir}}", goDriver}, Dir: root})
		tb.Check(err)
		s.dir = strings.TrimSpace(s.dir)
		files, err := filepath.Glob(s.dir + "/*_test.go")
		tb.Check(err)
		for _, file := range files {
			if source := readFile(t, file); strings.Contains(source, "runTests") {
				for _, match := range regexp.MustCompile(`(?m)^func (Test\w+)`).FindAllStringSubmatch(source, -1) {
					s.tests = append(s.tests, match[1])
				}
			}
		}
		return s
	})
}

// run returns the names of the tests by their verdict: PASS, FAIL or SKIP.
func (s *driverSuite) run(tb *testbed.T, address string, tests []string) (verdicts map[string][]string, output string) {
	output, err := tb.Run(testbed.Command{
		Args: []string{s.binary, "-test.v", "-test.parallel=8", "-test.run=^(" + strings.Join(tests, "|") + ")$"},
		Dir:  s.dir,
		Env: []string{
			"MYSQL_TEST_ADDR=" + address, "MYSQL_TEST_DBNAME=" + testbed.MySQLSchema, "MYSQL_TEST_CONCURRENT=1",
			"MYSQL_TEST_USER=" + testbed.MySQLUser, "MYSQL_TEST_PASS=" + testbed.MySQLPassword,
		},
	})
	if _, failed := errors.AsType[*exec.ExitError](err); !failed {
		tb.Check(err)
	}
	verdicts = map[string][]string{}
	for _, match := range regexp.MustCompile(`(?m)^--- (\w+): (\w+)`).FindAllStringSubmatch(output, -1) {
		verdicts[match[1]] = append(verdicts[match[1]], match[2])
	}
	return verdicts, output
}

func TestTheGoDriversOwnSuitePassesWhereItPassesDirectly(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb, suite := testbed.For(t), buildDriverSuite(t)
		ca := tb.CA()
		cert := tb.Cert(ca)
		db := tb.MySQL(flavor, "--max-connections=60", "--max-allowed-packet=2M", "--ssl-cert="+cert.File, "--ssl-key="+cert.KeyFile)
		tb.Check(db.Exec("GRANT ALL ON *.* TO " + testbed.MySQLUser))
		address := tb.Addr()
		tb.Proxy("[[mysql]]\nlisten = [%q]\nupstream = %q\nlisten_cert_file = %q\nlisten_key_file = %q\ntls = true\nca_file = %q",
			address, db.Addr, cert.File, cert.KeyFile, ca.File)

		// Without performance_schema the suite skips its test of connection attributes, which the greeting does not offer.
		proxied, output := suite.run(tb, address, suite.tests)
		t.Logf("of %d tests, %d pass through the proxy, and these are skipped: %v", len(suite.tests), len(proxied["PASS"]), proxied["SKIP"])
		others := slices.DeleteFunc(slices.Clone(suite.tests), func(name string) bool { return slices.Contains(proxied["PASS"], name) })
		if len(others) > len(suite.tests)/10 {
			t.Fatal(output)
		}
		if direct, _ := suite.run(tb, db.Addr, others); len(direct["PASS"]) > 0 {
			t.Errorf("these pass only directly: %v\n%s", direct["PASS"], regexp.MustCompile(`(?m)^(=== | *--- PASS).*\n`).ReplaceAllString(output, ""))
		}
	})
}
