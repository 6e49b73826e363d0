package throttle_test

import (
	"fmt"
	"math"
	"time"

	"github.com/retrying/retrying/internal/traffic"
)

// A trouble is one thing that is wrong with a dependency.
type trouble struct {
	name string

	// build returns a fresh judge of attempts, which is called under a lock.
	build func(w *traffic.World) func(arrival) answer

	// curable is set if callers who wait need lose nothing.
	curable   bool
	perSecond float64       // the most that it lets through; 0 for any number
	stall     time.Duration // the longest that it lets nothing through
}

// An arrival is one attempt as it reaches the dependency.
type arrival struct {
	at, sinceCall time.Duration
	takes         time.Duration // if it is served
	key, luck     float64       // uniform: one for the call, and one for this attempt
}

type answer struct {
	kind  answerKind
	lasts time.Duration // how long the dependency will go on refusing
}

type answerKind int

const (
	served answerKind = iota
	refused
	broken // an error that is the request's own, and never has a mark
	hung
)

func when(happens bool, a answer) answer {
	if happens {
		return a
	}
	return answer{}
}

func stateless(judge func(arrival) answer) func(w *traffic.World) func(arrival) answer {
	return func(*traffic.World) func(arrival) answer { return judge }
}

var troubles = []func(*draw, *generated) trouble{
	badKeys, noise, blips, hangs, outage, oldLimit, polls,
	tokenBucket, windowLimit, slidingWindow, concurrencyLimit, countsRefusals, bans, sharedLimit,
}

func badKeys(d *draw, _ *generated) trouble {
	share := d.between(0.02, 0.5)
	return trouble{name: fmt.Sprintf("%.0f%% bad keys", 100*share), build: stateless(func(a arrival) answer {
		return when(a.key < share, answer{kind: broken})
	})}
}

func noise(d *draw, _ *generated) trouble {
	share, kind, hint := d.between(0.02, 0.5), pick(d, broken, refused), pick(d, time.Second, 3*time.Second, 20*time.Second)
	name := "errors"
	if kind == refused {
		name = fmt.Sprint("refusals for ", hint)
	}
	return trouble{name: fmt.Sprintf("%.0f%% random %s", 100*share, name), build: stateless(func(a arrival) answer {
		return when(a.luck < share, answer{kind, hint})
	})}
}

func blips(d *draw, s *generated) trouble {
	length := d.duration(20*time.Millisecond, 2*time.Second)
	period := max(d.duration(s.span/10, s.span), 5*length)
	return trouble{
		name: fmt.Sprintf("blips of %v every %v", length, period), curable: true, stall: length,
		build: stateless(func(a arrival) answer {
			into := (a.at + period/2) % period
			return when(a.at >= 0 && into < length, answer{refused, length - into})
		}),
	}
}

func hangs(d *draw, s *generated) trouble {
	s.timeout = max(d.duration(time.Second, 5*time.Second), 3*s.latency)
	if d.IntN(2) == 0 {
		share := d.between(0.01, 0.3)
		return trouble{name: fmt.Sprintf("%.0f%% hang", 100*share), build: stateless(func(a arrival) answer {
			return when(1-a.luck < share, answer{kind: hung})
		})}
	}
	from, length := s.span/4, d.duration(time.Second, 30*time.Second)
	return trouble{
		name: fmt.Sprint("all hang for ", length), curable: true, stall: length + s.timeout,
		build: stateless(func(a arrival) answer { return when(a.at >= from && a.at < from+length, answer{kind: hung}) }),
	}
}

func outage(d *draw, s *generated) trouble {
	from, length := pick(d, 0, s.span/4, s.span/2), d.duration(2*time.Second, 90*time.Second)
	return trouble{
		name: fmt.Sprintf("down from %v for %v", from, length), curable: true, stall: length,
		build: stateless(func(a arrival) answer {
			return when(a.at >= from && a.at < from+length, answer{refused, min(from+length-a.at, 5*time.Second)})
		}),
	}
}

// oldLimit is a tight limit that has gone by the time of the traffic that counts.
func oldLimit(d *draw, s *generated) trouble {
	s.quiet = pick(d, 10*time.Second, 5*time.Minute, time.Hour)
	return trouble{name: fmt.Sprintf("a limit that went %v before", s.quiet), curable: true, build: func(w *traffic.World) func(arrival) answer {
		limit := behind(w.Bucket(traffic.Steady(2), 2))
		return func(a arrival) answer { return when(a.at < 0, limit(a)) }
	}}
}

func polls(d *draw, s *generated) trouble {
	longest := d.duration(2*time.Second, 40*time.Second)
	least := pick(d, 0, longest/2)
	s.pollEvery = max(d.duration(500*time.Millisecond, 3*time.Second), longest/15)
	return trouble{name: fmt.Sprintf("polls pending for %v to %v", least, longest), build: stateless(func(a arrival) answer {
		return when(a.sinceCall < least+time.Duration((1-a.key)*float64(longest-least)), answer{kind: broken})
	})}
}

// limit draws a rate around or below what the traffic asks for.
func limit(d *draw, s *generated) float64 {
	if s.workers == 0 {
		return s.demand() * d.between(0.4, 1.5)
	}
	return max(min(s.demand()*d.between(0.02, 1), 2000), 0.05)
}

func behind(limiter traffic.Limiter) func(arrival) answer {
	return func(arrival) answer {
		ok, wait := limiter(1)
		return when(!ok, answer{refused, wait})
	}
}

func tokenBucket(d *draw, s *generated) trouble {
	perSecond := limit(d, s)
	burst := max(2, math.Round(perSecond*d.between(0.05, 3)))
	return trouble{
		name: fmt.Sprintf("a bucket of %.3g/s and %v", perSecond, burst), curable: true, perSecond: perSecond,
		build: func(w *traffic.World) func(arrival) answer { return behind(w.Bucket(traffic.Steady(perSecond), burst)) },
	}
}

func sharedLimit(d *draw, s *generated) trouble {
	s.processes = int(d.between(2, 50))
	return tokenBucket(d, s)
}

// window draws a limit of so many attempts in a period.
func window(d *draw, s *generated, kind string) (t trouble, most int, period time.Duration) {
	perSecond := limit(d, s)
	period = pick(d, time.Second, time.Second, 10*time.Second, time.Minute)
	if perSecond*period.Seconds() < 3 {
		period = time.Minute
	}
	if perSecond*period.Seconds() > mostCalls/4 {
		period = time.Second
	}
	most = int(perSecond * period.Seconds())
	name := fmt.Sprintf("%d in %v, %s", most, period, kind)
	return trouble{name: name, curable: true, perSecond: float64(most) / period.Seconds(), stall: period}, most, period
}

func windowLimit(d *draw, s *generated) trouble {
	t, most, period := window(d, s, "fixed")
	t.build = func(w *traffic.World) func(arrival) answer { return behind(w.Window(float64(most), period)) }
	return t
}

func slidingWindow(d *draw, s *generated) trouble {
	t, most, period := window(d, s, "sliding")
	t.build = func(w *traffic.World) func(arrival) answer { return behind(w.Sliding(most, period, false)) }
	return t
}

func countsRefusals(d *draw, s *generated) trouble {
	t, most, period := window(d, s, "refusals included")
	t.build = func(w *traffic.World) func(arrival) answer { return behind(w.Sliding(most, period, true)) }
	return t
}

// bans is a bucket that shuts out for a time those who meet many refusals in a second.
func bans(d *draw, s *generated) trouble {
	t, length := tokenBucket(d, s), d.duration(2*time.Second, 30*time.Second)
	tolerated, bucket := max(10, int(t.perSecond/2)), t.build
	t.name, t.stall = fmt.Sprintf("%s that bans for %v", t.name, length), length
	t.build = func(w *traffic.World) func(arrival) answer {
		limit, strikes, until := bucket(w), behind(w.Sliding(tolerated, time.Second, false)), -24*time.Hour
		return func(a arrival) answer {
			if a.at < until {
				return answer{refused, until - a.at}
			}
			verdict := limit(a)
			if verdict.kind == refused && strikes(a).kind == refused {
				until = a.at + length
			}
			return verdict
		}
	}
	return t
}

func concurrencyLimit(d *draw, s *generated) trouble {
	slots := max(2, int(limit(d, s)*s.latency.Seconds()))
	return trouble{
		name: fmt.Sprint(slots, " at a time"), curable: true, perSecond: float64(slots) / s.latency.Seconds(), stall: s.latency,
		build: func(w *traffic.World) func(arrival) answer {
			pool := &traffic.Pool{World: w}
			return func(a arrival) answer {
				_, ok := pool.Take(slots, 0, a.takes)
				return when(!ok, answer{refused, time.Second})
			}
		},
	}
}
