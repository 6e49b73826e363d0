package config

import "strings"

// otherNames are what other libraries call the keys, in lower case and with no separators.
var otherNames = map[string]string{
	"maxattempts": "attempts", "tries": "attempts", "maxtries": "attempts",
	"retries": "attempts (which counts the first too)", "maxretries": "attempts (which counts the first too)",
	"initialinterval": "base_delay", "initialdelay": "base_delay", "initialbackoff": "base_delay", "delay": "base_delay",
	"maxinterval": "max_delay", "maxbackoff": "max_delay", "maxelapsedtime": "max_elapsed",
	"multiplier": "factor", "backoffmultiplier": "factor", "randomizationfactor": "jitter",
	"persecond": "rate", "ratelimit": "rate", "maxwait": "throttle_max_wait", "cooldown": "breaker_cooldown",
}

// suggest returns a clause that names the key nearest to an unknown one, or "" if none is near.
func suggest(name string) string {
	name = strings.ToLower(joinWords.Replace(name))
	nearest, least := "", len(name)/2+1
	consider := func(known, key string) {
		d := distance(name, known)
		winsTie := d == least && nearest != "" && key < nearest
		if d < least || winsTie {
			nearest, least = key, d
		}
	}
	for _, k := range keys {
		consider(joinWords.Replace(k.name), k.name)
	}
	for other, key := range otherNames {
		consider(other, key)
	}
	if nearest == "" {
		return ""
	}
	return "; did you mean " + nearest + "?"
}

// distance returns the number of bytes to add, drop or change to make b of a.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			change := diagonal
			if a[i] != b[j] {
				change++
			}
			diagonal, row[j+1] = row[j+1], min(change, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
