package traffic

import (
	"math"
	"time"
)

const (
	ms     = time.Millisecond
	sec    = time.Second
	minute = time.Minute
	never  = 1000 * time.Hour
)

// Situations are modelled on the documented behaviour of real services. The limits are
// those in each service's documentation, unless a comment says "assumed" or "scaled".
// Traffic and latencies are assumed throughout. All flows of a situation go to one
// host, and share one throttle.
var Situations = []Situation{
	// GitHub: docs.github.com/rest/using-the-rest-api/rate-limits-for-the-rest-api
	{Name: "github-hourly", Flows: []Flow{Job(5600, 8)}, Server: func(w *World) Server {
		// 5,000 an hour, and the reset is 20 minutes in.
		used := 0
		return func(c *Call) (time.Duration, error) {
			used++
			if used > 5000 && w.Now() < 20*minute {
				return c.About(40 * ms), Fail(429, 20*minute-w.Now())
			}
			return c.About(600 * ms), nil
		}
	}},
	{Name: "github-points", Curable: true, Flows: []Flow{Job(3000, 20)}, Server: func(w *World) Server {
		return Limited(w.Window(900, minute), 429, FixedHint(minute), 200*ms)
	}},
	{Name: "github-content", Curable: true, Flows: []Flow{Job(400, 4)}, Server: func(w *World) Server {
		return Limited(w.Window(80, minute), 429, NoHint, 500*ms)
	}},
	{Name: "github-concurrent", Curable: true, Flows: []Flow{Job(800, 800)}, Server: func(w *World) Server {
		p := &Pool{World: w}
		return func(c *Call) (time.Duration, error) {
			work := c.About(400 * ms)
			if _, ok := p.Take(100, 0, work); !ok {
				return c.About(40 * ms), Fail(429, minute)
			}
			return work, nil
		}
	}},
	{Name: "github-search-and-core", Flows: []Flow{Job(150, 4), Stream(Steady(1), 5*minute, 10*sec)}, Server: func(w *World) Server {
		// Search has a limit of its own, 30 a minute. The other calls are well under theirs.
		search := Limited(w.Window(30, minute), 429, ExactHint, 500*ms)
		return func(c *Call) (time.Duration, error) {
			if c.Flow == "job" {
				return search(c)
			}
			return c.About(200 * ms), nil
		}
	}},

	// Stripe: stripe.com/docs/rate-limits. 100 a second live, 25 in test mode, and no Retry-After.
	{Name: "stripe-migration", Curable: true, Flows: []Flow{Job(8000, 64)}, Server: func(w *World) Server {
		return Limited(w.Bucket(Steady(100), 100), 429, NoHint, 300*ms)
	}},
	{Name: "stripe-test-fanout", Curable: true, Flows: []Flow{Job(1500, 1500)}, Server: func(w *World) Server {
		return Limited(w.Bucket(Steady(25), 25), 429, NoHint, 300*ms)
	}},
	{Name: "stripe-checkout-and-batch", Curable: true, Flows: []Flow{Job(8000, 100).Starting(10 * sec), Stream(Steady(10), 2*minute, 5*sec)}, Server: func(w *World) Server {
		return Limited(w.Bucket(Steady(100), 100), 429, NoHint, 300*ms)
	}},
	{Name: "stripe-lock-timeout", Flows: []Flow{Stream(Steady(20), 3*minute, 30*sec)}, Server: func(w *World) Server {
		// A tenth of the calls write to one object, and get a 429 while it is locked.
		lock := &Pool{World: w}
		return func(c *Call) (time.Duration, error) {
			work := c.About(300 * ms)
			if c.Key < 0.1 {
				if _, ok := lock.Take(1, 0, work); !ok {
					return work, Fail(429, 0)
				}
			}
			return work, nil
		}
	}},

	// Shopify: a leaky bucket of 40 at 2 a second; for GraphQL 1,000 points at 50 a second, and THROTTLED in a 200.
	{Name: "shopify-rest", Curable: true, Flows: []Flow{Job(600, 10)}, Server: func(w *World) Server {
		return Limited(w.Bucket(Steady(2), 40), 429, FixedHint(2*sec), 250*ms)
	}},
	{Name: "shopify-graphql-costs", Curable: true, Flows: []Flow{Job(500, 8)}, Server: func(w *World) Server {
		points := w.Bucket(Steady(50), 1000)
		return func(c *Call) (time.Duration, error) {
			cost := 10.0
			if c.Key < 0.15 {
				cost = 250
			}
			if ok, _ := points(cost); !ok {
				return c.About(60 * ms), Fail(UnknownError, 0)
			}
			return c.About(300 * ms), nil
		}
	}},

	// Slack: api.slack.com/docs/rate-limits. Limits are for each method and workspace, with Retry-After.
	{Name: "slack-tier2", Curable: true, Flows: []Flow{Job(150, 10)}, Server: func(w *World) Server {
		return Limited(w.Window(20, minute), 429, ExactHint, 200*ms)
	}},
	{Name: "slack-one-tenant-backfills", Flows: []Flow{Job(250, 8), Stream(Steady(5), 5*minute, 10*sec)}, Server: func(w *World) Server {
		// Tier 3, 50 a minute. One workspace backfills; 100 others share the live calls.
		tenant := perKey(func() Limiter { return w.Window(50, minute) })
		return func(c *Call) (time.Duration, error) {
			key := int(c.Key * 100)
			if c.Flow == "job" {
				key = -1
			}
			return Limited(tenant(key), 429, ExactHint, 200*ms)(c)
		}
	}},
	{Name: "slack-noisy-channel", Flows: []Flow{Stream(Steady(5), 50*sec, 0).Starting(30 * sec).Named("alerts"), Stream(Steady(2), 3*minute, 10*sec)}, Server: func(w *World) Server {
		// One message a second for each channel, in short bursts (of 3, assumed).
		channel := perKey(func() Limiter { return w.Bucket(Steady(1), 3) })
		return func(c *Call) (time.Duration, error) {
			key := int(c.Key * 50)
			if c.Flow == "alerts" {
				key = -1
			}
			return Limited(channel(key), 429, ExactHint, 150*ms)(c)
		}
	}},

	// Discord: docs.discord.com/developers/topics/rate-limits
	{Name: "discord-route", Flows: []Flow{Job(150, 5), Stream(Steady(10), 150*sec, 3*sec)}, Server: func(w *World) Server {
		// A bucket for each channel (5 in 5 s, assumed). A job fills one channel; replies go to 300 others.
		channel := perKey(func() Limiter { return w.Window(5, 5*sec) })
		return func(c *Call) (time.Duration, error) {
			key := int(c.Key * 300)
			if c.Flow == "job" {
				key = -1
			}
			return Limited(channel(key), 429, ExactHint, 120*ms)(c)
		}
	}},
	{Name: "discord-global-and-ban", Curable: true, Flows: []Flow{Job(5000, 300)}, Server: func(w *World) Server {
		// 50 a second, and a ban after 10,000 refusals in 10 minutes.
		global, invalid := Limited(w.Window(50, sec), 429, ExactHint, 120*ms), 0
		return func(c *Call) (time.Duration, error) {
			if invalid >= 10_000 {
				return c.About(20 * ms), Fail(429, time.Hour)
			}
			d, err := global(c)
			if err != nil {
				invalid++
			}
			return d, err
		}
	}},

	// S3: 3,500 writes a second for each prefix (scaled to 100), and 503 SlowDown while it scales under sustained load.
	{Name: "s3-gradual-scaling", Curable: true, Flows: []Flow{Job(20_000, 128)}, Server: func(w *World) Server {
		capacity, since, seen := 100.0, time.Duration(0), 0.0
		inner := Limited(w.Bucket(func(time.Duration) float64 { return capacity }, 50), 503, NoHint, 80*ms)
		return func(c *Call) (time.Duration, error) {
			seen++
			if w.Now()-since >= 30*sec { // assumed: it doubles after 30 s at 80% or more
				if seen >= 0.8*30*capacity {
					capacity *= 2
				}
				since, seen = w.Now(), 0
			}
			return inner(c)
		}
	}},
	{Name: "s3-background-errors", Curable: true, Flows: []Flow{Job(10_000, 32)}, Server: func(*World) Server {
		return func(c *Call) (time.Duration, error) {
			if c.Rand.Float64() < 0.02 {
				return c.About(40 * ms), Fail([]int{500, 503}[c.Rand.IntN(2)], 0)
			}
			return c.About(80 * ms), nil
		}
	}},

	// DynamoDB: 300 s of burst capacity, and 1,000 writes a second for each partition (scaled to 30).
	// Its throttling error is taken as marked.
	{Name: "dynamo-burst-runs-out", Curable: true, Flows: []Flow{Job(9000, 32)}, Server: func(w *World) Server {
		return Limited(w.Bucket(Steady(20), 6000), 429, NoHint, 10*ms)
	}},
	{Name: "dynamo-hot-partition", Flows: []Flow{Stream(Steady(60), 90*sec, 2*sec).Starting(30 * sec).Named("hot"), Stream(Steady(40), 150*sec, 2*sec)}, Server: func(w *World) Server {
		hot := Limited(w.Bucket(Steady(30), 30), 429, NoHint, 10*ms)
		return func(c *Call) (time.Duration, error) {
			if c.Flow == "hot" {
				return hot(c)
			}
			return c.About(10 * ms), nil
		}
	}},

	// OpenAI and Anthropic: limits on requests and on tokens; at OpenAI refused requests count too.
	{Name: "openai-refusals-count", Curable: true, Flows: []Flow{Job(2000, 50)}, Server: func(w *World) Server {
		requests := w.Sliding(500, minute, true)
		return func(c *Call) (time.Duration, error) {
			if ok, _ := requests(1); !ok {
				return c.About(60 * ms), Fail(429, 0)
			}
			return c.About(2 * sec), nil
		}
	}},
	{Name: "openai-tokens", Curable: true, Flows: []Flow{Job(600, 32)}, Server: func(w *World) Server {
		tokens := w.Bucket(Steady(200_000/60.0), 200_000)
		return func(c *Call) (time.Duration, error) {
			cost := 300 * math.Pow(60, c.Key*c.Key) // 300 to 18,000, mostly small
			if ok, wait := tokens(cost); !ok {
				return c.About(60 * ms), Fail(429, wait)
			}
			return c.About(2*sec + time.Duration(cost/3)*ms), nil
		}
	}},
	{Name: "anthropic-50rpm-fanout", Curable: true, Flows: []Flow{Job(120, 120)}, Server: func(w *World) Server {
		return Limited(w.Bucket(Steady(50/60.0), 50), 429, ExactHint, 5*sec)
	}},
	{Name: "anthropic-529-mild", Curable: true, Flows: []Flow{Job(1500, 16)}, Server: func(*World) Server {
		return func(c *Call) (time.Duration, error) { // the overload is not this client's doing
			if c.Rand.Float64() < 0.25 {
				return c.About(300 * ms), Fail(529, 0)
			}
			return c.About(3 * sec), nil
		}
	}},
	{Name: "anthropic-529-incident", Flows: []Flow{Stream(Steady(3), 8*minute, minute)}, Server: func(w *World) Server {
		return func(c *Call) (time.Duration, error) {
			if w.Between(minute, 5*minute) && c.Rand.Float64() < 0.6 {
				return c.About(300 * ms), Fail(529, 0)
			}
			return c.About(3 * sec), nil
		}
	}},
	{Name: "llm-one-model-down", Flows: []Flow{Stream(Steady(2), 8*minute, 30*sec).Named("big"), Stream(Steady(4), 8*minute, 30*sec)}, Server: func(w *World) Server {
		return func(c *Call) (time.Duration, error) {
			if c.Flow == "big" && w.Between(minute, 5*minute) {
				return c.About(300 * ms), Fail(529, 0)
			}
			return c.About(2 * sec), nil
		}
	}},

	// Google Sheets: developers.google.com/sheets/api/limits. Refilled each minute, with no Retry-After.
	{Name: "sheets-60-a-minute", Curable: true, Flows: []Flow{Job(400, 4)}, Server: func(w *World) Server {
		return Limited(w.Window(60, minute), 429, NoHint, 300*ms)
	}},
	{Name: "sheets-350-of-300", Curable: true, Flows: []Flow{Stream(During(2, 350/60.0, minute, 4*minute), 8*minute, 0)}, Server: func(w *World) Server {
		return Limited(w.Window(300, minute), 429, NoHint, 300*ms)
	}},
	{Name: "daily-quota-spent", Flows: []Flow{Job(1500, 8)}, Server: func(*World) Server {
		used := 0
		return func(c *Call) (time.Duration, error) {
			used++
			if used > 1000 {
				return c.About(40 * ms), Fail(429, 0)
			}
			return c.About(200 * ms), nil
		}
	}},

	// nginx limit_req, Envoy's circuit breaking, and Kubernetes' API priority and fairness. The sizes are assumed.
	{Name: "nginx-burst-nodelay", Curable: true, Flows: []Flow{Job(1500, 50)}, Server: func(w *World) Server {
		return Limited(w.Bucket(Steady(10), 21), 503, NoHint, 50*ms)
	}},
	{Name: "nginx-no-burst", Curable: true, Flows: []Flow{Stream(Steady(6), 5*minute, 10*sec)}, Server: func(w *World) Server {
		return Limited(w.Bucket(Steady(10), 1), 503, NoHint, 50*ms)
	}},
	{Name: "envoy-slow-upstream", Flows: []Flow{Stream(Steady(80), 2*minute, 5*sec)}, Server: func(w *World) Server {
		p := &Pool{World: w}
		return func(c *Call) (time.Duration, error) {
			work := c.About(100 * ms)
			if w.Between(20*sec, 60*sec) {
				work *= 6
			}
			if wait, ok := p.Take(32, 16, work); ok {
				return wait + work, nil
			}
			return c.About(2 * ms), Fail(503, 0)
		}
	}},
	{Name: "k8s-apf-resync", Curable: true, Flows: []Flow{Job(3000, 3000)}, Server: func(w *World) Server {
		p := &Pool{World: w}
		return func(c *Call) (time.Duration, error) {
			work := c.About(100 * ms)
			if wait, ok := p.Take(20, 50, work); ok {
				return wait + work, nil
			}
			return c.About(5 * ms), Fail(429, sec)
		}
	}},

	// Deploys, scaling and failovers.
	{Name: "deploy-1-of-3-refuses", Flows: []Flow{Stream(Steady(50), 150*sec, 10*sec)}, Server: func(w *World) Server {
		turn := 0
		return func(c *Call) (time.Duration, error) {
			turn++
			if w.Between(20*sec, 110*sec) && turn%3 == 0 {
				return c.About(2 * ms), Fail(ConnectionRefused, 0)
			}
			return c.About(50 * ms), nil
		}
	}},
	{Name: "zone-1-of-3-hangs", Timeout: 2 * sec, Flows: []Flow{Stream(Steady(50), 150*sec, 15*sec)}, Server: func(w *World) Server {
		return func(c *Call) (time.Duration, error) {
			if w.Between(20*sec, 110*sec) && c.Rand.IntN(3) == 0 {
				return never, nil
			}
			return c.About(50 * ms), nil
		}
	}},
	{Name: "restart-4s", Curable: true, Flows: []Flow{Stream(Steady(50), minute, 10*sec)}, Server: func(w *World) Server {
		return func(c *Call) (time.Duration, error) {
			if w.Between(20*sec, 24*sec) {
				return c.About(2 * ms), Fail(ConnectionRefused, 0)
			}
			return c.About(50 * ms), nil
		}
	}},
	{Name: "cloudrun-cold-start", Curable: true, Flows: []Flow{Stream(Steady(30), 90*sec, 30*sec)}, Server: func(w *World) Server {
		// cloud.google.com/run/docs/about-instance-autoscaling: a request waits up to 10 s, then gets a 429.
		return func(c *Call) (time.Duration, error) {
			wait := max(0, 18*sec-w.Now())
			if wait > 10*sec {
				return 10 * sec, Fail(429, 0)
			}
			return wait + c.About(100*ms), nil
		}
	}},
	{Name: "autoscaler-lags", Flows: []Flow{Stream(During(30, 90, 20*sec, never), 150*sec, 10*sec)}, Server: func(w *World) Server {
		return Limited(w.Bucket(During(50, 150, 80*sec, never), 25), 503, NoHint, 80*ms)
	}},
	{Name: "rds-failover-80s", Curable: true, Timeout: 5 * sec, Flows: []Flow{Stream(Steady(20), 4*minute, 0)}, Server: func(w *World) Server {
		// Multi-AZ takes 60 to 120 s. Connections hang, and then are refused.
		return func(c *Call) (time.Duration, error) {
			if w.Between(20*sec, 50*sec) {
				return never, nil
			}
			if w.Between(50*sec, 100*sec) {
				return c.About(2 * ms), Fail(ConnectionRefused, 0)
			}
			return c.About(10 * ms), nil
		}
	}},
	{Name: "aurora-failover-web", Flows: []Flow{Stream(Steady(15), 2*minute, 3*sec).Named("writes"), Stream(Steady(35), 2*minute, 3*sec)}, Server: func(w *World) Server {
		// Down for 10 s; then reads work, and writes meet a read-only instance for 20 s.
		return func(c *Call) (time.Duration, error) {
			if w.Between(20*sec, 30*sec) {
				return c.About(2 * ms), Fail(ConnectionRefused, 0)
			}
			if c.Flow == "writes" && w.Between(30*sec, 50*sec) {
				return c.About(5 * ms), Fail(UnknownError, 0)
			}
			return c.About(10 * ms), nil
		}
	}},
	{Name: "stall-then-retry-storm", Curable: true, Timeout: 2 * sec, Flows: []Flow{Stream(Steady(60), 150*sec, 0)}, Server: func(w *World) Server {
		p := &Pool{World: w} // 80 a second, an endless queue, and a stall of 10 s
		return func(c *Call) (time.Duration, error) {
			work := c.About(100 * ms)
			if w.Between(20*sec, 30*sec) && len(p.queued) == 0 {
				work += 30*sec - w.Now()
			}
			wait, _ := p.Take(8, math.MaxInt, work)
			return wait + work, nil
		}
	}},

	// Shapes of traffic, and limits that move.
	{Name: "cron-spike", Curable: true, Flows: []Flow{Stream(func(at time.Duration) float64 {
		return During(5, 600, 0, sec)(at % minute)
	}, 5*minute, 30*sec)}, Server: func(w *World) Server {
		return Limited(w.Bucket(Steady(50), 50), 429, NoHint, 80*ms)
	}},
	{Name: "diurnal", Curable: true, Flows: []Flow{Stream(func(at time.Duration) float64 {
		return 6.5 - 5*math.Cos(2*math.Pi*at.Minutes()/15) // a day in 15 minutes; the peak is 15% over
	}, 30*minute, minute)}, Server: func(w *World) Server {
		return Limited(w.Bucket(Steady(10), 20), 429, ExactHint, 100*ms)
	}},
	{Name: "limit-raised", Curable: true, Flows: []Flow{Job(10_000, 40)}, Server: func(w *World) Server {
		return Limited(w.Bucket(During(10, 200, 90*sec, never), 20), 429, ExactHint, 100*ms)
	}},
	{Name: "limit-lowered", Curable: true, Flows: []Flow{Job(4000, 40)}, Server: func(w *World) Server {
		return Limited(w.Bucket(During(100, 5, 30*sec, never), 20), 429, NoHint, 100*ms)
	}},
	{Name: "20-pods-one-key", Curable: true, Flows: []Flow{Job(5000, 160).In(20)}, Server: func(w *World) Server {
		return Limited(w.Bucket(Steady(25), 25), 429, NoHint, 200*ms)
	}},
}
