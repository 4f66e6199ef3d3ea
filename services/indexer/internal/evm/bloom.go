package evm

import (
	"bytes"
	"encoding/binary"
	"slices"
)

const bloomBytes = 256

// bloom is the filter in which a receipt or a block announces its logs' addresses and topics.
type bloom [bloomBytes]byte

var transferBlooms = []bloom{
	bloomOf(transferTopic), bloomOf(transferSingleTopic), bloomOf(transferBatchTopic), bloomOf(wrapTopic), bloomOf(unwrapTopic),
}

func bloomOf(topic string) (b bloom) {
	b.add([]byte(topic))
	return b
}

func (b *bloom) add(item []byte) {
	hash := keccak(item)
	for i := range 3 {
		bit := binary.BigEndian.Uint16(hash[2*i:]) % (8 * bloomBytes)
		b[bloomBytes-1-bit/8] |= 1 << (bit % 8)
	}
}

func (b *bloom) addLogs(logs []Log) {
	for _, log := range logs {
		var address Data
		_ = address.UnmarshalText([]byte(log.Address)) // checked when it was read
		b.add(address)
		for _, topic := range log.Topics {
			b.add(topic)
		}
	}
}

func (b *bloom) covers(other *bloom) bool {
	for i := range b {
		if other[i]&^b[i] != 0 {
			return false
		}
	}
	return true
}

// announcesTransfer is false for the blooms of chains that keep none: absent, all zeros or all ones.
func announcesTransfer(announced Data) bool {
	return len(announced) == bloomBytes && bytes.Count(announced, []byte{0xff}) < bloomBytes &&
		slices.ContainsFunc(transferBlooms, func(b bloom) bool { return (*bloom)(announced).covers(&b) })
}

// lacksLogs reports whether a bloom announces a transfer, and something that none of its logs accounts for.
func lacksLogs(block Block, txs []Executed) bool {
	// Some nodes give each receipt its block's bloom, and some make a receipt's from the logs that they have.
	asBlock := !slices.ContainsFunc(txs, func(tx Executed) bool { return len(tx.Receipt.Logs) > 0 })
	for i := range txs {
		receipt := &txs[i].Receipt
		if !announcesTransfer(receipt.LogsBloom) {
			continue
		}
		var have bloom
		have.addLogs(receipt.Logs)
		if !have.covers((*bloom)(receipt.LogsBloom)) {
			if !bytes.Equal(receipt.LogsBloom, block.LogsBloom) {
				return true
			}
			asBlock = true
		}
	}
	if !asBlock || len(txs) == 0 || !announcesTransfer(block.LogsBloom) {
		return false
	}
	var have bloom
	for i := range txs {
		have.addLogs(txs[i].Receipt.Logs)
	}
	return !have.covers((*bloom)(block.LogsBloom))
}
