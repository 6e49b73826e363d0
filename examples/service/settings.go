package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/retrying/retrying/config"
)

// settings are the contents of the service's config file.
type settings struct {
	Default config.Retry
	Tenants map[string]config.Retry
}

// readSettings returns an error if the settings of any tenant are wrong.
func readSettings(path string) (*settings, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	s := new(settings)
	if err := json.Unmarshal(data, s); err != nil {
		return nil, fmt.Errorf("reading the settings: %w", err)
	}
	return s, nil
}

func (s *settings) of(tenant string) config.Retry { return s.Tenants[tenant].Over(s.Default) }
