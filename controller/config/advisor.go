package config

import (
	"errors"
	"net"
	"net/url"
	"strings"

	"jobmon/internal/secret"
)

// An Advisor is a model that monitors may ask for a remedy.
type Advisor struct {
	Enabled bool `yaml:"enabled"`
	// URL is the base of an OpenAI-compatible API, as in https://llm.example/v1.
	URL       string     `yaml:"url"`
	Model     string     `yaml:"model"`
	APIKeyRef secret.Ref `yaml:"api_key_ref"`
}

func (a *Advisor) complete(dir string) *fault {
	a.APIKeyRef = a.APIKeyRef.Absolute(dir)
	if !a.Enabled {
		return nil
	}
	if err := CheckAPIURL(a.URL); err != nil {
		return faultAt("url", "advisor: url %w", err)
	}
	if a.Model == "" {
		return faultAt("model", "advisor: model is missing")
	}
	return nil
}

// CheckAPIURL refuses the base URL of an API if a credential would not be safe
// with it. The error completes a sentence, and does not repeat the URL.
func CheckAPIURL(text string) error {
	address := webURL(text)
	if address == nil || strings.ContainsAny(text, "?#") {
		return errors.New("must be an https URL with no user, password or query")
	}
	if name := address.Hostname(); address.Scheme == "http" && !strings.EqualFold(name, "localhost") && !net.ParseIP(name).IsLoopback() {
		return errors.New("must be https: plain http is allowed only on loopback")
	}
	return nil
}

// webURL returns nil unless the text is an http or https URL with no user or password.
func webURL(text string) *url.URL {
	address, err := url.Parse(text)
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" || address.User != nil {
		return nil
	}
	return address
}
