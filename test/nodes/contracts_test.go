package nodes_test

import (
	"fmt"
	"strings"
)

var opcodes = map[string]string{
	"stop": "00", "add": "01", "sub": "03", "div": "04", "lt": "10", "eq": "14", "iszero": "15", "caller": "33", "calldataload": "35",
	"calldatasize": "36", "calldatacopy": "37", "codecopy": "39", "mstore": "52", "sload": "54", "sstore": "55", "jumpi": "57", "gas": "5a",
	"callvalue": "34", "dup1": "80", "log2": "a2", "log3": "a3", "create": "f0", "call": "f1", "callcode": "f2", "return": "f3", "delegatecall": "f4", "revert": "fd", "selfdestruct": "ff",
}

// assemble spares the tests a compiler. A word is an opcode, hex digits after # to push, a :label, or an @label to push.
func assemble(source string) (code string) {
	places := map[string]int{}
	for range 2 { // the first pass finds the labels
		code = ""
		for word := range strings.FieldsSeq(source) {
			switch rest := word[1:]; word[0] {
			case '#':
				code += fmt.Sprintf("%02x%s", 0x5f+len(rest)/2, rest)
			case '@':
				code += fmt.Sprintf("61%04x", places[rest])
			case ':':
				places[rest] = len(code) / 2
				code += "5b"
			default:
				code += opcodes[word]
			}
		}
	}
	return code
}

// deployer is the creation code that leaves a contract's code behind.
func deployer(code string) string {
	return assemble(fmt.Sprintf("#%04x dup1 #0c #00 codecopy #00 return", len(code)/2)) + code
}

// What a relay does. Its input is that, an address, an amount, and then the input or creation code to pass on.
const (
	doCall = iota
	doCallThenRevert
	doDelegate
	doCallCode
	doCreate
	doSelfDestruct
)

// Both contracts read three words of input.
var words = strings.NewReplacer("ACTION", "#00 calldataload", "TARGET", "#20 calldataload", "AMOUNT", "#40 calldataload", "REST", "#60 calldatasize sub #00")

// relayCode goes on when a call that it makes fails, as a batch sender does.
var relayCode = assemble(words.Replace(`
	#60 calldatasize lt @end jumpi
	#60 calldatasize sub #60 #00 calldatacopy
	ACTION #02 eq @delegate jumpi   ACTION #03 eq @callcode jumpi   ACTION #04 eq @create jumpi   ACTION #05 eq @destruct jumpi
	#00 #00 REST AMOUNT TARGET gas call   ACTION iszero @end jumpi   #00 #00 revert
	:delegate #00 #00 REST TARGET gas delegatecall stop
	:callcode #00 #00 REST AMOUNT TARGET gas callcode stop
	:create REST AMOUNT create stop
	:destruct TARGET selfdestruct
	:end stop`))

// What the token does. It keeps a hundredth of each transfer for its collector.
const (
	doTransfer = iota
	doMint
	doBalance
)

func tokenCode(collector string) string {
	pay := func(from, to, amount string) string {
		return fmt.Sprintf(" %[3]s %[1]s sload sub %[1]s sstore  %[3]s %[2]s sload add %[2]s sstore  %[3]s #00 mstore %[2]s %[1]s #%[4]s #20 #00 log3 ", from, to, amount, transferTopic[2:])
	}
	const fee = "#64 AMOUNT div"
	return assemble(words.Replace(`
		#60 calldatasize lt @fail jumpi   ACTION #01 eq @mint jumpi   ACTION #02 eq @balance jumpi   AMOUNT caller sload lt @fail jumpi` +
		pay("caller", "TARGET", fee+" AMOUNT sub") + pay("caller", "#"+collector[2:], fee) + `stop
		:mint` + pay("#00", "TARGET", "AMOUNT") + `stop
		:balance TARGET sload #00 mstore #20 #00 return
		:fail #00 #00 revert`))
}

func input(action int, target string, amount uint64, rest string) string {
	return fmt.Sprintf("%064x%064s%064x%s", action, target[2:], amount, rest)
}
