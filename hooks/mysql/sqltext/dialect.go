package sqltext

import (
	"strconv"
	"strings"
)

// Dialect is all of a session's state that changes how the server reads text.
type Dialect struct {
	// Version is the server's, as versioned comments spell it: 80403, 101114.
	Version int32
	// MariaDB tells the two families apart.
	MariaDB bool
	// Charset is character_set_client.
	Charset Charset
	// NoBackslashEscapes and ANSIQuotes are the sql_mode flags of those names.
	NoBackslashEscapes, ANSIQuotes bool
	// Foreign is set under MariaDB's ORACLE and MSSQL modes, which have their own grammar. Every statement pins.
	Foreign bool
}

// NewDialect returns the dialect of a server with the version string of its greeting, under an empty sql_mode
// and UTF-8.
func NewDialect(serverVersion string) Dialect {
	d := Dialect{MariaDB: strings.Contains(serverVersion, "MariaDB")}
	if d.MariaDB {
		// MariaDB 10 greets with this prefix, for replicas that read one digit of the version.
		serverVersion = strings.TrimPrefix(serverVersion, "5.5.5-")
	}
	for range 3 {
		rest := strings.TrimLeft(serverVersion, "0123456789")
		part, _ := strconv.ParseUint(serverVersion[:len(serverVersion)-len(rest)], 10, 8) // a missing part is 0
		d.Version = d.Version*100 + int32(part)
		serverVersion = strings.TrimPrefix(rest, ".")
	}
	return d
}

// WithMode returns d under the given sql_mode, spelled as the server reports it: upper case, with
// combinations such as ANSI expanded.
func (d Dialect) WithMode(sqlMode string) Dialect {
	d.NoBackslashEscapes, d.ANSIQuotes, d.Foreign = false, false, false
	for mode := range strings.SplitSeq(sqlMode, ",") {
		switch mode {
		case "NO_BACKSLASH_ESCAPES":
			d.NoBackslashEscapes = true
		case "ANSI_QUOTES":
			d.ANSIQuotes = true
		case "ORACLE", "MSSQL":
			d.Foreign = d.MariaDB
		}
	}
	return d
}

// WithCharset returns d under the given character_set_client, spelled as the server reports it.
func (d Dialect) WithCharset(name string) Dialect {
	charset, known := charsets[name]
	if !known {
		charset = UnknownCharset
	}
	d.Charset = charset
	return d
}

// Charset is a group of character sets whose text splits into tokens alike.
type Charset uint8

// The groups of character sets. In GBK, Big5 and SJIS the second byte of a character can be a backslash or a backtick.
const (
	UTF8 Charset = iota
	// ASCIISafe sets never use an ASCII punctuation byte inside a character.
	ASCIISafe
	GBK
	Big5
	SJIS
	// UnknownCharset makes every statement pin.
	UnknownCharset
)

// charsets leaves out swe7, which has letters where ASCII has punctuation. The four-byte characters of gb18030
// hold only digits and high bytes, so it splits as gbk does.
var charsets = func() map[string]Charset {
	byName := map[string]Charset{}
	for charset, names := range map[Charset]string{
		UTF8: "utf8 utf8mb3 utf8mb4",
		GBK:  "gbk gb18030",
		Big5: "big5",
		SJIS: "sjis cp932",
		ASCIISafe: `armscii8 ascii binary cp1250 cp1251 cp1256 cp1257 cp850 cp852 cp866 dec8 eucjpms euckr gb2312
			geostd8 greek hebrew hp8 keybcs2 koi8r koi8u latin1 latin2 latin5 latin7 macce macroman tis620 ujis`,
	} {
		for name := range strings.FieldsSeq(names) {
			byName[name] = charset
		}
	}
	return byName
}()

// pair reports whether text[i] starts a two-byte character whose second byte must not be read on its own.
func (c Charset) pair(text []byte, i int) bool {
	if c < GBK || text[i] < 0x81 || i+1 >= len(text) {
		return false
	}
	lead, trail := text[i], text[i+1]
	low := 0x40 <= trail && trail <= 0x7e
	switch c {
	case GBK:
		return lead <= 0xfe && (low || 0x80 <= trail && trail <= 0xfe)
	case Big5:
		return 0xa1 <= lead && lead <= 0xf9 && (low || 0xa1 <= trail && trail <= 0xfe)
	case SJIS:
		return (lead <= 0x9f || 0xe0 <= lead && lead <= 0xfc) && (low || 0x80 <= trail && trail <= 0xfc)
	default:
		return false
	}
}
