package config

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// The grammar of the text form.
const (
	blank     = `\t\v\f\p{Zs}\x{FEFF}\x{200B}` // not a line end; with the invisible marks that editors leave
	separator = blank + `\r\n,;`
	gaps      = `(?:[` + separator + `]|#[^\r\n]*(?:[\r\n]|$))*`
	quote     = `"'“”„‘’‚«»` + "`"
)

// quoteKinds holds the marks that open and close each other. Editors and
// languages disagree on which way the curly ones face.
var quoteKinds = []string{`"`, `'`, "`", `“”„`, `‘’‚`, `«»`}

// quoted returns a pattern for text in quotes of any kind. In inside, Q stands
// for the marks of that kind.
func quoted(inside string) string {
	patterns := make([]string, len(quoteKinds))
	for i, marks := range quoteKinds {
		patterns[i] = strings.ReplaceAll(`[Q]`+inside+`[Q]`, "Q", marks)
	}
	return `(?:` + strings.Join(patterns, "|") + `)`
}

// quotedValue tries the curly quotes that face each other first, and lets those
// hold more opening marks.
var quotedValue = `“[^”\r\n]*”|‘[^’\r\n]*’|` + quoted(`[^Q\r\n]*`)

var (
	gap       = regexp.MustCompile(`^` + gaps)
	keyStart  = regexp.MustCompile(`^([^` + separator + `=#]+)[` + blank + `]*=`)
	valuePart = regexp.MustCompile(`^([` + blank + `,;]*)(` + quotedValue + `|[^` + separator + `#]+)`)
	oneQuoted = regexp.MustCompile(`^(?:` + quotedValue + `)$`)
	strayName = regexp.MustCompile(`^[^` + separator + `=:#]*`)

	// Some readers of .env files, and cmd.exe, leave the quotes on: around the
	// whole text, perhaps with more of their kind inside, or around each pair.
	quotedKey   = regexp.MustCompile(`^` + quoted(`[^Q=]*`) + `[` + blank + `]*=`)
	quotedPairs = regexp.MustCompile(`^(` + quoted(`[^Q]*`) + `)(?:[` + separator + `#]|$)`)
	quotedWhole = regexp.MustCompile(`(?s)^(` + quoted(`.*?`) + `)` + gaps + `$`)
)

// scan splits text into pairs.
func scan(text string) ([]pair, error) {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return nil, refuse("the settings are not UTF-8 text; save them as UTF-8")
	}

	var pairs []pair
	for {
		text = text[len(gap.FindString(text)):]
		if text == "" {
			return pairs, nil
		}
		if rest, ok := unquoteStart(text); ok {
			text = rest
			continue
		}
		start := keyStart.FindStringSubmatch(text)
		if start == nil {
			return nil, notAPair(text)
		}
		if strings.ContainsAny(start[1], quote) {
			return nil, refuse("%.40q has a quote that is not closed; write pairs, as in attempts=5", text)
		}
		var value string
		value, text = scanValue(text[len(start[0]):])
		pairs = append(pairs, pair{start[1], value})
	}
}

// unquoteStart takes off the quotes that text starts with, if there are any.
func unquoteStart(text string) (string, bool) {
	if key := quotedKey.FindString(text); key != "" {
		return strings.Trim(strings.TrimRightFunc(key, isNotQuote), quote) + text[len(key)-1:], true
	}
	match := quotedPairs.FindStringSubmatch(text)
	if match == nil {
		match = quotedWhole.FindStringSubmatch(text)
	}
	if match == nil {
		return text, false
	}
	inside := []rune(match[1])
	return string(inside[1:len(inside)-1]) + "\n" + text[len(match[1]):], true
}

func isNotQuote(r rune) bool { return !strings.ContainsRune(quote, r) }

// scanValue takes all up to the next key or the end of the line. So the value
// of "factor=1,5" is "1,5", which is refused under its own key and not read as 1.
func scanValue(text string) (value, rest string) {
	for {
		part := valuePart.FindStringSubmatch(text)
		if part == nil {
			break
		}
		space, word := part[1], part[2]
		followsEquals := value == "" && space == ""
		if !followsEquals && (keyStart.MatchString(text[len(space):]) || isKey(word)) {
			break
		}
		if value != "" || strings.ContainsAny(space, ",;") {
			value += space
		}
		value, text = value+word, text[len(part[0]):]
	}
	if oneQuoted.MatchString(value) {
		value = strings.Trim(value, quote)
	}
	return value, text
}

func isKey(text string) bool {
	_, err := findKey(strayName.FindString(text))
	return err == nil
}

// notAPair returns the error for text that does not start with "key=".
func notAPair(text string) error {
	if strings.HasPrefix(text, "{") {
		return refuse("this looks like JSON; here the settings are pairs, as in attempts=5 jitter=full")
	}
	name := strayName.FindString(text)
	if name == "" {
		return refuse("%.20q has no key before it; write pairs, as in attempts=5", text)
	}
	k, err := findKey(name)
	if err != nil {
		return err
	}
	return k.refuse(`is not followed by "="`)
}
