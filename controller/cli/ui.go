package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/cli/browser"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"jobmon/controller/monitor"
	"jobmon/controller/run"
	"jobmon/controller/store"
	"jobmon/controller/web"
)

func (a *app) uiCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve the live page and the HTTP API, until stopped",
		Long: `Serve the live page and the HTTP API, until stopped.

The first line of standard output is the page's address. Whoever has the token in
it can run commands on all your hosts. While it runs, this also does a daemon's work.`,
		Example: "  jobmon ui\n  jobmon ui --listen :7465 --tls-cert lab.crt --tls-key lab.key --no-open",
		Args:    operands(),
	}
	var options web.Options
	flags := cmd.Flags()
	flags.StringVar(&options.Address, "listen", web.DefaultAddress, "the `address` to listen on; beyond loopback it needs TLS")
	flags.StringVar(&options.CertFile, "tls-cert", "", "a PEM `file` with the server's certificate")
	flags.StringVar(&options.KeyFile, "tls-key", "", "a PEM `file` with its private key")
	flags.BoolVar(&options.NewToken, "new-token", false, "replace the token, which otherwise lasts across restarts")
	noOpen := flags.Bool("no-open", false, "do not open a browser")
	a.allowProbeFlag(flags)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if (options.CertFile == "") != (options.KeyFile == "") {
			return usageError(cmd, errors.New("--tls-cert and --tls-key go together"))
		}
		// Whoever looks at the page does not see this terminal.
		a.noPrompt = true
		log := slog.New(slog.NewTextHandler(a.stderr, nil))
		return a.withMonitors(nil, func(db *store.Store, monitors *monitor.Service) error {
			dir, err := os.Getwd()
			if err != nil {
				return err
			} else if _, err := a.api.Config(); err != nil {
				return err
			}
			options.Dir = filepath.Join(db.Dir(), "ui")
			server, err := web.Listen(options)
			if err != nil {
				return err
			}
			a.announce(server)
			if !*noOpen {
				go a.openPage(server)
			}
			api := &web.API{Controller: a.api, Store: db, Monitors: monitors, Runs: run.New(a.api, db), Dir: dir, User: userName()}
			// Either part's failure ends the other.
			group, serving := errgroup.WithContext(a.ctx)
			a.ctx = serving
			group.Go(func() error { return server.Serve(serving, api, log) })
			group.Go(func() error { return a.serve(log) })
			if err := group.Wait(); !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		})
	}
	return cmd
}

func (a *app) announce(server *web.Server) {
	where := struct {
		URL    string `json:"url"`
		Socket string `json:"socket,omitempty"`
	}{URL: server.URL()}
	if server.NoSocket == nil {
		where.Socket = server.Socket()
	}
	if a.json {
		a.printJSON(where)
	} else {
		a.printf("%s", where.URL)
	}
	if server.NoSocket != nil {
		a.notef("the API has no Unix socket: %v", server.NoSocket)
	} else if !a.json {
		a.notef("the API is also on %s", where.Socket)
	}
}

func (a *app) openPage(server *web.Server) {
	browser.Stdout, browser.Stderr = a.stderr, a.stderr
	path, err := server.Opener()
	if err == nil {
		err = browser.OpenFile(path)
	}
	if err != nil {
		a.notef("cannot open a browser, so open the address yourself: %v", err)
	}
}
