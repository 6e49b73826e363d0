// Package retryredis shares a throttle's limit between processes, through Redis or Valkey.
//
//	throttle.New(throttle.Settings{PerSecond: 50, Store: retryredis.New(client, "openai")})
//
// Each limit is one string key, whose name is "retrying:throttle:v1:" followed by the
// name of the limit. The key holds two times with a space between them: the time of the
// next free turn, and the end of the pause. Both are by the server's clock, in
// microseconds since 1970. The key expires a second after the later time. Anything else
// that is found in the key is overwritten.
//
// If the server has access control lists, the client's user needs the keys
// retrying:throttle:* and the commands EVAL, EVALSHA, TIME, GET, SET and PTTL.
package retryredis

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/retrying/retrying/throttle"
)

// A Store is a [throttle.Store] on Redis, a Redis cluster or Valkey.
// It is safe for concurrent use.
type Store struct {
	client redis.Scripter
	keys   []string
}

var _ throttle.Store = (*Store)(nil)

// Processes of different releases share the key. A change to what it holds needs a new version here.
const keyPrefix = "retrying:throttle:v1:"

// New returns the store of the limit with the given name. It sends nothing, and resets nothing.
//
// If the client is nil or the name is empty, it returns nil. That makes a throttle's
// policy invalid, and its methods return an error.
func New(client redis.Scripter, name string) *Store {
	v := reflect.ValueOf(client)
	isNil := !v.IsValid() || (v.Kind() == reflect.Pointer && v.IsNil())
	if isNil || name == "" {
		return nil
	}
	return &Store{client, []string{keyPrefix + name}}
}

// Both scripts begin with this. A key of another type counts as empty, and any other
// error of GET is returned. A time that lies beyond the key's expiry is ignored, because
// these scripts cannot have written it.
const loadAndSave = `
local clock = redis.call('TIME')
local now = clock[1] * 1000000 + clock[2]
local free, paused = 0, 0
local value = redis.pcall('GET', KEYS[1])
if type(value) == 'table' and not string.find(value.err, 'WRONGTYPE') then
	return value
elseif type(value) == 'string' then
	local a, b = string.match(value, '^(%d+) (%d+)$')
	if a and math.max(a + 0, b + 0) <= now + redis.call('PTTL', KEYS[1]) * 1000 then
		free, paused = a + 0, b + 0
	end
end
local function save()
	local life = math.ceil((math.max(free, paused, now) - now) / 1000) + 1000
	redis.call('SET', KEYS[1], string.format('%.0f %.0f', free, paused), 'PX', string.format('%.0f', life))
end
`

var (
	reserve = redis.NewScript(loadAndSave + `
local first = math.max(now, free, paused)
if first - now <= tonumber(ARGV[2]) then
	free = first + ARGV[1]
	save()
end
return first - now`)

	pause = redis.NewScript(loadAndSave + `
if tonumber(ARGV[1]) > 0 and now + ARGV[1] > paused then
	paused = now + ARGV[1]
	save()
end
return math.max(paused - now, 0)`)
)

// Reserve takes turns, as [throttle.Store] says.
func (s *Store) Reserve(ctx context.Context, turns int, gap, within time.Duration) (time.Duration, error) {
	if turns < 1 || gap < 0 {
		return 0, fmt.Errorf("retryredis: cannot reserve %d turns, %v apart; ask for 1 or more, with a gap of 0 or more", turns, gap)
	}
	return s.run(ctx, reserve, microseconds(float64(turns)*float64(gap)), within.Microseconds())
}

// Pause holds all turns, as [throttle.Store] says.
func (s *Store) Pause(ctx context.Context, d time.Duration) (left time.Duration, _ error) {
	return s.run(ctx, pause, microseconds(float64(d)))
}

// longest keeps the scripts' times exact, as Lua counts in floats.
const longest = 10 * 365 * 24 * time.Hour

// microseconds rounds up, so that turns are never too close.
func microseconds(nanoseconds float64) int64 {
	return (time.Duration(min(nanoseconds, float64(longest))) + time.Microsecond - 1).Microseconds()
}

func (s *Store) run(ctx context.Context, script *redis.Script, args ...any) (time.Duration, error) {
	switch {
	case s == nil || s.client == nil:
		return 0, errors.New("retryredis: the client is nil or the name is empty; give retryredis.New both")
	case ctx == nil:
		return 0, errors.New("retryredis: the context is nil; pass context.Background()")
	}
	answer, err := script.Run(ctx, s.client, s.keys, args...).Int64()
	if err != nil {
		return 0, fmt.Errorf("retryredis: %w", err)
	}
	return time.Duration(answer) * time.Microsecond, nil
}
