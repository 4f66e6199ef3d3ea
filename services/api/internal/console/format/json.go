package format

import (
	"bytes"
	stdjson "encoding/json"
	"regexp"
	"strings"
)

// Token is a piece of text with the class that colours it, if any.
type Token struct{ Class, Text string }

// maxColoured is the size past which colours would cost a browser more than they give.
const maxColoured = 128 << 10

var jsonToken = regexp.MustCompile(`"(?:[^"\\]|\\.)*":?|[-\w][-+.\w]*`)

// Coloured indents JSON without decoding it, so that every number keeps its spelling. Other text is left as it is.
func Coloured(text string) (tokens []Token) {
	var indented bytes.Buffer
	if stdjson.Indent(&indented, []byte(text), "", "  ") != nil {
		return []Token{{Text: text}}
	}
	text = indented.String()
	if len(text) > maxColoured {
		return []Token{{Text: text}}
	}
	end := 0
	for _, span := range jsonToken.FindAllStringIndex(text, -1) {
		word, class := text[span[0]:span[1]], "literal"
		if strings.HasSuffix(word, ":") {
			class = "name"
		} else if word[0] == '"' {
			class = "string"
		}
		tokens = append(tokens, Token{Text: text[end:span[0]]}, Token{class, word})
		end = span[1]
	}
	return append(tokens, Token{Text: text[end:]})
}
