package link

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"jobmon/internal/bundle"
	"jobmon/marker"
	"jobmon/transport"
)

// posixShell reaches sh through any Unix login shell. A script goes in single
// quotes, and holds no quote, backslash, "!" or newline: within that, sh, csh
// and fish all pass it on unchanged. No text of the user's or the host's is in it.
type posixShell struct{}

func throughSh(steps ...string) string { return "sh -c '" + strings.Join(steps, "; ") + "'" }

// places are where the agent may live, in order. The second serves when the
// home directory is mounted noexec or cannot be written; anyone can make files
// beside it, so it must be no link.
var places = []string{
	`d=$HOME/.jobmon`,
	`d=/var/tmp/jobmon-$(id -u); [ -h "$d" ] && d=/dev/null`,
}

// nameAgent sets $a. The name holds the platform, as unlike hosts may share a home.
func nameAgent() string {
	return `set -- $(uname -sm); a=jobmon-agent-` + bundle.Version() + `-$1-$2`
}

func (posixShell) serveCommand() string {
	steps := []string{nameAgent()}
	for _, place := range places {
		steps = append(steps, place, `p=$d/bin/$a; [ -O "$d" ] && [ -O "$p" ] && [ -x "$p" ] && exec "$p" serve`)
	}
	return throughSh(append(steps, "exit 127")...)
}

const reportPrefix = "jobmon-report "

// surveyCommand reports the platform, and the first place where a program of
// this user's can run, or else what is wrong with each. It also clears away
// uploads that were cut long ago.
func surveyCommand(temporary string) string {
	say := `echo; echo ` + reportPrefix
	steps := []string{`umask 077`, say + `platform $(uname -sm)`}
	for i, place := range places {
		steps = append(steps, place, `t=$d/bin/`+temporary+`.test`,
			`[ -O "$d" ] || if [ -d "$d" ]; then `+say+`foreign "$d"; exit; fi`,
			`if mkdir -p "$d/bin" && true > "$t" && chmod 700 "$t"; then `+
				`if [ -x "$t" ]; then rm -f "$t"; find "$d/bin" -name "upload-*" -mtime +0 -exec rm -f {} +; `+say+fmt.Sprintf(`place %d "$d"; exit; fi; `, i)+
				`rm -f "$t"; rmdir "$d/bin"; `+say+`noexec "$d"; fi`)
	}
	return throughSh(steps...)
}

type survey struct {
	platform bundle.Platform
	// place indexes places, and dir is its path.
	place int
	dir   string
}

func surveyHost(ctx context.Context, conn transport.Conn, temporary string) (found survey, err error) {
	output, exit, err := transport.Run(ctx, conn, surveyCommand(temporary), nil)
	if err != nil {
		return found, err
	}
	var noexec []string
	for line := range strings.Lines(output) {
		report, _ := strings.CutPrefix(strings.TrimRight(line, "\r\n"), reportPrefix)
		switch kind, rest, _ := strings.Cut(report, " "); {
		case !strings.HasPrefix(line, reportPrefix):
		case kind == "platform":
			found.platform = platformOf(rest)
		case kind == "noexec":
			noexec = append(noexec, rest)
		case kind == "foreign":
			err = marker.Refusef("%s belongs to another user, who could forge a verdict", rest).WithHint("look at what it holds, then move it away")
		case kind == "place":
			var index string
			if index, found.dir, _ = strings.Cut(rest, " "); index != "0" {
				found.place = 1
			}
		}
	}
	switch {
	case found.platform.OS == "" || found.platform.OS == "windows":
		return found, fmt.Errorf("%w (exit %d): %s", errOtherShell, exit.Code, complaint(cmp.Or(exit.Stderr, output)))
	case err != nil || found.dir != "":
		return found, err
	case len(noexec) > 0:
		return found, marker.Refusef("the agent cannot run from a file system mounted noexec: %s", strings.Join(noexec, ", ")).
			WithHint("mount the home directory or /var/tmp without noexec")
	}
	return found, marker.Refusef("no place to put the agent: %s", complaint(exit.Stderr))
}

// platformOf reads the output of uname -sm.
func platformOf(uname string) bundle.Platform {
	system, machine, _ := strings.Cut(strings.ToLower(uname), " ")
	if strings.Contains(system, "_nt") { // Cygwin and MSYS
		system = "windows"
	}
	return bundle.Platform{OS: system, Arch: cmp.Or(map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[machine], machine)}
}

// install uploads under a temporary name. The upload then checks its own hash
// and renames itself, so the host needs no tool for that.
func (posixShell) install(ctx context.Context, conn transport.Conn, notify func(string)) error {
	temporary := "upload-" + marker.NewID()
	found, err := surveyHost(ctx, conn, temporary)
	if err != nil {
		return err
	}
	agent, err := loadAgent(ctx, found.platform, notify)
	if err != nil {
		// Only what the survey made is empty.
		_, _, _ = transport.Run(ctx, conn, throughSh(places[found.place], `rmdir "$d/bin" "$d"`), nil)
		return err
	}
	locate := places[found.place] + `; t=$d/bin/` + temporary
	finish := nameAgent() + fmt.Sprintf(`; "$t" install %s "$a"; s=$?; rm -f "$t"; exit $s`, agent.SHA256)
	command, stdin := throughSh(locate, finish), []byte(nil)
	if !uploadBySFTP(ctx, conn, found.dir+"/bin/"+temporary, agent.Program) {
		// A cut connection looks like the end of the input, so the size is checked.
		receive := fmt.Sprintf(`umask 077; cat > "$t" && [ $(wc -c < "$t") -eq %d ] && chmod 700 "$t" || { rm -f "$t"; exit 1; }`, len(agent.Program))
		command, stdin = throughSh(locate, receive, finish), agent.Program
	}
	_, exit, err := transport.Run(ctx, conn, command, stdin)
	if err == nil && exit.Code != 0 {
		err = marker.Refusef("cannot install the agent in %s (exit %d): %s", found.dir, exit.Code, complaint(exit.Stderr))
	}
	return err
}

// uploadBySFTP reports success. Whatever stopped it, a plain command either
// does the upload or gives the better account of why it cannot.
func uploadBySFTP(ctx context.Context, conn transport.Conn, path string, content []byte) bool {
	uploader, ok := conn.(transport.Uploader)
	return ok && uploader.Upload(ctx, path, content) == nil
}

func loadAgent(ctx context.Context, platform bundle.Platform, notify func(string)) (*bundle.Agent, error) {
	agent, err := bundle.Load(ctx, platform, func() {
		notify(fmt.Sprintf("building the agent for %s/%s; this happens once", platform.OS, platform.Arch))
	})
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, marker.AsError(err)
	}
	return agent, nil
}
