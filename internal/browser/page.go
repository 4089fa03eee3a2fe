package browser

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"
)

// A Page is a window with cookies and storage of its own. Its methods fail the
// test that opened it, and so does any uncaught exception in it.
type Page struct {
	t       testing.TB
	browser *Browser
	context string
	session string
}

// NewPage opens an empty page of 1280 by 900 pixels.
func (b *Browser) NewPage(t testing.TB) *Page {
	t.Helper()
	var made struct{ BrowserContextID, TargetID, SessionID string }
	check(t, b.call("", "Target.createBrowserContext", args{}, &made))
	check(t, b.call("", "Target.createTarget", args{"url": "about:blank", "browserContextId": made.BrowserContextID}, &made))
	check(t, b.call("", "Target.attachToTarget", args{"targetId": made.TargetID, "flatten": true}, &made))
	p := &Page{t, b, made.BrowserContextID, made.SessionID}
	p.call("Runtime.enable", args{}, nil)
	p.call("Log.enable", args{}, nil)
	p.call("Emulation.setFocusEmulationEnabled", args{"enabled": true}, nil)
	p.Look(1280, 900, "light")
	t.Cleanup(func() {
		_ = b.call("", "Target.disposeBrowserContext", args{"browserContextId": p.context}, nil)
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, fault := range b.faults[p.session] {
			t.Errorf("the page has a fault: %s", fault)
		}
	})
	return p
}

func (p *Page) call(method string, params args, result any) {
	p.t.Helper()
	check(p.t, p.browser.call(p.session, method, params, result))
}

// Look sets the window's size, and the colour scheme: light or dark.
func (p *Page) Look(width, height int, scheme string) {
	p.call("Emulation.setDeviceMetricsOverride", args{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
	p.call("Emulation.setEmulatedMedia", args{"features": []args{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}

// Go begins to load an address.
func (p *Page) Go(url string) { p.call("Page.navigate", args{"url": url}, nil) }

// EmptyCache has the next load fetch every file.
func (p *Page) EmptyCache() { p.call("Network.clearBrowserCache", args{}, nil) }

// SaveDownloads has the browser put downloaded files in a directory.
func (p *Page) SaveDownloads(dir string) {
	check(p.t, p.browser.call("", "Browser.setDownloadBehavior", args{"behavior": "allow", "browserContextId": p.context, "downloadPath": dir}, nil))
}

func (p *Page) try(script string, value any) error {
	var reply struct {
		Result           struct{ Value json.RawMessage }
		ExceptionDetails json.RawMessage
	}
	if err := p.browser.call(p.session, "Runtime.evaluate", args{"expression": script, "returnByValue": true, "awaitPromise": true}, &reply); err != nil {
		return err
	} else if reply.ExceptionDetails != nil {
		return fmt.Errorf("%s: %s", script, reply.ExceptionDetails)
	} else if value == nil {
		return nil
	}
	return json.Unmarshal(reply.Result.Value, value)
}

// Eval runs a script, and decodes its value unless that is nil.
func (p *Page) Eval(script string, value any) {
	p.t.Helper()
	check(p.t, p.try(script, value))
}

// Await waits until a script's value is truthy.
func (p *Page) Await(script string) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(25 * time.Millisecond) {
		var holds bool
		err := p.try("Boolean("+script+")", &holds)
		if holds {
			return
		} else if time.Now().After(deadline) {
			p.t.Fatalf("waited in vain for %s (%v); the page says:\n%s", script, err, p.Text("body"))
		}
	}
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

// find is a script for the first usable element that matches a selector and shows a text.
func find(selector, text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%s)].find(e => e.checkVisibility() && !e.matches(':disabled') && e.innerText.includes(%s))`, quote(selector), quote(text))
}

// Text returns what the elements that match a selector show, a line for each.
func (p *Page) Text(selector string) (text string) {
	p.t.Helper()
	p.Eval(fmt.Sprintf(`[...document.querySelectorAll(%s)].map(e => e.innerText).join('\n')`, quote(selector)), &text)
	return text
}

// See waits until an element that matches a selector shows a text.
func (p *Page) See(selector, text string) {
	p.t.Helper()
	p.Await(find(selector, text))
}

// Gone waits until no element that matches a selector shows a text.
func (p *Page) Gone(selector, text string) {
	p.t.Helper()
	p.Await("!" + find(selector, text))
}

// Focus waits for an element as See does, and focuses it. It must be one that Tab reaches.
func (p *Page) Focus(selector, text string) {
	p.t.Helper()
	p.Await(fmt.Sprintf(`(e => e && e.tabIndex >= 0 && (e.focus(), document.activeElement === e))(%s)`, find(selector, text)))
}

// Use works a button, a link or a fold by the keyboard.
func (p *Page) Use(selector, text string) {
	p.t.Helper()
	p.Focus(selector, text)
	p.Press("Enter")
}

// Type replaces what a field holds.
func (p *Page) Type(selector, text string) {
	p.t.Helper()
	p.Focus(selector, "")
	p.Eval(`document.activeElement.select()`, nil)
	p.call("Input.insertText", args{"text": text}, nil)
}

// Press presses Enter, Tab, Escape, Home, ArrowDown or the space bar.
func (p *Page) Press(key string) {
	p.t.Helper()
	code := map[string]int{"Enter": 13, "Tab": 9, "Escape": 27, "Home": 36, "ArrowDown": 40, " ": 32}[key]
	text := map[string]string{"Enter": "\r", " ": " "}[key]
	p.call("Input.dispatchKeyEvent", args{"type": "keyDown", "key": key, "windowsVirtualKeyCode": code, "text": text}, nil)
	p.call("Input.dispatchKeyEvent", args{"type": "keyUp", "key": key, "windowsVirtualKeyCode": code}, nil)
}
