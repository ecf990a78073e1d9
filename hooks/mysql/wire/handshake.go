package wire

import (
	"encoding/binary"
	"errors"
	"slices"

	proto "github.com/go-mysql-org/go-mysql/mysql"
)

// ScrambleSize is the length of the challenge in a greeting.
const ScrambleSize = 20

// ErrOldProtocol reports a peer that speaks only the protocol from before MySQL 4.1.
var ErrOldProtocol = errors.New("the peer does not speak MySQL protocol 4.1")

const protocol41 = proto.CLIENT_PROTOCOL_41 | proto.CLIENT_SECURE_CONNECTION

// Greeting is the first packet that a server sends.
type Greeting struct {
	Version      string
	ConnectionID uint32
	Scramble     [ScrambleSize]byte
	Capabilities uint32
	Collation    byte
	Status       uint16
	Plugin       string
}

// ParseGreeting decodes a greeting. A server that refuses the connection sends an *Error instead.
func ParseGreeting(p []byte) (g Greeting, err error) {
	if IsError(p) {
		return g, ParseError(p)
	}
	r := reader{rest: p}
	if r.uint8() != proto.ClassicProtocolVersion {
		return g, ErrMalformed
	}
	g.Version = string(r.terminated())
	g.ConnectionID = r.uint32()
	copy(g.Scramble[:], r.take(8))
	r.take(1)
	g.Capabilities = uint32(r.uint16())
	if !r.bad && g.Capabilities&protocol41 != protocol41 {
		return g, ErrOldProtocol
	}
	g.Collation = r.uint8()
	g.Status = r.uint16()
	g.Capabilities |= uint32(r.uint16()) << 16
	scrambleSize := max(uint64(r.uint8()), ScrambleSize+1)
	r.take(10)
	copy(g.Scramble[8:], r.take(scrambleSize-8))
	g.Plugin = string(r.terminated())
	return g, r.err()
}

// Append encodes the greeting. It offers none of MariaDB's extended capabilities.
func (g *Greeting) Append(dst []byte) []byte {
	dst = appendTerminated(append(dst, proto.ClassicProtocolVersion), g.Version)
	dst = binary.LittleEndian.AppendUint32(dst, g.ConnectionID)
	dst = appendTerminated(dst, g.Scramble[:8])
	dst = binary.LittleEndian.AppendUint16(dst, uint16(g.Capabilities))
	dst = binary.LittleEndian.AppendUint16(append(dst, g.Collation), g.Status)
	dst = binary.LittleEndian.AppendUint16(dst, uint16(g.Capabilities>>16))
	dst = append(append(dst, ScrambleSize+1), make([]byte, 10)...)
	return appendTerminated(appendTerminated(dst, g.Scramble[8:]), g.Plugin)
}

// Login is what a client says of itself, in answer to the greeting or in COM_CHANGE_USER.
type Login struct {
	Capabilities uint32
	Collation    uint16
	User         string
	Auth         []byte
	Schema       string
	Plugin       string
	// Unoffered are the capabilities that the client has, though the greeting did not offer them.
	Unoffered uint32
}

// TLSRequestSize is the length of the start of a login that a client sends before it switches to TLS.
const TLSRequestSize = 32

// IsTLSRequest reports whether the answer to a greeting asks to switch to TLS.
func IsTLSRequest(p []byte) bool {
	return len(p) == TLSRequestSize && binary.LittleEndian.Uint32(p)&proto.CLIENT_SSL != 0
}

// ParseLogin decodes the answer to a greeting that offered the given capabilities.
func ParseLogin(p []byte, offered uint32) (l Login, err error) {
	r := reader{rest: p}
	all := r.uint32()
	l.Capabilities, l.Unoffered = all&offered, all&^offered
	if !r.bad && l.Capabilities&protocol41 != protocol41 {
		return l, ErrOldProtocol
	}
	r.take(4)
	l.Collation = uint16(r.uint8())
	r.take(23)
	l.User = string(r.terminated())
	if l.Capabilities&proto.CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA != 0 {
		l.Auth = slices.Clone(r.string())
	} else {
		l.Auth = slices.Clone(r.take(uint64(r.uint8())))
	}
	if l.Capabilities&proto.CLIENT_CONNECT_WITH_DB != 0 {
		l.Schema = string(r.terminated())
	}
	l.Plugin = plugin(&r, l.Capabilities)
	return l, r.err()
}

// ParseChangeUser decodes the arguments of COM_CHANGE_USER. Collation is zero if the client named none.
func ParseChangeUser(p []byte, capabilities uint32) (Login, error) {
	r := reader{rest: p}
	l := Login{Capabilities: capabilities, User: string(r.terminated())}
	l.Auth = slices.Clone(r.take(uint64(r.uint8())))
	l.Schema = string(r.terminated())
	if r.more() {
		l.Collation = r.uint16()
	}
	l.Plugin = plugin(&r, capabilities)
	return l, r.err()
}

func plugin(r *reader, capabilities uint32) string {
	if capabilities&proto.CLIENT_PLUGIN_AUTH == 0 || !r.more() {
		return proto.AUTH_NATIVE_PASSWORD
	}
	return string(r.terminated())
}

// Append encodes the answer to a greeting. Its first TLSRequestSize bytes are the request for TLS.
// Auth must be shorter than 251 bytes, so that both encodings of its length agree.
func (l *Login) Append(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, l.Capabilities)
	dst = binary.LittleEndian.AppendUint32(dst, 1<<30)
	dst = append(append(dst, byte(l.Collation)), make([]byte, 23)...)
	dst = AppendString(appendTerminated(dst, l.User), l.Auth)
	if l.Capabilities&proto.CLIENT_CONNECT_WITH_DB != 0 {
		dst = appendTerminated(dst, l.Schema)
	}
	return appendTerminated(dst, l.Plugin)
}

// AppendChangeUser encodes the login as COM_CHANGE_USER, command byte included.
func (l *Login) AppendChangeUser(dst []byte) []byte {
	dst = AppendString(appendTerminated(append(dst, proto.COM_CHANGE_USER), l.User), l.Auth)
	dst = binary.LittleEndian.AppendUint16(appendTerminated(dst, l.Schema), l.Collation)
	return appendTerminated(dst, l.Plugin)
}

// AppendAuthSwitch encodes a server's demand to authenticate with another plugin.
func AppendAuthSwitch(dst []byte, plugin string, scramble []byte) []byte {
	return appendTerminated(appendTerminated(append(dst, proto.EOF_HEADER), plugin), scramble)
}

// ParseAuthSwitch decodes a demand for another plugin.
func ParseAuthSwitch(p []byte) (plugin string, challenge []byte, err error) {
	r := reader{rest: p}
	r.take(1)
	plugin = string(r.terminated())
	if len(r.rest) < ScrambleSize {
		return plugin, nil, ErrMalformed
	}
	return plugin, r.rest, nil
}
