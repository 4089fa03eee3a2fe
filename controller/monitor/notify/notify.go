// Package notify sends a monitor's message to a webhook or the desktop.
package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

const patience = 15 * time.Second

// A Message is one event as its owner gets it.
type Message struct {
	// ID is the same each time that the message is sent.
	ID      string    `json:"id"`
	Event   string    `json:"event"`
	At      time.Time `json:"at"`
	Monitor string    `json:"monitor"`
	Source  string    `json:"source"`
	Status  string    `json:"status"`
	Reason  string    `json:"reason,omitempty"`
	Attempt int       `json:"attempt"`
	// Request is the id to approve.
	Request   string     `json:"request,omitempty"`
	NextCheck *time.Time `json:"next_check"`
	NextStep  string     `json:"next_step"`
	// Text says all of the above in one line.
	Text string `json:"text"`
}

// A Refusal is a receiver's answer that is no success.
type Refusal struct {
	Status int
	// Wait is how long the receiver asked to be left alone.
	Wait time.Duration
}

func (r *Refusal) Error() string { return fmt.Sprintf("the webhook answered %d", r.Status) }

// Lasting reports whether the same message is likely to be refused again.
func (r *Refusal) Lasting() bool {
	return r.Status < 500 && r.Status != http.StatusRequestTimeout && r.Status != http.StatusTooManyRequests
}

// escape keeps a job's words from becoming a mention, a link or markup.
func escape(text string) string {
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)
}

// Webhook posts the message in a form that Slack-style receivers accept.
func Webhook(ctx context.Context, address string, message Message) error {
	ctx, stop := context.WithTimeout(ctx, patience)
	defer stop()
	message.Text = escape(message.Text)
	reply, err := Post(ctx, address, http.Header{}, message)
	if err != nil {
		return fmt.Errorf("reach the webhook: %w", err)
	}
	defer reply.Body.Close()
	_, _ = io.CopyN(io.Discard, reply.Body, 4096) // so that the connection is kept
	if reply.StatusCode/100 != 2 {
		return &Refusal{Status: reply.StatusCode, Wait: RetryAfter(reply)}
	}
	return nil
}

const balloon = `Add-Type -AssemblyName System.Windows.Forms, System.Drawing
$icon = New-Object System.Windows.Forms.NotifyIcon -Property @{Icon = [System.Drawing.SystemIcons]::Information; Visible = $true}
$icon.ShowBalloonTip(5000, $env:JOBMON_TITLE, $env:JOBMON_TEXT, 'Info'); Start-Sleep 5; $icon.Dispose()`

// Desktop shows the message with the platform's own tool. The text is never part of a script.
func Desktop(ctx context.Context, message Message) error {
	ctx, stop := context.WithTimeout(ctx, patience)
	defer stop()
	title := "jobmon: " + message.Event
	var cmd *exec.Cmd
	switch runtime.GOOS {
	case "darwin":
		cmd = exec.CommandContext(ctx, "osascript", "-e", "on run argv", "-e", "display notification (item 2 of argv) with title (item 1 of argv)", "-e", "end run", title, message.Text)
	case "windows":
		cmd = exec.CommandContext(ctx, "powershell.exe", "-NoProfile", "-NonInteractive", "-Command", balloon)
		cmd.Env = append(os.Environ(), "JOBMON_TITLE="+title, "JOBMON_TEXT="+message.Text)
	default:
		// notify-send reads backslash escapes in the body.
		cmd = exec.CommandContext(ctx, "notify-send", "--app-name=jobmon", "--", title, strings.ReplaceAll(escape(message.Text), `\`, `\\`))
	}
	cmd.WaitDelay = time.Second
	if output, err := cmd.CombinedOutput(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%s: %w %s", cmd.Args[0], err, bytes.TrimSpace(output))
	}
	return nil
}
