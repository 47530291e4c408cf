#Requires -Version 5.1
# Downloads what is missing, builds Layerlane with MSVC, and starts it. The counterpart of ./run on Windows.
# It declares no parameters, so that PowerShell takes none of the programs' options for its own.
Set-StrictMode -Version 3
$ErrorActionPreference = 'Stop'

. (Join-Path $PSScriptRoot 'packaging/windows/setup.ps1')

$usage = @'
.\run.ps1 [MODEL]    open the window
.\run.ps1 cli ARGS   pass ARGS to layerlane-cli (try: .\run.ps1 cli --help)
.\run.ps1 test       run all tests; needs no GPU
.\run.ps1 build      only set up and build
.\run.ps1 package    make a zip and an installer in build\packages
'@

# PowerShell reads 1,2,3 as a list, which a program would get as three arguments.
$words = @($args | ForEach-Object { $_ -join ',' })
$rest = @($words | Select-Object -Skip 1)
$command = if ($words.Count) { $words[0] } else { '' }
$programs = Join-Path $PSScriptRoot 'build/bin'

try {
    # In such a list it has also read 8GB as a number, and by powers of 1024.
    if ($MyInvocation.Line -match '\s(([^\s''"]+,)?[\d.]+[KMGT]B,\S+|[^\s''"]+,[\d.]+[KMGT]B)(\s|$)' -and
        $Matches[1] -notin $words) {
        throw "PowerShell would change the sizes in $($Matches[1]). Put it in quotes."
    }
    switch -CaseSensitive ($command) {
        { $_ -in '-h', '--help', 'help' } {
            $usage
            exit 0
        }
        'build' {
            Use-BuildTool { Build-Target all }
        }
        'test' {
            Use-BuildTool {
                Build-Target all
                Invoke-Tool 'Some tests failed.' ctest (@('--preset', 'msvc') + $rest)
                Show-SkippedTest
            }
        }
        'package' {
            Use-BuildTool {
                Build-Target all
                Invoke-Tool 'The packages could not be made.' cpack @('--config', 'build/CPackConfig.cmake')
            }
        }
        'cli' {
            Use-BuildTool { Build-Target layerlane-cli }
            # Progress on standard error is no reason to stop.
            $ErrorActionPreference = 'Continue'
            & (Join-Path $programs 'layerlane-cli.exe') @rest
            exit $LASTEXITCODE
        }
        default {
            Use-BuildTool { Build-Target layerlane, layerlane-cli }
            & (Join-Path $programs 'layerlane.exe') @words
        }
    }
} catch {
    [Console]::Error.WriteLine("error: $_")
    exit 1
}
exit 0
