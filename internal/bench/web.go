package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"jobmon/controller/store"
	"jobmon/internal/browser"
)

func init() { register(group{name: "web", order: 220, run: benchWeb}) }

const (
	storedJobs = 10_000
	logLines   = 1_000_000
)

func benchWeb(b *bench) {
	page, u := browser.Start(b).NewPage(b), b.user()
	url := u.ui()

	host, _ := u.server()
	u.finish(host, "true")
	u.launch(host, "false")
	page.Go(url)
	page.See(".tile", "Done today\n1")
	page.See(".tile", "Needs a look\n1")
	u.copyMonitors(storedJobs / 2)
	idle := b.gate()
	for range 10 {
		u.launch(host, idle.job()...)
	}

	load := func(cached bool) func() time.Duration {
		return func() time.Duration {
			if !cached {
				page.EmptyCache()
			}
			page.Go("about:blank")
			page.Gone(".tile", "")
			page.Go(url)
			time.Sleep(time.Second) // looking at the page would take time from it
			page.See("[aria-label=Past] header", "10,000")
			page.Await(`performance.getEntriesByName("overview").length && performance.getEntriesByType("resource").some(
				file => file.name.endsWith("main.js") && (file.transferSize === 0) === ` + fmt.Sprint(cached) + `)`)
			return milliseconds(page, `performance.getEntriesByName("overview")[0].startTime`)
		}
	}
	times := race(7, load(true), load(false))
	b.within("The overview in Chromium with 10,000 jobs stored, from navigation to painted tables", times[0], 200*time.Millisecond)
	b.within("The same with an empty browser cache", times[1], 200*time.Millisecond)
	long := u.finish(host, "seq", "-f", "line %.0f of the log", fmt.Sprint(logLines))
	page.See("[aria-label=Past] header", "10,001")
	benchLogView(b, page, url+"#/jobs/"+host+"/"+long)
}

func milliseconds(page *browser.Page, script string) time.Duration {
	var value float64
	page.Eval(script, &value)
	return time.Duration(value * float64(time.Millisecond))
}

// copyMonitors makes so many of each stored job, as that many launches would.
func (u *user) copyMonitors(times int) {
	u.b.check(u.store().Write(u.b.Context(), func(tx *store.Tx) error {
		names, err := store.Select(tx, store.Itself[string], `SELECT name FROM pragma_table_info('monitors')`)
		columns := strings.Join(slices.DeleteFunc(names, func(name string) bool {
			return slices.Contains([]string{"id", "key", "number", "created_at"}, name)
		}), ", ")
		if err == nil {
			_, err = tx.Exec(`WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n + 1 < ?)
				INSERT INTO monitors (id, created_at, `+columns+`) SELECT id || n, created_at - 1000 * n, `+columns+` FROM monitors, copies`, times)
		}
		return err
	}))
}

func benchLogView(b *bench, page *browser.Page, url string) {
	page.Go("about:blank")
	page.Gone(".tile", "")
	began := time.Now()
	page.Go(url)
	page.See(".log", fmt.Sprintf("line %d of", logLines))
	b.within("A job's page over SSH, to the end of a log of a million lines", time.Since(began), 0)

	began = time.Now()
	page.Use("button", "Load all")
	page.Await(`/^1,000,00\d lines/.test(document.getElementById("line-count").innerText)`)
	b.within("Loading all of that log into the page", time.Since(began), 0)

	began = time.Now()
	page.Type("[name=search]", "LINE 987654 ")
	page.See(".log .chosen", "line 987654 of")
	b.within("Searching it", time.Since(began), 0)

	b.within("A frame while scrolling through it, 95th percentile", milliseconds(page, `(async () => {
		const log = document.querySelector(".log"), frame = () => new Promise(requestAnimationFrame), times = [];
		for (let i = 199, last = await frame(); i >= 0; i--) {
			log.scrollTop = log.scrollHeight * i / 200;
			const now = await frame();
			times.push(now - last);
			last = now;
		}
		return times.sort((a, b) => a - b)[190];
	})()`), 0)
	page.See(".log", "line 1 of")
}
