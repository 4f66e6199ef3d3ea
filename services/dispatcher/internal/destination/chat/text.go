package chat

import (
	"strings"
	"unicode"
)

const (
	// mostQuoted is how many characters of one outside text are shown. It is above the length of any txid or asset id.
	mostQuoted = 140
	// mostRendered is within a Slack section's 3,000 characters and a Telegram message's 4,096.
	mostRendered = 2900
)

// span is a piece of a line.
type span struct {
	text string
	// isQuoted marks text that is not Chainbell's own. It is set as code, where a service formats and links nothing.
	isQuoted bool
}

type line []span

// own is Chainbell's own text.
func own(text string) line {
	if text == "" {
		return nil
	}
	return line{{text: text}}
}

// quoted is anyone else's text, on one line and without the characters that hide or reorder others.
func quoted(text string) line {
	var kept []rune
	for _, r := range text {
		if len(kept) == mostQuoted {
			kept = append(kept, '…')
			break
		}
		switch {
		case unicode.IsSpace(r):
			kept = append(kept, ' ')
		case !unicode.In(r, unicode.Cc, unicode.Bidi_Control):
			kept = append(kept, r)
		}
	}
	text = strings.TrimSpace(string(kept))
	if text == "" {
		return nil
	}
	return line{{text: text, isQuoted: true}}
}

// note is a message for people, before it is put in a service's markup.
type note struct {
	// title is what a phone's notification shows.
	title line
	rows  []line
	// link leads to the console. It may be empty.
	link string
}

// add adds a row, unless its value is empty.
func (n *note) add(name string, value line) {
	if len(value) > 0 {
		n.rows = append(n.rows, append(own(name+": "), value...))
	}
}

// markup is how a service writes formatted text.
type markup struct {
	// Each of these takes text that has been escaped.
	bold, code func(text string) string
	link       func(url, text string) string
}

// escape is the same for Slack's markup and for Telegram's HTML.
var escape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace

// render leaves out the rows that don't fit.
func (m markup) render(n note) string {
	text := m.renderLine(n.title, true)
	end := ""
	if n.link != "" {
		end = "\n" + m.link(escape(n.link), "Open in the console")
	}
	for _, row := range n.rows {
		longer := text + "\n" + m.renderLine(row, false)
		// Counting bytes errs on the safe side of however a service counts characters.
		if len(longer)+len(end) > mostRendered {
			return text + "\n…" + end
		}
		text = longer
	}
	return text + end
}

func (m markup) renderLine(l line, isBold bool) string {
	var out, plain strings.Builder
	flush := func() {
		text := escape(plain.String())
		// Slack takes no space just inside its marks.
		words := strings.TrimSpace(text)
		if isBold && words != "" {
			text = strings.Replace(text, words, m.bold(words), 1)
		}
		out.WriteString(text)
		plain.Reset()
	}
	for _, s := range l {
		if !s.isQuoted {
			plain.WriteString(s.text)
			continue
		}
		flush()
		out.WriteString(m.code(escape(s.text)))
	}
	flush()
	return out.String()
}
