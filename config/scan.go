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
	quote     = `"'“”‘’`
	quoted    = `"[^"\r\n]*"|'[^'\r\n]*'|“[^”\r\n]*”|‘[^’\r\n]*’`
)

var (
	gap       = regexp.MustCompile(`^(?:[` + separator + `]|#[^\r\n]*)*`)
	keyStart  = regexp.MustCompile(`^([^` + separator + `=#]+)[` + blank + `]*=`)
	valuePart = regexp.MustCompile(`^([` + blank + `,;]*)(` + quoted + `|[^` + separator + `#]+)`)
	oneQuoted = regexp.MustCompile(`^(?:` + quoted + `)$`)
	strayName = regexp.MustCompile(`^[^` + separator + `=:#]*`)
	wrapped   = regexp.MustCompile(`^\s*(?:"([^"]*)"|'([^']*)')\s*$`)
)

// scan splits text into pairs.
func scan(text string) ([]pair, error) {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return nil, refuse("the settings are not UTF-8 text; save them as UTF-8")
	}
	// Some readers of .env files, and cmd.exe, leave the quotes on.
	text = wrapped.ReplaceAllString(text, "$1$2")

	var pairs []pair
	for {
		text = text[len(gap.FindString(text)):]
		if text == "" {
			return pairs, nil
		}
		start := keyStart.FindStringSubmatch(text)
		if start == nil {
			return nil, notAPair(text)
		}
		var value string
		value, text = scanValue(text[len(start[0]):])
		pairs = append(pairs, pair{start[1], value})
	}
}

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
