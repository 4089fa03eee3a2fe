package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"jobmon/controller"
	"jobmon/controller/monitor"
	"jobmon/controller/store"
	"jobmon/marker"
)

// storedPage is how many rows of the database a list shows unless told otherwise.
const storedPage = 500

func (a *app) monitorListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List monitors, those that need attention first", Args: operands()}
	attention := cmd.Flags().Bool("attention", false, "list only those that need attention")
	limit := cmd.Flags().UintP("limit", "n", storedPage, "list at most `N`; 0 lists all")
	cmd.RunE = func(*cobra.Command, []string) error {
		return a.withMonitors(nil, func(db *store.Store, monitors *monitor.Service) error {
			list, err := monitors.List(a.ctx, monitor.Filter{Attention: *attention, Limit: int(*limit)})
			if err != nil {
				return err
			}
			a.printMonitors(list.Items)
			a.noteRest(len(list.Items), list.Total)
			a.noteNoDaemon(db, slices.ContainsFunc(list.Items, func(m monitor.Summary) bool { return !m.NextCheck.IsZero() }))
			return nil
		})
	}
	return cmd
}

func (c *console) noteRest(shown, total int) {
	if total > shown {
		c.notef("%d more are not shown; --limit 0 lists all", total-shown)
	}
}

func (c *console) printMonitors(list []monitor.Summary) {
	if c.json {
		c.printJSON(list)
		return
	}
	if len(list) == 0 {
		c.notef("no monitors")
		return
	}
	rows := [][]string{{"MONITOR", "ATTENTION", "STATE", "STATUS", "CHECKED", "SOURCE"}}
	for _, m := range list {
		verdict := controller.Status{Status: m.Status, Reason: m.Reason}
		rows = append(rows, []string{m.ID, cmp.Or(string(m.Attention), "-"), string(m.State), verdict.Summary(), ago(m.CheckedAt), m.Source})
	}
	c.printf("%s", strings.Join(table(rows...), "\n"))
}

func ago(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return new(controller.Seconds(max(time.Since(t), 0))).Ago()
}

func standing(m *monitor.Summary) string {
	verdict := controller.Status{Status: m.Status, Reason: m.Reason}
	return strings.TrimSuffix(verdict.Summary()+": "+string(m.Detail), ": ")
}

func (a *app) monitorShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show a monitor's evidence and what waits for approval", Args: operands("ID")}
	history := cmd.Flags().Bool("history", false, "also show the history, and how each message was delivered")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return a.withMonitors(nil, func(db *store.Store, monitors *monitor.Service) error {
			shown, err := monitors.Show(a.ctx, args[0], *history)
			if err != nil {
				return err
			}
			if a.json {
				a.printJSON(shown)
			} else {
				a.printf("%s", strings.Join(append(describeMonitor(&shown), describeHistory(shown.History)...), "\n"))
			}
			a.noteNoDaemon(db, !shown.NextCheck.IsZero())
			return nil
		})
	}
	return cmd
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.DateTime) + " UTC"
}

func describeMonitor(m *monitor.Monitor) []string {
	var rows [][]string
	add := func(label string, value any) {
		if text := fmt.Sprint(value); text != "" && text != "0" {
			rows = append(rows, []string{label + ":", marker.OneLine(text, 1<<20)})
		}
	}
	add("monitor", m.ID)
	add("source", m.Source)
	add("status", standing(&m.Summary))
	add("state", m.State)
	add("attention", string(m.Attention))
	if job := m.Evidence.Job; job != nil {
		add("evidence", job.Line())
	} else {
		add("phase", m.Evidence.Phase)
		add("progress", m.Evidence.Progress)
	}
	add("reruns", m.Attempt-1)
	add("remedies tried", m.Remedies)
	add("began", stamp(m.BeganAt))
	add("checked", ago(m.CheckedAt))
	if m.EndedAt.IsZero() && !m.Status.Settled() {
		add("next check", stamp(m.NextCheck))
		add("soft deadline", stamp(m.SoftDeadline))
		add("hard deadline", stamp(m.HardDeadline))
	}
	for _, request := range m.Requests {
		add("request", request.ID+": "+request.Prompt)
	}
	add("next step", m.NextStep)
	return table(rows...)
}

func describeHistory(history []monitor.Event) (lines []string) {
	for i, event := range history {
		if i == 0 {
			lines = append(lines, "", "history:")
		}
		lines = append(lines, fmt.Sprintf("  %s  %-14s  %s", stamp(event.At), event.Type, marker.OneLine(event.Message, 4000)))
		for _, d := range event.Deliveries {
			line := fmt.Sprintf("      %s: %s", d.Channel, d.State)
			if d.Error != "" {
				line += fmt.Sprintf(" after try %d: %s", d.Tries, d.Error)
			}
			lines = append(lines, line)
		}
		var logs []monitor.Log
		_ = json.Unmarshal(event.Data, &logs) // other events have none
		for _, log := range logs {
			lines = append(lines, "      "+log.Name+":", "      | "+strings.ReplaceAll(log.Text, "\n", "\n      | "))
		}
	}
	return lines
}
