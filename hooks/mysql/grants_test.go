package mysql

import (
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
)

func readGrants(lines string) (g grants) {
	for line := range strings.SplitSeq(lines, "\n") {
		g.add([]byte(line), sqltext.NewDialect("8.4.0"))
	}
	return g
}

func TestTriggersCountAsVisibleOnlyWithTheRight(t *testing.T) {
	for lines, want := range map[string]bool{
		"GRANT ALL PRIVILEGES ON *.* TO `u`@`%`":                                        true,
		"GRANT SELECT, TRIGGER ON `my_db`.* TO `u`@`%`":                                 true,
		"GRANT TRIGGER ON `my\\_%`.* TO `u`@`%`":                                        true,
		`GRANT TRIGGER ON "my_db"."t" TO "u"@"%"`:                                       true,
		"GRANT TRIGGER ON `my\\_`.* TO `u`@`%`":                                         false,
		"GRANT TRIGGER ON `my%`.`t` TO `u`@`%`":                                         false,
		"GRANT TRIGGER ON `my_db`.`other` TO `u`@`%`":                                   false,
		"GRANT SELECT (`TRIGGER`), INSERT ON `my_db`.`t` TO `u`@`%`":                    false,
		"GRANT ALL ON PROCEDURE `my_db`.`t` TO `u`@`%`":                                 false,
		"GRANT `TRIGGER`@`%` TO `u`@`%`":                                                false,
		"GRANT TRIGGER ON *.* TO `u`@`%`\nREVOKE TRIGGER ON `my_db`.* FROM `u`@`%`":     false,
		"GRANT USAGE ON *.* TO `u`@`%` IDENTIFIED BY PASSWORD 'GRANT ALL ON *.* TO me'": false,
	} {
		if g := readGrants(lines); g.seesTriggers("my_db", "t") != want {
			t.Errorf("%s: want %v", lines, want)
		}
	}
}

func TestOnlyGlobalRightsKillOtherUsersClients(t *testing.T) {
	for lines, want := range map[string]bool{
		"GRANT ALL PRIVILEGES ON *.* TO u":           true,
		"GRANT CONNECTION ADMIN ON *.* TO u":         true,
		"GRANT CONNECTION_ADMIN,SHOW_X ON *.* TO u":  true,
		"GRANT ALL PRIVILEGES ON `%`.* TO u":         false,
		"GRANT PROCESS, SERVICE_ADMIN ON *.* TO u":   false,
		"GRANT PROXY ON ``@`%` TO u WITH GRANT ALL ": false,
	} {
		if readGrants(lines).killsAny != want {
			t.Errorf("%s: want %v", lines, want)
		}
	}
}

func FuzzGrants(f *testing.F) {
	f.Add("GRANT TRIGGER ON `my\\_%`.* TO `u`@`%`")
	f.Fuzz(func(t *testing.T, lines string) {
		g, upper := readGrants(lines), strings.ToUpper(lines)
		if g.seesTriggers("my_db", "t") && !strings.Contains(upper, "ALL") && !strings.Contains(upper, "TRIGGER") {
			t.Error("a right came from nowhere")
		}
	})
}
