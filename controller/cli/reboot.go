package cli

import (
	"github.com/spf13/cobra"

	"jobmon/controller"
)

func (a *app) rebootCommand() *cobra.Command {
	return a.readinessCommand((*controller.Host).Reboot, &cobra.Command{
		Use:   "reboot HOST [PROBE...]",
		Short: "Restart a host, and wait until the new boot is ready",
		Long: `Restart a host, through sudo if need be, and wait as ready does. Only a changed
boot id counts as a new boot.`,
		Example: "  jobmon reboot lab-3\n  jobmon reboot lab-3 tcp:443",
	})
}
