# yaml-language-server: $schema=../../docs/plan.schema.json
#
#   jobmon run start lab.yaml --input linux=lab-1,lab-2,lab-3 --input windows=winrm://ci@lab-win
#
# It writes lab-app in each login directory, and restarts every host.
name: lab
description: Install the app on Linux and Windows hosts, restart them, test, and get a sign-off.
inputs:
  linux: {type: hosts, required: true, description: The Linux hosts}
  windows: {type: hosts, description: The Windows hosts}
  version: {type: string, default: "1.4", description: The version to install}
limits:
  wall_clock: 1h
steps:
  - id: wait
    each: ${{ concat(inputs.linux, inputs.windows) }}
    host: ${{ item }}
    ready: true

  - id: install-linux
    needs: [wait]
    each: ${{ inputs.linux }}
    host: ${{ item }}
    command: [./install.sh, "${{ inputs.version }}"]
    timeout: 10m

  - id: install-windows
    needs: [wait]
    each: ${{ inputs.windows }}
    host: ${{ item }}
    command: [./install.ps1, "${{ inputs.version }}"]
    timeout: 10m

  - id: reboot
    needs: [install-linux, install-windows]
    each: ${{ concat(inputs.linux, inputs.windows) }}
    host: ${{ item }}
    reboot: true

  - id: test-linux
    needs: [reboot]
    each: ${{ inputs.linux }}
    host: ${{ item }}
    gate:
      checks:
        - cmd:grep -qxF -e ${{ inputs.version }} ${{ steps.install-linux.outputs.file }}
    revise: install-linux

  - id: test-windows
    needs: [reboot]
    each: ${{ inputs.windows }}
    host: ${{ item }}
    gate:
      checks:
        - cmd:(Get-Content -LiteralPath "${{ steps.install-windows.outputs.file }}") -ceq "${{ inputs.version }}"
    revise: install-windows

  - id: sign-off
    needs: [test-linux, test-windows]
    approve: Hand over ${{ len(steps.reboot.succeeded) }} hosts with version ${{ inputs.version }}?
    revise: [install-linux, install-windows]
