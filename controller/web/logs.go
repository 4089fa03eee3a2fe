package web

import (
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"strings"

	"jobmon/controller"
	"jobmon/controller/logtext"
	"jobmon/marker"
)

type lineQuery struct {
	Lines      *uint32 `json:"lines" doc:"Begin with the last so many lines."`
	Heartbeats bool    `json:"heartbeats"`
}

func (q lineQuery) options() controller.LogOptions {
	if q.Lines == nil {
		return controller.LogOptions{}
	}
	return controller.LogOptions{Last: new(int(min(*q.Lines, 1<<31-1)))}
}

type logQuery struct {
	lineQuery
	Format string `json:"format" doc:"text, json (a line for each), or stdout or stderr for that stream byte for byte."`
}

// lines is a part of a log. Whole is true if nothing of the log comes before it.
type lines struct {
	Lines []logtext.Line `json:"lines"`
	Whole bool           `json:"whole,omitempty"`
}

func (a *API) logEndpoints() []endpoint {
	return []endpoint{
		raw(http.MethodGet, jobPath+"/logs", "As jobmon logs", a.download),
		streamed(jobPath+"/follow", "As jobmon logs -f, with each status on the way",
			eventData{"lines": lines{}, "status": controller.Status{}, "end": controller.Status{}}, a.follow),
		get(jobPath+"/marks", "jobmon's own records in the log: start, phases, restarts and verdict", onHost(a, marks)),
	}
}

func (a *API) download(c call, in logQuery, w http.ResponseWriter) error {
	format := cmp.Or(in.Format, "text")
	var text []byte
	reader := logtext.Reader{Heartbeats: in.Heartbeats}
	options := in.options()
	options.Reuse = true
	source, isRaw := map[string]marker.Source{"stdout": marker.Stdout, "stderr": marker.Stderr}[format]
	contentType, extension := "text/plain; charset=utf-8", "log"
	switch {
	case isRaw:
		options.Raw, contentType, extension = true, "application/octet-stream", format
	case format == "text":
		reader.Emit = func(line logtext.Line) { text = line.AppendTo(text) }
	case format == "json":
		reader.Emit = func(line logtext.Line) { text = line.AppendJSON(text) }
		contentType, extension = "application/jsonl", "jsonl"
	default:
		return fmt.Errorf("format: %.40q is none of text, json, stdout, stderr", format)
	}
	started := false
	send := func() error {
		if !started {
			started = true
			name := strings.NewReplacer("/", "_", `\`, "_").Replace(c.path("job")) + "." + extension
			w.Header().Set("Content-Type", contentType)
			w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
		}
		defer func() { text = text[:0] }()
		return deliver(w, text)
	}
	err := a.withHost(c, func(host *controller.Host) error {
		_, err := host.Logs(c, c.path("job"), options, func(chunk controller.Chunk) error {
			if !isRaw {
				reader.CodePage = chunk.CodePage
				reader.Read(chunk.Records)
				return send()
			}
			for from, output := range chunk.Raw.Runs() {
				if from == source {
					text = append(text, output...)
				}
			}
			return send()
		})
		return err
	})
	if err == nil {
		reader.Flush(true)
		err = send()
	}
	if err != nil && started {
		panic(http.ErrAbortHandler) // a part of the log must not pass for all of it
	}
	return err
}

// follow gives each event the log's offset as its id.
func (a *API) follow(c call, in lineQuery, s *stream) error {
	options := in.options()
	if s.after != nil {
		options.Offset, options.Last = *s.after, nil
	}
	options.Follow = true
	options.Report = func(status controller.Status) { _ = s.send("status", status) } // a failure ends the context
	var part lines
	reader := logtext.Reader{Heartbeats: in.Heartbeats, Emit: func(line logtext.Line) { part.Lines = append(part.Lines, line) }}
	return a.withHost(c, func(host *controller.Host) error {
		status, err := host.Logs(c, c.path("job"), options, func(chunk controller.Chunk) error {
			part = lines{Lines: []logtext.Line{}, Whole: chunk.Next == int64(len(chunk.Records))}
			reader.CodePage = chunk.CodePage
			reader.Read(chunk.Records)
			reader.Flush(false)
			return s.sendAt(chunk.Next, "lines", part)
		})
		if err != nil {
			return err
		}
		return s.send("end", status)
	})
}

// maxMarks bounds a timeline, whose job may print a phase with every line.
const maxMarks = 2000

func marks(c call, host *controller.Host, _ nothing) (lines, error) {
	latest := lines{Lines: []logtext.Line{}, Whole: true}
	reader := logtext.Reader{Emit: func(line logtext.Line) {
		if latest.Lines = append(latest.Lines, line); len(latest.Lines) > maxMarks {
			latest = lines{Lines: latest.Lines[1:]}
		}
	}}
	_, err := host.Logs(c, c.path("job"), controller.LogOptions{OnlyMarks: true}, func(chunk controller.Chunk) error {
		reader.Read(chunk.Records)
		return nil
	})
	return latest, err
}
