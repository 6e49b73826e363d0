package config_test

import (
	"encoding/json"
	"math"
	"os"
	"testing"
	"time"

	"github.com/retrying/retrying/config"
	"github.com/retrying/retrying/internal/testkit"
	"github.com/retrying/retrying/retry"
)

func TestPolicy(t *testing.T) {
	for text, want := range map[string]string{
		"base_delay=2m":                                    "stop.After(6), wait.FullJitter(wait.Exponential(2m0s, 2m0s))",
		"max_delay=100ms":                                  "stop.After(6), wait.FullJitter(wait.Exponential(100ms, 100ms))",
		"attempts=1 jitter=none":                           "stop.After(1), wait.Exponential(1s, 1m0s)",
		"max_elapsed=1h jitter=equal":                      "stop.After(6), stop.Within(1h0m0s), wait.EqualJitter(wait.Exponential(1s, 1m0s))",
		"factor=1 timeout=2s":                              "stop.After(6), wait.FullJitter(wait.ExponentialBy(1s, 1m0s, 1)), retry.AttemptTimeout(2s)",
		"jitter=decorrelated base_delay=5ms max_delay=5ms": "stop.After(6), wait.Decorrelated(5ms, 5ms)",
	} {
		policy := testkit.Must(testkit.Must(config.Parse(text)).Policy())
		testkit.Equal(t, text, policy.String(), "retry.New("+want+", retry.MaxHint(2m0s))")
	}
	testkit.Equal(t, "the zero value", testkit.Must(config.Retry{}.Policy()).String(), retry.Standard().String())
	testkit.Equal(t, "letter case", testkit.Must(config.Retry{Jitter: "None"}.Policy()).String(),
		testkit.Must(config.Retry{Jitter: "none"}.Policy()).String())
}

func TestBadFieldsAreNeitherUsedNorStored(t *testing.T) {
	for want, r := range map[string]config.Retry{
		`attempts is "-1"`:       {Attempts: -1},
		`max_elapsed is "-1s"`:   {MaxElapsed: -time.Second},
		`factor is "NaN"`:        {Factor: math.NaN()},
		`jitter is "a b"`:        {Jitter: "a b"},
		`jitter is " none"`:      {Jitter: " none"},
		"max_delay=1ns is below": {BaseDelay: 2, MaxDelay: 1},
		"factor has no effect":   {Factor: 2, Jitter: "Decorrelated"},
	} {
		_, err := r.Policy()
		testkit.Is(t, err, retry.ErrInvalidPolicy)
		testkit.Mentions(t, err, want)
		_, err = json.Marshal(r)
		testkit.Mentions(t, err, want)
	}
}

// The files in testdata are what users have stored. Never change them.
func TestStoredSettingsStillOpen(t *testing.T) {
	want := config.Retry{
		Attempts: 5, MaxElapsed: 2 * time.Minute, BaseDelay: 100 * time.Millisecond, MaxDelay: 10 * time.Second,
		Factor: 1.5, Jitter: "equal", Timeout: 3 * time.Second,
	}
	var got struct{ File, Text, Object config.Retry }
	testkit.Is(t, got.File.UnmarshalText(testkit.Must(os.ReadFile("testdata/v1.txt"))), nil)
	testkit.Is(t, json.Unmarshal(testkit.Must(os.ReadFile("testdata/v1.json")), &got), nil)
	testkit.Equal(t, "settings", []config.Retry{got.File, got.Text, got.Object}, []config.Retry{want, want, want})
}

func TestReadingReplacesTheWholeValue(t *testing.T) {
	r := config.Retry{Attempts: 3}
	testkit.Is(t, r.Set("jitter=none"), nil)
	testkit.Equal(t, "after Set", r, config.Retry{Jitter: "none"})
	testkit.Is(t, json.Unmarshal([]byte(`{"Max-Delay": "1S", "attempts": "2", "jitter": null}`), &r), nil)
	testkit.Is(t, json.Unmarshal([]byte(`null`), &r), nil)
	testkit.Equal(t, "after JSON", r, config.Retry{Attempts: 2, MaxDelay: time.Second})
	testkit.Mentions(t, (*config.Retry)(nil).Set(""), "is nil")
}
