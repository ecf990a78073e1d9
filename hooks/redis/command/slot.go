package command

import "bytes"

// Slots is the number of hash slots in a cluster.
const Slots = 16384

// crcTable is CRC-16/XMODEM, which the cluster specification names.
var crcTable = func() (t [256]uint16) {
	for i := range t {
		crc := uint16(i) << 8
		for range 8 {
			crc = crc<<1 ^ 0x1021*(crc>>15)
		}
		t[i] = crc
	}
	return t
}()

// Slot returns the hash slot of a key: of its {tag} if it has one, else of all of it.
func Slot(key []byte) int {
	if open := bytes.IndexByte(key, '{'); open >= 0 {
		if length := bytes.IndexByte(key[open+1:], '}'); length > 0 {
			key = key[open+1:][:length]
		}
	}
	var crc uint16
	for _, c := range key {
		crc = crc<<8 ^ crcTable[byte(crc>>8)^c]
	}
	return int(crc % Slots)
}
