package pace

import "time"

// A meter measures the rate of about the last second, or of about this many events
// if those took longer.
const meterEvents = 6

// A meter follows how many events there are in a second.
type meter struct {
	events, seconds float64 // both fade as new events come
	last            time.Time
}

func (m *meter) add(now time.Time) {
	if m.last.IsZero() {
		m.seconds, m.last = 1, now
	}
	gap := now.Sub(m.last).Seconds()
	keep := max(1/(1+gap), 1-1.0/meterEvents)
	m.events, m.seconds, m.last = m.events*keep+1, m.seconds*keep+gap, now
}

func (m *meter) perSecond() float64 {
	if m.events == 0 {
		return 0
	}
	return m.events / m.seconds
}
