param([Parameter(Mandatory = $true)][string]$Version)
$ErrorActionPreference = 'Stop'
[string]$dir = Join-Path $env:USERPROFILE 'lab-app'

Write-Output '::jobmon phase install expect=1m'
New-Item -ItemType Directory -Force -Path $dir | Out-Null
Add-Content -LiteralPath "$dir\history" -Value "$env:JOBMON_RUN $Version"
Set-Content -LiteralPath "$dir\version" -Value $Version
Write-Output "::jobmon output file=$dir\version"
Write-Output '::jobmon count installs 1'
