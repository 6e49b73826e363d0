package throttle

// badKeys knows when the calls that keep failing do so for reasons of their own,
// such as a key that always gives an error. It watches the retries of calls that
// others have overtaken: under a limit those succeed as often as any attempt.
type badKeys struct{ score int }

const (
	// So many such retries fail, and none succeeds, before they stop counting.
	badKeyRun = 10

	// One that succeeds outweighs many that fail, as under a limit that refuses
	// most. The credit is bounded, so that a limit of long ago fades.
	retryCredit, mostCredit = 40, 400
)

func (b *badKeys) fail()    { b.score = min(b.score+1, badKeyRun) }
func (b *badKeys) succeed() { b.score = max(b.score-retryCredit, -mostCredit) }

func (b *badKeys) likely() bool { return b.score == badKeyRun }
