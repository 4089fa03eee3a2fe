# Installs the agent at AGENT with what Windows PowerShell 5.1 has. It reports the architecture and the
# hash of the agent that is there, then reads the wanted hash and the compressed agent from standard input.
# Encoded, it must fit a command line of 8191 characters.
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'
[string]$mode = $ExecutionContext.SessionState.LanguageMode
if ($mode -ne 'FullLanguage') { "jobmon-report restricted $mode"; exit 1 }
if ([Environment]::OSVersion.Platform -ne 'Win32NT') { exit 1 }
function Say([string]$text) { [Console]::Out.Write("`njobmon-report $text`n") }
function Hash([string]$path) {
	try {
		$file = [IO.File]::Open($path, 'Open', 'Read', 'ReadWrite, Delete')
		[BitConverter]::ToString([Security.Cryptography.SHA256CryptoServiceProvider]::new().ComputeHash($file)).Replace('-', '')
	} catch { '' } finally { if ($file) { $file.Dispose() } }
}
try {
	[string]$agent = [IO.Path]::Combine($env:LOCALAPPDATA, 'AGENT')
	[string]$temporary = "$agent.$([Guid]::NewGuid()).tmp"
	[string]$have = Hash $agent
	# A process that is emulated has another architecture in its environment than the host.
	[string]$arch = [Environment]::GetEnvironmentVariable('PROCESSOR_ARCHITECTURE', 'Machine')
	Say "platform $arch $have"
	[IO.Stream]$in = [Console]::OpenStandardInput()
	[string]$want = [Text.Encoding]::ASCII.GetString([IO.BinaryReader]::new($in).ReadBytes(64))
	if ($want.Length -ne 64) { exit 1 }
	if ($want -ne $have) {
		$dir = [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($agent))
		foreach ($old in $dir.GetFiles('*.tmp')) {
			if ($old.LastWriteTimeUtc -lt [DateTime]::UtcNow.AddDays(-1)) { try { $old.Delete() } catch {} }
		}
		[IO.FileStream]$out = [IO.File]::Create($temporary)
		try {
			[IO.Compression.GZipStream]::new($in, [IO.Compression.CompressionMode]::Decompress).CopyTo($out)
			$out.Flush($true)
		} finally { $out.Dispose() }
		if ((Hash $temporary) -ne $want) { throw 'it arrived with another hash' }
		# Another installation may have come first, and its agent may be running. A virus scanner may hold the file.
		for ([int]$try = 0; [IO.File]::Exists($temporary); $try++) {
			try {
				if ($have) { [IO.File]::Delete($agent) }
				[IO.File]::Move($temporary, $agent)
			} catch {
				if ((Hash $agent) -notin $have, '') { break }
				if ($try -eq 30) { throw }
				[Threading.Thread]::Sleep(100)
			}
		}
	}
	[string]$result = 'installed'
} catch {
	$result = 'failed ' + [Convert]::ToBase64String([Text.Encoding]::UTF8.GetBytes($_.Exception.Message))
}
try { [IO.File]::Delete($temporary) } catch {}
Say $result
